"""log p-values from toys, with the nuisance parameters at their best fit for each hypothesis.

One pool of toys, drawn at several μ, serves every hypothesis: a toy counts with its probability
under that hypothesis over its probability under the pool's mixture. The tails are then as well
filled as the centre, and a p-value is a repeatable function of μ that a root finder can follow.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import logsumexp, ndtr

from etmiss.stats._asymptotic import BAND
from etmiss.stats._checks import MAX_TOY_VALUES, MAX_TOYS, Floats, check_count, check_size
from etmiss.stats._experiment import Experiment
from etmiss.stats._fit import Profile

DEFAULT_TOYS = 10_000
# Below this effective count the asymptotic limit is too strong by about 5% or more.
LOW_COUNT = 5.0

_MIN_TOYS = 100
# Equal counts must give equal statistics, whatever the fits' rounding.
_TIE = 1e-6


def check_toys(toys: int | None, seed: int) -> None:
    if toys is not None and (toys != 0 or toys is False):
        check_count("toys", toys, _MIN_TOYS, MAX_TOYS)
    check_count("seed", seed, 0, 2**64)


def toys_needed(toys: int | None, experiment: Experiment, mu: float, alternative: float) -> int:
    """The number asked for, or by default none unless the counts are low."""
    if toys is not None:
        return int(toys)
    return DEFAULT_TOYS if experiment.effective_count(mu, alternative) < LOW_COUNT else 0


class Toys:
    """Tests of one data set. The toys are shared equally among the given signal strengths."""

    def __init__(
        self, experiment: Experiment, data: Floats, strengths: Iterable[float], size: int, seed: int
    ) -> None:
        self._experiment = experiment
        likelihood = experiment.likelihood
        check_size("toys × (bins + nuisance parameters)", size * len(data), MAX_TOY_VALUES)
        rng = np.random.default_rng(seed)
        points = [experiment.parameters(mu) for mu in strengths]
        sizes = np.diff(np.linspace(0, size, len(points) + 1).astype(int))
        toys = [likelihood.sample(point, n, rng) for point, n in zip(points, sizes, strict=True)]
        # The data are row 0 and count as a toy, so that no p-value is 0.
        self._rows = np.vstack([data, *toys])
        starts = np.repeat([points[0], *points], [1, *sizes], axis=0)
        self._profile = Profile(likelihood, self._rows, starts, restarts=False)
        self._log_mixture = np.full(len(self._rows), -np.inf)
        for point, n in zip(points, sizes, strict=True):
            log_density = np.log(n) - likelihood(point[None], self._rows)
            self._log_mixture = np.logaddexp(self._log_mixture, log_density)
        self._background, self._standard_model = self._log_weights(0), self._log_weights(1)
        self._t_standard_model: Floats | None = None

    def cls(self, mu: float) -> Floats:
        """log CLs from q̃_μ: observed, then expected from −2σ to +2σ."""
        q, signal = self._profile.one_sided(mu), self._log_weights(mu)
        values = [q[0], *_quantiles(q, self._background, ndtr(-BAND))]
        ratios = [_tail(q, x, signal) - _tail(q, x, self._background) for x in values]
        return np.minimum(ratios, 0.0)

    def two_sided(self, mu: float) -> float:
        """log p of t̃_μ, which orders outcomes as Feldman and Cousins do."""
        t = self._profile.two_sided(mu)
        return _tail(t, t[0], self._log_weights(mu))

    def against_standard_model(self, mu: float) -> float:
        """log CLs of −2 log L(μ)/L(1)."""
        if self._t_standard_model is None:
            self._t_standard_model = self._profile.two_sided(1)
        ratio = self._profile.two_sided(mu) - self._t_standard_model
        tested = _tail(ratio, ratio[0], self._log_weights(mu))
        return tested - _tail(ratio, ratio[0], self._standard_model)

    def discovery(self) -> Floats:
        """log p of q₀: observed, then the median for μ = 1."""
        q = self._profile.two_sided(0)
        values = [q[0], *_quantiles(q, self._standard_model, np.array([0.5]))]
        return np.array([_tail(q, x, self._background) for x in values])

    def _log_weights(self, mu: float) -> Floats:
        point = self._experiment.parameters(mu)
        weights: Floats = -self._experiment.likelihood(point[None], self._rows) - self._log_mixture
        return weights


def _tail(statistic: Floats, value: float, log_weights: Floats) -> float:
    """The log of the probability of this value or more."""
    return min(float(logsumexp(log_weights[statistic >= value - _TIE])), 0.0)


def _quantiles(statistic: Floats, log_weights: Floats, levels: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.quantile(statistic, levels, weights=weights, method="inverted_cdf")
