"""Iteration over any value. Fixed containers unroll; ranges, arrays and growing lists loop."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

from s2sad.frontend.core import control, demands, frames, operations, provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, require, usable
from s2sad.frontend.core.kinds import Body, Indexable, Kind, Lazy, is_text
from s2sad.frontend.core.loops import Loop
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b

CHANGED_LENGTH = "this container changes its length or its keys while it is being looped over"
_LONGEST_SMALL_RANGE = 16


def opened(cx: Context, value: PyValue) -> PyValue:
    return cx.kind_of(value).opened(cx)


def indexable(cx: Context, value: PyValue) -> Indexable:
    return cx.kind_of(usable(value)).indexable(cx)


def watched(cx: Context, value: PyValue) -> Indexable:
    return cx.kind_of(usable(value)).watched(cx)


def item_at(cx: Context, source: Indexable, position: PyValue) -> PyValue:
    """The item at a position that is in range, but that perhaps only the run knows."""
    if source.fixed is None or isinstance(position, int):
        return source.item(position)
    require(source.fixed > 0, IndexError, "index out of range")
    return by_halves(cx, position, list(range(source.fixed)), source.item)


def by_halves(
    cx: Context, chosen: PyValue, among: list[int], lower: Callable[[int], PyValue]
) -> PyValue:
    """`lower(chosen)`, which is one of these rising numbers."""
    if len(among) == 1:
        return lower(among[0])
    half = len(among) // 2
    sides = (
        functools.partial(by_halves, cx, chosen, x, lower) for x in (among[:half], among[half:])
    )
    return control.branch(cx, chosen < among[half], *sides)


def repeat(cx: Context, iterable: PyValue, body: Body, small_unrolls: bool = False) -> None:
    """Lower `body` for each item. It may set the flags of the frame that this is called in."""

    def over(kind: Kind) -> None:
        if (started := kind.opened(cx)) is not kind.value:
            repeat(cx, started, body, small_unrolls)
        elif not kind.drive(cx, body, small_unrolls):
            with cx.holding(kind.value):
                _count_through(cx, kind, body, small_unrolls)

    operations.ask(cx, iterable, over)


def loop(
    cx: Context, iterable: PyValue, body: Body, otherwise: Callable[[], None] | None = None
) -> None:
    """A `for` statement."""
    outer_break = cx.frame.has_break
    repeat(cx, iterable, body)
    cx.frame.has_break = outer_break
    frames.end_loop(cx, otherwise)


def until_exhausted(cx: Context, step: Callable[[Lazy], None]) -> None:
    """A loop that `step` ends by calling what it is given. That does not count as a `break`."""
    name = f"exhausted{'_' * len(cx.loops)}"
    end = functools.partial(frames.set_flags, cx, stop=True, skip=True, **{name: True})
    frames.set_flags(cx, **{name: False})
    Loop(cx, lambda _: step(end), test=lambda: True).lower()
    frames.set_flags(cx, stop=v.known(~b.as_value(frames.flag(cx, name))))


def _count_through(cx: Context, kind: Kind, body: Body, small_unrolls: bool) -> None:
    source = kind.indexable(cx)
    count, length = source.fixed, source.length
    if count is None and isinstance(length, int):
        is_small = (small_unrolls or cx.frame.is_overlay) and length <= _LONGEST_SMALL_RANGE
        count = length if is_small or length == 0 or cx.here("loop") in cx.facts.unrolled else None
    if count is not None:
        _unroll(cx, source, body, 0, count)
    elif own := kind.loop_range():
        Loop(cx, body, own[0], length=length).lower(mark=own[1])
    else:
        limits, emitted = (b.as_value(0), b.as_value(length), 1), provenance.emitted_from_here()
        counted = Loop(cx, lambda k: body(source.item(k)), limits, length=length)
        counted.lower(source.mark, source.snapshots)
        kind.after_loop(cx, source, emitted())
    if source.finish:
        control.branch(cx, frames.flag(cx, "stop"), lambda: None, source.finish)


def _unroll(cx: Context, source: Indexable, body: Body, first: int, count: int) -> None:
    def visit(k: int) -> None:
        body(source.item(k))

    for k in range(first, count):
        with cx.within((cx.frame.position, k)):
            control.branch(cx, b.as_value(source.length) > k, functools.partial(visit, k))
        frames.set_flags(cx, skip=False)
        if frames.flag(cx, "stop") is not False:
            halves = [(k + count) // 2] if count - k > control.LONGEST_CHAIN else []
            for part in itertools.pairwise([k + 1, *halves, count]):
                frames.unless(cx, "stop", functools.partial(_unroll, cx, source, body, *part))
            return


def items(cx: Context, value: PyValue) -> list[PyValue]:
    """The items of something whose length must be known now."""
    source = indexable(cx, cx.kind_of(value).with_fixed_length(cx))
    return source.first(demands.static(cx, source.length, "this length"))


def unpack(cx: Context, value: PyValue, count: int) -> tuple[PyValue, ...]:
    def of(kind: Kind) -> tuple[PyValue, ...]:
        source = indexable(cx, kind.with_fixed_length(cx) if kind.is_foreign else kind.value)
        message = f"expected {count} values to unpack, got {{}}"
        require(b.as_value(source.length).eq(count), ValueError, message, source.length)
        return tuple(source.first(count))

    return tuple(operations.ask(cx, value, of))


def for_each(cx: Context, iterable: PyValue, visit: Callable[[Lazy], None]) -> None:
    """`visit` is given a function that evaluates the item, so that it can decline to."""
    if not cx.kind_of(iterable).for_each(cx, visit):
        with frames.inside(cx, cx.frame.scope.child(), cx.frame.is_overlay):
            repeat(cx, iterable, lambda item: visit(lambda: item), small_unrolls=True)


def fold(
    cx: Context, iterable: PyValue, start: PyValue, step: Callable[[PyValue, Lazy], PyValue]
) -> PyValue:
    """Carry a value through the items: `step(so_far, item)` gives the next."""
    slot = (cx.frame.scope, f"$total{'_' * len(cx.frames)}")
    cx.store[slot] = start

    def visit(item: Lazy) -> None:
        result = step(cx.store[slot], item)  # which may replace the store
        cx.store[slot] = result

    for_each(cx, iterable, visit)
    return cx.store.pop(slot)


def matches(cx: Context, item: PyValue, other: PyValue) -> PyValue:
    """As `in` compares them."""
    is_itself = other is item and not v.is_number(item)
    return is_itself or operations.truth(cx, operations.binary(cx, "eq", other, item))


def contains(cx: Context, container: PyValue, item: PyValue) -> PyValue:
    if v.has_choice(container, item):
        return control.by_cases(cx, functools.partial(contains, cx), container, item)
    item = operations.key_of(cx, item) if is_text(item) else item
    if v.is_static(container) and v.is_static(item):
        return computed(lambda: item in container)
    if (found := cx.kind_of(container).contains(cx, item)) is not NotImplemented:
        return found
    if (started := opened(cx, container)) is not container:
        return contains(cx, started, item)

    def step(found: PyValue, candidate: Lazy) -> PyValue:
        return found is True or operations.truth(
            cx, v.known(b.as_value(found) | matches(cx, item, candidate()))
        )

    return fold(cx, container, False, step)
