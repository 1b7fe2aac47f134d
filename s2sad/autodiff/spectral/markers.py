"""Copies that tell a derivative something, and are removed once it has been told."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.shapes import Shape
from s2sad.ir.types import Type
from s2sad.primitives import arrays


class _Marker(Primitive):
    """Has the value of its first operand, and the derivative of the one at `guide`, if any."""

    def __init__(self, name: str, guide: int) -> None:
        super().__init__(name)
        self.guide = guide

    def infer(self, op: Op) -> Sequence[Type]:
        return [op.args[0].type.with_layout("C")]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [op.args[0].shape]

    def differentiable(self, op: Op) -> Sequence[int]:
        return (self.guide,) if self.guide < len(op.args) else ()

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        return [tangents[self.guide]]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[self.guide], cotangent)


steered, judged = _Marker("steered", 1), _Marker("judged", 0)


def steer(value: Value, *guide: Value) -> Value:
    """`value`, with the derivative of `guide`. Without one it is constant to this derivative."""
    shaped = [arrays.sized(x, *b.dims(value)) if x.type.is_array else x for x in guide]
    return b.turned(steered(*(b.turned(x, value.type) for x in (value, *shaped))), value.type)


def judge(value: Value, verdict: Value, site: Op) -> Value:
    """`value`, with a verdict on each entry, for the decomposition `site`: see `doubts`."""
    spread = arrays.broadcast(verdict, *b.dims(value))
    marked = judged(b.turned(value, value.type), b.turned(spread, value.type), site=site)
    return b.turned(marked, value.type)


class Dropper(Rewriter):
    def __init__(self, marker: Primitive) -> None:
        super().__init__()
        self.marker = marker

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.prim is not self.marker:
            return super().rewrite(op)
        value = self.get(op.args[0])
        return [arrays.copy(value) if value.type.is_array else value]


def drop_steering(entry: Function) -> Function:
    """A copy in which a further derivative finds the values as they are."""
    return Dropper(steered).run(entry)
