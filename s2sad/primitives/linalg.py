"""Linear systems and determinants, on stacks of float64 or complex128 matrices: always three axes.

Factors have no derivative of their own. An operation that uses them also takes the matrix that
they came from, which is what it is differentiated by, so both sweeps share one factorisation.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.primitive import Adjoint, Tangents
from s2sad.ir.shapes import extent_of
from s2sad.primitives import arrays, reductions
from s2sad.primitives.functions import chain, conjugated, where
from s2sad.primitives.routines import Routine, Signature


class MatrixRoutine(Routine):
    """Is spelled alike on both backends, and differentiated by its first operand alone."""

    def __init__(self, name: str, signature: Signature, call: str, **rules: Any) -> None:
        super().__init__(name, signature, call, call, **rules)

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0,) if self._tangent or self.has_transpose else ()


def like_first(a: Value, *_: Value, **__: Any) -> list[tuple[Any, Sequence[Any]]]:
    return [(a.type.dtype, a.shape)]


def product(left: Value, right: Value) -> Value:
    return reductions.matmul(left, right, careful=False)


def hermitian(a: Value) -> Value:
    return swapped(conjugated(a))


def positions(a: Value) -> tuple[Value, Value]:
    """The row and the column of each entry, to be broadcast."""
    _, rows, columns = b.dims(a)
    return arrays.expand(arrays.arange(rows), [1]), arrays.arange(columns)


def diagonal(a: Value) -> Value:
    row, column = positions(a)
    return reductions.total(where(row.eq(column), a, 0.0), axes=(1,))


def triangle(a: Value, lower: bool, strict: bool = False) -> Value:
    row, column = positions(a)
    far, near = (row, column) if lower else (column, row)
    return where(far > near if strict else far >= near, a, 0.0)


def identity_like(a: Value) -> Value:
    row, column = positions(a)
    return arrays.broadcast(b.convert(row.eq(column), a.type), *b.dims(a))


def _outer(columns: Value, rows: Value, careful: bool) -> Value:
    if columns.shape[2] == 1:  # fuses with what follows, and compiles in half the time
        return chain(columns, rows) if careful else columns * rows
    return reductions.matmul(columns, rows, careful=careful)


class Solve(MatrixRoutine):
    """The x for which a @ x = b, given a, b and any factors; with `transposed`, a.T @ x = b."""

    def __init__(self, name: str, call: str) -> None:
        super().__init__(name, lambda a, rhs, *_, **__: like_first(rhs), call)

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0, 1)

    def _part_read(self, op: Op, a: Value) -> Value:
        return triangle(a, op.attrs["lower"], op.attrs["unit"]) if "lower" in op.attrs else a

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        (a, _, *factors), (of_a, residual, *_) = op.args, tangents
        if of_a is not None:
            of_a = self._part_read(op, of_a)
            moved = product(swapped(of_a) if op.attrs["transposed"] else of_a, op.result)
            residual = -moved if residual is None else residual - moved
        return b.emit(self, [a, residual, *factors], op.attrs)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        a, rhs, *factors = op.args
        attrs = op.attrs | {"transposed": not op.attrs["transposed"]}
        of_rhs = self(adjoint.primal(a), cotangent, *map(adjoint.primal, factors), **attrs)
        adjoint.add(rhs, of_rhs)
        if adjoint.wants(a):
            x = adjoint.primal(op.result)
            left, right = (x, -of_rhs) if op.attrs["transposed"] else (-of_rhs, x)
            outer = _outer(left, swapped(right), adjoint.needs_care(op))
            adjoint.add(a, self._part_read(op, outer))


class _Cofactors(MatrixRoutine):
    """The gradient of the determinant. Its Jacobian is a Hessian, and so its own transpose."""

    def _slope(self, a: Value, direction: Value) -> Value:
        # A cofactor is linear in each row but its own. Replacing the rows one at a time takes n
        # factorisations, but unlike formulas with the inverse it is right at singular matrices.
        count, n, _ = b.dims(a)
        row, column = positions(a)
        replaced = arrays.expand(row.eq(column), [2])
        variants = where(replaced, arrays.expand(direction, [1]), arrays.expand(a, [1]))
        stack = arrays.reshape(arrays.copy(variants), count * n, n, n)
        each = arrays.reshape(self(stack, *factored(stack)), count, n, n, n)
        return reductions.total(where(replaced, 0.0, each), axes=(1,))

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        assert tangents[0] is not None
        return [self._slope(op.args[0], tangents[0])]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], self._slope(adjoint.primal(op.args[0]), cotangent))


def factored(a: Value) -> list[Value]:
    return b.emit(lu, [a])[:2]


def _det_tangent(_: Sequence[Value], operands: Sequence[Value], tangents: Tangents) -> Tangents:
    return [reductions.total(chain(cofactors(*operands), tangents[0]), axes=(1, 2))]


def _slogdet_tangent(
    results: Sequence[Value], operands: Sequence[Value], tangents: Tangents
) -> Tangents:
    (sign, size), (a, *factors) = results, operands
    gradient = lu_solve(a, identity_like(a), *factors, transposed=True)
    of_logarithm = reductions.total(chain(gradient, tangents[0]), axes=(1, 2))
    of_size = b.convert(of_logarithm, size.type)
    return [sign * (of_logarithm - of_size) if a.type.kind == "c" else None, of_size]


# A copy: for a view, compiled code would need loops of its own before each routine.
swapped: Routine = Routine(
    "swapped",
    lambda a: [(a.type.dtype, (a.shape[0], a.shape[2], a.shape[1]))],
    "_0.mT.copy()",
    "transposed_matrices(_0)",
    transpose=lambda cotangent, _: swapped(cotangent),
)
resized: MatrixRoutine = MatrixRoutine(
    "resized",
    lambda a, *lengths: [(a.type.dtype, (a.shape[0], *map(extent_of, lengths)))],
    "resized_matrices(_0, _1, _2)",
    transpose=lambda cotangent, operands: resized(cotangent, *b.dims(operands[0])[1:]),
)
lu = MatrixRoutine(
    "lu", lambda a: [*like_first(a), (np.int32, a.shape[:2]), (bool, ())], "lu_factors(_0)"
)
lu_solve = Solve("lu_solve", "lu_solution(_2, _3, _1, np.bool_({transposed}))")
triangular_solve = Solve(
    "triangular_solve",
    "triangular_solution(_0, _1, np.bool_({lower}), np.bool_({transposed}), np.bool_({unit}))",
)
cofactors = _Cofactors("cofactors", like_first, "lu_cofactors(_1, _2)")
det = MatrixRoutine(
    "det",
    lambda a, *_: [(a.type.dtype, a.shape[:1])],
    "lu_determinants(_1, _2)",
    tangent=_det_tangent,
)
slogdet = MatrixRoutine(
    "slogdet",
    lambda a, *_: [(a.type.dtype, a.shape[:1]), (np.float64, a.shape[:1])],
    "lu_slogdet(_1, _2)",
    tangent=_slogdet_tangent,
)
