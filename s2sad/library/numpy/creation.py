"""Array creation from a shape and a value: `zeros`, `full`, `eye` and their like."""

from typing import Any

import numpy as np

from s2sad.frontend.arrays.operands import check_range
from s2sad.frontend.core import demands, operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.library.intrinsics import integer, is_known
from s2sad.library.numpy._arguments import as_array, as_dtype, as_strong, checked_count, new_lengths
from s2sad.library.numpy._makers import makes_array
from s2sad.library.numpy.ranges import counting
from s2sad.primitives import arrays
from s2sad.primitives import functions as f

_LARGEST_PACKED = 16


def _in_order(cx: Context, make: Any, shape: Any, order: Any, **attrs: Any) -> Any:
    lengths = new_lengths(cx, shape)
    if demands.static(cx, order, "the order") != "F":
        return make(*lengths, **attrs)
    return arrays.transpose(make(*lengths[::-1], **attrs), axes=tuple(range(len(lengths)))[::-1])


@makes_array(np.empty)
@native
def empty(cx: Context, shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _in_order(cx, arrays.allocate, shape, order, dtype=as_dtype(cx, dtype), zeroed=False)


@makes_array(np.zeros)
@native
def zeros(cx: Context, shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _in_order(cx, arrays.allocate, shape, order, dtype=as_dtype(cx, dtype), zeroed=True)


@makes_array(np.full)
@native
def full(cx: Context, shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    if dtype is not None:
        check_range(cx, fill_value, as_dtype(cx, dtype))
    value = as_strong(cx, fill_value)
    value = value if dtype is None else b.convert(value, types.scalar(as_dtype(cx, dtype)))
    if not value.type.is_array:
        return _in_order(cx, lambda *n: arrays.copy(arrays.broadcast(value, *n)), shape, order)
    made = empty.run(cx, shape, value.type.dtype, order)
    operations.set_item(cx, made, ..., value)
    return made


@makes_array(np.ones)
@native
def ones(cx: Context, shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return full.run(cx, shape, 1, as_dtype(cx, dtype), order)


def _like(cx: Context, make: Any, a: Any, dtype: Any, order: Any, shape: Any, *fill: Any) -> Any:
    model = as_array(cx, a)
    keeps = order in "KA" and shape is None
    shape = tuple(b.dims(model)) if shape is None else shape
    order = "F" if keeps and model.type.layout == "F" else order
    made = make.run(cx, shape, *fill, model.type.dtype if dtype is None else dtype, order)
    # The order of its axes in memory follows the model's, which is not known.
    is_unknown = keeps and model.type.layout == "A"
    return f.cast(made, to=made.type.element, layout="A") if is_unknown else made


def _define_like(original: Any, make: Any) -> None:
    @makes_array(original)
    @native
    def like(
        cx: Context,
        a: Any,
        dtype: Any = None,
        order: Any = "K",
        subok: Any = True,
        shape: Any = None,
    ) -> Any:
        return _like(cx, make, a, dtype, order, shape)


_define_like(np.empty_like, empty)
_define_like(np.zeros_like, zeros)
_define_like(np.ones_like, ones)


@makes_array(np.full_like)
@native
def full_like(
    cx: Context,
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
) -> Any:
    return _like(cx, full, a, dtype, order, shape, fill_value)


@implements(np.ndarray)
def uninitialised(shape: Any, dtype: Any = None, *, order: Any = None) -> Any:
    return np.empty(shape, dtype, order)


@makes_array(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: Any = "C") -> Any:
    rows, columns, k = checked_count(N), checked_count(N if M is None else M), integer(k)
    if is_known((rows, columns, k)) and 0 < rows * columns <= _LARGEST_PACKED:
        ones = [[j == i + k for j in range(columns)] for i in range(rows)]
        return np.array(ones, np.dtype(dtype), order=order)
    return (counting(rows)[:, None] + k == counting(columns)).astype(dtype, order)


@makes_array(np.identity)
def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence")
    count = len(x) if N is None else N
    made = np.empty((len(x), count), np.result_type(x.dtype, int))
    power = np.ones(len(x), made.dtype)
    for k in range(count):
        if k:
            power = power * x
        made[:, k if increasing else count - 1 - k] = power
    return made
