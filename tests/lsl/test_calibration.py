"""Quick versions of the studies in benchmarks/, with their experiments."""

import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from etmiss import lsl

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
MAKE = runpy.run_path(str(BENCHMARKS / "lsl_experiments.py"))


def p_values(name, count, options=None, **settings):
    found = []
    for seed in range(count):
        arguments = MAKE[name](np.random.default_rng([9, seed]), **settings) | (options or {})
        found.append(lsl.search(**arguments, toys=31, seed=seed, max_regions=0, workers=1).p_value)
    return np.array(found)


def assert_uniform(p):
    for level in (1 / 16, 1 / 4, 1 / 2):
        assert stats.binomtest(int(np.sum(p <= level)), len(p), level).pvalue > 0.002


@pytest.mark.parametrize("normalisation", ["free", "fixed"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [("unweighted", {"ratio": 1}), ("unweighted", {"ratio": 10}), ("weighted", {})],
)
def test_p_values_are_uniform_without_a_signal(name, settings, normalisation):
    assert_uniform(p_values(name, 200, {"normalisation": normalisation}, events=50, **settings))


@pytest.mark.parametrize("name", ["rare_heavy", "with_null_sample", "uncertain_rate"])
def test_other_references_are_calibrated(name):
    assert_uniform(p_values(name, 150))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("energy_scale", {"features": 1, "peak": (0.3, 3)}), ("top_rate", {})],
)
def test_a_declared_systematic_raises_no_alarm_and_hides_no_bump(name, settings):
    assert_uniform(p_values(name, 80, **settings))
    assert np.mean(p_values(name, 15, {"systematics": {}}, **settings) <= 1 / 16) > 0.3
    assert np.all(p_values(name, 5, bump=150, **settings) == 1 / 32)


def test_the_extrapolation_agrees_with_more_toys():
    result = lsl.search(**MAKE["unweighted"](np.random.default_rng(1), 3, 60), toys=100_000)
    statistic = np.quantile(result.toys, 1 - 3e-4)
    for toys in result.toys[:5000].reshape(5, -1):
        tail = dataclasses.replace(result, statistic=statistic, toys=toys).extrapolation
        assert tail.significance == pytest.approx(stats.norm.isf(3e-4), abs=3 * tail.error)
        assert tail.error < 0.2


def test_the_standard_signals_are_seen_better_than_by_kernel_nplm():
    case = runpy.run_path(str(BENCHMARKS / "lsl_cases.py"))["STANDARD"]
    case = dataclasses.replace(case, reference_events=50_000)

    def search(signal, seed, toys):
        samples = case.experiment(signal, np.random.default_rng(seed))
        options = {"normalisation": "fixed", "max_regions": 0, "repeats": "allow"}
        return lsl.search(*samples, case.weight, toys=toys, **options)

    toys = search("", 0, 10_000).toys
    for signal, published in {"tail": 2.43, "bulk": 2.82, "broad": 3.04}.items():
        needed = np.quantile(toys, stats.norm.cdf(published))
        assert np.median([search(signal, seed, 1).statistic for seed in range(41)]) > needed
