"""Refuses a copy made where NumPy gives a view, if a write could tell the two apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from s2sad.errors import UnsupportedError
from s2sad.ir.aliases import AliasClass, Memory
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.primitives.effects import copied_view

_HINT = "write .copy() after it, or make a new array instead of writing"


def check_copied_views(entry: Function) -> None:
    marks = [op for op in entry.all_ops() if op.prim is copied_view]
    if not marks:
        return
    memory = Memory(entry)
    uses = _uses(entry, memory)
    for mark in marks:
        copy, source = mark.args
        siblings = [other for other in marks if memory.of(other.args[1]) is memory.of(source)]
        apart = {op for other in siblings if _are_apart(mark, other) for op in _makers(other)}
        copies = [other.args[0] for other in siblings if not _are_apart(mark, other)]
        others = [source, *(other for other in copies if other is not copy)]
        # One that is stored as the call ends becomes a view again then.
        relinked = (copy, entry.body) if mark.attrs.get("is_relinked") else None
        if any(
            memory.write_reaches(written, read, mark, use)
            for other in others
            for written, read in ((copy, other), (other, copy))
            for use in uses[memory.of(read)]
            if use not in apart and (read, use) != relinked
        ):
            reason = "this is a view in NumPy but a copy here, and one side is written later"
            raise UnsupportedError(reason, mark.loc, _HINT)
    for block in entry.all_blocks():
        block.ops = [op for op in block.ops if op.prim is not copied_view]


def _uses(entry: Function, memory: Memory) -> dict[AliasClass, list[Op | Block]]:
    uses = defaultdict[AliasClass, list[Op | Block]](list)

    def note(place: Op | Block, values: Sequence[Value]) -> None:
        for group in memory.reached_from(values):
            uses[group].append(place)

    for function in entry.reachable():
        note(function.body, function.params)  # the caller may look at its arrays afterwards
        for block in function.body.blocks():
            note(block, block.results)
            for op in block.ops:
                note(op, () if op.prim is copied_view else op.args)
    return uses


def _are_apart(first: Op, second: Op) -> bool:
    return {first.attrs["part"], second.attrs["part"]} == {"real", "imag"}


def _makers(mark: Op) -> list[Op]:
    """The operations that take a real or an imaginary part."""
    copy, source = mark.args
    found = []
    while copy is not source and (op := copy.op):
        found.append(op)
        copy = op.args[0]
    return found
