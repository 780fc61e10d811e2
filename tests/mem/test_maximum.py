import math

import awkward as ak
import numpy as np
import pytest
import vector

from etmiss import kinematics, mem
from etmiss.errors import InputError, LimitError
from etmiss.mem import _migrad
from etmiss.mem._kernels.lorentz import Four, to_collins_soper, total


@pytest.mark.parametrize("sample", ["signal", "background"])
@pytest.mark.parametrize("hypothesis", ["higgs", "ww"])
def test_search_finds_what_500_restarts_find(request, dimuons, hypothesis, sample):
    process, events = request.getfixturevalue(hypothesis), dimuons(sample, 12)
    default = mem.maximise(process, *events).log_weight.to_numpy()
    restarted = mem.maximise(process, *events, restarts=500, workers=1).log_weight.to_numpy()
    assert np.isfinite(restarted).any()
    np.testing.assert_allclose(default, restarted, atol=0.01)


def test_search_finds_what_a_long_search_finds(ww, dimuons, top_pairs):
    cases = (ww, dimuons("signal", 400)), (mem.processes.ttbar_dilepton(), top_pairs(100))
    for process, events in cases:
        default = mem.maximise(process, *events, workers=1)
        long = mem.maximise(process, *events, effort=4, seed=1, workers=1)
        assert np.mean(default.log_weight >= long.log_weight - 0.01) >= 0.99


def test_fitted_neutrinos_are_physical_and_give_the_weight(higgs, ww, dimuons):
    visible, met = dimuons("signal", 50)
    for process, (low, high) in ((higgs, (125, 125)), (ww, (2 * 80.41, 3 * 80.42))):
        fit = mem.maximise(process, visible, met)
        assert ak.all(fit.status == mem.Status.OK)
        nu, antinu = fit.invisible["nu"], fit.invisible["nu~"]
        np.testing.assert_allclose([nu.p / nu.E, antinu.p / antinu.E], 1, rtol=1e-6)
        np.testing.assert_allclose(kinematics.transverse(nu + antinu), (met.px, met.py), atol=1e-8)
        assert ak.all((fit.mass.total > low - 1e-6) & (fit.mass.total < high + 1e-6))
        np.testing.assert_allclose(fit.mass["W+"], (fit.visible["l+"] + nu).mass, rtol=1e-9)

        finals = fit.visible["l+"], nu, fit.visible["l-"], antinu
        lab = [Four(*map(np.asarray, kinematics.cartesian(each))) for each in finals]
        half = total(lab).mass / 2
        beams = [Four(half, 0 * half, 0 * half, sign * half) for sign in (1, -1)]
        rest = [list(p) for p in (*to_collins_soper(lab, total(lab)), *beams)]
        squared = np.reshape(process.amplitude(rest), (-1, len(met))).sum(axis=0)
        np.testing.assert_allclose(np.log(squared), fit.log_weight, atol=1e-6)


def test_migrad_finishes_every_fit(ww, dimuons, monkeypatch):
    calls = []
    migrad = _migrad.Minuit.migrad
    monkeypatch.setattr(
        _migrad.Minuit, "migrad", lambda *a, **k: calls.append(1) or migrad(*a, **k)
    )
    fit = mem.maximise(ww, *dimuons("background", 40))
    assert len(calls) == np.isfinite(fit.log_weight.to_numpy()).sum() > 30


def test_no_higgs_solution_exactly_where_the_transverse_mass_is_too_large(higgs, dimuons):
    visible, met = dimuons("background", 500)
    fit = mem.maximise(higgs, visible, met)
    massless = [
        vector.zip({"pt": p.pt, "eta": p.eta, "phi": p.phi, "mass": 0}) for p in visible.values()
    ]
    too_heavy = kinematics.transverse_mass(massless, met) > 125
    assert (fit.status == mem.Status.NO_SOLUTION).tolist() == too_heavy.tolist()
    assert ak.all(fit.log_weight[too_heavy] == -math.inf)
    assert ak.all(np.isnan(fit.mass["H"][too_heavy]))


def test_the_maximum_for_one_neutrino_is_a_closed_form():
    @mem.amplitude(["l", "nu"], {"m": 80.0})
    def peak(p, parameters):
        return 1 / (((p[0, 0] + p[1, 0]) ** 2 - parameters["m"] ** 2) ** 2 + 160.0**2)

    w = mem.Decay(mem.Visible("l"), mem.Invisible("nu"), mass="m", width=2.0, name="W")
    lepton = vector.zip({"pt": [30.0, 50.0], "eta": 1.0, "phi": 0.0, "mass": 0.0})
    met = vector.zip({"pt": [30.0, 50.0], "phi": math.pi})
    fit = mem.maximise(mem.Process([w], peak), {"l": lepton}, met)
    # On shell where M_T allows it, and at M_T otherwise.
    np.testing.assert_allclose(fit.mass["W"], [80, 100], atol=0.01)
    expected = -np.log([160.0**2, (100**2 - 80**2) ** 2 + 160.0**2])
    np.testing.assert_allclose(fit.log_weight, expected, atol=1e-3)


def test_swapped_jets_give_the_same_fit_and_say_so(top_pairs):
    process, (visible, met) = mem.processes.ttbar_dilepton(), top_pairs(10)
    fit = mem.maximise(process, visible, met)
    swapped = mem.maximise(process, {**visible, "b": visible["b~"], "b~": visible["b"]}, met)
    np.testing.assert_allclose(fit.log_weight, swapped.log_weight, atol=1e-3)
    assert ak.all(fit.assignment["b"] == swapped.assignment["b~"])
    assert abs(np.median(fit.mass["t"]) - 173) < 0.1


def test_pdfs_change_the_maximum(ww, dimuons):
    events = dimuons("signal", 5)
    assert ak.all(
        mem.maximise(ww, *events, pdfs=True).log_weight > mem.maximise(ww, *events).log_weight
    )


def test_bad_settings_are_refused(ww, dimuons):
    events = dimuons("signal", 1)
    with pytest.raises(InputError, match="restarts must be"):
        mem.maximise(ww, *events, restarts=0)
    with pytest.raises(LimitError, match="limit of 100000"):
        mem.maximise(ww, *events, restarts=10**9)
    with pytest.raises(InputError, match="did you mean 'sqrt_s'"):
        mem.processes.ww(sqrts=14000)
    for key, value in {"sqrt_s": "13 TeV", "mw": "80", "transfer": 0.02}.items():
        with pytest.raises(InputError, match=key):
            mem.processes.ww(**{key: value})


def test_the_window_follows_the_higgs_mass(higgs, dimuons):
    fit = mem.maximise(higgs.with_parameters(mh=140), *dimuons("signal", 3))
    np.testing.assert_allclose(fit.mass["H"], 140)
