"""What all iterators share, and those that wrap one source."""

from __future__ import annotations

import dataclasses
import functools
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from s2sad.frontend.core import demands, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import fail, refuse, refuse_unless
from s2sad.frontend.core.kinds import Body, Indexable, Kind
from s2sad.frontend.core.registry import native
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects.lists import to_list
from s2sad.ir import builder as b
from s2sad.ir.templates import Template
from s2sad.primitives.functions import maximum

_matches = native(iteration.matches)


@dataclass(frozen=True, eq=False)
class Iterator(v.Compound, Kind):
    used: v.Ref  # whose contents say whether it is spent
    cls: ClassVar[type] = types.GeneratorType

    @classmethod
    def new(cls, cx: Context, *parts: PyValue) -> Self:
        used = v.Ref(object)
        cx.store[used] = False
        return cls(used, *parts)

    @property
    def inputs(self) -> Sequence[PyValue]:
        """What it takes its items from."""
        return ()

    @property
    def drives_its_loop(self) -> bool:
        """Whether its items can only be had by lowering their consumer inside it."""
        return any(map(drives_its_loop, self.inputs))

    def by_position(self, cx: Context) -> Indexable:
        """Its items, if it does not drive its loop."""
        raise NotImplementedError

    def run(self, cx: Context, body: Body, small_unrolls: bool) -> None:
        """Its loop, if it does."""
        raise NotImplementedError

    def spend(self, cx: Context) -> None:
        if cx.read(self.used) is not False:
            refuse("this iterator is used a second time", "make it a list first")
        cx.store[self.used] = True

    def python_type(self) -> type:
        return self.cls

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        matches = operations.call(cx, map, [Partial(_matches, (item,)), self])
        return operations.call(cx, any, [matches])  # which stops at the first

    def indexable(self, cx: Context) -> Indexable:
        if self.drives_its_loop:  # no loop comes here, so all the items are wanted at once
            return to_list(cx, self).indexable(cx)
        self.spend(cx)
        return self.by_position(cx)

    def with_fixed_length(self, cx: Context) -> PyValue:
        return to_list(cx, self).with_fixed_length(cx) if self.drives_its_loop else self

    def drive(self, cx: Context, body: Body, small_unrolls: bool) -> bool:
        if self.drives_its_loop:
            self.spend(cx)
            self.run(cx, body, small_unrolls)
        return self.drives_its_loop

    def may_be_endless(self, cx: Context) -> bool:
        return cx.kind_of(tuple(self.inputs)).may_be_endless(cx)

    def as_result(self, cx: Context) -> PyValue:
        return to_list(cx, self)

    def export(self, exporter: Exporter) -> Template:
        return exporter.call(iter, [to_list(exporter.cx, self)])


def drives_its_loop(value: PyValue) -> bool:
    return isinstance(value, Iterator) and value.drives_its_loop


def always_unrolls(cx: Context, value: PyValue) -> bool:
    """Whether a loop over `value` is sure to."""
    if isinstance(value, Iterator):
        return not value.drives_its_loop and any(always_unrolls(cx, x) for x in value.inputs)
    return cx.kind_of(value).always_unrolls


@dataclass(frozen=True, eq=False)
class Adapter(Iterator):
    source: PyValue

    @property
    def inputs(self) -> Sequence[PyValue]:
        return (self.source,)


class Plain(Adapter):
    """`iter(source)`."""

    def by_position(self, cx: Context) -> Indexable:
        return iteration.watched(cx, self.source)

    def drive(self, cx: Context, body: Body, small_unrolls: bool) -> bool:
        self.spend(cx)
        iteration.repeat(cx, self.source, body, small_unrolls)
        return True


@dataclass(frozen=True, eq=False)
class Enumerate(Adapter):
    start: PyValue
    cls = enumerate

    def by_position(self, cx: Context) -> Indexable:
        inner, count = iteration.watched(cx, self.source), functools.partial(operations.binary, cx)
        return dataclasses.replace(
            inner, item=lambda k: (count("add", k, self.start), inner.item(k))
        )

    def run(self, cx: Context, body: Body, small_unrolls: bool) -> None:
        slot = cx.frame.scope, f"$count{'_' * len(cx.path)}"
        cx.store[slot] = self.start

        def visit(item: PyValue) -> None:
            position = cx.store[slot]
            cx.store[slot] = v.known(b.as_value(position) + 1)
            body((position, item))

        iteration.repeat(cx, self.source, visit, small_unrolls)
        del cx.store[slot]


@dataclass(frozen=True, eq=False)
class Reversed(Adapter):
    first_length: PyValue  # of a list, as it was when this was made; otherwise None
    cls = reversed

    def by_position(self, cx: Context) -> Indexable:
        inner = iteration.watched(cx, self.source)
        if self.first_length is not None:
            refuse_unless(b.as_value(inner.length).eq(self.first_length), iteration.CHANGED_LENGTH)
        count = inner.length if inner.fixed is None else demands.static(cx, inner.length)

        def item(k: PyValue) -> PyValue:
            return inner.item(v.known(maximum(b.as_value(count) - 1 - k, 0)))

        return dataclasses.replace(inner, length=count, item=item, finish=None)

    def run(self, cx: Context, body: Body, small_unrolls: bool) -> None:
        fail(TypeError(f"'{cx.type_of(self.source).__name__}' object is not reversible"))
