"""Newton's method with finite differences, whose points are evaluated together."""

from typing import Any, NamedTuple

import numpy as np

from etmiss._jit import helper
from etmiss._simd.program import LANES, run

UNPHYSICAL = 1e10
"""The objective where there is no solution. NaN means a fault of the amplitude."""
NEGATIVE = 2 * UNPHYSICAL
"""Where |M|² < 0. That is a fault at a seed, but may be rounding at an edge of phase space."""

_DIFFERENCE = 1e-4
_LONGEST_STEP = 0.3
_LEAST_CURVATURE = 1e-2
_STEP_LENGTHS = 1.0, 0.6, 1.5, 3.0, 0.3, 0.1, 0.02, 0.002


class Workspace(NamedTuple):
    points: Any
    values: Any
    step: Any
    factor: Any


@helper
def workspace(dimensions: int, free: int) -> Workspace:
    size = _padded(1 + free * (free + 3) // 2)
    points = np.zeros((dimensions, size))
    return Workspace(points, np.zeros((1, size)), np.zeros(free), np.zeros((free, free)))


@helper
def _padded(count: int) -> int:
    return count + -count % LANES


@helper
def newton_step(address: int, memory: Any, x: Any, value: float, work: Workspace) -> float:
    """Move x downhill in its first coordinates, and return the new value.

    It leaves the Cholesky factor of the curvature at the old x in the workspace.
    """
    difference = _DIFFERENCE
    while not _differentiate(address, memory, x, difference, work):
        difference /= 10
        if difference < 1e-8:
            return value
    _factorise(work.factor)
    _solve(work.factor, work.step)
    longest = _LONGEST_STEP
    for component in work.step:
        longest = max(longest, abs(component))
    for row in range(len(work.step)):
        work.step[row] *= _LONGEST_STEP / longest
        for column, length in enumerate(_STEP_LENGTHS):
            work.points[row, column] = x[row] - length * work.step[row]
    run(address, memory, work.points, work.values, LANES)
    for column in range(len(_STEP_LENGTHS)):
        if work.values[0, column] < value or np.isnan(work.values[0, column]):
            value = work.values[0, column]
            for row in range(len(work.step)):
                x[row] = work.points[row, column]
    return value


@helper
def _differentiate(address: int, memory: Any, x: Any, h: float, work: Workspace) -> bool:
    """Put the gradient in ``step`` and the Hessian in ``factor``, if all points are physical."""
    points, values, gradient, hessian = work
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
def _factorise(matrix: Any) -> None:
    """Cholesky in the lower triangle, with pivots raised as Gill and Murray do to go downhill."""
    size = len(matrix)
    for j in range(size):
        pivot = max(abs(matrix[j, j]), _LEAST_CURVATURE)
        for i in range(j + 1, size):
            pivot = max(pivot, matrix[i, j] ** 2 / max(abs(matrix[i, i]), abs(matrix[i, j]) * 1e-3))
        matrix[j, j] = np.sqrt(pivot)
        for i in range(j + 1, size):
            matrix[i, j] /= matrix[j, j]
            for k in range(j + 1, i + 1):
                matrix[i, k] -= matrix[i, j] * matrix[k, j]


@helper
def _solve(factor: Any, vector: Any) -> None:
    for i in range(len(vector)):
        for j in range(i):
            vector[i] -= factor[i, j] * vector[j]
        vector[i] /= factor[i, i]
    solve_transposed(factor, vector)


@helper
def solve_transposed(factor: Any, vector: Any) -> None:
    for i in range(len(vector) - 1, -1, -1):
        for j in range(i + 1, len(vector)):
            vector[i] -= factor[j, i] * vector[j]
        vector[i] /= factor[i, i]
