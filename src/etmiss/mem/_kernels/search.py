"""The global search: quasi-random seeds, then Newton's method from the most promising ones.

A term is one assignment of the measured objects in one channel. Every channel covers all phase
space, but shows different basins.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from etmiss._jit import helper, kernel
from etmiss._simd.program import run
from etmiss.mem._kernels.newton import NEGATIVE, UNPHYSICAL, Workspace, newton_step, workspace
from etmiss.mem._kernels.terms import Programs, load

_MAX_ITERATIONS = 100
_CONVERGED = 2e-4


class Rules(NamedTuple):
    seeds: Any
    """(channel, round, dimension, point). Later rounds serve terms with few solutions."""
    periodic: Any
    """(channel, dimension). The other coordinates are mirrored at 0 and 1."""
    starts: int
    """For each term."""
    spacing: float
    """The least distance between two starts of one term."""
    merging: float
    """A start that comes this close to a lower one is given up."""
    patience: float
    """So is one whose last gain, repeated this often, would not reach the lowest."""


class Points(NamedTuple):
    values: Any
    terms: Any
    positions: Any


@kernel
def search(
    programs: Programs, rules: Rules, events: Any, usable: Any, best: Points, factors: Any
) -> None:
    """Find the lowest point of each event, and the Cholesky factor of the curvature there."""
    channels, _, dimensions, size = rules.seeds.shape
    terms = events.shape[1] * channels
    pool, starts = (
        _points(size + rules.starts, dimensions),
        _points(terms * rules.starts, dimensions),
    )
    work = workspace(dimensions, factors.shape[1])
    for event in range(len(events)):
        count = 0
        for term in range(terms):
            if usable[event, term // channels]:
                found = _sow(programs, rules, events[event], term, pool)
                count = _spread_out(pool, found, rules, starts, count)
        if count:
            winner = _descend(programs, rules, events[event], starts, count, work, factors[event])
            _copy(starts, winner, best, event)


@helper
def _points(count: int, dimensions: int) -> Points:
    return Points(np.empty(count), np.empty(count, np.int64), np.empty((count, dimensions)))


@helper
def _copy(source: Points, index: int, target: Points, place: int) -> None:
    target.values[place], target.terms[place] = source.values[index], source.terms[index]
    for row in range(source.positions.shape[1]):
        target.positions[place, row] = source.positions[index, row]


@helper
def _sow(programs: Programs, rules: Rules, event: Any, term: int, pool: Points) -> int:
    """Gather the physical seeds of a term, and return their number. A fault is kept alone."""
    address, memory = load(programs, event, term)
    values, count = np.empty((1, rules.seeds.shape[3])), 0
    for points in rules.seeds[term % len(rules.seeds)]:
        run(address, memory, points, values, values.shape[1])
        for column, value in enumerate(values[0]):
            if value != UNPHYSICAL:
                is_fault = not value < NEGATIVE
                count *= not is_fault
                pool.values[count], pool.terms[count] = np.nan if is_fault else value, term
                for row in range(len(points)):
                    pool.positions[count, row] = points[row, column]
                count += 1
                if is_fault:
                    return count
        if count >= rules.starts:
            break
    return count


@helper
def _spread_out(pool: Points, found: int, rules: Rules, starts: Points, first: int) -> int:
    """Add the lowest seeds that are not close to a lower one, and return the new number."""
    queue = [(pool.values[index], index) for index in range(found)]
    heapq.heapify(queue)
    count = first
    while queue and count < first + rules.starts:
        _copy(pool, heapq.heappop(queue)[1], starts, count)
        count += not _has_lower_neighbour(starts, count, first, count, rules.spacing)
    return count


@helper
def _has_lower_neighbour(points: Points, index: int, first: int, end: int, reach: float) -> bool:
    values, terms, positions = points
    for other in range(first, end):
        if terms[other] == terms[index] and values[other] < values[index]:
            square = 0.0
            for row in range(positions.shape[1]):
                square += (positions[index, row] - positions[other, row]) ** 2
            if square < reach * reach:
                return True
    return False


@helper
def _descend(
    programs: Programs,
    rules: Rules,
    event: Any,
    starts: Points,
    count: int,
    work: Workspace,
    factor: Any,
) -> int:
    """Let the starts race downhill, and return the winner. One that meets a fault wins at once."""
    values, winner = starts.values, int(np.argmin(starts.values[:count]))
    gains, running = np.full(count, np.inf), count * (len(factor) > 0)
    for _ in range(_MAX_ITERATIONS):
        if not running or np.isnan(values[winner]):
            break
        running = 0
        for index in range(count):
            if gains[index] < _CONVERGED:
                continue
            term, x = starts.terms[index], starts.positions[index]
            _wrap(x, rules.periodic[term % len(rules.periodic)])
            first, end = max(index - rules.starts, 0), min(index + rules.starts, count)
            hopeless = values[index] - rules.patience * gains[index] > values[winner]
            if hopeless or _has_lower_neighbour(starts, index, first, end, rules.merging):
                gains[index] = 0.0
                continue
            address, memory = load(programs, event, term)
            value = newton_step(address, memory, x, values[index], work)
            gains[index], values[index] = values[index] - value, value
            running += 1
            if value <= values[winner] or np.isnan(value):
                winner = index
                for i in range(len(factor)):
                    for j in range(i + 1):
                        factor[i, j] = work.factors[i, j, 0]
    return winner


@helper
def _wrap(x: Any, periodic: Any) -> None:
    for row in range(len(x)):
        x[row] = (
            x[row] - np.floor(x[row]) if periodic[row] else abs(x[row] - 2 * np.rint(x[row] / 2))
        )
