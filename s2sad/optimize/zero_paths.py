"""For compiled code: skips the rest of an iteration's adjoint when a branch has made it zero.

A loop over pairs with a cutoff gives most pairs a cotangent of zero. The arithmetic and the
scattered additions that follow such a branch move under its condition.
"""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, constant
from s2sad.primitives import functions, writes

_FEWEST_OPS = 6


def skip_zero_paths(entry: Function) -> None:
    for loop in [op for op in entry.all_ops() if op.is_loop]:
        branches = [op for op in loop.body.ops if op.blocks]
        if branches and branches[-1].is_if:
            _guard_tail(loop.body, branches[-1])


def _vanishes(op: Op, zeros: set[Value]) -> bool:
    is_zero = [arg in zeros or constant(arg) == 0 for arg in op.args]
    if not zeros.intersection(op.args):
        return False
    if op.prim is writes.store:
        return bool(op.attrs["add"]) and is_zero[1]
    if op.prim is functions.multiply:
        return constant(op.args[0]) is not None
    if op.family is Family.SUM or op.prim in (functions.cast, functions.where):
        return all(is_zero[op.prim is functions.where :])
    return op.prim is functions.chain


def _guard_tail(block: Block, branch: Op) -> None:
    tail = block.ops[block.ops.index(branch) + 1 :]
    for idle, side in enumerate(branch.blocks):
        pairs = zip(branch.results, side.results, strict=True)
        zeros: set[Value] = {v for v, value in pairs if v.type.is_inexact and constant(value) == 0}
        moved: list[Op] = []
        kept: list[Op] = []
        for op in tail:
            is_moved = _vanishes(op, zeros)
            zeros.update(op.results if is_moved else ())
            (moved if is_moved else kept).append(op)
        outside = [*block.results, *(arg for op in kept for arg in op.args)]
        is_closed = zeros.difference(branch.results).isdisjoint(outside)
        touches_memory = any(op.prim.writes or op.prim.effect or op.is_call for op in kept)
        first_store = next((tail.index(op) for op in moved if op.prim.writes), len(tail))
        rereads = any(op.prim.reads(op) for op in tail[first_store:] if op in kept)
        if len(moved) >= _FEWEST_OPS and is_closed and not touches_memory and not rereads:
            block.ops[-len(tail) :] = kept
            sides = [Block(ops=moved), Block()]
            with b.extending(block, branch.loc):
                b.finish_if(branch.args[0], *(sides if idle else sides[::-1]))
            return
