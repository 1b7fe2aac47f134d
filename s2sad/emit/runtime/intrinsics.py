"""Single instructions that Python cannot spell. They compile far faster than functions do."""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, objmode, types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def select(typer: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second`, without a jump."""
    common = typer.unify_pairs(types.unliteral(first), types.unliteral(second))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*args)

    return common(types.boolean, common, common), generate


@intrinsic
def chain(typer: Any, a: Any, b: Any) -> Any:
    """a * b, but 0 if either is 0, even if the other is infinite or NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = args[0].type(0.0)
        vanishes = builder.or_(*(builder.fcmp_ordered("==", arg, zero) for arg in args))
        return builder.select(vanishes, zero, builder.fmul(*args))

    return a(a, a), generate


@intrinsic
def accumulate(typer: Any, total: Any, term: Any) -> Any:
    """total + term, where the order of the terms is free, so that the loop can be vectorised."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=("reassoc",))

    return total(total, total), generate


@intrinsic(prefer_literal=True)
def overflows(typer: Any, operation: Any, a: Any, b: Any) -> Any:
    """Whether "add", "sub" or "mul" of two integers leaves 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        checked = getattr(builder, f"s{operation.literal_value}_with_overflow")
        return builder.extract_value(checked(args[1], args[2]), 1)

    return types.boolean(operation, types.int64, types.int64), generate


@intrinsic
def clear(typer: Any, buffer: Any) -> Any:
    """buffer[:] = 0"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(buffer)(context, builder, args[0])
        cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)

    return types.void(buffer), generate


@intrinsic
def use_huge_pages(typer: Any, buffer: Any) -> Any:
    """Ask Linux to map a large new buffer in few page faults, as NumPy does for its own."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if sys.platform != "linux":
            return
        array = context.make_array(buffer)(context, builder, args[0])
        size, word = builder.mul(array.nitems, array.itemsize), array.nitems.type
        with cgutils.if_unlikely(builder, builder.icmp_signed(">=", size, word(1 << 22))):
            kind = ir.FunctionType(ir.IntType(32), [word, word, ir.IntType(32)])
            madvise = cgutils.get_or_insert_function(builder.module, kind, "madvise")
            page = builder.and_(builder.ptrtoint(array.data, word), word(-4096))
            builder.call(madvise, [page, size, ir.IntType(32)(14)])

    return types.void(buffer), generate


@njit
def seeded(seed: int) -> Any:
    with objmode(generator="npy_rng"):
        generator = np.random.default_rng(seed)
    return generator
