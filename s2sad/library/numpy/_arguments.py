"""How NumPy reads its arguments: as arrays, dtypes, shapes and axes."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from s2sad.frontend import arithmetic, blends, calls, demands, entry_types, state
from s2sad.frontend import values as v
from s2sad.frontend.registry import native
from s2sad.frontend.state import require
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value
from s2sad.library.intrinsics import integers
from s2sad.primitives import extents
from s2sad.primitives import functions as f


def as_array(value: Any) -> Value:
    """For native code: `np.asarray(value)`."""
    value = entry_types.widened(value)
    if not v.is_array(value):
        value = calls.call(np.asarray, [blends.carrier_of(value), entry_types.widest(value)])
    return b.as_value(value)


def as_strong(value: Any) -> Value:
    """For native code: an array with axes, or one of NumPy's scalars."""
    return b.as_value(arithmetic.strong(arithmetic.operand(value)))


def as_dtype(dtype: Any) -> np.dtype[Any]:
    found: np.dtype[Any] = state.computed(np.dtype, demands.static(dtype, "this dtype"))
    if found.kind not in "biufc":
        state.refuse(f"arrays of {found} are not supported")
    return found


@native
def numeric(value: Any) -> Any:
    """`np.asarray(value)`, but a scalar where that would have no axes."""
    return as_strong(value)


def inexact(value: Any) -> Any:
    value = numeric(value)
    return value if value.dtype.kind in "fc" else value.astype(np.float64)


def converted(value: Any, dtype: Any) -> Any:
    return numeric(value).astype(dtype, copy=False)


def summed_dtype(a: Any, dtype: Any) -> Any:
    """Sums and products widen small integers, unless they are told a dtype."""
    return np.sum(np.zeros(0, a.dtype)).dtype if dtype is None else np.dtype(dtype)


def lengths_of(shape: Any) -> list[Value]:
    return list(map(b.as_value, integers(shape)))


def new_lengths(shape: Any) -> list[Value]:
    lengths = lengths_of(shape)
    for length in lengths:
        require(length >= 0, ValueError, "negative dimensions are not allowed")
    if len(lengths) > 1 and any(length.bounds[1] > extents.LONGEST for length in lengths):
        # Compiled code multiplies the lengths, which must not wrap round.
        size = functools.reduce(f.multiply, [b.convert(n, types.FLOAT) for n in lengths])
        require(size < 2.0**60, ValueError, "array is too big", native="never")
    return lengths


@native
def one_axis(axis: Any, rank: int) -> int:
    found: int = state.computed(normalize_axis_index, demands.static(axis, "this axis"), rank)
    return found


@native
def some_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """None is every axis."""
    if axis is None:
        return tuple(range(rank))
    found: tuple[int, ...] = state.computed(
        normalize_axis_tuple, demands.static(axis, "this axis"), rank
    )
    return found


def reduced_axes(a: Any, axis: Any) -> Any:
    """NumPy lets a scalar be reduced along axis 0 or -1."""
    if a.ndim == 0:
        some_axes(axis, 1)
        return ()
    return some_axes(axis, a.ndim)


def with_axis(a: Any, axis: Any) -> Any:
    """The array and the axis for a function to which `axis=None` means the flattened array."""
    if axis is None or np.ndim(a) == 0:
        return np.ravel(a), one_axis(0 if axis is None else axis, 1)
    a = np.asarray(a)
    return a, one_axis(axis, a.ndim)


def with_rank(a: Any, rank: int) -> Any:
    """`a` with leading axes added until it has `rank` of them."""
    a = np.asarray(a)
    return a if a.ndim >= rank else a[(None,) * (rank - a.ndim)]
