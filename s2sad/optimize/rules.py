"""Removes what only a further derivative would need, and writes out the formulas of slopes."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir.families import Family
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives import arrays, exact_points
from s2sad.primitives.elementwise import Formula


class _Dropper(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if isinstance(op.prim, Formula):
            return [op.prim.written_out(op, self.get_all(op.args))]
        if op.family is not Family.MARKER:
            return super().rewrite(op)
        outputs = self.get_all(op.args[: len(op.results)])
        if op.prim is exact_points.with_slope_of:
            return outputs
        return [arrays.copy(value) if value.type.is_array else value for value in outputs]


def drop_rules(entry: Function) -> Function:
    has_work = any(
        op.family is Family.MARKER or isinstance(op.prim, Formula) for op in entry.all_ops()
    )
    return _Dropper().run(entry) if has_work else entry
