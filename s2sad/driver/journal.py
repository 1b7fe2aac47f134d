"""Lets a program run again without repeating what it has done to the world.

A program that calls outside code is rerun when such a call returns a kind of value that it was
not yet written for, and by its pullback. The journal replays those calls, and the printing.
"""

from __future__ import annotations

import contextlib
import inspect
import operator
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.driver import borrowing

_local = threading.local()
_HOLD_NO_ARRAY = (np.ndarray, np.generic, int, float, complex, str, type, type(None))


@dataclass(eq=False)
class _Loan:
    """An array that a library's object has kept. A rerun has a new one, to be kept equal to it."""

    theirs: NDArray[Any]


class _Call(NamedTuple):
    result: Any
    reached: list[_Loan]  # through the objects that it was given
    changes: list[Any]  # for its own arrays and then those reached: the new contents, or None
    kept: dict[int, _Loan]  # by position among its own arrays
    viewed: list[int]  # as in `changes`: those of which the result is a view
    originals: list[NDArray[Any]]  # of the arrays in the result, if something else holds them
    outdates: set[int]  # the earlier calls whose originals it changed


@dataclass
class _Run:
    journal: Journal
    calls: int = 0
    prints: int = 0
    ours: dict[_Loan, NDArray[Any]] = field(default_factory=dict)
    viewed: list[NDArray[Any]] = field(default_factory=list)  # by the latest call's result
    packed: list[NDArray[Any]] = field(default_factory=list)  # in the next call's containers
    sites: dict[int, int] = field(default_factory=dict)  # by call
    # By site, for its latest call: what the result is a view of; the copies of its originals.
    views: dict[int, list[NDArray[Any]]] = field(default_factory=dict)
    copies: dict[int, tuple[_Call, list[NDArray[Any]]]] = field(default_factory=dict)
    changed: list[NDArray[Any]] = field(default_factory=list)  # by the latest call


class Journal:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._printed = 0
        self._loans: dict[int, tuple[Any, list[_Loan]]] = {}  # by the id of the object, with it
        self._originals = borrowing.Originals()
        self._families: dict[int, frozenset[Any]] = {}  # by the id of a result: what it came of

    def continued(self) -> Journal:
        """For a silent run that repeats these calls, and then goes further."""
        twin = Journal()
        twin._calls = list(self._calls)
        return twin

    @contextlib.contextmanager
    def replaying(self) -> Iterator[None]:
        outer = getattr(_local, "run", None)
        _local.run = _Run(self)
        try:
            yield
        finally:
            _local.run = outer

    def _loans_of(self, things: Iterable[Any]) -> list[_Loan]:
        known = (self._loans[id(thing)][1] for thing in things if id(thing) in self._loans)
        return list(dict.fromkeys(loan for loans in known for loan in loans))

    def _family_of(self, function: Any, given: list[Any]) -> frozenset[Any]:
        """The module and the objects that a call is on, and those that they came of."""
        is_routine = inspect.isroutine(function)
        things = _objects(given if is_routine else [function, *given])
        if is_routine and not things:
            return frozenset([getattr(function, "__module__", None)])  # `float.hex` has none
        return frozenset().union(*(self._families.get(id(x), {id(x)}) for x in things))

    def _lend(self, loans: list[_Loan], things: Iterable[Any]) -> None:
        for thing in things:
            self._loans[id(thing)] = thing, list(dict.fromkeys(self._loans_of([thing]) + loans))


def outside(function: Any, /, *args: Any, **keywords: Any) -> Any:
    run: _Run = _local.run
    given, run.packed = [*args, *keywords.values(), *run.packed], []
    arrays = [x for x in given if isinstance(x, np.ndarray) and x.flags.writeable]
    if run.calls == len(run.journal._calls):
        call = _record(run, lambda: function(*args, **keywords), function, given, arrays)
        run.journal._calls.append(call)
    call = run.journal._calls[run.calls]
    run.calls += 1
    touched = arrays + [run.ours[loan] for loan in call.reached]
    run.changed = []
    for array, changed in zip(touched, call.changes, strict=False):
        if changed is not None:
            array[...] = changed
            run.changed.append(array)
    for k, loan in call.kept.items():
        run.ours[loan] = arrays[k]
    run.viewed = [touched[k] for k in call.viewed]
    return call.result


def holding(container: Any, *arrays: NDArray[Any]) -> Any:
    _local.run.packed += arrays
    return container


def _record(
    run: _Run, make: Callable[[], Any], function: Any, given: list[Any], arrays: list[Any]
) -> _Call:
    reached = run.journal._loans_of([function, *given])
    for loan in reached:
        if run.ours[loan] is not loan.theirs:
            loan.theirs[...] = run.ours[loan]
    touched = arrays + [loan.theirs for loan in reached]
    before, holders = [array.tobytes() for array in touched], _holders(arrays)
    result = make()
    is_held = [now > old for now, old in zip(_holders(arrays), holders, strict=True)]
    changes = [
        None if array.tobytes() == old else array.copy()
        for array, old in zip(touched, before, strict=True)
    ]
    parts = _leaves(result)
    viewed = [k for k, array in enumerate(touched) if _overlap([array], parts)]
    kept = {k: _Loan(a) for k, a in enumerate(arrays) if is_held[k] and k not in viewed}
    if reached or kept:
        takers = _objects(parts) or _objects(given)
        run.journal._lend([*reached, *kept.values()], takers)
    family = run.journal._family_of(function, given)
    run.journal._families.update((id(thing), family) for thing in _objects(parts))
    views, result = [part.view() for part in parts if _is_copied(part)], _copied(result)
    del parts  # so that whatever still holds their memory is the library's
    originals = borrowing.held_elsewhere(views)
    is_fetch = function is getattr or function is operator.getitem
    outdates = run.journal._originals.changed(frozenset() if is_fetch else family)
    run.journal._originals.add(run.calls, originals, family)
    return _Call(result, reached, changes, kept, viewed, originals, outdates)


def _is_copied(part: Any) -> bool:
    return type(part) is np.ndarray and part.dtype.kind in "biufc"


def _copied(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_copied, result))
    return result.copy() if _is_copied(result) else result


def _overlap(arrays: list[NDArray[Any]], things: list[Any]) -> bool:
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
    return [thing for thing in things if not isinstance(thing, _HOLD_NO_ARRAY)]


def with_replayed_views(refuse_views: Callable[..., None]) -> Callable[..., None]:
    """The journal gives a copy of each result, so it must say what that was a view of."""
    return lambda arrays, given: refuse_views([*arrays, *_local.run.viewed], given)


def with_checked_copies(
    expect: Callable[..., list[Any]], usages: dict[int, borrowing.Usage]
) -> Callable[..., list[Any]]:
    """`expect`, which follows each call, made to refuse where a copy cannot stand in."""

    def expect_checked(value: Any, form: Any, site: int, *given: Any) -> list[Any]:
        leaves = expect(value, form, site, *given)
        run: _Run = _local.run
        call, usage = run.journal._calls[run.calls - 1], usages[site]
        outdated = {run.sites.get(earlier) for earlier in call.outdates}
        if run.changed:
            outdated.update(k for k, arrays in run.views.items() if _overlap(run.changed, arrays))
            for earlier, copies in run.copies.values():
                if _overlap(run.changed, copies):
                    borrowing.refuse_lost_write(earlier.originals)
        if outdated & usage.in_use:
            borrowing.refuse_stale_copy()
        run.sites[run.calls - 1], run.views[site] = site, run.viewed
        if call.originals and not usage.is_private:
            run.copies[site] = call, leaves
            if usage.is_written:
                borrowing.refuse_lost_write(call.originals)
        if run.calls == len(run.journal._calls):
            run.journal._originals.forget_unused(run.sites, usage.in_use)
        return leaves

    return expect_checked


def once(report: Callable[..., Any]) -> Callable[..., None]:
    """`print` or one of its kin, made to skip the calls that an earlier run has made."""

    def report_once(*args: Any, **keywords: Any) -> None:
        run = _local.run
        run.prints += 1
        if run.prints > run.journal._printed:
            run.journal._printed = run.prints
            report(*args, **keywords)

    return report_once
