"""Sums, extremes and matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.families import Family
from s2sad.ir.nodes import Op, Value
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.shapes import Shape
from s2sad.ir.types import INT, Type, array, array_or_scalar, scalar
from s2sad.primitives import arrays
from s2sad.primitives.elementwise import fresh_layout
from s2sad.primitives.functions import chain, greater, less, where


class Reduction(Primitive):
    family = Family.REDUCTION
    how = "add"  # or "max" or "min": how two partial results are joined


class _AlongAxes(Reduction):
    """Removes the sorted, non-empty `axes` and keeps the dtype."""

    def infer(self, op: Op) -> Sequence[Type]:
        source = op.args[0].type
        rank = source.rank - len(op.attrs["axes"])
        ordered = rank <= 1 or fresh_layout(op.args) == "C"
        return [array_or_scalar(source.dtype, rank, "C" if ordered else "A")]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [tuple(n for k, n in enumerate(op.args[0].shape) if k not in op.attrs["axes"])]

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0,)


def _is_long(array: Value, axes: Sequence[int]) -> bool:
    """Whether a sum along `axes` may have more terms than the dtype of `array` can take."""
    lengths = [n if isinstance(n := array.shape[axis], int) else math.inf for axis in axes]
    return sums.is_narrow(array.type) and math.prod(lengths) > sums.FEW_TERMS


def _at_least_single(of: Type) -> Type:
    return scalar(np.promote_types(of.dtype, np.float32))


def wide_total(terms: Value, axes: tuple[int, ...]) -> Value:
    """A sum in a derivative. It gathers widely, and has at least the range of a float32."""
    if not _is_long(terms, axes):
        return total(terms, axes=axes)
    wide = b.convert(terms, sums.widened(terms.type))
    return b.convert(total(wide, axes=axes), _at_least_single(terms.type))


def _wide_product(left: Value, right: Value, careful: bool) -> Value:
    return matmul(left, right, careful=careful, wide=_is_long(left, [-1]))


class _Sum(_AlongAxes, arrays.Linear):
    total = True

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        return [tangents[0] and wide_total(tangents[0], op.attrs["axes"])]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        spread = arrays.expand(cotangent, op.attrs["axes"])
        adjoint.add(op.args[0], arrays.broadcast(spread, *b.dims(op.args[0])))


class _Extreme(_AlongAxes):
    selects = True

    def _shares(self, source: Value, result: Value, axes: tuple[int, ...]) -> tuple[Value, Value]:
        """The entries that tie for each extreme, and the share that each has in its slope."""
        beaten = less if self is largest else greater
        chosen = ~beaten(source, arrays.expand(result, axes))  # all, where that is a NaN
        counter = INT if sums.is_narrow(source.type) else source.type
        count = total(b.convert(chosen, counter), axes=axes)
        ties = b.convert(count, _at_least_single(source.type))
        return chosen, where(result.eq(result), 1.0 / ties, math.nan)

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        chosen, share = self._shares(op.args[0], op.result, op.attrs["axes"])
        return [chain(wide_total(where(chosen, tangents[0], 0.0), op.attrs["axes"]), share)]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        (source,), axes = op.args, op.attrs["axes"]
        chosen, share = self._shares(adjoint.primal(source), adjoint.primal(op.result), axes)
        adjoint.add(source, where(chosen, arrays.expand(chain(cotangent, share), axes), 0.0))


class _SumTo(Reduction, arrays.Shaped):
    """Undoes a broadcast that only the run can tell: sums each axis whose given length is 1.

    The sums gather in double precision.
    """

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.args[0].type.dtype, len(op.args) - 1, "A")]

    def may_alias(self, op: Op) -> bool:
        return True

    def fold(self, op: Op) -> Value | None:
        return op.args[0]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], arrays.broadcast(cotangent, *b.dims(op.args[0])))


class Bilinear(Primitive):
    """Linear in each of its first two operands. With `careful`, zero wins in every product."""

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0, 1)

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        attrs = {**op.attrs, "careful": careful or op.attrs["careful"]}
        pairs = ((tangents[0], op.args[1]), (op.args[0], tangents[1]))
        first, *second = (self(p, q, *op.args[2:], **attrs) for p, q in pairs if p and q)
        return [first + second[0] if second else first]


class _Matmul(Bilinear):
    """Vectors and matrices, or two equal stacks of matrices, of one dtype.

    With `wide`, long sums gather in double precision.
    """

    family = Family.PRODUCT

    def infer(self, op: Op) -> Sequence[Type]:
        rank = len(self.shapes(op)[0])
        ordered = rank < 3 or fresh_layout(op.args) == "C"
        return [array_or_scalar(op.args[0].type.dtype, rank, "C" if ordered else "A")]

    def shapes(self, op: Op) -> Sequence[Shape]:
        left, right = op.args
        return [left.shape[:-1] + (right.shape[-1:] if right.type.rank > 1 else ())]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        careful = adjoint.needs_care(op) or op.attrs["careful"]
        left, right = op.args

        def outer(column: Value, row: Value) -> Value:
            if column.type.rank and row.type.rank:
                column = arrays.expand(column, [1])
            return chain(column, row) if careful else column * row

        if adjoint.wants(left):
            other = adjoint.primal(right)
            if right.type.rank == 1:
                adjoint.add(left, outer(cotangent, other))
            elif left.type.rank == 1:
                adjoint.add(left, _wide_product(other, cotangent, careful))
            else:
                adjoint.add(left, _wide_product(cotangent, arrays.swap_last_axes(other), careful))
        if adjoint.wants(right):
            other = adjoint.primal(left)
            if left.type.rank == 1:
                adjoint.add(right, outer(other, cotangent))
            else:
                adjoint.add(right, _wide_product(arrays.swap_last_axes(other), cotangent, careful))


total = _Sum("sum")
largest, smallest = _Extreme("max", how="max"), _Extreme("min", how="min")
sum_to, matmul = _SumTo("sum_to"), _Matmul("matmul")
# A `matmul` that writes, or with `add` adds, into its first operand. Lowered, each matrix is a
# buffer, a first entry and two strides, and the three lengths follow.
matrix_product = Primitive("matrix_product", writes=True, host_only=True)
