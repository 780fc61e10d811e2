"""LSL from a config, against the same calls made by hand."""

import awkward as ak
import numpy as np
import pytest
import uproot

from etmiss import analysis, lsl
from etmiss.errors import ConfigError, EtmissWarning


@pytest.fixture
def config(config):
    del config["limit"]
    return config | {
        "seed": 3,
        "lsl": {"features": {"MET": "met.pt", "ΣE_T": "sum_et"}, "toys": 50},
    }


def points(*samples):
    found = np.vstack([np.c_[each["MET_pt"], each["MET_sumEt"]] for each in samples])
    return found[found[:, 0] > 30]


def test_events_of_all_chunks_are_searched_together(config, columns, tmp_path):
    config["lsl"] |= {"normalisation": "fixed", "score": {"n_min": 10}}
    results = analysis.run(config, tmp_path / "out", chunk_size=150)
    arguments = points(columns["data"]), points(columns["top_a"], columns["top_b"])
    weights = results.samples["top"].events["weight"]
    scores = lsl.score(*arguments, weights, n_min=10)
    search = lsl.search(*arguments, weights, toys=50, seed=3, normalisation="fixed")

    found = results.lsl.channels["main"]
    assert found.scores.tolist() == scores.tolist()
    assert (found.search.statistic, found.search.p_value) == (search.statistic, search.p_value)
    rows = uproot.open(tmp_path / "out/events/data.root")["etmiss"].arrays()
    assert rows.rho_max[rows.selected].tolist() == scores.rho_max.tolist()


def test_injected_signal_is_found_and_declared(config):
    background_only = analysis.run(config).lsl.channels["main"].search
    config["lsl"]["inject"] = 1
    results = analysis.run(config)
    found = results.lsl.channels["main"]
    assert background_only.p_value > 0.05
    assert found.search.is_bound
    assert found.search.regions[0].centre["MET"] > 150
    assert f"{found.injected} simulated signal events were added" in str(results)


def test_injection_needs_enough_simulation(config):
    config["lsl"]["inject"] = 1000
    with pytest.raises(ConfigError, match="simulate more signal"):
        analysis.run(config)


def test_undefined_features_are_cut_and_counted(config, columns):
    config["lsl"] = {"features": ["met.pt", "jets[0].pt"], "search": False}
    cutflow = analysis.run(config).samples["data"].channels["lsl main"]
    data = columns["data"]
    with_a_jet = ak.sum((ak.num(data["Jet"]) > 0) & (data["MET_pt"] > 30))
    assert cutflow["finite features"].events == with_a_jet < cutflow[0].events


def test_systematics_become_nuisance_parameters(config):
    config["systematics"] = {
        "jes": {"up": {"scale": {"jets": 1.05}}, "down": {"scale": {"jets": 0.95}}},
        "tilt": {"up": {"scale_factor": "1 + met.pt / 1000"}},
        "rate": {"samples": "top", "normalisation": 0.1},
        "theory": {"samples": "stop", "normalisation": 0.1},
    }
    assert list(analysis.run(config).lsl.channels["main"].search.pulls) == ["jes", "tilt", "rate"]


def test_only_channels_that_share_no_event_are_combined(config):
    channels = {"few": {"cuts": "count(jets) < 2"}, "many": {"cuts": "count(jets) >= 2"}}
    config["lsl"]["channels"] = channels
    results = analysis.run(config)
    searches = {name: each.search for name, each in results.lsl.channels.items()}
    assert results.lsl.combined.p_value == lsl.combine(searches).p_value
    assert "rho_max_few" in results.samples["data"].events

    channels["many"]["cuts"] = "count(jets) >= 1"
    with pytest.warns(EtmissWarning, match="share events"):
        assert analysis.run(config).lsl.combined is None


def test_the_papers_scan_and_the_expected_significance(config, tmp_path):
    config["samples"]["null"] = {"role": "null", "files": "null.root", "cross_section": 0.4}
    config["lsl"] |= {"paper_scan": True, "expected": True, "experiments": 5, "toys": 100}
    results = analysis.run(config, tmp_path / "out")
    found = results.lsl.channels["main"]
    assert found.expected.significance > 2
    assert np.isfinite(found.paper_scan.uncalibrated_sigma)
    assert "uncalibrated" not in str(results)
    assert "uncalibrated" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_toys_are_the_same_on_a_dask_cluster(config, dask_client, numbers):
    found = analysis.run(config, executor=dask_client.get_executor(), chunk_size=1000)
    assert numbers(found) == numbers(analysis.run(config, workers=1))
