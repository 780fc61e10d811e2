"""A decay tree as the planner sees it: plain numbers, and invisible siblings taken as one."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from etmiss.errors import PlanError
from etmiss.mem.particles import Decay, Particle, Visible
from etmiss.mem.process import TOTAL, Process
from etmiss.mem.transfer import Transfer

NARROW = 1e-8
TYPICAL_MASS = 100.0


@dataclass(frozen=True, eq=False)
class Node:
    """A final particle, a resonance, or a group without a peak of its own.

    An unmeasured node that is not final has exactly two children.
    """

    name: str
    children: tuple["Node", ...] = ()
    mass: float = 0.0
    width: float = 0.0
    measured: bool = False
    transfer: Transfer | None = None
    window: tuple[float, float] = (0.0, math.inf)
    parent_mass: float = TYPICAL_MASS

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @functools.cached_property
    def bodies(self) -> tuple["Node", ...]:
        """The parts that are placed as a whole: visibles, and largest unmeasured nodes."""
        if not (self.children and self.measured):
            return (self,)
        return tuple(body for child in self.children for body in child.bodies)

    @property
    def narrow(self) -> bool:
        return 0 < self.width < NARROW * self.mass

    @property
    def has_window(self) -> bool:
        return self.window != (0.0, math.inf)

    @property
    def resolution(self) -> float:
        """The typical relative width of the transfer function."""
        if self.transfer is None:
            return 0.0
        centre, width = self.transfer.spread(TYPICAL_MASS)
        return float(width / centre)

    @property
    def fixed_mass(self) -> float | None:
        if self.narrow or not self.children:
            return self.mass
        return self.window[0] if self.window[0] == self.window[1] else None

    @property
    def least_mass(self) -> float:
        return self.threshold if self.fixed_mass is None else self.fixed_mass

    @property
    def threshold(self) -> float:
        return sum(child.least_mass for child in self.children)

    @property
    def usual_mass(self) -> float:
        return self.mass or sum(child.usual_mass for child in self.children)


def build_tree(process: Process, *, windows: bool, measured: bool = True) -> Node:
    """The root of the tree. With ``measured=False`` every particle counts as invisible."""

    def convert(particle: Particle, parent_mass: float) -> Node:
        mass = process.value(particle.mass)
        if isinstance(particle, Decay):
            children = [convert(product, mass) for product in particle.products]
            node = _group(particle.name, children, mass)
            width = process.value(particle.width)
            window = max(mass - particle.cutoff * width, 0.0), mass + particle.cutoff * width
            node = dataclasses.replace(node, mass=mass, width=width, window=window)
            return limited(node, particle.name)
        if measured and isinstance(particle, Visible):
            return Node(particle.name, mass=mass, measured=True, transfer=particle.transfer)
        return Node(particle.name, mass=mass, parent_mass=parent_mass)

    def limited(node: Node, name: str) -> Node:
        if not windows or name not in process.windows:
            return node
        low, high = map(process.value, process.windows[name])
        if low > node.window[1] or high < node.window[0]:
            raise PlanError(
                f"the window on {name} lies outside the range {node.window} of its mass"
            )
        window = max(low, node.window[0]), min(high, node.window[1])
        return dataclasses.replace(node, window=window)

    products = [convert(product, TYPICAL_MASS) for product in process.products]
    return limited(products[0] if len(products) == 1 else _group(TOTAL, products), TOTAL)


def _group(name: str, children: Sequence[Node], mass: float = TYPICAL_MASS) -> Node:
    seen = [child for child in children if child.measured]
    unseen = [child for child in children if not child.measured]
    while len(unseen) > (1 if seen else 2):
        a, b = unseen.pop(-2), unseen.pop()
        unseen.append(Node(f"({a.name} {b.name})", (a, b), parent_mass=mass))
    return Node(name, (*seen, *unseen), measured=bool(seen), parent_mass=mass)
