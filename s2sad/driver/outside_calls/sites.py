"""Makes each host call of a generated module through the journal."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.driver.outside_calls import purity
from s2sad.driver.outside_calls.given_arrays import Make, overlap, record, replay
from s2sad.driver.outside_calls.journal import (
    Call,
    Raised,
    Run,
    current,
)
from s2sad.driver.outside_calls.returned_arrays import usages
from s2sad.driver.outside_calls.unreadable_helpers import place_of
from s2sad.errors import Location, UnsupportedError
from s2sad.frontend.program import Program
from s2sad.primitives import effects
from s2sad.runtime.common import borrowed_arrays as borrowed


class _Callee(NamedTuple):
    function: Any
    loc: Location | None
    is_repeatable: bool
    may_be_optional: bool

    def key(self, given: Sequence[Any]) -> tuple[Hashable, bool]:
        """And whether the compiler may leave out some such calls of one place, or add some."""
        is_optional = self.is_repeatable or self.may_be_optional and not purity.objects_among(given)
        detail = purity.digest(given) if is_optional else None
        return (place_of(self.loc), getattr(self.function, "__name__", None), detail), is_optional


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
                [*arrays, *current.run.viewed], given
            )

    def _callee(self, run: Run, site: int, function: Any) -> _Callee:
        known: _Callee | None = run.callees.get(site)
        if known is None or known.function is not function:
            is_repeatable = self._usages[site].is_repeatable
            may_be_optional = is_repeatable or purity.is_stateless(function, ())
            known = _Callee(function, self.locs[site], is_repeatable, may_be_optional)
            run.callees[site] = known
        return known

    def _outside(self, site: int, function: Any, /, *args: Any, **keywords: Any) -> Any:
        run: Run = current.run
        if not (run.is_first and site in self._plain) or run.journal.retainers:
            return self._in_full(run, site, functools.partial(function, *args, **keywords))
        watch = run.watch if run.watch and run.watch.is_needed(site) else None
        if watch:
            watch.before(site)
        callee = self._callee(run, site, function)
        given = (*args, *keywords.values()) if callee.may_be_optional else ()
        run.latest, current.run = -1, None  # it may call a derivative itself
        try:
            result = function(*args, **keywords)
        except Exception as error:
            run.journal.unsorted += callee, given, Raised(error)
            raise
        finally:
            current.run = run
        run.journal.unsorted += callee, given, result
        if watch:
            watch.after(site)
        return result

    def _in_full(self, run: Run, site: int, make: Make) -> Any:
        run.taken.update(run.journal.sort())  # this run has made those itself
        given, run.packed = [*make.args, *make.keywords.values(), *run.packed], []
        arrays = [x for x in given if isinstance(x, np.ndarray) and x.flags.writeable]
        loc, (key, is_optional) = self.locs[site], self._callee(run, site, make.func).key(given)
        found = run.journal.positions[key]
        if run.taken[key] == len(found):
            if purity.is_stateless(make.func, given):
                call = record(run, make, given, arrays)._replace(is_repeatable=True)
            else:
                call = self._watched(run, site, make, given, arrays)
            run.journal.add(key, call._replace(loc=loc))
            if self._methods[site] == "__enter__" and not isinstance(call.result, Raised):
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
        return replay(run, call, arrays)

    def _watched(self, run: Run, site: int, make: Make, given: Any, arrays: Any) -> Call:
        """`record`, which also notes what the call does to other state than its arguments."""
        usage, originals = self._usages[site], run.journal.originals
        called: Any = make.func
        originals.forget_unused(run.sites, usage.in_use, is_whole=not self._unexplored)
        is_tentative = run.is_tentative or site in self._unexplored  # which ends this program
        if is_tentative and called is self._call_method:
            called = getattr(make.args[0], make.args[1], None)
        before = purity.fingerprint(called, given) if is_tentative else None
        if run.watch:
            run.watch.before(site)
        call = record(run, make, given, arrays)
        if run.watch:
            run.watch.after(site)
        is_harmless = before is not None and before == purity.fingerprint(called, given)
        return call._replace(
            outdates=originals.changed(), is_repeatable=usage.is_repeatable or is_harmless
        )

    def _expect(self, expect: Any, value: Any, form: Any, site: int, *given: Any) -> list[Any]:
        """`expect` follows each call. This also refuses where a copy acts unlike its original."""
        leaves: list[Any] = expect(value, form, site, *given)
        run: Run = current.run
        if run.latest < 0:
            return leaves
        call, usage = run.journal.calls[run.latest], self._usages[site]
        outdated = {run.sites.get(earlier) for earlier in call.outdates}
        if run.changed:
            if run.watch:
                run.watch.require_apart(site)
            outdated.update(k for k, arrays in run.views.items() if overlap(run.changed, arrays))
            for earlier, copies in run.copies.values():
                if overlap(run.changed, copies):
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


def _holding(container: Any, *arrays: NDArray[Any]) -> Any:
    current.run.packed += arrays
    return container


def _refuse_lost_write(originals: list[NDArray[Any]]) -> None:
    if borrowed.still_held(originals):
        hint = "take a copy of it, and make a new object from that"
        raise UnsupportedError(borrowed.LOST_WRITE, hint=hint)
