"""Brings checks together, so that one branch serves several. Numba compiles branches slowly."""

from __future__ import annotations

from s2sad.ir.nodes import Block, Function, Op
from s2sad.primitives import arrays, effects

_LARGEST_GROUP = 8


def _group_within(block: Block) -> None:
    ops: list[Op] = []
    waiting: list[Op] = []
    delayed: list[Op] = []  # allocations, which need not part the checks around them

    def flush() -> None:
        # The limit for each of a loop's slabs counts the bytes of those before it.
        limits = [check for check in waiting if check.attrs.get("cumulative")]
        parts = tuple(check for check in waiting if check not in limits[:-1])
        if len(parts) > 1:
            operands = [arg for check in parts for arg in check.args]
            parts = (Op(effects.checks, operands, {"parts": parts}, loc=parts[0].loc),)
        ops.extend((*parts, *delayed))
        waiting.clear()
        delayed.clear()

    for op in block.ops:
        if op.prim.can_fail and op.prim is not effects.fail:
            waiting.append(op)
            if len(waiting) == _LARGEST_GROUP:
                flush()
        elif waiting and op.prim is arrays.allocate:
            delayed.append(op)
        else:
            if (
                op.blocks
                or not op.prim.can_speculate(op)
                or any(d.result in op.args for d in delayed)
            ):
                flush()
            ops.append(op)
    flush()
    block.ops = ops


def group_checks(entry: Function) -> None:
    for function in entry.reachable():
        for block in list(function.body.blocks()):
            _group_within(block)
