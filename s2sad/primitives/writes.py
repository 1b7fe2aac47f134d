"""Writes into arrays. Operands: the target, the new contents, then any indexes.

With `add` the contents are added instead. As in NumPy, the source is read before anything is
written. The transpose is given the target's shadow, which it must read before it clears.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.nodes import Op, Value, constant
from s2sad.ir.primitive import Adjoint, Tangents
from s2sad.ir.types import Type
from s2sad.primitives import arrays, extents
from s2sad.primitives.functions import where


class _Write(arrays.Linear):
    writes = True
    selects = True

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0, 1)

    def is_redundant(self, op: Op) -> bool:
        return bool(op.attrs["add"] and constant(op.args[1]) == 0)

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        source = tangents[1] or b.placeholder(op.args[0].type.element)
        return b.emit(self, [tangents[0], source, *op.args[2:]], op.attrs)


def _zero(shadow: Value) -> Value:
    return b.placeholder(Type(shadow.type.dtype, weak=shadow.type.dtype == np.float64))


class _Store(_Write):
    """One entry."""

    accesses_entry = True

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        incoming = b.named(arrays.load(cotangent, *op.args[2:]), "d_new")
        if not op.attrs["add"]:
            store(cotangent, _zero(cotangent), *op.args[2:], add=False)
        adjoint.add(op.args[1], incoming)


class _Assign(_Write):
    """Every entry; the source broadcasts. `wide` marks a narrow term of a wide cotangent.

    `fits` promises that the two have one shape, and `fills` that the target was never written.
    """

    def is_redundant(self, op: Op) -> bool:
        return super().is_redundant(op) or (op.args[0] is op.args[1] and not op.attrs["add"])

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        target, source = op.args
        incoming = arrays.copy(cotangent) if target.type.rank else arrays.load(cotangent)
        if not op.attrs["add"]:
            assign(cotangent, _zero(cotangent), add=False)
        adjoint.add(source, incoming, like=target)


class _Scatter(_Write):
    """`target[i, j, ...] = source`, the inverse of `take`. Repeats add up, or the last one stays.

    `unique` promises that no entry is named twice. With `wide`, repeats gather in double precision.
    """

    def must_widen(self, op: Op) -> bool:
        return "wide" in op.attrs and not op.attrs["unique"] and sums.is_narrow(op.args[0].type)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        indexes = [adjoint.primal(index) for index in op.args[2:]]
        unique = op.attrs["unique"]
        incoming = arrays.take(cotangent, *indexes, unique=unique)
        if not op.attrs["add"]:
            scatter(cotangent, _zero(cotangent), *indexes, add=False, unique=unique)
            if not unique and adjoint.wants(op.args[1]):
                incoming = where(_survivors(cotangent, indexes, incoming), incoming, 0.0)
        adjoint.add(op.args[1], incoming, like=incoming)


def _survivors(target: Value, indexes: Sequence[Value], gathered: Value) -> Value:
    """Which of the writes of a scatter no later one replaces."""
    trailing = target.type.rank - len(indexes)
    lengths = b.dims(gathered)[: gathered.type.rank - trailing]
    order = arrays.reshape(arrays.arange(extents.product(lengths)), *lengths)
    latest = arrays.allocate(*b.dims(target)[: len(indexes)], dtype=order.type.dtype, zeroed=False)
    scatter(latest, order, *indexes, add=False, unique=False)
    stays = arrays.take(latest, *indexes, unique=False).eq(order)
    return arrays.expand(stays, range(len(lengths), gathered.type.rank))


store, assign, scatter = _Store("store"), _Assign("assign", host_only=True), _Scatter("scatter")
