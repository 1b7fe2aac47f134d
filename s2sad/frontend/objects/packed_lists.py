"""Long lists and tuples of numbers from outside, which come in as one array."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.arrays.operands import operand
from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.kinds import ArrayBacked, Indexable, Kind
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.lists import AnyList, List, note_adding
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Var
from s2sad.ir.templates import Template
from s2sad.ir.types import WEAK
from s2sad.primitives import arrays

_LONGEST_UNPACKED, _LARGEST_UNPACKED_GRID, _FEWEST_ROWS = 32, 128, 9
_NUMBERS = frozenset({int, float, np.float64})


def list_form(items: Any) -> tuple[type | None, frozenset[type]] | None:
    """For a list or tuple that is best held as an array: the types of its rows and its numbers."""
    kinds, row = frozenset(map(type, items)), None
    if len(kinds) == 1 and kinds <= {list, tuple}:
        (row,), width = kinds, len(items[0])
        is_large = len(items) >= _FEWEST_ROWS and len(items) * width > _LARGEST_UNPACKED_GRID
        if not is_large or set(map(len, items)) != {width}:
            return None
        kinds = frozenset(map(type, itertools.chain.from_iterable(items)))
    elif len(items) <= _LONGEST_UNPACKED:
        return None
    return (row, kinds) if kinds <= _NUMBERS or kinds == {bool} else None


def take(cx: Context, items: Any, origin: Origin, varied: bool) -> PackedList | None:
    """None if the items are better held one by one."""
    inputs, form = cx.inputs, list_form(items)
    if form is None or origin.key in cx.facts.static:
        return None
    row, kinds = form
    if varied and (row or bool in kinds):
        return None
    inputs.test(origin, f"{inputs.refer(list_form)}({{}}) == {inputs.refer(form)}")
    dtype = bool if bool in kinds else np.int64 if kinds == {int} and not varied else np.float64
    array = inputs.parameter(types.array(dtype, 2 if row else 1), origin, items, convert=True)
    if int in kinds and len(kinds) > 1:
        inputs.mixed.add(array)
    return PackedList(array, type(items), row)


@dataclass(frozen=True, eq=False)
class PackedList(ArrayBacked, AnyList):
    """The array is never changed: a change starts again with the items one by one."""

    cls: type
    row: type | None = None  # set if it holds lists or tuples of numbers instead
    counts_from_end = True

    @property
    def variant(self) -> type | None:
        return self.row

    def python_type(self) -> type:
        return self.cls

    def editable(self, cx: Context) -> List:
        array = root(self.array)
        while array in cx.arguments:
            array = root(cx.arguments[array])
        if isinstance(array, Var) and array in cx.inputs.origins:
            ensure(cx.facts.static, cx.inputs.origins[array].key)
        return super().editable(cx)

    def append(self, cx: Context, item: PyValue) -> None:
        note_adding(cx, cx.inputs.origins.get(self.array))
        super().append(cx, item)

    def joined(self, cx: Context, other: PyValue) -> PyValue:
        return super().joined(cx, other) if self.cls is list else self.editable(cx)

    def repeated(self, cx: Context, count: PyValue) -> PyValue:
        return super().repeated(cx, count) if self.cls is list else self.editable(cx)

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        return super().in_place(cx, name, target, operand) if self.cls is list else NotImplemented

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        (AnyList if self.cls is list else Kind).set_item(self, cx, index, value)

    def sliced(self, cx: Context, index: slice) -> PyValue:
        return PackedList(operations.item(cx, self.array, index), self.cls, self.row)

    def length(self, cx: Context) -> PyValue:
        return v.known(b.dims(self.array)[0])

    def indexable(self, cx: Context) -> Indexable:
        def entry(position: PyValue) -> PyValue:
            if self.row:
                return PackedList(operations.item(cx, self.array, position), self.row)
            return b.convert(arrays.load(self.array, position), WEAK[self.array.type.kind])

        return Indexable(self.length(cx), entry)

    def matching(self, cx: Context, other: PyValue) -> PyValue:
        return other if other is None else operand(cx, other)

    def export(self, exporter: Exporter) -> Template:
        if exporter.list_copies is not None and self.cls is list and not self.row:
            return self._export_copy(exporter, self.array)
        rows = Deferred(map, (self.row, self.array)) if self.row else self.array
        return exporter.call(self.cls, [rows])
