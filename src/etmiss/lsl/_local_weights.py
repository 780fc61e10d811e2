"""What the weights of a simulated sample are like round each cell."""

from typing import NamedTuple

import numpy as np

from etmiss.lsl._cells import PARENT, START, STOP, Cells
from etmiss.lsl._inputs import Floats, Integers

_FEWEST_NEIGHBOURS = 32
# How well a neighbourhood must know its mean weight.
_PRECISION = 0.15


class LocalWeights(NamedTuple):
    """The weights round cell c are ``weights[start[c]:stop[c]]``."""

    weights: Floats
    start: Integers
    stop: Integers
    mean: Floats  # positive, whatever the signs of the weights
    mean_square: Floats


def local_weights(cells: Cells, weights: Floats) -> LocalWeights:
    """Give each cell the smallest node round it that has enough of the sample's events.

    `weights` has an entry for each event of the tree, 0 for those of other samples.
    """
    ordered = weights[cells.order]
    before = np.r_[0, np.cumsum(ordered != 0)]
    ordered = ordered[ordered != 0]
    start, stop = before[cells.nodes[:, START]], before[cells.nodes[:, STOP]]
    count = stop - start
    # Extended precision: the weights of one sample can span many orders of magnitude.
    running = np.cumsum(np.r_[0, ordered] ** [[1], [2]], axis=1, dtype=np.longdouble)
    mean, mean_square = (running[:, stop] - running[:, start]).astype(float) / np.maximum(count, 1)
    spread = mean_square / np.where(mean > 0, mean, np.nan) ** 2 - 1

    def smallest(enough: np.ndarray) -> Integers:
        nodes = cells.leaves.copy()
        while (small := np.flatnonzero(~enough[nodes] & (nodes > 0))).size:
            nodes[small] = cells.nodes[nodes[small], PARENT]
        return nodes

    precise = (count >= _FEWEST_NEIGHBOURS) & (spread < count * _PRECISION**2)
    # A few events can look precise by missing the rare heavy ones, so the usual spread counts too.
    usual = np.average(spread[smallest(precise)], weights=cells.sizes)
    nodes = smallest(precise & (usual < count * _PRECISION**2))
    return LocalWeights(ordered, start[nodes], stop[nodes], mean[nodes], mean_square[nodes])
