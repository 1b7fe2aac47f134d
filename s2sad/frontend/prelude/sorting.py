"""Sorting and searching. Every sort is stable, and a derivative follows its entry."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.frontend.prelude.rows import (
    as_reduction,
    as_rows,
    converted,
    from_rows,
    laid_out_like,
    numeric,
    with_axis,
)
from s2sad.frontend.prelude.support import integer, one_axis, primitive
from s2sad.frontend.registry import implements, method
from s2sad.primitives import routines


def _best_place(routine: Any, a: Any, axis: Any, keepdims: Any) -> Any:
    a = numeric(a)
    axis = None if axis is None else one_axis(axis, max(a.ndim, 1))
    rows = as_rows(a, axis)
    if rows.shape[1] == 0:
        raise ValueError("attempt to get argmax or argmin of an empty sequence")
    return as_reduction(primitive(routine, rows), a, axis, keepdims)


@method(np.ndarray, "argmax")
@implements(np.argmax)
def argmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _best_place(routines.argmax, a, axis, keepdims)


@method(np.ndarray, "argmin")
@implements(np.argmin)
def argmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _best_place(routines.argmin, a, axis, keepdims)


def _reordered(rows: Any, order: Any) -> Any:
    return rows[np.arange(len(rows))[:, None], order]


def sorted_rows(rows: Any) -> Any:
    return _reordered(rows, primitive(routines.argsort, rows))


@method(np.ndarray, "argsort")
@implements(np.argsort)
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    order = from_rows(primitive(routines.argsort, as_rows(a, axis)), a, axis)
    return order if axis == a.ndim - 1 else order.copy()


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a, axis = with_axis(a, None if axis is None else one_axis(axis, np.ndim(a)))
    if a.ndim == 1:
        return a[argsort(a)]
    return laid_out_like(from_rows(sorted_rows(as_rows(a, axis)), a, axis), a)


@method(np.ndarray, "sort")
def sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = sort(a, integer(axis))


def _check_pivots(a: Any, kth: Any, axis: Any) -> None:
    length, kth = np.size(a, axis), numeric(kth)
    if kth.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if np.size(a) > 0 and np.any((kth < -length) | (kth >= length)):
        raise ValueError("kth out of bounds")


# NumPy leaves the order on each side of a pivot undefined, so a sort is a partition.
@implements(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    result = sort(a, axis)
    _check_pivots(a, kth, axis)
    return result


@method(np.ndarray, "partition")
def partition_in_place(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> None:
    a[...] = partition(a, kth, integer(axis))


@method(np.ndarray, "argpartition")
@implements(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    order = argsort(a, axis)
    _check_pivots(a, kth, axis)
    return order


@implements(np.lexsort)
def lexsort(keys: Any, axis: Any = -1) -> Any:
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    first = np.asarray(keys[0])
    axis = one_axis(axis, first.ndim)
    order = primitive(routines.argsort, as_rows(first, axis))
    for k in range(1, len(keys)):
        key = np.asarray(keys[k])
        if key.shape != first.shape:
            raise ValueError("all keys need to be the same shape")
        order = _reordered(order, argsort(_reordered(as_rows(key, axis), order)))
    return from_rows(order, first, axis).copy()


@method(np.ndarray, "searchsorted")
@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v = np.asarray(a), numeric(v)
    if a.ndim != 1:
        raise ValueError("the sorted array must have one axis")
    if side not in ("left", "right"):
        raise ValueError("search side must be 'left' or 'right'")
    common = np.promote_types(a.dtype, v.dtype)
    a, v = converted(a if sorter is None else a[sorter], common), converted(v, common)
    if v.ndim == 0:
        return primitive(routines.place, a, v, right=side == "right")
    return primitive(routines.searchsorted, a, v.ravel(), right=side == "right").reshape(v.shape)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins, side = np.asarray(bins), "left" if right else "right"
    if not np.any(bins[1:] < bins[:-1]):
        return searchsorted(bins, x, side)
    if np.any(bins[1:] > bins[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - searchsorted(bins[::-1], x, side)
