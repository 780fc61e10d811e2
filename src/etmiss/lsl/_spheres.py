"""The spheres that a search tries: at each radius, enough of them to cover the events evenly.

A sphere has a soft edge: a cell at the distance d counts h = 1 − d²/r². Like the cells, the spheres
don't depend on which events are data, so one set serves the observation and all its toys.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from etmiss._jit import kernel
from etmiss.errors import InputError
from etmiss.lsl._blocks import Blocks, Lists, collect, make_blocks, make_lists
from etmiss.lsl._inputs import Floats, Integers
from etmiss.lsl._vector import BLOCK, LANE_BITS

RADIUS_STEP = 2**0.5
# A cell becomes a centre unless the h of earlier spheres add up to this much there.
COVER = 3.0
_MOST_MEMBERS_PER_CELL = 128
_HEIGHT_STEPS = 2**24 - 1
# Radii are in units of √features. Below the second, the prior falls in proportion to the radius.
# The odd factor keeps the radii away from the distances between events on a grid.
_LARGEST_RADIUS, _USUAL_RADIUS = 4 * 1.0123, 0.25
_SHARE_BY_EVENTS = 0.25


@dataclass(frozen=True)
class Spheres:
    centres: Floats
    radii: Floats
    log_prior: Floats
    members: csr_array  # (spheres, cells): h


def make_spheres(
    positions: Floats, sizes: Integers, smallest_radius: float, n_min: int, n_max: int
) -> Spheres:
    """The spheres with `n_min` to `n_max` events, among cells at `positions` with `sizes` events.

    Each radius has a share of the prior, split mostly evenly among its spheres. So a sparse tail,
    which few spheres cover, doesn't pay for the many small spheres that would fit into the bulk.
    """
    rows, radii, priors, members, lengths = [], [], [], [], []
    for radius, centres, cells, heights, starts in _levels(positions, smallest_radius):
        events = np.add.reduceat(sizes[cells], starts[:-1])
        keep = (n_min <= events) & (events <= n_max)
        prior = (1 - _SHARE_BY_EVENTS) / len(centres) + _SHARE_BY_EVENTS * events / events.sum()
        prior *= min(radius, _USUAL_RADIUS * np.sqrt(positions.shape[1]))
        kept = np.repeat(keep, np.diff(starts))
        rows.append(centres[keep])
        radii.append(np.full(keep.sum(), radius))
        priors.append(prior[keep])
        members.append((heights[kept], cells[kept]))
        lengths.append(np.diff(starts)[keep])
    prior = np.concatenate(priors)
    if not prior.size:
        raise InputError(f"no sphere holds from n_min={n_min} to {n_max} events: widen that range")
    heights, cells = (np.concatenate(part) for part in zip(*members, strict=True))
    starts = np.r_[0, np.cumsum(np.concatenate(lengths))].astype(np.int32)
    return Spheres(
        positions[np.concatenate(rows)],
        np.concatenate(radii),
        np.log(prior / prior.sum()),
        csr_array((heights, cells, starts), shape=(len(prior), len(positions))),
    )


def _levels(
    positions: Floats, smallest_radius: float
) -> Iterator[tuple[float, Integers, NDArray[np.int32], NDArray[np.float32], Integers]]:
    count, features = positions.shape
    blocks, lists = make_blocks(positions), make_lists(count)
    candidates = np.random.default_rng(0).permutation(count)
    room = count * _MOST_MEMBERS_PER_CELL
    cells, heights = np.empty(room, np.int32), np.empty(room, np.float32)
    radius = _LARGEST_RADIUS * np.sqrt(features)
    while radius >= smallest_radius:
        centres, starts = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
        made = _cover(
            positions,
            blocks,
            lists,
            candidates,
            radius,
            centres,
            starts,
            cells,
            heights,
        )
        used = starts[made]
        yield radius, centres[:made], cells[:used], heights[:used], starts[: made + 1]
        if used < 1.5 * made:
            return
        radius /= RADIUS_STEP


@kernel
def _cover(
    positions: Floats,
    blocks: Blocks,
    lists: Lists,
    candidates: Integers,
    radius: float,
    centres: Integers,
    starts: Integers,
    cells: NDArray[np.int32],
    heights: NDArray[np.float32],
) -> int:
    """Fill in the spheres of one radius, and count them."""
    covered, reach = np.zeros(len(positions)), np.full(1, radius**2)
    rows, entries, sources, ends = blocks.rows, lists.entries[0], lists.blocks[0], lists.ends[0]
    made = used = 0
    for centre in candidates:
        # As the room runs out, the rest is covered more thinly.
        if covered[centre] >= COVER * min(1.0, 2 - 2 * used / len(cells)):
            continue
        collect(blocks, positions[centre : centre + 1], reach, _HEIGHT_STEPS, lists)
        if used + lists.counts[0] > len(cells):
            continue
        source = 0
        for i in range(lists.counts[0]):
            source += i == ends[source]
            cell = rows[sources[source], entries[i] & (BLOCK - 1)]
            cells[used], heights[used] = cell, 1 - (entries[i] >> LANE_BITS) / (_HEIGHT_STEPS + 1)
            covered[cell] += heights[used]
            used += 1
        centres[made] = centre
        made += 1
        starts[made] = used
    return made
