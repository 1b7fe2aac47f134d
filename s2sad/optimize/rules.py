"""Removes what only a further derivative would need, and writes out the formulas of slopes."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives import arrays
from s2sad.primitives.elementwise import Formula

_MARKERS = ("custom", "stop_gradient", "keep_constant", "with_slope_of", "tie")


class _Dropper(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if isinstance(op.prim, Formula):
            return [op.prim.written_out(op, self.get_all(op.args))]
        if op.name not in _MARKERS:
            return super().rewrite(op)
        outputs = self.get_all(op.args[: len(op.results)])
        if op.name == "with_slope_of":
            return outputs
        return [arrays.copy(value) if value.type.is_array else value for value in outputs]


def drop_rules(entry: Function) -> Function:
    has_work = any(op.name in _MARKERS or isinstance(op.prim, Formula) for op in entry.all_ops())
    return _Dropper().run(entry) if has_work else entry
