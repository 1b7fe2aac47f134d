"""What an array says about itself, and the methods that are no function as well."""

from typing import Any

import numpy as np

from s2sad.frontend import arithmetic, calls, subscripts
from s2sad.frontend import values as v
from s2sad.frontend.registry import attribute, implements, method, native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.library.intrinsics import refuse
from s2sad.library.numpy._arguments import as_array, as_dtype
from s2sad.library.numpy._memory import for_view
from s2sad.primitives import arrays, complex_numbers, extents, writes


@attribute(np.ndarray, "shape")
@implements(np.shape)
@native
def shape_of(a: Any) -> tuple[Any, ...]:
    return () if v.is_number(a) else tuple(map(v.known, b.dims(as_array(a))))


@attribute(np.ndarray, "ndim")
@implements(np.ndim)
@native
def rank_of(a: Any) -> int:
    return 0 if v.is_number(a) else as_array(a).type.rank


@attribute(np.ndarray, "size")
@implements(np.size)
@native
def size_of(a: Any, axis: Any = None) -> Any:
    lengths = [b.as_value(length) for length in shape_of(a)]
    return v.known(extents.product(lengths)) if axis is None else subscripts.read(shape_of(a), axis)


@attribute(np.ndarray, "dtype")
@native
def dtype_of(a: Any) -> Any:
    return b.as_value(a).type.dtype


@attribute(np.ndarray, "itemsize")
@native
def itemsize_of(a: Any) -> int:
    return int(b.as_value(a).type.dtype.itemsize)


@implements(np.result_type)
@native
def result_type(*args: Any) -> Any:
    return types.promote(
        *(b.as_value(x).type if v.is_numeric(x) else types.scalar(as_dtype(x)) for x in args)
    )


@implements(np.isscalar)
@native
def is_scalar(element: Any) -> bool:
    return v.is_number(element) or isinstance(element, str)


@attribute(np.ndarray, "real")
@implements(np.real)
@native
def real(val: Any) -> Any:
    value = b.as_value(val) if v.is_number(val) else as_array(val)
    is_complex = value.type.kind == "c"
    return v.known(for_view(arithmetic.real_part(value), value, "real") if is_complex else value)


@attribute(np.ndarray, "imag")
@implements(np.imag)
@native
def imag(val: Any) -> Any:
    value = arithmetic.operand(val)
    if value.type.kind != "c":
        return v.known(arrays.zeros_like(value))
    return v.known(for_view(complex_numbers.imaginary(value), value, "imag"))


@attribute(np.ndarray, "nbytes")
def nbytes(a: Any) -> Any:
    return a.size * a.itemsize


@method(np.ndarray, "item")
@native
def item(a: Any, *index: Any) -> Any:
    if index:
        a = subscripts.read(calls.call(np.ravel, [a]) if len(index) == 1 else a, index)
    elif v.is_array(a):
        a = arithmetic.only_entry(a, "can only convert an array of size 1 to a Python scalar")
    return v.known(b.convert(b.as_value(a), types.WEAK[b.as_value(a).type.kind]))


@method(np.ndarray, "fill")
@native
def fill(a: Any, value: Any) -> None:
    writes.assign(a, subscripts.fitted(arithmetic.operand(value), (), a.type, None), add=False)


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
