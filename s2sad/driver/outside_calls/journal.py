"""Lets a program run again without repeating what it has done to the world.

A program is rerun when it meets with something that it was not written for, and by its pullback.
The journal replays its host calls, with what they have raised, and skips what it has printed.

The program that runs again may make other calls too, or fewer. So a call is replayed only at the
place in the user's source where it was made.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.driver.outside_calls import purity
from s2sad.driver.outside_calls.interference import Watch
from s2sad.driver.outside_calls.returned_arrays import Originals, usages
from s2sad.driver.outside_calls.unreadable_helpers import is_inside, place_of
from s2sad.errors import Location, UnsupportedError
from s2sad.frontend.program import Program
from s2sad.primitives import effects
from s2sad.runtime.common import borrowed_arrays as borrowed

_local = threading.local()
_Make = functools.partial[Any]
_REPORTS = ("log_to", "warn_at", "extend_history")


@dataclass(eq=False)
class _Retained:
    """An array that a library's object has kept. A rerun has a new one, to be kept equal to it."""

    theirs: NDArray[Any]


class _Raised(NamedTuple):
    error: Exception


class _Call(NamedTuple):
    result: Any
    reached: list[_Retained]  # through the objects that it was given
    changes: list[Any]  # for its own arrays and then those reached: the new contents, or None
    kept: dict[int, _Retained]  # by position among its own arrays
    viewed: list[int]  # as in `changes`: those of which the result is a view
    originals: list[NDArray[Any]]  # of the arrays in the result, if something else holds them
    outdates: Collection[int] = ()  # the earlier calls whose originals it changed
    loc: Location | None = None
    is_repeatable: bool = False  # nobody could tell if it were made once more


@dataclass
class _Run:
    journal: Journal
    is_tentative: bool  # the program is new and not whole, so may soon give way to another
    watch: Watch | None
    is_first: bool  # there is nothing to replay
    taken: Counter[Hashable] = field(default_factory=Counter)  # how many calls, by key
    results: dict[Hashable, Hashable] = field(default_factory=dict)  # of calls that are made again
    latest: int = -1  # the position of the latest call
    prints: int = 0
    ours: dict[_Retained, NDArray[Any]] = field(default_factory=dict)
    viewed: list[NDArray[Any]] = field(default_factory=list)  # by the latest call's result
    packed: list[NDArray[Any]] = field(default_factory=list)  # in the next call's containers
    sites: dict[int, int] = field(default_factory=dict)  # by call
    # By site, for its latest call: what the result is a view of; the copies of its originals.
    views: dict[int, list[NDArray[Any]]] = field(default_factory=dict)
    copies: dict[int, tuple[_Call, list[NDArray[Any]]]] = field(default_factory=dict)
    changed: list[NDArray[Any]] = field(default_factory=list)  # by the latest call


class Journal:
    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self.positions: dict[Hashable, list[int]] = defaultdict(list)  # in order, by key
        self.printed = 0
        self.retainers: dict[int, tuple[Any, list[_Retained]]] = {}  # by id, with the object itself
        self.originals = Originals()
        self.unsorted: list[tuple[Any, ...]] = []  # quick notes of a first run's plain calls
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

    def add(self, key: Hashable, call: _Call) -> None:
        self.positions[key].append(len(self.calls))
        self.originals.add(len(self.calls), call.originals)
        self.calls.append(call)

    def sort(self) -> list[Hashable]:
        """File the quick notes with the other calls, and give their keys."""
        self.unsorted.reverse()
        keys = []
        while self.unsorted:
            sites, site, function, args, keywords, result = self.unsorted.pop()
            key, is_optional = sites.key(site, function, [*args, *keywords.values()])
            views: list[NDArray[Any]] = []
            result = _copied(borrowed.as_views(result, views))
            held = borrowed.held_elsewhere(views)
            self.add(key, _Call(result, [], [], {}, [], held, (), sites.locs[site], is_optional))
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
        with _running(run := _Run(self, is_tentative, watch, not (self.calls or is_tentative))):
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

    def retained_by(self, things: Iterable[Any]) -> list[_Retained]:
        known = (self.retainers[id(x)][1] for x in things if id(x) in self.retainers)
        return list(dict.fromkeys(array for arrays in known for array in arrays))


@contextlib.contextmanager
def _running(run: _Run | None) -> Iterator[None]:
    outer, _local.run = getattr(_local, "run", None), run
    try:
        yield
    finally:
        _local.run = outer


def _refuse_repeating(loc: Location | None) -> None:
    reason = "this has had its effect, and would have it again in a helper that cannot be read"
    hint = "move it out of the helper, or call the helper before the derivative"
    raise UnsupportedError(reason, loc, hint)


class Sites:
    """Takes the place of the helpers through which one generated module calls outside code."""

    def __init__(self, program: Program) -> None:
        self.locs = [site.loc for site in program.host_calls]
        self._usages = usages(program.entry)
        self._unexplored = {site for site, usage in self._usages.items() if not usage.is_typed}
        ops = [op for op in program.entry.all_ops() if op.prim is effects.opaque]
        counts = Counter(op.attrs["site"] for op in ops)
        # A checkpointed loop or a second run may call the function behind a custom rule again.
        self._made_again = {k for k, n in counts.items() if n > 1 and self._usages[k].is_repeatable}
        self._methods = {op.attrs["site"]: op.attrs["method"] for op in ops}
        # Those that meet no array, and need nothing but a note of their result.
        given = {op.attrs["site"] for op in ops if any(x.type.is_array for x in op.args)}
        typed = {k for k, usage in self._usages.items() if usage.is_typed and usage.has_no_arrays}
        managing = {k for k, name in self._methods.items() if name in ("__enter__", "__exit__")}
        self._plain = typed - given - managing - self._made_again

    def install(self, namespace: dict[str, Any]) -> None:
        self._call_method = namespace.get("call_method")
        namespace.update(outside=self._outside, holding=_holding)
        if expect := namespace.get("expect"):
            namespace["expect"] = functools.partial(self._expect, expect)
        if refuse_views := namespace.get("refuse_views"):
            # The journal gives a copy of each result, so it must say what that was a view of.
            namespace["refuse_views"] = lambda arrays, given: refuse_views(
                [*arrays, *_local.run.viewed], given
            )

    def key(self, site: int, function: Any, given: list[Any]) -> tuple[Hashable, bool]:
        """And whether the compiler may leave out some such calls of one place, or add some."""
        is_optional = self._usages[site].is_repeatable or purity.is_stateless(function, given)
        detail = purity.digest(given) if is_optional else None
        return (place_of(self.locs[site]), getattr(function, "__name__", None), detail), is_optional

    def _outside(self, site: int, function: Any, /, *args: Any, **keywords: Any) -> Any:
        run: _Run = _local.run
        if not (run.is_first and site in self._plain) or run.journal.retainers:
            return self._in_full(run, site, functools.partial(function, *args, **keywords))
        watch = run.watch if run.watch and run.watch.is_needed(site) else None
        if watch:
            watch.before(site)
        run.latest, _local.run = -1, None  # it may call a derivative itself
        try:
            result = function(*args, **keywords)
        except Exception as error:
            run.journal.unsorted.append((self, site, function, args, keywords, _Raised(error)))
            raise
        finally:
            _local.run = run
        run.journal.unsorted.append((self, site, function, args, keywords, result))
        if watch:
            watch.after(site)
        return result

    def _in_full(self, run: _Run, site: int, make: _Make) -> Any:
        run.taken.update(run.journal.sort())  # this run has made those itself
        given, run.packed = [*make.args, *make.keywords.values(), *run.packed], []
        arrays = [x for x in given if isinstance(x, np.ndarray) and x.flags.writeable]
        loc, (key, is_optional) = self.locs[site], self.key(site, make.func, given)
        found = run.journal.positions[key]
        if run.taken[key] == len(found):
            if purity.is_stateless(make.func, given):
                call = _record(run, make, given, arrays)._replace(is_repeatable=True)
            else:
                call = self._watched(run, site, make, given, arrays)
            run.journal.add(key, call._replace(loc=loc))
            if self._methods[site] == "__enter__" and not isinstance(call.result, _Raised):
                run.journal.entered.append(make.args[0])
            elif self._methods[site] == "__exit__":
                run.journal.entered[:] = [x for x in run.journal.entered if x is not make.args[0]]
        run.latest = found[run.taken[key]]
        run.taken[key] += 1
        call = run.journal.calls[run.latest]
        if site in self._made_again and is_optional:
            result, operands = purity.digest([call.result]), map(id, purity.objects_among(given))
            if run.results.setdefault((key, *operands), result) != result:
                reason = "this call is made again for the reverse pass, and gives another result"
                hint = "make its draws or changes outside the rule's function"
                raise UnsupportedError(reason, loc, hint)
        return _replay(run, call, arrays)

    def _watched(self, run: _Run, site: int, make: _Make, given: Any, arrays: Any) -> _Call:
        """`_record`, which also notes what the call does to other state than its arguments."""
        usage, originals = self._usages[site], run.journal.originals
        called: Any = make.func
        originals.forget_unused(run.sites, usage.in_use, is_whole=not self._unexplored)
        is_tentative = run.is_tentative or site in self._unexplored  # which ends this program
        if is_tentative and called is self._call_method:
            called = getattr(make.args[0], make.args[1], None)
        before = purity.fingerprint(called, given) if is_tentative else None
        if run.watch:
            run.watch.before(site)
        call = _record(run, make, given, arrays)
        if run.watch:
            run.watch.after(site)
        is_harmless = before is not None and before == purity.fingerprint(called, given)
        return call._replace(
            outdates=originals.changed(), is_repeatable=usage.is_repeatable or is_harmless
        )

    def _expect(self, expect: Any, value: Any, form: Any, site: int, *given: Any) -> list[Any]:
        """`expect` follows each call. This also refuses where a copy acts unlike its original."""
        leaves: list[Any] = expect(value, form, site, *given)
        run: _Run = _local.run
        if run.latest < 0:
            return leaves
        call, usage = run.journal.calls[run.latest], self._usages[site]
        outdated = {run.sites.get(earlier) for earlier in call.outdates}
        if run.changed:
            if run.watch:
                run.watch.require_apart(site)
            outdated.update(k for k, arrays in run.views.items() if _overlap(run.changed, arrays))
            for earlier, copies in run.copies.values():
                if _overlap(run.changed, copies):
                    _refuse_lost_write(earlier.originals)
        if outdated & usage.in_use:
            hint = "take a copy of that array, or fetch it again afterwards"
            raise UnsupportedError(borrowed.STALE_COPY, hint=hint)
        run.sites[run.latest], run.views[site] = site, run.viewed
        if call.originals and not usage.is_private:
            run.copies[site] = call, leaves
            if usage.is_written:
                _refuse_lost_write(call.originals)
        return leaves


def _replay(run: _Run, call: _Call, arrays: list[NDArray[Any]]) -> Any:
    touched = arrays + [run.ours[retained] for retained in call.reached]
    run.changed = []
    for array, changed in zip(touched, call.changes, strict=False):
        if changed is not None:
            array[...] = changed
            run.changed.append(array)
    for k, retained in call.kept.items():
        run.ours[retained] = arrays[k]
    run.viewed = [touched[k] for k in call.viewed]
    if isinstance(call.result, _Raised):
        raise call.result.error
    return call.result


def _holding(container: Any, *arrays: NDArray[Any]) -> Any:
    _local.run.packed += arrays
    return container


def _record(run: _Run, make: _Make, given: list[Any], arrays: list[Any]) -> _Call:
    """Make the call for real, and note what it does to the arrays within its reach."""
    reached = run.journal.retained_by([make.func, *given])
    for retained in reached:
        if run.ours[retained] is not retained.theirs:
            retained.theirs[...] = run.ours[retained]
    touched = arrays + [retained.theirs for retained in reached]
    before, holders = [array.tobytes() for array in touched], _holders(arrays)
    with _running(None):  # it may call a derivative itself
        try:
            result = make()
        except Exception as error:
            result = _Raised(error)
    is_held = [
        now > old and type(result) is not _Raised
        for now, old in zip(_holders(arrays), holders, strict=True)
    ]
    changes = [
        None if array.tobytes() == old else array.copy()
        for array, old in zip(touched, before, strict=True)
    ]
    parts = _leaves(result)
    viewed = [k for k, array in enumerate(touched) if _overlap([array], parts)]
    kept = {k: _Retained(a) for k, a in enumerate(arrays) if is_held[k] and k not in viewed}
    if reached or kept:
        _note_retainers(run.journal, _objects(parts) or _objects(given), [*reached, *kept.values()])
    views: list[NDArray[Any]] = []
    result = _copied(borrowed.as_views(result, views))
    del parts  # so that whatever still holds their memory is the library's
    return _Call(result, reached, changes, kept, viewed, borrowed.held_elsewhere(views))


def _note_retainers(journal: Journal, things: list[Any], arrays: list[_Retained]) -> None:
    for thing in things:
        journal.retainers[id(thing)] = thing, [*journal.retained_by([thing]), *arrays]


def _copied(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_copied, result))
    is_copied = type(result) is np.ndarray and result.dtype.kind in "biufc"
    return result.copy() if is_copied else result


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
    return [thing for thing in things if not isinstance(thing, purity.HOLD_NO_ARRAY)]


def _refuse_lost_write(originals: list[NDArray[Any]]) -> None:
    if borrowed.still_held(originals):
        hint = "take a copy of it, and make a new object from that"
        raise UnsupportedError(borrowed.LOST_WRITE, hint=hint)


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
        if (run := getattr(_local, "run", None)) is not None:
            run.prints += 1
            if run.prints <= run.journal.printed:
                return
            run.journal.printed = run.prints
        self.report(*args, **keywords)
