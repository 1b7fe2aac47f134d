"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, for each ufunc of two operands."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.arrays import indexing
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import implements, native
from s2sad.library.numpy._arguments import converted, inexact, numeric, one_axis, pick, reduced_axes
from s2sad.library.numpy._axes import along, other_axes, reduced_shape, with_length
from s2sad.library.numpy.indexing import coordinates
from s2sad.library.numpy.reductions import scan
from s2sad.primitives.elementwise import UFUNCS


@native
def _running_dtype(cx: Context, ufunc: Any, given: Any, dtype: Any) -> Any:
    """NumPy is asked, which also raises for it where the ufunc cannot reduce this dtype."""
    return computed(ufunc.reduce, np.ones(1, given), dtype=dtype).dtype


@native
def _check_axes(cx: Context, ufunc: Any, dtype: Any, axes: Any) -> None:
    """Only a ufunc whose operands may be reordered reduces several axes at once."""
    computed(ufunc.reduce, np.ones((1,) * len(axes), dtype), axis=None)


@native
def _identity(cx: Context, ufunc: Any, dtype: Any) -> Any:
    return None if ufunc.identity is None else ufunc.reduce(np.zeros(0, dtype), dtype=dtype)


def _folded(ufunc: Any, a: Any, axis: Any, initial: Any, where: Any) -> Any:
    """The reduction as a loop, from left to right."""
    axes, shape = reduced_axes(a, axis), reduced_shape(a, axis, False)
    _check_axes(ufunc, a.dtype, axes)
    order = axes + other_axes(a, axes)
    count = math.prod([a.shape[k] for k in axes])
    terms = np.asarray(a).transpose(order).reshape((count, *shape))
    if initial is None:
        initial = _identity(ufunc, a.dtype)
    if initial is not None:
        first, result = 0, np.full(shape, initial, a.dtype)[()]
    elif count == 0 or where is not True:
        raise ValueError("this reduction has no identity, so it needs `initial`")
    else:
        first, result = 1, terms[0].copy()
    if where is not True:
        where = np.broadcast_to(where, a.shape).transpose(order).reshape(terms.shape)
    for k in range(first, count):
        combined = converted(ufunc(result, terms[k]), a.dtype)
        result = combined if where is True else pick(where[k], combined, result)
    return result


def _along_one_axis(ufunc: Any, a: Any, axis: Any, dtype: Any) -> Any:
    a = np.asarray(a)
    if a.ndim == 0:
        raise TypeError("cannot accumulate or reduceat on a scalar")
    if axis is None and a.ndim > 1:
        raise ValueError("accumulate and reduceat do not allow multiple axes")
    a = converted(a, _running_dtype(ufunc, a.dtype, dtype))
    return a, one_axis(0 if axis is None else axis, a.ndim)


def _reduceat(ufunc: Any, a: Any, axis: int, indices: Any) -> Any:
    starts, length = np.asarray(indices), a.shape[axis]
    results = np.empty(with_length(a.shape, axis, len(starts)), a.dtype)
    for k in range(len(starts)):
        start = int(starts[k])
        if not 0 <= start < length:
            raise IndexError("an index of reduceat is out of bounds")
        stop = min(max(int(starts[k + 1]), start + 1), length) if k + 1 < len(starts) else length
        part = a[along(axis, slice(start, stop))]
        if ufunc is np.add or ufunc is np.maximum or ufunc is np.minimum:
            results[along(axis, k)] = ufunc.reduce(part, axis, a.dtype)
        else:  # a run starts from its first entry, even if the ufunc has an identity
            results[along(axis, k)] = scan(ufunc, part, axis)[along(axis, -1)]
    return results


def _define_reductions(ufunc: Any) -> None:
    @implements(ufunc.reduce)
    def reduce(
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        *,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = numeric(array)
        a = converted(a, _running_dtype(ufunc, a.dtype, dtype))
        if ufunc is np.add:
            return np.sum(a, axis, a.dtype, keepdims=keepdims, initial=initial, where=where)
        if (ufunc is np.maximum or ufunc is np.minimum) and where is True:
            extreme = np.max if ufunc is np.maximum else np.min
            return extreme(a, axis, keepdims=keepdims, initial=initial)
        if (ufunc is np.logical_and or ufunc is np.logical_or) and initial is None:
            test = np.all if ufunc is np.logical_and else np.any
            return test(a, axis, keepdims=keepdims, where=where)
        result = _folded(ufunc, a, axis, initial, where)
        return np.reshape(result, reduced_shape(a, axis, True))[()] if keepdims else result

    @implements(ufunc.accumulate)
    def accumulate(array: Any, axis: Any = 0, dtype: Any = None) -> Any:
        a, axis = _along_one_axis(ufunc, array, axis, dtype)
        return np.cumsum(a, axis, a.dtype) if ufunc is np.add else scan(ufunc, a, axis)

    @implements(ufunc.reduceat)
    def reduceat(array: Any, indices: Any, axis: Any = 0, dtype: Any = None) -> Any:
        a, axis = _along_one_axis(ufunc, array, axis, dtype)
        return _reduceat(ufunc, a, axis, indices)


def _define_pairings(ufunc: Any) -> None:
    @implements(ufunc.outer)
    def outer(a: Any, b: Any, /, *, dtype: Any = None) -> Any:
        b = numeric(b)
        return ufunc(np.asarray(a)[(..., *(None,) * b.ndim)], b, dtype=dtype)

    def at(a: Any, indices: Any, b: Any, /) -> None:
        if not isinstance(a, np.ndarray):
            raise TypeError("first operand must be array")
        if ufunc is np.subtract and a.dtype.kind == "f":
            np.add.at(a, indices, np.negative(inexact(b)))
            return
        places = np.arange(a.size).reshape(a.shape)[indices]
        operands = np.broadcast_to(b, places.shape).flatten()
        places = np.ravel(places)
        for k in range(len(places)):
            entry = coordinates(places[k], a.shape)
            a[entry] = ufunc(a[entry], operands[k])

    if ufunc is not np.add:  # which is a primitive
        implements(ufunc.at)(at)


BINARY = [
    ufunc for ufunc in UFUNCS if ufunc.nin == 2 and getattr(np, ufunc.__name__, None) is ufunc
]
for _ufunc in BINARY:
    _define_pairings(_ufunc)
    if _ufunc is not np.ldexp:  # whose result cannot be its second operand
        _define_reductions(_ufunc)


@implements(np.add.at)
@native
def add_at(cx: Context, a: Any, indices: Any, b: Any, /) -> None:
    indexing.add_at(cx, a, indices, b)
