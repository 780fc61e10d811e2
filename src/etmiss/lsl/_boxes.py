"""Boxes that are cut where a quantity changes: a regression tree, grown best cut first."""

import heapq
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from etmiss._jit import helper, kernel
from etmiss.lsl._cells import CHILD, FEATURE, Cells
from etmiss.lsl._inputs import Floats, Integers

# The squared significance that a cut needs. The best of many cuts reaches about 10 by chance.
_LEAST_CHI2 = 16.0
_OUTSIDE, _BELOW, _ABOVE = range(3)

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
    paired: bool = False,
) -> Cells:
    """Cut `boxes` further, so that the ratio Σvalues/Σsizes differs most between the parts.

    A cut gains the increase of (Σvalues)²/Σsizes, for each column of `values`. It is made if one of
    these passes `least_gain`, a function of the rows in the box. If the two halves of the rows
    are `paired`, as two versions of each event, it must also stand out from their noise.
    """
    nodes, cuts = boxes.nodes.tolist(), boxes.cuts.tolist()
    queue: list[tuple[float, int, int, float, Integers]] = []
    columns, places = np.ascontiguousarray(points.T), np.zeros(len(points) * paired, np.int8)

    def consider(node: int, orders: Integers) -> None:
        if orders.shape[1] >= 2 * fewest_events:
            units = least_gain(orders[0])
            gain, feature, cut = _best_cut(
                columns, orders, sizes, values, units, fewest_events, places
            )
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
    columns: Floats,
    orders: Integers,
    sizes: Floats,
    values: Floats,
    units: Floats,
    fewest: int,
    places: NDArray[np.int8],
) -> tuple[float, int, float]:
    """Row k of `orders` lists the box's events by feature k. `places` is room for paired rows."""
    best, feature, cut = 0.0, 0, 0.0
    for j in range(len(units)):
        value = values[:, j]
        size = total = 0.0
        for row in orders[0]:
            size, total = size + sizes[row], total + value[row]
        for k in range(len(orders)):
            size_below = below = 0.0
            # The variances of the sums below and above the cut, and their covariance.
            noise_below = noise_above = shared = 0.0
            for row in orders[k, : len(places)]:
                noise_above += value[row] * (value[row] + 2 * _partner(value, places, row, _ABOVE))
                places[row] = _ABOVE
            for i in range(orders.shape[1] - fewest):
                row = orders[k, i]
                size_below, below = size_below + sizes[row], below + value[row]
                if len(places):
                    under = value[row] * _partner(value, places, row, _BELOW)
                    over = value[row] * _partner(value, places, row, _ABOVE)
                    noise_below += value[row] ** 2 + 2 * under
                    noise_above -= value[row] ** 2 + 2 * over
                    shared, places[row] = shared + over - under, _BELOW
                f = size_below / size
                spread, surplus = size * f * (1 - f) * units[j], below - f * total
                # Of cuts that are equally good, rounding must not choose.
                if i + 1 >= fewest and spread > 0 and surplus**2 > best * spread * (1 + 1e-9):
                    noise = (
                        (1 - f) ** 2 * noise_below + f**2 * noise_above - 2 * f * (1 - f) * shared
                    )
                    low, high = columns[k, row], columns[k, orders[k, i + 1]]
                    if low < (low + high) / 2 < high and surplus**2 > _LEAST_CHI2 * noise:
                        best, feature, cut = surplus**2 / spread, k, (low + high) / 2
            for row in orders[k, : len(places)]:
                places[row] = _OUTSIDE
    return best, feature, cut


@helper
def _partner(value: Floats, places: NDArray[np.int8], row: int, place: int) -> float:
    """The value of the same event's other version if that is at `place`, and otherwise 0."""
    half = len(places) // 2
    other = row + half if row < half else row - half
    return float(value[other]) if places[other] == place else 0.0
