"""χ = w_S / Σ w_B."""

import functools
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from etmiss.errors import InputError
from etmiss.mem import _events, integral, maximum
from etmiss.mem._batches import Calculation, per_event, structured
from etmiss.mem._measurement import balanced_bodies
from etmiss.mem._tree import build_tree
from etmiss.mem.process import Process
from etmiss.mem.status import Status


@dataclass(frozen=True, kw_only=True)
class Discriminant:
    """The ratio of the signal's weight to the sum of the backgrounds' weights.

    Parameters
    ----------
    signal, backgrounds
        Processes with the same visible particles.
    method
        ``"maximum"`` for `maximise`, or ``"integral"`` for `integrate`.
    scales
        A factor for each background's weight, in order or by name. The maxima of different
        processes can differ in units, so several of them need it. Integrals are in pb already.
    restarts, effort, pdfs, rtol, normalise, seed
        Passed to the method.

    Examples
    --------
    >>> import vector
    >>> from etmiss import mem
    >>> plus = vector.zip({"pt": [35.0], "eta": [0.3], "phi": [0.0], "mass": [0.0]})
    >>> minus = vector.zip({"pt": [22.0], "eta": [0.6], "phi": [0.7], "mass": [0.0]})
    >>> met = vector.zip({"pt": [52.0], "phi": [-2.9]})
    >>> chi = mem.Discriminant(signal=mem.processes.higgs_ww(), backgrounds=[mem.processes.ww()])
    >>> result = chi({"l+": plus, "l-": minus}, met=met)
    >>> mem.Status(result.status[0]).name, round(float(result.signal.mass["H"][0]), 3)
    ('OK', 125.0)
    """

    signal: Process
    backgrounds: Sequence[Process]
    method: Literal["maximum", "integral"] = "maximum"
    scales: Sequence[float] | Mapping[str, float] | None = None
    restarts: int | None = None
    effort: int = 1
    pdfs: bool = False
    rtol: float = 0.01
    normalise: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.backgrounds, Process) or not self.backgrounds:
            raise InputError("backgrounds must be a list of at least one process")
        if len({process.name for process in self.backgrounds}) < len(self.backgrounds):
            raise InputError("two backgrounds have the same name: give each its own, with name=")
        for process in self.backgrounds:
            self._check_comparable(process)
        if self.method not in ("maximum", "integral"):
            raise InputError(f"method must be 'maximum' or 'integral', not {self.method!r}")
        if self.method == "integral" and self.restarts is not None:
            raise InputError("restarts belongs to method='maximum'")
        if self.method == "maximum" and self.normalise:
            raise InputError("normalise belongs to method='integral'")
        self._maximum(self.signal)
        integral.check_rtol(self.rtol)
        self._log_scales()

    def __call__(
        self,
        visible: Mapping[str, Any],
        met: Any = None,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Any:
        """One record an event: ``log_chi``, ``status``, ``signal`` and ``backgrounds[name]``.

        ``log_chi`` is −∞ where w_S = 0 or the input is invalid, and otherwise +∞ where every
        w_B = 0. It is never NaN. ``status`` is ``NO_SOLUTION`` in both cases of a zero weight.
        """
        processes = [self.signal, *self.backgrounds]
        columns = _events.gather(processes, visible, met)
        calculation = functools.partial(
            _ratio,
            self._calculation(self.signal),
            {process.name: self._calculation(process) for process in self.backgrounds},
            self._log_scales(),
        )
        return per_event(calculation, columns, workers, executor)

    def _calculation(self, process: Process) -> Calculation:
        if self.method == "maximum":
            return self._maximum(process)
        return integral.Integral.of(process, self.rtol, self.normalise, self.seed)

    def _maximum(self, process: Process) -> Calculation:
        return maximum.Maximum(process, self.restarts, self.effort, self.pdfs, self.seed)

    def _check_comparable(self, process: Process) -> None:
        signal = self.signal
        if set(process.visible_names) != set(signal.visible_names):
            raise InputError(
                f"the hypotheses must share their visibles, but {signal.name} has "
                f"{list(signal.visible_names)} and {process.name} {list(process.visible_names)}"
            )
        if process.sqrt_s != signal.sqrt_s:
            raise InputError(f"{signal.name} and {process.name} differ in sqrt_s")
        if _ignores_met(process) != _ignores_met(signal):
            raise InputError(
                f"only one of {signal.name} and {process.name} can explain a MET, so their weights "
                "don't compare: give both a met_resolution"
            )
        if (process.recoil is None) != (signal.recoil is None):
            raise InputError(f"give both {signal.name} and {process.name} a recoil, or neither")

    def _log_scales(self) -> NDArray[np.float64]:
        names = [process.name for process in self.backgrounds]
        if self.scales is None:
            if len(names) > 1 and (self.method == "maximum" or self.normalise):
                raise InputError(
                    f"the weights of {names} don't carry their rates, so their sum needs scales; "
                    "plain integrals need none"
                )
            return np.zeros(len(names))
        scales = self.scales
        values = (
            [scales.get(name, 0.0) for name in names] if isinstance(scales, Mapping) else scales
        )
        if len(scales) != len(names) or not all(0 < value < math.inf for value in values):
            raise InputError(f"scales needs a positive number for each of {names}, not {scales}")
        return np.array([math.log(value) for value in values])


def _ignores_met(process: Process) -> bool:
    root = build_tree(process, windows=False)
    return process.met_resolution is None and not balanced_bodies(process, root)


def _ratio(
    signal: Calculation,
    backgrounds: Mapping[str, Calculation],
    log_scales: NDArray[np.float64],
    columns: _events.Columns,
) -> NDArray[np.void]:
    above = signal(columns)
    below = {name: calculation(columns) for name, calculation in backgrounds.items()}
    weights = np.array([result["log_weight"] for result in below.values()]) + log_scales[:, None]
    statuses = np.array([result["status"] for result in (above, *below.values())])
    invalid = (statuses == Status.INVALID_INPUT).any(axis=0)
    log_chi = np.full(len(above), -np.inf)
    possible = (above["log_weight"] > -np.inf) & ~invalid
    np.subtract(above["log_weight"], np.logaddexp.reduce(weights), out=log_chi, where=possible)
    status = np.select(
        [invalid, np.isinf(log_chi), (statuses == Status.NOT_CONVERGED).any(axis=0)],
        [Status.INVALID_INPUT, Status.NO_SOLUTION, Status.NOT_CONVERGED],
        Status.OK,
    )
    fields = {"log_chi": log_chi, "status": status.astype(np.int8)}
    return structured(len(above), {**fields, "signal": above, "backgrounds": below})
