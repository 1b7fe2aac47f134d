"""pandas objects, and others with `__array__`, read as arrays for as long as that means the same.

A Series stays one through arithmetic, so that its sums skip NaN and its `std` divides by n - 1.
At any use that is not written here, lowering starts again with the object left to its own library.
"""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from s2sad.errors import Location
from s2sad.frontend.arrays.elementwise import write_result
from s2sad.frontend.arrays.operands import operand
from s2sad.frontend.core import attributes, control, demands, iteration, mixed_numbers, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import revise
from s2sad.frontend.core.failures import computed, refuse_unless, require
from s2sad.frontend.core.kinds import Args, ArrayBacked, Indexable, Keywords, is_text
from s2sad.frontend.core.registry import imports
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.lists import List
from s2sad.ir import builder as b
from s2sad.ir.types import WEAK
from s2sad.library.pandas import array_likes, labels, methods
from s2sad.primitives import arrays

_WIDEST = (np.float64, np.int64, np.complex128)
_SAME_ON_EVERY_ARRAY = frozenset(
    {"T", "astype", "copy", "dot", "flatten", "max", "mean", "min", "ndim", "prod", "ravel"}
    | {"reshape", "shape", "sum"}
)


@dataclass(frozen=True, eq=False)
class _Use(Location):
    """Where a table is used in a way that is not supported, and that way."""

    what: str = ""

    def __str__(self) -> str:
        return f"{self.what} at {super().__str__()}"


@dataclass
class _Gaps:
    """Once tables have met, it is not known which would mark a gap otherwise than with NaN."""

    are_made: bool = False
    unusual: Table | None = None

    def check(self, cx: Context) -> None:
        if self.are_made and self.unusual:
            self.unusual.leave_alone(cx, "making gaps among nullable or mixed dtypes")


@imports(array_likes.is_convertible)
def _take(cx: Context, thing: Any, origin: Origin) -> PyValue:
    if origin.key in cx.facts.left_alone:
        return cx.inputs.as_object(origin, thing)
    return Table(None, v.External(thing, origin))


def is_labelled(value: PyValue) -> bool:
    return isinstance(value, Table) and array_likes.is_labelled(value.source.target)


def _plain(cx: Context, value: PyValue) -> PyValue:
    return value.values(cx) if isinstance(value, Table) else value


@dataclass(frozen=True, eq=False)
class Table(Foreign, ArrayBacked):
    """An object from outside; or, if it has an `array`, what pandas makes of one."""

    source: v.External
    own_axes: tuple[labels.Axis, ...] = ()

    @property
    def variant(self) -> Hashable:
        """Tables of one variant differ only in their numbers."""
        return self.source, self.array is None, tuple(x and (x[0], len(x)) for x in self.own_axes)

    @property
    def rank(self) -> int:
        return len(self.own_axes) or min(self.source.target.ndim, 2)

    def python_type(self) -> type:
        if self.array is None:
            return type(self.source.target)
        cls: type = getattr(sys.modules["pandas"], "Series" if self.rank == 1 else "DataFrame")
        return cls

    def leave_alone(self, cx: Context, what: str = "") -> NoReturn:
        """Start again, with the object that this comes from as one for the interpreter."""
        place = b.cursor.loc
        place = _Use(**vars(place), what=what) if place and what else place
        revise(cx.facts.left_alone, self.source.origin.key, place)

    def note_new_gaps(self, cx: Context) -> None:
        cx.notes(_Gaps).are_made = True
        cx.notes(_Gaps).check(cx)

    def axes(self, cx: Context) -> tuple[labels.Axis, ...]:
        names = ("index", "columns")[: self.rank]
        return self.own_axes or tuple(labels.own_axis(cx, self.source, name) for name in names)

    def values(self, cx: Context) -> PyValue:
        inputs, thing, origin = cx.inputs, self.source.target, self.source.origin

        def convert() -> PyValue:
            dtype, is_usual = reading = array_likes.reading_of(thing)
            inputs.test(origin, f"{inputs.refer(array_likes.reading_of)}({{}}) == {reading!r}")
            if not is_usual:
                cx.notes(_Gaps).unusual = self
                cx.notes(_Gaps).check(cx)
            return dtype and cx.take(np.asarray(thing, dtype), inputs.child(origin, "array", dtype))

        return (
            self.array or inputs.once((*origin.key, "converted"), convert) or self.leave_alone(cx)
        )

    def like(self, cx: Context, values: PyValue, axes: Sequence[labels.Axis]) -> PyValue:
        if not axes:
            return values
        if not v.is_array(values) or values.type.rank != len(axes):
            self.leave_alone(cx)
        return Table(values, self.source, tuple(axes))

    def as_array(self, cx: Context, by_choice: bool = False) -> PyValue:
        if is_labelled(self) and not by_choice:
            labels.note_rows(cx, self.axes(cx)[0])
        # pandas' `+=` does not reach an array that was taken earlier.
        return self.values(cx) if self.array is None else arrays.copy(self.array)

    def as_result(self, cx: Context) -> PyValue:
        return self.as_array(cx, by_choice=True)

    def matching(self, cx: Context, other: PyValue) -> PyValue:
        return cx.kind_of(other).as_array(cx)

    def export(self, exporter: Exporter) -> NoReturn:
        refusal = next(reversed(exporter.cx.facts.unreadable.values()), None)
        what = f"a helper in which {refusal.reason}," if refusal else ""
        self.leave_alone(exporter.cx, what)

    def override_call(
        self, cx: Context, original: Any, overlay: Any, args: Args, keywords: Keywords
    ) -> PyValue:
        return methods.call_function(cx, original, overlay, args, keywords)

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        if any(x is None or v.is_host_object(x) or is_text(x) for x in (left, right)):
            self.leave_alone(cx)
        if name == "matmul":
            return product(cx, left, right)
        if name in ("floordiv", "mod") and (is_labelled(left) or is_labelled(right)):
            dividend, divisor = (operand(cx, _plain(cx, side)) for side in (left, right))
            if not (dividend.type.is_inexact or divisor.type.is_inexact):
                reason = "pandas gives floats where an integer is divided by zero"
                refuse_unless(operations.call(cx, np.all, [v.known(divisor)]), reason)
        apply = functools.partial(operations.binary, cx, name)
        return elementwise(cx, apply, *as_operands(cx, name, left, right))

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        if v.is_array(target):  # it is written, and the name then means a pandas object
            write = functools.partial(operations.in_place, cx, name)
            result = elementwise(cx, write, target, operand)
            is_table = isinstance(result, Table)
            return dataclasses.replace(result, array=arrays.copy(target)) if is_table else result
        result, old = operations.binary(cx, name, self, operand), self.array
        if old is None or (old.type.dtype, self.rank) != (result.array.type.dtype, result.rank):
            self.leave_alone(cx)
        write_result(cx, old, result.array)
        return self

    def unary(self, cx: Context, name: str) -> PyValue:
        return elementwise(cx, functools.partial(operations.unary, cx, name), self)

    def length(self, cx: Context) -> PyValue:
        return operations.item(cx, self.attribute(cx, "shape"), 0)

    def indexable(self, cx: Context) -> Indexable:
        if is_labelled(self) and self.rank == 2:
            self.leave_alone(cx)
        values = self.as_array(cx)
        source, weak = iteration.indexable(cx, values), WEAK[values.type.kind]
        if not is_labelled(self):
            return source
        return dataclasses.replace(source, item=lambda k: b.convert(source.item(k), weak))

    def attribute(self, cx: Context, name: str) -> PyValue:
        target = self.source.target
        if name == "to_numpy" and hasattr(target, name):
            return methods.bound(self, name)
        if name == "values" and hasattr(target, "to_numpy"):
            return self.as_array(cx, by_choice=True)
        if not is_labelled(self):
            is_shared = name in _SAME_ON_EVERY_ARRAY and hasattr(target, name)
            return attributes.get(cx, self.values(cx), name) if is_shared else self.leave_alone(cx)
        if self.array is None:
            if name == "index" or (self.rank == 2 and name in ("shape", "columns")):
                return cx.take_attribute(target, self.source.origin, name)
            if not hasattr(type(target), name) and name in target:
                return self._part(cx, "item", name)
        elif name == "index":
            rows = self._own_labels(cx, 0)
            return cx.take(rows.target, rows.origin)
        elif self.rank == 2 and not hasattr(self.python_type(), name):
            is_column = name in self._own_labels(cx, 1).target
            return self._by_name(cx, name) if is_column else self.leave_alone(cx, f"`{name}`")
        if name in ("shape", "size", "ndim") or (name == "dtype" and self.rank == 1):
            return attributes.get(cx, self.values(cx), name)
        if name == "iloc":
            return _ByPosition(self)
        if name == "loc":
            return _ByMask(self)
        if name == "T":
            turned = arrays.copy(operations.call(cx, np.transpose, [self.values(cx)]))
            return self.like(cx, turned, self.axes(cx)[::-1])
        return methods.bound(self, name) or self.leave_alone(cx, f"`{name}`")

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        """A new Series' name can be dropped, since whatever reads it is left to pandas."""
        if not (name == "name" and self.array is not None and self.rank == 1):
            self.leave_alone(cx, f"setting `{name}`")

    def item(self, cx: Context, index: PyValue) -> PyValue:
        if not is_labelled(self):
            return operations.item(cx, self.values(cx), index)
        if is_labelled(index) and index.rank == 1 and index.values(cx).type.kind == "b":
            labels.require_agreement(cx, self.axes(cx)[0], index.axes(cx)[0])
            index = index.values(cx)
        if v.is_array(index) and (index.type.kind, index.type.rank) == ("b", 1):
            return self.by_position(cx, index)
        if isinstance(index, slice):
            return self._sliced(cx, index)
        if v.is_integer(index) and self.rank == 1:
            return self._by_counted_label(cx, index)
        return self._by_name(cx, index)

    def _part(self, cx: Context, kind: str, key: Any) -> PyValue:
        """Part of an object from outside, which need not hold numbers throughout."""
        found = computed(self.source.target.__getitem__, list(key) if kind == "columns" else key)
        part = cx.take(found, cx.inputs.child(self.source.origin, kind, key))
        if is_labelled(part) and self.rank == 2:  # its rows are known to be the frame's
            return dataclasses.replace(part, own_axes=(self.axes(cx)[0], *part.axes(cx)[1:]))
        return part

    def by_position(self, cx: Context, index: PyValue) -> PyValue:
        picks = list(index) if type(index) is tuple else [index]
        is_unusual = any(x is None or x is ... or isinstance(x, Table) for x in picks)
        lists = sum(not (v.is_number(x) or isinstance(x, slice)) for x in picks)
        if len(picks) > self.rank or is_unusual or lists > 1:  # NumPy would pair two lists
            self.leave_alone(cx)
        labels.note_rows(cx, self.axes(cx)[0])
        picks += [slice(None)] * (self.rank - len(picks))
        axes = [
            axis if _is_whole(pick) else (*axis, pick) if axis else self.leave_alone(cx)
            for axis, pick in zip(self.axes(cx), picks, strict=True)
            if not v.is_number(pick)
        ]
        found = operations.item(cx, self.values(cx), tuple(picks))
        return self.like(cx, arrays.copy(found) if axes else found, axes)

    def _own_labels(self, cx: Context, axis: int) -> v.External:
        """The labels of an axis from which nothing has been picked."""
        found = self.axes(cx)[axis]
        own: v.External = found[0] if found and len(found) == 1 else self.leave_alone(cx)
        return own

    def _sliced(self, cx: Context, index: slice) -> PyValue:
        if array_likes.is_old_pandas():
            rows = (self.axes(cx)[0] or self.leave_alone(cx))[0]
            if rows.target.dtype.kind == "f":
                self.leave_alone(cx)
            cx.inputs.test(rows.origin, '{}.dtype.kind != "f"')
        is_positional = all(end is None or v.is_integer(end) for end in v.inner_values(index))
        return self.by_position(cx, index) if is_positional else self.leave_alone(cx)

    def _by_counted_label(self, cx: Context, label: PyValue) -> PyValue:
        rows = self._own_labels(cx, 0)
        if not array_likes.counts_from_zero(rows.target):
            self.leave_alone(cx)
        cx.inputs.test(rows.origin, f"{cx.inputs.refer(array_likes.counts_from_zero)}({{}})")
        position = b.as_value(demands.integer(cx, label))
        require((position >= 0) & (position < self.length(cx)), KeyError, "{}", position)
        return self.by_position(cx, v.known(position))

    def _by_name(self, cx: Context, index: PyValue) -> PyValue:
        is_list = isinstance(index, List)
        names = index.held(cx) if is_list else (index,)
        if not all(is_text(name) or v.is_integer(name) for name in names):
            self.leave_alone(cx)
        keys = operations.key_of(cx, names, "a column's name")
        if self.array is None:
            return self._part(cx, "columns", keys) if is_list else self._part(cx, "item", keys[0])
        own = self._own_labels(cx, -1)
        position = None if is_list else computed(own.target.get_loc, keys[0])
        if not isinstance(position, int):
            self.leave_alone(cx)
        cx.inputs.test(own.origin, f"{{}}.get_loc({cx.inputs.refer(keys[0])}) == {position}")
        return self.by_position(cx, (slice(None), position)[-self.rank :])


@dataclass(frozen=True, eq=False)
class _ByPosition(Foreign, v.Compound):
    """`table.iloc`."""

    table: Table

    def python_type(self) -> type:
        return object

    def item(self, cx: Context, index: PyValue) -> PyValue:
        return operations.ask(cx, self.table, lambda table: table.value.by_position(cx, index))

    def export(self, exporter: Exporter) -> Any:
        return exporter(self.table)


class _ByMask(_ByPosition):
    """`table.loc`, for the rows that a mask picks."""

    def item(self, cx: Context, index: PyValue) -> PyValue:
        mask = index.values(cx) if is_labelled(index) else index
        if not (v.is_array(mask) and (mask.type.kind, mask.type.rank) == ("b", 1)):
            return operations.ask(
                cx, self.table, lambda table: table.value.leave_alone(cx, "`loc`")
            )
        return operations.item(cx, self.table, index)


def _is_whole(pick: PyValue) -> bool:
    return isinstance(pick, slice) and all(end is None for end in v.inner_values(pick))


def as_operands(cx: Context, name: str, *sides: PyValue) -> Sequence[PyValue]:
    """In arithmetic, pandas takes NumPy's real scalars for Python's, which widen nothing."""

    def weakened(side: PyValue) -> PyValue:
        number = operand(cx, side) if v.is_array(side) and not side.type.rank else side
        if not v.is_number(number):
            return side
        if mixed_numbers.is_mixed(number):
            return control.by_types(cx, weakened, number)
        of = b.as_value(number).type
        is_held = of.kind in "iuf" and of.dtype != np.uint64
        weak = WEAK["f" if of.kind == "f" else "i"]
        return v.known(b.convert(b.as_value(number), weak)) if is_held else side

    narrow = (x for x in sides if is_labelled(x) and x.values(cx).type.dtype not in _WIDEST)
    return [*map(weakened, sides)] if name in methods.ARITHMETIC and any(narrow) else sides


def elementwise(cx: Context, function: Callable[..., PyValue], *args: PyValue) -> PyValue:
    """`function` of the arrays. A Series lies along the columns of a DataFrame, as in NumPy."""
    labelled = sorted(filter(is_labelled, args), key=lambda table: -table.rank)
    axes = labelled[0].axes(cx) if labelled else ()
    for other in labelled[1:]:
        for mine, theirs in zip(axes[::-1], other.axes(cx)[::-1], strict=False):
            labels.require_agreement(cx, mine, theirs)
    labels.note_rows(cx, axes[0] if axes else None)
    result = function(*(_plain(cx, arg) for arg in args))
    return labelled[0].like(cx, result, axes) if labelled else result


def product(cx: Context, left: PyValue, right: PyValue) -> PyValue:
    first, second = (operand(cx, _plain(cx, side)) for side in (left, right))
    before, after = (
        side.axes(cx) if is_labelled(side) else (None,) * array.type.rank
        for side, array in ((left, first), (right, second))
    )
    if is_labelled(left) and is_labelled(right):
        labels.require_agreement(cx, before[-1], after[0])
    labels.note_rows(cx, before[0] if before else None)
    result = operations.call(cx, np.matmul, [first, second])
    frames = [side for side in (left, right) if is_labelled(side) and side.rank == 2]
    return frames[0].like(cx, result, (*before[:-1], *after[1:])) if frames else result
