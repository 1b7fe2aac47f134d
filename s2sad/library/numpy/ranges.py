"""Numerical ranges and grids: `arange`, `linspace`, `meshgrid`, `mgrid`, `indices`, `ix_`."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native
from s2sad.library.intrinsics import integer, integers, is_known
from s2sad.library.numpy._arguments import checked_count
from s2sad.library.numpy._axes import on_axis
from s2sad.library.numpy._makers import makes_array
from s2sad.library.numpy._memory import entries
from s2sad.primitives import arrays


@native
def counting(cx: Context, count: Any) -> Any:
    """`np.arange(count)`, for a count that is not negative."""
    return arrays.arange(count)


@makes_array(np.arange)
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    if np.result_type(start, stop, step).kind in "biu":
        if step == 0:
            raise ZeroDivisionError("division by zero")
        made = int(start) + int(step) * counting(len(range(start, stop, step)))
    else:
        count = max(math.ceil(float(stop - start) / float(step)), 0)
        made = np.float64(start) + np.float64((start + step) - start) * counting(count)
    return made if dtype is None else made.astype(dtype)


def _positions(num: Any, *ends: Any) -> Any:
    """0 to `num - 1` along a first axis, which stands before all those of `ends`."""
    return on_axis(counting(checked_count(num)), 0, 1 + max([np.ndim(end) for end in ends]))


def _placed(samples: Any, dtype: Any, axis: Any) -> Any:
    return np.moveaxis(samples if dtype is None else samples.astype(dtype), 0, axis)


@makes_array(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    ends = [end if np.isscalar(end) else np.asarray(end) for end in (start, stop)]
    inexact = np.result_type(*ends, 1.0).type
    start, stop = inexact(ends[0]), inexact(ends[1])
    k, intervals = _positions(num, start, stop), integer(num) - 1 if endpoint else integer(num)
    step = (stop - start) / max(intervals, 1)
    samples = k.astype(inexact) * step + start
    if endpoint:
        samples = np.where(k == max(intervals, 1), stop, samples)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        samples = np.floor(samples)
    samples = _placed(samples, dtype, axis)
    return (samples, step if intervals > 0 else step * np.nan) if retstep else samples


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    if np.ndim(base) > np.ndim(start):
        start = np.array(start, ndmin=np.ndim(base))
    return _placed(np.power(base, linspace(start, stop, num, endpoint)), dtype, axis)


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, dtype: Any = None, axis: Any = 0
) -> Any:
    start, stop = np.asarray(start), np.asarray(stop)
    inexact = np.result_type(start, stop, 1.0, np.dtype(dtype)).type
    start, stop = inexact(start), inexact(stop)
    if np.sum((start == 0) | (stop == 0)):
        raise ValueError("a geometric sequence cannot include zero")
    sign, k = np.sign(start), _positions(num, start, stop)
    samples = sign * logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint)
    if endpoint:
        samples = np.where(k == num - 1, stop, samples)
    return _placed(np.where(k == 0, start, samples), dtype, axis)


def _open_grid(vectors: Any) -> Any:
    return tuple([on_axis(vector, k, len(vectors)) for k, vector in enumerate(vectors)])


def _dense_grid(vectors: Any, dtype: Any) -> Any:
    made = np.empty((len(vectors), *[len(vector) for vector in vectors]), dtype)
    for k, coordinate in enumerate(_open_grid(vectors)):
        made[k] = coordinate
    return made


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("`indexing` must be 'xy' or 'ij'")
    vectors = [entries(x) if copy else np.reshape(x, -1) for x in xi]
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[0], axes[1] = 1, 0
    grids = [on_axis(vector, axes[k], len(xi)) for k, vector in enumerate(vectors)]
    if not sparse:
        shape = tuple([len(vectors[k]) for k in axes])
        grids = [np.broadcast_to(grid.copy() if copy else grid, shape) for grid in grids]
    return tuple([grid.copy() if copy else grid for grid in grids])


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    vectors = [np.arange(length, dtype=dtype) for length in integers(dimensions)]
    return _open_grid(vectors) if sparse else _dense_grid(vectors, dtype)


@implements(np.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **keywords: Any) -> Any:
    return function(*indices(shape, dtype), **keywords)


@native
def _slice_parts(cx: Context, span: slice) -> tuple[Any, Any, Any]:
    return 0 if span.start is None else span.start, span.stop, 1 if span.step is None else span.step


def slice_values(span: slice) -> Any:
    """What a slice stands for in `np.r_` and `np.mgrid`. An imaginary step is a count."""
    start, stop, step = _slice_parts(span)
    if isinstance(step, complex):
        return np.linspace(start, stop, int(abs(step)))
    return np.arange(start, stop, step)


def _grid_vectors(spans: Any) -> Any:
    vectors = []
    for span in spans:
        start, stop, step = _slice_parts(span)
        if isinstance(step, complex):
            count = int(abs(step))
            step = (stop - start) / max(count - 1, 1)
        else:
            count = math.ceil((stop - start) / step)
        vectors.append(np.arange(count) * step + start)
    dtype = np.result_type(*vectors)
    return [vector.astype(dtype) for vector in vectors]


@implements(np.mgrid)
def mgrid(key: Any) -> Any:
    if isinstance(key, slice):
        return slice_values(key)
    vectors = _grid_vectors(key)
    return _dense_grid(vectors, vectors[0].dtype)


@implements(np.ogrid)
def ogrid(key: Any) -> Any:
    return slice_values(key) if isinstance(key, slice) else _open_grid(_grid_vectors(key))


@implements(np.ix_)
def crossed(*args: Any) -> Any:
    vectors = []
    for given in args:
        vector = np.asarray(given)
        if vector.ndim != 1:
            raise ValueError("each index of np.ix_ must have one axis")
        if vector.dtype.kind == "f" and not isinstance(given, np.ndarray):
            vector = vector.astype(np.int64) if is_known(len(given)) and not given else vector
        vectors.append(np.flatnonzero(vector) if vector.dtype.kind == "b" else vector)
    return _open_grid(vectors)
