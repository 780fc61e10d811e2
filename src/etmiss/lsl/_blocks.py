"""Events in compact blocks of equal size: the leaves of a k-d tree, laid out for vector code."""

from typing import NamedTuple

import numpy as np

from etmiss._jit import helper
from etmiss.lsl._inputs import Floats, Integers
from etmiss.lsl._vector import BLOCK, append, inside, lowest_bit

# How many centres are searched at once.
GROUP = 8


class Blocks(NamedTuple):
    """The last block is filled up with NaN, which lies in no sphere."""

    points: Floats  # (blocks, features, BLOCK)
    rows: Integers  # (blocks, BLOCK): where each event is in its sample, or -1
    low: Floats  # (features, blocks): the corners of each block's box
    high: Floats
    middle: Floats  # (features, blocks): the mean of each block


class Lists(NamedTuple):
    """The events near each centre of a group. Only the part that is used takes up memory."""

    counts: Integers
    distances: Floats  # (GROUP, room), squared
    weights: Floats  # with no room where the events are all alike


def make_lists(events: int, weighted: bool) -> Lists:
    room = events + BLOCK
    return Lists(
        np.empty(GROUP, np.int64), np.empty((GROUP, room)), np.empty((GROUP, room * weighted))
    )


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
        _on_cache_lines(blocks.transpose(1, 0, 2)),
        np.where(rows < events, rows, -1).reshape(count, BLOCK),
        np.nanmin(blocks, axis=2),
        np.nanmax(blocks, axis=2),
        np.nanmean(blocks, axis=2),
    )


def _on_cache_lines(values: Floats) -> Floats:
    """A copy that starts at a multiple of 64 bytes, so that no vector load spans two lines."""
    room = np.empty(values.size + 8)
    start = -room.ctypes.data % 64 // 8
    copy = room[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy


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
def collect(
    blocks: Blocks, weights: Floats, centres: Floats, reaches: Floats, lists: Lists
) -> None:
    """List the events within each centre's squared reach, and their weights if there are any.

    The centres are close together, and share each block while it is in the fastest cache.
    """
    points, low, high = blocks.points, blocks.low, blocks.high
    counts, found, found_weights = lists
    gaps, touched_by = np.empty(len(points)), np.empty(len(points), np.int64)
    for block in range(len(points)):
        touched_by[block] = 0
    for c in range(len(centres)):
        counts[c], reach = 0, reaches[c]
        for block in range(len(points)):
            gaps[block] = 0.0
        for k in range(len(low)):
            x = centres[c, k]
            for block in range(len(points)):
                gaps[block] += max(max(low[k, block] - x, x - high[k, block]), 0.0) ** 2
        for block in range(len(points)):
            touched_by[block] |= (gaps[block] <= reach) << c
    distances = np.empty(BLOCK)
    for block in range(len(points)):
        waiting = touched_by[block]
        while waiting:
            c = lowest_bit(waiting)
            waiting &= waiting - 1
            bits = inside(points, block, centres, c, reaches[c], distances)
            end = c * found.shape[1] + counts[c]
            if len(weights):
                append(found_weights, end, weights, block, bits)
            counts[c] += append(found, end, distances, 0, bits)
