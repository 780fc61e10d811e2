"""Transfer functions: the density of a measured energy or pT, given the true one."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from etmiss._simd import Real, Tape
from etmiss.errors import InputError
from etmiss.mem._kernels.tables import cell, interpolator

__all__ = ["Binned", "Custom", "DoubleGaussian", "Gaussian", "Transfer", "from_options"]


@dataclass(frozen=True, eq=False)
class Transfer(ABC):
    """The base of all transfer functions. ``variable`` is ``"energy"`` or ``"pt"``."""

    _: KW_ONLY
    variable: Literal["energy", "pt"] = "energy"

    def __post_init__(self) -> None:
        if self.variable not in ("energy", "pt"):
            raise InputError(f"a transfer function is in 'energy' or 'pt', not {self.variable!r}")

    @abstractmethod
    def log_density(self, tape: Tape, measured: Real, true: Real) -> Real:
        """Record the logarithm of the density, which is normalised over the measured value."""

    @abstractmethod
    def spread(self, measured: Real) -> tuple[Real, Real]:
        """Roughly where the true value lies, and its standard deviation. It guides sampling."""


@dataclass(frozen=True, eq=False)
class Gaussian(Transfer):
    """A Gaussian of σ² = (relative·x)² + stochastic²·x + absolute², at the true value x.

    Its mean is ``response·x + offset``.
    """

    relative: float = 0.0
    _: KW_ONLY
    stochastic: float = 0.0
    absolute: float = 0.0
    response: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = self.relative, self.stochastic, self.absolute
        if not (min(widths) >= 0 and 0 < sum(widths) < math.inf and self.response > 0):
            raise InputError(f"{self} needs a positive width and response; for exact, use None")

    def _variance(self, true: Real) -> Real:
        return (self.relative * true) ** 2 + self.stochastic**2 * true + self.absolute**2

    def log_density(self, tape: Tape, measured: Real, true: Real) -> Real:
        variance = self._variance(true)
        residual = measured - self.response * true - self.offset
        return -0.5 * (residual**2 / variance + np.log(2 * math.pi * variance))

    def spread(self, measured: Real) -> tuple[Real, Real]:
        true = np.maximum((measured - self.offset) / self.response, 0.1 * measured)
        return true, np.sqrt(self._variance(true)) / self.response


@dataclass(frozen=True, eq=False)
class DoubleGaussian(Transfer):
    """A core and a tail, which holds ``fraction`` of the events."""

    core: Gaussian
    tail: Gaussian
    fraction: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.fraction < 1:
            raise InputError(f"the tail's fraction must lie between 0 and 1, not {self.fraction}")
        if self.variable == "energy" and "pt" in (self.core.variable, self.tail.variable):
            raise InputError("give variable='pt' to the DoubleGaussian, not only to its parts")

    def log_density(self, tape: Tape, measured: Real, true: Real) -> Real:
        core = self.core.log_density(tape, measured, true) + math.log1p(-self.fraction)
        tail = self.tail.log_density(tape, measured, true) + math.log(self.fraction)
        return np.maximum(core, tail) + np.log(1 + np.exp(-abs(core - tail)))

    def spread(self, measured: Real) -> tuple[Real, Real]:
        (centre, core), (other, tail) = self.core.spread(measured), self.tail.spread(measured)
        return centre, np.maximum(core, 0.7 * np.hypot(tail, other - centre))


@dataclass(frozen=True, eq=False)
class Binned(Transfer):
    """A ``hist.Hist`` of measured / true, optionally with the true value as a first axis.

    Each slice in the true value is normalised, and densities are interpolated between bin centres.
    The density is zero outside the ratio's axis. Beyond the true value's, the nearest slice holds.
    """

    histogram: Any

    _NODES = 128, 512

    def __post_init__(self) -> None:
        super().__post_init__()
        self.__dict__.update(histogram=copy.deepcopy(self.histogram))
        counts = np.asarray(self.histogram.values())
        if counts.ndim > 2 or not np.all(counts >= 0) or not np.all(counts.sum(axis=-1) > 0):
            raise InputError(
                "a binned transfer function needs the axes (measured / true) or (true, measured / "
                "true), no negative bin, and entries in every bin of the true value"
            )

    def _table(self) -> tuple[Any, Any, Any]:
        axes = self.histogram.axes
        centres = axes[0].centers if len(axes) == 2 else np.zeros(1)
        true = np.linspace(centres[0], max(centres[-1], centres[0] + 1), self._NODES[0])
        ratio = np.linspace(axes[-1].edges[0], axes[-1].edges[-1], self._NODES[1])
        slices = np.atleast_2d(self.histogram.values()) / axes[-1].widths
        slices = np.array([np.interp(ratio, axes[-1].centers, row) for row in slices])
        slices /= np.trapezoid(slices, ratio)[:, None]
        return true, ratio, np.transpose([np.interp(true, centres, row) for row in slices.T])

    def log_density(self, tape: Tape, measured: Real, true: Real) -> Real:
        trues, ratios, table = self._table()
        ratio, (low, high) = measured / true, map(tape.parameter, ratios[[0, -1]])
        row, down = cell(true, tape.parameter(trues[0]), tape.parameter(trues[-1]), len(trues))
        column, across = cell(ratio, low, high, len(ratios))
        along = interpolator(tape, table)
        above, below = (along((row + step) * len(ratios) + column, across) for step in (0, 1))
        density = (above + down * (below - above)) / true
        return np.log(np.where((ratio > low) & (ratio < high), density, 0.0))

    def spread(self, measured: Real) -> tuple[Real, Real]:
        _, ratios, table = self._table()
        mean = float(np.average(ratios, weights=table.sum(axis=0)))
        deviation = math.sqrt(np.average((ratios - mean) ** 2, weights=table.sum(axis=0)))
        return measured / mean, measured * (deviation / mean**2)


@dataclass(frozen=True, eq=False)
class Custom(Transfer):
    """One's own ``density(measured, true)``, written as for NumPy arrays.

    ``relative`` is roughly its relative width. It guides sampling: too wide is only slower.
    """

    density: Callable[[Real, Real], Real]
    relative: float = 0.2

    def log_density(self, tape: Tape, measured: Real, true: Real) -> Real:
        try:
            return np.log(self.density(measured, true))
        except Exception as error:
            raise InputError(f"the transfer function failed: {error!r}") from error

    def spread(self, measured: Real) -> tuple[Real, Real]:
        return measured, self.relative * measured


def from_options(options: Transfer | Mapping[str, Any] | None) -> Transfer | None:
    """A transfer function from a table such as ``{"kind": "gaussian", "relative": 0.1}``.

    The kinds are ``exact``, ``gaussian``, and ``double_gaussian`` with ``core`` and ``tail``.
    """
    if options is None or isinstance(options, Transfer):
        return options
    if not isinstance(options, Mapping):
        raise InputError(
            f"a transfer function is a table such as {{relative = 0.1}}, not {options!r}"
        )
    arguments = dict(options)
    kind = arguments.pop("kind", "gaussian")
    try:
        if kind == "exact" and not arguments:
            return None
        if kind == "gaussian":
            return Gaussian(**arguments)
        if kind == "double_gaussian":
            parts = {part: Gaussian(**arguments.pop(part, {})) for part in ("core", "tail")}
            return DoubleGaussian(parts["core"], parts["tail"], **arguments)
    except TypeError as error:
        raise InputError(f"the transfer function {dict(options)} is wrong: {error}") from error
    raise InputError(f"the kind of {dict(options)} must be exact, gaussian or double_gaussian")
