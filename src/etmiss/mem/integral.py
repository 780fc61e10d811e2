"""The integral over all that was not measured: Eq. 1 of arXiv:1712.03266."""

import functools
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etmiss.errors import FitError, InputError, LimitError
from etmiss.mem import _engine, _events, _sobol
from etmiss.mem._batches import per_event, structured
from etmiss.mem._kernels import vegas
from etmiss.mem.process import Process

MIN_RTOL = 1e-5
_PATIENCE = 100_000


@dataclass(frozen=True)
class CrossSection:
    """A cross section and its standard error, in pb."""

    value: float
    error: float


def integrate(
    process: Process,
    visible: Mapping[str, Any],
    met: Any = None,
    *,
    rtol: float = 0.01,
    normalise: bool = False,
    max_evaluations: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Any:
    """The cross section of each event in pb, as a density in d³p/E of each visible particle.

    Parameters
    ----------
    process, visible, met, seed, workers, executor
        As for `maximise`.
    rtol
        The standard error to reach, relative to the weight.
    normalise
        Whether to divide by the `cross_section` within the process's cuts.
    max_evaluations
        An event is left as not converged once it has had this many. By default, 100,000 / rtol.

    Returns
    -------
    An awkward array with one record an event: ``log_weight`` (−∞ without a solution),
    ``relative_error``, ``status``, and the number of ``evaluations``.
    """
    columns = _events.gather([process], visible, met)
    calculation = Integral.of(process, rtol, normalise, seed, max_evaluations)
    return per_event(calculation, columns, workers, executor)


@functools.lru_cache(maxsize=256)
def cross_section(process: Process, *, rtol: float = 1e-3, seed: int = 0) -> CrossSection:
    """The leading-order cross section of a process, within its cuts.

    Examples
    --------
    >>> from etmiss import mem
    >>> round(mem.cross_section(mem.processes.ww()).value, 1)
    0.8
    """
    check_rtol(rtol)
    # No particle counts as measured here, so only the sign of the charge is read from the event.
    unread: _events.Columns = {
        (name, x): np.ones(1) for name in process.visible_names for x in _events.COMPONENTS
    }
    rows, usable, objects = _events.arrange(process, unread)
    once = (objects == objects[0]).all(axis=1)
    events = _events.Events(np.ascontiguousarray(rows[:, once]), usable[:, once], objects[once])
    engine = _engine.for_integral(process, rtol, measured=False)
    (value,), (error,), _ = _integrate(engine, events, rtol, seed)
    if not value > 0:
        raise FitError(f"no point of {process.name} passes its cuts, so its cross section is 0")
    if error > rtol * value:
        raise FitError(
            f"the cross section of {process.name} reached only {value:.4g} ± {error:.2g} pb: "
            "raise rtol"
        )
    return CrossSection(float(value), float(error))


def check_rtol(rtol: float) -> None:
    if not 0 < rtol < 1:
        raise InputError(f"rtol must lie between 0 and 1, not {rtol}")
    if rtol < MIN_RTOL:
        raise LimitError(f"rtol={rtol} is under the limit of {MIN_RTOL}")


@dataclass(frozen=True)
class Integral:
    """`integrate` for one batch. ``divisor`` is the cross section, or 1."""

    process: Process
    rtol: float
    divisor: float
    seed: int
    max_evaluations: int | None = None

    @classmethod
    def of(
        cls,
        process: Process,
        rtol: float,
        normalise: bool,
        seed: int,
        max_evaluations: int | None = None,
    ) -> "Integral":
        check_rtol(rtol)
        divisor = (
            cross_section(process, rtol=max(rtol / 5, MIN_RTOL), seed=seed).value
            if normalise
            else 1.0
        )
        return cls(process, rtol, divisor, seed, max_evaluations)

    def __call__(self, columns: _events.Columns) -> NDArray[np.void]:
        engine = _engine.for_integral(self.process, self.rtol)
        events = _events.arrange(self.process, columns)
        value, error, evaluations = _integrate(
            engine, events, self.rtol, self.seed, self.max_evaluations
        )
        solved = value > 0
        with np.errstate(divide="ignore"):
            log_weight = np.log(value / self.divisor)
        fields = {
            "log_weight": log_weight,
            "relative_error": np.divide(error, value, out=np.zeros(len(value)), where=solved),
            "status": _events.status(events, solved, error <= self.rtol * value),
            "evaluations": evaluations.astype(np.int64),
        }
        return structured(len(value), fields)


def _budget(engine: _engine.Engine, rtol: float, max_evaluations: int | None) -> vegas.Budget:
    return vegas.Budget(
        float(rtol),
        int(max_evaluations or _PATIENCE / rtol),
        # More dimensions need more points to shape their grids.
        first_size=16 if engine.dimensions <= 4 else 64,
        size_to_give_up=32 if engine.has_exact_ranges else 4096,
    )


def _integrate(
    engine: _engine.Engine,
    events: _events.Events,
    rtol: float,
    seed: int,
    max_evaluations: int | None = None,
) -> Any:
    count = len(events.rows)
    results, faults = np.empty((count, 4)), np.empty((count, engine.dimensions))
    vegas.integrate(
        engine.programs(),
        _sobol.digits(engine.dimensions),
        events.rows,
        np.ascontiguousarray(events.usable),
        _events.seeds(events, seed),
        _budget(engine, rtol, max_evaluations),
        results,
        faults,
    )
    for event in np.flatnonzero(np.isnan(results[:, 0])):
        engine.report_fault(events.rows[event], int(results[event, 3]), faults[event])
    return results[:, :3].T
