"""Coordinates of the points of a grid."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad.frontend.registry import implements, native
from s2sad.library.rows import on_axis
from s2sad.library.support import entries, integers, is_known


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
def _slice_parts(span: slice) -> tuple[Any, Any, Any]:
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
