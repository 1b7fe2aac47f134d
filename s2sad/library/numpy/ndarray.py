"""What an array says about itself, and the methods that are no function as well."""

from typing import Any

import numpy as np

from s2sad.frontend.arrays.operands import fitted, only_entry, operand, real_part
from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.kinds import is_text
from s2sad.frontend.core.registry import attribute, implements, method, native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.library.intrinsics import fixed, refuse
from s2sad.library.numpy._arguments import as_array, as_dtype
from s2sad.library.numpy._makers import holds_objects
from s2sad.library.numpy._memory import for_view
from s2sad.primitives import arrays, complex_numbers, extents, writes


@attribute(np.ndarray, "shape")
@implements(np.shape)
@native
def shape_of(cx: Context, a: Any) -> tuple[Any, ...]:
    if holds_objects(cx, a) and (plain := operations.as_plain(cx, a)) is not v.NEVER:
        return tuple(computed(np.shape, plain))
    return () if v.is_number(a) else tuple(map(v.known, b.dims(as_array(cx, a))))


@attribute(np.ndarray, "ndim")
@implements(np.ndim)
@native
def rank_of(cx: Context, a: Any) -> int:
    return a.type.rank if v.is_array(a) else len(shape_of.run(cx, a))


@attribute(np.ndarray, "size")
@implements(np.size)
@native
def size_of(cx: Context, a: Any, axis: Any = None) -> Any:
    lengths = [b.as_value(length) for length in shape_of.run(cx, a)]
    return (
        v.known(extents.product(lengths))
        if axis is None
        else operations.item(cx, shape_of.run(cx, a), axis)
    )


@attribute(np.ndarray, "dtype")
@native
def dtype_of(cx: Context, a: Any) -> Any:
    return b.as_value(a).type.dtype


@attribute(np.ndarray, "itemsize")
@native
def itemsize_of(cx: Context, a: Any) -> int:
    return int(b.as_value(a).type.dtype.itemsize)


@implements(np.result_type)
@native
def result_type(cx: Context, *args: Any) -> Any:
    return types.promote(
        *(b.as_value(x).type if v.is_numeric(x) else types.scalar(as_dtype(cx, x)) for x in args)
    )


@implements(np.isscalar)
@native
def is_scalar(cx: Context, element: Any) -> bool:
    return v.is_number(element) or is_text(element) or isinstance(element, bytes)


@attribute(np.ndarray, "real")
@implements(np.real)
@native
def real(cx: Context, val: Any) -> Any:
    value = b.as_value(val) if v.is_number(val) else as_array(cx, val)
    is_complex = value.type.kind == "c"
    return v.known(for_view.run(cx, real_part(value), value, "real") if is_complex else value)


@attribute(np.ndarray, "imag")
@implements(np.imag)
@native
def imag(cx: Context, val: Any) -> Any:
    value = operand(cx, val)
    if value.type.kind != "c":
        return v.known(arrays.zeros_like(value))
    return v.known(for_view.run(cx, complex_numbers.imaginary(value), value, "imag"))


@attribute(np.ndarray, "nbytes")
def nbytes(a: Any) -> Any:
    return a.size * a.itemsize


@method(np.ndarray, "item")
@native
def item(cx: Context, a: Any, *index: Any) -> Any:
    if index:
        a = operations.item(cx, operations.call(cx, np.ravel, [a]) if len(index) == 1 else a, index)
    elif v.is_array(a):
        a = only_entry(a, "can only convert an array of size 1 to a Python scalar")
    return v.known(b.convert(b.as_value(a), types.WEAK[b.as_value(a).type.kind]))


@method(np.ndarray, "fill")
@native
def fill(cx: Context, a: Any, value: Any) -> None:
    writes.assign(a, fitted(cx, operand(cx, value), (), a.type, None), add=False)


@method(np.ndarray, "view")
def view(a: Any, dtype: Any = None, type: Any = None) -> Any:
    keeps_dtype = dtype is None or dtype is np.ndarray or np.dtype(dtype) == a.dtype
    if not keeps_dtype or not (type is None or type is np.ndarray):
        refuse("viewing an array as another type is not supported", "convert it with astype")
    return a[...] if isinstance(a, np.ndarray) else a


@method(np.ndarray, "tolist")
def tolist(a: Any) -> Any:
    return a.item() if a.ndim == 0 else [tolist(part) for part in a]


@implements(np.iterable)
def iterable(y: Any) -> Any:
    if isinstance(y, np.ndarray):
        return y.ndim > 0
    return hasattr(type(y), "__iter__")


@method(np.ndarray, "__array__")
def as_array_method(a: Any, dtype: Any = None, /, *, copy: Any = None) -> Any:
    return np.asarray(a, dtype, copy=copy)


@method(np.ndarray, "is_integer")
def is_integer(number: Any) -> Any:
    return bool(np.isfinite(number) and np.floor(number) == fixed(number + 0.0))
