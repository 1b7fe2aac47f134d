"""What a host call does to the arrays that it is given, noted so that a rerun can do the same.

It may write them, return a view of them, or keep them in an object for later calls.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2sad.driver.outside_calls import purity
from s2sad.driver.outside_calls.journal import (
    Call,
    Journal,
    Raised,
    Retained,
    Run,
    copied,
    running,
)
from s2sad.runtime.common import borrowed_arrays as borrowed

Make = functools.partial[Any]


def replay(run: Run, call: Call, arrays: list[NDArray[Any]]) -> Any:
    touched = arrays + [run.ours[retained] for retained in call.reached]
    run.changed = []
    for array, changed in zip(touched, call.changes, strict=False):
        if changed is not None:
            array[...] = changed
            run.changed.append(array)
    for k, retained in call.kept.items():
        run.ours[retained] = arrays[k]
    run.viewed = [touched[k] for k in call.viewed]
    if isinstance(call.result, Raised):
        raise call.result.error
    return call.result


def record(run: Run, make: Make, given: list[Any], arrays: list[Any]) -> Call:
    """Make the call for real, and note what it does to the arrays within its reach."""
    reached = run.journal.retained_by([make.func, *given])
    for retained in reached:
        if run.ours[retained] is not retained.theirs:
            retained.theirs[...] = run.ours[retained]
    touched = arrays + [retained.theirs for retained in reached]
    before, holders = [array.tobytes() for array in touched], _holders(arrays)
    with running(None):  # it may call a derivative itself
        try:
            result = make()
        except Exception as error:
            result = Raised(error)
    is_held = [
        now > old and type(result) is not Raised
        for now, old in zip(_holders(arrays), holders, strict=True)
    ]
    changes = [
        None if array.tobytes() == old else array.copy()
        for array, old in zip(touched, before, strict=True)
    ]
    parts = _leaves(result)
    viewed = [k for k, array in enumerate(touched) if overlap([array], parts)]
    kept = {k: Retained(a) for k, a in enumerate(arrays) if is_held[k] and k not in viewed}
    if reached or kept:
        _note_retainers(run.journal, _objects(parts) or _objects(given), [*reached, *kept.values()])
    views: list[NDArray[Any]] = []
    result = copied(borrowed.as_views(result, views))
    del parts  # so that whatever still holds their memory is the library's
    return Call(result, reached, changes, kept, viewed, borrowed.held_elsewhere(views))


def _note_retainers(journal: Journal, things: list[Any], arrays: list[Retained]) -> None:
    for thing in things:
        journal.retainers[id(thing)] = thing, [*journal.retained_by([thing]), *arrays]


def overlap(arrays: list[NDArray[Any]], things: list[Any]) -> bool:
    others = [thing for thing in things if isinstance(thing, np.ndarray)]
    return any(np.may_share_memory(array, other) for array in arrays for other in others)


def _holders(arrays: list[NDArray[Any]]) -> list[int]:
    """Counts that rise when something keeps one of `arrays`, or a view of it."""
    return [
        sys.getrefcount(array) + (0 if array.base is None else sys.getrefcount(array.base))
        for array in arrays
    ]


def _leaves(result: Any) -> list[Any]:
    return [x for item in result for x in _leaves(item)] if type(result) is tuple else [result]


def _objects(things: list[Any]) -> list[Any]:
    return [thing for thing in things if not isinstance(thing, purity.HOLD_NO_ARRAY)]
