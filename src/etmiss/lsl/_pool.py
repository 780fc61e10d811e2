"""The data and the simulated events together, counted in small cells."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from etmiss.lsl._cells import Cells, fine_cells
from etmiss.lsl._inputs import Floats, Integers, Sample
from etmiss.lsl._local_weights import local_weights, weight_boxes
from etmiss.lsl._scaling import SearchSpace

_MOST_CELLS = 16_384


class Pool:
    """`simulated` is the reference, and then the null sample if there is one.

    No cell straddles a bin of the fit, or a change in the weights. Each attribute is by cell.

    Attributes
    ----------
    positions, bins
        Its centre of mass in the scaled features, and its bin of the fit.
    events, data, reference
        All its events, its data events, and its reference weight.
    relabelled, local_weights
        The events whose labels the toys draw, and the weights that these then get.
    expected, variance
        The background, and the variance of the excess. Neither uses which events are data.
    """

    def __init__(
        self, data: Floats, simulated: Sequence[Sample], space: SearchSpace, bins: Cells
    ) -> None:
        simulated = [sample[sample.weights != 0] for sample in simulated]
        points = np.vstack([data, *(sample.points for sample in simulated)])
        ends = np.cumsum([len(data), *map(len, simulated)])
        rows = [slice(*pair) for pair in itertools.pairwise(ends)]
        bin_of, *boxes = (each.locate(points) for each in (bins, *map(weight_boxes, simulated)))
        self._space, scaled = space, space(points)
        self._fine = fine_cells(scaled, min(len(points), _MOST_CELLS), space.resolution / 2)
        fine = self._fine.locate(scaled)
        cell, example = _intersection([fine, bin_of, *boxes])
        self._first_parts = np.unique(fine[example], return_index=True)[1]

        self.events, self.bins = np.bincount(cell), bin_of[example]
        self.positions = np.column_stack([np.bincount(cell, x) / self.events for x in scaled.T])
        self.data = np.bincount(cell[: len(data)], minlength=len(example))
        self.reference: Any = np.bincount(cell[rows[0]], simulated[0].weights, len(example))
        counts = [np.bincount(cell[own], minlength=len(example)) for own in rows]
        weights = [
            local_weights(sample.weights, box[own], box[example])
            for sample, box, own in zip(simulated, boxes, rows, strict=True)
        ]
        self.relabelled, self.local_weights = self.data + counts[-1], weights[-1]
        expected = self.relabelled * weights[-1].mean / (1 + weights[-1].mean)
        if len(simulated) > 1:
            expected = (expected + counts[0] * weights[0].mean) / 2
        self.expected = np.maximum(expected, 1e-30)
        self.variance = self.expected * (1 + weights[0].mean_square / weights[0].mean)

    def weight_of(self, sample: Sample) -> Floats:
        """Of any sample, by cell. A cell that was divided has it all in its first part."""
        total = np.zeros(len(self.events))
        total[self._first_parts] = self._fine.total(self._space(sample.points), sample.weights)
        return total


def _intersection(partitions: list[Integers]) -> tuple[Integers, Integers]:
    """Number the cells that several partitions make together, and give one event of each."""
    cell = partitions[0]
    for part in partitions[1:]:
        if part.any():
            cell = np.unique(cell * (part.max() + 1) + part, return_inverse=True)[1]
    example = np.empty(cell.max() + 1, np.int64)
    example[cell] = np.arange(len(cell))
    return cell, example
