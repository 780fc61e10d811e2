"""A point of phase space while the steps of a plan build it on a tape."""

import enum
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from etmiss._simd import Real, Tape
from etmiss.mem._kernels import mappings
from etmiss.mem._kernels.lorentz import Four, total
from etmiss.mem._tree import TYPICAL_MASS, Node
from etmiss.mem.process import Process

# The search walks to the edges of phase space, where momenta vanish. It stops this far short.
_MARGIN = 1e-7


class Kind(enum.IntEnum):
    BOUNDED = 0
    PERIODIC = 1
    DISCRETE = 2


class Focus(enum.Enum):
    """Where along a coordinate the maximum is likely to lie."""

    ANYWHERE = enum.auto()
    MIDDLE = enum.auto()
    """Of its range, or of each half if it is periodic."""
    END = enum.auto()


@dataclass(frozen=True)
class Coordinate:
    description: str
    kind: Kind
    focus: Focus


class Point:
    """The momenta placed so far, and the factors that came with them.

    ``rtol`` is the precision of an integral, or ``None`` for a search.
    The tape's first parameters are one event, as `_events.Events` lays it out.
    """

    def __init__(
        self, process: Process, root: Node, off_peak: Collection[Node], rtol: float | None
    ) -> None:
        self.process, self.root, self.off_peak = process, root, off_peak
        self.rtol, self.search = rtol, rtol is None
        self.tape = tape = Tape()
        self.measured = {
            name: Four(*(tape.parameter(0) for _ in range(4))) for name in process.visible_names
        }
        self.met = Four(0.0, tape.parameter(0), tape.parameter(0), 0.0)
        self.met_covariance = [tape.parameter(0) for _ in range(3)]
        self.charge_sign = tape.parameter(1)
        self.s = tape.parameter(process.sqrt_s**2)

        self.coordinates: list[Coordinate] = []
        self.roots = 1
        self.momenta: dict[Node, Four] = {}
        self.drawn: dict[Node, Real] = {}
        self.met_used = False
        self.live: Real = True
        self.jacobian: Real = 1.0
        self.propagators: Real = 1.0
        self.log_transfer: Real = 0.0
        self._masses = {node: node.mass and tape.parameter(node.mass) for node in root.walk()}

    def mass(self, node: Node) -> Real:
        """The nominal mass. Zero stays a plain number, which simplifies the formulas."""
        return self._masses[node]

    def peak(self, node: Node) -> mappings.BreitWigner:
        return mappings.BreitWigner(
            self.mass(node) ** 2, self.mass(node) * self.tape.parameter(node.width)
        )

    def known_part(self, node: Node) -> Four:
        return total(self.momenta[body] for body in node.bodies if body in self.momenta)

    def require(self, condition: Real) -> None:
        self.live = self.live & condition

    def uniform(
        self, description: str, kind: Kind = Kind.BOUNDED, focus: Focus = Focus.ANYWHERE
    ) -> Real:
        """The next coordinate. In a search, any real number maps smoothly into its range."""
        self.coordinates.append(Coordinate(description, kind, focus))
        self.coordinates.sort(key=lambda coordinate: coordinate.kind is Kind.DISCRETE)
        x = self.tape.input(last=kind is Kind.DISCRETE)
        if self.search and kind is Kind.BOUNDED:
            return _MARGIN + (1 - 2 * _MARGIN) * np.sin(math.pi / 2 * x) ** 2
        return x

    def draw(
        self,
        description: str,
        mapping: mappings.Mapping,
        low: Real,
        high: Real,
        focus: Focus = Focus.ANYWHERE,
    ) -> Real:
        self.require(low < high)
        value, slope = mapping.sample(self.uniform(description, focus=focus), low, high)
        self.jacobian *= slope
        return value

    def mass2(self, node: Node, low: Real = 0.0, high: Real = math.inf) -> Real:
        """Choose a squared mass within what the kinematics and the node's window allow."""
        if not node.children:
            return self.mass(node) ** 2
        low, high = self._bounds(node, low, high)
        if node.fixed_mass is None:
            self.drawn[node] = self.draw(
                self._describe(node), self._mapping(node), low, high, self._focus(node)
            )
            return self.drawn[node]
        if node.narrow:
            self.propagators *= math.pi / self.peak(node).mass_width
        self.drawn[node] = fixed = self.tape.parameter(node.fixed_mass**2)
        self.require((low <= fixed) & (fixed <= high))
        return fixed

    def mass2_and_root(self, node: Node, low: Real, high: Real) -> tuple[Real, Real]:
        """Choose a squared mass that has two solutions, and one of them by its sign."""
        self.roots *= 2
        if node.fixed_mass is not None:
            self.jacobian *= 2
            choice = self.uniform(f"which root, for m({node.name})", Kind.DISCRETE)
            return self.mass2(node, low, high), np.where(choice < 0.5, 1.0, -1.0)
        low, high = self._bounds(node, low, high)
        self.require(low < high)
        description = f"{self._describe(node)}, through both roots"
        turn = self.uniform(description, Kind.PERIODIC, self._focus(node))
        position, sign, fold_slope = mappings.fold(turn)
        self.drawn[node], slope = self._mapping(node).sample(position, low, high)
        self.jacobian *= slope * fold_slope
        return self.drawn[node], sign

    def _bounds(self, node: Node, low: Real, high: Real) -> tuple[Real, Real]:
        least, most = node.threshold, self.process.sqrt_s
        if node.fixed_mass is None:
            least, most = max(least, node.window[0]), min(most, node.window[1])
        parameter: Callable[[float], Real] = self.tape.parameter
        return np.maximum(parameter(least**2), low), np.minimum(parameter(most**2), high)

    def _on_peak(self, node: Node) -> bool:
        return node.width > 0 and node not in self.off_peak

    def _focus(self, node: Node) -> Focus:
        if self._on_peak(node):
            return Focus.MIDDLE
        # An upper limit is usually there because |M|² still rises at it.
        return Focus.END if node.window[1] < math.inf else Focus.ANYWHERE

    def _mapping(self, node: Node) -> mappings.Mapping:
        if self._on_peak(node):
            return self.peak(node)
        scale = max(node.usual_mass, node.parent_mass if node is not self.root else TYPICAL_MASS)
        return mappings.Falling(self.tape.parameter(scale**2))

    def _describe(self, node: Node) -> str:
        low, high = max(node.threshold, node.window[0]), min(self.process.sqrt_s, node.window[1])
        shape = "Breit–Wigner" if self._on_peak(node) else "smooth"
        return f"m({node.name}) from {low:.4g} to {high:.5g} GeV, {shape}"
