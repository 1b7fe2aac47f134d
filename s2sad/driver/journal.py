"""Lets a program run again without repeating what it has done to the world.

A program that calls outside code is rerun when such a call returns a kind of value that it was
not yet written for, and by its pullback. The journal replays those calls, and the printing.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_local = threading.local()


class Journal:
    def __init__(self) -> None:
        self._calls: list[tuple[Any, list[Any]]] = []
        self._printed = 0

    def continued(self) -> Journal:
        """For a silent run that repeats these calls, and then goes further."""
        twin = Journal()
        twin._calls = list(self._calls)
        return twin

    @contextlib.contextmanager
    def replaying(self) -> Iterator[None]:
        outer = getattr(_local, "run", None)
        _local.run = [self, 0, 0]  # with the calls and the prints so far
        try:
            yield
        finally:
            _local.run = outer


def outside(function: Any, /, *args: Any, **keywords: Any) -> Any:
    journal, position, _ = run = _local.run
    run[1] += 1
    arrays = [
        x for x in (*args, *keywords.values()) if isinstance(x, np.ndarray) and x.flags.writeable
    ]
    if position == len(journal._calls):
        before = [array.copy() for array in arrays]
        result = function(*args, **keywords)
        # The call may have written into its arguments, which a replay must do too.
        changes = [
            None if a.tobytes() == old.tobytes() else a.copy()
            for a, old in zip(arrays, before, strict=True)
        ]
        journal._calls.append((result.copy() if type(result) is np.ndarray else result, changes))
        return result
    result, changes = journal._calls[position]
    for array, changed in zip(arrays, changes, strict=False):
        if changed is not None:
            array[...] = changed
    return result


def once(report: Callable[..., Any]) -> Callable[..., None]:
    """`print` or one of its kin, made to skip the calls that an earlier run has made."""

    def report_once(*args: Any, **keywords: Any) -> None:
        run = _local.run
        run[2] += 1
        if run[2] > run[0]._printed:
            run[0]._printed = run[2]
            report(*args, **keywords)

    return report_once
