"""Sums, products and extrema over axes, and running sums and products."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.arrays.elementwise import elementwise
from s2sad.frontend.core import demands, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.registry import implements, method, native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value
from s2sad.ir.primitive import Primitive
from s2sad.library.intrinsics import primitive
from s2sad.library.numpy._arguments import (
    as_dtype,
    as_strong,
    converted,
    numeric,
    pick,
    reduced_axes,
    some_axes,
    summed_dtype,
    with_axis,
)
from s2sad.library.numpy._axes import (
    along,
    as_rows,
    from_rows,
    other_axes,
    reduced_shape,
    with_length,
)
from s2sad.library.numpy._memory import laid_out_like
from s2sad.primitives import arrays, extents, reductions, routines
from s2sad.primitives import functions as f


def _reduced(cx: Context, prim: Primitive, source: Value, axis: Any, keepdims: Any) -> Any:
    is_lenient = not source.type.rank and demands.static(cx, axis, "this axis") in (0, -1)
    axes = () if is_lenient else tuple(sorted(some_axes.run(cx, axis, source.type.rank)))
    if not axes:
        return f.cast(source, to=source.type.element) if source.type.rank else v.known(source)
    with b.one_step():
        if prim is not reductions.total:
            size = extents.product([b.dims(source)[k] for k in axes])
            message = f"zero-size array to reduction operation {prim.name}"
            require(size > 0, ValueError, message, native=prim.name)
        result = prim(source, axes=axes)
    if not demands.static(cx, keepdims, "keepdims"):
        return result
    return arrays.expand(result if result.type.is_array else arrays.copy(result), axes)


@method(np.ndarray, "sum")
@implements(np.sum)
@native
def total(
    cx: Context,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    source = as_strong(cx, a)
    wanted = np.zeros(0, source.type.dtype).sum().dtype if dtype is None else as_dtype(cx, dtype)
    source = b.convert(source, types.scalar(wanted))
    if where is not True:
        source = elementwise(cx, f.where, where, source, wanted.type(0))
    result = _reduced(cx, reductions.total, source, axis, keepdims)
    if initial is None:
        return result
    return operations.binary(cx, "add", result, b.convert(as_strong(cx, initial), source.type))


def _define_extreme(prim: Primitive, pairwise: Any, name: str, *originals: Any) -> None:
    @method(np.ndarray, name)
    @implements(*originals)
    @native
    def extreme(
        cx: Context,
        a: Any,
        axis: Any = None,
        *,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        source = as_strong(cx, a)
        if where is not True:
            require(initial is not None, ValueError, "with `where`, `initial` must be given")
            start = b.convert(as_strong(cx, initial), source.type.element)
            source = elementwise(cx, f.where, where, source, start)
        if initial is None:
            return _reduced(cx, prim, source, axis, keepdims)
        return operations.call(
            cx, _with_initial, [extreme, pairwise, source, axis, keepdims, initial]
        )


def _with_initial(
    extreme: Any, pairwise: Any, a: Any, axis: Any, keepdims: Any, initial: Any
) -> Any:
    start = a.dtype.type(initial)
    if a.size == 0:
        return np.sum(a, axis, a.dtype, keepdims=keepdims) + start
    return pairwise(extreme(a, axis, keepdims=keepdims), start)


_define_extreme(reductions.largest, np.maximum, "max", np.max, np.amax)
_define_extreme(reductions.smallest, np.minimum, "min", np.min, np.amin)


@method(np.ndarray, "prod")
@implements(np.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = 1,
    where: Any = True,
) -> Any:
    # A loop of products has exact derivatives of every order, also where factors are zero.
    a = numeric(a)
    dtype = summed_dtype(a, dtype)
    a = np.asarray(a if where is True else pick(where, a, 1))
    axes = reduced_axes(a, axis)
    kept, shape = other_axes(a, axes), reduced_shape(a, axis, False)
    count = math.prod([a.shape[k] for k in axes])
    product = np.full(shape, initial, dtype)[()]
    for factor in a.transpose(axes + kept).astype(dtype, order="C").reshape((count, *shape)):
        product = product * factor
    return np.reshape(product, reduced_shape(a, axis, True))[()] if keepdims else product


def scan(combine: Any, a: Any, axis: int) -> Any:
    """Each entry, combined with the result before it along `axis`."""
    results = np.empty_like(a)
    if a.shape[axis] > 0:
        so_far = a[along(axis, 0)].copy()
        results[along(axis, 0)] = so_far
        for k in range(1, a.shape[axis]):
            so_far = converted(combine(so_far, a[along(axis, k)]), a.dtype)
            results[along(axis, k)] = so_far
    return results


@method(np.ndarray, "cumsum")
@implements(np.cumsum)
def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    rows = as_rows(converted(a, summed_dtype(a, dtype)), axis)
    return laid_out_like(from_rows(primitive(routines.cumsum, rows), a, axis), a)


@method(np.ndarray, "cumprod")
@implements(np.cumprod)
def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    # A loop of products has exact derivatives of every order, also where factors are zero.
    a, axis = with_axis(a, axis)
    return scan(np.multiply, converted(a, summed_dtype(a, dtype)), axis)


def _define_cumulative(original: str, running: Any, neutral: int) -> None:
    @implements(original)
    def cumulative(
        x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
    ) -> Any:
        if axis is None and np.ndim(x) > 1:
            raise ValueError("an array with more than one axis needs the `axis` argument")
        x, axis = with_axis(x, axis)
        results = running(x, axis, dtype)
        if not include_initial:
            return results
        start = np.full(with_length(x.shape, axis, 1), neutral, results.dtype)
        return np.concatenate((start, results), axis)


_define_cumulative("numpy.cumulative_sum", cumsum, 0)
_define_cumulative("numpy.cumulative_prod", cumprod, 1)
