"""Reading and writing by position or by mask, converting positions, and iterating over them."""

import functools
import math
from typing import Any

import numpy as np

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import attribute, implements, method, native
from s2sad.frontend.objects.instances import Instance
from s2sad.library.intrinsics import elementwise, integer, integers, refuse
from s2sad.library.numpy._arguments import checked_count, converted, numeric, one_axis, with_rank
from s2sad.library.numpy._axes import along, on_axis
from s2sad.library.numpy._memory import entries, for_view, is_contiguous, may_share
from s2sad.primitives import functions as f


def _as_positions(indices: Any) -> Any:
    """An integer, or an array of them. Booleans count as 0 and 1."""
    if isinstance(indices, np.ndarray) and indices.dtype.kind not in "biu":
        raise TypeError("positions must be integers")
    return np.int64(indices)


def _in_range(positions: Any, length: Any, mode: Any) -> Any:
    if mode == "raise":
        return positions
    if mode == "wrap":
        return positions % max(length, 1)
    if mode == "clip":
        return np.maximum(np.minimum(positions, length - 1), 0)
    raise ValueError("the mode must be 'raise', 'wrap' or 'clip'")


@method(np.ndarray, "take")
@implements(np.take)
def take(a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    a = entries(a) if axis is None else with_rank(a, 1)
    axis = one_axis(0 if axis is None else axis, a.ndim)
    positions = _in_range(_as_positions(indices), a.shape[axis], mode)
    taken = a[along(axis, positions)]
    return taken if np.ndim(positions) else taken.copy()


def _along_axis(a: Any, indices: Any, axis: Any) -> Any:
    axis = one_axis(axis, a.ndim)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of axes")
    grid = tuple([on_axis(np.arange(length), k, a.ndim) for k, length in enumerate(a.shape)])
    return (*grid[:axis], indices, *grid[axis + 1 :])


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    a = entries(arr) if axis is None else arr
    return a[_along_axis(a, indices, 0 if axis is None else axis)]


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    a = arr.reshape(-1) if axis is None else arr
    a[_along_axis(a, indices, 0 if axis is None else axis)] = values


def coordinates(position: Any, shape: Any) -> Any:
    """The index of the entry at `position` in C order. If that is out of range, so is the first."""
    found: list[Any] = []
    for length in shape[:0:-1]:
        found.insert(0, position % max(length, 1))
        position = position // max(length, 1)
    return (position, *found) if shape else ()


@method(np.ndarray, "put")
@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    target, positions = with_rank(a, 1), _in_range(entries(_as_positions(ind)), a.size, mode)
    if np.size(v):
        values = v if np.ndim(v) == 0 else np.resize(v, len(positions))
        target[coordinates(positions, target.shape)] = values


def put_in_turn(a: Any, positions: Any, values: Any) -> None:
    """`put`, but where `values` overlaps `a`, each is read after the one before was written."""
    if not may_share(a, values):
        put(a, positions, values)
    elif values.size:
        target, source = with_rank(a, 1), with_rank(values, 1)
        for k, position in enumerate(entries(_as_positions(positions))):
            value = source[coordinates(k % source.size, source.shape)]
            target[coordinates(position, target.shape)] = value


def _masked_positions(a: Any, mask: Any) -> Any:
    if np.size(mask) != a.size:
        raise ValueError("the mask and the array must have the same size")
    return np.flatnonzero(mask)


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    positions = _masked_positions(a, mask)
    if np.size(values):
        put(a, positions, take(values, positions, mode="wrap"))


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    positions = _masked_positions(arr, mask)
    if np.size(vals) == 0 and len(positions):
        raise ValueError("cannot insert from an empty array")
    if may_share(arr, vals) and not (is_contiguous(arr) and is_contiguous(vals)):
        # NumPy copies only what has gaps, so the strides decide whether the writes show in `vals`.
        vals = for_view(vals.copy(), vals)
        for k, position in enumerate(positions):
            put(arr, position, take(vals, k, mode="wrap"))
    else:
        put_in_turn(arr, positions, vals)


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("the condition must have one axis")
    return take(a, np.flatnonzero(condition), axis)


@method(np.ndarray, "compress")
def compress_method(a: Any, condition: Any, axis: Any = None) -> Any:
    return compress(condition, a, axis)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return take(arr, np.flatnonzero(condition))


def _direction(order: Any) -> Any:
    """The step that goes through the axes from the slowest to the fastest."""
    if order not in ("C", "F"):
        raise ValueError("the order must be 'C' or 'F'")
    return -1 if order == "F" else 1


def _check_range(positions: Any, length: Any) -> None:
    if np.sum((positions < 0) | (positions >= length)):
        raise ValueError("an index is out of bounds for this shape")


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: Any = "C") -> Any:
    lengths, positions = integers(shape), _as_positions(indices)
    _check_range(positions, math.prod(lengths))
    return coordinates(positions, lengths[:: _direction(order)])[:: _direction(order)]


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Any:
    lengths, position = integers(dims), np.int64(0)
    if len(multi_index) != len(lengths):
        raise ValueError("there must be one index for each axis")
    for k in tuple(range(len(lengths)))[:: _direction(order)]:
        own_mode = mode if isinstance(mode, str) else mode[k]
        index = _in_range(_as_positions(multi_index[k]), lengths[k], own_mode)
        _check_range(index, lengths[k])
        position = position * lengths[k] + index
    return position


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if len(condlist) == 0:
        raise ValueError("select with an empty condition list is not possible")
    chosen = default
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=False):
        if numeric(condition).dtype.kind != "b":
            raise TypeError("invalid entry in condlist: should be boolean ndarray")
        chosen = elementwise(f.where, condition, choice, chosen)
    return np.asarray(chosen)


@method(np.ndarray, "choose")
@implements(np.choose)
def choose(a: Any, choices: Any, *, mode: Any = "raise") -> Any:
    index, count = numeric(a), len(choices)
    if index.dtype.kind not in "biu":
        raise TypeError("the index of choose must hold integers")
    index = _in_range(converted(index, np.int64), count, mode)
    if mode == "raise" and np.any((index < 0) | (index >= count)):
        raise ValueError("invalid entry in choice array")
    chosen = elementwise(f.where, index == 0, choices[0], choices[0])
    for k in range(1, count):
        chosen = elementwise(f.where, index == k, choices[k], chosen)
    return numeric(chosen)


class Flat:
    """`a.flat`: reading from it copies, and writing to it reaches `a` whatever its layout."""

    base: Any

    def __len__(self) -> Any:
        return self.base.size

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(self.base.size))

    def __array__(self) -> Any:
        return self.base.ravel()

    def __getattr__(self, name: str) -> Any:
        refuse("the attributes of `flat` are not supported", "use flatten() or ravel()")

    def __getitem__(self, index: Any) -> Any:
        a = with_rank(self.base, 1)
        if isinstance(index, slice) or index is ... or np.ndim(index):
            return take(a, _flat_positions(a.size, index))
        return a[coordinates(integer(index), a.shape)]

    def __setitem__(self, index: Any, values: Any) -> None:
        a = with_rank(self.base, 1)
        if isinstance(index, slice) or index is ... or np.ndim(index):
            source = np.asarray(values) if isinstance(values, Flat) else values
            put_in_turn(a, _flat_positions(a.size, index), source)
        else:
            a[coordinates(integer(index), a.shape)] = values


def _flat_positions(size: Any, index: Any) -> Any:
    if isinstance(index, slice) or index is ... or np.asarray(index).dtype.kind == "b":
        return np.arange(size)[index]
    return index


@attribute(np.ndarray, "flat")
@native
def flat(cx: Context, a: Any) -> Any:
    return Instance.new(cx, {"base": a}, Flat)


@implements(np.ndindex)
def ndindex(*shape: Any) -> Any:
    lengths = tuple(map(checked_count, integers(shape[0] if len(shape) == 1 else shape)))
    return map(functools.partial(coordinates, shape=lengths), range(math.prod(lengths)))


@implements(np.ndenumerate)
def ndenumerate(arr: Any) -> Any:
    a = np.asarray(arr)
    return map(lambda index: (index, a[index]), ndindex(a.shape))  # noqa: C417
