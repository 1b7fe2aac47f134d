"""Chooses the arrays that the reverse sweep restores, where it would otherwise save what is read.

    for k: s += a[i, k] * a[j, k]          the forward sweep saves only the old a[i, j];
    a[i, j] = s                      ->    the reverse one puts it back, and reads `a` again

A factorisation reads each entry many times and writes it once. So it is cheaper to save what each
write replaces, as Tapenade does (Hascoët and Pascual, 2013), and to put that back when the write is
reversed. The reverse of any other operation then finds the array as that operation left it.
"""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.autodiff.activity import Activity
from s2sad.ir.aliases import AliasClass
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Op, Value
from s2sad.primitives import arrays, effects, reductions, writes
from s2sad.primitives.functions import add, cast, divide, negative, subtract, where

_LINEAR = (add, subtract, negative, cast, where, reductions.total, effects.stop_gradient)


def _with_depths(block: Block, depth: int = 0) -> Iterator[tuple[Op, int]]:
    for op in block.ops:
        yield op, depth
        for inner in op.blocks:
            yield from _with_depths(inner, depth + op.is_loop)


def _needed(op: Op, activity: Activity) -> list[Value]:
    """The operands that the derivative of `op` is likely to look at."""
    if op.blocks or op.prim.linear or op.prim in _LINEAR or not activity.is_active_op(op):
        return []
    if op.family is Family.PRODUCT:
        return [
            arg
            for arg, other in zip(op.args, op.args[::-1], strict=True)
            if activity.is_active(other)
        ]
    return op.args if op.prim is not divide or activity.is_active(op.args[1]) else []


def restored_arrays(activity: Activity) -> set[AliasClass]:
    entry, memory = activity.entry, activity.memory
    depths = dict(_with_depths(entry.body))
    deepest: dict[AliasClass, int] = {}  # how many loops, written or implied, surround a read
    waiting = [(value, op) for op in depths for value in _needed(op, activity)]
    seen: set[Value] = set()
    while waiting:
        value, user = waiting.pop()
        if value.type.is_array and memory.is_written(value):
            rank = 0 if user.prim is arrays.load else value.type.rank
            deepest[memory.of(value)] = max(deepest.get(memory.of(value), 0), depths[user] + rank)
        elif (op := value.op) and value not in seen and op in depths and op.prim.is_cheap(op):
            seen.add(value)
            waiting += ((arg, op) for arg in op.args)

    own = {var for op in entry.body.ops for var in op.results}
    kept = {memory.of(value) for value in entry.body.results if value.type.in_memory}

    replayed = {
        inner for op in depths if op.attrs.get("mark") == "checkpointed" for inner in op.walk()
    }

    def depth_of(write: Op) -> float:
        if (
            write not in depths
            or write in replayed
            or write.prim not in (writes.store, writes.assign)
        ):
            return float("inf")
        return depths[write] + (write.args[0].type.rank if write.prim is writes.assign else 0)

    return {
        group
        for group, depth in deepest.items()
        if len(group.roots) == 1 and group.roots[0] in own and not group.is_aliased
        if group not in kept and activity.is_active(group.roots[0])
        if max(map(depth_of, group.writes)) < depth
    }


def replaced_by(write: Op) -> Value:
    """Emits the reading of what `write` is about to replace."""
    target = write.args[0]
    return (
        arrays.load(target, *write.args[2:]) if write.prim is writes.store else arrays.copy(target)
    )
