"""NumPy's basic and advanced indexing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.frontend.arrays import overlaps
from s2sad.frontend.arrays.elementwise import added_term
from s2sad.frontend.arrays.operands import check_broadcast, fitted, operand
from s2sad.frontend.core import control, demands, iteration, operations, provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, require
from s2sad.frontend.core.kinds import Lazy, is_sequence
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Value
from s2sad.ir.types import INT
from s2sad.primitives import arrays, effects, extents, routines, writes
from s2sad.primitives.functions import where

_FAR = 2**60  # past the end of any axis
_BAD_INDEX = "only integers, slices, ellipsis, None and integer or boolean arrays are valid indices"


def read(cx: Context, array: Value, index: PyValue) -> PyValue:
    return _locate(cx, array, index).read()


def write(cx: Context, array: Value, index: PyValue, value: PyValue) -> None:
    """NumPy writes a list of a view's shape item by item, so an item sees the earlier writes."""
    place = _locate(cx, array, index, writing=True)
    target = place.array
    parts = cx.parts_of(value) if place.kind == "view" and is_sequence(value) else ()
    if not any(provenance.may_share(cx, target, part) for part in parts):
        place.write(cx, value)
        return

    def item_by_item() -> None:
        pairs = operations.call(cx, enumerate, [value])
        iteration.for_each(cx, pairs, lambda pair: operations.set_item(cx, target, *pair()))

    whole = operand(cx, value)
    fits = operations.binary(cx, "eq", *(tuple(map(v.known, b.dims(x))) for x in (whole, target)))
    control.branch(cx, fits, item_by_item, lambda: place.write(cx, whole))


def update(cx: Context, array: Value, index: PyValue, name: str, evaluate: Lazy) -> None:
    """`array[index] += evaluate()`, or the like."""
    place = _locate(cx, array, index)
    old, emitted = place.read(), provenance.emitted_from_here()
    value = evaluate()
    undisturbed = not any(map(provenance.may_write, Block(ops=emitted()).walk()))
    can_add = place.kind == "entry" and undisturbed and v.is_number(value)
    if place.kind == "gather" and not undisturbed:  # an index or a mask may have been written
        place = _locate(cx, array, index, writing=True)
    if can_add and (term := added_term(cx, name, array.type, value)) is not None:
        place.write(cx, term, add=True)
    else:
        new = operations.in_place(cx, name, old, value)
        control.by_cases(cx, lambda own: place.write(cx, own), new)


def add_at(cx: Context, array: Value, index: PyValue, value: PyValue) -> None:
    _locate(cx, array, index, writing=True).write(cx, value, add=True)


@dataclass
class _Place:
    """Part of an array: an "entry", a "view", or what indexes "gather" from its first axes."""

    kind: str
    array: Value
    indexes: Sequence[Value] = ()
    position: int = 0  # where NumPy puts the axes of the index arrays
    unique: bool = False
    step: Any = None  # the location that the checks of the indexes were made under
    is_copied: bool = False  # an index that is an array without axes makes NumPy copy a view
    is_masked: bool = False  # the whole index is one mask

    def _order(self) -> tuple[int, ...]:
        rank = len(arrays.gathered_shape(self.array, self.indexes))
        count = rank - (self.array.type.rank - len(self.indexes))
        return (
            *range(count, count + self.position),
            *range(count),
            *range(count + self.position, rank),
        )

    def read(self) -> Value:
        with b.located(self.step):
            if self.kind == "gather":
                return arrays.transpose(
                    arrays.take(self.array, *self.indexes, unique=self.unique), axes=self._order()
                )
            if self.kind == "view":
                return arrays.copy(self.array) if self.is_copied else self.array
            return arrays.load(self.array, *self.indexes)

    def write(self, cx: Context, value: PyValue, add: bool = False) -> None:
        if value is self.array and self.kind == "view" and not add:  # as after `a[i:j] += b`
            return
        source = operand(cx, value)
        with b.located(self.step):
            if self.kind == "view":
                source = fitted(cx, source, self.array.shape, self.array.type, "assign")
                if not add:
                    overlaps.check_assignment(cx, self.array, source)
                writes.assign(self.array, source, add=add)
            elif self.kind == "entry":
                message = "setting an array element with a sequence."
                require(not source.type.is_array, ValueError, message)
                source = fitted(cx, source, (), self.array.type, None)
                writes.store(self.array, source, *self.indexes, add=add)
            else:
                order, shape = self._order(), arrays.gathered_shape(self.array, self.indexes)
                source = fitted(cx, source, [shape[k] for k in order], self.array.type, None)
                if self.is_masked and not add:
                    overlaps.check_masked(cx, self.array, source, self.indexes)
                if source.type.is_array and self.position:
                    source = arrays.expand(source, range(len(order) - source.type.rank))
                    source = arrays.transpose(source, axes=tuple(map(int, np.argsort(order))))
                writes.scatter(self.array, source, *self.indexes, add=add, unique=self.unique)


@dataclass
class _Switch:
    """A single boolean, which is a mask over a new axis of length 1."""

    mask: Value


def _bound(cx: Context, part: PyValue, default: Lazy) -> PyValue:
    """`default` gives the number that means the same as None, for one that is so on some paths."""
    if isinstance(part, v.Choice):
        return control.by_cases(
            cx, lambda own: v.known(default()) if own is None else _bound(cx, own, default), part
        )
    error = TypeError("slice indices must be integers or None")
    return None if part is None else demands.integer(cx, part, error)


def _subscript(cx: Context, item: PyValue) -> Any:
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, slice):
        step = _bound(cx, item.step, lambda: 1)
        is_forward = b.as_value(1 if step is None else step) > 0
        start = _bound(cx, item.start, lambda: where(is_forward, 0, -1))
        bounds = start, _bound(cx, item.stop, lambda: where(is_forward, _FAR, -_FAR)), step
        if bounds[2] is not None:
            require(b.as_value(bounds[2]).ne(0), ValueError, "slice step cannot be zero")
        forwards = bounds[2] is None or v.same(bounds[2], 1)
        start = None if forwards and v.same(bounds[0], 0) else bounds[0]
        return tuple(map(b.as_value, (start, bounds[1], None if forwards else bounds[2])))
    item = cx.kind_of(item).as_array(cx)
    if not v.is_numeric(item) and (kind := cx.kind_of(item)).is_array_like():
        is_empty = not kind.special(cx, "__array__") and v.same(kind.length(cx), 0)
        item = operations.call(cx, np.asarray, [item, np.int64 if is_empty else None])
    if v.is_array(item) and item.type.rank:
        if item.type.kind not in "biu":
            demands.explain_float(cx, item)
            fail(IndexError("arrays used as indices must be of integer (or boolean) type"))
        return item if item.type.kind == "b" else b.convert(item, INT)
    if v.is_numeric(item) and b.as_value(item).type.kind == "b":
        return _Switch(arrays.pack(operand(cx, item), shape=(1,), dtype=np.dtype(bool)))
    return b.as_value(demands.integer(cx, item, IndexError(_BAD_INDEX)))


def _is_mask(item: PyValue) -> bool:
    return v.is_array(item) and item.type.kind == "b"


def _locate(cx: Context, array: Value, index: PyValue, writing: bool = False) -> _Place:
    given = index if isinstance(index, tuple) else (index,)
    items = [_subscript(cx, item) for item in given]
    used = sum(
        item.type.rank if _is_mask(item) else isinstance(item, Value | tuple) for item in items
    )
    ellipses = [k for k, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        fail(IndexError("an index can only have a single ellipsis ('...')"))
    if used > array.type.rank:
        counts = f"the array has {array.type.rank} axes, but {used} were indexed"
        fail(IndexError(f"too many indices: {counts}"))
    advanced = [k for k, item in enumerate(items) if isinstance(item, Value | _Switch)]
    adjacent = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    gap = ellipses[0] if ellipses else len(items)
    items[gap : gap + 1] = [arrays.WHOLE] * (array.type.rank - used)
    with b.one_step():
        if any(v.is_array(item) or isinstance(item, _Switch) for item in items):
            return _locate_advanced(array, items, adjacent, "scatter" if writing else "take")
        is_entry = not ellipses and all(isinstance(item, Value) for item in items)
        native = ("store" if writing else "load") if is_entry else "view"
        for item, length in zip(
            (item for item in items if item is not None), b.dims(array), strict=True
        ):
            if isinstance(item, Value):
                _check(item, length, native)
        if is_entry:
            return _Place("entry", array, items, step=b.cursor.loc)
        is_copied = any(map(v.is_array, given))
        return _Place("view", arrays.view(array, items), step=b.cursor.loc, is_copied=is_copied)


def _check(index: Value, length: Value, native: str) -> None:
    if isinstance(index, Const) and isinstance(length, Const):
        message = "index {} is out of bounds for an axis with size {}"
        require(-length.value <= index.value < length.value, IndexError, message, index, length)
    effects.check_index(index, length, native=native)


def true_positions(mask: Value) -> list[Value]:
    """`np.nonzero`, of a boolean array."""
    lengths = b.dims(mask)
    flat = routines.flatnonzero(
        arrays.reshape(mask, extents.product(lengths)) if mask.type.rank > 1 else mask
    )
    positions: list[Value] = []
    for length in lengths[:0:-1]:
        positions, flat = [flat % length, *positions], flat // length
    return [flat, *positions]


def _locate_advanced(array: Value, items: list[Any], adjacent: bool, native: str) -> _Place:
    lengths = iter(b.dims(array))
    basic: list[arrays.Subscript] = []
    chosen: dict[int, Value] = {}  # by axis of the view that `basic` gives
    for item in items:
        if _is_mask(item):
            for own, positions in zip(b.dims(item), true_positions(item), strict=True):
                length = next(lengths)
                message = "boolean index did not match: the axis has size {}, but the mask's is {}"
                require(own.eq(length), IndexError, message, length, own)
                chosen[len(basic)] = positions
                basic.append(arrays.WHOLE)
        elif isinstance(item, _Switch):
            chosen[len(basic)] = routines.flatnonzero(item.mask)
            basic.append(None)
        elif isinstance(item, Value):
            _check(item, next(lengths), native)
            chosen[len(basic)] = item
            basic.append(arrays.WHOLE)
        else:
            basic.append(item)
            if item is not None:
                next(lengths)
    check_broadcast(list(chosen.values()), kind=IndexError)
    axes = (*chosen, *(axis for axis in range(len(basic)) if axis not in chosen))
    source = arrays.transpose(arrays.view(array, basic), axes=axes)
    index_arrays = list(filter(v.is_array, items))
    unique = len(index_arrays) <= 1 and all(map(_is_mask, index_arrays))
    place = _Place(
        "gather", source, list(chosen.values()), axes[0] if adjacent else 0, unique, b.cursor.loc
    )
    return replace(place, is_masked=unique and len(items) == len(index_arrays))
