"""Tells the user what a derivative saves in its loops and calls, by source line."""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.primitives import lists, writes


def _saves(block: Block, around: Op | Function) -> Iterator[tuple[Op, Op | Function]]:
    for op in block.ops:
        if op.prim in (lists.push, writes.store, writes.assign):
            yield op, around
        for inner in op.blocks:
            yield from _saves(inner, op if op.is_loop and op.loc else around)


def _row(value: Value, around: Op | Function) -> str:
    name = value.name or "an intermediate value"
    size = f"{value.type.dtype.itemsize} B" + (" an entry" if value.type.is_array else "")
    when = f"iteration of the loop at {around.loc}" if isinstance(around, Op) else "call"
    return f"    {name}: {value.type}, {size}, on each {when}"


def describe_saved(entry: Function) -> str:
    aliases = Aliases(entry)
    tapes = {aliases.of(op.result) for op in entry.all_ops() if op.attrs.get("saved")}
    lines: dict[tuple[str, int, str], list[str]] = {}
    for function in entry.reachable():
        for op, around in _saves(function.body, function):
            stored = op.prim.record(op) or op.args[1:2]
            for value in stored if aliases.of(op.args[0]) in tapes else ():
                place = (value.op and value.op.loc) or around.loc
                key = (
                    (str(place).rpartition(":")[0], place.line, place.text.strip())
                    if place
                    else ("", 0, "")
                )
                lines.setdefault(key, []).append(_row(value, around))
    rows = [
        row
        for (file, line, text), own in sorted(lines.items())
        for row in (f"{file}:{line}: {text}", *own)
    ]
    return "\n".join(rows or ["No loop or call saves anything for the reverse pass."]) + "\n"
