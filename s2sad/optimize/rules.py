"""Removes what only a further derivative would need."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives import arrays

_MARKERS = ("custom", "stop_gradient", "keep_constant")


class _Dropper(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.name not in _MARKERS:
            return super().rewrite(op)
        outputs = self.get_all(op.args[: len(op.results)])
        return [arrays.copy(value) if value.type.is_array else value for value in outputs]


def drop_rules(entry: Function) -> Function:
    return _Dropper().run(entry) if any(op.name in _MARKERS for op in entry.all_ops()) else entry
