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
    objects,
    subscripts,
    tables,
    texts,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import fail, here, refuse, require, trace, within
from s2sad.ir import builder as b
from s2sad.ir.types import FLOAT, INT
from s2sad.primitives import arrays
from s2sad.primitives.functions import maximum, minimum, sqrt, where

_LONGEST_SMALL_RANGE = 16


@dataclass
class Indexable:
    length: Any
    item: Callable[[Any], Any]
    # If the items differ in kind, so that the loop must unroll: at most how many there are.
    fixed: int | None = None
    snapshots: Any = None  # how many a checkpointed loop over this may keep


def range_length(span: v.Range) -> Any:
    start, stop, step = map(b.as_value, (span.start, span.stop, span.step))
    distance, stride = where(step > 0, stop - start, start - stop), where(step > 0, step, -step)
    return v.known(maximum((distance + (stride - 1)) // stride, 0))


def indexable(value: Any) -> Indexable:
    value = control.usable(value)
    value = v.View(value, "keys") if containers.is_dict(value) else value
    if containers.is_list(value) or isinstance(value, v.View):
        ref = value.source if isinstance(value, v.View) else value
        count = len(containers.held(ref))

        def current_item(k: int) -> Any:
            if len(now := containers.held(ref)) != count:
                refuse(
                    "this container changes its length while it is being looped over",
                    "loop over a copy",
                )
            return dicts.entry(value, k) if isinstance(value, v.View) else now[k]

        return Indexable(count, current_item, count)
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
    if isinstance(value, v.Ref | v.External) and (start := objects.special(value, "__iter__")):
        return indexable(calls.call(start))
    if isinstance(value, v.Ref | v.External) and objects.special(value, "__getitem__"):
        count = demands.static(containers.length(value), "this length")
        return Indexable(count, lambda k: subscripts.read(value, k), count)
    if v.is_object(value) or isinstance(value, v.Choice) or hasattr(type(value), "__iter__"):
        refuse(
            "this can only be looped over by the Python interpreter",
            "convert it with np.asarray first",
        )
    fail(TypeError(f"'{objects.type_of_value(value).__name__}' object is not iterable"))


def iterator(kind: Any, *parts: Any) -> v.Iterator:
    used = v.Ref(object)
    trace().store[used] = False
    return v.Iterator(kind, parts, used)


def _spend(value: v.Iterator) -> None:
    if trace().read(value.used) is not False:
        refuse("this iterator is used a second time", "make it a list first")
    trace().store[value.used] = True


def _of_iterator(value: v.Iterator) -> Indexable:
    if value.kind == "checkpointed":
        return _checkpointed(*value.parts)
    if value.kind == generators.KIND:
        if generators.may_be_endless(value):
            refuse("a generator that may be endless cannot be zipped", "use `for` and `break`")
        return indexable(to_list(value))
    if value.kind == "generator" and not comprehensions.is_one_to_one(value):
        return indexable(to_list(value))
    _spend(value)
    if value.kind == "generator":
        inner = indexable(value.parts[2])
        return dataclasses.replace(
            inner, item=lambda k: comprehensions.element(value, inner.item(k))
        )
    if value.kind is iter:
        return indexable(value.parts[0])
    if value.kind is enumerate:
        inner, start = indexable(value.parts[0]), value.parts[1]
        return dataclasses.replace(
            inner, item=lambda k: (arithmetic.binary("add", k, start), inner.item(k))
        )
    if value.kind is reversed:
        inner = indexable(value.parts[0])
        count = demands.static(inner.length) if inner.fixed is not None else inner.length
        return dataclasses.replace(
            inner,
            length=count,
            item=lambda k: inner.item(v.known(maximum(b.as_value(count) - 1 - k, 0))),
        )
    first, *rest = value.parts
    sources = [indexable(part) for part in rest]
    length = b.as_value(sources[0].length if sources else 0)
    for source in sources[1:]:
        if value.kind is zip and first:
            require(length.eq(source.length), ValueError, "zip() arguments have different lengths")
        length = minimum(length, source.length)
    has_ended: Any = False
    for part, source in zip(rest, sources, strict=True):
        # Python would have run such a source further, or less far, than it has run here.
        kind = part.kind if isinstance(part, v.Iterator) else None
        is_used_up = length.eq(source.length)
        if kind in (generators.KIND, "generator", map):
            is_exact = is_used_up if kind == generators.KIND else is_used_up | has_ended
            handlers.refuse_unless(is_exact, "this iterator is left unfinished", "slice its source")
        has_ended = is_used_up | has_ended
    combine = tuple if value.kind is zip else lambda items: calls.call(first, items)
    fixed = min((source.fixed for source in sources if source.fixed is not None), default=None)
    if fixed is not None and not trace().frame.is_prelude:
        length = b.as_value(_settled(v.known(length), fixed))
    snapshots = next((s.snapshots for s in sources if s.snapshots is not None), None)
    return Indexable(
        v.known(length), lambda k: combine([source.item(k) for source in sources]), fixed, snapshots
    )


def _checkpointed(iterable: Any, snapshots: Any) -> Indexable:
    source = indexable(iterable)
    if snapshots is None:
        snapshots = b.convert(sqrt(b.convert(b.as_value(source.length), FLOAT)), INT) + 1
    snapshots = b.as_value(demands.integer(snapshots))
    require(snapshots > 0, ValueError, "snapshots must be at least 1, not {}", snapshots)
    return dataclasses.replace(source, snapshots=maximum(snapshots, 1))


def _settled(length: Any, most: int) -> Any:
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
    if isinstance(iterable, v.Ref | v.External) and (
        start := objects.special(iterable, "__iter__")
    ):
        repeat(calls.call(start), trip, small_unrolls)
        return
    if isinstance(iterable, v.Iterator) and iterable.kind in (generators.KIND, iter):
        _spend(iterable)
        if iterable.kind is iter:
            repeat(iterable.parts[0], trip, small_unrolls)
        else:
            generators.run(iterable, trip)
        return
    if (
        isinstance(iterable, v.Iterator)
        and iterable.kind is enumerate
        and comprehensions.runs_ahead(iterable)
    ):
        _count_along(iterable, trip, small_unrolls)
        return
    if comprehensions.runs_ahead(iterable) and not (small_unrolls or trace().frame.is_prelude):
        refuse(
            "this generator cannot be zipped or mapped in a `for`",
            "make it a list first",
        )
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
        loop.lower(source.snapshots)
        if isinstance(iterable, v.GrowingList) and not current.frame.is_prelude:
            unchanged = b.as_value(containers.length(iterable)).eq(source.length)
            handlers.refuse_unless(
                unchanged, "this list changed its length while being looped over"
            )


def _count_along(numbered: v.Iterator, trip: Callable[[Any], None], small_unrolls: bool) -> None:
    """`enumerate`, of something whose items have no position until they are reached."""
    _spend(numbered)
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
    if isinstance(value, v.Iterator) and value.kind in ("generator", generators.KIND):
        value = to_list(value)
    if isinstance(value, v.GrowingList):
        containers.fix_length(value.site)
    source = indexable(value)
    return [source.item(k) for k in range(demands.static(source.length, "this length"))]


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
        return [source.item(k) for k in range(count)]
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
