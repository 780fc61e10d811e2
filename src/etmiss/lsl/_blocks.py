"""Events in compact blocks of equal size: the leaves of a k-d tree, laid out for vector code."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etmiss._jit import helper
from etmiss.lsl._inputs import Floats, Integers
from etmiss.lsl._vector import BLOCK, append_inside, larger, lowest_bit

# How many centres are searched at once.
GROUP = 8

Int32s = NDArray[np.int32]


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
    entries: Int32s  # (GROUP, room): bin of d² × BLOCK + place in the block
    blocks: Int32s  # (GROUP, blocks): those that the entries come from, in turn,
    ends: Int32s  # and where the entries of each end


def make_lists(events: int) -> Lists:
    sizes = (events + BLOCK, events // BLOCK + 2, events // BLOCK + 2)
    return Lists(np.empty(GROUP, np.int64), *(np.empty((GROUP, size), np.int32) for size in sizes))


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
def collect(blocks: Blocks, centres: Floats, reaches: Floats, bins: int, lists: Lists) -> None:
    """List the events within each centre's squared reach, with d² in `bins` bins and one more.

    The centres are close together, and share each block while it is in the fastest cache.
    One with a negative reach keeps the list that it has.
    """
    near, touched_by = _touched_blocks(blocks, centres, reaches)
    points, (counts, entries, sources, ends) = blocks.points, lists
    used, per_bin = np.zeros(GROUP, np.int64), np.empty(GROUP)
    for c in range(len(centres)):
        if reaches[c] >= 0:
            counts[c], per_bin[c] = 0, bins / reaches[c]
    for i in range(len(near)):
        block, waiting = near[i], touched_by[i]
        while waiting:
            c = lowest_bit(waiting)
            waiting &= waiting - 1
            end = c * entries.shape[1] + counts[c]
            found = append_inside(points, block, centres, c, reaches[c], per_bin[c], entries, end)
            counts[c] += found
            sources[c, used[c]], ends[c, used[c]] = block, counts[c]
            used[c] += found > 0


@helper
def _touched_blocks(blocks: Blocks, centres: Floats, reaches: Floats) -> tuple[Integers, Integers]:
    """The blocks near the group's box, and for each a bit for every centre that reaches its box."""
    low, high = blocks.low, blocks.high
    gaps, near = np.zeros(low.shape[1]), np.empty(low.shape[1], np.int64)
    for k in range(len(low)):
        first = last = centres[0, k]
        for c in range(len(centres)):
            first, last = min(first, centres[c, k]), max(last, centres[c, k])
        _add_gaps(low[k], high[k], first, last, gaps)
    count, widest = 0, 0.0
    for c in range(len(centres)):
        widest = max(widest, reaches[c])
    for block in range(len(gaps)):
        near[count] = block
        count += gaps[block] <= widest
    if len(centres) == 1:
        return near[:count], np.ones(count, np.int64)
    sides, each = np.empty((2, count)), np.zeros((len(centres), count))
    for k in range(len(low)):
        for i in range(count):
            sides[0, i], sides[1, i] = low[k, near[i]], high[k, near[i]]
        for c in range(len(centres)):
            _add_gaps(sides[0], sides[1], centres[c, k], centres[c, k], each[c])
    touched_by = np.zeros(count, np.int64)
    for c in range(len(centres)):
        reach = reaches[c]
        for i in range(count):
            touched_by[i] |= (each[c, i] <= reach) << c
    return near[:count], touched_by


@helper
def _add_gaps(low: Floats, high: Floats, first: float, last: float, gaps: Floats) -> None:
    for i in range(len(gaps)):
        gaps[i] += larger(larger(low[i] - last, first - high[i]), 0.0) ** 2
