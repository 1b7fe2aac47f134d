"""Repeating and rearranging entries: `repeat`, `tile`, `roll`, `flip`, sliding windows."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from s2sad.frontend.core.registry import implements, method
from s2sad.library.intrinsics import integer, integers
from s2sad.library.numpy._arguments import checked_count, one_axis, some_axes, with_rank
from s2sad.library.numpy._axes import along, with_length
from s2sad.library.numpy._memory import entries, for_view, place, regrouped
from s2sad.library.numpy.shape import swapaxes


@method(np.ndarray, "repeat")
@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = entries(a) if axis is None else with_rank(a, 1)
    axis = one_axis(0 if axis is None else axis, a.ndim)
    length = a.shape[axis]
    if np.ndim(repeats) == 0:
        count = int(repeats)
        made = np.empty(with_length(a.shape, axis, length, count), a.dtype)
        made[...] = np.expand_dims(a, axis + 1)
        return regrouped(made, with_length(a.shape, axis, length * count))
    counts = np.full(length, repeats, np.int64)
    if np.sum(counts < 0):
        raise ValueError("repeats may not contain negative values")
    # The source moves on by one wherever a run of copies ends.
    ends = np.zeros(np.sum(counts) + 1, np.int64)
    np.add.at(ends, np.cumsum(counts), 1)
    return a[along(axis, np.cumsum(ends[:-1]))]


@implements(np.tile)
def tile(A: Any, reps: Any) -> Any:
    counts = integers(reps)
    a = with_rank(A, len(counts))
    pairs = list(zip((1,) * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    made = np.empty([length for pair in pairs for length in pair], a.dtype)
    made[...] = a[(None, slice(None)) * a.ndim]
    return regrouped(made, tuple([count * length for count, length in pairs]))


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    source, shape = entries(a), tuple(map(checked_count, integers(new_shape)))
    if len(source) == 0:
        return np.zeros(shape, source.dtype)
    return regrouped(source[np.arange(math.prod(shape)) % len(source)], shape)


def _rolled(a: Any, shift: Any, axis: int) -> Any:
    length = a.shape[axis]
    shift = shift % max(length, 1)
    made = np.empty_like(a)
    place(made[along(axis, slice(shift, None))], a[along(axis, slice(None, length - shift))])
    place(made[along(axis, slice(None, shift))], a[along(axis, slice(length - shift, None))])
    return made


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    shifts = (int(shift),) if np.ndim(shift) == 0 else integers(shift)
    if axis is None:
        return regrouped(_rolled(entries(a), sum(shifts), 0), a.shape)
    axes = integers(axis)
    count = len(axes) if len(shifts) == 1 else len(shifts)
    if len(axes) not in (1, count):
        raise ValueError("`shift` and `axis` cannot be broadcast together")
    for k in range(count):
        a = _rolled(a, shifts[k % len(shifts)], one_axis(axes[k % len(axes)], a.ndim))
    return a if count else a.copy()


@implements(sliding_window_view)
def sliding_windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    a = source = np.asarray(x)
    widths = integers(window_shape)
    rank = a.ndim
    axes = tuple(range(rank)) if axis is None else integers(axis)
    if len(axes) != len(widths):
        raise ValueError("there must be one window length for each axis")
    for given, width in zip(axes, widths, strict=True):
        k = one_axis(given, rank)
        if width < 0 or width > a.shape[k]:
            raise ValueError("a window cannot be negative, or larger than the array")
        positions = np.arange(a.shape[k] - width + 1)[:, None] + np.arange(width)
        a = np.moveaxis(a[along(k, positions)], k + 1, -1)
    return for_view(a, source)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    m = np.asarray(m)
    axes = some_axes(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if k in axes else None) for k in range(m.ndim)])]


@implements(np.flipud)
def flipud(m: Any) -> Any:
    if np.ndim(m) < 1:
        raise ValueError("flipud needs at least one axis")
    return flip(m, 0)


@implements(np.fliplr)
def fliplr(m: Any) -> Any:
    if np.ndim(m) < 2:
        raise ValueError("fliplr needs at least two axes")
    return flip(m, 1)


@implements(np.rot90)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    m = np.asarray(m)
    first, second = some_axes(axes, m.ndim)
    turns = integer(k) % 4
    if turns == 0:
        return m[:]
    if turns == 2:
        return flip(m, (first, second))
    return swapaxes(flip(m, second) if turns == 1 else flip(m, first), first, second)
