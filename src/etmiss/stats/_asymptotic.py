"""log p-values from the large-sample formulae of Cowan et al., arXiv:1007.1727."""

import functools
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from etmiss.stats._checks import Floats
from etmiss.stats._experiment import Experiment
from etmiss.stats._fit import Profile

BAND = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])

# A smaller test statistic is rounding noise: the two hypotheses are the same.
_TINY = 1e-12


class Asymptotic:
    """Tests of one data set. Asimov data give the width of each test statistic.

    ``t`` gives t̃_μ of the data, and of the Asimov data for μ = 0 and μ = 1. ``best`` is μ̂.
    """

    def __init__(self, t: Callable[[float], Floats], best: float) -> None:
        self._t, self.best = functools.cache(t), best

    @classmethod
    def of(cls, experiment: Experiment, data: Floats) -> Self:
        likelihood = experiment.likelihood
        points = [experiment.parameters(mu) for mu in (0, 1)]
        rows = np.array([data, *map(likelihood.expected, points)])
        profile = Profile(likelihood, rows, np.array([points[0], *points]), restarts=True)
        return cls(profile.two_sided, float(profile.best[0]))

    def t(self, mu: float) -> float:
        """−2 log of the profile likelihood ratio of the data."""
        return float(self._t(mu)[0])

    def cls(self, mu: float) -> Floats:
        """log CLs from q̃_μ: observed, then expected from −2σ to +2σ."""
        t, asimov, _ = self._t(mu)
        if asimov < _TINY:
            return np.zeros(1 + len(BAND))
        q, separation = t if self.best < mu else 0.0, np.sqrt(asimov)
        deficit = np.append(_deviation(q, asimov) - separation, -BAND)
        log_cls: Floats = log_ndtr(-deficit - separation) - log_ndtr(-deficit)
        return log_cls

    def two_sided(self, mu: float) -> float:
        """log p of t̃_μ. The boundary at μ = 0 changes the tail of downward fluctuations."""
        t, asimov, _ = self._t(mu)
        if t < _TINY:
            return 0.0
        downward = log_ndtr(-_deviation(t, asimov)) if asimov > _TINY else -np.inf
        return float(np.logaddexp(log_ndtr(-np.sqrt(t)), downward))

    def against_standard_model(self, mu: float) -> float:
        """log CLs of −2 log L(μ)/L(1), which is Gaussian with mean ±Λ and variance 4Λ."""
        ratio, _, asimov = self._t(mu) - self._t(1.0)
        if asimov < _TINY:
            return 0.0
        width = 2 * np.sqrt(asimov)
        return float(log_ndtr(-(ratio + asimov) / width) - log_ndtr(-(ratio - asimov) / width))

    def discovery(self) -> Floats:
        """log p of q₀: observed, then the median for μ = 1."""
        log_p: Floats = log_ndtr(-np.sqrt(self._t(0.0)[[0, 2]]))
        return log_p


def _deviation(statistic: float, asimov: float) -> float:
    """(μ − μ̂)/σ for an estimate below μ. Past the Asimov value, μ̂ is held at its boundary."""
    if statistic <= asimov:
        return float(np.sqrt(statistic))
    return float((statistic + asimov) / (2 * np.sqrt(asimov)))
