"""Sorting. A derivative follows its entry, and equal values keep their order.

Where the order shows, as in `argsort` and `partition`, it is NumPy's own.
"""

from typing import Any

import numpy as np

from s2sad.frontend.core import demands
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import implements, method, native
from s2sad.library.intrinsics import integer, primitive
from s2sad.library.numpy._arguments import one_axis, with_axis
from s2sad.library.numpy._axes import as_rows, from_rows
from s2sad.library.numpy._memory import laid_out_like
from s2sad.primitives import routines


def _reordered(rows: Any, order: Any) -> Any:
    return rows[np.arange(len(rows))[:, None], order]


def sorted_rows(rows: Any) -> Any:
    return _reordered(rows, primitive(routines.argsort, rows))


@native
def _algorithm(cx: Context, kind: Any, stable: Any) -> str:
    """The first letter of a sort's name, which is all that NumPy reads: q, h, or m for stable."""
    kind, stable = demands.static(cx, (kind, stable), "the kind of sort")
    computed(np.argsort, [], kind=kind, stable=stable)
    letter = (kind.decode() if isinstance(kind, bytes) else kind or "q")[0].lower()
    return "m" if stable or letter == "s" else letter


def _as_indexes(order: Any, a: Any, axis: Any) -> Any:
    whole = from_rows(order, a, axis)
    return whole if axis == a.ndim - 1 else whole.copy()


@method(np.ndarray, "argsort")
@implements(np.argsort)
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    rows, algorithm = as_rows(a, axis), _algorithm(kind, stable)
    if algorithm == "m":
        order = primitive(routines.argsort, rows)
    else:
        order = primitive(routines.unstable_argsort, rows, heap=algorithm == "h")
    return _as_indexes(order, a, axis)


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    _algorithm(kind, stable)
    a, axis = with_axis(a, None if axis is None else one_axis(axis, np.ndim(a)))
    if a.ndim == 1:
        return a[argsort(a, stable=True)]
    return laid_out_like(from_rows(sorted_rows(as_rows(a, axis)), a, axis), a)


@method(np.ndarray, "sort")
def sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = sort(a, integer(axis), kind, stable=stable)


def _partition_order(rows: Any, kth: Any, by_value: bool) -> Any:
    length, kth = rows.shape[1], np.ravel(kth)
    if kth.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if rows.size > 0 and np.any((kth < -length) | (kth >= length)):
        raise ValueError("kth out of bounds")
    return primitive(routines.argpartition, rows, kth.astype(np.int64), by_value=by_value)


@implements(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    a, axis = with_axis(a, None if axis is None else one_axis(axis, np.ndim(a)))
    rows = as_rows(a, axis)
    return laid_out_like(from_rows(_reordered(rows, _partition_order(rows, kth, True)), a, axis), a)


@method(np.ndarray, "partition")
def partition_in_place(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> None:
    a[...] = partition(a, kth, integer(axis))


@method(np.ndarray, "argpartition")
@implements(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    a, axis = with_axis(a, axis)
    return _as_indexes(_partition_order(as_rows(a, axis), kth, False), a, axis)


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
        order = _reordered(order, argsort(_reordered(as_rows(key, axis), order), stable=True))
    return from_rows(order, first, axis).copy()
