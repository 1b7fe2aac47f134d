"""`zip`, `map` and `zip_longest`, which take an item from each of several sources in turn."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import control, demands, forms, frames, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import revise
from s2sad.frontend.core.failures import refuse_unless, require
from s2sad.frontend.core.kinds import Body, Indexable
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.iterators import lookahead
from s2sad.frontend.iterators.lazy import Iterator, Plain, always_unrolls, drives_its_loop
from s2sad.frontend.objects.lists import GrowingList, new_list
from s2sad.ir import builder as b
from s2sad.primitives.functions import maximum, minimum

_UNEQUAL = "zip() arguments have different lengths"


@dataclass(frozen=True, eq=False)
class _Together(Iterator):
    sources: tuple[PyValue, ...]

    @property
    def inputs(self) -> Sequence[PyValue]:
        return self.sources

    def _driver(self, cx: Context, generators: list[int]) -> int | None:
        """The position of the generator whose loop this is to be. The others run ahead."""
        return None

    def _cannot_run_ahead(self, site: v.Site, cx: Context, driver: int | None, k: int) -> NoReturn:
        lookahead.refuse_beside("the other sources")

    def _in_lockstep(self, cx: Context, sources: list[PyValue], driver: int, body: Body) -> None:
        raise NotImplementedError

    def run(self, cx: Context, body: Body, small_unrolls: bool) -> None:
        sources, aheads = list(self.sources), []
        generators = [k for k, source in enumerate(sources) if drives_its_loop(source)]
        driver = self._driver(cx, generators)
        objection = functools.partial(self._cannot_run_ahead, cx.here("zip"), cx, driver)
        for k in (k for k in generators if k != driver):
            aheads.append(lookahead.Lookahead(cx, sources[k], functools.partial(objection, k)))
            sources[k] = aheads[-1].items

        def lower(visit: Body) -> None:
            if driver is None:
                option = list(v.inner_values(self))[-1]
                iteration.repeat(cx, self.new(cx, tuple(sources), option), visit, small_unrolls)
            else:
                self._in_lockstep(cx, sources, driver, visit)

        lookahead.loop_over(aheads, lower, body)


class _Shortest(_Together):
    """It ends with its first source that does."""

    def may_be_endless(self, cx: Context) -> bool:
        return all(cx.kind_of(source).may_be_endless(cx) for source in self.sources)

    def _driver(self, cx: Context, generators: list[int]) -> int | None:
        # A tuple's items may differ in kind, so a loop that unrolls over them is worth a try.
        is_plain = len(generators) == 1 and not any(always_unrolls(cx, x) for x in self.sources)
        return cx.facts.drivers.get(cx.here("zip"), generators[0] if is_plain else None)

    def _cannot_run_ahead(self, site: v.Site, cx: Context, driver: int | None, k: int) -> NoReturn:
        if driver is None:
            revise(cx.facts.drivers, site, k)
        super()._cannot_run_ahead(site, cx, driver, k)

    def _tuples(self, cx: Context, is_strict: PyValue) -> Indexable:
        together = _shortest(cx, self.sources, is_strict)
        if together.fixed is not None and not cx.frame.is_overlay:
            together.length = _settled(cx, together.length, together.fixed)
        return together


@dataclass(frozen=True, eq=False)
class Zip(_Shortest):
    is_strict: PyValue
    cls = zip

    def by_position(self, cx: Context) -> Indexable:
        return self._tuples(cx, self.is_strict)

    def _in_lockstep(self, cx: Context, sources: list[PyValue], driver: int, body: Body) -> None:
        _Lockstep(cx, sources, driver, bool(self.is_strict)).run(body)


@dataclass(frozen=True, eq=False)
class Map(_Shortest):
    function: PyValue
    cls = map

    def by_position(self, cx: Context) -> Indexable:
        inner, apply = (
            self._tuples(cx, False),
            functools.partial(operations.call, cx, self.function),
        )
        return dataclasses.replace(inner, item=lambda k: apply(inner.item(k)))

    def _in_lockstep(self, cx: Context, sources: list[PyValue], driver: int, body: Body) -> None:
        apply = functools.partial(operations.call, cx, self.function)
        _Lockstep(cx, sources, driver, False).run(lambda items: body(apply(items)))


@dataclass(frozen=True, eq=False)
class ZipLongest(_Together):
    filler: PyValue
    cls = itertools.zip_longest

    def by_position(self, cx: Context) -> Indexable:
        sources = [iteration.watched(cx, source) for source in self.sources]

        def item(source: Indexable, k: PyValue) -> PyValue:
            fetch = functools.partial(iteration.item_at, cx, source, k)
            return control.branch(cx, b.as_value(source.length) > k, fetch, lambda: self.filler)

        def finish() -> None:
            for source in sources:
                source.end()

        length = functools.reduce(maximum, [source.length for source in sources], b.as_value(0))
        is_fixed = all(source.fixed is not None for source in sources)
        return Indexable(
            v.known(length),
            lambda k: tuple([item(source, k) for source in sources]),
            max((source.fixed or 0 for source in sources), default=0) if is_fixed else None,
            finish=finish,
        )


def _settled(cx: Context, length: PyValue, most: int) -> PyValue:
    """The length of a zip that must unroll. Iterations sure to run can make keys and entries."""
    with contextlib.suppress(UnsupportedError):
        return demands.static(cx, length)
    refuse_unless(length.eq(most), f"zip() ended before all {most} items were used")
    return most


def _shortest(cx: Context, parts: Sequence[PyValue], is_strict: PyValue) -> Indexable:
    sources = [iteration.watched(cx, part) for part in parts]
    length = b.as_value(sources[0].length if sources else 0)
    for source in sources[1:]:
        if is_strict:
            require(length.eq(source.length), ValueError, _UNEQUAL)
        length = minimum(length, source.length)

    def finish(position: int = 0) -> None:
        """Python takes one more item from each source that stands before the first to end."""
        source = sources[position]

        def pass_over() -> None:
            if isinstance(parts[position], Iterator):
                iteration.item_at(cx, source, v.known(length))
            finish(position + 1)

        has_more = position + 1 < len(sources) and b.as_value(source.length) > length
        control.branch(cx, has_more, pass_over, source.end)

    is_observable = any(isinstance(p, Iterator) for p in parts) or any(s.finish for s in sources)
    return Indexable(
        v.known(length),
        lambda k: tuple([iteration.item_at(cx, source, k) for source in sources]),
        min((source.fixed for source in sources if source.fixed is not None), default=None),
        next((source.snapshots for source in sources if source.snapshots is not None), None),
        finish if is_observable else None,
        mark=next((source.mark for source in sources if source.mark), None),
    )


class _Lockstep:
    """A zip as a loop over its generator, which counts along the sources before and after that."""

    def __init__(self, cx: Context, parts: Sequence[PyValue], driver: int, is_strict: bool) -> None:
        self.cx, self.generator, self.is_strict = cx, parts[driver], is_strict
        groups = parts[:driver], parts[driver + 1 :]
        self.before, self.after = (_shortest(cx, x, is_strict) if x else None for x in groups)
        self.consumer, self.scope = cx.frame, cx.frame.scope.child(("position", "heads"))

    def run(self, body: Body) -> None:
        cx = self.cx

        def visit(item: PyValue) -> None:
            def hand_over() -> None:
                tails = self.after.item(self._position()) if self.after else ()
                heads = cx.store[self.scope, "heads"]
                frames.hand_over(cx, self.consumer, body, (*heads, item, *tails))
                frames.unless(cx, "skip", lambda: self._move_to(b.as_value(self._position()) + 1))

            self._require(lambda length: length > self._position())
            self._if_within(self.after, hand_over)

        def loop() -> None:
            iteration.loop(cx, self.generator, visit)
            if self.is_strict:
                frames.unless(cx, "skip", lambda: self._require(lambda n: n.eq(self._position())))

        with frames.inside(cx, self.scope, self.consumer.is_overlay):
            cx.store[self.scope, "heads"] = v.NEVER if self.before else ()
            self._move_to(0)
            frames.unless(cx, "skip", loop)

    def _position(self) -> PyValue:
        return self.cx.store[self.scope, "position"]

    def _move_to(self, position: PyValue) -> None:
        """The sources before the generator give their items before it is resumed."""
        position = self.cx.store[self.scope, "position"] = v.known(position)

        def take_heads() -> None:
            self.cx.store[self.scope, "heads"] = self.before.item(position) if self.before else ()

        self._if_within(self.before, take_heads)

    def _if_within(self, group: Indexable | None, carry_on: Callable[[], None]) -> None:
        def end() -> None:
            assert group is not None
            group.end()
            if not self.is_strict:
                frames.leave(self.cx)

        is_within = not group or b.as_value(group.length) > self._position()
        control.branch(self.cx, is_within, carry_on, end)

    def _require(self, of_length: Callable[[PyValue], PyValue]) -> None:
        for group in filter(None, (self.before, self.after)) if self.is_strict else ():
            require(of_length(b.as_value(group.length)), ValueError, _UNEQUAL)


def columns(cx: Context, rows: PyValue) -> PyValue:
    """`zip(*rows)`. For a list of tuples that grows, each column is another list that does."""

    def column(position: int) -> PyValue:
        with cx.within(("column", position)):
            made = new_list(cx)
            iteration.for_each(cx, rows, lambda row: made.append(cx, row()[position]))
        return made

    match rows.entry_form(cx) if isinstance(rows, GrowingList) else None:
        case forms.Branching((type() as cls, int(width))) if issubclass(cls, tuple):
            refuse_unless(rows.length(cx) > 0, "zip(*rows) was given no rows")
            return Plain.new(cx, tuple(map(column, range(width))))
    return operations.call(cx, zip, iteration.items(cx, rows))
