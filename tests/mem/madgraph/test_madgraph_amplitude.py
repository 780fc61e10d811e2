import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from etmiss.errors import InputError, ReadError
from etmiss.mem import madgraph
from etmiss.mem.amplitudes.drell_yan import w_minus, w_plus, z_tautau
from etmiss.mem.amplitudes.top import ttbar_semileptonic

TABLES = Path(__file__).parent.parent / "amplitudes" / "data"
WW = "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~"
TT = "p p > t t~, (t > b w+, w+ > mu+ vm), (t~ > b~ w-, w- > mu- vm~)"
SEMILEPTONIC = "p p > t t~, (t > b w+, w+ > mu+ vm), (t~ > b~ w-, w- > j j)"
TAUS = "p p > ta+ ta-, ta+ > mu+ vm vt~, ta- > e- ve~ vt"
HIGGS = "g g > h > mu+ vm mu- vm~ / z a HIG=1 HIW=0"
SMUONS = "p p > mul+ mul-, mul+ > mu+ n1, mul- > mu- n1"


def points(name):
    table = json.loads((TABLES / f"{name}.json").read_text())
    momenta = np.array([point["momenta"] for point in table["points"]]).transpose(1, 2, 0)
    return np.roll(momenta, -2, axis=0), table


def by_partons(amplitude, momenta):
    values = np.atleast_2d(amplitude(momenta))
    groups = zip(amplitude.initial, values, strict=True)
    return {pair: value for group, value in groups for pair in group}


def assert_same(built_in, generated, rtol):
    assert built_in.keys() == generated.keys()
    for pair in built_in:
        np.testing.assert_allclose(built_in[pair], generated[pair], rtol=rtol)


def decay(parent, first_mass, second_mass, rng):
    """Two-body decays in random directions. Momenta have the shape (4, points)."""
    mass2 = parent[0] ** 2 - (parent[1:] ** 2).sum(axis=0)
    energy = (mass2 + first_mass**2 - second_mass**2) / (2 * np.sqrt(mass2))
    direction = rng.normal(size=parent[1:].shape)
    at_rest = direction * np.sqrt((energy**2 - first_mass**2) / (direction**2).sum(axis=0))
    boosted = (parent[0] * energy + (parent[1:] * at_rest).sum(axis=0)) / np.sqrt(mass2)
    first = np.vstack(
        [boosted, at_rest + parent[1:] * (boosted + energy) / (parent[0] + mass2**0.5)]
    )
    return first, parent - first


def beams(rng):
    half = rng.uniform(10, 100, 20)
    return np.outer([1, 0, 0, 1], half), np.outer([1, 0, 0, -1], half)


@pytest.mark.parametrize(
    ("name", "definition", "options"),
    [
        ("uu_ww", WW, {}),
        ("dd_ww", WW, {}),
        ("gg_tt", TT, {}),
        ("uu_tt", TT, {}),
        ("gg_hww", HIGGS, {"model": ["sm", "hgg_plugin"], "parameters": {"wh": 0.00407}}),
        ("uu_smu", SMUONS, {"model": "MSSM_SLHA2"}),
    ],
)
def test_reproduces_the_reference_table(name, definition, options):
    momenta, table = points(name)
    values = by_partons(madgraph.process(definition, **options).amplitude, momenta)
    expected = [point["me2"] for point in table["points"]]
    np.testing.assert_allclose(values[tuple(table["pdg"][:2])], expected, rtol=1e-9)


@pytest.mark.parametrize(("built_in", "finals"), [(w_plus, "mu+ vm"), (w_minus, "mu- vm~")])
def test_the_built_in_w_agrees(built_in, finals):
    rng = np.random.default_rng(1)
    incoming = beams(rng)
    momenta = np.array([*decay(sum(incoming), 0, 0, rng), *incoming])
    generated = madgraph.process(f"p p > {finals}").amplitude
    assert_same(by_partons(built_in, momenta), by_partons(generated, momenta), 1e-9)


def test_the_built_in_semileptonic_tops_agree():
    momenta, _ = points("gg_tt")
    generated = madgraph.process(SEMILEPTONIC).amplitude
    # MadGraph lists the down-type quark first too.
    assert_same(by_partons(ttbar_semileptonic, momenta), by_partons(generated, momenta), 1e-9)


def test_the_built_in_taus_agree_and_both_leave_out_the_narrow_propagators():
    rng = np.random.default_rng(2)
    incoming, finals = beams(rng), []
    for tau in decay(sum(incoming), 1.777, 1.777, rng):
        w, heir = decay(tau, rng.uniform(0.3, 1.5, 20), 0, rng)
        finals += [*decay(w, 0, 0, rng), heir]
    momenta = np.array([*finals, *incoming])
    generated = madgraph.process(TAUS, model="sm-lepton_masses")
    massless = generated.amplitude.with_parameters(me=1e-9, mm=1e-9)
    assert_same(by_partons(z_tautau, momenta), by_partons(massless, momenta), 1e-6)


def test_derived_parameters_follow_the_free_ones():
    amplitude = madgraph.process(WW).amplitude
    changed = amplitude.with_parameters(mz=95.0).parameters
    ratio = np.pi / (changed["aewm1"] * changed["gf"] * np.sqrt(2))
    assert changed["mw"] ** 2 == pytest.approx(95**2 / 2 + np.sqrt(95**4 / 4 - ratio * 95**2))
    with pytest.raises(InputError, match="derives mw from other parameters"):
        amplitude.with_parameters(mw=80.0)


def test_threads_keep_their_own_parameters():
    momenta = np.tile(points("gg_tt")[0], 10)
    amplitude = madgraph.process(TT).amplitude
    variants = [amplitude.with_parameters(mt=mass) for mass in (160, 170, 180, 190)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda variant: variant(momenta), variants))
    np.testing.assert_array_equal(together, [variant(momenta) for variant in variants])
    assert not np.allclose(together[0], together[1], atol=0)


CARD = """\
Block MASS  # as people type it
  5 4.7
  6 1.725D+02  # MT
  15 1.777
  23 91.188
  25 125
  {extra}
BLOCK SMINPUTS
  1 132.507
  2 1.16639e-05
  3 0.118
Block yukawa Q= 91
  5 4.7
  6 172.5
  15 1.777
DECAY 6 1.3
  1.0 2 5 24
DECAY 23 2.44
DECAY 24 {w_width}
DECAY 25 4e-3
"""


def test_a_card_sets_the_parameters_and_arguments_override_it(tmp_path):
    card = tmp_path / "my card.dat"
    card.write_text(CARD.format(extra="", w_width=2.1), encoding="utf-8-sig", newline="\r\n")
    values = madgraph.process(TT, param_card=card, parameters={"wt": 1.4}).amplitude.parameters
    assert (values["mt"], values["ww"], values["wt"]) == (172.5, 2.1, 1.4)


@pytest.mark.parametrize(
    ("extra", "w_width", "message"),
    [("", "Auto", "has auto for DECAY 24"), ("13 0.105", 2.1, "fixes MASS 13 at 0")],
)
def test_a_card_that_the_model_would_not_follow_is_refused(tmp_path, extra, w_width, message):
    card = tmp_path / "card.dat"
    card.write_text(CARD.format(extra=extra, w_width=w_width))
    with pytest.raises(ReadError, match=message):
        madgraph.process(TT, param_card=card)
