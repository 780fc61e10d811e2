"""The exact ρ_max of each centre, without sorting its neighbours.

The squared distances are histogrammed. The counts at a bin's two edges bound ρ inside it, so only
the few bins that can hold the maximum are sorted and scanned event by event.
"""

from typing import NamedTuple

import numpy as np

from etmiss._jit import helper, kernel
from etmiss.lsl._blocks import GROUP, Blocks, Int32s, Lists, collect, make_lists, squared_distances
from etmiss.lsl._inputs import Floats, Integers
from etmiss.lsl._vector import BLOCK, LANE_BITS, in_range, larger, lowest_bit

# Values of ρ that differ by less are tied, and the smaller sphere wins.
RHO_TIE = 1e-12


class Scan(NamedTuple):
    """What is the same for every centre."""

    n_min: int
    n_max: int
    weight: float  # of every reference event, where they are all alike
    no_weight: float  # a sum of weights up to this is a rounded zero
    tie: float  # squared distances within this factor are equal
    diameter: float  # squared, of all events


class Neighbours(NamedTuple):
    """One sample's events round a group of centres, and one centre's sums below each edge."""

    lists: Lists
    below: Int32s
    positive: Floats
    negative: Floats
    filled: Int32s  # how far each open bin's part of `ordered` is filled
    ordered: Floats
    ordered_weights: Floats


def workspace(events: int, n_max: int, weighted: bool) -> Neighbours:
    """Room for one thread's neighbours. Only the part that is used takes up memory."""
    edges = int(40 * np.sqrt(n_max)) + 2
    return Neighbours(
        make_lists(events),
        np.empty(edges, np.int32),
        np.zeros(edges),
        np.zeros(edges),
        np.empty(edges, np.int32),
        np.empty(events),
        np.empty(events * weighted),
    )


@kernel
def best_spheres(
    centres: Floats,
    data: Blocks,
    reference: Blocks,
    weights: Floats,
    scan: Scan,
    near_data: Neighbours,
    near: Neighbours,
    out: Floats,
) -> None:
    """Fill `out` with ρ_max, N_B, r², N_D and b of each centre."""
    # A few hundred blocks within reach tell well enough how far it has to be.
    stride = scan.n_max // (256 * BLOCK) + 1
    landmarks = reference.middle[:, ::stride].copy()
    bins = len(near.below) - 2
    is_open, room = np.zeros(bins + 2 * BLOCK, np.int32), np.empty(bins + 1, np.int64)
    reaches, wanted = np.full(GROUP, scan.diameter), 1.1 * scan.n_max / (BLOCK * stride) + 4
    for start in range(0, len(centres), GROUP):
        group = centres[start : start + GROUP]
        wanted = _collect_enough(reference, landmarks, group, wanted, scan, reaches, near)
        collect(data, group, reaches, bins, near_data.lists)
        for c in range(len(group)):
            _histogram(near, c, weights)
            _histogram(near_data, c, weights[:0])
            opened = _open_bins(near, near_data.below, scan, is_open, room)
            _sort_open_bins(near, c, reference.points, weights, group[c], is_open, opened)
            _sort_open_bins(near_data, c, data.points, weights[:0], group[c], is_open, opened)
            _scan_open_bins(near, near_data, scan, opened, out[start + c])


@helper
def _collect_enough(
    reference: Blocks,
    landmarks: Floats,
    group: Floats,
    wanted: float,
    scan: Scan,
    reaches: Floats,
    near: Neighbours,
) -> float:
    """List at least n_max events for each centre, starting with `wanted` landmarks in reach.

    Returns the number to start the next group with, which keeps second tries rare.
    """
    distances, trying = np.empty(landmarks.shape[1]), np.empty(len(group))
    counts, short, tries = near.lists.counts, len(group), 0
    while short:
        for c in range(len(group)):
            trying[c] = -1.0
            if tries == 0 or counts[c] < scan.n_max:
                squared_distances(landmarks, group[c], distances)
                more = wanted * 1.2**tries
                trying[c] = reaches[c] = _reach_of(distances, more, reaches[c], scan.diameter)
        collect(reference, group, trying, len(near.below) - 2, near.lists)
        short, tries = 0, tries + 1
        for c in range(len(group)):
            short += counts[c] < scan.n_max
    return max(wanted * (0.995 if tries == 1 else 1.04), 1.0)


@helper
def _reach_of(middles: Floats, wanted: float, guess: float, diameter: float) -> float:
    """A squared radius that holds the middles of `wanted` blocks, or of a few more."""
    low, high, guess = 0.0, diameter, max(guess, 1e-30 * diameter)
    for _ in range(40):
        inside = 0
        for i in range(len(middles)):
            inside += middles[i] <= guess
        if inside < wanted:
            low = guess
        else:
            high = guess
            if inside < 1.05 * wanted + 1:
                break
        if high < 1.01 * low:
            break
        guess = min(1.3 * low, (low + high) / 2) if low > 0 else 0.3 * high
        if guess < 0.25 * high and low > 0:
            guess = np.sqrt(np.sqrt(low * high) * guess)
    # An odd factor keeps the bin edges away from the distances between events on a grid.
    return high * 1.000123456789


@helper
def _histogram(near: Neighbours, c: int, weights: Floats) -> None:
    entries, sources, ends = near.lists.entries[c], near.lists.blocks[c], near.lists.ends[c]
    below, positive, negative = near.below, near.positive, near.negative
    found = near.lists.counts[c]
    if len(weights):
        for edge in range(len(below)):
            positive[edge] = negative[edge] = 0.0
        source = start = 0
        while start < found:
            block = np.uint64(sources[source])
            for i in range(start, ends[source]):
                entry = np.uint32(entries[np.uint64(i)])
                upper, weight = (entry >> LANE_BITS) + 1, weights[block, entry & (BLOCK - 1)]
                positive[upper] += larger(weight, 0.0)
                negative[upper] -= larger(-weight, 0.0)
            source, start = source + 1, ends[source]
        for edge in range(1, len(below)):
            positive[edge] += positive[edge - 1]
            negative[edge] += negative[edge - 1]
    for edge in range(len(below)):
        below[edge] = 0
    for i in range(found):
        below[np.uint64((entries[i] >> LANE_BITS) + 1)] += 1
    total = 0
    for edge in range(len(below)):
        total += below[edge]
        below[edge] = total


@helper
def _open_bins(
    near: Neighbours, data_below: Int32s, scan: Scan, is_open: Int32s, room: Integers
) -> Integers:
    """Mark the bins that can hold the maximum, and list them."""
    below, positive, negative = near.below, near.positive, near.negative
    bins = len(below) - 1
    if not len(near.ordered_weights):
        for edge in range(len(below)):
            positive[edge] = scan.weight * below[edge]
    # ρ rises with N_D and falls with b, and so does ρ|ρ|, which needs no root. The centre is among
    # the data, and is not counted. The loops are free of branches, to run on several bins at once.
    best = -1e300
    for i in range(bins):
        b = positive[i + 1] + negative[i + 1]
        real = (below[i] < below[i + 1]) & (scan.n_min <= below[i + 1])
        real &= (below[i + 1] <= scan.n_max) & (b > 2 * scan.no_weight)
        excess = data_below[i] - 1 - b
        best = larger(best, excess * abs(excess) / b if real else -1e300)
    best -= 1e-6 * (1 + abs(best))
    for i in range(bins):
        b = max(positive[i] + negative[i + 1], 1e-300)
        real = (below[i] < below[i + 1]) & (scan.n_min <= below[i + 1]) & (below[i] < scan.n_max)
        excess = data_below[i + 1] - 1 - b
        is_open[i] = real & (excess * abs(excess) >= best * b)
    count = 0
    for start in range(0, bins, BLOCK):
        waiting = in_range(is_open, start, 1, 2)
        while waiting:
            room[count] = start + lowest_bit(waiting)
            waiting &= waiting - 1
            count += 1
    return room[:count]


@helper
def _sort_open_bins(
    near: Neighbours,
    c: int,
    points: Floats,
    weights: Floats,
    centre: Floats,
    is_open: Int32s,
    opened: Integers,
) -> None:
    """Put the events of the open bins where a sort of all events would put them."""
    if not len(opened):
        return
    entries, sources, ends = near.lists.entries[c], near.lists.blocks[c], near.lists.ends[c]
    below, filled, found = near.below, near.filled, near.lists.counts[c]
    ordered, ordered_weights = near.ordered, near.ordered_weights
    for i in opened:
        filled[i] = below[i]
    low, high, source = opened[0] << LANE_BITS, (opened[-1] + 1) << LANE_BITS, 0
    for start in range(0, found, BLOCK):
        waiting = in_range(entries, start, low, high)
        while waiting:
            entry = start + lowest_bit(waiting)
            waiting &= waiting - 1
            i = np.uint64(entries[np.uint64(entry)] >> LANE_BITS)
            if entry < found and is_open[i]:
                while ends[source] <= entry:
                    source += 1
                block, place = sources[source], entries[entry] & (BLOCK - 1)
                distance = 0.0
                for k in range(len(centre)):
                    distance += (points[block, k, place] - centre[k]) ** 2
                ordered[filled[i]] = distance
                if len(weights):
                    ordered_weights[filled[i]] = weights[block, place]
                filled[i] += 1
    for i in opened:
        _shell_sort(ordered, ordered_weights, below[i], below[i + 1])


@helper
def _shell_sort(keys: Floats, weights: Floats, start: int, stop: int) -> None:
    """Sort a range in place, and its weights with it. numba's own sorts allocate."""
    gap = stop - start
    while gap > 1:
        gap = (gap // 3) | 1 if gap > 16 else 1
        for i in range(start + gap, stop):
            key, weight = keys[i], weights[i] if len(weights) else 0.0
            j = i
            while j - gap >= start and keys[np.uint64(j - gap)] > key:
                keys[np.uint64(j)] = keys[np.uint64(j - gap)]
                if len(weights):
                    weights[j] = weights[j - gap]
                j -= gap
            keys[j] = key
            if len(weights):
                weights[j] = weight


@helper
def _scan_open_bins(
    near: Neighbours, near_data: Neighbours, scan: Scan, opened: Integers, out: Floats
) -> None:
    ordered, data, weights = near.ordered, near_data.ordered, near.ordered_weights
    below, data_below = near.below, near_data.below
    out[0], out[1], out[2], out[3], out[4] = -np.inf, 0.0, np.nan, 0.0, 0.0
    to_beat = -np.inf
    for i in opened:
        count, n_data = below[i], data_below[i]
        b = near.positive[i] + near.negative[i]
        while count < min(below[i + 1], scan.n_max):
            n_b, radius = max(count + 1, scan.n_min), ordered[count]
            while count < below[i + 1] and ordered[count] <= radius * scan.tie:
                b = b + weights[count] if len(weights) else scan.weight * (count + 1)
                count += 1
            while n_data < data_below[i + 1] and data[n_data] <= radius * scan.tie:
                n_data += 1
            if count >= scan.n_min and b > scan.no_weight:
                rho = (n_data - 1 - b) / np.sqrt(b)
                if rho > to_beat:
                    out[0], out[1], out[2], out[3], out[4] = rho, n_b, radius, n_data - 1, b
                    to_beat = rho + RHO_TIE * (1 + abs(rho))
