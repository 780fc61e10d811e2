"""A model together with as much of the data as may be looked at."""

import copy
import math
from typing import Any, Literal

import numpy as np
import pyhf
from scipy.optimize import brentq

from etmiss.stats._checks import Flags, Floats
from etmiss.stats._data import observed_data
from etmiss.stats._fit import fit
from etmiss.stats._likelihood import Likelihood

Kind = Literal["observed", "expected", "blind"]

_BLIND_SENSITIVITY = 0.95
_BLIND_PURITY = 0.05
_FURTHEST_FIT = 3.0  # standard deviations


class Experiment:
    """Without data no bin is seen, so every fit returns the nominal model."""

    def __init__(self, model: pyhf.Model, data: Any, blind: bool) -> None:
        self.likelihood = likelihood = Likelihood(model)
        self.kind: Kind = "expected" if data is None else "blind" if blind else "observed"
        self._visible = copy.copy(likelihood)
        if data is None:
            self._visible.seen = np.zeros(likelihood.n_bins, bool)
            self.data = np.concatenate([np.zeros(likelihood.n_bins), likelihood.auxiliary])
        else:
            self.data = observed_data(model, data)
            if blind:
                self._visible.seen = ~_signal_like(likelihood.signal, likelihood.background)
        self.seen = self._visible.seen
        self.data[: likelihood.n_bins][~self.seen] = 0
        self._fits: dict[float | None, tuple[Floats, float]] = {}
        self._ceiling = math.inf

    def parameters(self, mu: float) -> Floats:
        """The nuisance parameters that fit the visible data best at this μ.

        Above the μ that the data exclude at 3σ they stay as they are there. A fit further out
        would spend the signal's uncertainties on making it vanish.
        """
        point, _ = self._fit(min(mu, self._ceiling))
        if 0 < mu < self._ceiling and self._best_mu < mu and self._overshoot(mu) > 0:
            tolerance = 1e-3 * self.resolution(self._best_mu)
            # With data far from the model, a second fit there may end elsewhere.
            self._fits[self._best_mu] = self._fit(None)
            self._ceiling = brentq(self._overshoot, self._best_mu, mu, xtol=tolerance)
            point, _ = self._fit(self._ceiling)
        moved: Floats = _with_mu(point, self.likelihood.poi, mu)[0]
        return moved

    @property
    def _best_mu(self) -> float:
        return float(self._fit(None)[0][self.likelihood.poi])

    def _overshoot(self, mu: float) -> float:
        deviance = 2 * (self._fit(mu)[1] - self._fit(None)[1])
        return math.sqrt(max(deviance, 0)) - _FURTHEST_FIT

    def _fit(self, mu: float | None) -> tuple[Floats, float]:
        if mu not in self._fits:
            points, costs = fit(self._visible, self.data[None], self.likelihood.start[None], mu)
            self._fits[mu] = points[0], float(costs[0])
        return self._fits[mu]

    def asimov(self, mu: float) -> Floats:
        return self.likelihood.expected(self.parameters(mu))

    def data_or_asimov(self, mu: float) -> Floats:
        return self.data if self.kind == "observed" else self.asimov(mu)

    def resolution(self, mu: float) -> float:
        return resolution(self.likelihood.signal, self.likelihood.background, mu)

    def effective_count(self, mu: float, alternative: float) -> float:
        """The count of a single bin whose likelihood ratio would be as skewed as this model's."""
        here, there = (
            self.likelihood.expected(point)[: self.likelihood.n_bins]
            for point in _with_mu(self.parameters(mu), self.likelihood.poi, mu, alternative)
        )
        weight = np.abs(np.log(there / here))
        return float((weight**2 @ here) ** 3 / (weight**3 @ here) ** 2)


def resolution(signal: Floats, background: Floats, mu: float) -> float:
    """About the statistical error of the signal strength near ``mu``, and one event or more."""
    signal = np.maximum(signal, 0)
    information = np.sum(signal**2 / (background + mu * signal))
    return float(max(information**-0.5, 1 / signal.sum()))


def _with_mu(point: Floats, poi: int, *strengths: float) -> Floats:
    points = np.tile(point, (len(strengths), 1))
    points[:, poi] = strengths
    return points


def _signal_like(signal: Floats, background: Floats) -> Flags:
    """The purest bins that together hold nearly all the sensitivity, and any other pure ones."""
    purity = signal / background
    order = np.argsort(-purity)
    sensitivity = np.cumsum((signal * purity)[order])
    last = order[np.searchsorted(sensitivity, _BLIND_SENSITIVITY * sensitivity[-1])]
    return purity >= min(purity[last] * (1 - 1e-9), _BLIND_PURITY)
