"""One data set against the background: its statistic, and toys of it."""

import functools
import math
import zlib
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from etmiss._parallel import ordered_map, thread_map
from etmiss.errors import InputError
from etmiss.lsl._background import Background, Simulation
from etmiss.lsl._cells import fine_cells
from etmiss.lsl._inputs import Floats, Integers, Sample
from etmiss.lsl._local_weights import LocalWeights, local_weights, weight_boxes
from etmiss.lsl._nuisances import LinearFit, fit_nuisances
from etmiss.lsl._relabel import BATCH, Counts, fix_total, relabel
from etmiss.lsl._scaling import SearchSpace
from etmiss.lsl._spheres import make_spheres
from etmiss.lsl._statistic import Table, average_ratio
from etmiss.lsl._variations import morphed

MAX_TOYS = 10_000_000
_MOST_CELLS = 16_384
# A sphere that holds nearly all that a nuisance parameter can change tells nothing.
_LEAST_VARIANCE_LEFT = 0.2


@dataclass(frozen=True)
class ToyModel:
    """All that a worker needs. Its size doesn't grow with the number of toys."""

    sizes: Integers  # the events of each cell that are relabelled
    local: LocalWeights
    total: int | None  # the data events of every toy, if the normalisation is free
    fixed_reference: Floats | None  # by cell, if a null sample is relabelled in its place
    refit: LinearFit
    table: Table
    deficits: bool

    def judge(self, counts: Counts, centres: Floats) -> tuple[Floats, Floats]:
        """The statistic of each toy, and the first toy's term of each sphere."""
        self.refit.apply(counts, centres)
        statistics, terms = np.empty(BATCH), np.empty(len(self.table.unit))
        average_ratio(self.table, counts, self.deficits, statistics, terms)
        return statistics, terms

    def batches(self, seed: int, numbers: Integers) -> Floats:
        counts = np.empty((len(self.sizes), 2, BATCH), np.float32)
        cell_of = np.repeat(np.arange(len(self.sizes)), self.sizes)
        # Channels with one seed get independent labels, as combining them needs.
        channel = zlib.crc32(self.table.starts.tobytes(), zlib.crc32(self.sizes.tobytes()))
        statistics = []
        for number in numbers:
            keys = np.random.SeedSequence([seed, number, channel]).generate_state(2, np.uint64)
            relabel(self.sizes, self.local, keys[0], counts)
            if self.total is not None:
                fix_total(self.sizes, cell_of, self.local, self.total, keys[1], counts)
            if self.fixed_reference is not None:
                counts[:, 1] = self.fixed_reference[:, None]
            statistics.append(self.judge(counts, self.refit.draw_centres([seed, number]))[0])
        return np.concatenate(statistics)

    def run(self, toys: int, seed: int, workers: int | None, executor: Executor | None) -> Floats:
        """Toy i depends on the seed and on i alone, however the batches are shared out."""
        count = math.ceil(toys / BATCH)
        tasks = np.array_split(np.arange(count), min(count, 2 * math.isqrt(count)))
        work = functools.partial(self.batches, seed)
        parts = (
            thread_map(work, tasks, workers)
            if executor is None
            else ordered_map(work, tasks, executor)
        )
        return np.concatenate(list(parts))[:toys]


class Experiment:
    """The fit, the spheres and the statistic of `data`, which is in its canonical order."""

    def __init__(self, data: Floats, background: Background) -> None:
        simulations = [background.reference, *filter(None, [background.null])]
        pool = np.vstack([data, *(simulation.sample.points for simulation in simulations)])
        self.space = SearchSpace(background.scaling, pool, background.features)
        self.fit = fit_nuisances(data, background)
        total = len(data) if background.normalisation == np.inf else None
        fitted = [self._fitted(simulation, total) for simulation in simulations]
        self.reference = replace(background.reference, sample=fitted[0], morphs=())
        fitted = [sample[sample.weights != 0] for sample in fitted]

        # The rows of each sample in the pool, and the box of each event in each partition.
        pool = np.vstack([data, *(sample.points for sample in fitted)])
        data_rows, *rows = np.split(
            np.arange(len(pool)), np.cumsum([len(data), *map(len, fitted[:-1])])
        )
        points = self.space(pool)
        bins, *boxes = (each.locate(pool) for each in (self.fit.bins, *map(weight_boxes, fitted)))
        fine = fine_cells(points, min(len(points), _MOST_CELLS), self.space.resolution / 2)
        cell, example = _intersection([fine.locate(points), bins, *boxes])

        def by_cell(rows: Any, weights: Floats | None = None) -> Any:
            return np.bincount(cell[rows], weights, len(example))

        pooled = np.bincount(cell)
        positions = np.column_stack([np.bincount(cell, x) / pooled for x in points.T])
        n, b = by_cell(data_rows), by_cell(rows[0], fitted[0].weights)
        weights = [
            local_weights(sample.weights, box[own], box[example])
            for sample, box, own in zip(fitted, boxes, rows, strict=True)
        ]
        of_reference, local = weights[0], weights[-1]
        sizes = n + by_cell(rows[-1])
        expected = sizes * local.mean / (1 + local.mean)
        if background.null is not None:
            expected = (expected + by_cell(rows[0]) * of_reference.mean) / 2
        variance = expected * (1 + of_reference.mean_square / of_reference.mean)

        n_max = math.floor(background.max_fraction * len(points))
        self.spheres = make_spheres(
            positions, pooled, self.space.resolution, background.n_min, n_max
        )
        refit = LinearFit(self.fit, bins[example], expected, variance)
        self.toys = ToyModel(
            sizes,
            local,
            total,
            None if background.null is None else b,
            refit,
            self._table(refit, expected, variance),
            background.deficits,
        )
        counts = np.zeros((len(sizes), 2, BATCH), np.float32)
        counts[:] = np.column_stack([n, b])[:, :, None]
        statistics, self.terms = self.toys.judge(counts, refit.observed_centres[:, None])
        self.statistic = float(statistics[0])
        self.excess = self.spheres.members @ (counts[:, 0, 0] - counts[:, 1, 0]) > 0

    def _fitted(self, simulation: Simulation, total: int | None) -> Sample:
        sample = morphed(simulation.sample, simulation.morphs, self.fit.values[1:])
        if sample.weights.sum() <= 0:
            raise InputError("the fitted systematics leave no background: check their weights")
        factor = np.exp(self.fit.values[0]) if total is None else total / sample.weights.sum()
        return Sample(sample.points, sample.weights * factor)

    def _table(self, refit: LinearFit, expected: Floats, variance: Floats) -> Table:
        members = self.spheres.members
        of_data, of_excess = (members.power(2) @ np.column_stack([expected, variance])).T
        left = 1 - refit.absorbed_variance(members) / of_excess
        return Table(
            members.indptr.astype(np.int32, copy=False),
            members.indices.astype(np.int32, copy=False),
            members.data,
            np.where(left > _LEAST_VARIANCE_LEFT, self.spheres.log_prior, -np.inf),
            unit=of_data / (members @ expected),
            weight=of_excess / of_data - 1,
            variance_left=np.maximum(left, _LEAST_VARIANCE_LEFT),
        )


def _intersection(partitions: list[Integers]) -> tuple[Integers, Integers]:
    """Number the cells that several partitions make together, and give one event of each."""
    cell = partitions[0]
    for part in partitions[1:]:
        if part.any():
            cell = np.unique(cell * (part.max() + 1) + part, return_inverse=True)[1]
    example = np.empty(cell.max() + 1, np.int64)
    example[cell] = np.arange(len(cell))
    return cell, example
