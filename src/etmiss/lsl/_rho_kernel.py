"""The exact ρ_max of each centre, without sorting its neighbours.

The squared distances are histogrammed. The counts at a bin's two edges bound ρ inside it, so only
the few bins that can hold the maximum are sorted and scanned event by event.
"""

from typing import NamedTuple

import numpy as np

from etmiss._jit import helper, kernel
from etmiss.lsl._blocks import BLOCK, Blocks, collect, squared_distances, squared_gaps
from etmiss.lsl._inputs import Floats, Integers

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
    """One sample's events round a centre: as a list, and added up below each bin edge."""

    distances: Floats
    weights: Floats  # empty where the events are all alike
    below: Integers
    positive: Floats
    negative: Floats
    next_slot: Integers
    ordered: Floats
    ordered_weights: Floats


def workspace(events: int, n_max: int, weighted: bool) -> Neighbours:
    """Room for one thread's neighbours. Only the part that is used takes up memory."""
    edges = min(max(n_max // 8, 16), 4096) + 2
    size, weights = events + 1, (events + 1) * weighted
    return Neighbours(
        np.empty(size),
        np.empty(weights),
        np.empty(edges, np.int64),
        np.zeros(edges),
        np.zeros(edges),
        np.empty(edges, np.int64),
        np.empty(size),
        np.empty(weights),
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
    gaps, middles = np.empty(len(reference.points)), np.empty(len(reference.points))
    data_gaps = np.empty(len(data.points))
    bounds = np.empty(len(near.below) - 1)
    reach = scan.diameter
    for row in range(len(centres)):
        centre = centres[row]
        squared_gaps(reference, centre, gaps)
        squared_distances(reference.middle, centre, middles)
        wanted, found = 1.05 * scan.n_max / BLOCK + 2, 0
        while found < scan.n_max:
            reach = _reach_of(middles, wanted, reach, scan.diameter)
            found = collect(
                reference.points, weights, gaps, centre, reach, near.distances, near.weights
            )
            wanted *= 1.25
        squared_gaps(data, centre, data_gaps)
        found_data = collect(
            data.points, weights[:0], data_gaps, centre, reach, near_data.distances, near.weights
        )
        per_bin = (len(bounds) - 1) / reach
        _histogram(near, found, per_bin)
        _histogram(near_data, found_data, per_bin)
        _bound_bins(near, near_data.below, scan, bounds)
        _sort_open_bins(near, found, per_bin, bounds)
        _sort_open_bins(near_data, found_data, per_bin, bounds)
        _scan_open_bins(near, near_data, scan, bounds, out[row])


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
def _histogram(near: Neighbours, found: int, per_bin: float) -> None:
    distances, weights = near.distances, near.weights
    below, positive, negative = near.below, near.positive, near.negative
    for edge in range(len(below)):
        below[edge] = 0
        positive[edge] = 0.0
        negative[edge] = 0.0
    if len(weights):
        for i in range(found):
            upper = np.uint32(np.int32(distances[i] * per_bin) + 1)
            below[upper] += 1
            positive[upper] += max(weights[i], 0.0)
            negative[upper] += min(weights[i], 0.0)
        for edge in range(1, len(below)):
            positive[edge] += positive[edge - 1]
            negative[edge] += negative[edge - 1]
    else:
        for i in range(found):
            below[np.uint32(np.int32(distances[i] * per_bin) + 1)] += 1
    for edge in range(1, len(below)):
        below[edge] += below[edge - 1]


@helper
def _bound_bins(near: Neighbours, data_below: Integers, scan: Scan, bounds: Floats) -> None:
    """Leave in `bounds` a value of 0 or more for the bins that can hold the maximum."""
    below, positive, negative = near.below, near.positive, near.negative
    if not len(near.weights):
        for edge in range(len(below)):
            positive[edge] = scan.weight * below[edge]
    reached = -1e300
    for i in range(len(bounds)):
        bounds[i] = -np.inf
        if below[i + 1] == below[i] or below[i + 1] < scan.n_min or below[i] >= scan.n_max:
            continue
        # ρ rises with N_D and falls with b. The centre is among the data, and is not counted.
        least = positive[i] + negative[i + 1]
        bounds[i] = (data_below[i + 1] - 1 - least) / np.sqrt(least) if least > 0 else np.inf
        last = positive[i + 1] + negative[i + 1]
        if below[i + 1] <= scan.n_max and last > 2 * scan.no_weight:
            reached = max(reached, (data_below[i] - 1 - last) / np.sqrt(last))
    for i in range(len(bounds)):
        bounds[i] -= reached - 1e-6 * (1 + abs(reached))


@helper
def _sort_open_bins(near: Neighbours, found: int, per_bin: float, bounds: Floats) -> None:
    """Put the events of the open bins where a sort of all events would put them."""
    distances, below, next_slot = near.distances, near.below, near.next_slot
    weights, ordered, ordered_weights = near.weights, near.ordered, near.ordered_weights
    for i in range(len(bounds)):
        next_slot[i] = below[i] if bounds[i] >= 0 else -1
    for event in range(found):
        index = np.uint32(np.int32(distances[event] * per_bin))
        slot = next_slot[index]
        if slot >= 0:
            ordered[slot] = distances[event]
            if len(weights):
                ordered_weights[slot] = weights[event]
            next_slot[index] = slot + 1
    for i in range(len(bounds)):
        if bounds[i] >= 0:
            _shell_sort(ordered, ordered_weights, below[i], below[i + 1])


@helper
def _shell_sort(keys: Floats, weights: Floats, start: int, stop: int) -> None:
    """Sort a range in place, and its weights with it. numba's own sorts allocate."""
    gap = stop - start
    while gap > 1:
        gap = (gap // 3) | 1 if gap > 16 else 1
        for i in range(start + gap, stop):
            j = i
            while j - gap >= start and keys[j - gap] > keys[j]:
                keys[j], keys[j - gap] = keys[j - gap], keys[j]
                if len(weights):
                    weights[j], weights[j - gap] = weights[j - gap], weights[j]
                j -= gap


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
