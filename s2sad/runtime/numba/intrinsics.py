"""Single instructions that Python cannot spell. They compile far faster than functions do."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, objmode, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from s2sad.runtime.common.routines import copy_of
from s2sad.runtime.numba.llvm import WORD, call_c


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
def serial_chain(typer: Any, a: Any, b: Any) -> Any:
    """As `chain`, but it looks for zeros only after a NaN, which is quicker outside vector code."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero, product = args[0].type(0.0), builder.fmul(*args)
        result = cgutils.alloca_once_value(builder, product)
        with cgutils.if_unlikely(builder, builder.fcmp_unordered("uno", product, product)):
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], True)  # keeps it a branch
            vanishes = builder.or_(*(builder.fcmp_ordered("==", arg, zero) for arg in args))
            builder.store(builder.select(vanishes, zero, product), result)
        return builder.load(result)

    return a(a, a), generate


@intrinsic
def lowered_power(typer: Any, x: Any, p: Any, higher: Any) -> Any:
    """x ** p, given x ** (p + 1)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, limits = args[0].type, np.finfo(x.name)
        size = call_c(builder, f"llvm.fabs.{kind.intrinsic_name}", kind, args[2])
        is_normal = builder.and_(
            builder.fcmp_ordered(">=", size, kind(float(limits.tiny))),
            builder.fcmp_ordered("<=", size, kind(float(limits.max))),
        )
        quotient = builder.fdiv(args[2], args[0])
        result = cgutils.alloca_once_value(builder, quotient)
        with cgutils.if_unlikely(builder, builder.not_(is_normal)):
            builder.store(
                call_c(builder, f"llvm.pow.{kind.intrinsic_name}", kind, *args[:2]), result
            )
        return builder.load(result)

    return x(x, x, x), generate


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


@intrinsic(prefer_literal=True)
def wrapping(typer: Any, operation: Any, a: Any, b: Any) -> Any:
    """The "add", "sub" or "mul" of NumPy's integers. Numba's own is taken never to overflow."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, operation.literal_value)(args[1], args[2])

    return types.int64(operation, types.int64, types.int64), generate


def integer_extreme(relation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed(relation, *args), *args)

    return intrinsic(lambda typer, a, b: (types.int64(types.int64, types.int64), generate))


larger = integer_extreme(">")
smaller = integer_extreme("<")


@intrinsic
def note_failure(typer: Any, failure: Any, report: Any) -> Any:
    """failure[: len(report)] = report"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(failure)(context, builder, args[0]).data
        for position, kind in enumerate(report):
            value = context.cast(
                builder, builder.extract_value(args[1], position), kind, types.float64
            )
            builder.store(value, builder.gep(data, [WORD(position)]))

    return types.void(failure, report), generate


class NoResult(types.Type):  # type: ignore[misc]
    """Goes with whatever else a function returns. `QuickLower` hands the caller zeros."""

    def unify(self, typer: Any, other: Any) -> Any:
        return other


register_model(NoResult)(models.OpaqueModel)


@intrinsic
def no_result(typer: Any) -> Any:
    """What a function returns once it has failed."""
    return NoResult("no_result")(), lambda context, *_: context.get_dummy_value()


@intrinsic(prefer_literal=True)
def entries(typer: Any, buffer: Any, count: Any) -> Any:
    """tuple(buffer[:count])"""
    kind = types.UniTuple(buffer.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(buffer)(context, builder, args[0]).data
        return builder.load(builder.bitcast(data, context.get_value_type(kind).as_pointer()))

    return kind(buffer, count), generate


def running_extreme(name: str, relation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if binding.llvm_version_info[0] < 17:  # has no machine code for the instruction below
            stays = builder.fcmp_ordered(relation, *args)
            return builder.select(
                builder.or_(stays, builder.fcmp_unordered("uno", args[0], args[0])), *args
            )
        kind = args[0].type
        return call_c(builder, f"llvm.{name}.{kind.intrinsic_name}", kind, *args)

    return intrinsic(lambda typer, so_far, entry: (so_far(so_far, so_far), generate))


# np.maximum and np.minimum of floats, in a form that lets a reduction be vectorised.
running_max = running_extreme("maximum", ">")
running_min = running_extreme("minimum", "<")


@njit
def seeded(seed: int) -> Any:
    with objmode(generator="npy_rng"):
        generator = np.random.default_rng(seed)
    return generator


@njit
def forked(generator: Any) -> Any:
    with objmode(copy="npy_rng"):
        copy = copy_of(generator)
    return copy
