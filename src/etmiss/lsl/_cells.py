"""Partitions of feature space into boxes. Those made here use the events' positions alone.

They never see which events are data, so every relabelling of them has the same partition.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from etmiss._jit import helper, kernel
from etmiss.lsl._inputs import Floats, Integers

# The columns of the table of nodes. A node's second child follows its first. While a tree grows,
# the last two hold the range of each node's events.
CHILD, FEATURE, START, STOP = range(4)


@dataclass(frozen=True)
class Cells:
    """The leaves of a tree of cuts."""

    nodes: Integers
    cuts: Floats
    leaves: Integers

    def __len__(self) -> int:
        return len(self.leaves)

    def locate(self, points: Floats) -> Integers:
        """The cell of any points."""
        number = np.zeros(len(self.nodes), np.int64)
        number[self.leaves] = np.arange(len(self))
        out = np.empty(len(points), np.int64)
        _descend(np.ascontiguousarray(points), self.nodes, self.cuts, out)
        return number[out]

    def total(self, points: Floats, weights: Floats | None = None) -> Floats:
        """The number of the points in each cell, or their weight."""
        return np.bincount(self.locate(points), weights, len(self)).astype(np.float64)


def fine_cells(points: Floats, most: int, width: float) -> Cells:
    """Cells that lose the least of the events' positions. Those within `width` stay whole."""
    return _partition(points, most, width, 1, 1.0)


def equal_cells(points: Floats, most: int, fewest_events: int) -> Cells:
    """Cells with similar numbers of events."""
    return _partition(points, most, 0.0, fewest_events, 0.0)


def _partition(points: Floats, most: int, width: float, fewest: int, power: float) -> Cells:
    nodes, cuts = np.zeros((2 * most, 4), np.int64), np.zeros(2 * most)
    used = _grow(np.array(points, order="C"), nodes, cuts, width, fewest, power)
    leaves = np.flatnonzero(nodes[:used, CHILD] == 0)
    # Cells that are near in space are then near in memory.
    leaves = leaves[np.argsort(nodes[leaves, START])]
    return Cells(nodes[:used, :START].copy(), cuts[:used], leaves)


@kernel
def _grow(
    points: Floats,
    nodes: Integers,
    cuts: Floats,
    width: float,
    fewest: int,
    power: float,
) -> int:
    """Keep splitting the node with the largest count × variance**power, at its mean."""
    nodes[0, STOP], used, judged = len(points), 1, 0
    queue = [(0.0, 0)][:0]
    while used + 2 <= len(nodes):
        for node in range(judged, used):
            start, stop = nodes[node, START], nodes[node, STOP]
            nodes[node, FEATURE], cuts[node], variance = _widest(points, start, stop)
            # Events spread evenly over a width w have the variance w²/12.
            if 12 * variance > width**2 and stop - start >= 2 * fewest:
                heapq.heappush(queue, (-(stop - start) * variance**power, node))
        judged = used
        if not queue:
            break
        node = heapq.heappop(queue)[1]
        start, stop = nodes[node, START], nodes[node, STOP]
        middle = _split(points, start, stop, nodes[node, FEATURE], cuts[node])
        if 2 * min(middle - start, stop - middle) >= fewest:
            nodes[node, CHILD] = used
            nodes[used, START], nodes[used, STOP] = start, middle
            nodes[used + 1, START], nodes[used + 1, STOP] = middle, stop
            used += 2
    return used


@helper
def _widest(points: Floats, start: int, stop: int) -> tuple[int, float, float]:
    """The feature with the largest variance, its mean, and that variance."""
    feature, cut, largest = 0, 0.0, 0.0
    for k in range(points.shape[1]):
        origin, first, second = points[start, k], 0.0, 0.0
        for i in range(start, stop):
            first += points[i, k] - origin
            second += (points[i, k] - origin) ** 2
        mean = first / (stop - start)
        variance = second / (stop - start) - mean**2
        # Standardised features all start with the variance 1, and rounding must not choose.
        if variance > largest * (1 + 1e-6):
            feature, cut, largest = k, origin + mean, variance
    return feature, cut, largest


@helper
def _split(points: Floats, start: int, stop: int, feature: int, cut: float) -> int:
    middle = start
    for i in range(start, stop):
        below = points[i, feature] < cut
        for k in range(points.shape[1]):
            points[i, k], points[middle, k] = points[middle, k], points[i, k]
        middle += below
    return middle


@kernel
def _descend(points: Floats, nodes: Integers, cuts: Floats, out: Integers) -> None:
    for i in range(len(points)):
        node = 0
        while nodes[node, CHILD]:
            node = nodes[node, CHILD] + (points[i, nodes[node, FEATURE]] >= cuts[node])
        out[i] = node
