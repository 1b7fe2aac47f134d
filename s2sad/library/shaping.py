"""Views that add, drop, reorder or reverse axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.frontend.registry import attribute, implements, method
from s2sad.library.core_arrays import resolved_order
from s2sad.library.support import integer, integers, one_axis, some_axes, static


@method(np.ndarray, "flatten")
def flatten(a: Any, order: Any = "C") -> Any:
    return np.reshape(a, -1, resolved_order(a, order), copy=True)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    a, given = np.asarray(a), integers(axis)
    rank = a.ndim + len(given)
    added = some_axes(given, rank)
    return a[(*[None if k in added else slice(None) for k in range(rank)], ...)]


@method(np.ndarray, "squeeze")
@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    if isinstance(a, np.generic):
        return a
    a = np.asarray(a)
    if axis is None:
        role = "whether an axis has length 1"
        dropped = tuple([k for k in range(a.ndim) if static(a.shape[k] == 1, role)])
    else:
        dropped = some_axes(axis, a.ndim)
    for k in dropped:
        if a.shape[k] != 1:
            raise ValueError("only an axis of length 1 can be squeezed out")
    if not dropped:
        return a
    return a[(*[0 if k in dropped else slice(None) for k in range(a.ndim)], ...)]


def with_rank(a: Any, rank: int) -> Any:
    """`a` with leading axes added until it has `rank` of them."""
    a = np.asarray(a)
    return a if a.ndim >= rank else a[(None,) * (rank - a.ndim)]


def _one_or_all(results: Any) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


@implements(np.atleast_1d)
def atleast_1d(*arys: Any) -> Any:
    return _one_or_all([with_rank(a, 1) for a in arys])


@implements(np.atleast_2d)
def atleast_2d(*arys: Any) -> Any:
    return _one_or_all([with_rank(a, 2) for a in arys])


@implements(np.atleast_3d)
def atleast_3d(*arys: Any) -> Any:
    matrices = [with_rank(a, 2) for a in arys]
    return _one_or_all([a[:, :, None] if a.ndim == 2 else a for a in matrices])


@method(np.ndarray, "swapaxes")
@implements(np.swapaxes)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    a = np.asarray(a)
    first, second = one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    order = list(range(a.ndim))
    order[first], order[second] = second, first
    return a.transpose(order)


@attribute(np.ndarray, "mT")
@implements(np.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    if np.ndim(x) < 2:
        raise ValueError("a matrix transpose needs at least two axes")
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    a = np.asarray(a)
    moved, places = some_axes(source, a.ndim), some_axes(destination, a.ndim)
    if len(moved) != len(places):
        raise ValueError("`source` and `destination` must have the same number of axes")
    others = [k for k in range(a.ndim) if k not in moved]
    return a.transpose(
        [moved[places.index(k)] if k in places else others.pop(0) for k in range(a.ndim)]
    )


@implements(np.rollaxis)
def rollaxis(a: Any, axis: Any, start: Any = 0) -> Any:
    axis, start = one_axis(axis, a.ndim), static(start, "this axis")
    before = start if start == a.ndim else one_axis(start, a.ndim)
    return moveaxis(a, axis, before - 1 if axis < before else before)


@implements(np.broadcast_shapes)
def broadcast_shapes(*args: Any) -> Any:
    whole = np.broadcast_to(False, ())
    for shape in args:
        whole = whole | np.broadcast_to(False, shape)
    return np.shape(whole)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: Any = False) -> Any:
    shape = broadcast_shapes(*[np.shape(a) for a in args])
    return tuple([np.broadcast_to(a, shape) for a in args])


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
