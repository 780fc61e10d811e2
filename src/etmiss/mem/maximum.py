"""The most likely momenta of each event: Eq. 2 of arXiv:1712.03266."""

import functools
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etmiss.errors import InputError, LimitError
from etmiss.mem import _engine, _events, _migrad, _sobol
from etmiss.mem._batches import MOMENTUM, per_event, structured
from etmiss.mem._kernels import search
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem._kernels.newton import UNPHYSICAL
from etmiss.mem.particles import walk
from etmiss.mem.process import TOTAL, Process

MAX_RESTARTS = 100_000
_SEED_ROUNDS = 16
_FIRST_STEP = 0.1


def maximise(
    process: Process,
    visible: Mapping[str, Any],
    met: Any = None,
    *,
    restarts: int | None = None,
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
    check_restarts(restarts)
    calculation = functools.partial(maxima, process, restarts=restarts, pdfs=pdfs, seed=seed)
    return per_event(calculation, _events.gather([process], visible, met), workers, executor)


def check_restarts(restarts: int | None) -> None:
    if restarts is not None and restarts < 1:
        raise InputError(f"restarts must be at least 1, or None for the search; got {restarts}")
    if restarts is not None and restarts > MAX_RESTARTS:
        raise LimitError(f"{restarts} restarts are over the limit of {MAX_RESTARTS}")


def maxima(
    process: Process, columns: _events.Columns, *, restarts: int | None, pdfs: bool, seed: int
) -> NDArray[np.void]:
    """`maximise` for one batch."""
    engine, events = _engine.for_maximum(process, pdfs), _events.arrange(process, columns)
    count = len(events.rows)
    best = search.Points(
        np.full(count, UNPHYSICAL), np.zeros(count, np.int64), np.zeros((count, engine.dimensions))
    )
    if restarts is None:
        converged = _search(engine, events, seed, best)
    else:
        converged = _restart(engine, events, seed, restarts, best)
    for event in np.flatnonzero(np.isnan(best.values)):
        engine.report_fault(events.rows[event], best.terms[event], best.positions[event])
    return _describe(engine, events, best, converged)


def effort(engine: _engine.Engine) -> tuple[int, search.Effort]:
    """The number of seeds of each term, and how to follow them."""
    return 128, search.Effort(starts=8, spacing=0.2, patience=6.0, grace=2)


def _search(
    engine: _engine.Engine, events: _events.Events, seed: int, best: search.Points
) -> NDArray[np.bool_]:
    size, rules = effort(engine)
    programs, free = engine.programs(), engine.continuous
    seeds = _sobol.rounds(engine.dimensions, size, _SEED_ROUNDS, seed)
    factors = np.tile(np.eye(free) / _FIRST_STEP, (len(events.rows), 1, 1))
    search.search(programs, seeds, events.rows, events.usable, rules, best, factors)

    fitter = _migrad.fitter(free, strategy=0)
    converged = np.zeros(len(events.rows), bool)
    for event in np.flatnonzero(best.values < UNPHYSICAL).tolist():
        position = best.positions[event]
        fitter.start(programs, events.rows[event], best.terms[event], position, factors[event])
        best.values[event], found, converged[event] = fitter.minimise(attempts=3)
        position[:] = found[: len(position)]
    return converged


def _restart(
    engine: _engine.Engine, events: _events.Events, seed: int, restarts: int, best: search.Points
) -> NDArray[np.bool_]:
    programs, channels = engine.programs(), len(engine.channels)
    fitter = _migrad.fitter(engine.continuous, strategy=1)
    factor = np.eye(engine.continuous) / _FIRST_STEP
    converged = np.zeros(len(events.rows), bool)
    for event, own_seed in enumerate(_events.seeds(events, seed)):
        terms = np.flatnonzero(np.repeat(events.usable[event], channels))
        origins = np.random.default_rng(own_seed).random((restarts, engine.dimensions))
        for term, origin in zip(
            np.resize(terms, restarts * bool(len(terms))), origins, strict=False
        ):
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
        "mass": {decay.name: mass(decay) for decay in process.decays},
        "assignment": dict(zip(process.visible_names, objects.T.astype(np.int8), strict=True)),
    }
    fields["mass"][TOTAL] = mass(*process.products)
    return structured(len(solved), fields)
