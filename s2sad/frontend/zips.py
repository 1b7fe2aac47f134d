"""`zip`, `map` and `zip_longest`, which take an item from each of several sources in turn."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from s2sad.frontend import (
    calls,
    comprehensions,
    control,
    generators,
    iterables,
    iteration,
    lookahead,
    statements,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import Restart, here, require, trace
from s2sad.ir import builder as b
from s2sad.primitives.functions import maximum, minimum

KINDS = zip, map, itertools.zip_longest
_UNEQUAL = "zip() arguments have different lengths"


def indexable(kind: Any, option: Any, parts: Sequence[Any]) -> iterables.Indexable:
    """`option` is the strictness of a zip, the function of a map, or the value to fill with."""
    sources = [iterables.watched(part) for part in parts]
    if kind is itertools.zip_longest:
        return _longest(sources, option)
    together = _shortest(parts, sources, kind is zip and option)
    if together.fixed is not None and not trace().frame.is_prelude:
        together.length = iterables.settled(together.length, together.fixed)
    if kind is map:
        items = together.item
        together.item = lambda k: calls.call(option, items(k))
    return together


def _shortest(
    parts: Sequence[Any], sources: Sequence[iterables.Indexable], is_strict: Any
) -> iterables.Indexable:
    length = b.as_value(sources[0].length if sources else 0)
    for source in sources[1:]:
        if is_strict:
            require(length.eq(source.length), ValueError, _UNEQUAL)
        length = minimum(length, source.length)

    def finish(position: int = 0) -> None:
        """Python takes one more item from each source that stands before the first to end."""
        source = sources[position]

        def pass_over() -> None:
            if isinstance(parts[position], v.Iterator):
                source.at(v.known(length))
            finish(position + 1)

        has_more = position + 1 < len(sources) and b.as_value(source.length) > length
        control.branch(has_more, pass_over, source.end)

    is_observable = any(isinstance(p, v.Iterator) for p in parts) or any(s.finish for s in sources)
    return iterables.Indexable(
        v.known(length),
        lambda k: tuple([source.at(k) for source in sources]),
        min((source.fixed for source in sources if source.fixed is not None), default=None),
        next((source.snapshots for source in sources if source.snapshots is not None), None),
        finish if is_observable else None,
    )


def _longest(sources: Sequence[iterables.Indexable], filler: Any) -> iterables.Indexable:
    def item(source: iterables.Indexable, k: Any) -> Any:
        return control.branch(b.as_value(source.length) > k, lambda: source.at(k), lambda: filler)

    def finish() -> None:
        for source in sources:
            source.end()

    length = functools.reduce(maximum, [s.length for s in sources], b.as_value(0))
    is_fixed = all(source.fixed is not None for source in sources)
    return iterables.Indexable(
        v.known(length),
        lambda k: tuple([item(source, k) for source in sources]),
        max((source.fixed or 0 for source in sources), default=0) if is_fixed else None,
        finish=finish,
    )


def repeat(iterator: v.Iterator, trip: Callable[[Any], None], small_unrolls: bool) -> None:
    """Loop over one that has generators among its sources. One of those may drive the loop."""
    (option, *parts), kind = iterator.parts, iterator.kind
    drivers, site = trace().facts.drivers, here("zip")
    candidates = [k for k, part in enumerate(parts) if iterables.drives_its_loop(part)]
    # A tuple's items may differ in kind, so a loop that unrolls over them is worth a try.
    is_plain = len(candidates) == 1 and not any(map(iterables.is_fixed, parts))
    driver = drivers.get(site, candidates[0] if is_plain and kind in (zip, map) else None)

    def objection(position: int) -> NoReturn:
        if driver is None and kind in (zip, map):
            drivers[site] = position
            raise Restart
        lookahead.refuse_beside("the other sources")

    aheads = []
    for position in (k for k in candidates if k != driver):
        aheads.append(lookahead.Lookahead(parts[position], functools.partial(objection, position)))
        parts[position] = aheads[-1].items

    def lower(visit: Callable[[Any], None]) -> None:
        if driver is None:
            iteration.repeat(iterables.iterator(kind, option, *parts), visit, small_unrolls)
        elif kind is map:
            _Lockstep(parts, driver, False).run(lambda items: visit(calls.call(option, items)))
        else:
            _Lockstep(parts, driver, bool(option)).run(visit)

    lookahead.loop_over(aheads, lower, trip)


class _Lockstep:
    """A zip as a loop over its generator, which counts along the sources before and after that."""

    def __init__(self, parts: Sequence[Any], driver: int, is_strict: bool) -> None:
        self.generator, self.is_strict = parts[driver], is_strict
        self.before, self.after = (
            _shortest(group, list(map(iterables.watched, group)), is_strict) if group else None
            for group in (parts[:driver], parts[driver + 1 :])
        )
        self.consumer = trace().frame
        outer = self.consumer.scope
        self.scope = v.Scope(frozenset(("position", "heads")), outer, outer.owner, outer.source)

    def run(self, trip: Callable[[Any], None]) -> None:
        def visit(item: Any) -> None:
            def hand_over() -> None:
                tails = self.after.item(self._position()) if self.after else ()
                heads = trace().store[self.scope, "heads"]
                generators.hand_over(self.consumer, trip, (*heads, item, *tails))
                control.unless("$skip", lambda: self._move_to(b.as_value(self._position()) + 1))

            for group in filter(None, (self.before, self.after)) if self.is_strict else ():
                require(b.as_value(group.length) > self._position(), ValueError, _UNEQUAL)
            self._if_within(self.after, hand_over)

        def loop() -> None:
            statements.loop(self.generator, visit)
            if self.is_strict:
                control.unless("$skip", self._require_all_ended)

        with comprehensions.inside(self.scope, self.consumer.is_prelude):
            trace().store[self.scope, "heads"] = v.NEVER if self.before else ()
            self._move_to(0)
            control.unless("$skip", loop)

    def _position(self) -> Any:
        return trace().store[self.scope, "position"]

    def _move_to(self, position: Any) -> None:
        """The sources before the generator give their items before it is resumed."""
        position = trace().store[self.scope, "position"] = v.known(position)

        def take_heads() -> None:
            trace().store[self.scope, "heads"] = self.before.item(position) if self.before else ()

        self._if_within(self.before, take_heads)

    def _if_within(self, group: iterables.Indexable | None, carry_on: Callable[[], None]) -> None:
        def end() -> None:
            assert group is not None
            group.end()
            if not self.is_strict:
                statements.leave()

        control.branch(not group or b.as_value(group.length) > self._position(), carry_on, end)

    def _require_all_ended(self) -> None:
        for group in filter(None, (self.before, self.after)):
            require(b.as_value(group.length).eq(self._position()), ValueError, _UNEQUAL)
