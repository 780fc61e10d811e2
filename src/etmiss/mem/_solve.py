"""The general step: several bodies at once, from as many masses as they have unknowns."""

import math
from collections.abc import Sequence

import numpy as np

from etmiss._simd import Real
from etmiss.mem import _measurement
from etmiss.mem._kernels import conics
from etmiss.mem._kernels.lorentz import TIME, ZERO, Four, total
from etmiss.mem._point import Kind, Point
from etmiss.mem._steps import Step, own_mass2, place
from etmiss.mem._tree import TYPICAL_MASS, Node

_AXES = [Four(*row) for row in np.eye(4).tolist()]


class Solve(Step):
    """Invisibles and visible energies from masses, and perhaps from the MET.

    The unknowns are the four components of an invisible, E and |p| of a massive visible, and E of a
    massless one. The MET is linear in them, and so is a mass that has one unknown body, or the same
    ones as a mass within it. At most two quadratic equations may remain, which is a quartic.
    """

    @property
    def quadratics(self) -> int:
        shells = sum(map(_has_shell, self.bodies))
        return shells + len({part for part in map(self._unknown, self.masses) if len(part) > 1})

    def is_solvable(self) -> bool:
        """Whether the equations are of a kind that can be solved, and independent."""
        if self.quadratics > 2:
            return False
        random = np.random.default_rng(0)
        columns = [b for b in self.bodies for _ in range(1 if b.measured else 3)]
        rows = [node.bodies for node in self.masses] + [self.bodies] * (2 * self.uses_met)
        pattern = np.array([[body in row for body in columns] for row in rows])
        return bool(np.linalg.matrix_rank(pattern * random.normal(size=pattern.shape)) == len(rows))

    def _unknown(self, node: Node) -> tuple[Node, ...]:
        return tuple(body for body in self.bodies if body in node.bodies)

    def apply(self, point: Point) -> None:
        unknowns = [(body, axis) for body in self.bodies for axis in _axes(point, body)]

        def momentum(bodies: Sequence[Node], values: conics.Vector) -> Four:
            pairs = zip(unknowns, values, strict=True)
            return total(axis * value for (body, axis), value in pairs if body in bodies)

        linear, quadratic = self._equations(point)
        rows = [
            [vector @ axis if body in bodies else 0.0 for body, axis in unknowns]
            for bodies, vector, _ in linear
        ]
        start, free, volume = conics.solve_linear(rows, [x for *_, x in linear], len(unknowns))
        free = [[TYPICAL_MASS * x for x in row] for row in free]

        def solution(position: conics.Vector) -> conics.Vector:
            values = start
            for row, distance in zip(free, position, strict=True):
                values = conics.shifted(values, row, distance)
            return values

        matrices = []
        for bodies, known, mass2 in quadratic:
            parts = [*(momentum(bodies, row) for row in free), known + momentum(bodies, start)]
            matrices.append([[a @ b for b in parts] for a in parts])
            matrices[-1][-1][-1] -= mass2

        # Energies, and the magnitudes of visibles, must be positive.
        signed = [i for i, (body, axis) in enumerate(unknowns) if body.measured or axis is _AXES[0]]
        roots = conics.solve_quadratic(matrices)
        sizes = [[solution(root.position)[i] for i in signed] for root in roots]
        chosen = self._choose(point, roots, sizes)
        position, determinant = conics.polish(matrices, chosen)
        if len(matrices) == 2 and point.rtol:
            reach = point.tape.parameter(self._reach(point.rtol))
            point.jacobian *= conics.tempering(matrices, roots, chosen, reach)
        point.jacobian *= TYPICAL_MASS ** len(free) / abs(volume * determinant)
        for body in self.bodies:
            found = momentum([body], solution(position))
            point.require(found.e > 0.0)
            if body.measured:
                point.jacobian *= 2 * found.p**2 if body.mass else found.e
            place(point, body, found)

    def _reach(self, rtol: float) -> float:
        """How far roots may be tempered: well within what widths and resolutions blur anyway."""
        widths = [node.width / node.mass for node in self.masses if node.width]
        widths += [body.resolution for node in self.masses for body in node.bodies]
        return 1.4 * math.sqrt(min(max(widths), 0.1)) * math.pow(min(rtol / 0.01, 1.0), 0.25) + 1e-9

    def _equations(self, point: Point) -> tuple[list["_Equation"], list["_Equation"]]:
        """Linear ones are vector·Σp = value, and quadratic ones (vector + Σp)² = value."""
        shells = {body: own_mass2(point, body) for body in self.bodies}
        linear: list[_Equation] = []
        quadratic: list[_Equation] = [((b,), ZERO, shells[b]) for b in self.bodies if _has_shell(b)]
        inner: dict[tuple[Node, ...], tuple[Four, Real]] = {
            (body,): (ZERO, mass2) for body, mass2 in shells.items()
        }
        for node in self.masses:
            bodies, known, mass2 = self._unknown(node), point.known_part(node), point.mass2(node)
            if bodies in inner:
                inner_known, inner_mass2 = inner[bodies]
                value = mass2 - inner_mass2 - known.mass2 + inner_known.mass2
                linear.append((bodies, (known - inner_known) * 2, value))
            else:
                quadratic.append((bodies, known, mass2))
            inner[bodies] = known, mass2
        if self.uses_met:
            balanced = _measurement.balanced_bodies(point.process, point.root)
            bodies = tuple(body for body in self.bodies if body in balanced)
            pt = _measurement.remaining_pt(point)
            linear += [(bodies, -_AXES[1], pt.px), (bodies, -_AXES[2], pt.py)]
        return linear, quadratic

    def _choose(
        self, point: Point, roots: list[conics.Root], sizes: list[list[Real]]
    ) -> conics.Vector:
        """One physical root, in order of energy, by a coordinate. Their number is its weight."""
        physical = []
        for root, values in zip(roots, sizes, strict=True):
            condition = root.real
            for value in values:
                condition = condition & (value > 0.0)
            physical.append(condition)
        count = sum(np.where(condition, 1.0, 0.0) for condition in physical)
        point.require(count > 0.0)
        point.jacobian *= count
        point.roots *= len(roots)
        if len(roots) == 1:
            return roots[0].position
        names = ", ".join(body.name for body in self.bodies)
        wanted = np.floor(count * point.uniform(f"which root, for {names}", Kind.DISCRETE))
        energies = [sum(values) for values in sizes]
        chosen = roots[0].position
        for root, condition, energy in zip(roots, physical, energies, strict=True):
            others = zip(physical, energies, strict=True)
            rank = sum(np.where(valid & (other < energy), 1.0, 0.0) for valid, other in others)
            chosen = conics.choose(condition & (rank == wanted), root.position, chosen)
        return chosen


_Equation = tuple[tuple[Node, ...], Four, Real]


def _has_shell(body: Node) -> bool:
    return not body.measured or body.mass > 0


def _axes(point: Point, body: Node) -> list[Four]:
    if not body.measured:
        return _AXES
    direction = _measurement.direction(point, body)
    return [TIME, direction] if body.mass else [TIME + direction]
