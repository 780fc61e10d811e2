"""Choosing one decay tree from MadGraph's diagrams.

The amplitude is always the sum of all diagrams. The tree only tells the engine where its peaks are.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from etmiss.errors import InputError
from etmiss.mem._tree import NARROW
from etmiss.mem.madgraph.description import ZERO, Description


@dataclass(frozen=True)
class Node:
    """A resonance or a final particle, with the names of its mass and width in the model."""

    positions: frozenset[int]
    flavours: frozenset[int]
    mass: str
    width: str = ZERO
    in_every_diagram: bool = True
    daughters: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for daughter in self.daughters:
            yield from daughter.walk()


def final_particles(description: Description) -> list[Node]:
    nodes = []
    for position, flavours in enumerate(list(zip(*description.flavours, strict=True))[2:]):
        mass, *others = {description.particles[pdg].mass for pdg in flavours}
        if others:
            names = ", ".join(sorted({description.particles[pdg].name for pdg in flavours}))
            raise InputError(f"{names} differ in mass, so each needs a process of its own")
        nodes.append(Node(frozenset([position]), frozenset(flavours), mass))
    return nodes


def decay_tree(description: Description, size: Callable[[str], float]) -> list[Node]:
    """What the hard process makes. ``size`` gives the value of a mass or width, without sign."""
    finals = final_particles(description)

    def released(node: Node) -> float:
        return size(node.mass) - sum(size(finals[position].mass) for position in node.positions)

    chosen: list[Node] = []
    for node in _by_frequency(description):
        if released(node) > 0 and all(_fit_one_tree(node, other) for other in chosen):
            chosen.append(node)
    # A narrow parent stays on shell, so the W in a τ decay never reaches its peak.
    for parent in [node for node in chosen if size(node.width) < NARROW * size(node.mass)]:
        chosen = [
            node
            for node in chosen
            if not (node.positions < parent.positions and released(node) >= released(parent))
        ]

    branches = finals
    for node in sorted(chosen, key=lambda node: len(node.positions)):
        daughters = tuple(branch for branch in branches if branch.positions < node.positions)
        if _peaks(node, daughters, size):
            others = [branch for branch in branches if branch not in daughters]
            branches = [*others, replace(node, daughters=daughters)]
            branches.sort(key=lambda branch: min(branch.positions))
    return branches


def _by_frequency(description: Description) -> list[Node]:
    """The s-channel particles, those in the most diagrams first."""
    diagrams = [diagram for s in description.subprocesses for diagram in s.diagrams]
    counts: Counter[tuple[frozenset[int], str, str]] = Counter()
    flavours = defaultdict(set)
    for diagram in diagrams:
        for pdg, positions in diagram:
            key = positions, description.particles[pdg].mass, description.particles[pdg].width
            counts[key] += 1
            flavours[key].add(pdg)
    return [
        Node(key[0], frozenset(flavours[key]), key[1], key[2], count == len(diagrams))
        for key, count in counts.most_common()
    ]


def _fit_one_tree(a: Node, b: Node) -> bool:
    first, second = a.positions, b.positions
    return first < second or first > second or first.isdisjoint(second)


def _peaks(node: Node, daughters: Sequence[Node], size: Callable[[str], float]) -> bool:
    """Whether the resonance can be on shell with its daughters, or else pushes one off shell."""
    if size(node.mass) > sum(size(daughter.mass) for daughter in daughters):
        return True
    relative_width = size(node.width) / size(node.mass)
    return node.in_every_diagram and any(
        size(daughter.width) / size(daughter.mass) > relative_width
        for daughter in daughters
        if daughter.daughters
    )
