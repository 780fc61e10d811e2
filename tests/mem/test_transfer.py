import hist
import numpy as np
import pytest
import vector
from scipy.stats import norm

from etmiss import mem
from etmiss._simd import Tape, compile_tape
from etmiss.errors import InputError
from etmiss.mem.transfer import Binned, Custom, DoubleGaussian, Gaussian, from_options

RATIOS = np.random.default_rng(1).normal(1, 0.1, 2_000_000)
ONE_AXIS = hist.Hist(hist.axis.Regular(100, 0.5, 1.5)).fill(RATIOS)
TWO_AXES = hist.Hist(hist.axis.Regular(2, 0, 200), hist.axis.Regular(100, 0.5, 1.5))
TWO_AXES.fill(50, RATIOS).fill(150, 1 + (RATIOS - 1) / 2)


def bell(measured, true):
    return np.exp(-0.5 * ((measured / true - 1) / 0.1) ** 2) / (0.1 * true * np.sqrt(2 * np.pi))


CASES = {
    "gaussian": (
        Gaussian(0.03, stochastic=0.5, absolute=1, response=0.9, offset=2),
        lambda x: norm.pdf(x, 47, np.sqrt(1.5**2 + 12.5 + 1)),
    ),
    "double gaussian": (
        DoubleGaussian(Gaussian(0.05), Gaussian(0.2, offset=-5), 0.3),
        lambda x: 0.7 * norm.pdf(x, 50, 2.5) + 0.3 * norm.pdf(x, 45, 10),
    ),
    "binned": (Binned(ONE_AXIS), norm(50, 5).pdf),
    "binned in the true value": (Binned(TWO_AXES), norm(50, 5).pdf),
    "custom": (Custom(bell), norm(50, 5).pdf),
}


@pytest.mark.parametrize(("transfer", "expected"), CASES.values(), ids=CASES)
def test_density_at_a_true_value_of_50(transfer, expected):
    tape = Tape()
    program = compile_tape(tape, [transfer.log_density(tape, tape.input(), tape.parameter(50))])
    measured = np.linspace(1, 120, 2000)
    density = np.exp(program(measured[:, None])[:, 0])
    assert np.trapezoid(density, measured) == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(density, expected(measured), atol=1e-3)


def test_equal_densities_give_equal_weights_and_a_sharp_one_the_exact_weight():
    def log_weight(transfer):
        process = mem.processes.w_lnu(transfer={"l": transfer})
        lepton, met = vector.obj(pt=30, eta=1, phi=0, mass=0), vector.obj(pt=30, phi=3)
        return mem.integrate(process, {"l": lepton}, met, rtol=1e-3).log_weight[0]

    others = Binned(ONE_AXIS), Custom(bell), Gaussian(0.1, variable="pt")
    assert list(map(log_weight, others)) == pytest.approx([log_weight(Gaussian(0.1))] * 3, abs=0.01)
    assert log_weight(Gaussian(1e-3)) == pytest.approx(log_weight(None), abs=0.005)


def test_tables_of_options():
    table = {"kind": "double_gaussian", "core": {"relative": 0.1}, "tail": {"absolute": 9}}
    assert from_options({**table, "fraction": 0.2}).tail.absolute == 9
    assert from_options({"kind": "exact"}) is None
    with pytest.raises(InputError, match="relativ"):
        from_options({"relativ": 0.1})
    with pytest.raises(InputError, match="positive width"):
        Gaussian(0)
