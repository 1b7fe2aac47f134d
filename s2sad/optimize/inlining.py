"""Puts every function that does not recurse in the place of its calls."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from s2sad.errors import LimitError
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.rewriter import Rewriter

_MOST_OPERATIONS = 200_000


def _is_inlined(op: Op) -> bool:
    return op.is_call and not op.callee.is_recursive()


class _Inliner(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if _is_inlined(op):
            return self.inline(op.callee.body, self.get_all(op.args))
        return super().rewrite(op)


def inline_calls(entry: Function) -> Function:
    @functools.cache
    def size(function: Function) -> int:
        return sum(size(op.callee) if _is_inlined(op) else 1 for op in function.body.walk())

    if size(entry) > _MOST_OPERATIONS:
        reason = f"with its calls written out, this has over {_MOST_OPERATIONS:,} operations"
        raise LimitError(reason, entry.loc, 'use backend="numba", which keeps them as calls')
    return _Inliner().run(entry) if entry.callees() else entry
