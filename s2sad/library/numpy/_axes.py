"""Working along an axis, and bringing any axes to the rows of a matrix and back."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.library.numpy._arguments import one_axis, reduced_axes


@native
def along(cx: Context, axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that applies `index` to one axis."""
    return (*[slice(None)] * axis, index)


@native
def with_length(cx: Context, shape: tuple[Any, ...], axis: int, *lengths: Any) -> tuple[Any, ...]:
    """`shape` with any number of `lengths` in the place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def on_axis(vector: Any, axis: int, rank: int) -> Any:
    """A view of `vector` that lies along one of `rank` axes."""
    return vector[(None,) * axis + (slice(None),) + (None,) * (rank - axis - 1)]


def other_axes(a: Any, axes: Any) -> Any:
    return tuple([k for k in range(a.ndim) if k not in axes])


def as_rows(a: Any, axis: Any) -> Any:
    """A matrix with a row for each entry of a reduction of `a` along `axis`."""
    axes = reduced_axes(a, axis)
    kept = other_axes(a, axes)
    shape = math.prod([a.shape[k] for k in kept]), math.prod([a.shape[k] for k in axes])
    return np.asarray(a).transpose(kept + axes).reshape(shape)


def reduced_shape(a: Any, axis: Any, keepdims: Any) -> Any:
    axes = reduced_axes(a, axis)
    shown = range(a.ndim) if keepdims else other_axes(a, axes)
    return tuple([1 if k in axes else a.shape[k] for k in shown])


def as_reduction(per_row: Any, a: Any, axis: Any, keepdims: Any) -> Any:
    """Undo `as_rows` for results with one entry per row, along their last axis."""
    shape = per_row.shape[:-1] + reduced_shape(a, axis, keepdims)
    return per_row.reshape(shape) if len(shape) else per_row[0]


def from_rows(rows: Any, a: Any, axis: Any) -> Any:
    """Undo `as_rows` along one axis."""
    axis, last = one_axis(axis, a.ndim), a.ndim - 1
    whole = rows.reshape((*with_length(a.shape, axis), a.shape[axis]))
    return whole.transpose((*range(axis), last, *range(axis, last)))
