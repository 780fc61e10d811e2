"""Yields and limits from a config, against NumPy and pyhf on the same columns."""

import glob

import awkward as ak
import numpy as np
import pyhf
import pytest
import uproot

from etmiss import analysis
from etmiss.errors import ConfigError, EtmissWarning, ReadError

EDGES = [30, 60, 90, 120, np.inf]


@pytest.fixture
def top(columns):
    """The two files together, with weights in expected events: half of Σw was skimmed away."""
    joined = ak.concatenate([ak.Array(columns[name]) for name in ("top_a", "top_b")])
    weights = ak.to_numpy(joined.genWeight)
    return ak.with_field(joined, weights * 0.4e3 * 2 / (2 * weights.sum()), "weight")


def counts(met, weights=None):
    return np.histogram(np.asarray(met), EDGES, weights=weights)[0]


def modifier(results, name, channel="main", sample="top"):
    (found,) = (c for c in results.limit.workspace["channels"] if c["name"] == channel)
    (found,) = (s for s in found["samples"] if s["name"] == sample)
    return {m["type"]: m["data"] for m in found["modifiers"] if m["name"] == name}


def varied_yields(results, name, pull):
    model = results.limit.model
    parameters = model.config.suggested_init()
    parameters[model.config.poi_index] = 0
    parameters[model.config.par_slice(name).start] = pull
    return model.expected_actualdata(parameters)


def test_yields_are_cross_section_times_luminosity_over_the_sum_before_the_skim(
    config, top, columns
):
    results = analysis.run(config)
    assert results.samples["top"].cutflow[0].weight == pytest.approx(400)
    yields = results.limit.yields["main"]
    assert yields.backgrounds["top"] == pytest.approx(counts(top.MET_pt, top.weight))
    assert list(yields.data) == list(counts(columns["data"]["MET_pt"]))


def test_pyhf_finds_the_same_limit_in_the_workspace(config):
    limit = analysis.run(config).limit
    workspace = pyhf.Workspace(limit.workspace)
    model = workspace.model()
    cls = pyhf.infer.hypotest(limit.upper_limit.observed, workspace.data(model), model)
    assert cls == pytest.approx(0.05, rel=0.01)


def test_a_file_where_nothing_passes_still_counts_in_the_normalisation(
    config, folder, write_sample
):
    before = analysis.run(config).samples["top"].cutflow
    write_sample(folder / "top_c.root", 9, 4000, 0.1)
    after = analysis.run(config).samples["top"].cutflow
    assert after[-1].events == before[-1].events
    assert after[-1].weight == pytest.approx(before[-1].weight / 2, rel=0.02)


def test_scale_factors_multiply_simulation_but_not_its_sum_or_the_data(config):
    config["selection"]["scale_factor"] = 0.5
    config["samples"]["top"]["scale_factor"] = "1 + 2  # a comment"
    samples = analysis.run(config).samples
    assert [each.cutflow[0].weight for each in samples.values()] == pytest.approx([20, 600, 400])


def test_expected_events_sets_the_selected_yield(config):
    config["samples"]["stop"] = {"role": "signal", "files": "signal.root", "expected_events": 327}
    assert analysis.run(config).samples["stop"].events["weight"].sum() == pytest.approx(327)


def test_a_missing_cross_section_is_named(config):
    del config["samples"]["top"]["cross_section"]
    with pytest.raises(ConfigError, match=r"sample 'top'.*give cross_section"):
        analysis.run(config)


def test_data_cannot_be_simulation_or_be_counted_twice(config):
    config["samples"]["again"] = {"role": "data", "files": "data.root"}
    with pytest.raises(ConfigError, match="counted twice"):
        analysis.run(config)
    config["samples"]["again"]["files"] = "null.root"
    with pytest.raises(ConfigError, match="is simulation"):
        analysis.run(config)
    config["samples"]["again"]["read"] = {"data": True}
    del config["limit"]
    assert analysis.run(config).samples["again"].cutflow[0].weight == 4000


def test_a_file_is_in_two_samples_only_when_they_split_it(config, folder):
    whole = analysis.run(config).samples["top"].cutflow[-1].weight
    samples = config["samples"]
    samples["more"] = samples["top"] | {"files": f"../{glob.escape(folder.name)}/top_*.root"}
    with pytest.raises(ConfigError, match="counted twice: it is in 'top' and in 'more'"):
        analysis.run(config)
    samples["top"]["cut"], samples["more"]["cut"] = "count(jets) > 1", "count(jets) <= 1"
    parts = analysis.run(config).samples
    assert parts["top"].cutflow[-1].weight + parts["more"].cutflow[-1].weight == pytest.approx(
        whole
    )


def test_a_collision_in_two_streams_counts_once(config, folder, columns):
    for name in ("data", "stream"):
        with uproot.recreate(folder / f"{name}.root") as file:
            file.mktree("Events", columns["data"] | {"run": np.full(400, 316_000)})
    config["samples"]["stream"] = {"role": "data", "files": "stream.root"}
    with pytest.raises(ConfigError, match="selected data events are repeats, such as run 316000"):
        analysis.run(config)
    config["samples"]["data"]["cut"] = "count(jets) > 0"
    config["samples"]["stream"]["cut"] = "count(jets) == 0"
    found = analysis.run(config).limit.yields["main"].data
    assert list(found) == list(counts(columns["data"]["MET_pt"]))


def test_simulation_cannot_be_read_as_data(config):
    with pytest.raises(ConfigError, match="would drop its generator weights"):
        analysis.run(config | {"read": {"data": True}})


def test_samples_must_agree_on_the_met(config, folder, columns):
    renamed = {key.replace("MET", "PuppiMET"): value for key, value in columns["data"].items()}
    with uproot.recreate(folder / "data.root") as file:
        file.mktree("Events", renamed)
    with pytest.raises(ConfigError, match="MET_pt, but 'data' from PuppiMET_pt"):
        analysis.run(config)
    config["samples"]["data"]["read"] = {"met": "PuppiMET"}
    assert analysis.run(config).inputs["data"].files[0].met == "PuppiMET_pt"


def test_a_luminosity_in_other_units_warns(config):
    assert analysis.run(config).warnings == ()
    with pytest.warns(EtmissWarning, match=r"check luminosity \(fb"):
        analysis.run(config | {"luminosity": 2000})


def test_a_ratio_replaces_the_generator_weight(config, top):
    config["selection"]["define"] = {"flat": "1 / genWeight"}
    config["systematics"] = {"flat": {"up": {"scale_factor": "flat"}}}
    expected = counts(top.MET_pt, top.weight / top.genWeight)
    assert varied_yields(analysis.run(config), "flat", 1) == pytest.approx(expected)


def test_weight_and_rate_systematics(config, top):
    config["systematics"] = {
        "tilt": {"up": {"scale_factor": "1 + met.pt / 1000"}},
        "rate": {"samples": "top", "normalisation": [0.8, 1.1]},
    }
    results = analysis.run(config)
    tilted = counts(top.MET_pt, top.weight * (1 + top.MET_pt / 1000))
    assert varied_yields(results, "tilt", 1) == pytest.approx(tilted)
    assert modifier(results, "rate") == {"normsys": {"lo": 0.8, "hi": 1.1}}
    assert modifier(results, "rate", sample="signal") == {}


def test_a_jet_energy_scale_is_carried_into_the_met_and_the_selection(config, top):
    sides = {"up": {"scale": {"jets": 1.1}}, "down": {"scale": {"jets": 0.9}}}
    config["systematics"] = {"jes": sides}
    results = analysis.run(config)
    met = ak.to_numpy(top.MET_pt) * np.exp(1j * ak.to_numpy(top.MET_phi))
    jets = ak.to_numpy(ak.sum(top.Jet.pt * np.exp(1j * top.Jet.phi), axis=1))
    for pull in (1, -1):
        expected = counts(abs(met - 0.1 * pull * jets), top.weight)
        assert varied_yields(results, "jes", pull) == pytest.approx(expected)


@pytest.mark.parametrize(
    "change", [{"branches": {"jets.pt": "Jet_ptUp"}}, {"define": {"threshold": "50 / 1.05"}}]
)
def test_other_branches_and_definitions_repeat_the_selection(config, top, change):
    config["selection"]["define"] = {"threshold": 50}
    config["selection"]["cuts"]["jet"] = "any(jets.pt > threshold)"
    config["systematics"] = {"jes": {"up": change}}
    passing = top[ak.any(top.Jet.ptUp > 50, axis=1)]
    found = varied_yields(analysis.run(config), "jes", 1)
    assert found == pytest.approx(counts(passing.MET_pt, passing.weight))


def test_a_systematic_without_effect_warns(config):
    config["systematics"] = {"idle": {"up": {"scale_factor": 1}}}
    with pytest.warns(EtmissWarning, match="'idle' changes no event"):
        analysis.run(config)


def test_a_misspelt_branch_in_a_variation_is_named(config):
    config["systematics"] = {"jes": {"up": {"branches": {"jets.pt": "Jet_ptup"}}}}
    with pytest.raises(ReadError, match=r"Jet_ptup.*Jet_ptUp"):
        analysis.run(config)


def test_channels_and_a_control_region(config, top):
    config["limit"]["free"] = "top"
    config["limit"]["channels"] = {
        "jets": {"cuts": "count(jets) > 0"},
        "none": {"cuts": "count(jets) == 0", "control": True},
    }
    results = analysis.run(config)
    without_jets = (ak.num(top.Jet) == 0)[top.MET_pt > 30]
    control = ak.sum(top.weight[top.MET_pt > 30][without_jets])
    assert results.limit.yields["none"].backgrounds["top"] == pytest.approx([control])
    assert results.samples["top"].events["channel"].tolist() == (without_jets * 1).tolist()
    assert "norm_top" in results.limit.model.config.parameters


def test_channels_that_share_events_are_refused(config):
    config["limit"]["channels"] = {"a": {"cuts": "count(jets) > 0"}, "b": {}}
    with pytest.raises(ConfigError, match="'a' and 'b' share events"):
        analysis.run(config)


def test_without_data_the_results_say_that_they_are_expected(config):
    del config["samples"]["data"]
    results = analysis.run(config)
    assert results.limit.upper_limit.observed is None
    assert "the limits are expected ones" in str(results)


def test_options_reach_the_inference(config):
    config["limit"] |= {"cl": 0.9, "compare_staterror": True, "scaling": {"power": 4}}
    limit = analysis.run(config).limit
    assert limit.upper_limit.cl == limit.interval.cl == 0.9
    assert limit.upper_limit.coupling.observed == pytest.approx(limit.upper_limit.observed**0.25)
    assert limit.without_staterror.upper_limit.expected[2] < limit.upper_limit.expected[2]
