"""Chooses the arrays that the reverse sweep restores, where it would otherwise save what is read.

A factorisation reads each entry many times and writes it once. So it is cheaper to save what
each write replaces, and to put that back when the write is reversed. The reverse of any other
operation then finds the array as that operation left it.
"""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.autodiff.activity import Activity
from s2sad.ir.aliases import AliasClass
from s2sad.ir.nodes import Block, Op, Value, Var
from s2sad.primitives import arrays

_LINEAR = ("add", "subtract", "negative", "cast", "where", "sum", "stop_gradient")


def _with_depths(block: Block, depth: int = 0) -> Iterator[tuple[Op, int]]:
    for op in block.ops:
        yield op, depth
        for inner in op.blocks:
            yield from _with_depths(inner, depth + op.is_loop)


def _needed(op: Op, activity: Activity) -> list[Value]:
    """The operands that the derivative of `op` is likely to look at."""
    if op.blocks or op.prim.linear or op.name in _LINEAR or not activity.is_busy(op):
        return []
    if op.name in ("multiply", "chain", "matmul"):
        return [
            arg
            for arg, other in zip(op.args, op.args[::-1], strict=True)
            if activity.is_active(other)
        ]
    return op.args if op.name != "divide" or activity.is_active(op.args[1]) else []


def restored_arrays(activity: Activity) -> set[AliasClass]:
    entry, memory = activity.entry, activity.memory
    depths = dict(_with_depths(entry.body))
    deepest: dict[AliasClass, int] = {}  # how many loops, written or implied, surround a read
    waiting = [(value, op) for op in depths for value in _needed(op, activity)]
    seen: set[Value] = set()
    while waiting:
        value, user = waiting.pop()
        if value.type.is_array and memory.is_written(value):
            rank = 0 if user.name == "load" else value.type.rank
            deepest[memory.of(value)] = max(deepest.get(memory.of(value), 0), depths[user] + rank)
        elif isinstance(value, Var) and value not in seen and value.op in depths:
            seen.add(value)
            if value.op and not value.op.blocks and value.op.prim.is_cheap(value.op):
                waiting += ((arg, value.op) for arg in value.op.args)

    own = {var for op in entry.body.ops for var in op.results}
    kept = {memory.of(value) for value in entry.body.results if value.type.in_memory}

    replayed = {
        inner for op in depths if op.attrs.get("mark") == "checkpointed" for inner in op.walk()
    }

    def depth_of(write: Op) -> float:
        if write not in depths or write in replayed or write.name not in ("store", "assign"):
            return float("inf")
        return depths[write] + (write.args[0].type.rank if write.name == "assign" else 0)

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
    return arrays.load(target, *write.args[2:]) if write.name == "store" else arrays.copy(target)
