import pickle

import hist
import numpy as np
import pytest
import uproot

from etmiss import stats
from etmiss.errors import EtmissWarning, InputError, LimitError


def counts_at(model, **parameters):
    point = model.config.suggested_init()
    for name, value in parameters.items():
        point[model.config.par_slice(name).start] = value
    return model.expected_actualdata(point)


@pytest.mark.parametrize(
    ("background", "data"), [([50, 0], [50, 1]), ([50, -0.5], [50, 1]), ([50, 0], [50, 0])]
)
def test_a_bin_without_background_gains_nothing_over_not_splitting_it(background, data):
    with pytest.warns(EtmissWarning, match="merged bins 0–1 of channel 'main'"):
        model = stats.model([5, 2], {"b": background})
    unsplit = stats.upper_limit(stats.model([7], {"b": [sum(background)]}), [sum(data)])
    assert stats.upper_limit(model, data).observed == pytest.approx(unsplit.observed)
    assert unsplit.observed > 2  # a bin taken as free of background would give under 1


@pytest.mark.parametrize("signal", [[5, 2], [0.1, 20]])
@pytest.mark.parametrize("missed", [0.1, 3, 30])
def test_a_merged_limit_is_weaker_than_that_with_the_missed_background(signal, missed):
    with pytest.warns(EtmissWarning, match="merged"):
        merged = stats.model(signal, {"b": [50, 0]})
    true = stats.model(signal, {"b": [50, missed]})
    limits = [stats.upper_limit(model, [50, missed], toys=0).observed for model in (merged, true)]
    assert limits[0] > limits[1]


def test_a_background_smaller_than_its_error_counts_as_empty(template):
    with pytest.warns(EtmissWarning, match="merged bins 1–2"):
        model = stats.model([1, 5, 2], {"b": template([90, 50, 0.01], [9, 5, 2])})
    assert counts_at(model, mu=0) == pytest.approx([90, 50.01])


def test_a_bin_that_a_variation_empties_is_merged():
    shape = stats.Shape("scale", up={"b": [50, 4]}, down={"b": [52, 0]})
    with pytest.warns(EtmissWarning):
        assert stats.model([5, 2], {"b": [51, 2]}, systematics=[shape]).config.nmaindata == 1


def test_systematics_reach_their_templates_at_one_sigma():
    systematics = [
        stats.Normalisation("rate", (0.8, 1.1), samples="b"),
        stats.Shape("both", up={"b": [120, 45]}, down={"b": [90, 52]}),
        stats.Shape("one", up={"b": [125, 50]}),
    ]
    model = stats.model([1, 2], {"b": [100, 50]}, systematics=systematics)
    assert counts_at(model, rate=-1) == pytest.approx([81, 42])
    assert counts_at(model, both=1) == pytest.approx([121, 47])
    assert counts_at(model, both=-1) == pytest.approx([91, 54])
    assert counts_at(model, one=-1) == pytest.approx([81, 52])


@pytest.mark.parametrize("cancelled", [0.1 + 0.2 - 0.3, 0.0])
def test_a_mirrored_variation_stays_bounded_where_weights_cancel(cancelled):
    shape = stats.Shape("scale", up={"top": [5, cancelled, 1]})
    model = stats.model([1, 2, 3], {"WW": [30, 20, 10], "top": [4, 3, 0]}, systematics=[shape])
    assert counts_at(model, mu=0, scale=-1) == pytest.approx([30 + 3.2, 20 + 6, 10])


def test_errors_are_not_taken_for_factors():
    with pytest.raises(InputError, match=r"give 0\.95 and 1\.1"):
        stats.Normalisation("rate", (0.05, 0.1))


def test_simulation_statistics_are_on_by_default(template):
    signal, backgrounds = (
        template([1000], [1]),
        {"a": template([60], [9]), "b": template([40], [16])},
    )
    model = stats.model(signal, backgrounds)
    assert model.config.param_set("staterror_main").width() == pytest.approx([0.05])
    assert stats.yields(model)["main"].error == pytest.approx([5])
    assert stats.model(signal, backgrounds, staterror=False).config.parameters == ["mu"]


def test_events_without_a_signal_weight_fix_a_free_background():
    def fill(unsolved, solved):
        return stats.histogram([-np.inf, 1.0], [0, 2], [unsolved, solved])

    model = stats.model(fill(0, 20), {"b": fill(1e6, 100)}, free=["b"], staterror=False)
    assert stats.yields(model)["main"].has_control
    assert stats.interval(model, fill(1.5e6, 190)).best == pytest.approx(2, rel=1e-3)


def test_data_follow_their_channels_names_and_not_their_order(analysis):
    model, data = analysis
    table = stats.yields(model, dict(reversed(data.items())))
    assert {name: each.data.tolist() for name, each in table.items()} == data
    with pytest.raises(InputError, match="map each of the channels"):
        stats.yields(model, [402, 161, 63, 1180])
    with pytest.raises(InputError, match="no data for the channels"):
        stats.yields(model, {"control": [1180]})


def test_a_pickled_model_keeps_its_merged_bins():
    with pytest.warns(EtmissWarning):
        model = pickle.loads(pickle.dumps(stats.model([5, 2], {"b": [50, 0]})))
    assert stats.yields(model, [50, 1])["main"].data.tolist() == [51]


def test_flow_bins_that_only_one_side_has_are_refused(template):
    model = stats.model(template([5, 9]), {"b": template([50, 20], underflow=900)})
    for data in ([50, 20], template([50, 20], flow=False)):
        with pytest.raises(InputError, match="data has no underflow"):
            stats.upper_limit(model, data)
    with pytest.raises(InputError, match="data has events in the underflow"):
        stats.upper_limit(stats.model([5, 9], {"b": [50, 20]}), template([50, 20], underflow=900))


def test_histograms_from_a_root_file(template, tmp_path):
    with uproot.recreate(tmp_path / "templates.root") as file:
        file["b"] = template([50, 20], [4, 1])
    with uproot.open(tmp_path / "templates.root") as file:
        assert stats.yields(stats.model([5, 5], {"b": file["b"]}))["main"].error == pytest.approx(
            [2, 1]
        )


def test_a_histogram_that_lost_its_variances_is_refused():
    counts = hist.Hist(hist.axis.Regular(1, 0, 1)).fill([0.5] * 49)
    assert stats.yields(stats.model([5], {"b": counts}))["main"].error == pytest.approx([7])
    for scaled in (counts * 2, counts * 0.3, counts.copy().fill([0.5], weight=2)):
        with pytest.raises(InputError, match="no sums of squared weights"):
            stats.model([5], {"b": scaled})


def test_other_bin_edges_are_refused():
    signal, background = (stats.histogram([0.2, 1.5], edges) for edges in ([0, 1, 2], [0, 1.1, 2]))
    with pytest.raises(InputError, match="other bin edges"):
        stats.model(signal, {"b": background})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"signal": [0, 0]}, InputError, "signal template is empty"),
        ({"signal": [1, np.inf]}, InputError, "inf in bin 1"),
        ({"backgrounds": {"WW": [0, 0]}}, InputError, "empty or negative"),
        ({"backgrounds": {"WW": [1, 2, 3]}}, InputError, "'WW' has 3 bins"),
        ({"backgrounds": [9, 9]}, InputError, "map names"),
        ({"free": ["WWW"]}, InputError, "did you mean 'WW'"),
        ({"systematics": [stats.Normalisation("x", 0.1, ["top"])]}, InputError, "'top'"),
        ({"systematics": [stats.Normalisation("mu", 0.1)]}, InputError, "rename"),
        ({"systematics": [stats.Normalisation("x", 0.1)] * 2}, InputError, "acts twice"),
        ({"signal": np.ones(10**6)}, LimitError, "limit of 2,000"),
    ],
)
def test_bad_models(arguments, error, message):
    with pytest.raises(error, match=message):
        stats.model(**{"signal": [1, 2], "backgrounds": {"WW": [30, 20]}, **arguments})


def test_a_percentage_is_not_taken_for_a_fraction():
    with pytest.raises(InputError, match="fraction below 1"):
        stats.Normalisation("luminosity", 2.5)


@pytest.mark.parametrize("scale", [1e2, 1e5])
def test_a_signal_that_the_data_exclude_keeps_its_expected_results(template, scale):
    signal = scale * np.array([5.0, 20.0])
    model = stats.model(template(signal, signal**2 / 100), {"b": [400, 50]})
    data = [400, 50]
    assert stats.interval(model, data).expected == pytest.approx(
        stats.interval(model).expected, rel=0.1
    )
    assert stats.significance(model, data).expected == pytest.approx(
        stats.significance(model).expected, rel=0.15
    )
