"""The innermost loops of the neighbour searches and of the toys, as vector instructions.

As plain loops they are several times slower: numba keeps the sums in memory, and moves the chosen
values one by one. All arrays here are C-contiguous.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

LANE_BITS = 6
BLOCK = 1 << LANE_BITS

_FUSED = ["contract"]
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_INTS, _FLOATS, _DOUBLES = (
    ir.VectorType(kind, BLOCK) for kind in (_INT32, ir.FloatType(), ir.DoubleType())
)


def _append_inside(
    _: Any,
    points: Any,
    block: Any,
    centres: Any,
    row: Any,
    reach: Any,
    per_bin: Any,
    out: Any,
    end: Any,
) -> Any:
    """List the events of ``points[block]`` with d² ≤ reach from ``centres[row]``, and count them.

    Each is put at ``out.flat[end:]`` as ``int(d² * per_bin) * BLOCK`` plus its place in the block.
    Up to BLOCK numbers are written, however few events there are.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        points, centres, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 6)
        )
        _, block, _, row, reach, per_bin, _, end = arguments
        features = builder.extract_value(centres.shape, 1)
        centre = builder.gep(centres.data, [builder.mul(row, features)])
        rows = builder.bitcast(points.data, _DOUBLES.as_pointer())
        rows = builder.gep(rows, [builder.mul(block, features)])
        total = cgutils.alloca_once_value(builder, _DOUBLES(None))
        with cgutils.for_range(builder, features) as loop:
            x = _repeated(builder, builder.load(builder.gep(centre, [loop.index])))
            step = builder.fsub(builder.load(builder.gep(rows, [loop.index]), align=8), x)
            square = builder.fmul(step, step, flags=_FUSED)
            builder.store(builder.fadd(builder.load(total), square, flags=_FUSED), total)
        squares = builder.load(total)
        within = builder.fcmp_ordered("<=", squares, _repeated(builder, reach))
        bits = builder.bitcast(within, _INT64)
        bins = builder.fptosi(builder.fmul(squares, _repeated(builder, per_bin)), _INTS)
        entries = builder.or_(builder.shl(bins, _INTS(LANE_BITS)), _INTS(list(range(BLOCK))))
        has_compress = "+avx512f" in context.codegen().magic_tuple()[2].split(",")
        copy = _copy_by_sixteens if has_compress else _copy_singly
        copy(builder, entries, builder.gep(out.data, [end]), bits)
        return builder.ctpop(bits)

    index, real = types.intp, types.float64
    return index(points, index, centres, index, real, real, out, index), generate


def _copy_by_sixteens(builder: Any, values: Any, target: Any, bits: Any) -> None:
    sixteen, choice = ir.VectorType(_INT32, 16), ir.VectorType(ir.IntType(1), 16)
    compress = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(sixteen, [sixteen, sixteen, choice]),
        "llvm.x86.avx512.mask.compress.v16i32",
    )
    for start in range(0, BLOCK, 16):
        part = builder.shuffle_vector(values, values, sixteen(list(range(start, start + 16))))
        mask = builder.trunc(builder.lshr(bits, _INT64(start)), ir.IntType(16))
        chosen = builder.call(compress, [part, part, builder.bitcast(mask, choice)])
        builder.store(chosen, builder.bitcast(target, sixteen.as_pointer()), align=4)
        target = builder.gep(target, [builder.ctpop(builder.zext(mask, _INT64))])


def _copy_singly(builder: Any, values: Any, target: Any, bits: Any) -> None:
    source = builder.bitcast(cgutils.alloca_once_value(builder, values), _INT32.as_pointer())
    remaining = cgutils.alloca_once_value(builder, bits)
    with cgutils.for_range(builder, builder.ctpop(bits)) as loop:
        left = builder.load(remaining)
        value = builder.load(builder.gep(source, [builder.cttz(left, ir.IntType(1)(1))]))
        builder.store(value, builder.gep(target, [loop.index]))
        builder.store(builder.and_(left, builder.sub(left, _INT64(1))), remaining)


def _in_range(_: Any, values: Any, start: Any, low: Any, high: Any) -> Any:
    """An integer whose bit i is set if ``low <= values[start + i] < high``, for BLOCK int32s."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(values.data, [arguments[1]]), _INTS.as_pointer())
        low, high = (_repeated(builder, builder.trunc(each, _INT32)) for each in arguments[2:])
        above = builder.sub(builder.load(address, align=4), low)
        return builder.bitcast(builder.icmp_unsigned("<", above, builder.sub(high, low)), _INT64)

    return types.int64(values, types.intp, types.intp, types.intp), generate


def _weighted_sum(
    _: Any, rows: Any, which: Any, factors: Any, start: Any, stop: Any, out: Any
) -> Any:
    """Put ``factors[start:stop] @ rows[which[start:stop]]`` into `out`: BLOCK float32 numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, which, factors, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data
            for i in (0, 1, 2, 5)
        )
        rows = builder.bitcast(rows, _FLOATS.as_pointer())
        total = cgutils.alloca_once_value(builder, _FLOATS(None))
        with cgutils.for_range_slice(builder, arguments[3], arguments[4], _INT64(1)) as (i, _):
            row = builder.gep(rows, [builder.load(builder.gep(which, [i]))])
            factor = _repeated(builder, builder.load(builder.gep(factors, [i])))
            term = builder.fmul(factor, builder.load(row, align=4))
            builder.store(builder.fadd(builder.load(total), term), total)
        builder.store(builder.load(total), builder.bitcast(out, rows.type), align=4)

    return types.none(rows, which, factors, types.intp, types.intp, out), generate


def _larger(_: Any, a: Any, b: Any) -> Any:
    """The maximum of two numbers that are not NaN. Python's keeps a loop from being vectorised."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        maximum = cgutils.get_or_insert_function(builder.module, kind, "llvm.maxnum.f64")
        return builder.call(maximum, arguments, fastmath=["nnan", "nsz"])

    return types.float64(types.float64, types.float64), generate


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, BLOCK)(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, BLOCK)(None))


weighted_sum: Any = intrinsic(_weighted_sum)
append_inside: Any = intrinsic(_append_inside)
in_range: Any = intrinsic(_in_range)
larger: Any = intrinsic(_larger)
lowest_bit: Any = trailing_zeros
