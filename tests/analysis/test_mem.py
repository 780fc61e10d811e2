"""χ from a config, against the same calls made by hand."""

import dataclasses
import shutil

import awkward as ak
import numpy as np
import pytest
import uproot

import etmiss
from etmiss import analysis, mem
from etmiss.errors import ConfigError


@pytest.fixture
def higgs(hww):
    """Only the signal sample's first events."""
    hww["selection"]["cuts"]["few"] = "entry < 40"
    del hww["limit"]
    return hww | {"samples": {"Higgs": hww["samples"]["Higgs"]}}


def events_of(config):
    (sample,) = analysis.run(config, workers=1, chunk_size=100_000).samples.values()
    return sample.events


def by_hand(config, rows, **options):
    events = etmiss.read(config["folder"] / "hww_signal.root", fields=["muons.iso", "met"])[rows]
    muons = events.muons
    muons = muons[(muons.pt > 10) & (abs(muons.eta) < 2.5) & (muons.iso < 0.06)]
    visible = {"l+": muons[muons.charge > 0][:, 0], "l-": muons[muons.charge < 0][:, 0]}
    return mem.Discriminant(seed=config["seed"], **options)(visible, met=events.met, workers=1)


def test_the_maximum_and_its_fitted_particles(higgs):
    higgs["mem"] |= {"signal": {"process": "higgs_ww", "mh": 130}, "options": {"sqrt_s": 14000}}
    found = events_of(higgs)
    expected = by_hand(
        higgs,
        found["row"],
        signal=mem.processes.higgs_ww(mh=130, sqrt_s=14000),
        backgrounds=[mem.processes.ww(sqrt_s=14000)],
    )
    assert found["log_chi"].tolist() == expected.log_chi.tolist()
    np.testing.assert_array_equal(found["mem_ww_mass_Wplus"], expected.backgrounds.ww.mass["W+"])
    np.testing.assert_array_equal(
        found["mem_signal_invisible_nubar_pz"], expected.signal.invisible["nu~"].pz
    )


def test_the_integral_within_cuts(higgs):
    cuts = {name: {"min_pt": 10, "max_eta": 2.5} for name in ("l+", "l-")}
    options = {"method": "integral", "rtol": 0.05, "normalise": True}
    higgs["mem"] |= options | {"options": {"cuts": cuts}}
    found = events_of(higgs)

    def accepted(p):
        plus, minus = p["l+"], p["l-"]
        return (plus.pt > 10) & (abs(plus.eta) < 2.5) & (minus.pt > 10) & (abs(minus.eta) < 2.5)

    signal, background = mem.processes.higgs_ww(cuts=accepted), mem.processes.ww(cuts=accepted)
    expected = by_hand(higgs, found["row"], signal=signal, backgrounds=[background], **options)
    assert found["log_chi"] == pytest.approx(ak.to_numpy(expected.log_chi))


def test_a_process_from_python(higgs):
    named = events_of(higgs)
    higgs["mem"]["backgrounds"] = [dataclasses.replace(mem.processes.ww(), name="my WW")]
    assert events_of(higgs)["mem_my_WW_log_weight"].tolist() == named["mem_ww_log_weight"].tolist()


@pytest.mark.skipif(not shutil.which("mg5_aMC"), reason="MadGraph is not on PATH")
def test_a_process_from_madgraph(higgs):
    generated = {
        "process": "madgraph",
        "definition": "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~",
        "names": {"mu+": "l+", "mu-": "l-"},
        "name": "generated",
    }
    higgs["mem"] |= {"method": "integral", "backgrounds": ["ww", generated]}
    found = events_of(higgs)
    difference = found["mem_generated_log_weight"] - found["mem_ww_log_weight"]
    assert abs(np.median(difference)) < 0.3


def test_a_missing_lepton_has_a_status_and_is_counted(hww, tmp_path):
    hww["selection"]["cuts"] = {"few": "entry % 30 == 0"}
    results = analysis.run(hww, tmp_path, workers=1, chunk_size=100_000)
    rows = uproot.open(tmp_path / "events/WW.root")["etmiss"].arrays()
    invalid = np.sum(ak.to_numpy(rows.mem_status) == mem.Status.INVALID_INPUT)
    cutflow = results.samples["WW"].channels["limit main"]
    assert invalid > 0
    assert cutflow["observable is defined"].events == ak.sum(rows.selected) - invalid
    assert results.limit.yields["main"].backgrounds["WW"].sum() == pytest.approx(cutflow[-1].weight)


def test_log_chi_as_a_feature_is_cut_to_finite_values(hww):
    del hww["limit"]
    hww["lsl"] = {"features": ["log_chi", "met.pt"], "search": False, "score": {"n_min": 3}}
    data = analysis.run(hww, workers=1, chunk_size=100_000).samples["pseudo-data"]
    finite = np.isfinite(data.events["log_chi"])
    assert data.channels["lsl main"]["finite features"].events == finite.sum() < len(finite)
    assert np.isfinite(data.events["rho_max"]).tolist() == finite.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signal": "higgs_w"}, "did you mean 'higgs_ww'"),
        ({"signal": 3}, "not the name of a process"),
        ({"signal": {"process": "higgs_ww", "mhh": 1}}, "did you mean 'mh'"),
        ({"visible": {"l+": "plus"}}, r"visible must have the keys l\+, l-"),
        ({"rtol": 0.1}, "rtol has no meaning"),
        ({"backgrounds": ["ww", "z_tautau"]}, "needs scales"),
        ({"backgrounds": {"process": "ww", "name": "signal"}}, "two results would be called"),
        ({"options": {"cuts": {"l+": {"pt": 1}}}}, "unknown key in cuts"),
    ],
)
def test_mistakes_are_named(higgs, change, message):
    higgs["mem"] |= change
    with pytest.raises(ConfigError, match=message):
        analysis.run(higgs)
