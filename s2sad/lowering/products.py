"""Restates products with a vector as sums, which fuse with their neighbours; BLAS would not."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Function, Op, Value, producer
from s2sad.ir.rewriter import Rewriter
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
