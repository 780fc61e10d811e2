"""Adaptive, randomised quasi-Monte Carlo: VEGAS grids over digitally shifted Sobol points.

Each term of an event is estimated in passes of doubling size. A pass has several independent
shifts, whose spread is its error, and it refines the grid for the next. Passes are averaged with
weights that are fixed beforehand, since weights from their own errors would bias the result low.
"""

from typing import Any, NamedTuple

import numpy as np

from etmiss._jit import helper, kernel
from etmiss._simd.program import run
from etmiss.mem._kernels.terms import Programs, load

SHIFTS = 8
BATCH = 128
_BINS = 32
# The share of the points that stays uniform, so that no region is starved.
_DEFENCE = 0.1
# No term falls further behind the largest than this factor, in case it hides a small peak.
_MAX_LAG = 16
_POINTS_TO_GIVE_UP = 1 << 15
# Negative values up to this share of a sum are taken for rounding.
_ROUNDING = 1e-6


class Sobol(NamedTuple):
    """Point n is ``low[:, n % BATCH] ^ high[:, n // BATCH]``, as 32 binary digits."""

    low: Any
    high: Any


@kernel
def integrate(
    programs: Programs,
    sobol: Sobol,
    events: Any,
    usable: Any,
    seeds: Any,
    rtol: float,
    first_size: int,
    results: Any,
    faults: Any,
) -> None:
    """Fill ``results`` with (integral, error, evaluations, term) for each event.

    The integral is NaN where the integrand was NaN or negative. ``faults`` then has the point of that term.
    """
    channels, dimensions = len(programs.addresses), len(sobol.low)
    terms = events.shape[1] * channels
    edges, slopes = np.empty((2, terms, dimensions, _BINS + 1))
    largest_size = BATCH * sobol.high.shape[1]
    for event in range(len(events)):
        np.random.seed(seeds[event])  # noqa: NPY002
        for node in range(_BINS + 1):
            edges[:, :, node], slopes[:, :, node] = node / _BINS, 1.0
        sizes = np.zeros(terms, np.int64)
        weights, means, variances = np.zeros(terms), np.zeros(terms), np.zeros(terms)
        evaluations = 0
        while True:
            term = _next_term(usable[event], channels, sizes, means, variances, rtol, first_size)
            if term < 0 or sizes[term] == largest_size:
                break
            size = sizes[term] = 2 * sizes[term] if sizes[term] else first_size
            address, memory = load(programs, events[event], term)
            grid = edges[term], slopes[term]
            mean, variance = _pass(address, memory, sobol, grid, size, faults[event])
            evaluations += SHIFTS * size
            weight = float(size) ** 2 if size > first_size else 1e-9
            weights[term] += weight
            share = weight / weights[term]
            means[term] += share * (mean - means[term])
            variances[term] = (1 - share) ** 2 * variances[term] + share**2 * variance
            if np.isnan(mean):
                break
        results[event, 0], results[event, 1] = means.sum(), np.sqrt(variances.sum())
        results[event, 2], results[event, 3] = evaluations, term


@helper
def _next_term(
    usable: Any, channels: int, sizes: Any, means: Any, variances: Any, rtol: float, first_size: int
) -> int:
    """The term whose next pass gains most for its cost, or −1 when the integral is done."""
    total, largest = means.sum(), sizes.max()
    least = max(2 * first_size, largest // _MAX_LAG)
    if total == 0.0 and largest >= least:
        least = _POINTS_TO_GIVE_UP // SHIFTS
    chosen, gain = -1, 0.0
    for term in range(len(sizes)):
        if usable[term // channels]:
            if sizes[term] < (max(least, 4 * first_size) if means[term] > rtol * total else least):
                return term
            if variances[term] / sizes[term] > gain:
                chosen, gain = term, variances[term] / sizes[term]
    return chosen if variances.sum() > (rtol * total) ** 2 else -1


@helper
def _pass(
    address: int, memory: Any, sobol: Sobol, grid: Any, size: int, fault: Any
) -> tuple[float, float]:
    """The mean of the shifts and its variance. The grid is refined afterwards."""
    dimensions = len(sobol.low)
    points, values = np.empty((dimensions, BATCH)), np.empty((1, BATCH))
    bins, jacobians = np.empty((dimensions, BATCH), np.uint32), np.empty(BATCH)
    squares, shift = np.zeros((dimensions, _BINS)), np.empty(dimensions, np.uint32)
    estimates, count = np.zeros(SHIFTS), min(size, BATCH)
    for replica in range(SHIFTS):
        for row in range(dimensions):
            shift[row] = np.random.randint(0, 1 << 32)  # noqa: NPY002
        for batch in range(size // count):
            jacobians[:] = 1.0
            for row in range(dimensions):
                mask = shift[row] ^ sobol.high[row, batch]
                _map(
                    sobol.low[row],
                    mask,
                    grid[0][row],
                    grid[1][row],
                    count,
                    points[row],
                    bins[row],
                    jacobians,
                )
            run(address, memory, points, values, count)
            total, size_of_terms = 0.0, 0.0
            for column in range(count):
                value = values[0, column] * jacobians[column]
                total += value
                size_of_terms += abs(value)
                for row in range(dimensions):
                    squares[row, bins[row, column]] += value * value
            if not total >= (1 - _ROUNDING) * size_of_terms:
                column = np.argmin(values[0, :count])
                for row in range(dimensions):
                    fault[row] = points[row, column]
                return np.nan, np.nan
            estimates[replica] += total / size
    for row in range(dimensions):
        _refine(grid[0][row], grid[1][row], squares[row])
    return estimates.mean(), estimates.var() / (SHIFTS - 1)


@helper
def _map(
    digits: Any, mask: int, edges: Any, slopes: Any, count: int, x: Any, bins: Any, jacobians: Any
) -> None:
    """The grid is a quadratic spline: steps in its slope would spoil Sobol's fast convergence."""
    for column in range(count):
        position = (np.uint32(digits[column] ^ mask) + 0.5) * (_BINS / 2**32)
        node = np.uint32(position)
        along = position - node
        slope = slopes[node] + along * (slopes[node + np.uint32(1)] - slopes[node])
        x[column] = edges[node] + along * (slopes[node] + slope) * (0.5 / _BINS)
        jacobians[column] *= slope
        bins[column] = node


@helper
def _refine(edges: Any, slopes: Any, squares: Any) -> None:
    """Give each bin an equal share of the integrand's root mean square."""
    shares = np.empty(_BINS)
    for i in range(_BINS):
        near = squares[max(i - 1, 0)] + squares[min(i + 1, _BINS - 1)]
        shares[i] = np.sqrt(squares[i] + near / 2)
    total = shares.sum()
    if not total > 0.0:
        return
    for i in range(_BINS):
        uniform = 0.5 * (edges[i + 1] - edges[i] + 1 / _BINS)
        shares[i] = (1 - _DEFENCE) * shares[i] / total + _DEFENCE * uniform
    widths = np.empty(_BINS)
    old, passed, previous = 0, 0.0, 0.0
    for i in range(_BINS):
        target = (i + 1) / _BINS
        while old < _BINS - 1 and passed + shares[old] < target:
            passed += shares[old]
            old += 1
        edge = edges[old] + (target - passed) / shares[old] * (edges[old + 1] - edges[old])
        widths[i], previous = edge - previous, edge
    for node in range(_BINS + 1):
        slopes[node] = widths[max(node - 1, 0)] + widths[min(node, _BINS - 1)]
    slopes *= _BINS / (slopes.sum() - (slopes[0] + slopes[-1]) / 2)
    for node in range(_BINS):
        edges[node + 1] = edges[node] + (slopes[node] + slopes[node + 1]) * (0.5 / _BINS)
