"""Joining arrays, inserting into them and deleting from them.

A list of arrays may have grown in a loop, so these look at its first item and loop over the rest.
"""

from typing import Any

import numpy as np

from s2sad.frontend.core import failures
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native
from s2sad.library.intrinsics import integer, is_known
from s2sad.library.numpy._arguments import check_cast, one_axis, with_rank
from s2sad.library.numpy._axes import along, with_length
from s2sad.library.numpy._memory import entries, place
from s2sad.library.numpy.ranges import slice_values

_LONGEST_PACKED = 16


@implements(np.concatenate)
def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    flatten = entries if out is None else np.ravel  # a part must go on seeing the writes to `out`
    parts = [flatten(part) if axis is None else np.asarray(part) for part in arrays]
    first = parts[0]
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = one_axis(0 if axis is None else axis, first.ndim)
    across, common, length = with_length(first.shape, axis), first.dtype, 0
    for part in parts:
        if part.ndim != first.ndim or with_length(part.shape, axis) != across:
            raise ValueError("all the input arrays must match, except along the concatenation axis")
        common = np.result_type(common, part.dtype)
        length += part.shape[axis]
    shape = with_length(first.shape, axis, length)
    if out is not None:
        if not isinstance(out, np.ndarray) or dtype is not None:
            raise TypeError("`out` must be an array, and cannot be given together with `dtype`")
        if out.shape != shape:
            raise ValueError("the output array has the wrong shape")
        dtype = out.dtype
    dtype = common if dtype is None else dtype
    for part in parts:
        check_cast(part.dtype, dtype, casting)
    if out is None and first.ndim == 1 and is_known(length) and 0 < length <= _LONGEST_PACKED:
        # Compiled code keeps such a vector in registers.
        return np.array([entry for part in parts for entry in part], dtype)
    joined = np.empty(shape, dtype) if out is None else out
    start = 0
    for part in parts:
        stop = start + part.shape[axis]
        place(joined[along(axis, slice(start, stop))], part, out is None)
        start = stop
    return joined


@implements(np.stack)
def stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to stack")
    axis = one_axis(axis, np.ndim(arrays[0]) + 1)
    if axis == 0 and dtype is None and out is None:
        return np.array(arrays)
    layers = [np.expand_dims(layer, axis) for layer in arrays]
    return concatenate(layers, axis, out, dtype=dtype, casting=casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    if len(tup) == 0:
        raise ValueError("need at least one array to concatenate")
    parts = [with_rank(part, 1) for part in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return concatenate([with_rank(part, 2) for part in tup], dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return concatenate([np.atleast_3d(part) for part in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return concatenate([with_rank(part, 2).T if np.ndim(part) < 2 else part for part in tup], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((arr, values), axis)


def _nesting(blocks: Any) -> Any:
    if isinstance(blocks, tuple):
        raise TypeError("np.block arranges lists, not tuples")
    if not isinstance(blocks, list):
        return 0
    if len(blocks) == 0:
        raise ValueError("the lists of np.block cannot be empty")
    return 1 + _nesting(blocks[0])


def _join_blocks(blocks: Any, depth: int) -> Any:
    if _nesting(blocks) != depth:
        raise ValueError("the lists of np.block are not all nested to the same depth")
    if depth == 0:
        return blocks
    parts = [_join_blocks(part, depth - 1) for part in blocks]
    ranks = [np.ndim(part) for part in (parts if is_known(len(parts)) else (parts[0],))]
    return concatenate([with_rank(part, max(depth, *ranks)) for part in parts], -depth)


@implements(np.block)
def block(arrays: Any) -> Any:
    depth = _nesting(arrays)
    return _join_blocks(arrays, depth) if depth else np.array(arrays)


@native
def _directive(cx: Context, text: str, defaults: tuple[int, ...]) -> tuple[int, ...]:
    """The axis, the least rank, and where an item's own axes start: "0,2,-1"."""
    if text.strip("-0123456789, "):
        failures.refuse(f"the directive {text!r} is not supported", "use np.concatenate")
    given = tuple(failures.computed(int, number) for number in text.split(","))
    return given + defaults[len(given) :]


def _define_joiner(original: Any, defaults: tuple[int, ...]) -> None:
    @implements(original)
    def joined(key: Any) -> Any:
        options, items = defaults, key if isinstance(key, tuple) else (key,)
        if isinstance(items[0], str):
            options, items = _directive(items[0], defaults), items[1:]
        axis, rank, start = options
        parts, kinds = [], []
        for item in items:
            own = slice_values(item) if isinstance(item, slice) else np.asarray(item)
            kinds.append(item if np.isscalar(item) else own.dtype)
            part = with_rank(own, rank)
            if start != -1 and 0 < own.ndim < rank:
                first = start if start >= 0 else start + rank - own.ndim + 1
                places = [first + k for k in range(own.ndim)]
                part = np.moveaxis(part, list(range(-own.ndim, 0)), places)
            parts.append(part)
        return concatenate(parts, axis, dtype=np.result_type(*kinds), casting="unsafe")


_define_joiner(np.r_, (0, 1, -1))
_define_joiner(np.c_, (-1, 2, 0))


def _inserted_at(a: Any, position: Any, values: Any, axis: int) -> Any:
    length, count = a.shape[axis], values.shape[axis]
    if position < -length or position > length:
        raise IndexError("the position to insert at is out of bounds")
    start = position + length if position < 0 else position
    made = np.empty(with_length(a.shape, axis, length + count), a.dtype)
    made[along(axis, slice(None, start))] = a[along(axis, slice(None, start))]
    made[along(axis, slice(start, start + count))] = values
    made[along(axis, slice(start + count, None))] = a[along(axis, slice(start, None))]
    return made


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a = entries(arr) if axis is None else np.asarray(arr)
    axis = one_axis(0 if axis is None else axis, a.ndim)
    length, values = a.shape[axis], with_rank(values, a.ndim)
    if isinstance(obj, slice):
        obj = np.arange(length)[obj]
    if np.ndim(obj) == 0:
        return _inserted_at(a, integer(obj), np.moveaxis(values, 0, axis), axis)
    places = np.asarray(obj)
    if places.ndim > 1:
        raise ValueError("the positions to insert at must be a scalar or a vector")
    places = np.flatnonzero(places) if places.dtype.kind == "b" else places.astype(np.int64)
    if len(places) == 1:
        return _inserted_at(a, integer(places[0]), values, axis)
    places = np.where(places < 0, places + length, places)
    places[np.argsort(places, kind="stable")] += np.arange(len(places))
    is_old = np.ones(length + len(places), bool)
    is_old[places] = False
    made = np.empty(with_length(a.shape, axis, len(is_old)), a.dtype)
    made[along(axis, places)] = values
    made[along(axis, is_old)] = a
    return made


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a = entries(arr) if axis is None else np.asarray(arr)
    axis = one_axis(0 if axis is None else axis, a.ndim)
    length = a.shape[axis]
    if not isinstance(obj, slice):
        if np.ndim(obj) == 0:
            position = integer(obj)
            if position < -length or position >= length:
                raise IndexError("the position to delete is out of bounds")
            kept = np.arange(length - 1)
            return a[along(axis, kept + (kept >= position % length))]
        if np.asarray(obj).dtype.kind == "b" and np.shape(obj) != (length,):
            raise ValueError("a mask of what to delete must be as long as the axis")
    stays = np.ones(length, bool)
    stays[(obj,)] = False
    return a[along(axis, stays)]
