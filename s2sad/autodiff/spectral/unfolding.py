"""Brings an array with an axis that counts vectors to the form (matrices, rest, vectors).

    x: (stack, vectors, m, n)    ->    (stack, m * n, vectors) @ (stack, vectors, vectors), and back

That is the product along one mode of a tensor, by its unfolding (Kolda and Bader, "Tensor
decompositions and applications", SIAM Review, 2009), for each matrix of a stack.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.autodiff.spectral.invariance import STACK, Leg, Roles
from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Value
from s2sad.ir.types import Type, promote
from s2sad.primitives import arrays, extents, reductions


class Unfolding:
    """For arrays that broadcast to `lengths`. The axis is given by its position or its role."""

    def __init__(self, lengths: Sequence[Value], roles: Roles, axis: int | Leg) -> None:
        self.lengths = lengths
        self.axis = axis if isinstance(axis, int) else [r is axis for r in roles].index(True)
        self.stack = [k for k, role in enumerate(roles) if role == STACK]
        self.rest = [k for k in range(len(roles)) if k != self.axis and k not in self.stack]
        self.order = (*self.stack, *self.rest, self.axis)
        self.length = lengths[self.axis]
        self.count = extents.product([lengths[k] for k in self.stack])

    def _flat(self, value: Value, lengths: Sequence[Value]) -> Value:
        ordered = arrays.transpose(arrays.broadcast(value, *lengths), axes=self.order)
        rest = extents.product([lengths[k] for k in self.rest])
        return arrays.reshape(arrays.copy(ordered), self.count, rest, self.length)

    def _unflat(self, flat: Value, lengths: Sequence[Value]) -> Value:
        leading = (lengths[k] for k in self.order[:-1])
        ordered = arrays.reshape(arrays.copy(flat), *leading, b.dims(flat)[-1])
        return arrays.transpose(ordered, axes=tuple(map(int, np.argsort(self.order))))

    def _thin(self) -> list[Value]:
        return [Const(1) if k in self.rest else n for k, n in enumerate(self.lengths)]

    def rows(self, weights: Value) -> Value:
        """A row for each matrix, of an array that varies along no other axis."""
        if weights.type.rank:  # another axis may also be empty
            offset = len(self.lengths) - weights.type.rank
            others = tuple(k - offset for k in self.rest if k >= offset)
            others = tuple(k for k in others if weights.shape[k] != 1)
            if others:
                weights = arrays.expand(reductions.total(weights, axes=others), others)
        return arrays.reshape(self._flat(weights, self._thin()), self.count, self.length)

    def spread(self, rows: Value) -> Value:
        """Undoes `rows`."""
        return self._unflat(arrays.broadcast(rows, self.count, self.length), self._thin())

    def mixed(self, value: Value, matrices: Value) -> Value:
        """`value` times a matrix for each in the stack, along the axis."""
        common = Type(promote(value.type, matrices.type))
        right = arrays.broadcast(matrices, self.count, self.length, b.dims(matrices)[2])
        left = self._flat(b.convert(value, common), self.lengths)
        product = reductions.matmul(left, arrays.copy(b.convert(right, common)), careful=True)
        return self._unflat(product, self.lengths)
