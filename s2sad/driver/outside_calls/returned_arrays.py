"""A program has a copy of each array that outside code returns, and that code may keep its own.

These tell when the two would be told apart: one is written while the other is still in use.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from s2sad.ir.nodes import Function
from s2sad.ir.rewriter import clone
from s2sad.optimize.borrowed import watch_borrowed_arrays
from s2sad.primitives import effects


@dataclass
class Usage:
    """What a program does around one of its outside calls; see `optimize.borrowed`."""

    is_written: bool = False
    is_private: bool = True
    in_use: set[int] = field(default_factory=set)  # sites whose arrays are read afterwards
    is_repeatable: bool = False  # it is behind a custom rule
    has_no_arrays: bool = True  # in its result, or from earlier calls and read afterwards
    is_typed: bool = True  # it has been made before, so the kind of its result is known


def usages(entry: Function) -> dict[int, Usage]:
    found: dict[int, Usage] = {}
    if any(op.prim is effects.expect for op in entry.all_ops()):
        watch_borrowed_arrays(entry := clone(entry))  # for what no derivative has been made of
    for op in (op for op in entry.all_ops() if op.prim is effects.expect):
        notes = op.attrs
        usage = found.setdefault(notes["site"], Usage(is_repeatable=notes["is_repeatable"]))
        usage.is_written |= notes.get("is_written", False)
        usage.is_private &= notes.get("is_private", True)
        usage.is_typed &= notes["is_typed"]
        usage.in_use.update(notes.get("in_use", ()))
        usage.has_no_arrays &= not usage.in_use and not any(x.type.is_array for x in op.results)
    return found


class _Original(NamedTuple):
    call: int
    array: NDArray[Any]
    contents: bytes


class Originals:
    """The arrays that calls have returned and also kept, which later calls may change."""

    def __init__(self) -> None:
        self._watched: list[_Original] = []

    def add(self, call: int, arrays: list[NDArray[Any]]) -> None:
        self._watched += (_Original(call, array, array.tobytes()) for array in arrays)

    def changed(self) -> set[int]:
        """The calls whose results are no longer as they were."""
        calls = {old.call for old in self._watched if old.array.tobytes() != old.contents}
        self._watched = [original for original in self._watched if original.call not in calls]
        return calls

    def forget_unused(self, sites: dict[int, int], in_use: Container[int], is_whole: bool) -> None:
        """Until the program `is_whole`, each site's latest stays: its use may be still to come."""
        latest = {sites.get(original.call): original.call for original in self._watched}
        self._watched = [
            original
            for original in self._watched
            if (site := sites.get(original.call)) in in_use
            or (latest[site] == original.call and not is_whole)
        ]
