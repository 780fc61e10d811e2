"""Compiling a tape with numba, and running it."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from etmiss._jit import callback, kernel
from etmiss._simd.instructions import LANES, WIDE, write_loop
from etmiss._simd.lanes import Operation, Real, Tape

__all__ = ["LANES", "Program", "compile_tape", "run"]

_POINTER = types.CPointer(types.float64)
_ARGUMENTS = _POINTER, _POINTER, _POINTER, types.int64, types.int64
_LISTINGS: dict[str, tuple[list[Operation], list[int], int]] = {}


@dataclass(frozen=True)
class Program:
    """A compiled formula. It is valid in this process only."""

    address: int
    memory: NDArray[np.float64]
    outputs: int

    def __call__(self, points: NDArray[np.float64], leading: Any = None) -> NDArray[np.float64]:
        """Results (n, outputs) at points (n, inputs), each with its own first parameters."""
        leading = np.empty((len(points), 0)) if leading is None else leading
        results = np.empty((len(points), self.outputs))
        points, leading = (np.ascontiguousarray(each, dtype=float) for each in (points, leading))
        _run_each(self.address, self.memory.copy(), points, leading, results)
        return results


def compile_tape(tape: Tape, outputs: Sequence[Real], *, wide: bool = False) -> Program:
    """Compile what the outputs need, or load it from disk if the same was compiled before.

    A ``wide`` program interleaves two batches, which is faster but needs twice as many points.
    """
    positions = [tape.position(output) for output in outputs]
    listing = *_needed(tape, positions), WIDE if wide else LANES
    name = hashlib.sha256(repr(listing).encode()).hexdigest()[:24]
    _LISTINGS[name] = listing
    return Program(_compiled(name).address, np.array(tape.memory), len(outputs))


def _needed(tape: Tape, outputs: list[int]) -> tuple[list[Operation], list[int]]:
    needed = set(outputs)
    for position in reversed(range(len(tape.operations))):
        if position in needed:
            needed.update(tape.operations[position].operands)
    moved = {old: new for new, old in enumerate(sorted(needed))}
    kept = (tape.operations[position] for position in moved)
    operations = [
        Operation(
            name,
            tuple(moved[operand] for operand in operands),
            tape.inputs.index(int(immediate)) if name == "input" else immediate,
        )
        for name, operands, immediate in kept
    ]
    return operations, [moved[output] for output in outputs]


@functools.cache
def _compiled(name: str) -> Any:
    def program(memory: Any, points: Any, results: Any, stride: int, count: int) -> None:
        _listing(name, (memory, points, results, stride, count))

    # numba names cache files after the function. Jobs that share one could mix up their builds.
    program.__qualname__ = f"program_{name}"
    return callback(program, types.void(*_ARGUMENTS))


def _type_listing(_: Any, name: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        unpacked = [builder.extract_value(values[1], index) for index in range(len(_ARGUMENTS))]
        write_loop(builder, *_LISTINGS[name.literal_value], unpacked)

    return types.void(name, arguments), generate


def _type_run(_: Any, address: Any, memory: Any, points: Any, results: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[1:4], values[1:4], strict=True)
        ]
        stride = builder.extract_value(arrays[1].shape, 1)
        kind = ir.FunctionType(ir.VoidType(), [context.get_value_type(x) for x in _ARGUMENTS])
        function = builder.inttoptr(values[0], kind.as_pointer())
        builder.call(function, [*(array.data for array in arrays), stride, values[4]])

    return types.void(types.int64, memory, points, results, types.int64), generate


_listing: Any = intrinsic(prefer_literal=True)(_type_listing)
run: Any = intrinsic(_type_run)
"""In a kernel, ``run(address, memory, points, results, count)`` evaluates the first columns.

The rows of ``points`` and ``results`` are contiguous, and equally long: a multiple of its width.
"""


@kernel
def _run_each(address: int, memory: Any, points: Any, leading: Any, results: Any) -> None:
    batch, values = np.zeros((points.shape[1], WIDE)), np.empty((results.shape[1], WIDE))
    for index in range(len(points)):
        for slot in range(leading.shape[1]):
            memory[slot] = leading[index, slot]
        for row in range(len(batch)):
            batch[row, 0] = points[index, row]
        run(address, memory, batch, values, LANES)
        for row in range(len(values)):
            results[index, row] = values[row, 0]
