import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from etmiss import lsl
from etmiss.errors import EtmissWarning, InputError


def falling(seed, *sizes, features=2):
    rng = np.random.default_rng(seed)
    return [rng.exponential(size=(size, features)) for size in sizes]


def with_bumps(seed=0):
    data, reference = falling(seed, 600, 6000)
    rng = np.random.default_rng(seed + 100)
    data = np.vstack([data, rng.normal([4, 1], 0.1, (30, 2)), rng.normal([1, 4], 0.1, (16, 2))])
    return [{"met": 100 * x[:, 0], "mt": x[:, 1]} for x in (data, reference)]


@pytest.fixture(scope="module")
def found():
    return lsl.search(*with_bumps(), 0.1, toys=200, processes=["w", "top", "top"] * 2000)


def test_a_signal_beyond_the_toys_gives_a_bound_and_a_labelled_extrapolation(found):
    assert (found.p_value, found.is_bound) == (1 / 201, True)
    assert found.significance == pytest.approx(stats.norm.isf(1 / 201))
    assert found.extrapolation.significance > 5
    assert 0 < found.extrapolation.error < 1
    assert "p ≤ 0.005" in repr(found)
    assert "extrapolated" in repr(found)
    saved = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert saved["regions"][0]["observed"] == found.regions[0].observed
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_regions_are_ranked_apart_and_in_the_users_units(found):
    data, reference = with_bumps()
    first, second = found.regions[:2]
    assert first.centre == pytest.approx({"met": 400, "mt": 1}, rel=0.2)
    assert second.centre == pytest.approx({"met": 100, "mt": 4}, rel=0.2)
    assert np.isin(np.arange(600, 630), first.members).mean() > 0.8
    members = np.concatenate([region.members for region in found.regions])
    assert len(set(members)) == len(members)

    unit = {name: np.r_[data[name], reference[name]].std() for name in data}

    def distances(sample):
        return np.hypot(*((sample[name] - first.centre[name]) / unit[name] for name in unit))

    radius = distances(data)[first.members].max() * (1 + 1e-6)
    assert first.observed == np.sum(distances(data) <= radius)
    assert first.expected == pytest.approx(np.sum(distances(reference) <= radius) * 646 / 6000)
    assert sum(first.by_process.values()) == pytest.approx(first.expected)
    assert first.low["met"] <= data["met"][first.members].min()
    assert first.high["met"] >= data["met"][first.members].max()


def test_projections_hold_the_events(found):
    whole, through = found.projection("met", region=None), found.projection("met")
    assert whole.observed.sum() == 646
    assert whole.expected.sum() == pytest.approx(646, rel=0.01)
    peak = np.argmax(through.observed - through.expected)
    assert through.edges[peak] == pytest.approx(400, abs=40)


def test_deficits_are_found_only_on_request():
    data, reference = falling(1, 1500, 15_000, features=1)
    data = data[abs(data[:, 0] - 2) > 0.1]
    result = lsl.search(data, reference, toys=199, deficits=True)
    assert result.is_bound
    assert not result.regions[0].is_excess
    assert result.regions[0].centre["x0"] == pytest.approx(2, abs=0.1)
    assert lsl.search(data, reference, toys=199).p_value > 0.05


def test_the_normalisation_is_free_unless_fixed_or_constrained():
    data, reference = falling(2, 1400, 10_000)
    free, fixed, loose, tight = (
        lsl.search(data, reference, 0.1, toys=99, normalisation=each)
        for each in ("free", "fixed", 0.3, 0.01)
    )
    assert (free.normalisation, fixed.normalisation) == pytest.approx((1.4, 1))
    assert min(free.p_value, loose.p_value) > 0.05
    assert fixed.is_bound
    assert tight.is_bound


def test_a_rate_is_fitted_and_a_large_pull_is_reported():
    rng = np.random.default_rng(3)
    data = np.r_[rng.normal(0, 1, 4000), rng.normal(6, 1, 5600)]
    reference = np.r_[rng.normal(0, 1, 20_000), rng.normal(6, 1, 20_000)]

    def search(rate):
        top = {"top": lsl.Variation(rate=rate, process="top")}
        labels = np.repeat(["w", "top"], 20_000)
        return lsl.search(data, reference, 0.2, toys=32, systematics=top, processes=labels)

    assert search(0.4).pulls["top"] == pytest.approx(1, abs=0.05)
    with pytest.warns(EtmissWarning, match="'top' is fitted at [+]3"):
        search(0.1)


def test_counts_and_absent_objects_stay_put_under_a_variation_of_other_rows():
    rng = np.random.default_rng(4)

    def sample(events, scale):
        energy = scale * rng.gamma(4, 30, events)
        table = np.column_stack([energy * (rng.random(events) < 0.7), rng.poisson(3, events)])
        return table[energy > 60]

    varied = lsl.Variation(up=sample(20_000, 1.1), down=sample(20_000, 0.9))
    result = lsl.search(sample(3000, 1.1), sample(20_000, 1), toys=99, systematics={"e": varied})
    assert result.pulls["e"] == pytest.approx(1, abs=0.3)
    assert result.p_value > 0.02


@pytest.mark.parametrize("second", ["count", "hardest"])
def test_events_that_hop_between_discrete_values_raise_no_alarm(second):
    def features(jets, scale):
        passing = np.where(scale * jets > 30, scale * jets, 0)
        other = np.sum(passing > 0, axis=1) if second == "count" else passing.max(axis=1)
        return np.column_stack([scale * jets.sum(axis=1), other])

    def p_value(seed):
        rng = np.random.default_rng(seed)
        data, jets = (rng.exponential(25, (events, 4)) for events in (2000, 6000))
        varied = lsl.Variation(up=features(jets, 1.05), down=features(jets, 0.95))
        weights = rng.uniform(0.2, 0.4, 6000)
        arguments = (features(data, 1.025), features(jets, 1), weights)
        return lsl.search(*arguments, toys=31, systematics={"jes": varied}).p_value

    assert np.median([p_value(seed) for seed in range(9)]) > 0.2


def test_a_few_vanishing_weights_do_not_pin_a_mirrored_variation():
    rng = np.random.default_rng(9)
    reference = rng.exponential(size=10_000)
    up = np.exp(0.1 * (reference - 1)) * np.where(np.arange(10_000) < 20, 1e-3, 1)
    varied = {"pile-up": lsl.Variation(up_weights=up)}
    result = lsl.search(rng.exponential(1 / 1.1, 5000), reference, toys=1, systematics=varied)
    assert result.pulls["pile-up"] == pytest.approx(-1, abs=0.4)


def test_a_null_sample_finds_the_signal_too():
    data, reference = with_bumps()
    (null,) = falling(5, 3000)
    null = {"met": 100 * null[:, 0], "mt": null[:, 1]}
    scaled = lsl.Variation(up={name: 1.05 * x for name, x in reference.items()})
    assert lsl.search(data, reference, toys=99, null=null, systematics={"e": scaled}).is_bound


@pytest.mark.parametrize("features", range(1, 11))
def test_a_cluster_is_found_in_any_dimension(features):
    rng = np.random.default_rng(features)
    data, reference = rng.normal(size=(200, features)), rng.normal(size=(1000, features))
    data[:25] = rng.normal(2.5 / features**0.5, 0.1, (25, features))
    result = lsl.search(data, reference, toys=64)
    assert result.is_bound
    assert np.isin(np.arange(25), result.regions[0].members).sum() >= 18


@settings(max_examples=16, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    unit=st.floats(1e-6, 1e6),
    scaling=st.sampled_from(["standard", "minmax", "quantile"]),
    weighted=st.booleans(),
    varied=st.booleans(),
)
def test_units_and_order_change_nothing(seed, unit, scaling, weighted, varied):
    rng = np.random.default_rng(seed)
    data, reference = falling(seed + 1, 150, 700)
    weights = (
        np.exp(-reference[:, 0] / 9) * rng.choice([-1, 1, 2, 2], 700) if weighted else np.ones(700)
    )

    def search(factor, rows, others):
        simulated = reference[others] * factor
        return lsl.search(
            data[rows] * factor,
            simulated,
            weights[others],
            systematics={"e": lsl.Variation(up=1.03 * simulated)} if varied else {},
            scaling=scaling,
            toys=32,
        )

    rows = rng.permutation(150)
    first = search(1, np.arange(150), np.arange(700))
    second = search([unit, 1], rows, rng.permutation(700))
    np.testing.assert_allclose(second.toys, first.toys, atol=1e-4)
    assert second.statistic == pytest.approx(first.statistic, abs=1e-4)
    for a, b in zip(first.regions, second.regions, strict=True):
        assert set(a.members) == set(rows[b.members])


def test_toys_depend_on_the_seed_alone():
    data, reference = falling(6, 100, 600)
    options = {
        "weights": np.random.default_rng(0).uniform(-0.05, 0.4, 600),
        "systematics": {"e": lsl.Variation(up=1.05 * reference)},
    }

    def toys(count=300, **more):
        return lsl.search(data, reference, toys=count, **options, **more).toys

    expected = toys(workers=1)
    np.testing.assert_array_equal(toys(workers=3), expected)
    np.testing.assert_array_equal(toys(70), expected[:70])
    for pool in (ThreadPoolExecutor(2), loky.ProcessPoolExecutor(2)):
        with pool:
            np.testing.assert_array_equal(toys(executor=pool), expected)
    assert np.mean(toys(seed=1) == expected) < 0.05


def test_toys_on_a_dask_cluster_are_the_same():
    distributed = pytest.importorskip("distributed")
    data, reference = falling(6, 100, 600)
    local = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster) as client:
        remote = lsl.search(data, reference, toys=200, executor=client.get_executor())
    np.testing.assert_array_equal(remote.toys, lsl.search(data, reference, toys=200).toys)


def test_channels_add_up_their_evidence():
    def channel(seed, **options):
        data, reference = falling(seed, 200, 2000, features=1)
        data[:16, 0] = np.random.default_rng(seed).normal(3, 0.2, 16)
        return lsl.search(data, reference, **options)

    a, b = channel(7), channel(8)
    both = lsl.combine({"a": a, "b": b})
    assert both.statistic == a.statistic + b.statistic
    assert abs(stats.spearmanr(a.toys, b.toys).statistic) < 0.1
    assert both.extrapolation.p_value < min(a.p_value, b.p_value)
    assert lsl.combine({"a": a}).p_value == a.p_value
    assert json.loads(json.dumps(both.to_dict()))["channels"] == ["a", "b"]
    with pytest.raises(InputError, match="same toys= and seed="):
        lsl.combine({"a": a, "b": channel(8, toys=10)})
    with pytest.raises(InputError, match="dict of results"):
        lsl.combine([a, b])
