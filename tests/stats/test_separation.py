import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from etmiss import stats
from etmiss.errors import InputError, LimitError


def samples(seed, size=2000):
    """Signal, background and their weights, with ties and both infinities."""
    rng = np.random.default_rng(seed)
    signal, background = rng.normal(1.5, 1, size).round(2), rng.normal(0, 1, 2 * size).round(2)
    signal[rng.random(size) < 0.02] = np.inf
    background[rng.random(2 * size) < 0.5] = -np.inf
    weights = [rng.uniform(0.5, 1.5, len(x)) for x in (signal, background)]
    return (
        signal,
        background,
        300 * weights[0] / weights[0].sum(),
        1e4 * weights[1] / weights[1].sum(),
    )


def test_roc_area_equals_scikit_learns():
    s, b, s_weights, b_weights = samples(0)
    labels = np.r_[np.ones_like(s), np.zeros_like(b)]
    area = roc_auc_score(
        labels, np.tanh(np.r_[s, b] / 9), sample_weight=np.r_[s_weights, b_weights]
    )
    assert stats.roc(s, b, s_weights, b_weights).area == pytest.approx(area, rel=1e-12)


def test_equals_trying_every_cut():
    s, b, s_weights, b_weights = samples(1)
    cuts = np.unique(np.r_[s, b])
    passing_s, passing_b, variance = (
        (x >= cuts[:, None]) @ w for x, w in ((s, s_weights), (b, b_weights), (b, b_weights**2))
    )
    allowed = (passing_b > 0) & (passing_b**2 >= 10 * variance)
    merit = passing_s[allowed] / np.sqrt(passing_b[allowed])
    found = stats.separation(s, b, s_weights, b_weights, bootstrap=0)
    assert found.significance.value == pytest.approx(merit.max())
    assert found.cut == cuts[allowed][merit.argmax()]
    assert found.background_kept.value == pytest.approx(passing_b[passing_s >= 240].min() / 1e4)


def test_background_kept_of_two_gaussians():
    rng = np.random.default_rng(2)
    kept = stats.separation(rng.normal(2, 1, 9000), rng.normal(0, 1, 9000), folds=5).background_kept
    assert kept.value == pytest.approx(norm.sf(2 + norm.ppf(0.2)), abs=3 * kept.error)


def test_bootstrap_errors_match_the_spread_of_new_samples():
    def figures(seed, bootstrap):
        events = samples(seed)
        cut = stats.separation(*events, bootstrap=bootstrap, min_effective=200)
        kappa = stats.expected_interval(
            *events, bins=[-1, 0, 1, 2, 3], bootstrap=bootstrap
        ).coupling
        return cut.significance, cut.background_kept, kappa.lower, kappa.upper

    spread = np.std([[x.value for x in figures(seed, 0)] for seed in range(100)], axis=0)
    errors = np.mean([[x.error for x in figures(seed, 60)] for seed in range(4)], axis=0)
    assert errors == pytest.approx(spread, rel=0.25)


def test_folds_take_away_the_gain_from_picking_a_lucky_cut():
    rng = np.random.default_rng(3)
    alike = [(rng.random(300), rng.random(300)) for _ in range(30)]
    same, other = (
        np.mean([stats.separation(*x, folds=n, bootstrap=0).significance.value for x in alike])
        for n in (1, 5)
    )
    assert other < np.sqrt(300) < same


@pytest.mark.parametrize("method", ["likelihood", "cls"])
def test_expected_interval_is_that_of_the_model(method):
    s, b, s_weights, b_weights = events = samples(4)
    edges = stats.auto_edges(*events)
    backgrounds = {"b": stats.histogram(b, edges, b_weights)}
    model = stats.model(stats.histogram(s, edges, s_weights), backgrounds, staterror=False)
    fitted = stats.interval(model, cl=0.9, method=method)
    found = stats.expected_interval(*events, cl=0.9, method=method, bootstrap=0)
    assert (found.lower.value, found.upper.value) == pytest.approx(fitted.expected, rel=1e-5)
    assert found.coupling.upper.value == pytest.approx(fitted.coupling.upper, rel=1e-5)


@pytest.mark.parametrize("function", [stats.separation, stats.expected_interval])
def test_event_order_changes_nothing(function):
    events = samples(5)
    backwards = function(*(x[::-1] for x in events), bootstrap=5)
    assert function(*events, bootstrap=5).to_dict() == backwards.to_dict()


@pytest.mark.parametrize("function", [stats.separation, stats.expected_interval])
def test_bad_input(function):
    with pytest.raises(InputError, match="background has no events"):
        function([1, 2], [])
    with pytest.raises(InputError, match="2 events but 3 weights"):
        function([1, 2], [1, 2], [1, 1, 1])
    with pytest.raises(LimitError, match="10,000"):
        function([1, 2], [1, 2], bootstrap=10**8)
