"""What can be looped over, and how to get at its items by position."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.frontend import (
    arithmetic,
    calls,
    comprehensions,
    containers,
    control,
    demands,
    dicts,
    generators,
    handlers,
    iteration,
    objects,
    subscripts,
    tables,
    texts,
    zips,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import fail, refuse, require, trace
from s2sad.ir import builder as b
from s2sad.ir.types import FLOAT, INT
from s2sad.primitives import arrays
from s2sad.primitives.functions import maximum, sqrt, where

CHANGED_LENGTH = "this container changes its length or its keys while it is being looped over"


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
                refuse(CHANGED_LENGTH, "loop over a copy, or count with `while`")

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
        handlers.refuse_unless(containers.length(value).eq(source.length), CHANGED_LENGTH)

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


def spend(value: v.Iterator) -> None:
    if trace().read(value.used) is not False:
        refuse("this iterator is used a second time", "make it a list first")
    trace().store[value.used] = True


def _of_iterator(value: v.Iterator) -> Indexable:
    if drives_its_loop(value):  # no loop comes here, so all the items are wanted at once
        return indexable(iteration.to_list(value))
    if value.kind == "checkpointed":
        return _checkpointed(*value.parts)
    spend(value)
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
        handlers.refuse_unless(b.as_value(inner.length).eq(value.parts[1]), CHANGED_LENGTH)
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
