"""The global search: quasi-random seeds, then Newton's method from the most promising ones.

A term is one assignment of the measured objects in one channel. Every channel covers all phase
space, but shows different basins.
"""

from typing import Any, NamedTuple

import numpy as np

from etmiss._jit import helper, kernel
from etmiss._simd.program import run
from etmiss.mem._kernels.newton import NEGATIVE, UNPHYSICAL, Workspace, newton_step, workspace
from etmiss.mem._kernels.terms import Programs, load

_MAX_ITERATIONS = 100
_CONVERGED = 1e-4


class Effort(NamedTuple):
    starts: int
    spacing: float
    """The least distance between two starts of one term."""
    patience: float
    """A start is given up when its last gain, repeated this often, would not reach the best."""
    grace: int
    """The iterations that every start gets."""


class Points(NamedTuple):
    values: Any
    terms: Any
    positions: Any


@helper
def _points(count: int, dimensions: int) -> Points:
    return Points(np.empty(count), np.empty(count, np.int64), np.empty((count, dimensions)))


@kernel
def search(
    programs: Programs,
    seeds: Any,
    events: Any,
    usable: Any,
    effort: Effort,
    best: Points,
    factors: Any,
) -> None:
    """Find the lowest point of each event, and the Cholesky factor of the curvature there.

    ``seeds`` is (rounds, dimensions, points). Later rounds serve events with few physical points.
    """
    _, dimensions, size = seeds.shape
    terms = events.shape[1] * len(programs.addresses)
    pool = _points(terms * size + effort.starts, dimensions)
    starts = _points(effort.starts, dimensions)
    work = workspace(dimensions, factors.shape[1])
    for event in range(len(events)):
        best.values[event] = UNPHYSICAL
        count = _sow(programs, seeds, events[event], usable[event], effort.starts, pool)
        count = _spread_out(pool, count, effort.spacing, starts)
        if count:
            winner = _descend(programs, events[event], starts, count, effort, work, factors[event])
            _copy(starts, winner, best, event)


@helper
def _copy(source: Points, index: int, target: Points, place: int) -> None:
    target.values[place], target.terms[place] = source.values[index], source.terms[index]
    for row in range(source.positions.shape[1]):
        target.positions[place, row] = source.positions[index, row]


@helper
def _sow(programs: Programs, seeds: Any, event: Any, usable: Any, wanted: int, pool: Points) -> int:
    """Gather the physical seeds of all terms, and return their number."""
    rounds, dimensions, size = seeds.shape
    channels = len(programs.addresses)
    values, count = np.empty((1, size)), 0
    for turn in range(rounds):
        for term in range(len(event) * channels):
            if usable[term // channels]:
                address, memory = load(programs, event, term)
                run(address, memory, seeds[turn], values, size)
                for column in range(size):
                    value = values[0, column]
                    if value != UNPHYSICAL:
                        pool.values[count] = np.nan if value == NEGATIVE else value
                        pool.terms[count] = term
                        for row in range(dimensions):
                            pool.positions[count, row] = seeds[turn, row, column]
                        count += 1
        if count >= wanted:
            break
    return count


@helper
def _spread_out(pool: Points, count: int, spacing: float, starts: Points) -> int:
    """Take the lowest seeds that are not close to a lower one, and return their number."""
    taken = 0
    while count and taken < len(starts.values):
        lowest, least = 0, np.inf
        for index in range(count):
            if pool.values[index] < least or np.isnan(pool.values[index]):
                lowest, least = index, pool.values[index]
        _copy(pool, lowest, starts, taken)
        count -= 1
        _copy(pool, count, pool, lowest)
        for other in range(taken):
            if _near(starts, taken, other, spacing):
                break
        else:
            taken += 1
    return taken


@helper
def _near(points: Points, a: int, b: int, distance: float) -> bool:
    square = 0.0
    for row in range(points.positions.shape[1]):
        square += (points.positions[a, row] - points.positions[b, row]) ** 2
    return bool(points.terms[a] == points.terms[b] and square < distance**2)


@helper
def _descend(
    programs: Programs,
    event: Any,
    starts: Points,
    count: int,
    effort: Effort,
    work: Workspace,
    factor: Any,
) -> int:
    """Let the starts race downhill, and return the winner. One that meets a fault wins at once."""
    values, winner = starts.values, 0
    gains = np.full(count, np.inf)
    for iteration in range(_MAX_ITERATIONS):
        for index in range(count):
            if np.isnan(values[index]):
                return index
            if gains[index] < _CONVERGED or not len(factor):
                continue
            hope = values[index] - effort.patience * gains[index]
            if iteration >= effort.grace and hope > values[winner]:
                gains[index] = 0.0
                continue
            address, memory = load(programs, event, starts.terms[index])
            value = newton_step(address, memory, starts.positions[index], values[index], work)
            gains[index], values[index] = values[index] - value, value
            if value <= values[winner]:
                winner = index
                for i in range(len(factor)):
                    for j in range(i + 1):
                        factor[i, j] = work.factor[i, j]
    return winner
