"""One data set against the background: its statistic, and toys of it."""

import functools
import math
import zlib
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from etmiss._parallel import ordered_map, thread_map
from etmiss.errors import InputError
from etmiss.lsl._background import Background, Simulation
from etmiss.lsl._inputs import Floats, Integers, Sample
from etmiss.lsl._local_weights import LocalWeights
from etmiss.lsl._nuisances import fit_nuisances
from etmiss.lsl._pool import Pool
from etmiss.lsl._refit import LinearFit
from etmiss.lsl._relabel import BATCH, Counts, fix_total, relabel
from etmiss.lsl._scaling import SearchSpace
from etmiss.lsl._spheres import make_spheres
from etmiss.lsl._statistic import Table, average_ratio
from etmiss.lsl._variations import morphed

MAX_TOYS = 10_000_000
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
        nominal = np.vstack([data, *(simulation.sample.points for simulation in simulations)])
        self.space = SearchSpace(background.scaling, nominal, background.features)
        self.fit = fit_nuisances(data, background)
        total = len(data) if background.normalisation == np.inf else None
        fitted = [self._fitted(simulation, total) for simulation in simulations]
        self.reference = replace(background.reference, sample=fitted[0], morphs=())

        pool = Pool(data, fitted, self.space, self.fit.bins)
        n_max = math.floor(background.max_fraction * pool.events.sum())
        self.spheres = make_spheres(
            pool.positions, pool.events, self.space.resolution, background.n_min, n_max
        )
        refit = LinearFit(self.fit, pool, self._derivatives(background.reference, pool))
        self.toys = ToyModel(
            pool.relabelled,
            pool.local_weights,
            total,
            None if background.null is None else pool.reference,
            refit,
            self._table(refit, pool.expected, pool.variance),
            background.deficits,
        )
        counts = np.empty((len(pool.events), 2, BATCH), np.float32)
        counts[:] = np.column_stack([pool.data, pool.reference])[:, :, None]
        statistics, self.terms = self.toys.judge(counts, refit.observed_centres[:, None])
        self.statistic = float(statistics[0])
        self.excess = self.spheres.members @ (counts[:, 0, 0] - counts[:, 1, 0]) > 0

    def _fitted(self, simulation: Simulation, total: int | None) -> Sample:
        sample = morphed(simulation.sample, simulation.morphs, self.fit.values[1:])
        if sample.weights.sum() <= 0:
            raise InputError("the fitted systematics leave no background: check their weights")
        factor = np.exp(self.fit.values[0]) if total is None else total / sample.weights.sum()
        return Sample(sample.points, sample.weights * factor)

    def _derivatives(self, reference: Simulation, pool: Pool) -> Floats:
        """(cells, parameters): d yield / d parameter."""
        pulls, factor = self.fit.values[1:], np.exp(self.fit.values[0])
        columns = [pool.reference]
        for step, axis in zip(self.fit.steps[1:], np.eye(len(pulls)), strict=True):
            up, down = (
                pool.weight_of(morphed(reference.sample, reference.morphs, pulls + x * axis))
                for x in (step, -step)
            )
            columns.append(factor * (up - down) / (2 * step))
        return np.column_stack(columns)

    def _table(self, refit: LinearFit, expected: Floats, variance: Floats) -> Table:
        members = self.spheres.members
        # `members.power` would sort the indices first.
        squares = csr_array((members.data**2, members.indices, members.indptr), members.shape)
        of_data, of_excess = (squares @ np.column_stack([expected, variance])).T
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
