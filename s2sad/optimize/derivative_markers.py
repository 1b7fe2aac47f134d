"""Removes what only a further derivative would need, and writes out the formulas of slopes."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir.families import Family
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.rewriter import replace_ops
from s2sad.primitives import arrays
from s2sad.primitives.elementwise import Formula
from s2sad.primitives.exact_points import with_slope_of


def drop_markers(entry: Function) -> Function:
    while any(map(_is_for_derivatives, entry.all_ops())):  # a formula may use others
        entry = replace_ops(entry, _is_for_derivatives, _without)
    return entry


def _is_for_derivatives(op: Op) -> bool:
    return op.family is Family.MARKER or isinstance(op.prim, Formula)


def _without(op: Op, args: list[Value]) -> Sequence[Value]:
    if isinstance(op.prim, Formula):
        return [op.prim.written_out(op, args)]
    outputs = args[: len(op.results)]
    is_copy = op.prim is not with_slope_of
    return [arrays.copy(value) if is_copy and value.type.is_array else value for value in outputs]
