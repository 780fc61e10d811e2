"""What the engine needs to know of a squared amplitude, whatever its source."""

import dataclasses
import functools
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
from numba.np.numpy_support import carray
from numpy.typing import ArrayLike

from etmiss._jit import OPTIONS
from etmiss._simd import Real, Tape
from etmiss.errors import AmplitudeError, InputError
from etmiss.mem._kernels.lorentz import Four

InitialStates = tuple[tuple[tuple[int, int], ...], ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Amplitude(ABC):
    """|M|², averaged over initial spins and colours and summed over final ones.

    Attributes
    ----------
    order
        The final particles, as the amplitude expects them. The two incoming partons follow.
    parameters
        Values by name. They can change without recompiling.
    initial
        Groups of PDG pairs (along +z, along −z). The pairs of a group share one value of |M|².
        Without groups there is one value, and no parton densities.
    """

    name: str
    order: tuple[str, ...]
    parameters: Mapping[str, float]
    initial: InitialStates = ()

    @property
    def groups(self) -> int:
        return max(1, len(self.initial))

    @abstractmethod
    def __call__(self, momenta: ArrayLike) -> Any:
        """Evaluate in plain Python, for rows of (E, px, py, pz)."""

    @abstractmethod
    def record(self, tape: Tape, momenta: Sequence[Four], live: Real) -> Sequence[Real]:
        """Put the value of each group on the tape. It matters only where ``live`` holds."""

    def with_parameters(self, **values: float) -> Self:
        """A copy with some parameters changed."""
        for name, value in values.items():
            if name not in self.parameters:
                known = ", ".join(self.parameters) or "none"
                raise InputError(f"{self.name} has no parameter {name!r}; it has: {known}")
            if not (isinstance(value, numbers.Real) and math.isfinite(value)):
                raise InputError(
                    f"the parameter {name!r} of {self.name} must be a number, not {value!r}"
                )
        return dataclasses.replace(self, parameters={**self.parameters, **values})

    def renamed(self, order: Sequence[str]) -> Self:
        """A copy whose particles have other names."""
        return dataclasses.replace(self, order=tuple(order))


class _Parameters(dict[str, Real]):
    """Read as the record that a scalar amplitude gets: by key, attribute or position."""

    def __missing__(self, key: str | int) -> Real:
        if isinstance(key, str):
            raise KeyError(key)
        return list(self.values())[key]

    def __getattr__(self, name: str) -> Real:
        return self[name]


@dataclass(frozen=True, kw_only=True, eq=False)
class VectorisedAmplitude(Amplitude):
    """A formula without branches, which is compiled into the engine's vector loop."""

    function: Callable[..., Any]

    def __call__(self, momenta: ArrayLike) -> Any:
        vectors = [Four(*row) for row in np.asarray(momenta, dtype=float)]
        return self.function(vectors, _Parameters(self.parameters))

    def record(self, tape: Tape, momenta: Sequence[Four], live: Real) -> Sequence[Real]:
        parameters = {name: tape.parameter(value) for name, value in self.parameters.items()}
        try:
            values = self.function(momenta, _Parameters(parameters))
        except Exception as error:
            raise AmplitudeError(f"the amplitude {self.name} failed: {error!r}") from error
        return values if isinstance(values, tuple) else (values,)


@dataclass(frozen=True, kw_only=True, eq=False)
class ScalarAmplitude(Amplitude):
    """A function that numba compiles, and the engine calls for one point at a time."""

    function: Callable[..., Any]

    def __call__(self, momenta: ArrayLike) -> Any:
        record = np.rec.array([(*self.parameters.values(), 0.0)], _layout(*self.parameters))[0]
        return self.function(np.array(momenta, dtype=float), record)

    def record(self, tape: Tape, momenta: Sequence[Four], live: Real) -> Sequence[Real]:
        try:
            compiled = _c_function(self.function, len(momenta), self.groups, *self.parameters)
        except numba.core.errors.NumbaError as error:
            raise AmplitudeError(
                f"numba can't compile the amplitude {self.name}. Decorate the functions that it "
                f"calls with numba.njit, or pass vectorised=True if it has no branches.\n{error}"
            ) from error
        components = [component for momentum in momenta for component in momentum]
        values = [*self.parameters.values(), 0.0]
        return tape.call(compiled.address, components, values, self.groups, live)


def _layout(*names: str) -> np.dtype[Any]:
    # A record needs at least one field.
    return np.dtype([(name, np.float64) for name in (*names, "_end")])


@functools.cache
def _c_function(function: Callable[..., Any], particles: int, groups: int, *names: str) -> Any:
    compiled = numba.njit(boundscheck=True, **OPTIONS)(getattr(function, "py_func", function))
    layout = _layout(*names)

    def evaluate(momenta: Any, parameters: Any, results: Any) -> None:
        # What is raised can't leave a C function. The results then stay NaN, which is reported.
        try:
            values = compiled(carray(momenta, (particles, 4)), carray(parameters, 1, layout)[0])
            carray(results, groups)[:] = values
        except Exception:  # noqa: BLE001
            return

    doubles = numba.types.CPointer(numba.float64)
    return numba.cfunc(numba.void(doubles, numba.types.voidptr, doubles), **OPTIONS)(evaluate)


def amplitude(
    order: Sequence[str],
    parameters: Mapping[str, float] | None = None,
    *,
    initial: Sequence[Sequence[tuple[int, int]]] = (),
    vectorised: bool = False,
) -> Callable[[Callable[..., Any]], Amplitude]:
    """Make an amplitude of a function ``f(p, parameters)`` that returns |M|².

    ``p[i]`` is (E, px, py, pz) of ``order[i]`` in the partons' rest frame, and ``p[-2]`` and
    ``p[-1]`` are the partons that come in along +z and −z. |M|² includes the propagators, except
    those of resonances with Γ/m < 1e-8, which the engine integrates.

    Parameters
    ----------
    order
        The names of the final particles.
    parameters
        Default values, read as ``parameters["g"]`` or ``parameters.g``.
    initial
        Groups of PDG pairs, such as ``[[(2, -2), (4, -4)], [(21, 21)]]``. With several groups the
        function returns a tuple. Without any, no parton densities are used.
    vectorised
        By default numba compiles the function, and ``p`` is an array. A function with no ``if``
        on the momenta is several times faster with ``True``: it may then call any Python code,
        and each ``p[i]`` is a four-vector with ``+``, ``@`` and ``.mass2``.
    """

    def decorate(function: Callable[..., Any]) -> Amplitude:
        kind = VectorisedAmplitude if vectorised else ScalarAmplitude
        return kind(
            name=function.__name__,
            function=function,
            order=tuple(order),
            parameters=dict(parameters or {}),
            initial=tuple(tuple((a, b) for a, b in group) for group in initial),
        )

    return decorate
