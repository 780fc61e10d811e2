import importlib
import tomllib

import numpy as np
import pytest

from etmiss import analysis, lsl
from etmiss.simulate import Preview


@pytest.fixture
def module(monkeypatch, project_root):
    monkeypatch.syspath_prepend(project_root / "benchmarks" / "papers")
    return lambda name: importlib.import_module(f"susy_{name}")


def test_no_event_is_in_two_slices_of_a_process(module):
    slices = module("slices")
    random = np.random.default_rng(0)
    previews = Preview(*random.exponential(500, size=(len(Preview._fields), 50_000)))
    for name in slices.PROCESSES:
        parts = [p for p in (*slices.SLICES.values(), *slices.OUTSIDE.values()) if p.name == name]
        assert sum(part.veto.keeps(previews).astype(int) for part in parts).max() == 1


@pytest.mark.parametrize("channel", lsl.PRESETS)
def test_the_reference_is_large_and_independent_of_the_null_sample(module, channel):
    reference, null = (module("events").background(r, channel) for r in ("reference", "null"))
    assert len(reference) >= 2000
    assert not set(map(tuple, reference.points)) & set(map(tuple, null.points))
    error = np.linalg.norm(np.r_[reference.weights, null.weights])
    assert reference.weights.sum() == pytest.approx(null.weights.sum(), abs=3 * error)


def test_the_papers_first_criterion_needs_ten_events(module):
    methods = module("methods")
    counts = methods.Counts(np.array([9.0, 11.0, 11.0]), np.array([0.1, 4.0, 5.0]), np.zeros(3))
    assert (methods.s_over_root_b([counts]) > 5).tolist() == [False, True, False]


def test_the_counting_significance_has_its_gaussian_and_poisson_limits(module):
    methods = module("methods")
    gaussian = methods.counting_significance([methods.Counts(1e3, 1e6, 3e6)])
    assert gaussian == pytest.approx(1e3 / np.sqrt(1e6 + 3e6), rel=1e-3)
    poisson = methods.counting_significance([methods.Counts(10.0, 1.0, 1e-6)])
    assert poisson == pytest.approx(np.sqrt(2 * (11 * np.log(11) - 10)), rel=1e-3)


def test_cuts_gain_nothing_from_the_fluctuations_that_they_were_chosen_on(module):
    methods, random = module("methods"), np.random.default_rng(0)

    def events(count, total):
        weights, is_tail = np.full(count, total / count), np.ones(count, bool)
        return methods.Events(random.exponential(size=(count, 4)), weights, is_tail, is_tail)

    alike = methods.Study(events(1000, 30), events(2000, 100), events(2000, 100))
    counts = alike.cut_counts(methods.s_over_root_b)
    assert methods.s_over_root_b([counts]) < 1.1 * 30 / np.sqrt(100)


@pytest.mark.parametrize(
    ("values", "text"),
    [([11, 2, 1], "150"), ([4, 11, 2], "250"), ([9, 8, 7], "> 300"), ([4, 2, 1], "< 100")],
)
def test_the_reach_is_the_last_crossing(module, values, text):
    scores = {100 * i: module("methods").Score(v, False) for i, v in enumerate(values, start=1)}
    assert str(module("reach").crossing(list(scores), scores.get)) == text


def test_the_example_finds_the_injected_signal_and_nothing_without_it(project_root):
    config = tomllib.loads((project_root / "examples/susy.toml").read_text(encoding="utf-8"))
    config["folder"] = str(project_root / "data/susy")

    def search():
        (channel,) = analysis.run(config, workers=1).lsl.channels.values()
        return channel.search

    assert search().extrapolation.significance > 5
    del config["lsl"]["inject"]
    assert search().p_value > 0.05
