"""The steps of a plan. Each places some bodies, with some masses as its coordinates."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etmiss._simd import Real
from etmiss.mem import _measurement
from etmiss.mem._kernels import blocks
from etmiss.mem._kernels.lorentz import BEAM, TIME, Four, safe_sqrt
from etmiss.mem._kernels.mappings import Falling, Flat
from etmiss.mem._point import Kind, Point
from etmiss.mem._tree import TYPICAL_MASS, Node

_SIDEWAYS = Four(0.0, 0.6, 0.8, 0.0)


@dataclass(frozen=True)
class Step(ABC):
    bodies: tuple[Node, ...]
    masses: tuple[Node, ...] = ()
    uses_met: bool = False

    @abstractmethod
    def apply(self, point: Point) -> None:
        """Add the momenta of the bodies to the point."""

    @property
    def leading(self) -> tuple[Node, ...]:
        """The masses whose peaks are sampled well wherever they lie."""
        return self.masses


class Measure(Step):
    """One visible energy, from its transfer function."""

    def apply(self, point: Point) -> None:
        _measurement.place_by_transfer(point, *self.bodies)


class Free(Step):
    """One invisible, without the MET, from up to three nested masses.

    Its energy and an angle stand in for masses that it lacks.
    """

    def apply(self, point: Point) -> None:
        (body,) = self.bodies
        mass2 = own_mass2(point, body)
        masses = [_mass_of(point, node, mass2) for node in self.masses]
        energies = Falling(TYPICAL_MASS / 2), np.sqrt(point.s) / 2
        if not masses:
            energy = point.draw(f"energy of {body.name}", energies[0], mass2**0.5, energies[1])
            place(point, body, _around(point, body, mass2, TIME, 1.0, energy, []))
            return
        inner, *outer = masses
        companion2 = np.maximum(inner.vector.mass2, 0.0)
        product = inner.draw(point, np.sqrt(companion2 * mass2), math.inf)
        if outer:
            momentum = _around(point, body, mass2, inner.vector, companion2, product, outer)
        else:

            def draw(low: Real, high: Real) -> Real:
                high = np.minimum(high, energies[1])
                return point.draw(f"energy of {body.name}", energies[0], low, high)

            circle = blocks.circle(mass2, inner.vector, companion2, product, TIME, draw)
            momentum = _on_circle(point, body, circle, BEAM)
        place(point, body, momentum)


class Longitudinal(Step):
    """The last invisible: its pT from the MET, and its pz from one mass."""

    def apply(self, point: Point) -> None:
        (body,), (node,) = self.bodies, self.masses
        momentum, jacobian = blocks.longitudinal(
            own_mass2(point, body),
            _measurement.remaining_pt(point),
            point.known_part(node),
            lambda low, high: point.mass2_and_root(node, low, high),
        )
        point.jacobian *= jacobian
        place(point, body, momentum)


class Pair(Step):
    """The last two invisibles, from the MET, a common mass, its rapidity and up to two masses.

    These are ŝ, y, s₁₃ and s₂₄ for WW.
    """

    def apply(self, point: Point) -> None:
        common, *inner = self.masses
        masses2 = [own_mass2(point, body) for body in self.bodies]
        both, jacobian = blocks.system(
            sum(mass2**0.5 for mass2 in masses2),
            _measurement.remaining_pt(point),
            point.known_part(common),
            lambda low, high: point.mass2(common, low, high),
            functools.partial(_rapidity_shift, point, common),
        )
        point.jacobian *= jacobian
        masses = [
            _mass_of(point, node, masses2[0])
            if self.bodies[0] in node.bodies
            else _mass_of(point, node, masses2[1]).of_complement(both)
            for node in inner
        ]
        _split(point, both, both.mass2, self.bodies, masses2, masses)

    @property
    def leading(self) -> tuple[Node, ...]:
        # The last mass has only the range that the one before it leaves.
        return self.masses[:2]


def _rapidity_shift(point: Point, node: Node, low: Real, high: Real) -> Real:
    """The rapidity of a node less that of its known part. The beams bound that of the root."""
    if node is point.root:
        known, limit = point.known_part(node).rapidity, _largest_rapidity(point)
        low, high = np.maximum(low, -limit - known), np.minimum(high, limit - known)
    return point.draw(f"rapidity of {node.name}", Flat(), low, high)


def _largest_rapidity(point: Point) -> Real:
    return 0.5 * np.log(point.s / point.drawn[point.root])


class Produce(Step):
    """The whole final state, without recoil, from ŝ and its rapidity."""

    def apply(self, point: Point) -> None:
        (body,) = self.bodies
        mass2 = point.mass2(body)
        limit = _largest_rapidity(point)
        growth = np.exp(point.draw("rapidity", Flat(), -limit, limit))
        point.jacobian *= 0.5
        momentum = Four(growth + 1 / growth, 0.0, 0.0, growth - 1 / growth) * (np.sqrt(mass2) / 2)
        place(point, body, momentum)


class _Mass(NamedTuple):
    """The squared mass of a node as a function of one momentum q: offset + 2 vector·q."""

    node: Node
    vector: Four
    offset: Real

    def of_complement(self, both: Four) -> "_Mass":
        return _Mass(self.node, -self.vector, self.offset + 2 * (self.vector @ both))

    def draw(self, point: Point, low: Real, high: Real) -> Real:
        point.jacobian *= 0.5
        mass2 = point.mass2(self.node, self.offset + 2 * low, self.offset + 2 * high)
        return (mass2 - self.offset) / 2

    def draw_root(self, point: Point, low: Real, high: Real) -> tuple[Real, Real]:
        point.jacobian *= 0.5
        mass2, sign = point.mass2_and_root(self.node, self.offset + 2 * low, self.offset + 2 * high)
        return (mass2 - self.offset) / 2, sign


def _mass_of(point: Point, node: Node, mass2: Real) -> _Mass:
    known = point.known_part(node)
    return _Mass(node, known, known.mass2 + mass2)


def own_mass2(point: Point, body: Node) -> Real:
    """The squared mass of a body, which is a coordinate if the body has parts."""
    parent = next(node for node in point.root.walk() if body in node.children)
    if parent.fixed_mass is None or not body.children:
        return point.mass2(body)
    room = parent.fixed_mass - parent.threshold + body.least_mass
    return point.mass2(body, high=point.tape.parameter(room**2))


def _around(
    point: Point,
    body: Node,
    mass2: Real,
    axis: Four,
    axis_mass2: Real,
    product: Real,
    masses: Sequence[_Mass],
) -> Four:
    """The momentum with a given product with the axis, from up to two masses or else angles."""
    if not masses:

        def draw(low: Real, high: Real) -> Real:
            return point.draw(f"polar angle of {body.name}", Flat(), low, high)

        circle = blocks.circle(mass2, axis, axis_mass2, product, BEAM, draw)
        return _on_circle(point, body, circle, _SIDEWAYS)
    first, *rest = masses
    circle = blocks.circle(
        mass2, axis, axis_mass2, product, first.vector, lambda a, b: first.draw(point, a, b)
    )
    if not rest:
        return _on_circle(point, body, circle, BEAM)
    (second,) = rest
    # Collinear visibles define no plane. A slight tilt does, and is as valid a coordinate.
    tilt = 0.0 if second.node.fixed_mass is not None else 1e-7 * second.vector.e
    momentum, jacobian = circle.at_product(
        second.vector + BEAM * tilt, lambda low, high: second.draw_root(point, low, high)
    )
    point.jacobian *= circle.jacobian * jacobian
    return momentum


def _on_circle(point: Point, body: Node, circle: blocks.Circle, origin: Four) -> Four:
    angle = 2 * math.pi * point.uniform(f"azimuth of {body.name}", Kind.PERIODIC)
    point.jacobian *= 2 * math.pi * circle.jacobian
    return circle.at_angle(origin, np.cos(angle), np.sin(angle))


def _split(
    point: Point,
    both: Four,
    both_mass2: Real,
    bodies: Sequence[Node],
    masses2: Sequence[Real],
    masses: Sequence[_Mass],
) -> None:
    """A two-body decay. The second body's mass shell fixes Q·q₁, which gives the factor ½."""
    point.jacobian *= 0.5
    product = (both_mass2 + masses2[0] - masses2[1]) / 2
    first = _around(point, bodies[0], masses2[0], both, both_mass2, product, masses)
    place(point, bodies[0], first)
    place(point, bodies[1], both - first)


def place(point: Point, body: Node, momentum: Four) -> None:
    """Set the momentum of an invisible body, and decay it if it has parts."""
    point.momenta[body] = momentum
    if not body.children:
        return
    first, second = sorted(body.children, key=lambda child: child in point.off_peak)
    mass, least = np.sqrt(point.drawn[body]), second.least_mass
    first2 = point.mass2(first, high=(mass - (least and point.tape.parameter(least))) ** 2)
    second2 = point.mass2(second, high=(mass - safe_sqrt(first2)) ** 2)
    _split(point, momentum, point.drawn[body], (first, second), (first2, second2), [])
