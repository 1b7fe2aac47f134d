"""Which columns of a decomposition's factors are too near to being arbitrary.

    eigh, w = [1, 1, 3]                    ->    the vectors 0 and 1
    svd of a tall matrix, s = [2, 0]       ->    the left vector 1
    qr, column 1 a multiple of column 0    ->    the columns of Q from 1 on

A vector moves by the change of the matrix over the gap to the other values (Davis and Kahan, "The
rotation of eigenvectors by a perturbation III", SIAM J. Numer. Anal., 1970). So the usual rules
divide by a gap once for each order of derivative, and rounding errors with it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.shapes import extent_of
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays, reductions
from s2sad.primitives.decompositions import Decomposition, qr, svd
from s2sad.primitives.functions import absolute, maximum, where
from s2sad.primitives.linalg import diagonal, positions, resized

# A gap must pass these shares of its two values and of the whole spectrum, for a first derivative.
_DOUBLE, _SINGLE = (1e-9, 1e-10), (3e-5, 1e-6)


def kind_of(op: Op) -> Decomposition:
    assert isinstance(op.prim, Decomposition)
    return op.prim


def count(mask: Value, *axes: int) -> Value:
    return reductions.total(b.convert(mask, Type(INT.dtype)), axes=axes)


def flag(ambiguous: Value) -> Value:
    return where(ambiguous, math.nan, 1.0)


def scale_of(values: Value) -> Value:
    """The size of each spectrum in a stack. Unlike a maximum, it can be taken of an empty one."""
    length = maximum(b.dims(values)[1], 1)
    return arrays.expand(reductions.total(absolute(values), axes=(1,)), [1]) / length


def padded(rows: Value, length: Value) -> Value:
    if rows.shape[1] == extent_of(length):
        return rows
    wide = resized(arrays.copy(arrays.expand(rows, [1])), 1, length)
    return arrays.reshape(wide, b.dims(rows)[0], length)


@dataclass(frozen=True)
class Tolerance:
    is_single: bool
    order: int

    @property
    def epsilon(self) -> float:
        return 2.0**-23 if self.is_single else 2.0**-52

    def _share(self, which: int) -> float:
        return float((_SINGLE if self.is_single else _DOUBLE)[which] ** (1 / self.order))

    def ties(self, rows: Value, columns: Value, scale: Value) -> Value:
        """Whether each of the values `rows` counts as equal to each of `columns`."""
        first, second = arrays.expand(rows, [2]), arrays.expand(columns, [1])
        least = self._share(0) * absolute(0.5 * first + 0.5 * second)
        return absolute(first - second) <= least + self._share(1) * arrays.expand(scale, [2])

    def vanishes(self, values: Value, scale: Value) -> Value:
        return absolute(values) <= self._share(1) * scale

    def null_columns(self, op: Op, results: Sequence[Value], position: int) -> Value:
        """Of the singular vectors at `position`, those that a small change turns far.

        A square matrix's one null vector is not among them: the other vectors decide it. They do
        not decide a phase, though, which a complex U has of its own.
        """
        values, axis, lengths = (
            results[1],
            kind_of(op).vector_axes[position],
            b.dims(results[position]),
        )
        length, columns = lengths[3 - axis], lengths[axis]
        short, place = b.dims(values)[1], arrays.arange(columns)
        small = self.vanishes(padded(values, columns), scale_of(values))
        found = arrays.expand(count(small & (place < short), 1), [1])
        has_phase = results[position].type.kind == "c" and position == 0
        return small & (found > where((length > short) | has_phase, 0, 1))

    def arbitrary_columns(self, op: Op, results: Sequence[Value], position: int) -> Value:
        """For each vector in the result at `position`, whatever is done with it."""
        axis = kind_of(op).vector_axes[position]
        columns = b.dims(results[position])[axis]
        if op.prim is qr:
            return self._after_dependent_column(results, position, columns)
        values = padded(results[kind_of(op).values], columns)
        tied = self.ties(values, values, scale_of(results[kind_of(op).values]))
        repeated = count(tied, 1) > 1
        if op.prim is not svd:
            return repeated
        if results[position].type.kind == "c":  # nothing decides the phase of a further column
            repeated = repeated | (arrays.arange(columns) >= b.dims(results[1])[1])
        return repeated | self.null_columns(op, results, position)

    def _after_dependent_column(
        self, results: Sequence[Value], position: int, size: Value
    ) -> Value:
        """Columns of Q or rows of R. The last pivot decides nothing but a tall Q's last column."""
        q, r = results
        (_, m, _), (_, _, n), column = b.dims(q), b.dims(r), positions(r)[1]
        decided = int(q.type.kind != "c")  # columns that the others leave no choice in
        deciding = (column < m - decided) & (column < n - position)
        dependent = deciding & self.vanishes(diagonal(r), reductions.total(absolute(r), axes=(1,)))
        place = arrays.arange(size)
        after = count(arrays.expand(dependent, [2]) & (arrays.expand(column, [1]) <= place), 1) > 0
        return after if position else after | ((place >= n) & (m - n > decided))
