"""Making arrays, converting them, and asking about them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2sad.frontend import (
    arithmetic,
    calls,
    containers,
    demands,
    entry_types,
    identity,
    iteration,
    objects,
    outside,
    subscripts,
)
from s2sad.frontend import values as v
from s2sad.frontend.registry import FUNCTIONS, attribute, implements, method, native
from s2sad.frontend.state import fail, refuse, require
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value
from s2sad.library import joining_core
from s2sad.library.support import (
    as_array,
    as_dtype,
    as_strong,
    filled,
    for_view,
    integers,
    some_axes,
)
from s2sad.primitives import arrays, complex_numbers, extents, writes
from s2sad.primitives import functions as f

_LARGEST_PACKED = 256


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


def _in_order(make: Any, lengths: list[Value], order: Any) -> Value:
    if demands.static(order, "the order") != "F":
        made: Value = make(lengths)
        return made
    return arrays.transpose(make(lengths[::-1]), axes=tuple(range(len(lengths)))[::-1])


@implements(np.empty)
@native
def empty(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _in_order(
        lambda n: arrays.allocate(*n, dtype=as_dtype(dtype), zeroed=False),
        new_lengths(shape),
        order,
    )


@implements(np.zeros)
@native
def zeros(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _in_order(
        lambda n: arrays.allocate(*n, dtype=as_dtype(dtype), zeroed=True), new_lengths(shape), order
    )


@implements(np.full)
@native
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    if dtype is not None:
        arithmetic.check_range(fill_value, as_dtype(dtype))
    value = as_strong(fill_value)
    value = value if dtype is None else b.convert(value, types.scalar(as_dtype(dtype)))
    if not value.type.is_array:
        return _in_order(lambda n: filled(value, n), new_lengths(shape), order)
    made = empty(shape, value.type.dtype, order)
    subscripts.write(made, ..., value)
    return made


@implements(np.ones)
@native
def ones(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return full(shape, 1, as_dtype(dtype), order)


def _like(make: Any, a: Any, dtype: Any, order: Any, shape: Any, *fill: Any) -> Any:
    model = as_array(a)
    keeps = order in "KA" and shape is None
    made = make(
        tuple(b.dims(model)) if shape is None else shape,
        *fill,
        model.type.dtype if dtype is None else dtype,
        "F" if keeps and model.type.layout == "F" else order,
    )
    # The order of its axes in memory follows the model's, which is not known.
    is_unknown = keeps and model.type.layout == "A"
    return f.cast(made, to=made.type.element, layout="A") if is_unknown else made


def _define_like(original: Any, make: Any) -> None:
    @implements(original)
    @native
    def like(
        a: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
    ) -> Any:
        return _like(make, a, dtype, order, shape)


_define_like(np.empty_like, empty)
_define_like(np.zeros_like, zeros)
_define_like(np.ones_like, ones)


@implements(np.full_like)
@native
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
) -> Any:
    return _like(full, a, dtype, order, shape, fill_value)


def _from_sequence(source: Any, dtype: Any) -> Any:
    if isinstance(source, v.Listed):
        return f.cast(source.array, to=source.array.type.element)
    if isinstance(source, v.Range):
        return calls.call(np.arange, [source.start, source.stop, source.step])
    if isinstance(source, v.GrowingList):
        return calls.call(joining_core.gathered, [source, containers.entry_model(source)])
    nested = _nested_numbers(source)
    if nested is not None and len(nested[1]) <= _LARGEST_PACKED:
        shape, entries = nested
        common = (
            np.result_type(*(entry.type.dtype for entry in entries)) if entries else np.dtype(float)
        )
        element = types.scalar(common if dtype is None else as_dtype(dtype))
        for entry in entries:
            arithmetic.check_range(entry, element.dtype)
        entries = [
            x if x.type.weak and x.type.kind == element.kind else b.convert(x, element)
            for x in entries
        ]
        return arrays.pack(*entries, shape=shape, dtype=element.dtype)
    rows = tuple(map(as_array, iteration.items(source)))
    return calls.call(
        joining_core.stacked, [rows, np.result_type(*(row.type.dtype for row in rows))]
    )


def _nested_numbers(source: Any) -> tuple[tuple[int, ...], list[Value]] | None:
    if v.is_number(source):
        return (), [b.as_value(source)]
    if isinstance(source, v.Choice):
        demands.settle_powers(source.selector)
    if not (isinstance(source, tuple) or containers.is_list(source)):
        return None
    parts = [_nested_numbers(item) for item in iteration.items(source)]
    found = [part for part in parts if part is not None]
    if len(found) < len(parts):
        return None
    if len({shape for shape, _ in found}) > 1:
        fail(ValueError("setting an array element with a sequence: the shape is inhomogeneous"))
    return (len(found), *(found[0][0] if found else ())), [
        x for _, entries in found for x in entries
    ]


@implements(np.asarray, np.asanyarray)
@native
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    is_new = not v.is_array(a)
    if dtype is None and (widest := entry_types.widest(a)) is not None:
        made = asarray(a, widest, order)
        return calls.call(np.asarray, [made, entry_types.chosen(a)])
    if v.is_number(a):
        a = arrays.copy(as_strong(a))
    elif containers.is_sequence(a) or isinstance(a, v.Range):
        a = _from_sequence(a, dtype)
    elif isinstance(a, v.Ref | v.External) and (hook := objects.special(a, "__array__")):
        return asarray(calls.call(hook), dtype, order, copy=copy)
    elif is_new:
        return outside.call(np.asarray, [a, dtype])
    element = a.type.element if dtype is None else types.scalar(as_dtype(dtype))
    order, copy = demands.static((order, copy))
    if order in ("C", "F") and a.type.rank:
        flipped = a if order == "C" else transpose(a)
        if copy or flipped.type.layout != "C":
            # Whether NumPy copies is a matter of strides; a write that could tell is refused.
            flipped = arrays.copy(flipped) if copy else arrays.contiguous(flipped)
        a, is_new = flipped if order == "C" else transpose(flipped), bool(copy)
    if element == a.type.element and (is_new or not copy):
        return a
    return f.cast(a, to=element) if a.type.rank else arrays.copy(b.convert(arrays.load(a), element))


@implements(np.array)
@native
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: Any = 0,
) -> Any:
    return calls.call(_with_rank, [asarray(object, dtype, order, copy=copy), ndmin])


@native
def _with_rank(made: Any, least: Any) -> Any:
    if not v.is_array(made):
        return made
    return arrays.expand(made, range(demands.static(least) - made.type.rank))


@method(np.ndarray, "astype")
@implements(np.astype)
@native
def astype(
    a: Any, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: Any = True
) -> Any:
    if v.is_number(a):
        return v.known(b.convert(b.as_value(a), types.scalar(as_dtype(dtype))))
    if not np.can_cast(a.type.dtype, as_dtype(dtype), casting):
        fail(TypeError(f"Cannot cast array data from {a.type.dtype} to {as_dtype(dtype)}"))
    return asarray(a, as_dtype(dtype), order, copy=copy)


@method(np.ndarray, "copy")
@native
def copy_method(a: Any, order: Any = "C") -> Any:
    return a if v.is_number(a) else asarray(a, order=order, copy=True)


def _scalar_type(cls: Any) -> None:
    @native
    def convert(value: Any = 0, /) -> Any:
        if isinstance(value, str):
            return cls(value)
        arithmetic.check_range(value, np.dtype(cls))
        return v.known(b.convert(as_strong(value), types.scalar(cls)))

    FUNCTIONS[cls] = convert


for _code in "?bhilBHILefdFD":
    _scalar_type(np.dtype(_code).type)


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


@native
def counting(count: Any) -> Any:
    """`np.arange(count)`, for a count that is not negative."""
    return arrays.arange(count)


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


@attribute(np.ndarray, "T")
@implements(np.transpose)
@native
def transpose(a: Any, axes: Any = None) -> Any:
    if v.is_number(a):
        return a
    source = as_array(a)
    rank = source.type.rank
    order = tuple(range(rank))[::-1] if axes is None else demands.static(axes, "the order of axes")
    order = (order,) if isinstance(order, int) else order
    if len(order) != rank:
        fail(ValueError("axes don't match array"))
    return identity.new_view(arrays.transpose(source, axes=some_axes(order, rank)))


@method(np.ndarray, "transpose")
@native
def transpose_method(a: Any, *axes: Any) -> Any:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@native
def resolved_order(a: Any, order: Any, by_layout: str = "AK") -> Any:
    """Either "C" or "F". The orders in `by_layout` stand for the one that `a` has in memory."""
    order, of = (demands.static(order, "the order") or "C").upper(), b.as_value(a).type
    if order not in ("C", "F", *by_layout):
        fail(ValueError(f"the order {order!r} is not permitted here"))
    if order in ("C", "F"):
        return order
    if of.rank > 1 and of.layout not in "CF":
        refuse(f"order={order!r} is supported only for contiguous arrays", 'use "C" or "F"')
    return "F" if of.layout == "F" else "C"


@implements(np.reshape)
@native
def reshape(a: Any, shape: Any, order: Any = "C", *, copy: Any = None) -> Any:
    source, lengths = as_array(a), lengths_of(shape)
    if resolved_order(source, order, "A") == "F":
        flipped = tuple(map(v.known, lengths[::-1]))
        return transpose(reshape(transpose(source), flipped, copy=copy))
    if demands.static(copy, "whether to copy"):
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
        require(
            extents.product(lengths).eq(size), ValueError, message, size, given, native="reshape"
        )
        inserted = _only_inserts_ones(source, lengths)
        return identity.new_view(
            arrays.expand(source, inserted)
            if inserted is not None
            else arrays.reshape(source, *lengths)
        )


def _only_inserts_ones(source: Value, lengths: list[Value]) -> list[int] | None:
    """Such a reshape is a view whatever the layout."""
    ones = [k for k, length in enumerate(lengths) if v.same(v.known(length), 1)]
    rest = [length.key for k, length in enumerate(lengths) if k not in ones]
    return ones if rest == [length.key for length in b.dims(source)] else None


@method(np.ndarray, "reshape")
@native
def reshape_method(a: Any, *shape: Any, order: Any = "C", copy: Any = None) -> Any:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order, copy=copy)


@method(np.ndarray, "ravel")
@implements(np.ravel)
@native
def ravel(a: Any, order: Any = "C") -> Any:
    source = as_array(a)
    if source.type.rank == 1 and source.type.layout != "C":
        return identity.new_view(arrays.contiguous(source))
    return reshape(source, -1, resolved_order(source, order))


@implements(np.broadcast_to)
@native
def broadcast_to(array: Any, shape: Any, subok: Any = False) -> Any:
    source, lengths = as_strong(array), new_lengths(shape)
    require(
        source.type.rank <= len(lengths),
        ValueError,
        "input operand has more dimensions than allowed",
    )
    for own, whole in zip(b.dims(source)[::-1], lengths[::-1], strict=False):
        require(
            own.eq(whole) | own.eq(1),
            ValueError,
            "could not broadcast an axis of length {} to {}",
            own,
            whole,
        )
    return identity.new_view(arrays.broadcast(source, *lengths))
