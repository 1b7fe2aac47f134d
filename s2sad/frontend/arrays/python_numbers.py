"""Arithmetic on Python's own numbers, which raises where NumPy's gives an infinity or wraps."""

from __future__ import annotations

import math

from s2sad.frontend.arrays.elementwise import ON_BOOLS
from s2sad.frontend.arrays.mixed_arithmetic import DIVISIONS
from s2sad.frontend.arrays.operands import only_entry, real_part
from s2sad.frontend.core import control, demands, mixed_numbers
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail, refuse_unless, require
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Op, Value, constant
from s2sad.ir.types import BOOL, COMPLEX, FLOAT, INT, Type
from s2sad.primitives import effects
from s2sad.primitives import functions as f
from s2sad.primitives.complex_numbers import imaginary
from s2sad.primitives.elementwise import Elementwise


def binary(cx: Context, prim: Elementwise, first: Value, second: Value) -> PyValue:
    if prim not in ON_BOOLS:
        first, second = (b.convert(x, INT) if x.type == BOOL else x for x in (first, second))
    are_integers = first.type == second.type == INT
    if prim.family is Family.ORDERING and COMPLEX in (first.type, second.type):
        fail(TypeError("complex numbers have no order"))
    if prim in DIVISIONS and not cx.in_kernel:
        require(second.ne(0), ZeroDivisionError, "division by zero")
    elif prim is f.power:
        return _power(cx, first, second)
    elif are_integers and prim in (f.add, f.subtract, f.multiply):
        _check_overflow(prim, first, second)
    elif are_integers and prim in (f.left_shift, f.right_shift):
        require(second >= 0, ValueError, "negative shift count")
        if prim is f.left_shift:
            return binary(cx, f.multiply, first, b.as_value(_whole_power(Const(2), second)))
    if first.type.kind == second.type.kind == "b":
        prim = ON_BOOLS.get(prim, prim)
    computed(prim.dtypes, Op(prim, [first, second]))
    return v.known(prim(first, second))


def _check_overflow(prim: Elementwise, first: Value, second: Value) -> None:
    fits = ~effects.overflows(first, second, of=prim.name)
    message = "an integer has grown past the 64 bits of compiled code"
    require(fits, OverflowError, message, native="never")


def _whole_power(base: Value, exponent: Value) -> PyValue:
    if constant(exponent) == 2:
        _check_overflow(f.multiply, base, base)
    else:
        _check_overflow(f.power, base, exponent)
    return v.known(base**exponent)


def _integer_power(cx: Context, base: Value, exponent: Value) -> PyValue:
    """The result is an integer or a float by the exponent's sign, and must stay whichever it is."""
    is_whole = demands.is_whole_power(cx, exponent)
    if constant(is_whole):
        return _whole_power(base, exponent)
    if isinstance(is_whole, Const):
        return _power(cx, b.convert(base, FLOAT), exponent)
    whole = _whole_power(base, f.maximum(exponent, 0))
    fraction = _power(cx, b.convert(base, FLOAT), f.minimum(exponent, 0))
    return v.Choice(b.convert(is_whole, INT), {1: whole, 0: fraction})


def _power(cx: Context, base: Value, exponent: Value) -> PyValue:
    if base.type == exponent.type == INT:
        return _integer_power(cx, base, exponent)
    if "c" in (base.type.kind, exponent.type.kind):
        is_natural = imaginary(b.convert(exponent, COMPLEX)).eq(0) & ~(real_part(exponent) < 0)
        require(base.ne(0) | is_natural, ZeroDivisionError, "zero to a negative or complex power")
        result = base**exponent
        fits = ~f.isinf(result) | f.isinf(base) | f.isinf(exponent)
        require(fits, OverflowError, "the power is out of range")
        return v.known(result)
    if not cx.in_kernel:
        is_finite = base.ne(0) | (exponent >= 0)
        require(is_finite, ZeroDivisionError, "zero to a negative power", native="power")
    if exponent.type == FLOAT:
        is_real = ~(base < 0) | f.floor(exponent).eq(exponent)
        refuse_unless(is_real, "a negative Python float to a fractional power is complex")
    result = base**exponent
    if not (isinstance(exponent, Const) and 0 <= exponent.value <= 1):
        is_given = f.isinf(base) | f.isinf(exponent)
        fits = ~f.isinf(result) | is_given
        require(fits, OverflowError, "the power is out of range", native="power")
    return v.known(result)


def converted(cx: Context, value: PyValue, to: Type) -> PyValue:
    """`float(value)`, `int(value)` and the like, of a number or an array of one entry."""
    if v.is_array(value):
        message = "only arrays of one element can be converted to Python scalars"
        value = only_entry(value, message, TypeError)
    if to == INT and mixed_numbers.may_lose_digits(value):
        return control.by_types(cx, lambda own: converted(cx, own, to), value)
    number = b.as_value(mixed_numbers.carrier_of(value))
    if number.type.kind == "c" and to.kind != "c":
        fail(TypeError(f"cannot convert a complex number to {to}"))
    if to == INT and number.type.kind == "f":
        require(~f.isnan(number), ValueError, "cannot convert float NaN to integer")
        require(~f.isinf(number), OverflowError, "cannot convert float infinity to integer")
        if isinstance(number, Const):
            return int(number.value)
        fits, message = f.absolute(number) < math.ldexp(1.0, 63), "{} is no 64-bit integer"
        require(fits, OverflowError, message, number, native="never")
    return v.known(b.convert(number, to))
