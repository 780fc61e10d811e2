"""Adaptive, randomised quasi-Monte Carlo: VEGAS grids over digitally shifted Sobol points.

Each term of an event is estimated in passes of growing size. A pass has several independent shifts,
whose spread is its error, and it refines the grid for the next. Passes are averaged with weights
from their sizes alone, since weights from their own errors would bias the result low.
"""

from typing import Any, NamedTuple

import numpy as np

from etmiss._jit import helper, kernel
from etmiss._simd.program import run
from etmiss.mem._kernels import grid
from etmiss.mem._kernels.terms import Programs, load

BATCH = 128
_SHIFTS = 8
# No term falls further behind the largest than this factor, in case it hides a small peak.
_MAX_LAG = 16
# Negative values up to this share of a sum are taken for rounding.
_ROUNDING = 1e-6
# The variance of a pass falls about as this power of its size.
_CONVERGENCE = 1.5
_CAUTION = 0.7


class Sobol(NamedTuple):
    """Point n is ``low[:, n % BATCH] ^ high[:, n // BATCH]``, as 32 binary digits."""

    low: Any
    high: Any


class Budget(NamedTuple):
    """Sizes are the points of one shift in one pass."""

    rtol: float
    max_evaluations: int
    first_size: int
    size_to_give_up: int
    """How far to look for a first physical point."""


class _Estimates(NamedTuple):
    """For each term: the average of its passes, and the size and variance of the last one."""

    mean: Any
    variance: Any
    weight: Any
    size: Any
    last_variance: Any


@kernel
def integrate(
    programs: Programs,
    sobol: Sobol,
    events: Any,
    usable: Any,
    seeds: Any,
    budget: Budget,
    results: Any,
    faults: Any,
) -> None:
    """Fill ``results`` with (integral, error, evaluations, term) for each event.

    It is NaN if the integrand was NaN or negative, at the point ``faults`` of ``term``.
    """
    channels, dimensions = len(programs.addresses), len(sobol.low)
    count = events.shape[1] * channels
    grids = np.empty((count, dimensions, 2, grid.BINS + 1))
    for event in range(len(events)):
        np.random.seed(seeds[event])  # noqa: NPY002
        table = np.zeros((5, count))
        terms = _Estimates(table[0], table[1], table[2], table[3], table[4])
        evaluations = 0
        while True:
            term, size = _next_pass(terms, usable[event], channels, budget)
            # Every term has its first passes, so that none is left out of the sum.
            if term < 0 or (evaluations > budget.max_evaluations and size > 4 * budget.first_size):
                break
            size = min(size, BATCH * sobol.high.shape[1])
            if size == budget.first_size:
                for row in range(dimensions):
                    grid.reset(grids[term, row])
            address, memory = load(programs, events[event], term)
            mean, variance = _pass(address, memory, sobol, grids[term], size, faults[event])
            evaluations += _SHIFTS * size
            _include(terms, term, size, mean, variance)
            if np.isnan(mean):
                break
        results[event, 0], results[event, 1] = terms.mean.sum(), np.sqrt(terms.variance.sum())
        results[event, 2], results[event, 3] = evaluations, term


@helper
def _include(terms: _Estimates, term: int, size: int, mean: float, variance: float) -> None:
    # A pass that happened to miss the large weights must not pass for a precise one.
    floor = terms.last_variance[term] * (terms.size[term] / size) ** _CONVERGENCE * _CAUTION
    terms.size[term], terms.last_variance[term] = size, variance
    terms.weight[term] += size**_CONVERGENCE
    share = size**_CONVERGENCE / terms.weight[term]
    terms.mean[term] += share * (mean - terms.mean[term])
    terms.variance[term] = _merged(terms.variance[term], max(variance, floor), share)


@helper
def _merged(old: float, new: float, share: float) -> float:
    return (1 - share) ** 2 * old + share**2 * new


@helper
def _next_pass(terms: _Estimates, usable: Any, channels: int, budget: Budget) -> tuple[int, int]:
    """The term that gains most for its cost and the size of its pass, or −1 when all is done."""
    rtol, first_size = budget.rtol, budget.first_size
    total, largest = terms.mean.sum(), terms.size.max()
    least = max(2 * first_size, largest // _MAX_LAG)
    if total == 0.0 and largest >= least:
        least = budget.size_to_give_up
    chosen, gain = -1, 0.0
    for term, size in enumerate(terms.size):
        if usable[term // channels]:
            if size < (max(least, 4 * first_size) if terms.mean[term] > rtol * total else least):
                return term, max(2 * int(size), first_size)
            if terms.variance[term] / size > gain:
                chosen, gain = term, terms.variance[term] / size
    excess = terms.variance.sum() - (rtol * total) ** 2
    if chosen < 0 or excess <= 0.0:
        return -1, 0
    size, variance = terms.size[chosen], terms.variance[chosen]
    share = size**_CONVERGENCE / (size**_CONVERGENCE + terms.weight[chosen])
    repeating_will_do = variance - _merged(variance, terms.last_variance[chosen], share) > excess
    return chosen, int(size if repeating_will_do else 2 * size)


@helper
def _pass(
    address: int, memory: Any, sobol: Sobol, grids: Any, size: int, fault: Any
) -> tuple[float, float]:
    """The mean of the shifts and its variance. The grids are refined afterwards."""
    dimensions, count = len(grids), min(size, BATCH)
    points, values = np.empty((dimensions, count)), np.empty((1, count))
    bins, weights = np.empty((dimensions, count), np.uint32), np.empty(count)
    squares, shift = np.zeros((dimensions, grid.BINS)), np.empty(dimensions, np.uint32)
    estimates, largest = np.zeros(_SHIFTS), 0.0
    for replica in range(_SHIFTS):
        for row in range(dimensions):
            shift[row] = np.random.randint(0, 1 << 32)  # noqa: NPY002
        for batch in range(size // count):
            weights[:] = 1.0
            for row in range(dimensions):
                mask = shift[row] ^ sobol.high[row, batch]
                grid.apply(grids[row], sobol.low[row], mask, points[row], bins[row], weights)
            run(address, memory, points, values, count)
            total, magnitude = 0.0, 0.0
            for column in range(count):
                weight = weights[column] * values[0, column]
                total, magnitude = total + weight, magnitude + abs(weight)
                largest = max(largest, weight)
                for row in range(dimensions):
                    squares[row, bins[row, column]] += weight * weight
            if not total >= (1 - _ROUNDING) * magnitude:
                column = int(np.argmin(values[0]))
                for row in range(dimensions):
                    fault[row] = points[row, column]
                return np.nan, np.nan
            estimates[replica] += total / size
    for row in range(dimensions):
        grid.refine(grids[row], squares[row], largest)
    return estimates.mean(), estimates.var() / (_SHIFTS - 1)
