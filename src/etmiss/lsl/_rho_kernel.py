"""The exact ρ_max of each centre, without sorting its neighbours.

The squared distances are histogrammed. The counts at a bin's two edges bound ρ inside it, so only
the few bins that can hold the maximum are sorted and scanned event by event.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etmiss._jit import helper, kernel
from etmiss.lsl._blocks import GROUP, Blocks, Lists, collect, make_lists, squared_distances
from etmiss.lsl._inputs import Floats, Integers
from etmiss.lsl._vector import BLOCK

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
    below: Integers
    positive: Floats
    negative: Floats
    latest: NDArray[np.int32]  # the events of a bin form a chain: its last one,
    previous: NDArray[np.int32]  # and for each the one before
    ordered: Floats
    ordered_weights: Floats


def workspace(events: int, n_max: int, weighted: bool) -> Neighbours:
    """Room for one thread's neighbours. Only the part that is used takes up memory."""
    edges = min(max(n_max // 4, 16), 8192) + 2
    return Neighbours(
        make_lists(events, weighted),
        np.empty(edges, np.int64),
        np.zeros(edges),
        np.zeros(edges),
        np.empty(edges, np.int32),
        np.empty(events, np.int32),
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
    middles, reaches = np.empty(len(reference.points)), np.empty(GROUP)
    bounds = np.empty(len(near.below) - 1)
    reach = scan.diameter
    for start in range(0, len(centres), GROUP):
        group = centres[start : start + GROUP]
        wanted, fewest = 1.07 * scan.n_max / BLOCK + 4, 0
        while fewest < scan.n_max:
            for c in range(len(group)):
                squared_distances(reference.middle, group[c], middles)
                reaches[c] = reach = _reach_of(middles, wanted, reach, scan.diameter)
            collect(reference, weights, group, reaches, near.lists)
            wanted, fewest = 1.25 * wanted, scan.n_max
            for c in range(len(group)):
                fewest = min(fewest, near.lists.counts[c])
        collect(data, weights[:0], group, reaches, near_data.lists)
        for c in range(len(group)):
            per_bin = (len(bounds) - 1) / reaches[c]
            _histogram(near, c, per_bin)
            _histogram(near_data, c, per_bin)
            _bound_bins(near, near_data.below, scan, bounds)
            _sort_open_bins(near, c, bounds)
            _sort_open_bins(near_data, c, bounds)
            _scan_open_bins(near, near_data, scan, bounds, out[start + c])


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
def _histogram(near: Neighbours, c: int, per_bin: float) -> None:
    distances, weights = near.lists.distances[c], near.lists.weights[c]
    found, latest, previous = near.lists.counts[c], near.latest, near.previous
    below, positive, negative = near.below, near.positive, near.negative
    # Until its chain is made, an event's link holds the upper edge of its bin.
    for i in range(found):
        previous[i] = np.int32(distances[i] * per_bin) + 1
    if len(weights):
        for edge in range(len(below)):
            positive[edge] = negative[edge] = 0.0
        for i in range(found):
            positive[np.uint32(previous[i])] += max(weights[i], 0.0)
            negative[np.uint32(previous[i])] += min(weights[i], 0.0)
        for edge in range(1, len(below)):
            positive[edge] += positive[edge - 1]
            negative[edge] += negative[edge - 1]
    for edge in range(len(below)):
        below[edge] = 0
    for i in range(found):
        upper = np.uint32(previous[i])
        below[upper] += 1
        previous[i], latest[upper] = latest[upper], i
    total = 0
    for edge in range(len(below)):
        total += below[edge]
        below[edge] = total


@helper
def _bound_bins(near: Neighbours, data_below: Integers, scan: Scan, bounds: Floats) -> None:
    """Leave in `bounds` a value of 0 or more for the bins that can hold the maximum."""
    below, positive, negative = near.below, near.positive, near.negative
    if not len(near.ordered_weights):
        for edge in range(len(below)):
            positive[edge] = scan.weight * below[edge]
    # ρ rises with N_D and falls with b. The centre is among the data, and is not counted.
    # Each loop is free of branches, so that it runs on several bins at once.
    for i in range(len(bounds)):
        b = positive[i + 1] + negative[i + 1]
        real = (below[i] < below[i + 1]) & (scan.n_min <= below[i + 1])
        real &= (below[i + 1] <= scan.n_max) & (b > 2 * scan.no_weight)
        rho = (data_below[i] - 1 - b) / np.sqrt(b)
        bounds[i] = rho if real else -np.inf
    reached = -1e300
    for i in range(len(bounds)):
        reached = max(reached, bounds[i])
    reached -= 1e-6 * (1 + abs(reached))
    for i in range(len(bounds)):
        b = max(positive[i] + negative[i + 1], 1e-300)
        real = (below[i] < below[i + 1]) & (scan.n_min <= below[i + 1]) & (below[i] < scan.n_max)
        margin = (data_below[i + 1] - 1 - b) / np.sqrt(b) - reached
        bounds[i] = margin if real else -1.0


@helper
def _sort_open_bins(near: Neighbours, c: int, bounds: Floats) -> None:
    """Put the events of the open bins where a sort of all events would put them."""
    distances, weights = near.lists.distances[c], near.lists.weights[c]
    below, latest, previous = near.below, near.latest, near.previous
    ordered, ordered_weights = near.ordered, near.ordered_weights
    for i in range(len(bounds)):
        if bounds[i] >= 0:
            event = latest[i + 1]
            for slot in range(below[i], below[i + 1]):
                ordered[slot] = distances[event]
                if len(weights):
                    ordered_weights[slot] = weights[event]
                event = previous[event]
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
    near: Neighbours, near_data: Neighbours, scan: Scan, bounds: Floats, out: Floats
) -> None:
    ordered, data, weights = near.ordered, near_data.ordered, near.ordered_weights
    below, data_below = near.below, near_data.below
    out[0], out[1], out[2], out[3], out[4] = -np.inf, 0.0, np.nan, 0.0, 0.0
    to_beat = -np.inf
    for i in range(len(bounds)):
        if bounds[i] < 0:
            continue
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
