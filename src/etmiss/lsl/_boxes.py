"""Boxes that are cut where a quantity changes: a regression tree, grown best cut first."""

import heapq
from collections.abc import Callable

import numpy as np

from etmiss._jit import kernel
from etmiss.lsl._cells import CHILD, FEATURE, Cells
from etmiss.lsl._inputs import Floats, Integers

WHOLE_SPACE = Cells(np.zeros((1, 2), np.int64), np.zeros(1), np.zeros(1, np.int64))


def refined(
    boxes: Cells,
    points: Floats,
    sizes: Floats,
    values: Floats,
    *,
    least_gain: Callable[[Integers], Floats],
    fewest_events: int,
    most_cuts: int,
) -> Cells:
    """Cut `boxes` further, so that the ratio Σvalues/Σsizes differs most between the parts.

    A cut gains the increase of (Σvalues)²/Σsizes, for each column of `values`. It is made if one of
    these passes `least_gain`, a function of the rows in the box.
    """
    nodes, cuts = boxes.nodes.tolist(), boxes.cuts.tolist()
    queue: list[tuple[float, int, int, float, Integers]] = []
    columns = np.ascontiguousarray(points.T)

    def consider(node: int, orders: Integers) -> None:
        if orders.shape[1] >= 2 * fewest_events:
            units = least_gain(orders[0])
            gain, feature, cut = _best_cut(columns, orders, sizes, values, units, fewest_events)
            if gain > 1:
                heapq.heappush(queue, (-gain, node, feature, cut, orders))

    box = boxes.locate(points)
    for number, leaf in enumerate(boxes.leaves):
        rows = np.flatnonzero(box == number)
        consider(leaf, rows[np.argsort(columns[:, rows], axis=1)])
    for _ in range(most_cuts):
        if not queue:
            break
        _, node, feature, cuts[node], orders = heapq.heappop(queue)
        nodes[node][CHILD], nodes[node][FEATURE] = len(nodes), feature
        above = columns[feature][orders] >= cuts[node]
        for side in (~above, above):
            consider(len(nodes), orders[side].reshape(len(columns), -1))
            nodes.append([0, 0])
            cuts.append(0.0)
    table = np.array(nodes)
    return Cells(table, np.array(cuts), np.flatnonzero(table[:, CHILD] == 0))


@kernel
def _best_cut(
    columns: Floats, orders: Integers, sizes: Floats, values: Floats, units: Floats, fewest: int
) -> tuple[float, int, float]:
    """Row k of `orders` lists the box's events by feature k."""
    best, feature, cut = 0.0, 0, 0.0
    for j in range(len(units)):
        size = total = 0.0
        for row in orders[0]:
            size, total = size + sizes[row], total + values[row, j]
        for k in range(len(orders)):
            size_below = below = 0.0
            for i in range(orders.shape[1] - fewest):
                row = orders[k, i]
                size_below, below = size_below + sizes[row], below + values[row, j]
                spread = size_below * (size - size_below) / size * units[j]
                surplus = below - total * size_below / size
                # Of cuts that are equally good, rounding must not choose.
                if i + 1 >= fewest and spread > 0 and surplus**2 > best * spread * (1 + 1e-9):
                    low, high = columns[k, row], columns[k, orders[k, i + 1]]
                    if low < (low + high) / 2 < high:
                        best, feature, cut = surplus**2 / spread, k, (low + high) / 2
    return best, feature, cut
