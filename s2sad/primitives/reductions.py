"""Sums, extremes and matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.shapes import Shape, extent_of
from s2sad.ir.types import Type, array, array_or_scalar
from s2sad.primitives import arrays
from s2sad.primitives.elementwise import fresh_layout
from s2sad.primitives.functions import chain, where


class _Reduction(Primitive):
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


class _Sum(_Reduction, arrays.Linear):
    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        spread = arrays.expand(cotangent, op.attrs["axes"])
        adjoint.add(op.args[0], arrays.broadcast(spread, *b.dims(op.args[0])))


class _Extreme(_Reduction):
    selects = True

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        (source,), axes = op.args, op.attrs["axes"]
        chosen = source.eq(arrays.expand(op.result, axes))
        ties = total(b.convert(chosen, source.type), axes=axes)
        return [total(where(chosen, tangents[0], 0.0), axes=axes) / ties]


class _SumTo(arrays.Linear):
    """Undoes a broadcast that only the run can tell: sums each axis whose given length is 1."""

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.args[0].type.dtype, len(op.args) - 1, "A")]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [tuple(map(extent_of, op.args[1:]))]

    def may_alias(self, op: Op) -> bool:
        return True

    def fold(self, op: Op) -> Value | None:
        return op.args[0]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], arrays.broadcast(cotangent, *b.dims(op.args[0])))


class _Matmul(Primitive):
    """Vectors and matrices, or two equal stacks of matrices, of one dtype.

    With `careful`, zero wins in every product.
    """

    def infer(self, op: Op) -> Sequence[Type]:
        rank = len(self.shapes(op)[0])
        ordered = rank < 3 or fresh_layout(op.args) == "C"
        return [array_or_scalar(op.args[0].type.dtype, rank, "C" if ordered else "A")]

    def shapes(self, op: Op) -> Sequence[Shape]:
        left, right = op.args
        return [left.shape[:-1] + (right.shape[-1:] if right.type.rank > 1 else ())]

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0, 1)

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        careful = careful or op.attrs["careful"]
        pairs = ((tangents[0], op.args[1]), (op.args[0], tangents[1]))
        first, *second = (matmul(p, q, careful=careful) for p, q in pairs if p and q)
        return [first + second[0] if second else first]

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
                adjoint.add(left, matmul(other, cotangent, careful=careful))
            else:
                adjoint.add(left, matmul(cotangent, arrays.swap_last_axes(other), careful=careful))
        if adjoint.wants(right):
            other = adjoint.primal(left)
            if left.type.rank == 1:
                adjoint.add(right, outer(other, cotangent))
            else:
                adjoint.add(right, matmul(arrays.swap_last_axes(other), cotangent, careful=careful))


class _MatrixProduct(Primitive):
    """A `matmul` that writes, or with `add` adds, into its first operand.

    Lowered, each matrix is a buffer, a first entry and two strides, and the three lengths follow.
    """

    writes = True


matrix_product = _MatrixProduct("matrix_product")
total, largest, smallest = _Sum("sum"), _Extreme("max"), _Extreme("min")
sum_to, matmul = _SumTo("sum_to"), _Matmul("matmul")
