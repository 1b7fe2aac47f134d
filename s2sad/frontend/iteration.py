"""Iteration. Fixed containers unroll; ranges, arrays and growing lists stay loops."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

from s2sad.frontend import (
    calls,
    chains,
    comprehensions,
    containers,
    control,
    demands,
    expressions,
    forms,
    generators,
    handlers,
    iterables,
    lookahead,
    zips,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import here, holding, require, trace, within
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Op

_LONGEST_SMALL_RANGE = 16
_RESIZING = ("list_push", "list_pop")


def repeat(iterable: Any, trip: Callable[[Any], None], small_unrolls: bool = False) -> None:
    """Lower `trip` for each item."""
    if isinstance(iterable, v.Choice):
        control.dispatch(lambda option: repeat(option, trip, small_unrolls), iterable)
        return
    if isinstance(iterable, v.Iterator) and iterable.kind == "generator":
        iterables.spend(iterable)
        node, outer, first, is_prelude = iterable.parts
        comprehensions.interleave(node, 0, first, outer, is_prelude, trip, small_unrolls)
        return
    if (started := iterables.opened(iterable)) is not iterable:
        repeat(started, trip, small_unrolls)
    elif isinstance(iterable, v.Iterator) and (
        iterable.kind is iter or iterables.drives_its_loop(iterable)
    ):
        iterables.spend(iterable)
        _let_drive(iterable, trip, small_unrolls)
    else:
        with holding(iterable):
            _count_through(iterable, trip, small_unrolls)


def _let_drive(driver: v.Iterator, trip: Callable[[Any], None], small_unrolls: bool) -> None:
    if driver.kind is iter:
        repeat(driver.parts[0], trip, small_unrolls)
    elif driver.kind is enumerate:
        _count_along(driver, trip, small_unrolls)
    elif driver.kind in zips.KINDS:
        zips.repeat(driver, trip, small_unrolls)
    elif driver.kind == "checkpointed":  # the segments depend on the number of items
        generator, snapshots = driver.parts
        ahead = lookahead.Lookahead(generator, lambda: lookahead.refuse_beside("checkpoints"))
        listed = iterables.iterator("checkpointed", ahead.items, snapshots)
        lookahead.loop_over([ahead], functools.partial(repeat, listed), trip)
    else:
        generators.run(driver, trip)


def _count_through(iterable: Any, trip: Callable[[Any], None], small_unrolls: bool) -> None:
    source, current = iterables.indexable(iterable), trace()
    count = source.fixed
    if count is None and isinstance(source.length, int):
        is_small = (
            small_unrolls or current.frame.is_prelude
        ) and source.length <= _LONGEST_SMALL_RANGE
        count = (
            source.length
            if is_small or source.length == 0 or here("loop") in current.facts.unrolled
            else None
        )
    if count is not None:
        _unroll(source, trip, 0, count)
    elif isinstance(iterable, v.Range) and isinstance(iterable.step, int):
        limits = b.as_value(iterable.start), b.as_value(iterable.stop), iterable.step
        control.Loop(trip, limits, length=source.length, mark=iterable.mark).lower()
    else:
        limits = b.as_value(0), b.as_value(source.length), 1
        loop = control.Loop(lambda k: trip(source.item(k)), limits, length=source.length)
        block = b.cursor.scope.block
        first = len(block.ops)
        loop.lower(source.snapshots)
        if isinstance(iterable, v.GrowingList) and _may_resize(block.ops[first:], iterable):
            unchanged = b.as_value(containers.length(iterable)).eq(source.length)
            handlers.refuse_unless(unchanged, iterables.CHANGED_LENGTH)
    if source.finish:
        control.branch(current.store[current.frame.scope, "$stop"], lambda: None, source.finish)


def _may_resize(ops: list[Op], target: v.GrowingList) -> bool:
    return any(
        op.name == "call" or (op.name in _RESIZING and op.args[0].type == target.records.type)
        for op in Block(ops=ops).walk()
    )


def _count_along(numbered: v.Iterator, trip: Callable[[Any], None], small_unrolls: bool) -> None:
    """`enumerate`, of something whose items have no position until they are reached."""
    current = trace()
    slot = current.frame.scope, f"$count{'_' * len(current.path)}"
    current.store[slot] = numbered.parts[1]

    def visit(item: Any) -> None:
        position = current.store[slot]
        current.store[slot] = v.known(b.as_value(position) + 1)
        trip((position, item))

    repeat(numbered.parts[0], visit, small_unrolls)
    del current.store[slot]


def _unroll(
    source: iterables.Indexable, trip: Callable[[Any], None], first: int, count: int
) -> None:
    current = trace()
    scope = current.frame.scope

    def visit(k: int) -> None:
        trip(source.item(k))

    for k in range(first, count):
        with within((current.frame.position, k)):
            control.branch(b.as_value(source.length) > k, functools.partial(visit, k), lambda: None)
        current.store[scope, "$skip"] = False
        if current.store[scope, "$stop"] is not False:
            halves = [(k + count) // 2] if count - k > chains.LONGEST else []
            for part in itertools.pairwise([k + 1, *halves, count]):
                control.unless("$stop", functools.partial(_unroll, source, trip, *part))
            return


def items(value: Any) -> list[Any]:
    """The items of something whose length must be known now."""
    if iterables.drives_its_loop(value) or (
        isinstance(value, v.Iterator) and value.kind == "generator"
    ):
        value = to_list(value)
    if isinstance(value, v.GrowingList):
        containers.fix_length(value.site)
    source = iterables.indexable(value)
    return source.first(demands.static(source.length, "this length"))


def columns(rows: Any) -> Any:
    """`zip(*rows)`. For a list of tuples that grows, each column is another list that does."""
    match trace().facts.growing[rows.site] if isinstance(rows, v.GrowingList) else None:
        case forms.Branching((type() as cls, int(width))) if issubclass(cls, tuple):
            handlers.refuse_unless(containers.length(rows) > 0, "zip(*rows) was given no rows")
            return iterables.iterator(iter, tuple(_column(rows, k) for k in range(width)))
    return calls.call(zip, items(rows))


def _column(rows: v.GrowingList, position: int) -> Any:
    with within(("column", position)):
        column = containers.new_list([])
        for_each(rows, lambda row: containers.append(column, row()[position]))
    return column


def unpack(value: Any, count: int, starred: int | None) -> list[Any]:
    if isinstance(value, v.Choice):
        return list(control.dispatch(lambda option: tuple(unpack(option, count, starred)), value))
    if starred is None:
        source = iterables.indexable(value)
        message = f"expected {count} values to unpack, got {{}}"
        require(b.as_value(source.length).eq(count), ValueError, message, source.length)
        return source.first(count)
    found = items(value)
    end = len(found) - (count - starred - 1)
    require(end >= starred, ValueError, "not enough values to unpack")
    return [*found[:starred], containers.new_list(found[starred:end]), *found[end:]]


def for_each(iterable: Any, visit: Callable[[Callable[[], Any]], None]) -> None:
    """`visit` is given a function that evaluates the item, so that it can decline to."""
    if isinstance(iterable, v.Iterator) and iterable.kind == "generator":
        iterables.spend(iterable)
        node, scope, first, is_prelude = iterable.parts
        comprehensions.run_clauses(
            node, scope, first, is_prelude, lambda: visit(lambda: expressions.evaluate(node.elt))
        )
        return
    frame = trace().frame
    scope = v.Scope(frozenset(), frame.scope, frame.scope.owner, frame.scope.source)
    with comprehensions.inside(scope, frame.is_prelude):
        repeat(iterable, lambda item: visit(lambda: item), small_unrolls=True)


def fold(iterable: Any, start: Any, step: Callable[[Any, Callable[[], Any]], Any]) -> Any:
    """Carry a value through the items: `step(so_far, item)` gives the next."""
    current = trace()
    slot = (current.frame.scope, f"$total{'_' * len(current.frames)}")
    current.store[slot] = start

    def visit(item: Callable[[], Any]) -> None:
        result = step(current.store[slot], item)
        current.store[slot] = result

    for_each(iterable, visit)
    return current.store.pop(slot)


def to_list(iterable: Any) -> Any:
    result = containers.new_list([])
    for_each(iterable, lambda item: containers.append(result, item()))
    return result
