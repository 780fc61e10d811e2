import awkward as ak
import numpy as np
import pytest

from etmiss.simulate import detector
from etmiss.simulate._particles import momenta

pytest.importorskip("fastjet")

CHARGES = {13: -1, 11: -1, 211: 1, 5: -1 / 3}


def events(*particles, count=1):
    """Copies of one event of massless (pdgId, pt, eta, phi)."""
    pdg, pt, eta, phi = np.array(particles).T
    columns = {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
        "energy": pt * np.cosh(eta),
        "pdgId": pdg.astype(int),
        "charge": np.array([CHARGES.get(x, 0) for x in pdg], dtype=float),
        "visible": pdg != 14,
    }
    return momenta(**{k: ak.from_regular(np.tile(x, (count, 1))) for k, x in columns.items()})


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(("pt", "inside"), [(20, 1 + 2), (50, 1)])
def test_isolation_counts_charged_particles_in_a_shrinking_cone(rng, pt, inside):
    around = [(211, 1, 0.1, 0), (211, 2, 0, 0.25), (211, 4, 0.35, 0), (22, 8, 0.05, 0)]
    event = detector.ideal(events((13, pt, 0, 0), *around), rng)
    assert event.Muon.iso.tolist() == [[pytest.approx(inside / pt)]]


def test_anti_kt_merges_within_its_radius(rng):
    event = detector.ideal(events((211, 100, 0, 0), (22, 20, 0.3, 0), (211, 40, -0.5, 0)), rng)
    assert event.Jet.pt.tolist() == [pytest.approx([120, 40])]


def test_a_lepton_in_a_jet_stays_in_it(rng):
    event = detector.lhc(events((13, 100, 0, 0), (211, 100, 0.1, 0), (11, 30, 1, 2)), rng)[0]
    assert (len(event.Muon), len(event.Electron)) == (0, 1)
    assert event.Jet.pt.tolist() == [pytest.approx(200, rel=0.2)]


def test_jet_resolution_carries_into_the_met(rng):
    seen = detector.lhc(
        events((211, 400, 0, 0), (14, 400, 0, np.pi), (211, 9, 6, 1), count=2000), rng
    )
    jet = np.asarray(seen.Jet.pt[:, 0])
    assert jet.mean() == pytest.approx(400, abs=1)
    assert jet.std() == pytest.approx(400 * np.hypot(0.5 / 20, 0.03), rel=0.05)
    assert np.allclose(seen.MET_pt, jet)
    assert np.allclose(seen.MET_sumEt, jet)


def test_partons_are_smeared_by_five_and_ten_percent(rng):
    seen = detector.partons(events((13, 100, 1, 0), (5, 100, -1, 2), count=2000), rng)
    assert np.std(seen.Muon.pt) == pytest.approx(5, rel=0.05)
    assert np.std(seen.Jet.pt) == pytest.approx(10, rel=0.05)
    assert ak.all(seen.Jet.btag)
