"""How well LSL and optimised cuts see one signal, by each criterion."""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from susy_events import Events, backgrounds, selected

from etmiss import lsl
from etmiss.errors import EtmissWarning

EXPERIMENTS = 31
TOYS = 992
# The simulation limits a result once it adds this share to the background's Poisson variance.
LIMITING_VARIANCE = 1 / 3
_THRESHOLDS = 16


class Counts(NamedTuple):
    """What passes a cut: the signal and background expected, and the variance of the latter."""

    s: np.ndarray
    b: np.ndarray
    variance: np.ndarray


def s_over_root_b(channels: Sequence[Counts]) -> np.ndarray:
    """S/√B, lowered to S/2 where that is less: above 5 if and only if S/√B > 5 and S > 10."""
    ratio = np.sqrt(sum(c.s**2 / c.b for c in channels))
    return np.minimum(ratio, sum(c.s for c in channels) / 2)


def s_over_root_total(channels: Sequence[Counts]) -> np.ndarray:
    return np.sqrt(sum(c.s**2 / (c.s + c.b) for c in channels))


def counting_significance(channels: Sequence[Counts]) -> np.ndarray:
    """The median significance of Poisson counts, with each B known from simulated events.

    Data and simulation are two Poisson counts with a known ratio, and this is their likelihood
    ratio at the expected values.
    """
    squares = 0.0
    for s, b, variance in channels:
        ratio = b / variance
        common = (s + b + ratio * b) / (1 + ratio)
        squares += 2 * ((s + b) * np.log((s + b) / common) + ratio * b * np.log(b / common))
    return np.sqrt(np.maximum(squares, 0.0))


Criterion = Callable[[Sequence[Counts]], np.ndarray]
CRITERIA: dict[str, Criterion] = {
    "S/√B": s_over_root_b,
    "S/√(S+B)": s_over_root_total,
    "calibrated": counting_significance,
}


class Score(NamedTuple):
    """5 is a discovery. ``is_limited`` says that too few simulated events stand behind it."""

    value: float
    is_limited: bool


@dataclass(frozen=True, eq=False)
class Study:
    """One signal and the backgrounds in one channel, with weights for one luminosity."""

    signal: Events
    reference: Events
    null: Events

    @functools.cached_property
    def scored(self) -> tuple[np.ndarray, np.ndarray]:
        """ρ_max of the signal events and of the background events, over all experiments."""
        return self.rho()

    @functools.cached_property
    def is_thin_at_signal(self) -> bool:
        """Whether the signal sample is used up, or the reference is thin where the signal is."""
        points, spread = self.reference.points, self.reference.points.std(axis=0)
        nearest = cKDTree(points / spread).query(self.signal.points / spread, k=10)[1]
        return _is_thin(self.reference.weights[nearest]) or bool(self.signal.weights.max() > 1)

    def rho(self, experiments: int = EXPERIMENTS, n_b: int | None = None) -> tuple[np.ndarray, ...]:
        random = np.random.default_rng(1)
        at_most_once = replace(self.signal, weights=np.minimum(self.signal.weights, 1))
        of_signal, of_background = [], []
        for _ in range(experiments):
            signal = at_most_once.draw(random)
            data = np.vstack([signal, self.null.draw(random)])
            scores = lsl.score(data, self.reference.points, self.reference.weights, n_b=n_b)
            of_signal.append(scores.rho_max.to_numpy()[: len(signal)])
            of_background.append(scores.rho_max.to_numpy()[len(signal) :])
        return np.concatenate(of_signal), np.concatenate(of_background)

    def lsl_counts(self, criterion: Criterion) -> Counts:
        """The mean events above the cut on ρ_max that is best for the criterion."""
        return best(above_each_cut(*self.scored, EXPERIMENTS), criterion)

    def cut_counts(self, criterion: Criterion) -> Counts:
        """Lower cuts on the four features: chosen on half of the events, judged on the others.

        The halves then change places, and the two results are averaged.
        """
        # No simulated event is not no background, so cuts are chosen as if one more passed them.
        one = np.median(self.null.weights[self.null.is_tail])
        first, second = self._grids
        picks = [
            np.argmax(criterion([Counts(s, b + one, variance + one**2)]))
            for s, b, variance in (first, second)
        ]
        s, b, variance = np.array(second)[:, picks[0]] + np.array(first)[:, picks[1]]
        return Counts(s / 2, max(b, one) / 2, max(variance, one**2) / 4)

    @functools.cached_property
    def _grids(self) -> tuple[Counts, Counts]:
        """For each half, what passes every combination of thresholds."""
        shares = 1 - np.geomspace(1, 1 / len(self.reference), _THRESHOLDS)
        lowest = np.quantile(self.reference.points, shares, axis=0).T
        lowest[:, 0] = -np.inf
        edges = [np.r_[row, np.inf] for row in lowest]

        def passing(events: Events, power: int = 1) -> np.ndarray:
            counts = np.histogramdd(events.points, edges, weights=events.weights**power)[0]
            counts = np.flip(counts)
            for axis in range(counts.ndim):
                counts = counts.cumsum(axis)
            return counts.ravel()

        def grid(signal: Events, background: Events) -> Counts:
            return Counts(2 * passing(signal), passing(background), passing(background, 2))

        return grid(self.signal[::2], self.reference), grid(self.signal[1::2], self.null)


@functools.cache
def expected(point: Study, normalisation: str) -> lsl.Sensitivity:
    with warnings.catch_warnings():
        # `is_thin_at_signal` reports a signal sample that is used up.
        warnings.filterwarnings("ignore", "the signal sample covers", EtmissWarning)
        return lsl.expected_significance(
            point.signal.points,
            point.reference.points,
            point.reference.weights,
            signal_weights=point.signal.weights,
            normalisation=normalisation,
            experiments=EXPERIMENTS,
            toys=TOYS,
            seed=1,
        )


@functools.cache
def study(signal: str, channel: str, luminosity: float) -> Study:
    return Study(selected(signal, channel).times(luminosity), *backgrounds(channel, luminosity))


def above_each_cut(of_signal: np.ndarray, of_background: np.ndarray, experiments: int) -> Counts:
    """The mean events of an experiment at or above each value of ρ, from the lowest up."""
    cuts = np.unique(np.r_[of_signal, of_background])
    s, b = (len(rho) - np.searchsorted(np.sort(rho), cuts) for rho in (of_signal, of_background))
    b = np.maximum(b, 1)
    return Counts(s / experiments, b / experiments, b / experiments**2)


def best(counts: Counts, criterion: Criterion) -> Counts:
    return Counts(*np.array(counts)[:, np.argmax(criterion([counts]))])


def score(signal: str, luminosity: float, channel: str, method: str, criterion: str) -> Score:
    """The method is "LSL", "LSL, free normalisation" or "cuts"."""
    channels = ("zero_lepton", "one_lepton") if channel == "combined" else (channel,)
    studies = {name: study(signal, name, luminosity) for name in channels}
    measure = CRITERIA[criterion]
    if method == "cuts":
        counts = [each.cut_counts(measure) for each in studies.values()]
        is_limited = any(c.variance > LIMITING_VARIANCE * c.b for c in counts)
        return Score(float(measure(counts)), is_limited)
    is_limited = any(each.is_thin_at_signal for each in studies.values())
    if criterion == "calibrated":
        normalisation = "fixed" if method == "LSL" else "free"
        results = {name: expected(each, normalisation) for name, each in studies.items()}
        return Score(lsl.combine(results).significance, is_limited)
    # Noise anywhere in the reference puts background events above a cut on ρ.
    is_limited |= any(_is_thin(each.reference.weights) for each in studies.values())
    return Score(
        float(measure([each.lsl_counts(measure) for each in studies.values()])), is_limited
    )


def _is_thin(weights: np.ndarray) -> bool:
    """Whether a set of simulated events, or the median one of several sets, limits a result."""
    variance = (weights**2).sum(axis=-1) / weights.sum(axis=-1)
    return bool(np.median(variance) > LIMITING_VARIANCE)
