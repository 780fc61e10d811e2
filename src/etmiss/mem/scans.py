"""The likelihood of each event against a parameter, and the parameter's best value."""

import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etmiss.errors import FitError, InputError, LimitError
from etmiss.mem import _events
from etmiss.mem._batches import per_event, structured
from etmiss.mem.integral import Integral, check_rtol, cross_section
from etmiss.mem.process import Process

MAX_VALUES = 200
_FITTED_POINTS = 5


@dataclass(frozen=True)
class BestFit:
    """A parameter with its statistical error, and the events that have a solution."""

    value: float
    error: float
    events: int


def scan(
    process: Process | Callable[..., Process],
    visible: Mapping[str, Any],
    met: Any = None,
    *,
    parameter: str,
    values: Sequence[float],
    acceptance: Callable[..., Any] | None = None,
    rtol: float = 0.01,
    cross_section_rtol: float = 1e-3,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Any:
    """`integrate` at each value of a parameter, divided by the cross section there.

    Parameters
    ----------
    process
        A process whose amplitude has the parameter, or a function that takes it as a keyword and
        returns a process. The masses and widths that the tree gives by name follow it.
    acceptance
        The event selection, written as a process's ``cuts``. It applies to the cross section alone,
        in place of those cuts. A selection that is left out biases the best value.
    cross_section_rtol
        The cross section's error is common to all events, so it adds up in their likelihood.
    visible, met, rtol, seed, workers, executor
        As for `integrate`.

    Returns
    -------
    The fields of `integrate`, each with a list over the values for every event.
    """
    check_rtol(rtol)
    if not len(values):
        raise InputError(f"there are no values of {parameter} to scan")
    if len(values) > MAX_VALUES:
        raise LimitError(f"{len(values)} values are over the limit of {MAX_VALUES}")
    build = process.with_parameters if isinstance(process, Process) else process
    processes = [build(**{parameter: float(value)}) for value in values]
    columns = _events.gather(processes[:1], visible, met)
    integrals = []
    for each in processes:
        selected = each if acceptance is None else each.replace(cuts=acceptance)
        divisor = cross_section(selected, rtol=cross_section_rtol, seed=seed).value
        integrals.append(Integral(each, rtol, divisor, seed))
    return per_event(functools.partial(_side_by_side, integrals), columns, workers, executor)


def _side_by_side(integrals: Sequence[Integral], columns: _events.Columns) -> NDArray[np.void]:
    results = np.stack([integral(columns) for integral in integrals], axis=1)
    return structured(len(results), {name: results[name] for name in results.dtype.names or ()})


def best_fit(values: Sequence[float], log_weight: Any) -> BestFit:
    """The maximum of the summed ``log_weight`` of a `scan`, from a cubic through its top.

    Events that have no solution at all are left out.

    Examples
    --------
    >>> masses = np.linspace(168, 178, 6)
    >>> fit = best_fit(masses, [-0.5 * ((masses - m) / 2) ** 2 for m in (171, 173, 174, 174)])
    >>> round(fit.value, 3), round(fit.error, 3)
    (173.0, 1.0)
    """
    grid, table = np.asarray(values, dtype=float), np.asarray(log_weight, dtype=float)
    if table.ndim != 2 or table.shape[1] != len(grid) or not np.all(np.diff(grid) > 0):
        raise InputError("best_fit needs rising values, and one log weight for each in every event")
    table = table[np.isfinite(table).any(axis=1)]
    total = table.sum(axis=0)
    top = int(np.argmax(total))
    near = np.argsort(abs(np.arange(len(grid)) - top))[:_FITTED_POINTS]
    if top in (0, len(grid) - 1) or not np.isfinite(total[near]).all():
        raise FitError(
            f"the likelihood is highest at {grid[top]:g}, at the end of the scan or of the range "
            "where all events have a solution"
        )
    curve = np.polynomial.Polynomial.fit(grid[near], total[near], min(3, len(near) - 1))
    between = np.linspace(grid[top - 1], grid[top + 1], 20_001)
    best = int(np.argmax(curve(between)))
    curvature = -curve.deriv(2)(between[best])
    if best in (0, len(between) - 1) or not curvature > 0:
        raise FitError(f"the likelihood is rough near {grid[top]:g}: widen the steps or lower rtol")
    return BestFit(float(between[best]), float(curvature**-0.5), len(table))
