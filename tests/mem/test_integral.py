import json
import math
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import pytest
import vector

from etmiss import mem
from etmiss._simd import program
from etmiss.errors import AmplitudeError, FitError, InputError

LEPTON = vector.obj(pt=35.0, eta=0.8, phi=0.0, mass=0.0)
MET = vector.obj(pt=33.0, phi=3.0)


def weight(process, visible, met=MET, **options):
    return np.exp(mem.integrate(process, visible, met, rtol=1e-3, **options).log_weight.to_numpy())


def test_ww_agrees_with_momemta_without_a_free_constant():
    events = json.loads((Path(__file__).parent / "data/momemta_ww_weights.json").read_text())[
        "events"
    ]

    def column(name):
        values = np.transpose([event[name] for event in events]).copy()
        return vector.zip(dict(zip(("px", "py", "pz", "E"), values, strict=False)))

    visible = {name: column(name) for name in ("l+", "l-")}
    ours = weight(mem.processes.ww(), visible, column("met")) / 3.893793721e8
    theirs = [event["weight"] for event in events] / (visible["l+"].pt * visible["l-"].pt)
    np.testing.assert_allclose(ours, theirs, rtol=0.03)


def test_quoted_errors_are_true(ww, dimuons, top_pairs):
    cases = (ww, dimuons("background", 60)), (mem.processes.ttbar_dilepton(), top_pairs(12))
    for process, events in cases:
        long = mem.integrate(process, *events, rtol=0.004, seed=99, workers=1)
        runs = [mem.integrate(process, *events, rtol=0.02, seed=s, workers=1) for s in range(12)]
        assert all(ak.all(run.relative_error <= 0.02) for run in runs)
        pulls = np.array([(run.log_weight - long.log_weight) / run.relative_error for run in runs])
        assert 0.8 < pulls.std() < 1.25
        assert np.mean(abs(pulls) > 4) < 0.01


def test_charges_select_the_process_or_its_conjugate():
    process = mem.processes.w_lnu()
    lepton = {"pt": 35.0, "eta": 1.8, "phi": 0.0, "mass": 0.0}
    met = vector.zip({"pt": [33.0] * 2, "phi": 3.0})
    charged = ak.Array([{**lepton, "charge": charge} for charge in (1, -1)])
    positive, negative = weight(process, {"l": charged}, met)
    assert weight(process, {"l": vector.obj(**lepton)}) == pytest.approx(positive + negative, 3e-3)
    w = mem.Decay(mem.Visible("l"), mem.Invisible("nu"), mass="mw", width="ww")
    w_minus = mem.Process([w], mem.amplitudes.drell_yan.w_minus)
    assert weight(w_minus, {"l": vector.obj(**lepton)}) == pytest.approx(negative, 3e-3)
    assert positive > 1.1 * negative


def test_b_tags_remove_permutations(top_pairs):
    visible, met = top_pairs(3)
    process = mem.processes.ttbar_semileptonic()
    names = {"l": "l+", "b_lep": "b", "b_had": "b~", "q1": "l-", "q2": "l+"}
    objects = {
        name: visible[source][["pt", "eta", "phi", "mass"]] for name, source in names.items()
    }
    objects["q2"] = ak.with_field(objects["q2"], objects["q2"].phi + 1, "phi")
    tagged = {name: ak.with_field(p, name.startswith("q"), "btag") for name, p in objects.items()}
    free, forced = (mem.maximise(process, each, met) for each in (objects, tagged))
    light = [process.visible_names.index(name) for name in ("q1", "q2")]
    assert set(forced.assignment["b_lep"].tolist()) <= set(light)
    assert set(forced.assignment["b_had"].tolist()) <= set(light)
    assert ak.all(free.log_weight >= forced.log_weight - 0.01)


def test_cuts_split_the_integral():
    process = mem.processes.w_lnu()
    parts = [
        weight(process.replace(cuts=cuts), {"l": LEPTON})
        for cuts in (lambda p: p["nu"].eta > 0.8, lambda p: p["nu"].eta <= 0.8)
    ]
    assert min(parts) > 0
    assert sum(parts) == pytest.approx(weight(process, {"l": LEPTON}), 4e-3)


def test_normalise_divides_by_the_cross_section_within_the_cuts():
    process = mem.processes.w_lnu(cuts=lambda p: p["l"].pt > 25)
    ratio = weight(process, {"l": LEPTON}) / weight(process, {"l": LEPTON}, normalise=True)
    assert ratio == pytest.approx(mem.cross_section(process).value, 5e-3)
    assert ratio < 0.8 * mem.cross_section(mem.processes.w_lnu()).value
    with pytest.raises(FitError, match="passes its cuts"):
        mem.cross_section(mem.processes.w_lnu(cuts=lambda p: p["l"].pt > 1e5))


def test_a_met_covariance_is_the_average_over_true_values():
    covariance = np.array([[100.0, 40.0], [40.0, 64.0]])
    shifts = np.random.default_rng(1).multivariate_normal([0, 0], covariance, 20_000).T
    mets = vector.zip({"px": MET.px + shifts[0], "py": MET.py + shifts[1]})
    leptons = vector.zip({"pt": np.full(len(mets), 35.0), "eta": 0.8, "phi": 0.0, "mass": 0.0})
    exact = np.exp(mem.integrate(mem.processes.w_lnu(), {"l": leptons}, mets).log_weight.to_numpy())
    soft = weight(mem.processes.w_lnu(met_resolution=covariance), {"l": LEPTON})
    assert soft == pytest.approx(exact.mean(), abs=4 * exact.std() / math.sqrt(len(exact)))
    own = ak.Array([{"px": MET.px, "py": MET.py, "covXX": 100.0, "covXY": 40.0, "covYY": 64.0}])
    by_event = mem.processes.w_lnu(met_resolution="event")
    assert weight(by_event, {"l": leptons[:1]}, own) == pytest.approx(soft, 5e-3)


def recoil_density(recoil, factory, pt):
    visible = {
        name: vector.zip({"pt": np.full(len(pt), 20.0), "eta": 0.0, "phi": phi, "mass": 0.0})
        for name, phi in (("l+", 0.5), ("l-", -0.5))
    }
    met = vector.zip({"px": pt - 40 * math.cos(0.5), "py": 0.0})
    with_recoil, flat = (
        mem.integrate(factory(recoil=each), visible, met, rtol=0.1).log_weight
        for each in (recoil, None)
    )
    return np.exp(np.asarray(with_recoil - flat))


def test_recoil_densities_are_normalised_and_gluons_radiate_more():
    pt = np.geomspace(0.05, 1000, 150)
    means = []
    for factory in (mem.processes.higgs_ww, mem.processes.ww):
        density = 2 * math.pi * pt * recoil_density("analytic", factory, pt)
        assert np.trapezoid(density, pt) == pytest.approx(1, abs=0.01)
        means.append(np.trapezoid(pt * density, pt))
    assert means[0] > 1.3 * means[1]


def test_a_recoil_histogram_gives_its_density():
    values = np.random.default_rng(1).rayleigh(20, 400_000)
    histogram = hist.Hist(hist.axis.Regular(50, 0, 100)).fill(values)
    pt = np.array([5.0, 20.0, 50.0])
    expected = np.exp(-0.5 * (pt / 20) ** 2) / (2 * math.pi * 20**2)
    np.testing.assert_allclose(recoil_density(histogram, mem.processes.ww, pt), expected, rtol=0.05)


def raises(p, parameters):
    if p[0, 0] > 0:
        raise ZeroDivisionError("my own fault")
    return 1.0


FAULTS = {
    "raised ZeroDivisionError.*my own fault": (raises, False),
    "returned nan": (lambda p, _: np.sqrt(-p[0, 0]), False),
    "returned -1": (lambda p, _: -1.0, False),
    "returned inf": (lambda p, _: 1 / (p[0].e - p[0].e), True),
    "np.where": (lambda p, _: 1.0 if p[0].e > 5 else 2.0, True),
    "numba can't compile": (lambda p, _: json.dumps(p), False),
}


@pytest.mark.parametrize("method", [mem.maximise, mem.integrate])
@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_amplitude_is_an_error_and_not_a_zero(method, message):
    function, vectorised = FAULTS[message]
    amplitude = mem.amplitude(["l", "nu"], vectorised=vectorised)(function)
    w = mem.Decay(mem.Visible("l"), mem.Invisible("nu"), mass=80, width=2)
    with pytest.raises(AmplitudeError, match=message):
        method(mem.Process([w], amplitude), {"l": LEPTON}, MET)


def test_a_scan_recovers_the_top_mass_without_recompiling(top_pairs):
    masses = [165, 169, 173, 177, 181]
    process = mem.processes.ttbar_dilepton(
        transfer={"l+": {"relative": 0.05}, "l-": {"relative": 0.05}}
    )
    options = {"parameter": "mt", "rtol": 0.05, "cross_section_rtol": 0.003, "workers": 1}
    mem.scan(process, *top_pairs(1), values=[170], **options)
    compiled = len(program._LISTINGS)
    scan = mem.scan(process, *top_pairs(150), values=masses, **options)
    assert len(program._LISTINGS) == compiled
    fit = mem.best_fit(masses, scan.log_weight)
    assert fit.error < 2
    assert fit.value == pytest.approx(173, abs=3 * fit.error)
    with pytest.raises(FitError, match="end of the scan"):
        mem.best_fit(masses[:2], scan.log_weight[:, :2])
    with pytest.raises(InputError, match="no parameter 'mtop'"):
        mem.scan(process, *top_pairs(1), parameter="mtop", values=masses)


def test_a_cutoff_is_a_cut_on_the_mass(higgs, dimuons):
    def near(p):
        return abs((p["l+"] + p["nu"] + p["l-"] + p["nu~"]).mass - 125) < 300 * higgs.value("wh")

    events = dimuons("background", 12)
    cut = weight(mem.processes.higgs_ww(cutoff=math.inf, cuts=near), *events)
    assert 0 < np.count_nonzero(cut) < len(cut)
    np.testing.assert_allclose(weight(higgs, *events), cut, rtol=0.01)


def test_max_evaluations_stops_an_event_and_says_so(ww, dimuons):
    events = dimuons("background", 3)
    stopped = mem.integrate(ww, *events, rtol=1e-4, max_evaluations=5000)
    assert ak.all(stopped.status == mem.Status.NOT_CONVERGED)
    assert ak.all(stopped.evaluations < 15_000)
    assert ak.all(
        abs(stopped.log_weight - np.log(weight(ww, *events))) < 5 * stopped.relative_error
    )
