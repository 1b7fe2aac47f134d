"""Lets a program run again without repeating what it has done to the world.

A program is rerun when it meets with something that it was not written for, and by its pullback.
The journal replays its host calls, with what they have raised, and skips what it has printed.

The program that runs again may make other calls too, or fewer. So a call is replayed only at the
place in the user's source where it was made.
"""

from __future__ import annotations

import builtins
import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.driver.outside_calls.interference import Watch
from s2sad.driver.outside_calls.returned_arrays import Originals
from s2sad.driver.outside_calls.unreadable_helpers import is_inside
from s2sad.errors import Location, UnsupportedError
from s2sad.frontend.program import Program
from s2sad.primitives import effects
from s2sad.runtime.common import borrowed_arrays as borrowed

current = threading.local()
_REPORTS = ("log_to", "warn_at", "extend_history")


@dataclass(eq=False)
class Retained:
    """An array that a library's object has kept. A rerun has a new one, to be kept equal to it."""

    theirs: NDArray[Any]


class Raised(NamedTuple):
    error: Exception


class Call(NamedTuple):
    result: Any
    reached: list[Retained]  # through the objects that it was given
    changes: list[Any]  # for its own arrays and then those reached: the new contents, or None
    kept: dict[int, Retained]  # by position among its own arrays
    viewed: list[int]  # as in `changes`: those of which the result is a view
    originals: list[NDArray[Any]]  # of the arrays in the result, if something else holds them
    outdates: Collection[int] = ()  # the earlier calls whose originals it changed
    loc: Location | None = None
    is_repeatable: bool = False  # nobody could tell if it were made once more


@dataclass
class Run:
    journal: Journal
    is_tentative: bool  # the program is new and not whole, so may soon give way to another
    watch: Watch | None
    is_first: bool  # there is nothing to replay
    taken: Counter[Hashable] = field(default_factory=Counter)  # how many calls, by key
    results: dict[Hashable, Hashable] = field(default_factory=dict)  # of calls that are made again
    latest: int = -1  # the position of the latest call
    prints: int = 0
    ours: dict[Retained, NDArray[Any]] = field(default_factory=dict)
    viewed: list[NDArray[Any]] = field(default_factory=list)  # by the latest call's result
    packed: list[NDArray[Any]] = field(default_factory=list)  # in the next call's containers
    sites: dict[int, int] = field(default_factory=dict)  # by call
    callees: dict[int, Any] = field(default_factory=dict)  # by site, the latest
    # By site, for its latest call: what the result is a view of; the copies of its originals.
    views: dict[int, list[NDArray[Any]]] = field(default_factory=dict)
    copies: dict[int, tuple[Call, list[NDArray[Any]]]] = field(default_factory=dict)
    changed: list[NDArray[Any]] = field(default_factory=list)  # by the latest call


class Journal:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.positions: dict[Hashable, list[int]] = defaultdict(list)  # in order, by key
        self.printed = 0
        self.retainers: dict[int, tuple[Any, list[Retained]]] = {}  # by id, with the object itself
        self.originals = Originals()
        # Quick notes of a first run's plain calls, flat to keep them small: see `sort`.
        self.unsorted: list[Any] = []
        self.entered: list[Any] = []  # the context managers that are open

    def __enter__(self) -> Journal:
        return self

    def __exit__(self, *failure: Any) -> None:
        """After a refusal or an interruption, no program is left to close them."""
        with contextlib.ExitStack() as stack:
            for manager in self.entered:
                stack.callback(manager.__exit__, *failure)
        if failure[0]:
            self.calls.clear()  # the exception may be among them, and leads back here
            self.unsorted.clear()

    def add(self, key: Hashable, call: Call) -> None:
        self.positions[key].append(len(self.calls))
        self.originals.add(len(self.calls), call.originals)
        self.calls.append(call)

    def sort(self) -> list[Hashable]:
        """File the quick notes with the other calls, and give their keys."""
        self.unsorted.reverse()
        keys = []
        while self.unsorted:
            callee, given, result = (self.unsorted.pop() for _ in range(3))
            key, is_optional = callee.key(given)
            views: list[NDArray[Any]] = []
            result = copied(borrowed.as_views(result, views))
            held = borrowed.held_elsewhere(views)
            self.add(key, Call(result, [], [], {}, [], held, (), callee.loc, is_optional))
            keys.append(key)
        return keys

    def continued(self) -> Journal:
        """For a silent run that repeats these calls, and then goes further."""
        self.sort()
        longer = Journal()
        longer.calls = list(self.calls)
        longer.positions.update((key, list(found)) for key, found in self.positions.items())
        return longer

    @contextlib.contextmanager
    def replaying(
        self, is_tentative: bool = False, in_full: bool = False, watch: Watch | None = None
    ) -> Iterator[None]:
        """With `in_full`, a run that ends well must have come upon every call with an effect."""
        self.sort()
        with running(run := Run(self, is_tentative, watch, not (self.calls or is_tentative))):
            yield
        for key, found in self.positions.items() if in_full and not run.is_first else ():
            self._require_repeatable(found[run.taken[key] :])

    def pass_on(self, old: Program, new: Program) -> None:
        """Forget the calls inside helpers that `old` has read and `new` runs as they are."""
        helpers = new.facts.unreadable.keys() - old.facts.unreadable.keys()
        if not helpers:
            return
        self.sort()
        for op in old.entry.all_ops() if self.printed else ():
            if op.prim is effects.show and is_inside(op.loc, helpers):
                _refuse_repeating(op.loc)
        for found in self.positions.values():
            lost = {k for k in found if is_inside(self.calls[k].loc, helpers)}
            self._require_repeatable(lost)
            found[:] = [k for k in found if k not in lost]

    def _require_repeatable(self, positions: Iterable[int]) -> None:
        for call in (self.calls[k] for k in sorted(positions)):
            if not call.is_repeatable:
                _refuse_repeating(call.loc)

    def retained_by(self, things: Iterable[Any]) -> list[Retained]:
        known = (self.retainers[id(x)][1] for x in things if id(x) in self.retainers)
        return list(dict.fromkeys(array for arrays in known for array in arrays))


@contextlib.contextmanager
def running(run: Run | None) -> Iterator[None]:
    outer, current.run = getattr(current, "run", None), run
    try:
        yield
    finally:
        current.run = outer


def _refuse_repeating(loc: Location | None) -> None:
    reason = "this has had its effect, and would have it again in a helper that cannot be read"
    hint = "move it out of the helper, or call the helper before the derivative"
    raise UnsupportedError(reason, loc, hint)


def copied(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(copied, result))
    is_copied = type(result) is np.ndarray and result.dtype.kind in "biufc"
    return result.copy() if is_copied else result


def report_once(namespace: dict[str, Any]) -> None:
    """Make `print` and its kin in generated code skip the calls that an earlier run has made."""
    reports = {name: namespace[name] for name in _REPORTS if name in namespace}
    reports["print"] = namespace.get("print", _print)
    for name, report in reports.items():
        namespace[name] = report if isinstance(report, _Once) else _Once(report)


def _print(*args: Any, **keywords: Any) -> None:
    builtins.print(*args, **keywords)  # whatever that is by now


@dataclass(frozen=True)
class _Once:
    report: Callable[..., Any]

    def __call__(self, /, *args: Any, **keywords: Any) -> None:
        if (run := getattr(current, "run", None)) is not None:
            run.prints += 1
            if run.prints <= run.journal.printed:
                return
            run.journal.printed = run.prints
        self.report(*args, **keywords)
