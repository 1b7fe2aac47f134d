"""Tuples and slices, which are held as they are."""

from __future__ import annotations

import operator
from typing import Any

from s2sad.frontend.core import demands, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.kinds import Indexable, Wrapper
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects.sequences import Sequence
from s2sad.ir.templates import Template


class Tuple(Sequence, Wrapper):
    always_unrolls = True

    def length(self, cx: Context) -> int:
        return tuple.__len__(self.value)

    def indexable(self, cx: Context) -> Indexable:
        return Indexable.of(self.members)

    @property
    def members(self) -> tuple[PyValue, ...]:
        return tuple(tuple.__iter__(self.value))  # a subclass may have its own `__iter__`

    def sliced(self, cx: Context, index: slice) -> PyValue:
        known = demands.static(cx, index, "a slice of a tuple or list")
        return computed(operator.getitem, self.members, known)

    def joined(self, cx: Context, other: PyValue) -> PyValue:
        return (*self.members, *iteration.items(cx, other))

    def repeated(self, cx: Context, count: PyValue) -> PyValue:
        return self.members * demands.static(cx, count, "a tuple's length")

    def may_be_endless(self, cx: Context) -> bool:
        return any(cx.kind_of(item).may_be_endless(cx) for item in self.members)

    def as_key(self, cx: Context, role: str) -> Any:
        return v.tuple_like(self.value, (operations.key_of(cx, x, role) for x in self.members))

    def as_plain(self, cx: Context) -> Any:
        items = [operations.as_plain(cx, item) for item in self.members]
        return v.NEVER if any(x is v.NEVER for x in items) else v.tuple_like(self.value, items)

    def snapshot(self, cx: Context) -> PyValue:
        return v.tuple_like(self.value, (operations.snapshot(cx, x) for x in self.members))

    def export(self, exporter: Exporter) -> Template:
        return exporter.display(self.python_type(), self.members)


class Slice(Wrapper):
    def as_key(self, cx: Context, role: str) -> Any:
        return demands.static(cx, self.value, role)

    def export(self, exporter: Exporter) -> Template:
        return exporter.display(slice, v.inner_values(self.value))
