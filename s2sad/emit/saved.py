"""Tells the user what a derivative saves in its loops and calls, by source line."""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.errors import Location
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value, Var


def _saves(block: Block, around: Op | Function) -> Iterator[tuple[Op, Op | Function]]:
    for op in block.ops:
        if op.name in ("list_push", "store", "assign"):
            yield op, around
        for inner in op.blocks:
            yield from _saves(inner, op if op.is_loop and op.loc else around)


def _origin(value: Value) -> Location | None:
    return value.op.loc if isinstance(value, Var) and value.op else None


def _row(value: Value, around: Op | Function) -> str:
    name = getattr(value, "name", None) or "an intermediate value"
    size = f"{value.type.dtype.itemsize} B" + (" an entry" if value.type.is_array else "")
    when = f"trip of the loop at {around.loc}" if isinstance(around, Op) else "call"
    return f"    {name}: {value.type}, {size}, on each {when}"


def describe_saved(entry: Function) -> str:
    aliases = Aliases(entry)
    tapes = {aliases.of(op.result) for op in entry.all_ops() if op.attrs.get("saved")}
    lines: dict[tuple[str, int, str], list[str]] = {}
    for function in entry.reachable():
        for op, around in _saves(function.body, function):
            stored = op.args[1:] if op.name == "list_push" else op.args[1:2]
            for value in stored if aliases.of(op.args[0]) in tapes else ():
                place = _origin(value) or around.loc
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
