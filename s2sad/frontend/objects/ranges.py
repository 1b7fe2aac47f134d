"""Ranges, whose ends need not be known while lowering."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Indexable
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects import lists
from s2sad.frontend.objects.sequences import Indexed
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.ir.templates import Template
from s2sad.primitives.functions import maximum, where

ENDLESS = 2**48  # more iterations than any loop is given time for


@dataclass(frozen=True, eq=False)
class Range(v.Compound, Indexed):
    start: PyValue
    stop: PyValue
    step: PyValue
    mark: str | None = None  # for the loop over it

    def python_type(self) -> type:
        return range

    @property
    def parts(self) -> tuple[PyValue, PyValue, PyValue]:
        return self.start, self.stop, self.step

    def attribute(self, cx: Context, name: str) -> PyValue:
        is_part = name in ("start", "stop", "step")
        return getattr(self, name) if is_part else super().attribute(cx, name)

    def sliced(self, cx: Context, index: slice) -> PyValue:
        return lists.picked(cx, self, index)

    def length(self, cx: Context) -> PyValue:
        start, stop, step = map(b.as_value, self.parts)
        distance, stride = where(step > 0, stop - start, start - stop), where(step > 0, step, -step)
        return v.known(maximum((distance + (stride - 1)) // stride, 0))

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        if name in ("eq", "ne") and isinstance(left, Range) and isinstance(right, Range):
            refuse("comparing these values is not supported", "make them lists first")
        return NotImplemented

    def indexable(self, cx: Context) -> Indexable:
        return Indexable(self.length(cx), lambda k: v.known(self.start + self.step * b.as_value(k)))

    def loop_range(self) -> tuple[tuple[Value, Value, int], str | None] | None:
        if not isinstance(self.step, int):
            return None
        return (b.as_value(self.start), b.as_value(self.stop), self.step), self.mark

    def may_be_endless(self, cx: Context) -> bool:
        return v.same(self.stop, ENDLESS)

    def as_plain(self, cx: Context) -> Any:
        return range(*self.parts) if v.is_static(self.parts) else v.NEVER

    def export(self, exporter: Exporter) -> Template:
        return exporter.call(range, self.parts)
