"""Reading and writing by subscript: containers, and NumPy's basic and advanced indexing."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.frontend import (
    arithmetic,
    calls,
    containers,
    control,
    demands,
    dicts,
    identity,
    iterables,
    iteration,
    objects,
    outside,
    overlaps,
    provenance,
    tables,
    texts,
)
from s2sad.frontend import values as v
from s2sad.frontend.registry import stand_in
from s2sad.frontend.state import computed, fail, refuse, require
from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.nodes import Block, Const, Value
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays, effects, extents, routines, writes
from s2sad.primitives.functions import where

_BAD_INDEX = "only integers, slices, ellipsis, None and integer or boolean arrays are valid indices"


def _over_choices(function: Callable[..., Any], container: Any, index: Any, *more: Any) -> Any:
    """Dispatch on the container, on the index or a part of it, or on what is written."""
    parts = index if type(index) is tuple else (index,)

    def chosen(container: Any, *rest: Any) -> Any:
        return function(
            container, rest[: len(parts)] if type(index) is tuple else rest[0], *rest[len(parts) :]
        )

    return control.dispatch(chosen, container, *parts, *more)


def _has_choice(container: Any, index: Any) -> bool:
    return control.has_choice(container, *(index if type(index) is tuple else (index,)))


def read(container: Any, index: Any) -> Any:
    container = control.usable(container)
    if _has_choice(container, index):
        return _over_choices(read, container, index)
    if isinstance(container, np.generic) or (
        v.is_number(container) and not b.as_value(container).type.weak
    ):
        container = arrays.copy(container)
    if v.is_array(container):
        return identity.new_view(_locate(container, index).read())
    if isinstance(container, v.Table | tables.ByPosition):
        return tables.read(container, index)
    if v.is_object(container):
        return outside.call(operator.getitem, [container, index])
    if containers.is_dict(container):
        return dicts.read(container, index)
    if isinstance(container, v.Ref | v.External | tuple) and (
        hook := objects.special(container, "__getitem__")
    ):
        return calls.call(hook, [index])
    if containers.is_sequence(container) or isinstance(container, v.Range):
        return _slice(container, index) if isinstance(index, slice) else _item(container, index)
    if container is np.s_ or container is np.index_exp:
        return index if container is np.s_ or isinstance(index, tuple) else (index,)
    if texts.is_text(container):
        container = texts.spelled_out(container)
    if not v.is_static(container):
        fail(
            TypeError(f"'{objects.type_of_value(container).__name__}' object is not subscriptable")
        )
    if (hook := stand_in(container)) is not None:  # np.r_ and its kin
        return calls.call(hook, [index])
    return calls.adopt(computed(operator.getitem, container, demands.static(index, "this index")))


def _item(sequence: Any, index: Any) -> Any:
    source = iterables.indexable(sequence)
    position = demands.integer(index, TypeError("indices must be integers or slices"))
    if source.fixed is not None and isinstance(position, int):
        require(-source.fixed <= position < source.fixed, IndexError, "index out of range")
        return source.item(position)
    position = containers.checked_position(sequence, position)
    if isinstance(sequence, v.GrowingList | v.Listed):
        return source.item(position)
    position = where(b.as_value(position) < 0, position + b.as_value(source.length), position)
    return source.at(position)


def _slice(sequence: Any, index: slice) -> Any:
    if isinstance(sequence, v.Listed):
        return replace(sequence, array=read(sequence.array, index))
    if isinstance(sequence, v.GrowingList | v.Range):
        positions = read(arrays.arange(containers.length(sequence)), index)
        result, source = containers.new_list([]), iterables.indexable(sequence)
        iteration.for_each(
            positions, lambda k: containers.append(result, source.item(b.convert(k(), INT)))
        )
        return result
    chosen = computed(
        operator.getitem,
        iteration.items(sequence),
        demands.static(index, "a slice of a tuple or list"),
    )
    return tuple(chosen) if isinstance(sequence, tuple) else containers.new_list(chosen)


def write(container: Any, index: Any, value: Any) -> None:
    container = control.usable(container)
    if _has_choice(container, index) or (v.is_array(container) and isinstance(value, v.Choice)):
        _over_choices(write, container, index, value)
    elif isinstance(container, v.Table | tables.ByPosition):
        tables.leave_alone(container if isinstance(container, v.Table) else container.table)
    elif v.is_object(container) or (v.is_array(container) and v.is_object(value)):
        outside.call(operator.setitem, [container, index, value])
    elif v.is_array(container):
        _write_array(_locate(container, index, writing=True), value)
    elif containers.is_dict(container):
        dicts.write(container, index, value)
    elif isinstance(container, v.GrowingList) and not isinstance(index, slice):
        containers.set_entry(container, containers.checked_position(container, index), value)
    elif containers.is_list(container):
        _write_list(container, index, value)
    elif isinstance(container, v.Ref | v.External) and (
        hook := objects.special(container, "__setitem__")
    ):
        calls.call(hook, [index, value])
    elif objects.type_of_value(container) is list:
        containers.make_editable(container)
    else:
        kind = objects.type_of_value(container).__name__
        fail(TypeError(f"'{kind}' object does not support item assignment"))


def _write_array(place: _Place, value: Any) -> None:
    """NumPy writes a list of a view's shape item by item, so an item sees the earlier writes."""
    target = place.array
    is_list = place.kind == "view" and containers.is_sequence(value)
    parts = containers.parts_of(value) if is_list else ()
    if not any(provenance.may_share(target, part) for part in parts):
        place.write(value)
        return

    def item_by_item() -> None:
        iteration.for_each(calls.call(enumerate, [value]), lambda pair: write(target, *pair()))

    whole = arithmetic.operand(value)
    fits = arithmetic.binary("eq", *(tuple(map(v.known, b.dims(x))) for x in (whole, target)))
    control.branch(fits, item_by_item, lambda: place.write(whole))


def _write_list(target: v.Ref, index: Any, value: Any) -> None:
    new = iteration.items(value) if isinstance(index, slice) else None  # which may change the list
    items = list(containers.held(target))
    if isinstance(index, slice):
        computed(items.__setitem__, demands.static(index, "a slice of a list"), new)
    elif isinstance(position := containers.checked_position(target, index), int):
        computed(items.__setitem__, position, value)
    else:

        def updated(k: int, old: Any) -> Any:
            is_here = position.eq(k) | position.eq(k - len(items))
            return control.branch(is_here, lambda: value, lambda: old)

        items = [updated(k, old) for k, old in enumerate(items)]
    containers.replace(target, tuple(items))


def update(container: Any, index: Any, operation: str, evaluate: Callable[[], Any]) -> None:
    """`container[index] op= evaluate()`."""
    if not v.is_array(container) or _has_choice(container, index):
        old = read(container, index)
        new = arithmetic.in_place(operation, old, evaluate())
        is_plain = objects.type_of_value(container) is list or containers.is_dict(container)
        if new is not old or not is_plain:
            write(container, index, new)
        return
    place = _locate(container, index)
    old, block = place.read(), b.cursor.scope.block
    first = len(block.ops)
    value = evaluate()
    undisturbed = not any(
        op.prim.writes or op.name in ("call", "opaque")
        for op in Block(ops=block.ops[first:]).walk()
    )
    can_add = place.kind == "entry" and undisturbed and v.is_number(value)
    if place.kind == "gather" and not undisturbed:  # an index or a mask may have been written
        place = _locate(container, index, writing=True)
    if can_add and (term := arithmetic.added_term(operation, container.type, value)) is not None:
        place.write(term, add=True)
    else:
        place.write(arithmetic.in_place(operation, old, value))


def fitted(value: Value, shape: Sequence[Any], target: Type, native: str | None) -> Value:
    """`value` in the dtype of `target`, checked to broadcast to `shape`."""
    message = "could not broadcast an axis of length {} into one of length {}"
    while value.type.rank > len(shape):
        require(
            b.dims(value)[0].eq(1),
            ValueError,
            "could not broadcast input array: it has too many axes",
        )
        value = arithmetic.operand(arrays.view(value, [Const(0)]))
    for own, whole in zip(value.shape[::-1], shape[::-1], strict=False):
        if not shapes.covers(whole, own):
            m, n = b.measure(own), b.measure(whole)
            require(m.eq(n) | m.eq(1), ValueError, message, m, n, native=native)
    if value.type.kind == "c" and target.kind != "c" and value.type.weak:
        fail(TypeError("cannot store a complex number in a real array"))
    arithmetic.check_range(value, target.dtype)
    keeps_weak = value.type.weak and value.type.kind == target.kind
    return value if keeps_weak else b.convert(value, target)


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

    def read(self) -> Any:
        with b.located(self.step):
            if self.kind == "gather":
                return arrays.transpose(
                    arrays.take(self.array, *self.indexes, unique=self.unique), axes=self._order()
                )
            if self.kind == "view":
                return arrays.copy(self.array) if self.is_copied else self.array
            return arrays.load(self.array, *self.indexes)

    def write(self, value: Any, add: bool = False) -> None:
        if value is self.array and self.kind == "view" and not add:  # as after `a[i:j] += b`
            return
        source = arithmetic.operand(value)
        with b.located(self.step):
            if self.kind == "view":
                source = fitted(source, self.array.shape, self.array.type, "assign")
                if not add:
                    overlaps.check_assignment(self.array, source)
                writes.assign(self.array, source, add=add)
            elif self.kind == "entry":
                require(
                    not source.type.is_array,
                    ValueError,
                    "setting an array element with a sequence.",
                )
                writes.store(
                    self.array, fitted(source, (), self.array.type, None), *self.indexes, add=add
                )
            else:
                order, shape = self._order(), arrays.gathered_shape(self.array, self.indexes)
                source = fitted(source, [shape[k] for k in order], self.array.type, None)
                if self.is_masked and not add:
                    overlaps.check_masked(self.array, source, self.indexes)
                if source.type.is_array and self.position:
                    source = arrays.expand(source, range(len(order) - source.type.rank))
                    source = arrays.transpose(source, axes=tuple(map(int, np.argsort(order))))
                writes.scatter(self.array, source, *self.indexes, add=add, unique=self.unique)


def add_at(array: Any, index: Any, value: Any) -> None:
    _locate(array, index, writing=True).write(value, add=True)


def _subscript(item: Any) -> Any:
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, slice):
        error = TypeError("slice indices must be integers or None")
        bounds = [
            None if part is None else demands.integer(part, error)
            for part in (item.start, item.stop, item.step)
        ]
        if bounds[2] is not None:
            require(b.as_value(bounds[2]).ne(0), ValueError, "slice step cannot be zero")
        forwards = bounds[2] is None or v.same(bounds[2], 1)
        start = None if forwards and v.same(bounds[0], 0) else bounds[0]
        return tuple(map(b.as_value, (start, bounds[1], None if forwards else bounds[2])))
    item = tables.as_array(item)
    if isinstance(item, v.Ref | v.External) and objects.special(item, "__array__"):
        item = calls.call(np.asarray, [item])
    if containers.is_sequence(item) or isinstance(item, v.Range):
        is_empty = v.same(containers.length(item), 0)
        item = calls.call(np.asarray, [item, np.int64 if is_empty else None])
    if v.is_array(item) and item.type.rank:
        if item.type.kind not in "biu":
            demands.explain_float(item)
            fail(IndexError("arrays used as indices must be of integer (or boolean) type"))
        return item if item.type.kind == "b" else b.convert(item, INT)
    if v.is_numeric(item) and b.as_value(item).type.kind == "b":
        refuse("indexing by a single boolean is not supported", "use `if`, or int(...)")
    return b.as_value(demands.integer(item, IndexError(_BAD_INDEX)))


def _is_mask(item: Any) -> bool:
    return v.is_array(item) and item.type.kind == "b"


def _locate(array: Value, index: Any, writing: bool = False) -> _Place:
    given = index if isinstance(index, tuple) else (index,)
    items = list(map(_subscript, given))
    used = sum(
        item.type.rank if _is_mask(item) else item is not None and item is not ... for item in items
    )
    ellipses = [k for k, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        fail(IndexError("an index can only have a single ellipsis ('...')"))
    if used > array.type.rank:
        fail(
            IndexError(
                f"too many indices: the array has {array.type.rank} axes, but {used} were indexed"
            )
        )
    advanced = [k for k, item in enumerate(items) if isinstance(item, Value)]
    adjacent = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    gap = ellipses[0] if ellipses else len(items)
    items[gap : gap + 1] = [arrays.WHOLE] * (array.type.rank - used)
    with b.one_step():
        if any(map(v.is_array, items)):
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
        elif isinstance(item, Value):
            _check(item, next(lengths), native)
            chosen[len(basic)] = item
            basic.append(arrays.WHOLE)
        else:
            basic.append(item)
            if item is not None:
                next(lengths)
    arithmetic.check_broadcast(list(chosen.values()), kind=IndexError)
    axes = (*chosen, *(axis for axis in range(len(basic)) if axis not in chosen))
    source = arrays.transpose(arrays.view(array, basic), axes=axes)
    index_arrays = list(filter(v.is_array, items))
    unique = len(index_arrays) == 1 and _is_mask(index_arrays[0])
    place = _Place(
        "gather", source, list(chosen.values()), axes[0] if adjacent else 0, unique, b.cursor.loc
    )
    return replace(place, is_masked=unique and len(items) == 1)
