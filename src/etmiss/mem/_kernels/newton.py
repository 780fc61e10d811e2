"""Newton's method with finite differences, which tries several dampings at once."""

from typing import Any, NamedTuple

import numpy as np

from etmiss._jit import helper
from etmiss._simd.program import LANES, run

UNPHYSICAL = 1e10
"""The objective where there is no solution. NaN means a fault of the amplitude."""
NEGATIVE = 2 * UNPHYSICAL
"""Where |M|² < 0. That is a fault at a seed, but may be rounding at an edge of phase space."""

_DIFFERENCE = 1e-4
_LEAST_CURVATURE = 1e-2
# One for each lane: the damping |gradient| / reach keeps a step within that reach.
_REACHES = np.array([1e6, 1.0, 0.35, 0.15, 0.06, 0.025, 0.008, 0.001])


class Workspace(NamedTuple):
    points: Any
    values: Any
    gradient: Any
    hessian: Any
    factors: Any
    """For each damping, a Cholesky factor whose diagonal is inverted."""
    steps: Any


@helper
def workspace(dimensions: int, free: int) -> Workspace:
    size = _padded(1 + free * (free + 3) // 2)
    return Workspace(
        np.zeros((dimensions, size)),
        np.zeros((1, size)),
        np.zeros(free),
        np.zeros((free, free)),
        np.zeros((free, free, LANES)),
        np.zeros((free, LANES)),
    )


@helper
def _padded(count: int) -> int:
    return count + -count % LANES


@helper
def newton_step(address: int, memory: Any, x: Any, value: float, work: Workspace) -> float:
    """Move x downhill in its first coordinates, and return the new value."""
    if len(x) > len(work.steps):
        value = _try_other_roots(address, memory, x, value, work)
    difference = _DIFFERENCE
    while not _differentiate(address, memory, x, difference, work):
        difference /= 10
        if difference < 1e-8:
            return value
    _factorise(work)
    _solve(work)
    for row in range(len(work.steps)):
        for lane in range(LANES):
            work.points[row, lane] = x[row] - work.steps[row, lane]
    return _take_lowest(address, memory, x, value, work)


@helper
def _try_other_roots(address: int, memory: Any, x: Any, value: float, work: Workspace) -> float:
    """Where two roots merge, the way down goes on along the other one."""
    for row in range(len(x)):
        for column in range(LANES):
            shift = column * (2 * (row - len(work.steps)) + 1) / LANES
            work.points[row, column] = x[row] if row < len(work.steps) else (x[row] + shift) % 1.0
    return _take_lowest(address, memory, x, value, work)


@helper
def _take_lowest(address: int, memory: Any, x: Any, value: float, work: Workspace) -> float:
    run(address, memory, work.points, work.values, LANES)
    for column in range(LANES):
        if work.values[0, column] < value or np.isnan(work.values[0, column]):
            value = work.values[0, column]
            for row in range(len(x)):
                x[row] = work.points[row, column]
    return value


@helper
def _differentiate(address: int, memory: Any, x: Any, h: float, work: Workspace) -> bool:
    """Fill in the gradient and the Hessian, if all points are physical."""
    points, values, gradient, hessian = work[:4]
    free = len(gradient)
    for row in range(len(x)):
        for column in range(points.shape[1]):
            points[row, column] = x[row]
    column = 1 + 2 * free
    for i in range(free):
        points[i, 1 + i] += h
        points[i, 1 + free + i] -= h
        for j in range(i):
            points[i, column] += h
            points[j, column] += h
            column += 1
    run(address, memory, points, values, points.shape[1])
    for index in range(column):
        if not values[0, index] < UNPHYSICAL:
            return False
    centre, column = values[0, 0], 1 + 2 * free
    for i in range(free):
        ahead, behind = values[0, 1 + i], values[0, 1 + free + i]
        gradient[i] = (ahead - behind) * (0.5 / h)
        hessian[i, i] = (ahead + behind - 2 * centre) * (1 / h**2)
        for j in range(i):
            hessian[i, j] = (values[0, column] - ahead - values[0, 1 + j] + centre) * (1 / h**2)
            column += 1
    return True


@helper
def _factorise(work: Workspace) -> None:
    """Cholesky's method. Where the curvature is negative, its size still leads downhill."""
    factors, slope = work.factors, 0.0
    for component in work.gradient:
        slope += component * component
    slope = np.sqrt(slope)
    for i in range(len(factors)):
        for j in range(i + 1):
            for lane in range(LANES):
                factors[i, j, lane] = work.hessian[i, j]
            for k in range(j):
                for lane in range(LANES):
                    factors[i, j, lane] -= factors[i, k, lane] * factors[j, k, lane]
            if j < i:
                for lane in range(LANES):
                    factors[i, j, lane] *= factors[j, j, lane]
        for lane in range(LANES):
            damping = _LEAST_CURVATURE + slope / _REACHES[lane]
            factors[i, i, lane] = 1 / np.sqrt(max(abs(factors[i, i, lane] + damping), damping / 4))


@helper
def _solve(work: Workspace) -> None:
    factors, steps = work.factors, work.steps
    for i in range(len(steps)):
        for lane in range(LANES):
            steps[i, lane] = work.gradient[i]
        for j in range(i):
            for lane in range(LANES):
                steps[i, lane] -= factors[i, j, lane] * steps[j, lane]
        for lane in range(LANES):
            steps[i, lane] *= factors[i, i, lane]
    for i in range(len(steps) - 1, -1, -1):
        for j in range(i + 1, len(steps)):
            for lane in range(LANES):
                steps[i, lane] -= factors[j, i, lane] * steps[j, lane]
        for lane in range(LANES):
            steps[i, lane] *= factors[i, i, lane]


@helper
def solve_transposed(factor: Any, vector: Any) -> None:
    for i in range(len(vector) - 1, -1, -1):
        for j in range(i + 1, len(vector)):
            vector[i] -= factor[j, i] * vector[j]
        vector[i] *= factor[i, i]
