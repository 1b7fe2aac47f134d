"""Patterns of sparse matrices, and their linear systems. Indexes are int64, and are in range.

A factorisation is SciPy's object, which a program knows by a key. It is kept while the array from
`keeper` lives, if there is room. A solve also takes the matrix, so it can always make it again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.primitive import Adjoint, Tangents
from s2sad.ir.shapes import extent_of
from s2sad.primitives import arrays, reductions, writes
from s2sad.primitives.functions import chain
from s2sad.primitives.routines import Routine, Signature

_INDEXES = np.int64, [None]


def _routine(name: str, signature: Signature, call: str, **traits: Any) -> Routine:
    return Routine(name, signature, call, call, **traits)


class _Solve(Routine):
    """Operands: the entries, a matrix of right sides, the rows, the columns, a keeper and a key."""

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0, 1)

    def _ends(self, op: Op) -> Sequence[Value]:
        """For each entry, its equation and its unknown."""
        return op.args[3:1:-1] if op.attrs["transposed"] else op.args[2:4]

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        of_entries, residual = tangents[:2]
        if of_entries is not None:
            (equations, unknowns), moved = self._ends(op), arrays.new_zeros_like(op.result)
            x = arrays.take(op.result, unknowns, unique=False)
            terms = chain(arrays.expand(of_entries, [1]), x)
            writes.scatter(moved, terms, equations, add=True, unique=False)
            residual = -moved if residual is None else residual - moved
        return b.emit(self, [op.args[0], residual, *op.args[2:]], op.attrs)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        entries, rhs, *rest = op.args
        attrs = op.attrs | {"transposed": not op.attrs["transposed"]}
        of_rhs = self(adjoint.primal(entries), cotangent, *map(adjoint.primal, rest), **attrs)
        adjoint.add(rhs, of_rhs)
        if adjoint.wants(entries):
            equations, unknowns = map(adjoint.primal, self._ends(op))
            left = arrays.take(of_rhs, equations, unique=False)
            right = arrays.take(adjoint.primal(op.result), unknowns, unique=False)
            adjoint.add(entries, -reductions.total(chain(left, right), axes=(1,)))


# (pointers, count): the row of each entry of a compressed matrix.
rows = _routine(
    "entry_rows",
    lambda _, count: [(np.int64, [extent_of(count)])],
    "entry_rows(_0, np.int64(_1))",
    total=True,
)
# (rows, columns, *shape): each entry's place among the distinct ones, which follow in order.
distinct = _routine(
    "distinct_entries",
    lambda own, *_: [(np.int64, own.shape), _INDEXES, _INDEXES],
    "distinct_entries(_0, _1, np.int64(_2), np.int64(_3))",
)
# (first, second, limit): every pair of positions at which the two hold the same number.
pairs = _routine("equal_pairs", lambda *_: [_INDEXES] * 2, "equal_pairs(_0, _1, np.int64(_2))")

keeper = _routine("keeper", lambda: [_INDEXES], "new_keeper()", total=True, needs_gil=True)
# (entries, rows, columns, size, keeper): the key, which is negative if the matrix is singular.
factor = _routine(
    "sparse_factor",
    lambda *_, **__: [(np.int64, ())],
    "sparse_factor(_0, _1, _2, np.int64(_3), _4, {settings!r})",
    total=True,
    needs_gil=True,
)
_SOLVE = "sparse_solution(_0, _1, _2, _3, _4, _5, {settings!r}, np.bool_({transposed}))"
solve = _Solve(
    "sparse_solve", lambda _, rhs, *__, **___: [(rhs.type.dtype, rhs.shape)], _SOLVE, _SOLVE
)
solve.needs_gil = True
