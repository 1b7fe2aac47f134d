"""Products with a vector become sums, which fuse with their neighbours. Others go to BLAS."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Function, Op, Value, producer
from s2sad.ir.rewriter import Rewriter
from s2sad.lowering.operands import Operands
from s2sad.lowering.strided import Strided
from s2sad.primitives import arrays, functions, reductions


class _VectorProducts(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.name != "matmul" or min(arg.type.rank for arg in op.args) > 1:
            return super().rewrite(op)
        left, right = self.get_all(op.args)
        matrix, vector, axis = (
            (left, right, left.type.rank - 1) if right.type.rank == 1 else (right, left, 0)
        )
        if transposed := producer(matrix, "transpose"):
            matrix, axis = transposed.args[0], 1 - axis  # walk memory in its own order
        vector = arrays.reshape(vector, b.dims(matrix)[axis])
        if matrix.type.rank == 2 and axis == 0:
            vector = arrays.expand(vector, [1])
        times = functions.chain if op.attrs["careful"] else functions.multiply
        return [reductions.total(times(matrix, vector), axes=(axis,))]


def expand_vector_products(entry: Function) -> Function:
    return _VectorProducts().run(entry)


def multiply_matrices(op: Op, operands: Operands) -> Strided:
    buffers, are_transposed = [], []
    for matrix in op.args:
        given = operands.array(matrix)
        flipped = given.transposed((1, 0)) if matrix.type.rank == 2 else given
        is_transposed = flipped.is_contiguous() and not given.is_contiguous()
        buffers.append((flipped if is_transposed else operands.contiguous(matrix)).flat())
        are_transposed.append(is_transposed)
    *stack, rows, inner = operands.shape(op.args[0])
    shape = [*stack, rows, operands.shape(op.args[1])[-1]]
    flags = (*are_transposed, op.result.type.is_inexact, op.attrs["careful"])
    sizes = (*(stack or [b.as_value(1)]), rows, inner, shape[-1])
    product = reductions.matrix_products(*buffers, *sizes, flags=flags)
    return Strided.contiguous(b.named(product, op.result.name), shape)
