"""Values as NumPy takes them in arithmetic, with the checks that raise what it raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.frontend.arrays import entry_types
from s2sad.frontend.core import mixed_numbers, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, refuse, require
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.nodes import Const, Value
from s2sad.ir.types import INT, DType, Type
from s2sad.primitives import arrays, extents
from s2sad.primitives.complex_numbers import part_type


def as_numeric(cx: Context, value: PyValue) -> PyValue:
    """A number or an array as it is, and anything else through `np.asarray`."""
    value = mixed_numbers.carrier_of(entry_types.widened(cx, value))
    if v.is_numeric(value):
        return value
    return operations.call(cx, np.asarray, [value, entry_types.widest(cx, value)])


def operand(cx: Context, value: PyValue) -> Value:
    """A number, or an array that has axes."""
    if not v.is_numeric(value := as_numeric(cx, value)):
        refuse(
            "this is neither a number nor an array", "convert it to an array outside the function"
        )
    taken = arrays.load(value) if v.is_array(value) and value.type.rank == 0 else b.as_value(value)
    is_small = taken.type.is_scalar and taken.type.kind in "iu" and taken.type.dtype.itemsize < 8
    return b.convert(taken, Type(INT.dtype)) if is_small and cx.in_kernel else taken


def strong(value: Value) -> PyValue:
    """One of Python's numbers as NumPy's."""
    return v.known(b.convert(value, Type(value.type.dtype)))


def real_part(number: Value) -> Value:
    return b.convert(number, part_type(number.type))


def only_entry(array: Value, message: str, kind: type[Exception] = ValueError) -> Value:
    require(extents.product(b.dims(array)).eq(1), kind, message)
    return arrays.load(array, *[0] * array.type.rank)


def check_broadcast(
    operands: Sequence[Value], native: str | None = None, kind: type[Exception] = ValueError
) -> None:
    for axis in range(-max(value.type.rank for value in operands), 0):
        so_far: Any = 1
        for extent in (value.shape[axis] for value in operands if value.type.rank >= -axis):
            if not (shapes.covers(so_far, extent) or shapes.covers(extent, so_far)):
                m, n = b.measure(so_far), b.measure(extent)
                message = "operands could not be broadcast together: an axis has lengths {} and {}"
                require(m.eq(n) | m.eq(1) | n.eq(1), kind, message, m, n, native=native)
            so_far = shapes.stretch(so_far, extent)


def may_not_fit(cx: Context, number: Value, dtype: DType) -> bool:
    if number.type != INT or dtype.kind not in "iu" or dtype == INT.dtype or cx.in_kernel:
        return False
    limits = np.iinfo(dtype.name)
    return not limits.min <= number.bounds[0] <= number.bounds[1] <= limits.max


def check_range(cx: Context, value: PyValue, dtype: DType) -> None:
    """NumPy raises where one of Python's integers does not fit the dtype that it is to take."""
    if not v.is_number(value) or not may_not_fit(cx, b.as_value(value), dtype):
        return
    number, limits = b.as_value(mixed_numbers.carrier_of(value)), np.iinfo(dtype.name)
    fits = number >= limits.min
    fits = fits & (number <= limits.max) if limits.bits < 64 else fits
    fits |= ~mixed_numbers.has_type(cx, b.as_value(value), [INT])
    require(fits, OverflowError, f"Python integer {{}} out of bounds for {dtype}", number)


def fitted(
    cx: Context, value: Value, shape: Sequence[Any], target: Type, native: str | None
) -> Value:
    """`value` in the dtype of `target`, checked to broadcast to `shape`."""
    while value.type.rank > len(shape):
        message = "could not broadcast input array: it has too many axes"
        require(b.dims(value)[0].eq(1), ValueError, message)
        value = operand(cx, arrays.view(value, [Const(0)]))
    for own, whole in zip(value.shape[::-1], shape[::-1], strict=False):
        if not shapes.covers(whole, own):
            m, n = b.measure(own), b.measure(whole)
            message = "could not broadcast an axis of length {} into one of length {}"
            require(m.eq(n) | m.eq(1), ValueError, message, m, n, native=native)
    if value.type.kind == "c" and target.kind != "c" and value.type.weak:
        fail(TypeError("cannot store a complex number in a real array"))
    check_range(cx, value, target.dtype)
    keeps_weak = value.type.weak and value.type.kind == target.kind
    return value if keeps_weak else b.convert(value, target)
