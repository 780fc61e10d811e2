"""The C function that MIGRAD minimises: a compiled objective, in coordinates about one point."""

import functools
from typing import Any

import numba
import numpy as np
from numba.np.numpy_support import carray

from etmiss._jit import callback, helper, kernel
from etmiss._simd.program import LANES, run
from etmiss.mem._kernels.newton import UNPHYSICAL, solve_transposed
from etmiss.mem._kernels.terms import Programs, load

MAX_DIMENSIONS = 48

STATE = np.dtype(
    [
        ("address", np.int64),
        ("memory", np.int64),
        ("dimensions", np.int64),
        ("least", np.float64),
        ("best", np.float64, MAX_DIMENSIONS),
        ("origin", np.float64, MAX_DIMENSIONS),
        ("offset", np.float64, MAX_DIMENSIONS),
        ("factor", np.float64, (MAX_DIMENSIONS, MAX_DIMENSIONS)),
        ("points", np.float64, (MAX_DIMENSIONS, LANES)),
        ("values", np.float64, (MAX_DIMENSIONS, LANES)),
    ]
)
"""One fit: the point is origin + L⁻ᵀz, and the lowest value that it meets is kept."""


@kernel
def begin(states: Any, programs: Programs, event: Any, term: int, origin: Any, factor: Any) -> None:
    state = states[0]
    state.address, memory = load(programs, event, term)
    state.memory, state.dimensions, state.least = memory.ctypes.data, len(origin), UNPHYSICAL
    for row in range(len(origin)):
        state.origin[row] = origin[row]
    for i in range(len(factor)):
        for j in range(i + 1):
            state.factor[i, j] = factor[i, j]


@kernel
def value_at_origin(states: Any, free: int) -> float:
    return _evaluate(states[0], np.zeros(free))


@helper
def _evaluate(state: Any, z: Any) -> float:
    offset = state.offset[: len(z)]
    for row in range(len(z)):
        offset[row] = z[row]
    solve_transposed(state.factor, offset)
    for row in range(state.dimensions):
        x = state.origin[row] + (offset[row] if row < len(z) else 0.0)
        for lane in range(LANES):
            state.points[row, lane] = x
    run(
        state.address,
        carray(_pointer(state.memory), 1, np.float64),
        state.points,
        state.values,
        LANES,
    )
    value = float(state.values[0, 0])
    if value < state.least or np.isnan(value):
        state.least = value
        for row in range(state.dimensions):
            state.best[row] = state.points[row, 0]
    return min(UNPHYSICAL, value)


def _objective(count: int, parameters: Any) -> float:
    # MIGRAD passes nothing but its parameters, so the last, fixed one is the state's address.
    state = carray(_pointer(int(parameters[count - 1])), 1, STATE)[0]
    return _evaluate(state, carray(parameters, count - 1))


@functools.cache
def objective() -> Any:
    return callback(_objective, numba.float64(numba.uintc, numba.types.CPointer(numba.float64)))


def _type_pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return numba.types.voidptr(numba.int64), generate


_pointer: Any = numba.extending.intrinsic(_type_pointer)
