"""Events in compact blocks of equal size: the leaves of a k-d tree, laid out for vector code."""

from typing import NamedTuple

import numpy as np

from etmiss._jit import helper
from etmiss.lsl._inputs import Floats, Integers

BLOCK = 64


class Blocks(NamedTuple):
    """The last block is filled up with NaN, which lies in no sphere."""

    points: Floats  # (blocks, features, BLOCK)
    rows: Integers  # (blocks, BLOCK): where each event is in its sample, or -1
    low: Floats  # (features, blocks): the corners of each block's box
    high: Floats
    middle: Floats  # (features, blocks): the mean of each block


def make_blocks(points: Floats) -> Blocks:
    """Halve the events along their widest feature, again and again."""
    events, features = points.shape
    count = -(-events // BLOCK)
    columns = np.full((features, count * BLOCK), np.nan)
    columns[:, :events] = points.T
    rows = np.arange(count * BLOCK)
    size = BLOCK << (count - 1).bit_length()
    while size > BLOCK:
        whole = len(rows) // size * size
        _halve(columns, rows, 0, whole, size, size // 2)
        if len(rows) - whole > size // 2:
            _halve(columns, rows, whole, len(rows), len(rows) - whole, size // 2)
        size //= 2
    blocks = columns.reshape(features, count, BLOCK)
    return Blocks(
        np.ascontiguousarray(blocks.transpose(1, 0, 2)),
        np.where(rows < events, rows, -1).reshape(count, BLOCK),
        np.nanmin(blocks, axis=2),
        np.nanmax(blocks, axis=2),
        np.nanmean(blocks, axis=2),
    )


def _halve(columns: Floats, rows: Integers, start: int, stop: int, size: int, cut: int) -> None:
    """Partition each run of `size` events at its event number `cut`. NaN goes last."""
    nodes = columns[:, start:stop].reshape(len(columns), -1, size)
    widest = np.argmax(np.fmax.reduce(nodes, axis=2) - np.fmin.reduce(nodes, axis=2), axis=0)
    number = np.arange(len(widest))
    order = np.argpartition(nodes[widest, number], cut, axis=1) + size * number[:, None]
    for values in (*columns, rows):
        values[start:stop] = values[start:stop].take(order.ravel())


@helper
def squared_distances(columns: Floats, centre: Floats, out: Floats) -> None:
    """From `centre` to each of the points in `columns`, which is (features, points)."""
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(centre)):
        x = centre[k]
        for i in range(len(out)):
            out[i] += (columns[k, i] - x) ** 2


@helper
def squared_gaps(blocks: Blocks, centre: Floats, out: Floats) -> None:
    """From `centre` to the nearest point of each block's box."""
    low, high = blocks.low, blocks.high
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(centre)):
        x = centre[k]
        for i in range(len(out)):
            out[i] += max(max(low[k, i] - x, x - high[k, i]), 0.0) ** 2


@helper
def collect(
    points: Floats,
    weights: Floats,
    gaps: Floats,
    centre: Floats,
    reach: float,
    found: Floats,
    found_weights: Floats,
) -> int:
    """List the squared distances up to `reach`, and their weights unless `weights` is empty."""
    distances = np.empty(BLOCK)
    # An unsigned index spares the test for negative ones, and adding the comparison a branch.
    count = np.uint64(0)
    for block in range(len(gaps)):
        if gaps[block] > reach:
            continue
        x = centre[0]
        for i in range(BLOCK):
            distances[i] = (points[block, 0, i] - x) ** 2
        for k in range(1, len(centre)):
            x = centre[k]
            for i in range(BLOCK):
                distances[i] += (points[block, k, i] - x) ** 2
        if len(weights):
            for i in range(BLOCK):
                distance = distances[i]
                found[count] = distance
                found_weights[count] = weights[block, i]
                count += np.uint64(distance <= reach)
        else:
            for i in range(BLOCK):
                distance = distances[i]
                found[count] = distance
                count += np.uint64(distance <= reach)
    return int(np.int64(count))
