"""The vector instructions for a tape."""

import itertools
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from etmiss._simd.lanes import Operation

LANES = 8
WIDE = 2 * LANES

_DOUBLE, _INTEGER = ir.DoubleType(), ir.IntType(64)
_DOUBLES, _INTEGERS = ir.VectorType(_DOUBLE, LANES), ir.VectorType(_INTEGER, LANES)
_TRUTHS = ir.VectorType(ir.IntType(1), LANES)
_POINTER = _DOUBLE.as_pointer()
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
_LOGIC = {"and": "and_", "or": "or_", "not": "not_", "select": "select"}
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


def write_loop(
    builder: Any,
    operations: Sequence[Operation],
    outputs: Sequence[int],
    width: int,
    arguments: Sequence[Any],
) -> None:
    """Evaluate ``count`` points, ``width`` at a time. Coordinates and results are rows."""
    memory, points, results, stride, count = arguments
    writer = _Writer(builder, memory, {})
    varying: set[int] = set()
    for position, operation in enumerate(operations):
        if operation.name in ("input", "call") or varying.intersection(operation.operands):
            varying.add(position)
        else:
            writer.write(position, operation)

    writers = {lane: _Writer(builder, memory, writer.values) for lane in range(0, width, LANES)}
    with cgutils.for_range_slice(builder, _INTEGER(0), count, _INTEGER(width)) as (first, _):

        def batch(rows: Any, row: int, lane: int) -> Any:
            offset = builder.add(first, builder.mul(stride, _INTEGER(row)))
            start = builder.gep(rows, [builder.add(offset, _INTEGER(lane))])
            return builder.bitcast(start, _DOUBLES.as_pointer())

        for position, (lane, writer) in itertools.product(sorted(varying), writers.items()):
            operation = operations[position]
            if operation.name == "input":
                row = batch(points, int(operation.immediate), lane)
                writer.values[position] = builder.load(row, align=8)
            else:
                writer.write(position, operation)
        for lane, writer in writers.items():
            for index, position in enumerate(outputs):
                builder.store(writer.values[position], batch(results, index, lane), align=8)


class _Writer:
    def __init__(self, builder: Any, memory: Any, values: dict[int, Any]) -> None:
        self.builder, self.memory, self.values = builder, memory, dict(values)

    def write(self, position: int, operation: Operation) -> None:
        operands = [self.values[operand] for operand in operation.operands]
        self.values[position] = self._value(operation.name, operands, operation.immediate)

    def _value(self, name: str, operands: list[Any], immediate: float) -> Any:
        builder = self.builder
        if name in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[name])(*operands, flags=["contract"])
        if name in _LOGIC:
            return getattr(builder, _LOGIC[name])(*operands)
        match name:
            case "number":
                return _DOUBLES([immediate] * LANES)
            case "truth":
                return _TRUTHS([int(immediate)] * LANES)
            case "parameter":
                return self._gather([_INTEGER(int(immediate))] * LANES)
            case "lookup":
                start, index = (builder.fptosi(operand, _INTEGERS) for operand in operands)
                offsets = builder.add(start, index)
                return self._gather([self._lane(offsets, lane) for lane in range(LANES)])
            case "neg":
                return builder.fneg(*operands)
            case "<" | "<=" | "==":
                return builder.fcmp_ordered(name, *operands)
            case "!=":
                return builder.fcmp_unordered(name, *operands)
            case "two_to_the":
                biased = builder.add(builder.fptosi(*operands, _INTEGERS), _all(_EXPONENT_BIAS))
                return builder.bitcast(builder.shl(biased, _all(_MANTISSA_BITS)), _DOUBLES)
            case "binary_exponent":
                biased = builder.lshr(builder.bitcast(*operands, _INTEGERS), _all(_MANTISSA_BITS))
                return builder.sitofp(builder.sub(biased, _all(_EXPONENT_BIAS)), _DOUBLES)
            case "call":
                return self._call(int(immediate), *operands)
            case "result":
                return operands[0][int(immediate)]
        signature = ir.FunctionType(_DOUBLES, [_DOUBLES])
        intrinsic = f"llvm.{name}.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, signature, intrinsic)
        return builder.call(function, operands)

    def _lane(self, vector: Any, lane: int) -> Any:
        return self.builder.extract_element(vector, _INTEGER(lane))

    def _gather(self, offsets: list[Any]) -> Any:
        vector = _DOUBLES(ir.Undefined)
        loaded = {}
        for lane, offset in enumerate(offsets):
            if offset not in loaded:
                loaded[offset] = self.builder.load(self.builder.gep(self.memory, [offset]))
            vector = self.builder.insert_element(vector, loaded[offset], _INTEGER(lane))
        return vector

    def _call(self, count: int, address: Any, start: Any, live: Any, *arguments: Any) -> list[Any]:
        builder = self.builder
        signature = ir.FunctionType(ir.VoidType(), [_POINTER] * 3)
        address, start = (builder.fptosi(self._lane(x, 0), _INTEGER) for x in (address, start))
        function = builder.inttoptr(address, signature.as_pointer())
        given = cgutils.alloca_once(builder, _DOUBLE, size=len(arguments))
        returned = cgutils.alloca_once(builder, _DOUBLE, size=count)
        results = [cgutils.alloca_once(builder, _DOUBLES) for _ in range(count)]
        with cgutils.for_range(builder, _INTEGER(LANES)) as loop:
            for index, argument in enumerate(arguments):
                value = builder.extract_element(argument, loop.index)
                builder.store(value, builder.gep(given, [_INTEGER(index)]))
            slots = [builder.gep(returned, [_INTEGER(index)]) for index in range(count)]
            for slot in slots:
                builder.store(_DOUBLE(float("nan")), slot)
            with builder.if_then(builder.extract_element(live, loop.index)):
                builder.call(function, [given, builder.gep(self.memory, [start]), returned])
            for slot, result in zip(slots, results, strict=True):
                lane = builder.gep(builder.bitcast(result, _POINTER), [loop.index])
                builder.store(builder.load(slot), lane)
        return [builder.load(result) for result in results]


def _all(number: int) -> Any:
    return _INTEGERS([number] * LANES)
