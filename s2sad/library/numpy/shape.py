"""Views that change an array's shape, or add, drop or reorder its axes."""

from typing import Any

import numpy as np

from s2sad.frontend.arrays import identity
from s2sad.frontend.core import demands, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, refuse, require
from s2sad.frontend.core.registry import attribute, implements, method, native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value
from s2sad.library.intrinsics import as_runs_show, integers, static
from s2sad.library.numpy._arguments import (
    as_array,
    as_strong,
    new_lengths,
    one_axis,
    some_axes,
    with_rank,
)
from s2sad.primitives import arrays, extents
from s2sad.primitives import functions as f


@native
def resolved_order(cx: Context, a: Any, order: Any, by_layout: str = "AK") -> Any:
    """Either "C" or "F". The orders in `by_layout` stand for the one that `a` has in memory."""
    order, of = (demands.static(cx, order, "the order") or "C").upper(), b.as_value(a).type
    if order not in ("C", "F", *by_layout):
        fail(ValueError(f"the order {order!r} is not permitted here"))
    if order in ("C", "F"):
        return order
    if of.rank > 1 and of.layout not in "CF":
        refuse(f"order={order!r} is supported only for contiguous arrays", 'use "C" or "F"')
    return "F" if of.layout == "F" else "C"


@implements(np.reshape)
@native
def reshape(cx: Context, a: Any, shape: Any, order: Any = "C", *, copy: Any = None) -> Any:
    source, lengths = as_array(cx, a), list(map(b.as_value, integers.run(cx, shape)))
    if resolved_order.run(cx, source, order, "A") == "F":
        flipped = tuple(map(v.known, lengths[::-1]))
        return transpose.run(cx, reshape.run(cx, transpose.run(cx, source), flipped, copy=copy))
    if demands.static(cx, copy, "whether to copy"):
        source = arrays.copy(source)
    elif copy is not None and source.type.layout != "C":
        refuse("copy=False is supported only for contiguous arrays", "leave it out")
    size = extents.product(b.dims(source))
    unknown: Value = b.as_value(0)
    for length in lengths:
        unknown = unknown + b.convert(length < 0, types.INT)
    require(unknown <= 1, ValueError, "can only specify one unknown dimension")
    given = extents.product([f.where(length < 0, 1, length) for length in lengths])
    require(
        unknown.eq(0) | given.ne(0), ValueError, "cannot reshape an array by an ambiguous shape"
    )
    lengths = [f.where(length < 0, size // f.maximum(given, 1), length) for length in lengths]
    with b.one_step():
        message = "cannot reshape array of size {} into a shape of size {}"
        fits = extents.product(lengths).eq(size)
        require(fits, ValueError, message, size, given, native="reshape")
        inserted = _only_inserts_ones(source, lengths)
        if inserted is not None:
            return identity.new_view(cx, arrays.expand(source, inserted))
        return identity.new_view(cx, arrays.reshape(source, *lengths))


def _only_inserts_ones(source: Value, lengths: list[Value]) -> list[int] | None:
    """Such a reshape is a view whatever the layout."""
    ones = [k for k, length in enumerate(lengths) if v.same(v.known(length), 1)]
    rest = [length.key for k, length in enumerate(lengths) if k not in ones]
    return ones if rest == [length.key for length in b.dims(source)] else None


@method(np.ndarray, "reshape")
@native
def reshape_method(cx: Context, a: Any, *shape: Any, order: Any = "C", copy: Any = None) -> Any:
    return reshape.run(cx, a, shape[0] if len(shape) == 1 else shape, order, copy=copy)


@method(np.ndarray, "ravel")
@implements(np.ravel)
@native
def ravel(cx: Context, a: Any, order: Any = "C") -> Any:
    source = as_array(cx, a)
    if source.type.rank == 1 and source.type.layout != "C":
        return identity.new_view(cx, arrays.contiguous(source))
    return reshape.run(cx, source, -1, resolved_order.run(cx, source, order))


@method(np.ndarray, "flatten")
def flatten(a: Any, order: Any = "C") -> Any:
    return np.reshape(a, -1, resolved_order(a, order), copy=True)


@attribute(np.ndarray, "T")
@implements(np.transpose)
@native
def transpose(cx: Context, a: Any, axes: Any = None) -> Any:
    if v.is_number(a):
        return a
    source = as_array(cx, a)
    rank = source.type.rank
    order = (
        tuple(range(rank))[::-1] if axes is None else demands.static(cx, axes, "the order of axes")
    )
    order = (order,) if isinstance(order, int) else order
    if len(order) != rank:
        fail(ValueError("axes don't match array"))
    return identity.new_view(cx, arrays.transpose(source, axes=some_axes.run(cx, order, rank)))


@method(np.ndarray, "transpose")
@native
def transpose_method(cx: Context, a: Any, *axes: Any) -> Any:
    return transpose.run(cx, a, axes[0] if len(axes) == 1 else axes or None)


@method(np.ndarray, "swapaxes")
@implements(np.swapaxes)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    a = np.asarray(a)
    first, second = one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    order = list(range(a.ndim))
    order[first], order[second] = second, first
    return a.transpose(order)


@attribute(np.ndarray, "mT")
@implements(np.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    if np.ndim(x) < 2:
        raise ValueError("a matrix transpose needs at least two axes")
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    a = np.asarray(a)
    moved, places = some_axes(source, a.ndim), some_axes(destination, a.ndim)
    if len(moved) != len(places):
        raise ValueError("`source` and `destination` must have the same number of axes")
    others = [k for k in range(a.ndim) if k not in moved]
    order = [moved[places.index(k)] if k in places else others.pop(0) for k in range(a.ndim)]
    return a.transpose(order)


@implements(np.rollaxis)
def rollaxis(a: Any, axis: Any, start: Any = 0) -> Any:
    axis, start = one_axis(axis, a.ndim), static(start, "this axis")
    before = start if start == a.ndim else one_axis(start, a.ndim)
    return moveaxis(a, axis, before - 1 if axis < before else before)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    a, given = np.asarray(a), integers(axis)
    rank = a.ndim + len(given)
    added = some_axes(given, rank)
    return a[(*[None if k in added else slice(None) for k in range(rank)], ...)]


@native
def _without_if_single(cx: Context, a: Any, axis: int) -> Any:
    is_single = v.known(b.dims(a)[axis].eq(1))
    index = (*[slice(None)] * axis, 0, ...)
    return as_runs_show(cx, is_single, lambda: operations.item(cx, a, index), lambda: a, axis)


@method(np.ndarray, "squeeze")
@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    if isinstance(a, np.generic):
        return a
    a = np.asarray(a)
    if axis is None:
        for k in tuple(range(a.ndim))[::-1]:
            a = _without_if_single(a, k)
        return a
    dropped = some_axes(axis, a.ndim)
    for k in dropped:
        if a.shape[k] != 1:
            raise ValueError("only an axis of length 1 can be squeezed out")
    if not dropped:
        return a
    return a[(*[0 if k in dropped else slice(None) for k in range(a.ndim)], ...)]


def _define_atleast(original: Any, rank: int) -> None:
    @implements(original)
    def atleast(*arys: Any) -> Any:
        made = [with_rank(a, min(rank, 2)) for a in arys]
        made = [a[:, :, None] if a.ndim < rank else a for a in made]  # a third axis goes last
        return made[0] if len(made) == 1 else tuple(made)


_define_atleast(np.atleast_1d, 1)
_define_atleast(np.atleast_2d, 2)
_define_atleast(np.atleast_3d, 3)


@implements(np.broadcast_to)
@native
def broadcast_to(cx: Context, array: Any, shape: Any, subok: Any = False) -> Any:
    source, lengths = as_strong(cx, array), new_lengths(cx, shape)
    if source.type.rank > len(lengths):
        fail(ValueError("input operand has more dimensions than allowed"))
    for own, whole in zip(b.dims(source)[::-1], lengths[::-1], strict=False):
        message = "could not broadcast an axis of length {} to {}"
        require(own.eq(whole) | own.eq(1), ValueError, message, own, whole)
    return identity.new_view(cx, arrays.broadcast(source, *lengths))


@implements(np.broadcast_shapes)
def broadcast_shapes(*args: Any) -> Any:
    whole = np.broadcast_to(False, ())
    for shape in args:
        whole = whole | np.broadcast_to(False, shape)
    return np.shape(whole)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: Any = False) -> Any:
    shape = broadcast_shapes(*[np.shape(a) for a in args])
    return tuple([np.broadcast_to(a, shape) for a in args])
