"""Arrays from existing data: `array`, `asarray`, `copy`, `astype` and the scalar types."""

import enum
import itertools
from typing import Any

import numpy as np

from s2sad.frontend.arrays import entry_types
from s2sad.frontend.arrays.operands import check_range, operand
from s2sad.frontend.core import control, demands, host, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail
from s2sad.frontend.core.kinds import is_sequence
from s2sad.frontend.core.registry import implements, method, native
from s2sad.frontend.objects.lists import GrowingList, List
from s2sad.frontend.objects.packed_lists import PackedList
from s2sad.frontend.objects.ranges import Range
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value
from s2sad.library.numpy._arguments import as_array, as_dtype, as_strong, check_cast, with_rank
from s2sad.library.numpy._makers import makes_array
from s2sad.library.numpy.shape import transpose
from s2sad.primitives import arrays
from s2sad.primitives import functions as f

_LARGEST_PACKED = 256


def _stacked(rows: Any, dtype: Any) -> Any:
    shape = np.shape(rows[0])
    made = np.empty((len(rows), *shape), dtype)
    for position, row in enumerate(rows):
        if np.shape(row) != shape:
            raise ValueError("all the arrays must have the same shape")
        made[position] = row
    return made


def _gathered(entries: Any, model: Any) -> Any:
    """Of a list that has grown. `model` is an empty array with the type of the result."""
    return model if len(entries) == 0 else _stacked(entries, model.dtype)


def _from_sequence(cx: Context, source: Any, dtype: Any) -> Any:
    if isinstance(source, PackedList):
        return f.cast(source.array, to=source.array.type.element)
    if isinstance(source, Range):
        return operations.call(cx, np.arange, [source.start, source.stop, source.step])
    if isinstance(source, GrowingList):
        return operations.call(cx, _gathered, [source, source.entry_model(cx)])
    nested = _nested_numbers(cx, source)
    if nested is not None and len(nested[1]) <= _LARGEST_PACKED:
        shape, entries = nested
        common = np.result_type(*([entry.type.dtype for entry in entries] or [np.dtype(float)]))
        element = types.scalar(common if dtype is None else as_dtype(cx, dtype))
        for entry in entries:
            check_range(cx, entry, element.dtype)
        entries = [
            x if x.type.weak and x.type.kind == element.kind else b.convert(x, element)
            for x in entries
        ]
        return arrays.pack(*entries, shape=shape, dtype=element.dtype)
    rows = tuple(as_array(cx, row) for row in iteration.items(cx, source))
    return operations.call(cx, _stacked, [rows, np.result_type(*(row.type.dtype for row in rows))])


def _nested_numbers(cx: Context, source: Any) -> tuple[tuple[int, ...], list[Value]] | None:
    if v.is_number(source):
        return (), [b.as_value(source)]
    if isinstance(source, v.Choice):
        demands.settle_powers(cx, source.selector)
    if not isinstance(source, tuple | List):
        return None
    parts = [_nested_numbers(cx, item) for item in iteration.items(cx, source)]
    found = [part for part in parts if part is not None]
    if len(found) < len(parts):
        return None
    if len({shape for shape, _ in found}) > 1:
        fail(ValueError("setting an array element with a sequence: the shape is inhomogeneous"))
    inner = found[0][0] if found else ()
    return (len(found), *inner), [x for _, entries in found for x in entries]


def _zero(cx: Context, item: Any, narrowest: types.DType) -> Any:
    """A zero of the dtype that `item` has as an array."""
    if isinstance(item, v.Choice):
        return control.by_cases(cx, lambda option: _zero(cx, option, narrowest), item)
    if not is_sequence(item):
        return control.ask_of_type(cx, lambda own: operand(cx, own).type.dtype.type(0), item)
    is_empty = b.as_value(operations.length(cx, item)).eq(0)
    start = control.branch(cx, is_empty, np.float64, narrowest.type)
    return iteration.fold(
        cx,
        item,
        start,
        lambda so_far, entry: operations.binary(cx, "add", so_far, _zero(cx, entry(), narrowest)),
    )


def _dtype_on_this_path(cx: Context, sequence: Any) -> Any:
    """The dtype, or a Choice of them, for a sequence that has a `widest`."""
    found, common = entry_types.dtypes(cx, sequence), entry_types.widest(cx, sequence)
    if {common} in found and not isinstance(sequence, GrowingList):
        return common
    kinds = set().union(*found)
    fitting = (own for own in kinds if all(np.promote_types(own, x) == x for x in kinds))
    zero = _zero(cx, sequence, next(fitting, np.dtype(bool)))
    return control.ask_of_type(cx, lambda own: b.as_value(own).type.dtype, zero)


@makes_array(np.asarray, np.asanyarray)
@native
def asarray(cx: Context, a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    is_new = not v.is_array(a)
    if dtype is None and (widest := entry_types.widest(cx, a)) is not None:
        made = asarray.run(cx, a, widest, order)
        return operations.call(cx, np.asarray, [made, _dtype_on_this_path(cx, a)])
    if v.is_number(a):
        a = arrays.copy(as_strong(cx, a))
    elif is_sequence(a) or isinstance(a, Range):
        a = _from_sequence(cx, a, dtype)
    elif hook := cx.kind_of(a).special(cx, "__array__"):
        return asarray.run(cx, operations.call(cx, hook), dtype, order, copy=copy)
    elif is_new:
        return host.call(cx, np.asarray, [a, dtype])
    element = a.type.element if dtype is None else types.scalar(as_dtype(cx, dtype))
    order, copy = demands.static(cx, (order, copy))
    copy = copy.name == "ALWAYS" if isinstance(copy, enum.Enum) else copy
    if order in ("C", "F") and a.type.rank:
        flipped = a if order == "C" else transpose.run(cx, a)
        if copy or flipped.type.layout != "C":
            # Whether NumPy copies is a matter of strides; a write that could tell is refused.
            flipped = arrays.copy(flipped) if copy else arrays.contiguous(flipped)
        a, is_new = flipped if order == "C" else transpose.run(cx, flipped), bool(copy)
    if element == a.type.element and (is_new or not copy):
        return a
    return f.cast(a, to=element) if a.type.rank else arrays.copy(b.convert(arrays.load(a), element))


@makes_array(np.array)
@native
def array(
    cx: Context,
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: Any = 0,
) -> Any:
    return operations.call(
        cx, _with_rank, [asarray.run(cx, object, dtype, order, copy=copy), ndmin]
    )


@native
def _with_rank(cx: Context, made: Any, least: Any) -> Any:
    if not v.is_array(made):
        return made
    return arrays.expand(made, range(demands.static(cx, least) - made.type.rank))


@method(np.ndarray, "astype")
@makes_array(np.astype)
@native
def astype(
    cx: Context,
    a: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: Any = True,
    copy: Any = True,
) -> Any:
    if v.is_number(a):
        return v.known(b.convert(b.as_value(a), types.scalar(as_dtype(cx, dtype))))
    if not np.can_cast(a.type.dtype, as_dtype(cx, dtype), casting):
        fail(TypeError(f"Cannot cast array data from {a.type.dtype} to {as_dtype(cx, dtype)}"))
    return asarray.run(cx, a, as_dtype(cx, dtype), order, copy=copy)


@method(np.ndarray, "copy")
@native
def copy_method(cx: Context, a: Any, order: Any = "C") -> Any:
    return a if v.is_number(a) else asarray.run(cx, a, order=order, copy=True)


def _define_scalar_type(cls: Any) -> None:
    @implements(cls)
    @native
    def convert(cx: Context, value: Any = 0, /) -> Any:
        if isinstance(value, str):
            return cls(value)
        check_range(cx, value, np.dtype(cls))
        return v.known(b.convert(as_strong(cx, value), types.scalar(cls)))


for _code in "?bhilqBHILQefdFD":
    _define_scalar_type(np.dtype(_code).type)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: Any = False) -> Any:
    return np.array(a, order=order)


@makes_array(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return np.asarray(with_rank(a, 1), dtype, "C")


@makes_array(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return np.asarray(with_rank(a, 1), dtype, "F")


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    a = np.asarray(a, dtype, order)
    if np.sum(~np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, np.ndarray):
        raise TypeError("the destination of np.copyto must be an array")
    is_weak = type(src) in (int, float, complex)
    given = np.result_type(src, dst.dtype) if is_weak else np.asarray(src).dtype
    check_cast(given, dst.dtype, casting)
    if where is True:
        dst[...] = src if is_weak else np.asarray(src)
    elif np.asarray(where).dtype.kind != "b":
        raise TypeError("`where` must be boolean")
    else:
        dst[...] = np.where(where, np.asarray(src, dst.dtype), dst)


@implements(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    made = np.array(list(iter if count < 0 else itertools.islice(iter, count)), dtype)
    if count > len(made):
        raise ValueError("the iterator is too short")
    return made
