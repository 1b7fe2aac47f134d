"""A decomposition whose vectors do not turn towards each other while two values are close.

    w, v = eigh(a)    ->    coupling = v.T @ d_a @ v
                            d_w = diagonal(coupling)
                            d_v = 0 if is_close else v @ (coupling / (w - w[:, None]))

The usual rule (Giles, "Collected matrix derivative results for forward and reverse mode algorithmic
differentiation", 2008) is cut off there, and `corrections` puts back the part that does not cancel.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from s2sad.autodiff.spectral import ties
from s2sad.autodiff.spectral.markers import override, taint
from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.shapes import extent_of
from s2sad.primitives import arrays
from s2sad.primitives.decompositions import (
    SingularMotion,
    eigh_coupling,
    svd,
    turning_rates,
    unless_failed,
)
from s2sad.primitives.functions import absolute, conjugated, maximum, where
from s2sad.primitives.linalg import diagonal, hermitian, positions, product, resized


class Spectrum:
    """`frozen` has the results of the decomposition `op` of `args`, as constants.

    A rule that is linear in a change of the matrix is given the matrix itself: only the derivative
    of what it makes is used. Columns that complete a basis have the value 0, and no coupling.
    """

    def __init__(
        self, op: Op, args: Sequence[Value], frozen: Sequence[Value], tolerance: ties.Tolerance
    ) -> None:
        self.op, self.args, self.frozen, self.tolerance = op, args, frozen, tolerance
        self.values = frozen[ties.kind_of(op).values]
        self.scale = ties.scale_of(self.values)
        self.count, m, n = b.dims(args[0])
        self.size = maximum(m, n) if op.attrs.get("full") else b.dims(self.values)[1]
        self.padded = ties.padded(self.values, self.size)
        self.is_close = b.named(self._is_close(), "is_close")

    def _is_close(self) -> Value:
        """This chooses between two right formulas, so it may well take 1 for a usual size."""
        least = self.tolerance.epsilon ** (1 / 3) * maximum(self.scale, 1.0)
        first, second = arrays.expand(self.values, [1]), arrays.expand(self.values, [2])
        row, column = positions(first - second)
        close = (absolute(first - second) <= arrays.expand(least, [2])) & (row < column)
        found = ties.count(close, 0, 1, 2) > 0
        if self.op.prim is not svd:
            return found
        is_completed = self.size - b.dims(self.values)[1] > 1
        return found | is_completed | (ties.count(self.values <= least, 0, 1) > 0)

    def unturned(self, results: Sequence[Value]) -> list[Value]:
        """What stands for the `results`. Also sets `coupling`."""
        real = functools.partial(b.convert, target=self.values.type)
        rates = where(self.is_close, 0.0, turning_rates(self.values))
        change = unless_failed(self.args[0], results)
        if self.op.prim is not svd:
            vectors = self.frozen[1]
            self.coupling = eigh_coupling(vectors, change, self.op.attrs["upper"])
            guides = [real(diagonal(self.coupling)), product(vectors, self.coupling * rates)]
            return [*map(override, results, guides), results[2]]
        motion = SingularMotion(self.frozen, self.args, change, self.op.attrs["full"])
        self.coupling = motion.coupling
        if self.op.attrs["full"]:
            self.coupling = resized(self.coupling, self.size, self.size)
        of_u, of_v = motion.of_vectors(motion.coupling * rates)
        guides = [of_u, real(diagonal(motion.inner)), hermitian(of_v)]
        found = [*map(override, results, guides), results[3]]
        for position, axis in ties.kind_of(self.op).vector_axes.items():
            null = self.tolerance.null_columns(self.op, self.frozen, position)
            flag = arrays.expand(ties.flag(null), [3 - axis])
            found[position] = taint(found[position], flag, self.op)
        return found

    def _are_all(self, places: Value) -> bool:
        return places.made_by(arrays.arange) is not None and places.shape == (extent_of(self.size),)

    def at(self, places: Value) -> Value:
        """The values at these places, in a row for each matrix."""
        if self._are_all(places):
            return self.padded
        columns = arrays.transpose(self.padded, axes=(1, 0))
        return arrays.transpose(arrays.take(columns, places, unique=False), axes=(1, 0))

    def gaps(self, rows: Value, columns: Value) -> Value:
        return arrays.expand(self.at(rows), [2]) - arrays.expand(self.at(columns), [1])

    def tied(self, rows: Value, columns: Value) -> Value:
        are_equal = self.tolerance.ties(self.at(rows), self.at(columns), self.scale)
        return are_equal & arrays.expand(rows, [1]).ne(columns)

    def coupled(self, rows: Value, columns: Value, is_conjugate: bool) -> Value:
        """Between different vectors, or between their conjugates."""
        found = conjugated(self.coupling) if is_conjugate else self.coupling
        row = arrays.expand(rows, [1])
        if not (self._are_all(rows) and self._are_all(columns)):
            taken = arrays.take(arrays.transpose(found, axes=(1, 2, 0)), row, columns, unique=False)
            found = arrays.transpose(taken, axes=(2, 0, 1))
        return where(row.eq(columns), 0.0, found)
