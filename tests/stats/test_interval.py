import numpy as np
import pyhf
import pytest
from scipy.stats import chi2, norm, poisson

from etmiss import stats


def test_ends_are_where_pyhfs_likelihood_ratio_crosses(analysis, precise_pyhf):
    model, _ = analysis
    full = [1180, 410, 190, 140, *model.config.auxdata]
    found, config = stats.interval(model, full, cl=0.68), model.config
    settings = config.suggested_init(), config.suggested_bounds(), config.suggested_fixed()
    for mu in (found.lower, found.upper):
        t = precise_pyhf.infer.test_statistics.tmu_tilde(mu, full, model, *settings)
        assert t == pytest.approx(chi2.ppf(0.68, 1), rel=1e-3)
    best = precise_pyhf.infer.mle.fit(full, model)[config.poi_index]
    assert found.best == pytest.approx(best, rel=1e-3)


def feldman_cousins(probability, outcomes, best, observed):
    """The 90% interval of one measurement, by ranking every outcome at every μ."""
    mu = np.arange(0, 15, 0.005)[:, None]
    chances = probability(outcomes, mu)
    rank = chances / probability(outcomes, best)
    better = rank > rank[:, [np.abs(outcomes - observed).argmin()]]
    accepted = mu[(chances * better).sum(axis=1) < 0.9 * chances.sum(axis=1)]
    return accepted.min(), accepted.max()


@pytest.mark.parametrize("x", [-1, 0, 2])
def test_gaussian_near_the_boundary_is_feldman_and_cousins(x):
    outcomes = np.arange(-6, 20, 0.02)
    ends = feldman_cousins(norm.pdf, outcomes, np.maximum(outcomes, 0), x)
    found = stats.interval(stats.model([1e4], {"b": [1e8]}), [1e8 + x * 1e4], cl=0.9)
    assert (found.lower, found.upper) == pytest.approx(ends, abs=0.02)


@pytest.mark.parametrize("n", [3, 6, 9])
def test_low_counts_are_feldman_and_cousins(n):
    counts = np.arange(50)
    ends = feldman_cousins(lambda k, mu: poisson.pmf(k, mu + 3), counts, (counts - 3).clip(0), n)
    found = stats.interval(stats.model([1], {"b": [3]}), [n], cl=0.9, toys=30_000)
    assert (found.lower, found.upper) == pytest.approx(ends, rel=0.02, abs=0.05)


def test_default_intervals_of_a_low_count_cover():
    model, counts = stats.model([1], {"b": [1]}), np.arange(16)
    found = [stats.interval(model, [n], cl=0.9) for n in counts]
    for mu in np.linspace(0, 5, 26):
        covers = [each.lower <= mu <= each.upper for each in found]
        assert poisson.pmf(counts, mu + 1) @ covers > 0.89


def test_coverage_in_pyhfs_pseudo_experiments():
    model = pyhf.simplemodels.uncorrelated_background([10, 25], [100, 60], [12, 9])
    np.random.seed(3)  # noqa: NPY002  pyhf draws from NumPy's global state
    experiments = model.make_pdf(np.array(model.config.suggested_init())).sample((120,))
    found = [stats.interval(model, data, cl=0.68) for data in experiments]
    coverage = np.mean([each.lower <= 1 <= each.upper for each in found])
    assert coverage == pytest.approx(0.68, abs=2.5 * np.sqrt(0.68 * 0.32 / 120))


def test_cls_against_the_standard_model():
    # A Gaussian measurement at x ± 0.1 has CLs = Φ((x − μ)/σ) / Φ((x − 1)/σ) above μ = 1.
    found = stats.interval(stats.model([1e5], {"b": [1e8]}), [1e8 + 1.1e5], method="cls")
    upper = 1.1 - 0.1 * norm.ppf(0.05 * norm.cdf(1))
    lower = 1.1 + 0.1 * norm.ppf(0.05 * norm.cdf(-1))
    assert (found.lower, found.upper) == pytest.approx((lower, upper), abs=1e-3)
    assert found.expected == pytest.approx((1 - 0.196, 1 + 0.196), abs=1e-3)


def test_cls_against_the_standard_model_with_toys():
    found = stats.interval(stats.model([6], {"b": [1]}), [7], method="cls", toys=20_000)
    above = poisson.cdf(7, 6 * found.upper + 1) / poisson.cdf(7, 7)
    below = poisson.sf(6, 6 * found.lower + 1) / poisson.sf(6, 7)
    assert (above, below) == pytest.approx((0.05, 0.05), rel=0.1)


@pytest.mark.parametrize(
    ("scaling", "mu_of"),
    [
        ("g2", lambda k: k**2),
        ("g4", lambda k: k**4),
        ("width", lambda k: k**2 / (0.786 + 0.214 * k**2)),
        (stats.Scaling(4, 0.3), lambda k: k**4 / (0.7 + 0.3 * k**2)),
    ],
)
def test_scalings(scaling, mu_of):
    found = stats.interval(stats.model([80], {"b": [150]}), [240], scaling=scaling)
    kappa = found.coupling
    assert [mu_of(k) for k in (kappa.lower, kappa.upper, kappa.best)] == pytest.approx(
        [found.lower, found.upper, found.best]
    )
    assert found.scaling.formula in repr(found)


def test_a_rate_that_no_coupling_gives_is_no_bound():
    limit = stats.upper_limit(stats.model([0.5], {"b": [100]}), [100], scaling="width")
    assert limit.coupling.observed == np.inf
