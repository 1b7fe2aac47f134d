"""NumPy's conventions for arguments (arrays, dtypes, shapes and axes) and for results."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from s2sad.frontend.arrays import entry_types, operands
from s2sad.frontend.arrays.elementwise import elementwise
from s2sad.frontend.arrays.operands import strong
from s2sad.frontend.core import demands, failures, mixed_numbers, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, refuse, require
from s2sad.frontend.core.registry import native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value
from s2sad.library.intrinsics import integer, integers
from s2sad.library.numpy._makers import holds_objects
from s2sad.primitives import extents
from s2sad.primitives import functions as f


def as_array(cx: Context, value: Any) -> Value:
    """For native overlays: `np.asarray(value)`."""
    value = entry_types.widened(cx, value)
    if not v.is_array(value):
        if holds_objects(cx, value):
            refuse("an array of objects or strings is not supported here")
        value = operations.call(
            cx, np.asarray, [mixed_numbers.carrier_of(value), entry_types.widest(cx, value)]
        )
    return b.as_value(value)


def as_strong(cx: Context, value: Any) -> Value:
    """For native overlays: an array with axes, or one of NumPy's scalars."""
    return b.as_value(strong(operands.operand(cx, value)))


def as_dtype(cx: Context, dtype: Any) -> np.dtype[Any]:
    found: np.dtype[Any] = computed(np.dtype, demands.static(cx, dtype, "this dtype"))
    if found.kind not in "biufc":
        refuse(f"arrays of {found} are not supported")
    return found


@native
def refuse_unless(cx: Context, condition: Any, reason: str, hint: str | None = None) -> None:
    failures.refuse_unless(operations.truth(cx, condition), reason, hint)


@native
def numeric(cx: Context, value: Any) -> Any:
    """`np.asarray(value)`, but a scalar where that would have no axes."""
    return as_strong(cx, value)


def operand(value: Any) -> Any:
    """`numeric`, but a Python number stays one, so that it does not widen float32."""
    return value if np.isscalar(value) else numeric(value)


def inexact(value: Any) -> Any:
    value = numeric(value)
    return value if value.dtype.kind in "fc" else value.astype(np.float64)


def converted(value: Any, dtype: Any) -> Any:
    return numeric(value).astype(dtype, copy=False)


def check_cast(given: Any, wanted: Any, casting: Any) -> None:
    if not np.can_cast(given, wanted, casting):
        raise TypeError("cannot cast to this dtype under the rule given by `casting`")


@native
def pick(cx: Context, condition: Any, first: Any, second: Any) -> Any:
    """`np.where`, but scalars give a scalar."""
    return strong(elementwise(cx, f.where, condition, first, second))


def summed_dtype(a: Any, dtype: Any) -> Any:
    """Sums and products widen small integers, unless they are told a dtype."""
    return np.sum(np.zeros(0, a.dtype)).dtype if dtype is None else np.dtype(dtype)


def checked_count(length: Any) -> Any:
    if integer(length) < 0:
        raise ValueError("a length or a number of samples cannot be negative")
    return integer(length)


def new_lengths(cx: Context, shape: Any) -> list[Value]:
    lengths = list(map(b.as_value, integers.run(cx, shape)))
    for length in lengths:
        require(length >= 0, ValueError, "negative dimensions are not allowed")
    if len(lengths) > 1 and any(length.bounds[1] > extents.LONGEST for length in lengths):
        # Compiled code multiplies the lengths, which must not wrap round.
        size = functools.reduce(f.multiply, [b.convert(n, types.FLOAT) for n in lengths])
        require(size < 2.0**60, ValueError, "array is too big", native="never")
    return lengths


@native
def one_axis(cx: Context, axis: Any, rank: int) -> Any:
    return computed(normalize_axis_index, demands.static(cx, axis, "this axis"), rank)


@native
def some_axes(cx: Context, axis: Any, rank: int) -> Any:
    """A tuple of axes. None is every axis."""
    if axis is None:
        return tuple(range(rank))
    return computed(normalize_axis_tuple, demands.static(cx, axis, "this axis"), rank)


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


@native
def named_result(cx: Context, function: Any, *fields: Any) -> Any:
    """The named tuple that `function` returns, whose class NumPy keeps private."""
    return type(function(np.ones((1, 1))))(*fields)
