"""Real solutions of linear equations together with up to two quadratic ones, without branches.

A quadratic equation is a symmetric matrix C, with zᵀ C z = 0 for z = (z₁, …, 1).
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import safe_sqrt

Vector: TypeAlias = Sequence[Real]
Matrix: TypeAlias = Sequence[Vector]


class Root(NamedTuple):
    position: Vector
    real: Real


def dot(a: Vector, b: Vector) -> Real:
    return sum(x * y for x, y in zip(a, b, strict=True))


def shifted(origin: Vector, direction: Vector, distance: Real) -> Vector:
    return [x + distance * y for x, y in zip(origin, direction, strict=True)]


def choose(condition: Real, chosen: Vector, otherwise: Vector) -> Vector:
    return [np.where(condition, x, y) for x, y in zip(chosen, otherwise, strict=True)]


def solve_linear(rows: Matrix, values: Vector, size: int) -> tuple[Vector, Matrix, Real]:
    """One solution, an orthonormal basis of the others, and the rows' volume, by Gram–Schmidt."""
    # Fixed directions of no special kind complete the basis, since pivoting would need branches.
    spare = np.random.default_rng(0).normal(size=(size - len(rows), size)).tolist()
    basis: list[Vector] = []
    solution: Vector = [0.0] * size
    volume = 1.0
    for index, given in enumerate([*rows, *spare]):
        row = given
        for unit in basis:
            row = shifted(row, unit, -dot(row, unit))
        length = np.sqrt(dot(row, row))
        basis.append([x * (1 / length) for x in row])
        if index < len(rows):
            distance = (values[index] - dot(given, solution)) * (1 / length)
            solution, volume = shifted(solution, basis[-1], distance), volume * length
    return solution, basis[len(rows) :], volume


def solve_quadratic(equations: Sequence[Matrix]) -> list[Root]:
    """All 1, 2 or 4 roots of 0, 1 or 2 equations in as many unknowns."""
    if not equations:
        return [Root([], True)]
    if len(equations) == 1:
        return _on_line(equations[0], [0.0], [1.0])
    regular, degenerate = _pencil(*map(_normalised, equations))
    roots = []
    for a, b, c in _lines(degenerate):
        step = -c / (a * a + b * b)
        roots += _on_line(regular, [a * step, b * step], [-b, a])
    return roots


def polish(equations: Sequence[Matrix], position: Vector) -> tuple[Vector, Real]:
    """Newton steps on a root, which loses digits in the pencil, and the equations' Jacobian."""
    if len(equations) < 2:
        return position, 2 * dot(equations[0][0], [*position, 1.0]) if equations else 1.0
    for _ in range(2):
        z = [*position, 1.0]
        (a, b, _), (c, d, _) = slopes = [_apply(equation, z) for equation in equations]
        first, second = (dot(slope, z) for slope in slopes)
        determinant = a * d - b * c
        step = [d * first - b * second, a * second - c * first]
        position = shifted(position, step, -0.5 / determinant)
    return position, 4 * determinant


def tempering(
    equations: Sequence[Matrix], roots: Sequence[Root], chosen: Vector, reach: Real
) -> Real:
    """A factor that cancels the Jacobian's 1/d, and its infinite variance, where two roots merge.

    d is their distance when each conic is mapped to a unit circle. The rest of the integrand is
    smooth and even in d, and over d < reach the factor has the mean and the second moment of 1.
    So the integral changes only by O(reach⁵).
    """
    scales = [_adjugate(conic)[2][2] / _determinant(conic) for conic in equations]
    nearest = reach**2
    for root in roots:
        step = [*shifted(root.position, chosen, -1.0), 0.0]
        pairs = zip(scales, equations, strict=True)
        square = sum(abs(scale * dot(step, _apply(conic, step))) for scale, conic in pairs)
        nearest = np.where(root.real & (square > 0.0) & (square < nearest), square, nearest)
    square = nearest * (1 / reach**2)
    return np.sqrt(square) * (5 - 10 * square + 6 * square * square)


def _apply(matrix: Matrix, vector: Vector) -> Vector:
    return [dot(row, vector) for row in matrix]


def _on_line(conic: Matrix, origin: Vector, direction: Vector) -> list[Root]:
    start, heading = [*origin, 1.0], [*direction, 0.0]
    a, b = dot(heading, _apply(conic, heading)), dot(start, _apply(conic, heading))
    c = dot(start, _apply(conic, start))
    discriminant = b * b - a * c
    far = np.where(b < 0.0, safe_sqrt(discriminant) - b, -safe_sqrt(discriminant) - b)
    return [Root(shifted(origin, direction, t), discriminant > 0.0) for t in (far / a, c / far)]


def _normalised(matrix: Matrix) -> Matrix:
    scale = 1 / np.sqrt(sum(dot(row, row) for row in matrix))
    return [[x * scale for x in row] for row in matrix]


def _mixed(a: Matrix, b: Matrix, amount: Real) -> Matrix:
    return [shifted(x, y, amount) for x, y in zip(a, b, strict=True)]


def _adjugate(m: Matrix) -> Matrix:
    def cofactor(i: int, j: int) -> Real:
        return m[i - 2][j - 2] * m[i - 1][j - 1] - m[i - 2][j - 1] * m[i - 1][j - 2]

    return [[cofactor(*sorted((i, j))) for j in range(3)] for i in range(3)]


def _determinant(m: Matrix) -> Real:
    return dot(m[0], _adjugate(m)[0])


def _pencil(first: Matrix, second: Matrix) -> tuple[Matrix, Matrix]:
    """Two other conics through the same points: a regular one, and a pair of lines."""
    a, b = _mixed(first, second, 0.8), _mixed(first, second, -1.3)
    keep = abs(_determinant(a)) > abs(_determinant(b))
    regular = [choose(keep, x, y) for x, y in zip(a, b, strict=True)]
    other = [choose(keep, y, x) for x, y in zip(a, b, strict=True)]
    # det(other + λ regular) is a cubic in λ.
    quadratic = sum(map(dot, _adjugate(regular), other))
    linear = sum(map(dot, _adjugate(other), regular))
    scale = 1 / _determinant(regular)
    root = _isolated_root(quadratic * scale, linear * scale, _determinant(other) * scale)
    return regular, _mixed(other, regular, root)


def _isolated_root(a: Real, b: Real, c: Real) -> Real:
    """The real root of x³ + ax² + bx + c that is farthest from the other two."""
    third = a / 3
    p, q = third * third - b / 3, third * (b / 2 - third * third) - c / 2
    discriminant = q * q - p**3
    cube_root = (abs(q) + safe_sqrt(discriminant)) ** (1 / 3)
    angle = np.arctan2(safe_sqrt(-discriminant), abs(q)) / 3
    size = np.where(discriminant > 0.0, cube_root + p / cube_root, 2 * safe_sqrt(p) * np.cos(angle))
    return np.where(q < 0.0, -size, size) - third


def _lines(pair: Matrix) -> tuple[Vector, Vector]:
    """Split l mᵀ + m lᵀ. Its adjugate is −p pᵀ, where p = l × m is the point where they cross."""
    adjugate = _adjugate(pair)
    # For a pair of complex lines this is NaN, and so are the roots.
    scale = 1 / np.sqrt(-sum(adjugate[i][i] for i in range(3)))
    longest = _longest(adjugate)
    x, y, z = (c / (scale * np.sqrt(dot(longest, longest))) for c in longest)
    outer = _mixed(pair, [[0.0, z, -y], [-z, 0.0, x], [y, -x, 0.0]], 1.0)
    return _longest(outer), _longest(list(zip(*outer, strict=True)))


def _longest(rows: Matrix) -> Vector:
    longest = rows[0]
    for row in rows[1:]:
        longest = choose(dot(row, row) > dot(longest, longest), row, longest)
    return longest
