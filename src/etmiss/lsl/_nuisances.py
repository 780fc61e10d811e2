"""The fit of the normalisation and the systematics, in bins that are cut where these act."""

from dataclasses import dataclass

import numpy as np

from etmiss.lsl._background import Background
from etmiss.lsl._boxes import WHOLE_SPACE, refined
from etmiss.lsl._cells import Cells
from etmiss.lsl._inputs import Floats, Sample
from etmiss.lsl._statistic import log_ratio
from etmiss.lsl._variations import morphed

MAX_PULL = 4.0
_FIRST_STEP, _STEP_RATIO, _MOST_ROUNDS = 1.5, 2.5, 8
# Events cross bin edges one at a time, so a derivative needs a step of this many fit errors.
_STEP_IN_ERRORS = 3.0
_CUTS_PER_ROUND, _FEWEST_EVENTS = 16, 20
# A cut must add this much χ² between a step up and a step down.
_LEAST_GAIN = 0.3


@dataclass(frozen=True)
class Fit:
    """Parameter 0 is the logarithm of the normalisation, and the others are pulls."""

    names: tuple[str, ...]
    values: Floats
    widths: Floats  # of the priors
    steps: Floats  # over which derivatives are taken
    bins: Cells
    slopes: Floats  # (bins, parameters): d log(yield) / d parameter


def fit_nuisances(data: Floats, background: Background) -> Fit:
    """The values at which the reference describes the data best.

    A narrow peak that moves says nothing to wide bins, and has no slope until it meets the data's.
    So each round cuts the bins where a step of a parameter shows, scans it, and shortens the step.
    """
    model, morphs = _BinnedModel(data, background), background.reference.morphs
    values, steps = np.zeros(len(model.widths)), np.full(len(model.widths), _FIRST_STEP)
    if background.normalisation > 0:
        values[0] = np.log(len(data) / background.reference.sample.weights.sum())
    moves = np.array([False, *(any(side.shift is not None for side in morph) for morph in morphs)])
    unsettled = np.arange(1, len(values))
    for _ in range(_MOST_ROUNDS):
        for k in unsettled.tolist():
            model.refine(values, k, steps[k])
        for k in unsettled[moves[unsettled]]:
            tried = [_moved(values, k, steps[k] * x) for x in (0, -0.5, 0.5, -1, 1, -1.5, 1.5)]
            values = min(map(model.with_best_yield, tried), key=lambda each: each[0])[1]
        values, slopes, errors = model.minimise(values, steps)
        shorter = np.maximum(_STEP_IN_ERRORS * errors, steps / _STEP_RATIO)
        unsettled = np.flatnonzero(moves & (shorter < 0.7 * steps))
        if not unsettled.size:
            break
        steps[unsettled] = shorter[unsettled]
    names = ("normalisation", *background.systematics)
    return Fit(names, values, model.widths, steps, model.bins, slopes)


def _moved(values: Floats, k: int, step: float) -> Floats:
    return np.where(np.arange(len(values)) == k, values + step, values)


class _BinnedModel:
    def __init__(self, data: Floats, background: Background) -> None:
        self._data, self._simulation = data, background.reference
        self.widths = np.r_[background.normalisation, np.ones(len(background.systematics))]
        self._floating = self.widths > 0
        self._precision = 1 / np.where(self._floating, self.widths, np.inf) ** 2
        self.bins, self._observed = WHOLE_SPACE, np.full(1, len(data))

    def refine(self, values: Floats, k: int, step: float) -> None:
        """Cut the bins where parameter k changes the yield, by more than the simulation's noise."""
        up, down = (self._sample(_moved(values, k, x)) for x in (step, -step))
        change = np.exp(values[0]) * np.r_[up.weights, -down.weights]
        self.bins = refined(
            self.bins,
            np.vstack([up.points, down.points]),
            (np.abs(change) + change**2) / 2,
            change[:, None],
            least_gain=lambda _: np.full(1, _LEAST_GAIN),
            fewest_events=_FEWEST_EVENTS,
            most_cuts=_CUTS_PER_ROUND,
            paired=True,
        )
        self._observed = self.bins.total(self._data)

    def with_best_yield(self, values: Floats) -> tuple[float, Floats]:
        """−log likelihood and the values, with the pulls in range and the normalisation fitted."""
        values = np.r_[values[0], values[1:].clip(-MAX_PULL, MAX_PULL)]
        b, weight = self._yields(values)
        if self._floating[0]:
            share = 1 / (1 + weight)
            information = share @ self._observed
            pull = information * np.log(information / (share @ b)) - self._precision[0] * values[0]
            step = pull / (information + self._precision[0])
            values[0], b, weight = values[0] + step, b * np.exp(step), weight * np.exp(step)
        cost = log_ratio(self._observed, b, weight).sum() + self._precision @ values**2 / 2
        return float(cost), values

    def minimise(self, values: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
        """Gauss-Newton steps. Returns the values, the slopes, and each parameter's error alone."""
        slopes = np.ones((len(self.bins), len(values)))
        for k in range(1, len(values)):
            up, down = (self._yields(_moved(values, k, x))[0] for x in (steps[k], -steps[k]))
            slopes[:, k] = (up - down) / (up + down) / steps[k]
        used = slopes * self._floating
        cost, values = self.with_best_yield(values)
        for _ in range(6):
            b, weight = self._yields(values)
            curvature = (used.T * b / (1 + weight)) @ used + np.diag(self._precision)
            curvature[0, 0] += not self._floating[0]
            gradient = (self._observed - b) / (1 + weight) @ used - self._precision * values
            step = np.linalg.solve(curvature, gradient)
            if step @ gradient < 0.02:
                break
            tried = (self.with_best_yield(values + x * step) for x in (1, 0.5, 0.2))
            # The cost is rough, as events cross bin edges, so a slight rise is no reason to stop.
            if (better := next((each for each in tried if each[0] < cost + 1), None)) is None:
                break
            cost, values = better
        alone = np.diag(curvature) - curvature[0] ** 2 / curvature[0, 0]
        return values, slopes, 1 / np.sqrt(np.maximum(alone, 1))

    def _sample(self, values: Floats) -> Sample:
        return morphed(self._simulation.sample, self._simulation.morphs, values[1:])

    def _yields(self, values: Floats) -> tuple[Floats, Floats]:
        """Of each bin, with its effective weight. Half an event keeps an empty bin finite."""
        sample = self._sample(values)
        where = self.bins.locate(sample.points)
        b, v = (np.bincount(where, sample.weights**k, len(self.bins)) for k in (1, 2))
        floor = self._simulation.sample.weights.mean() / 2
        b, v = np.maximum(b, floor), np.maximum(v, floor**2)
        return np.exp(values[0]) * b, np.exp(values[0]) * v / b
