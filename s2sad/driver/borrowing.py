"""Refuses a run in which a library's array and the program's copy of it would be told apart."""

from __future__ import annotations

import gc
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.errors import UnsupportedError
from s2sad.ir.nodes import Function

# An array of more bytes is compared only after calls that look able to change it.
_SMALL = 2**16


@dataclass
class Usage:
    """What a program does around one of its outside calls; see `optimize.borrowed`."""

    is_written: bool = False
    is_private: bool = True
    in_use: set[int] = field(default_factory=set)  # sites whose arrays are read afterwards


def usages(entry: Function) -> dict[int, Usage]:
    found: dict[int, Usage] = {}
    for notes in (op.attrs for op in entry.all_ops() if op.name == "expect"):
        usage = found.setdefault(notes["site"], Usage())
        usage.is_written |= notes.get("is_written", False)
        usage.is_private &= notes.get("is_private", True)
        usage.in_use.update(notes.get("in_use", ()))
    return found


def _references(view: NDArray[Any]) -> list[int]:
    """How many things hold each owner of the memory that `view` shows."""
    counts: list[int] = []
    owner: Any = view.base
    while isinstance(owner, np.ndarray | memoryview):
        counts.append(sys.getrefcount(owner))
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return counts if owner is None else [*counts, sys.getrefcount(owner)]


(_ALONE,) = _references(np.empty(1).view())


def held_elsewhere(views: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Those of `views` whose memory has another holder, or is shown by another of them."""

    def is_held(view: NDArray[Any]) -> bool:
        siblings = [other for other in views if other.base is view.base and other is not view]
        apart = sum(not np.shares_memory(view, other) for other in siblings)
        nearest, *further = _references(view)
        return max([nearest - apart, *further]) > _ALONE

    return list(filter(is_held, views))


class _Original(NamedTuple):
    call: int
    array: NDArray[Any]
    contents: bytes
    family: frozenset[Any]


class Originals:
    """The arrays that calls have returned and also kept, which later calls may change."""

    def __init__(self) -> None:
        self._watched: list[_Original] = []

    def add(self, call: int, arrays: list[NDArray[Any]], family: frozenset[Any]) -> None:
        self._watched += (_Original(call, array, array.tobytes(), family) for array in arrays)

    def changed(self, family: frozenset[Any]) -> set[int]:
        """The calls whose results are no longer as they were, after a call on `family`."""
        calls = {
            original.call
            for original in self._watched
            if (len(original.contents) <= _SMALL or family & original.family)
            and original.array.tobytes() != original.contents
        }
        self._watched = [original for original in self._watched if original.call not in calls]
        return calls

    def forget_unused(self, sites: dict[int, int], in_use: set[int]) -> None:
        """Each site's latest stays, as the program may not yet be lowered as far as its use."""
        latest = {sites.get(original.call): original.call for original in self._watched}
        self._watched = [
            original
            for original in self._watched
            if (site := sites.get(original.call)) in in_use or latest[site] == original.call
        ]


def refuse_lost_write(originals: list[NDArray[Any]]) -> None:
    gc.collect()  # a holder that is garbage does not count
    if held_elsewhere(originals):
        reason = "this array is written, but belongs to an object that would not see the change"
        raise UnsupportedError(reason, hint="take a copy of it, and make a new object from that")


def refuse_stale_copy() -> None:
    reason = "this call changes an array that an earlier call gave out, and that is read later"
    raise UnsupportedError(reason, hint="take a copy of that array, or fetch it again afterwards")
