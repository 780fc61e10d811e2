"""Signal injection: the significance that a signal would have, and the luminosity that it needs."""

import functools
import math
import warnings
import zlib
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from etmiss._parallel import ordered_map, thread_map
from etmiss.errors import EtmissWarning, InputError, LimitError
from etmiss.lsl._background import Background, read_background
from etmiss.lsl._calibration import FEWEST_BEYOND, FEWEST_TOYS_FOR_TAIL, Tail, count_beyond
from etmiss.lsl._experiment import MAX_TOYS, Experiment
from etmiss.lsl._inputs import MAX_EVENTS, Columns, Floats, Sample, positive_number, whole_number
from etmiss.lsl._rates import rates, surviving_share
from etmiss.lsl._relabel import BATCH

MAX_EXPERIMENTS = 100_000
_LARGEST_FACTOR = 1024.0


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """The global significance of simulated experiments with a signal.

    Attributes
    ----------
    statistics, toys
        For each channel, the statistic of each experiment and of each background-only toy.
    is_lower_bound
        Whether the signal sample was too small to give the whole yield.
    """

    statistics: Floats
    toys: Floats
    seed: int
    is_lower_bound: bool

    @functools.cached_property
    def significances(self) -> Floats:
        """Of each experiment: counted where 10 toys are as extreme, and extrapolated beyond."""
        toys, tail = self.toys.sum(axis=0), Tail(list(self.toys))

        def significance(statistic: float) -> float:
            if (beyond := count_beyond(toys, statistic)) < FEWEST_BEYOND:
                return tail(statistic).significance
            return max(0.0, -float(ndtri((1 + beyond) / (1 + len(toys)))))

        return np.array([significance(each) for each in self.statistics.sum(axis=0)])

    @property
    def significance(self) -> float:
        """The median."""
        return float(np.median(self.significances))

    @property
    def band(self) -> tuple[float, float]:
        """The range of the middle 68% of the experiments."""
        low, high = np.quantile(self.significances, [0.16, 0.84])
        return float(low), float(high)

    @property
    def is_extrapolated(self) -> bool:
        """Whether the median is beyond the toys' reach."""
        median = float(np.median(self.statistics.sum(axis=0)))
        return count_beyond(self.toys.sum(axis=0), median) < FEWEST_BEYOND

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        names = ("significance", "band", "is_extrapolated", "is_lower_bound", "seed")
        sizes = {"experiments": self.statistics.shape[1], "toys": self.toys.shape[1]}
        return {name: getattr(self, name) for name in names} | sizes

    def __repr__(self) -> str:
        low, high = self.band
        return (
            f"LSL expected significance: median {'at least ' * self.is_lower_bound}"
            f"{self.significance:.1f}σ (68%: {low:.1f} to {high:.1f}"
            f"{', extrapolated' * self.is_extrapolated})"
        )


def expected_significance(
    signal: Any,
    reference: Any,
    weights: Any,
    *,
    signal_weights: Any,
    luminosity: float = 1.0,
    **options: Any,
) -> Sensitivity:
    """The significance that `search` would find if the data held this signal.

    Each experiment draws its background data and a new reference from the given reference, so the
    simulation's statistical error is included. No signal event is drawn twice.

    Parameters
    ----------
    signal, signal_weights
        Simulated signal events, and the data events expected for each.
    luminosity
        A factor on all weights. The simulated samples keep their size.
    options
        ``experiments`` (40), and those of `search` but ``null``, ``max_regions`` and ``repeats``.
        The experiments share their ``toys``.
    """
    injection = _Injection(signal, reference, weights, signal_weights, **options)
    result = injection.run(positive_number(luminosity, "luminosity"))
    if result.is_lower_bound:
        message = (
            f"the signal sample covers only {injection.signal_reach / luminosity:.3g} of this "
            "luminosity, so the significance is a lower bound: simulate more signal"
        )
        warnings.warn(message, EtmissWarning, stacklevel=2)
    return result


def discovery_luminosity(
    signal: Any,
    reference: Any,
    weights: Any,
    *,
    signal_weights: Any,
    significance: float = 5.0,
    **options: Any,
) -> float:
    """The factor on the luminosity at which the median expected significance reaches the target.

    The arguments are those of `expected_significance`. The result is infinite, with a warning, if
    the signal sample is used up first, or if a factor of 1024 is not enough.
    """
    target = positive_number(significance, "significance")
    injection = _Injection(signal, reference, weights, signal_weights, **options)
    most = math.log(min(injection.signal_reach, injection.largest_luminosity, _LARGEST_FACTOR))

    @functools.cache
    def surplus(log_factor: float) -> float:
        return injection.run(math.exp(log_factor)).significance - target

    low = high = min(0.0, most)
    while surplus(low) > 0:
        low, high = low - 1, low
    while surplus(high) < 0:
        if high == most:
            message = (
                f"the median significance is {surplus(most) + target:.1f}σ at {math.exp(most):.3g} "
                "times the luminosity, which is as far as these simulated samples reach"
            )
            warnings.warn(message, EtmissWarning, stacklevel=2)
            return math.inf
        low, high = high, min(high + 1, most)
    return math.exp(brentq(surplus, low, high, xtol=0.1))


class _Injection:
    def __init__(
        self,
        signal: Any,
        reference: Any,
        weights: Any,
        signal_weights: Any,
        *,
        experiments: int = 40,
        toys: int = 1000,
        seed: int = 0,
        features: Sequence[str] | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> None:
        self._experiments = whole_number(experiments, "experiments", 1, MAX_EXPERIMENTS)
        self._toys = whole_number(toys, "toys", FEWEST_TOYS_FOR_TAIL, MAX_TOYS)
        self._seed = whole_number(seed, "seed", 0)
        self._workers, self._executor = workers, executor
        columns = Columns(signal, reference, features)
        self._background = read_background(columns, reference, weights, **options)
        if self._background.null is not None:
            raise InputError(
                "an expected significance takes no null sample: add it to the reference"
            )
        sample = columns.sample(signal, signal_weights, "the signal")
        sample = sample[sample.canonical_order()]
        self._signal = Sample(sample.points, rates(sample))
        self.signal_reach = float(1 / self._signal.weights.max())
        self.largest_luminosity = MAX_EVENTS / float(
            self._background.reference.sample.weights.sum()
        )

    def run(self, luminosity: float) -> Sensitivity:
        if luminosity > self.largest_luminosity * (1 + 1e-9):
            raise LimitError(f"luminosity={luminosity:g} gives over {MAX_EVENTS:,} data events")
        reference = self._background.reference.times(luminosity)
        work = _Experiments(
            replace(self._background, reference=reference),
            surviving_share(reference.sample),
            Sample(self._signal.points, self._signal.weights * luminosity),
            math.ceil(self._toys / BATCH / self._experiments),
            self._seed,
        )
        numbers = range(self._experiments)
        if self._executor is None:
            results = thread_map(work, numbers, self._workers)
        else:
            results = list(ordered_map(work, numbers, self._executor))
        statistics, toys = zip(*results, strict=True)
        return Sensitivity(
            np.array([statistics]),
            np.column_stack(toys).reshape(1, -1)[:, : self._toys],
            self._seed,
            bool(luminosity > self.signal_reach * (1 + 1e-9)),
        )


@dataclass(frozen=True)
class _Experiments:
    """Data and reference are independent Poisson samples of the given reference's events."""

    background: Background
    surviving: Floats
    signal: Sample
    batches: int
    seed: int

    def __call__(self, number: int) -> tuple[float, Floats]:
        source = self.background.reference
        size = np.abs(source.sample.weights)
        # Channels with one seed get independent experiments, as combining them needs.
        channel = zlib.crc32(np.argsort(source.sample.points[:, -1], kind="stable").tobytes())
        random = np.random.default_rng([self.seed, number, channel])
        signal = self.signal.points[random.random(len(self.signal)) < self.signal.weights]
        rows = np.repeat(np.arange(len(size)), random.poisson(size=len(size)))
        signs = np.where(2 * random.random(len(rows)) < 1 + self.surviving[rows], 1, -1)
        drawn = Sample(source.sample.points[rows], signs * size[rows])
        copies = random.poisson(size * self.surviving)
        data = np.vstack([np.repeat(source.sample.points, copies, axis=0), signal])
        if not len(data) or drawn.weights.sum() <= 0:
            return 0.0, np.zeros(self.batches * BATCH)
        reference = replace(source[rows], sample=drawn)
        experiment = Experiment(data, replace(self.background, reference=reference))
        batches = number * self.batches + np.arange(self.batches)
        return experiment.statistic, experiment.toys.batches(self.seed, batches)
