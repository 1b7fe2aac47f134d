"""Iteration. Fixed containers unroll; ranges, arrays and growing lists stay loops."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.frontend import (
    arithmetic,
    calls,
    chains,
    comprehensions,
    containers,
    control,
    demands,
    dicts,
    expressions,
    forms,
    generators,
    handlers,
    lookahead,
    objects,
    subscripts,
    tables,
    texts,
    zips,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import fail, here, holding, refuse, require, trace, within
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Op
from s2sad.ir.types import FLOAT, INT
from s2sad.primitives import arrays
from s2sad.primitives.functions import maximum, sqrt, where

_LONGEST_SMALL_RANGE = 16
_RESIZING = ("list_push", "list_pop")
_CHANGED_LENGTH = "this container changes its length or its keys while it is being looped over"


@dataclass
class Indexable:
    length: Any
    item: Callable[[Any], Any]
    # If the items differ in kind, so that the loop must unroll: at most how many there are.
    fixed: int | None = None
    snapshots: Any = None  # how many a checkpointed loop over this may keep
    finish: Callable[[], None] | None = None  # what happens when an item past the last is asked for

    def at(self, position: Any) -> Any:
        """The item at a position that is in range, but that perhaps only the run knows."""
        if self.fixed is None or isinstance(position, int):
            return self.item(position)
        require(self.fixed > 0, IndexError, "index out of range")

        def pick(low: int, high: int) -> Any:
            middle = (low + high) // 2
            if middle == low:
                return self.item(low)
            return control.branch(
                position < middle, lambda: pick(low, middle), lambda: pick(middle, high)
            )

        return pick(0, self.fixed)

    def end(self) -> None:
        if self.finish:
            self.finish()

    def first(self, count: int) -> list[Any]:
        """All the items, of which there are `count`."""
        found = [self.item(k) for k in range(count)]
        self.end()
        return found


def range_length(span: v.Range) -> Any:
    start, stop, step = map(b.as_value, (span.start, span.stop, span.step))
    distance, stride = where(step > 0, stop - start, start - stop), where(step > 0, step, -step)
    return v.known(maximum((distance + (stride - 1)) // stride, 0))


def indexable(value: Any) -> Indexable:
    value = control.usable(value)
    value = v.View(value, "keys") if containers.is_dict(value) else value
    if containers.is_list(value) or isinstance(value, v.View):
        ref = value.source if isinstance(value, v.View) else value
        first = containers.held(ref)
        count = len(first)

        def require_same_length() -> None:
            now = containers.held(ref)
            if len(now) != count or (isinstance(now, dict) and list(now) != list(first)):
                refuse(_CHANGED_LENGTH, "loop over a copy, or count with `while`")

        def current_item(k: int) -> Any:
            require_same_length()
            return dicts.entry(value, k) if isinstance(value, v.View) else containers.held(ref)[k]

        return Indexable(count, current_item, count, finish=require_same_length)
    value = texts.spelled_out(value) if texts.is_text(value) else value
    if isinstance(value, tuple | str | frozenset | enum.EnumType):
        members: tuple[Any, ...] = tuple(value)
        return Indexable(len(members), members.__getitem__, len(members))
    if isinstance(value, v.Range):
        return Indexable(
            range_length(value), lambda k: v.known(value.start + value.step * b.as_value(k))
        )
    if v.is_array(value) and value.type.rank:
        rows = v.known(b.dims(value)[0])
        if value.type.rank == 1:
            return Indexable(rows, lambda k: arrays.load(value, k))
        return Indexable(rows, lambda k: arrays.view(value, [b.as_value(k)]))
    if isinstance(value, v.GrowingList | v.Listed):
        return Indexable(containers.length(value), lambda k: containers.entry(value, k))
    if isinstance(value, v.Table):
        return tables.indexable(value)
    if isinstance(value, v.Iterator):
        return _of_iterator(value)
    if (started := opened(value)) is not value:
        return indexable(started)
    if isinstance(value, v.Ref | v.External) and objects.special(value, "__next__"):
        refuse("an iterator with its own `__next__` is not supported", "write it as a generator")
    if isinstance(value, v.Ref | v.External) and objects.special(value, "__getitem__"):
        count = demands.static(containers.length(value), "this length")
        return Indexable(count, lambda k: subscripts.read(value, k), count)
    if v.is_object(value) or isinstance(value, v.Choice) or hasattr(type(value), "__iter__"):
        refuse(
            "this can only be looped over by the Python interpreter",
            "convert it with np.asarray first",
        )
    fail(TypeError(f"'{objects.type_of_value(value).__name__}' object is not iterable"))


def watched(value: Any) -> Indexable:
    """`indexable`, for a source whose length may change between one item and the next."""
    source = indexable(value)
    if not isinstance(value, v.GrowingList):
        return source

    def require_same_length() -> None:
        handlers.refuse_unless(containers.length(value).eq(source.length), _CHANGED_LENGTH)

    def item(k: Any) -> Any:
        require_same_length()
        return source.item(k)

    return Indexable(source.length, item, finish=require_same_length)


def opened(value: Any) -> Any:
    """What an instance of the user's gives to be looped over; anything else as it is."""
    start = isinstance(value, v.Ref | v.External) and objects.special(value, "__iter__")
    return calls.call(start) if start else value


def is_fixed(value: Any) -> bool:
    """Whether a loop over `value` is sure to unroll."""
    if isinstance(value, v.Iterator):
        sources = value.parts[2:3] if value.kind == "generator" else value.parts
        return not drives_its_loop(value) and any(map(is_fixed, sources))
    return isinstance(value, tuple | str | frozenset | enum.EnumType | v.Ref | v.View)


def drives_its_loop(value: Any) -> bool:
    """Whether the items of `value` can only be had by lowering their consumer inside it."""
    if not isinstance(value, v.Iterator):
        return False
    if value.kind == "generator":
        return not comprehensions.is_one_to_one(value) or drives_its_loop(value.parts[2])
    return value.kind == generators.KIND or any(map(drives_its_loop, value.parts))


def iterator(kind: Any, *parts: Any) -> v.Iterator:
    used = v.Ref(object)
    trace().store[used] = False
    return v.Iterator(kind, parts, used)


def _spend(value: v.Iterator) -> None:
    if trace().read(value.used) is not False:
        refuse("this iterator is used a second time", "make it a list first")
    trace().store[value.used] = True


def _of_iterator(value: v.Iterator) -> Indexable:
    if drives_its_loop(value):  # no loop comes here, so all the items are wanted at once
        return indexable(to_list(value))
    if value.kind == "checkpointed":
        return _checkpointed(*value.parts)
    _spend(value)
    if value.kind in zips.KINDS:
        return zips.indexable(value.kind, value.parts[0], value.parts[1:])
    if value.kind == "generator":
        inner = watched(value.parts[2])
        return dataclasses.replace(
            inner, item=lambda k: comprehensions.element(value, inner.item(k))
        )
    if value.kind is iter:
        return watched(value.parts[0])
    if value.kind is enumerate:
        inner, start = watched(value.parts[0]), value.parts[1]
        return dataclasses.replace(
            inner, item=lambda k: (arithmetic.binary("add", k, start), inner.item(k))
        )
    assert value.kind is reversed
    inner = watched(value.parts[0])
    if value.parts[1] is not None:
        handlers.refuse_unless(b.as_value(inner.length).eq(value.parts[1]), _CHANGED_LENGTH)
    count = demands.static(inner.length) if inner.fixed is not None else inner.length
    return dataclasses.replace(
        inner,
        length=count,
        item=lambda k: inner.item(v.known(maximum(b.as_value(count) - 1 - k, 0))),
        finish=None,
    )


def _checkpointed(iterable: Any, snapshots: Any) -> Indexable:
    source = indexable(iterable)
    if snapshots is None:
        snapshots = b.convert(sqrt(b.convert(b.as_value(source.length), FLOAT)), INT) + 1
    snapshots = b.as_value(demands.integer(snapshots))
    require(snapshots > 0, ValueError, "snapshots must be at least 1, not {}", snapshots)
    return dataclasses.replace(source, snapshots=maximum(snapshots, 1))


def settled(length: Any, most: int) -> Any:
    """The length of a zip that must unroll. Trips that are certain can make keys and entries."""
    with contextlib.suppress(UnsupportedError):
        return demands.static(length)
    handlers.refuse_unless(length.eq(most), f"zip() ended before all {most} items were used")
    return most


def repeat(iterable: Any, trip: Callable[[Any], None], small_unrolls: bool = False) -> None:
    """Lower `trip` for each item."""
    if isinstance(iterable, v.Choice):
        control.dispatch(lambda option: repeat(option, trip, small_unrolls), iterable)
        return
    if isinstance(iterable, v.Iterator) and iterable.kind == "generator":
        _spend(iterable)
        node, outer, first, is_prelude = iterable.parts
        comprehensions.interleave(node, 0, first, outer, is_prelude, trip, small_unrolls)
        return
    if (started := opened(iterable)) is not iterable:
        repeat(started, trip, small_unrolls)
    elif isinstance(iterable, v.Iterator) and (iterable.kind is iter or drives_its_loop(iterable)):
        _spend(iterable)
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
        listed = iterator("checkpointed", ahead.items, snapshots)
        lookahead.loop_over([ahead], functools.partial(repeat, listed), trip)
    else:
        generators.run(driver, trip)


def _count_through(iterable: Any, trip: Callable[[Any], None], small_unrolls: bool) -> None:
    source, current = indexable(iterable), trace()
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
            handlers.refuse_unless(unchanged, _CHANGED_LENGTH)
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


def _unroll(source: Indexable, trip: Callable[[Any], None], first: int, count: int) -> None:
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
    if drives_its_loop(value) or (isinstance(value, v.Iterator) and value.kind == "generator"):
        value = to_list(value)
    if isinstance(value, v.GrowingList):
        containers.fix_length(value.site)
    source = indexable(value)
    return source.first(demands.static(source.length, "this length"))


def columns(rows: Any) -> Any:
    """`zip(*rows)`. For a list of tuples that grows, each column is another list that does."""
    match trace().facts.growing[rows.site] if isinstance(rows, v.GrowingList) else None:
        case forms.Branching((type() as cls, int(width))) if issubclass(cls, tuple):
            handlers.refuse_unless(containers.length(rows) > 0, "zip(*rows) was given no rows")
            return iterator(iter, tuple(_column(rows, k) for k in range(width)))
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
        source = indexable(value)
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
        _spend(iterable)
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
