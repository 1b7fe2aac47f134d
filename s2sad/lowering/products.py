"""Products with a vector become sums, which fuse with their neighbours. Others go to BLAS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.nodes import Const, Function, Op, Value, constant
from s2sad.ir.rewriter import Rewriter
from s2sad.lowering.operands import Operands
from s2sad.lowering.strided import Strided, for_each_index
from s2sad.primitives import arrays, functions, reductions, writes


class _VectorProducts(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.prim is not reductions.matmul or min(arg.type.rank for arg in op.args) > 1:
            return super().rewrite(op)
        left, right = self.get_all(op.args)
        matrix, vector, axis = (
            (left, right, left.type.rank - 1) if right.type.rank == 1 else (right, left, 0)
        )
        if transposed := matrix.made_by(arrays.transpose):
            matrix, axis = transposed.args[0], 1 - axis  # walk memory in its own order
        vector = arrays.reshape(vector, b.dims(matrix)[axis])
        if matrix.type.rank == 2 and axis == 0:
            vector = arrays.expand(vector, [1])
        times = functions.chain if op.attrs["careful"] else functions.multiply
        if op.attrs.get("wide"):
            return [reductions.wide_total(times(matrix, vector), (axis,))]
        return [reductions.total(times(matrix, vector), axes=(axis,))]


def expand_vector_products(entry: Function) -> Function:
    is_needed = any(op.prim is reductions.matmul for op in entry.all_ops())
    return _VectorProducts().run(entry) if is_needed else entry


def accumulate_products(entry: Function) -> None:
    """`c += a @ b` becomes one operation, which BLAS does in place."""
    memory, uses = Memory(entry), Counter(v for f in entry.reachable() for v in f.body.operands())
    for block in entry.all_blocks():
        here = set(block.ops)
        for position, op in enumerate(block.ops):
            product = op.args[1].made_by(reductions.matmul) if op.prim is writes.assign else None
            if product is None or product not in here or uses[product.result] > 1:
                continue
            target = op.args[0]
            fits = (target.shape, target.type.dtype) == (
                product.result.shape,
                product.result.type.dtype,
            )
            if (
                fits
                and target.type.layout in "CF"
                and not any(
                    memory.of(v) is memory.of(target) or memory.written_between(v, product, op)
                    for v in product.args
                )
            ):
                attrs = {**op.attrs, **product.attrs}
                block.ops[position] = Op(
                    reductions.matrix_product, [target, *product.args], attrs, loc=product.loc
                )


def multiply_matrices(target: Strided, op: Op, operands: Operands) -> None:
    def for_blas(matrix: Value) -> Strided:
        given = operands.array(matrix)
        return given if 1 in map(constant, given.strides[-2:]) else operands.contiguous(matrix)

    matrices = [target, *map(for_blas, op.args[-2:])]
    if constant(target.strides[-1]) != 1:
        swapped = (*range(len(target.shape) - 2), -1, -2)
        matrices = [matrices[k].transposed(swapped) for k in (0, 2, 1)]
    *stack, rows, columns = matrices[0].shape

    def multiply(layer: Sequence[Value]) -> None:
        corner = [*layer, Const(0), Const(0)]
        places = [v for m in matrices for v in (m.buffer, m.position(corner), *m.strides[-2:])]
        reductions.matrix_product(
            *places, rows, matrices[1].shape[-1], columns, **{"add": False, **op.attrs}
        )

    for_each_index(stack, multiply, mark=None)
