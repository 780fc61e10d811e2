"""The tables in data/ hold |M|² from MadGraph5_aMC@NLO 3.5.7, and say how they were made."""

import json
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

from etmiss._simd import Tape, compile_tape
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem.amplitudes.diboson import higgs_ww, ww
from etmiss.mem.amplitudes.drell_yan import slepton_pair, w_lnu, w_minus, w_plus, z_tautau
from etmiss.mem.amplitudes.standard_model import DEFAULTS
from etmiss.mem.amplitudes.top import ttbar_dilepton, ttbar_semileptonic

TABLES = {
    "gg_hww": higgs_ww,
    "uu_ww": ww,
    "dd_ww": ww,
    "gg_tt": ttbar_dilepton,
    "uu_tt": ttbar_dilepton,
    "uu_smu": slepton_pair,
}
ALL = [higgs_ww, ww, ttbar_dilepton, ttbar_semileptonic, slepton_pair, z_tautau, w_lnu]


def read(name):
    """The table, its momenta as (particle, component, point) with the beams last, and |M|²."""
    table = json.loads((Path(__file__).parent / "data" / f"{name}.json").read_text())
    momenta = np.array([point["momenta"] for point in table["points"]]).transpose(1, 2, 0)
    return table, np.roll(momenta, -2, axis=0), np.array([p["me2"] for p in table["points"]])


def at_parameters_of(table, amplitude):
    given = table["parameters"]
    if amplitude is slepton_pair:
        given = given | {"gw": given["ee"] / given["sw"], "sw2": given["sw"] ** 2}
    shared = {name: given[name] for name in amplitude.parameters.keys() & given.keys()}
    return amplitude.with_parameters(**shared)


def group_of(amplitude, pair):
    (index,) = (i for i, group in enumerate(amplitude.initial) if tuple(pair) in group)
    return index


def in_numpy(amplitude, momenta):
    return np.atleast_2d(amplitude(momenta))


def compiled(amplitude, momenta):
    tape = Tape()
    vectors = [Four(*(tape.input() for _ in range(4))) for _ in momenta]
    program = compile_tape(tape, amplitude.record(tape, vectors, True))
    return program(momenta.reshape(4 * len(momenta), -1).T).T


def turned_over(momenta):
    """Rotated by π about x, with the beams back in their order."""
    turned = momenta * np.array([1, 1, -1, -1])[:, None]
    return np.concatenate([turned[:-2], turned[:-3:-1]])


@pytest.mark.parametrize("evaluate", [in_numpy, compiled])
@pytest.mark.parametrize("name", TABLES)
def test_agrees_with_madgraph_from_either_beam(name, evaluate):
    table, momenta, expected = read(name)
    amplitude = at_parameters_of(table, TABLES[name])
    pair = table["pdg"][:2]
    forward = evaluate(amplitude, momenta)[group_of(amplitude, pair)]
    backward = evaluate(amplitude, turned_over(momenta))[group_of(amplitude, pair[::-1])]
    np.testing.assert_allclose([forward, backward], [expected, expected], rtol=1e-9)


def test_the_defaults_are_madgraphs():
    given = read("uu_ww")[0]["parameters"]
    shared = DEFAULTS.keys() & given.keys()
    assert len(shared) == 11
    assert {name: DEFAULTS[name] for name in shared} == pytest.approx(
        {name: given[name] for name in shared}, rel=1e-12
    )


def test_a_mass_changes_its_propagator_alone():
    _, momenta, _ = read("gg_hww")
    s = 4 * momenta[-1, 0] * momenta[-2, 0]

    def numerator(mh):
        propagator = (s - mh**2) ** 2 + (mh * DEFAULTS["wh"]) ** 2
        return higgs_ww.with_parameters(mh=mh)(momenta) * propagator

    np.testing.assert_allclose(numerator(125), numerator(170), rtol=1e-9)


def test_w_charges_add_up():
    for both, plus, minus in zip(w_lnu.initial, w_plus.initial, w_minus.initial, strict=True):
        assert both == plus + minus


@pytest.mark.parametrize("amplitude", ALL, ids=lambda amplitude: amplitude.name)
def test_the_edges_of_phase_space_give_finite_values(amplitude):
    """Half the particles go along +z and half along −z, and some have no energy."""
    count = len(amplitude.order)
    rng = np.random.default_rng(1)
    sides = rng.permuted(np.tile([1, -1], (200, count // 2)), axis=1).T
    energies = rng.choice([0.0, 30.0, 70.0], size=sides.shape)
    beams = [(energies * (sides == side)).sum(axis=0) for side in (1, -1)]
    energies = np.vstack([energies, *beams])
    sides = np.vstack([sides, np.ones(200), -np.ones(200)])
    zero = np.zeros_like(energies)
    momenta = np.stack([energies, zero, zero, sides * energies], axis=1)
    values = in_numpy(amplitude, momenta[..., (beams[0] > 0) & (beams[1] > 0)])
    assert values.shape[1] > 50
    assert np.isfinite(values).all()
    assert (values >= 0).all()


def test_amplitudes_reach_worker_processes():
    _, momenta, expected = read("uu_ww")
    np.testing.assert_allclose(cloudpickle.loads(cloudpickle.dumps(ww))(momenta)[0], expected)
