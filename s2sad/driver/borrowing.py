"""Refuses a run in which a library's array and the program's copy of it would be told apart."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from s2sad.emit import support
from s2sad.errors import UnsupportedError
from s2sad.ir.nodes import Function
from s2sad.ir.rewriter import clone
from s2sad.optimize.borrowed import watch_borrowed_arrays
from s2sad.runtime.numpy.borrowed_arrays import LOST_WRITE, STALE_COPY, still_held


@dataclass
class Usage:
    """What a program does around one of its outside calls; see `optimize.borrowed`."""

    is_written: bool = False
    is_private: bool = True
    in_use: set[int] = field(default_factory=set)  # sites whose arrays are read afterwards
    is_repeatable: bool = False  # it is behind a custom rule


def usages(entry: Function) -> dict[int, Usage]:
    found: dict[int, Usage] = {}
    if any(op.name == "expect" for op in entry.all_ops()):
        watch_borrowed_arrays(entry := clone(entry))  # for what no derivative has been made of
    for notes in (op.attrs for op in entry.all_ops() if op.name == "expect"):
        usage = found.setdefault(notes["site"], Usage(is_repeatable=notes["is_repeatable"]))
        usage.is_written |= notes.get("is_written", False)
        usage.is_private &= notes.get("is_private", True)
        usage.in_use.update(notes.get("in_use", ()))
    return found


def with_checks(source: str, name: str, found: dict[int, Usage]) -> str:
    """Exported `source`, which runs with no journal, with checks of its own if it needs any."""
    last = max(found, default=0)
    is_at_risk = (
        usage.in_use or (not usage.is_private and (usage.is_written or site != last))
        for site, usage in found.items()
    )
    if not any(is_at_risk):
        return source
    helpers = [h for h in support.required("numpy", ["watch_borrowed"]) if h.source not in source]
    imports = "\n".join(helper.source for helper in helpers if helper.is_import)
    table = {site: (u.is_written, u.is_private, sorted(u.in_use)) for site, u in found.items()}
    wrapped = f"{name}, outside, expect"
    parts = [source.rstrip(), imports, *(h.source for h in helpers if not h.is_import)]
    return "\n\n\n".join([*parts, f"{wrapped} = watch_borrowed({wrapped}, {table})\n"])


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


def refuse_lost_write(originals: list[NDArray[Any]]) -> None:
    if still_held(originals):
        hint = "take a copy of it, and make a new object from that"
        raise UnsupportedError(LOST_WRITE, hint=hint)


def refuse_stale_copy() -> None:
    hint = "take a copy of that array, or fetch it again afterwards"
    raise UnsupportedError(STALE_COPY, hint=hint)
