"""Choosing changes of variables for a decay tree.

Every order of steps is scored by the sharpness of the peaks that become coordinates: Breit–Wigners
and transfer functions. Further channels take the peaks that the best order leaves out.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from etmiss.errors import PlanError
from etmiss.mem._measurement import balanced_bodies
from etmiss.mem._solve import Solve
from etmiss.mem._steps import Free, Longitudinal, Measure, Pair, Produce, Step
from etmiss.mem._tree import TYPICAL_MASS, Node
from etmiss.mem.process import Process

_REQUIRED, _FAVOURED = 1e4, 1e2
# Roots that merge give the Jacobian a singularity, which the closed-form steps cancel.
_SOLVE_PENALTY = 0.1, 0.2, 3.0

_solvable = functools.lru_cache(maxsize=4096)(Solve.is_solvable)


@dataclass(frozen=True)
class Channel:
    steps: tuple[Step, ...]
    off_peak: frozenset[Node]

    @property
    def masses(self) -> list[Node]:
        """The nodes whose masses are coordinates, or are fixed."""
        return self._with_inner([node for step in self.steps for node in step.masses])

    @property
    def resonances(self) -> list[Node]:
        """The masses that are coordinates with a Breit–Wigner mapping."""
        free = [node for node in self.masses if node.width and node.fixed_mass is None]
        return [node for node in free if node not in self.off_peak]

    @property
    def peaks(self) -> list[Node]:
        """The resonances that this channel samples well."""
        leading = self._with_inner([node for step in self.steps for node in step.leading])
        return [node for node in self.resonances if node in leading]

    def _with_inner(self, nodes: list[Node]) -> list[Node]:
        inner = [node for step in self.steps for body in step.bodies for node in body.walk()]
        return nodes + [node for node in inner if node.children]


def plan(process: Process, root: Node, *, search: bool) -> list[Channel]:
    """The channels that together sample every peak.

    Transfer functions can put the maximum far from any one peak. A search has channels for that.
    """
    for node in root.walk():
        if node.children and node.fixed_mass is not None and node.fixed_mass <= node.threshold:
            raise PlanError(
                f"{node.name} is fixed at {node.fixed_mass:g} GeV, but its products weigh "
                f"{node.threshold:g} GeV"
            )
    planner = functools.partial(_Planner, process, root)
    channels = [planner(off_peak).channel() for off_peak in _off_peak_choices(root)]
    for node in root.walk():
        covered = any(node in (c.resonances if search else c.peaks) for c in channels)
        if node.width and node.fixed_mass is None and not covered:
            channel = planner(frozenset(), node).channel()
            if node in channel.peaks:
                channels.append(channel)
    if search and any(body.transfer for body in root.bodies):
        for node in dict.fromkeys(node for channel in channels for node in channel.peaks):
            channels.append(planner(frozenset([node])).channel())
    return list(dict.fromkeys(channels))


def _off_peak_choices(root: Node) -> list[frozenset[Node]]:
    """Where products outweigh their parent, as in H → WW, one of them all is off its peak."""
    choices = []
    for parent in root.walk():
        needed = sum(child.usual_mass for child in parent.children)
        if parent.width and needed > parent.mass:
            free = [node for node in parent.walk() if node.width and node.fixed_mass is None]
            choices += [node for node in free if node is not parent or node.window[1] > needed]
    return [frozenset([node]) for node in dict.fromkeys(choices)] or [frozenset()]


class _Planner:
    def __init__(
        self, process: Process, root: Node, off_peak: frozenset[Node], favoured: Node | None = None
    ) -> None:
        self.root, self.off_peak, self.favoured = root, off_peak, favoured
        self.nodes = [node for node in root.walk() if node.children and node.measured][::-1]
        self.balanced = balanced_bodies(process, root)
        self.met_is_soft = process.met_resolution is not None
        self.met_width = math.sqrt(min(process.met_covariance[::2]))
        # The products of a light parent follow the visible one, so a sampled MET would miss them.
        self.may_use_met = not self.met_is_soft or all(
            body.measured or body.parent_mass > self.met_width for body in root.bodies
        )
        self._best = functools.cache(self._search)

    def channel(self) -> Channel:
        if not self.root.measured:
            return Channel((Produce((self.root,)),), self.off_peak)
        unknown = tuple(body for body in self.root.bodies if body.transfer or not body.measured)
        score, steps = self._best(unknown, bool(self.balanced))
        if score == -math.inf:
            raise PlanError("the MET can't be solved for: give the process a met_resolution")
        channel = Channel(steps, self.off_peak)
        for node in self.nodes:
            if node.fixed_mass is not None and node not in channel.masses:
                raise PlanError(
                    f"the mass of {node.name} is fixed, but nothing is left free to fix it with: "
                    "give one of its products a transfer function"
                )
        return channel

    def _search(self, unknown: tuple[Node, ...], met_left: bool) -> tuple[float, tuple[Step, ...]]:
        if not unknown:
            return -math.inf if met_left and not self.met_is_soft else 0.0, ()
        best: tuple[float, tuple[Step, ...]] = -math.inf, ()
        for step in self._steps(unknown, met_left and self.may_use_met):
            rest = tuple(body for body in unknown if body not in step.bodies)
            score, steps = self._best(rest, met_left and not step.uses_met)
            score += self._score(step)
            if score > best[0] + 1e-9:
                best = score, (step, *steps)
        return best

    def _steps(self, unknown: tuple[Node, ...], met_left: bool) -> Iterator[Step]:
        missing = {node: [b for b in unknown if b in node.bodies] for node in self.nodes}

        def closed_by(*bodies: Node) -> list[Node]:
            return [node for node in self.nodes if set(missing[node]) == set(bodies)]

        for body in unknown:
            if body.measured:
                yield Measure((body,))
                continue
            for masses in itertools.combinations(closed_by(body), min(3, len(closed_by(body)))):
                yield Free((body,), masses)
        last = [body for body in unknown if body in self.balanced] if met_left else []
        if len(last) == 1 and not last[0].measured:
            yield from (Longitudinal((*last,), (node,), True) for node in closed_by(*last))
        if len(last) == 2 and not any(body.measured for body in last):
            inner = closed_by(last[0]) + closed_by(last[1])
            for common in closed_by(*last):
                for masses in itertools.permutations(inner, min(2, len(inner))):
                    order = last[::-1] if masses and last[1] in masses[0].bodies else last
                    yield Pair((*order,), (common, *masses), True)
        peaks = [node for node in self.nodes if missing[node] and self._gain(node) > 0]
        for count, uses_met in itertools.product(range(5), {False, bool(last)}):
            for masses in itertools.combinations(peaks, count):
                wanted = {b for node in masses for b in missing[node]}.union(last * uses_met)
                bodies = tuple(body for body in unknown if body in wanted)
                size = sum(1 if body.measured else 3 for body in bodies)
                step = Solve(bodies, masses, uses_met)
                if bodies and size == count + 2 * uses_met and _solvable(step):
                    yield step

    def _score(self, step: Step) -> float:
        score = sum(map(self._gain, step.masses)) + _FAVOURED * (self.favoured in step.leading)
        if step.uses_met and self.met_is_soft:
            score += 2 * math.log1p(TYPICAL_MASS / 2 / self.met_width)
        if isinstance(step, Measure):
            score -= math.log(step.bodies[0].resolution)
        if isinstance(step, Solve):
            score -= _SOLVE_PENALTY[step.quadratics]
        if isinstance(step, Pair):
            score += 0.01 + 0.001 * sum(map(self._gain, step.leading[1:])) / _REQUIRED
            score -= 0.005 * any(node in self.off_peak for node in step.leading[1:])
        return score

    def _gain(self, node: Node) -> float:
        if node.fixed_mass is not None:
            return _REQUIRED
        window = _FAVOURED / 2 if node.has_window else 0.0
        if node.width and node not in self.off_peak:
            return window + math.log1p(node.mass / node.width)
        return window
