"""Copies that tell a derivative something, and are removed once it has been told.

    y = override(x, guide)    ->    y = x;  d_y = d_guide
    y = override(x)           ->    y = x;  d_y = 0
    y = taint(x, flags)       ->    y = x;  d_y = d_x, and the pass `taint` follows the flags

An override is the device of the straight-through estimator (Bengio, Léonard and Courville, 2013),
here with a guide whose derivative is exact. It holds for one derivation only.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.rewriter import clone, replace_ops
from s2sad.primitives import arrays, effects


class _Marker(effects.Marker):
    """Has the value of its first operand, and the derivative of the one at `guide`, if any."""

    guide = 0

    def differentiable(self, op: Op) -> Sequence[int]:
        return (self.guide,) if self.guide < len(op.args) else ()

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        return [tangents[self.guide]]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[self.guide], cotangent)


overridden, tainted = _Marker("overridden", guide=1), _Marker("tainted")


def override(value: Value, *guide: Value) -> Value:
    """`value`, with the derivative of `guide`. Without one it is constant to this derivative."""
    shaped = [arrays.sized(x, *b.dims(value)) if x.type.is_array else x for x in guide]
    return b.turned(overridden(*(b.turned(x, value.type) for x in (value, *shaped))), value.type)


def taint(value: Value, flag: Value, site: Op) -> Value:
    """`value`, with a flag on each entry, for the decomposition `site`: see `taint`."""
    spread = arrays.broadcast(flag, *b.dims(value))
    marked = tainted(b.turned(value, value.type), b.turned(spread, value.type), site=site)
    return b.turned(marked, value.type)


def without(marker: Primitive, entry: Function) -> Function:
    def unmarked(_: Op, args: list[Value]) -> list[Value]:
        return [arrays.copy(args[0]) if args[0].type.is_array else args[0]]

    dropped = replace_ops(entry, lambda op: op.prim is marker, unmarked)
    return clone(entry) if dropped is entry else dropped


def drop_overrides(entry: Function) -> Function:
    """A copy in which a further derivative finds the values as they are."""
    return without(overridden, entry)
