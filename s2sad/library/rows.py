"""Brings any rank and axis to the rows of a matrix and back, for reductions, scans and sorts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad.frontend import arithmetic, outside
from s2sad.frontend import values as v
from s2sad.frontend.registry import native
from s2sad.library.support import as_strong, one_axis, some_axes
from s2sad.primitives import functions as f


@native
def numeric(value: Any) -> Any:
    """`np.asarray(value)`, but a scalar where that would have no axes."""
    return as_strong(value)


def inexact(value: Any) -> Any:
    value = numeric(value)
    return value if value.dtype.kind in "fc" else value.astype(np.float64)


def converted(value: Any, dtype: Any) -> Any:
    return numeric(value).astype(dtype, copy=False)


@native
def pick(condition: Any, first: Any, second: Any) -> Any:
    """`np.where`, but scalars give a scalar."""
    return arithmetic.strong(arithmetic.elementwise(f.where, condition, first, second))


@native
def left_to_numpy(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call the library itself, for options without a stand-in. Only constants may be given."""
    return outside.call(function, args, keywords)


@native
def _is_c_ordered(a: Any) -> bool:
    return v.is_array(a) and a.type.layout == "C"


def summed_dtype(a: Any, dtype: Any) -> Any:
    """Sums and products widen small integers, unless they are told a dtype."""
    return np.sum(np.zeros(0, a.dtype)).dtype if dtype is None else np.dtype(dtype)


def reduced_axes(a: Any, axis: Any) -> Any:
    """NumPy lets a scalar be reduced along axis 0 or -1."""
    if a.ndim == 0:
        some_axes(axis, 1)
        return ()
    return some_axes(axis, a.ndim)


def as_rows(a: Any, axis: Any) -> Any:
    """A matrix with a row for each entry of a reduction of `a` along `axis`."""
    axes = reduced_axes(a, axis)
    kept = tuple([k for k in range(a.ndim) if k not in axes])
    shape = math.prod([a.shape[k] for k in kept]), math.prod([a.shape[k] for k in axes])
    return np.asarray(a).transpose(kept + axes).reshape(shape)


def reduced_shape(a: Any, axis: Any, keepdims: Any) -> Any:
    axes = reduced_axes(a, axis)
    return tuple(
        [1 if k in axes else a.shape[k] for k in range(a.ndim) if keepdims or k not in axes]
    )


def as_reduction(per_row: Any, a: Any, axis: Any, keepdims: Any) -> Any:
    """Undo `as_rows` for results with one entry per row, along their last axis."""
    shape = per_row.shape[:-1] + reduced_shape(a, axis, keepdims)
    return per_row.reshape(shape) if len(shape) else per_row[0]


def from_rows(rows: Any, a: Any, axis: Any) -> Any:
    """Undo `as_rows` along one axis."""
    axis, last = one_axis(axis, a.ndim), a.ndim - 1
    whole = rows.reshape(a.shape[:axis] + a.shape[axis + 1 :] + a.shape[axis : axis + 1])
    return whole.transpose((*range(axis), last, *range(axis, last)))


def laid_out_like(result: Any, a: Any) -> Any:
    """`result` in the memory order of `a`, which decides whether reshaping it gives a view."""
    if a.ndim == 1 or (_is_c_ordered(result) and _is_c_ordered(a)):
        return result
    arranged = np.empty_like(a, result.dtype)
    arranged[...] = result
    return arranged


def with_axis(a: Any, axis: Any) -> Any:
    """The array and the axis for a function to which `axis=None` means the flattened array."""
    if axis is None or np.ndim(a) == 0:
        return np.ravel(a), one_axis(0 if axis is None else axis, 1)
    a = np.asarray(a)
    return a, one_axis(axis, a.ndim)


def on_axis(vector: Any, axis: int, rank: int) -> Any:
    """A view of `vector` that lies along one of `rank` axes."""
    return vector[(None,) * axis + (slice(None),) + (None,) * (rank - axis - 1)]
