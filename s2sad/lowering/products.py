"""Products with a vector become sums, which fuse with their neighbours. Others go to BLAS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.nodes import Const, Function, Op, Value, constant
from s2sad.ir.rewriter import replace_ops
from s2sad.lowering.operands import Operands
from s2sad.lowering.strided import Strided, for_each_index
from s2sad.primitives import arrays, functions, reductions, writes


def _has_a_vector(op: Op) -> bool:
    return op.prim is reductions.matmul and min(arg.type.rank for arg in op.args) == 1


def _as_sum(op: Op, args: list[Value]) -> list[Value]:
    left, right = args
    matrix, vector = (left, right) if right.type.rank == 1 else (right, left)
    axis = left.type.rank - 1 if right.type.rank == 1 else 0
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
    return replace_ops(entry, _has_a_vector, _as_sum)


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
            fits = target.shape == op.args[1].shape and target.type.dtype == op.args[1].type.dtype
            overlaps = any(memory.of(v) is memory.of(target) for v in product.args)
            is_stale = any(memory.written_between(v, product, op) for v in product.args)
            if fits and target.type.layout in "CF" and not (overlaps or is_stale):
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
        lengths = rows, matrices[1].shape[-1], columns
        reductions.matrix_product(*places, *lengths, **{"add": False, **op.attrs})

    for_each_index(stack, multiply, mark=None)
