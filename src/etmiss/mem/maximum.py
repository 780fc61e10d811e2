"""The most likely momenta of each event: Eq. 2 of arXiv:1712.03266."""

import itertools
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etmiss.errors import InputError, LimitError
from etmiss.mem import _engine, _events, _migrad, _rules
from etmiss.mem._batches import MOMENTUM, per_event, structured
from etmiss.mem._kernels import search
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem._kernels.newton import UNPHYSICAL
from etmiss.mem.particles import walk
from etmiss.mem.process import TOTAL, Process

MAX_RESTARTS = 100_000
MAX_EFFORT = 256
_FIRST_STEP = 0.1


def maximise(
    process: Process,
    visible: Mapping[str, Any],
    met: Any = None,
    *,
    restarts: int | None = None,
    effort: int = 1,
    pdfs: bool = False,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Any:
    """The maximum of |M|² × transfer functions over all that was not measured.

    Parameters
    ----------
    process
        The hypothesis.
    visible
        For the name of each visible particle, an array with one four-momentum an event.
    met
        The missing transverse momentum of each event.
    restarts
        By default a global search finds the best basin, and MIGRAD finishes the fit. With a
        number, MIGRAD runs from that many random points instead, as in the paper with 500.
    effort
        Multiplies the seeds and the starts of the global search, to check it on a new process.
    pdfs
        Whether to include the parton densities.
    seed
        With the event itself, this decides every random choice.
    workers, executor
        The number of processes, by default all cores for a job of over a few seconds, or any
        ``concurrent.futures`` executor. Results don't depend on them.

    Returns
    -------
    An awkward array with one record an event: ``log_weight`` (−∞ without a solution), ``status``,
    the fitted momenta ``invisible[name]`` and ``visible[name]`` in the laboratory, ``mass[name]``
    of each resonance and the ``"total"``, and ``assignment[name]``, the index in
    ``process.visible_names`` of the object that stands for a visible. Without a solution, momenta
    and masses are NaN.
    """
    calculation = Maximum(process, restarts, effort, pdfs, seed)
    return per_event(calculation, _events.gather([process], visible, met), workers, executor)


@dataclass(frozen=True)
class Maximum:
    """`maximise` for one batch."""

    process: Process
    restarts: int | None
    effort: int
    pdfs: bool
    seed: int

    def __post_init__(self) -> None:
        for name, limit in (("restarts", MAX_RESTARTS), ("effort", MAX_EFFORT)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= 1):
                raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")
            if value is not None and value > limit:
                raise LimitError(f"{name}={value} is over the limit of {limit}")

    def __call__(self, columns: _events.Columns) -> NDArray[np.void]:
        engine = _engine.for_maximum(self.process, self.pdfs)
        events = _events.arrange(self.process, columns)
        count = len(events.rows)
        positions = np.zeros((count, engine.dimensions))
        best = search.Points(np.full(count, UNPHYSICAL), np.zeros(count, np.int64), positions)
        # The search hands MIGRAD its curvature, so only restarts need the default strategy.
        fitter = _migrad.fitter(engine.continuous, strategy=int(self.restarts is not None))
        with fitter.silenced():
            if self.restarts is None:
                converged = _search(engine, fitter, events, self.seed, self.effort, best)
            else:
                converged = _restart(engine, fitter, events, self.seed, self.restarts, best)
        for event in np.flatnonzero(np.isnan(best.values)):
            engine.report_fault(events.rows[event], best.terms[event], positions[event])
        return _describe(engine, events, best, converged)


def _search(
    engine: _engine.Engine,
    fitter: _migrad.Fitter,
    events: _events.Events,
    seed: int,
    effort: int,
    best: search.Points,
) -> NDArray[np.bool_]:
    programs, free = engine.programs(), engine.continuous
    rules = _rules.search_rules(engine, effort, seed)
    factors = np.tile(np.eye(free) * _FIRST_STEP, (len(events.rows), 1, 1))
    search.search(programs, rules, events.rows, events.usable, best, factors)

    converged = np.zeros(len(events.rows), bool)
    for event in np.flatnonzero(best.values < UNPHYSICAL).tolist():
        position = best.positions[event]
        fitter.start(programs, events.rows[event], best.terms[event], position, factors[event])
        best.values[event], found, converged[event] = fitter.minimise(attempts=3)
        position[:] = found[: len(position)]
    return converged


def _restart(
    engine: _engine.Engine,
    fitter: _migrad.Fitter,
    events: _events.Events,
    seed: int,
    restarts: int,
    best: search.Points,
) -> NDArray[np.bool_]:
    programs, channels = engine.programs(), len(engine.channels)
    factor = np.eye(engine.continuous) * _FIRST_STEP
    converged = np.zeros(len(events.rows), bool)
    for event, own_seed in enumerate(_events.seeds(events, seed)):
        terms = np.flatnonzero(np.repeat(events.usable[event], channels)).tolist()
        origins = np.random.default_rng(own_seed).random((restarts, engine.dimensions))
        for term, origin in zip(itertools.cycle(terms), origins):
            fitter.start(programs, events.rows[event], term, origin, factor)
            if fitter.start_is_physical():
                value, found, valid = fitter.minimise()
                if value < best.values[event] or np.isnan(value):
                    best.values[event], best.terms[event], converged[event] = value, term, valid
                    best.positions[event] = found[: engine.dimensions]
    return converged


def _describe(
    engine: _engine.Engine, events: _events.Events, best: search.Points, converged: Any
) -> NDArray[np.void]:
    process, solved = engine.process, best.values < UNPHYSICAL
    order = process.amplitude.order
    momenta = np.full((len(solved), len(order), 4), np.nan)
    found = engine.momenta(events.rows[solved], best.terms[solved], best.positions[solved])
    momenta[solved] = found[:, : len(order)]
    vectors = dict(zip(order, momenta.view(MOMENTUM)[:, :, 0].T, strict=True))
    objects = np.where(solved[:, None], events.objects[best.terms // len(engine.channels)], -1)

    def mass(*parents: Any) -> Any:
        finals = [order.index(each.name) for each in walk(*parents) if each.name in order]
        return Four(*momenta[:, finals].sum(axis=1).T).mass

    fields = {
        "log_weight": np.where(solved, -best.values, -np.inf),
        "status": _events.status(events, solved, converged),
        "invisible": {particle.name: vectors[particle.name] for particle in process.invisibles},
        "visible": {name: vectors[name] for name in process.visible_names},
        "mass": {**{d.name: mass(d) for d in process.decays}, TOTAL: mass(*process.products)},
        "assignment": dict(zip(process.visible_names, objects.T.astype(np.int8), strict=True)),
    }
    return structured(len(solved), fields)
