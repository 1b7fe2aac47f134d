"""Marks the chain rule's products in innermost loops that run one iteration at a time.

There each waits for the last, so a test for zero would lengthen the wait, while a branch on
a rare NaN costs next to nothing. Anywhere else that branch would stop vectorising.
"""

from __future__ import annotations

from s2sad.ir.nodes import Function, Op, Value
from s2sad.primitives import functions, lists

_REORDERED = (functions.accumulate, functions.running_max, functions.running_min)
_MOST_BRANCHES = 200  # in one loop; LLVM's time grows faster than their number


def _feeds_itself(loop: Op) -> bool:
    """Whether a float that `loop` carries is made from such floats, other than by a free sum."""
    derived: set[Value] = {p for p in loop.carried if p.type.kind == "f"}
    for op in loop.body.ops:
        if op.prim not in _REORDERED and (op.blocks or not derived.isdisjoint(op.args)):
            derived.update(var for var in op.results if var.type.kind == "f")
    return any(v.op and v in derived for v in loop.body.results)


def mark_serial_chains(entry: Function) -> None:
    for loop in (op for op in entry.all_ops() if op.is_loop):
        ops = list(loop.body.walk())
        chains = [op for op in ops if op.prim is functions.chain]
        if any(op.is_loop for op in ops) or not 0 < len(chains) <= _MOST_BRANCHES:
            continue
        if _feeds_itself(loop) or any(op.prim is lists.pop for op in ops):
            for op in chains:
                op.amend(serial=True)
