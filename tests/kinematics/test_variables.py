import math
import pickle

import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given, settings
from hypothesis import strategies as st

from etmiss import kinematics
from etmiss.errors import InputError

MUON = 0.1056583755


def objects(seed, events=200, mean=3.0):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean, events)
    n = counts.sum()
    columns = {
        "pt": 5 + rng.exponential(40, n),
        "eta": rng.normal(0, 0.5, n),
        "phi": rng.uniform(-np.pi, np.pi, n),
        "mass": rng.uniform(0, 10, n),
    }
    return ak.unflatten(ak.zip(columns, with_name="Momentum4D"), counts)


def close(a, b, **tolerance):
    assert ak.almost_equal(a, b, check_regular=False, **tolerance)


def test_collinear_float32_muons_keep_their_small_mass():
    def muon(pt, phi):
        values = {"pt": pt, "eta": 2.4, "phi": phi, "mass": MUON}
        return vector.zip({name: np.float32([value]) for name, value in values.items()})

    a, b = muon(500, 0), muon(400, 0.001)
    assert kinematics.invariant_mass(a, b)[0] == pytest.approx(0.495, abs=5e-4)
    assert (kinematics.momenta(a) + kinematics.momenta(b)).mass[0] == pytest.approx(0.495, abs=5e-4)


@pytest.mark.parametrize(
    "make", [vector.obj, lambda **v: vector.array({k: [x] for k, x in v.items()})]
)
def test_transverse_mass_is_not_vectors_mt(make):
    lepton, met = make(pt=40.0, eta=1.0, phi=0.0, mass=0.0), make(pt=40.0, phi=np.pi)
    assert np.ravel(kinematics.transverse_mass(lepton, met))[0] == pytest.approx(80)


def test_dilepton_transverse_mass_follows_its_definition():
    a, b, c = (ak.firsts(objects(seed)) for seed in range(3))
    met, pair = c.to_Vector2D(), a + b
    visible = np.hypot(pair.pt, pair.mass)
    expected = np.sqrt((visible + met.pt) ** 2 - (pair.to_Vector2D() + met).pt ** 2)
    close(kinematics.transverse_mass([a, b], met), expected, rtol=1e-9)
    close(kinematics.transverse_mass(pair, c), expected, rtol=1e-9)


@pytest.mark.parametrize("system", ["to_xyzt", "to_rhophietatau", "to_xythetatau", "to_rhophizt"])
def test_every_coordinate_system_agrees_with_vector(system):
    jets = objects(1)
    converted = getattr(jets, system)()
    for ours, name in zip(kinematics.cartesian(converted), "txyz", strict=True):
        close(ours, getattr(jets, name), rtol=1e-9)
    close(kinematics.sum_et(converted), ak.sum(jets.Et, axis=1), rtol=1e-9)
    lead = ak.firsts(objects(2))
    close(kinematics.delta_r(converted, lead), jets.deltaR(lead), rtol=1e-9)
    close(kinematics.delta_phi(converted, lead), jets.deltaphi(lead), rtol=1e-9)
    close(kinematics.invariant_mass(converted, lead), (jets + lead).mass, rtol=1e-9)


def test_event_variables_match_a_loop():
    jets, muons = objects(3, 60), objects(4, 60, mean=1)
    met, shape = kinematics.missing_momentum(jets, muons), kinematics.circularity(jets, muons)
    both = ak.concatenate([jets, muons], axis=1)
    mass = kinematics.invariant_mass(both)
    for i, rows in enumerate(zip(*(getattr(both, c).tolist() for c in "xyzt"), strict=True)):
        p = np.array(rows)
        assert [met.px[i], met.py[i]] == pytest.approx(-p[:2].sum(axis=1))
        assert mass[i] ** 2 == pytest.approx(p.sum(axis=1) ** 2 @ [-1, -1, -1, 1])
        low, high = np.linalg.eigvalsh(p[:2] @ p[:2].T)
        assert shape[i] == pytest.approx(2 * low / (low + high) if high else 0, abs=1e-12)


def test_isolation_and_nearest_match_a_loop():
    muons, tracks = objects(5, 30, mean=1.5), objects(6, 30, mean=60)
    found = kinematics.isolation(muons, ak.concatenate([tracks, muons], axis=1))
    nearest = kinematics.min_delta_r(muons, tracks)
    assert ak.any(found > 0)

    def distance(a, b):
        return math.hypot(a["eta"] - b["eta"], math.remainder(a["phi"] - b["phi"], 2 * math.pi))

    for i, (ours, others) in enumerate(zip(muons.tolist(), tracks.tolist(), strict=True)):
        for j, muon in enumerate(ours):
            cone = min(0.3, 10 / muon["pt"])
            inside = [p["pt"] for p in others + ours if 0 < distance(muon, p) < cone]
            assert found[i, j] == pytest.approx(sum(inside) / muon["pt"])
            assert nearest[i, j] == pytest.approx(min(distance(muon, p) for p in others))
    close(
        kinematics.isolation(ak.firsts(muons), tracks),
        ak.firsts(kinematics.isolation(muons, tracks)),
    )


def test_missing_objects_stay_missing_but_are_nan_in_columns():
    lead = ak.firsts(objects(7, mean=1))
    absent = ak.is_none(lead).tolist()
    assert any(absent)
    assert ak.is_none(kinematics.invariant_mass(lead, lead)).tolist() == absent
    assert ak.is_none(kinematics.missing_momentum(lead)).tolist() == absent
    for column in kinematics.cartesian(lead) + kinematics.transverse(lead):
        assert str(column.type) == "200 * float64"
        assert np.isnan(column).tolist() == absent


def test_no_events_give_no_rows():
    jets = objects(8)[:0]
    assert len(kinematics.circularity(jets)) == len(kinematics.cartesian(ak.firsts(jets))[0]) == 0


def test_slightly_negative_mass_is_not_nan():
    electron = ak.Array([{"pt": 30.0, "eta": 2.0, "phi": 1.0, "mass": -0.02}])
    assert kinematics.invariant_mass(electron).tolist() == [0]
    assert kinematics.transverse_mass(electron, electron)[0] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda jets: kinematics.cartesian(jets.pt), "expected momenta"),
        (lambda jets: kinematics.invariant_mass(jets[["pt", "phi"]]), "no eta or pz"),
        (lambda jets: kinematics.invariant_mass(jets, jets[:7]), "same events"),
        (lambda jets: kinematics.circularity(), "at least one"),
        (lambda jets: kinematics.smear_met(jets, -0.1), "resolution"),
        (lambda jets: kinematics.smear_met(jets, seed=0.5), "seed"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(objects(9))


def test_smearing_is_gaussian_and_keeps_the_direction():
    from scipy import stats

    met = vector.zip({"px": np.full(50_000, 30.0), "py": np.full(50_000, 40.0)})
    first, second = (kinematics.smear_met(met, seed=s, event=np.arange(50_000)) for s in (1, 2))
    pulls = [(smeared.pt.to_numpy() / 50 - 1) / 0.1 for smeared in (first, second)]
    assert stats.kstest(pulls[0], "norm").pvalue > 0.01
    assert abs(np.corrcoef(*pulls)[0, 1]) < 0.02
    assert abs(np.corrcoef(pulls[0][1:], pulls[0][:-1])[0, 1]) < 0.02
    close(first.phi, met.phi, rtol=1e-12)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(rows=st.lists(st.integers(0, 199), max_size=40), seed=st.integers(0, 2**64 - 1))
def test_smearing_depends_on_the_event_and_seed_alone(rows, seed):
    met = kinematics.missing_momentum(objects(10))
    rows = np.array(rows, dtype=int)
    whole = kinematics.smear_met(met, seed=seed)
    assert kinematics.smear_met(met[rows], seed=seed).tolist() == whole[rows].tolist()
    assert pickle.loads(pickle.dumps(whole)).pt.tolist() == whole.pt.tolist()


def scalars(jets):
    lead, met = ak.firsts(jets), kinematics.missing_momentum(jets[:, 1:])
    return [
        kinematics.invariant_mass(jets),
        kinematics.transverse_mass(lead, met),
        kinematics.circularity(jets),
        kinematics.sum_et(jets),
        kinematics.isolation(jets, jets, max_radius=1.0, scale=math.inf),
        kinematics.delta_r(lead, jets),
        met.pt,
    ]


@settings(derandomize=True, max_examples=10, deadline=None)
@given(seed=st.integers(0, 1000), angle=st.floats(-7, 7), flip=st.booleans())
def test_variables_do_not_change_under_rotations_or_event_order(seed, angle, flip):
    jets = objects(seed, 20)
    order = np.random.default_rng(seed).permutation(20)
    turned = jets.rotateZ(angle).rotateX(np.pi * flip)[order]
    for before, after in zip(scalars(jets), scalars(turned), strict=True):
        close(before[order], after, rtol=1e-8, atol=1e-5)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    pts=st.tuples(*[st.floats(0.1, 7000)] * 2),
    eta=st.floats(-2.5, 2.5),
    angle=st.just(0) | st.floats(0, np.pi),
    met=st.just(0) | st.floats(0, 7000),
)
def test_collinear_and_tev_leptons_and_zero_met_give_the_closed_forms(pts, eta, angle, met):
    a = vector.obj(pt=pts[0], eta=eta, phi=0.0, mass=0.0)
    b = vector.obj(pt=pts[1], eta=eta, phi=angle, mass=0.0)
    mass = kinematics.invariant_mass(a, b)
    assert mass == pytest.approx(2 * math.sqrt(pts[0] * pts[1]) * math.sin(angle / 2), abs=5e-3)
    found = kinematics.transverse_mass(b, vector.obj(pt=met, phi=0.0))
    assert found == pytest.approx(2 * math.sqrt(pts[1] * met) * math.sin(angle / 2), abs=5e-3)
