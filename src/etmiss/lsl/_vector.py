"""The innermost loops of the neighbour searches and of the toys, as vector instructions.

As plain loops they are several times slower: numba keeps the sums in memory, and moves the chosen
values one by one. All arrays here are C-contiguous.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

BLOCK = 64

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_DOUBLES, _FLOATS = ir.VectorType(ir.DoubleType(), BLOCK), ir.VectorType(ir.FloatType(), BLOCK)


def _inside(_: Any, points: Any, block: Any, centres: Any, row: Any, reach: Any, out: Any) -> Any:
    """Put ``sum((points[block] - centres[row, :, None])**2, axis=0)`` into `out`.

    Returns an integer whose bit i is set if ``out[i] <= reach``.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        points, centres, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 5)
        )

        features = builder.extract_value(centres.shape, 1)
        centre = builder.gep(centres.data, [builder.mul(arguments[3], features)])
        rows = builder.bitcast(points.data, _DOUBLES.as_pointer())
        rows = builder.gep(rows, [builder.mul(arguments[1], features)])
        total = cgutils.alloca_once_value(builder, _DOUBLES(None))
        with cgutils.for_range(builder, features) as loop:
            x = _repeated(builder, builder.load(builder.gep(centre, [loop.index])))
            step = builder.fsub(builder.load(builder.gep(rows, [loop.index]), align=8), x)
            builder.store(builder.fadd(builder.load(total), builder.fmul(step, step)), total)
        builder.store(builder.load(total), builder.bitcast(out.data, rows.type), align=8)
        within = builder.fcmp_ordered("<=", builder.load(total), _repeated(builder, arguments[4]))
        return builder.bitcast(within, ir.IntType(BLOCK))

    return types.uint64(points, types.intp, centres, types.intp, types.float64, out), generate


def _append(_: Any, out: Any, start: Any, values: Any, block: Any, bits: Any) -> Any:
    """Put those of ``values[block]`` whose bit is set at ``out.flat[start:]``, and count them.

    Up to BLOCK places are written, however few bits are set.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        out, values = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2)
        )
        source = builder.gep(values.data, [builder.mul(arguments[3], _INT64(BLOCK))])
        features = context.codegen().magic_tuple()[2].split(",")
        copy = _copy_by_eights if "+avx512f" in features else _copy_singly
        copy(builder, source, builder.gep(out.data, [arguments[1]]), arguments[4])
        return builder.ctpop(arguments[4])

    return types.intp(out, types.intp, values, types.intp, types.uint64), generate


def _copy_by_eights(builder: Any, source: Any, target: Any, bits: Any) -> None:
    eight, choice = ir.VectorType(ir.DoubleType(), 8), ir.VectorType(ir.IntType(1), 8)
    compress = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(eight, [eight, eight, choice]),
        "llvm.x86.avx512.mask.compress.v8f64",
    )
    for start in range(0, BLOCK, 8):
        byte = builder.trunc(builder.lshr(bits, _INT64(start)), ir.IntType(8))
        address = builder.bitcast(builder.gep(source, [_INT64(start)]), eight.as_pointer())
        values = builder.load(address, align=8)
        chosen = builder.call(compress, [values, values, builder.bitcast(byte, choice)])
        builder.store(chosen, builder.bitcast(target, address.type), align=8)
        target = builder.gep(target, [builder.ctpop(builder.zext(byte, _INT64))])


def _copy_singly(builder: Any, source: Any, target: Any, bits: Any) -> None:
    remaining = cgutils.alloca_once_value(builder, bits)
    with cgutils.for_range(builder, builder.ctpop(bits)) as loop:
        left = builder.load(remaining)
        value = builder.load(builder.gep(source, [builder.cttz(left, ir.IntType(1)(1))]))
        builder.store(value, builder.gep(target, [loop.index]))
        builder.store(builder.and_(left, builder.sub(left, _INT64(1))), remaining)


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


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, BLOCK)(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, BLOCK)(None))


weighted_sum: Any = intrinsic(_weighted_sum)
inside: Any = intrinsic(_inside)
append: Any = intrinsic(_append)
lowest_bit: Any = trailing_zeros
