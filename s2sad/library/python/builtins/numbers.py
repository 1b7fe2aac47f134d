"""`float`, `int`, `complex`, `bool`, and the builtins that do arithmetic."""

import operator
from typing import Any

from s2sad.frontend import arithmetic, blend_uses, blends, calls, objects, outside, rules
from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, native
from s2sad.frontend.state import computed
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.primitives import complex_numbers
from s2sad.primitives import functions as f


def _define_conversion(cls: type, to: types.Type) -> None:
    @implements(cls)
    @native
    def convert(value: Any = 0, /) -> Any:
        if v.is_static(value):
            return computed(cls, value)
        if v.is_numeric(value):
            return arithmetic.python_number(value, to)
        hook = objects.special(value, f"__{cls.__name__}__")
        return calls.call(hook) if hook else outside.call(cls, [value])


_define_conversion(float, types.FLOAT)
_define_conversion(int, types.INT)


@implements(complex)
@native
def to_complex(real: Any = 0, imag: Any = 0) -> Any:
    if all(v.is_number(x) and b.as_value(x).type.kind != "c" for x in (real, imag)):
        parts = (arithmetic.python_number(x, types.FLOAT) for x in (real, imag))
        return v.known(complex_numbers.from_parts(*parts))
    whole = arithmetic.binary("add", real, arithmetic.binary("mul", 1j, imag))
    return arithmetic.python_number(whole, types.COMPLEX)


@implements(bool, operator.truth)
@native
def to_bool(value: Any = False, /) -> Any:
    return v.known(b.convert(b.as_value(arithmetic.truth(value)), types.BOOL))


@implements(abs, operator.abs)
@native
def absolute(value: Any, /) -> Any:
    return arithmetic.unary("abs", value)


@implements(pow)
@native
def power(base: Any, exp: Any) -> Any:
    return arithmetic.binary("pow", base, exp)


@implements(divmod)
@native
def quotient_and_remainder(dividend: Any, divisor: Any, /) -> Any:
    return tuple(arithmetic.binary(name, dividend, divisor) for name in ("floordiv", "mod"))


@implements(round)
@native
def rounded(number: Any, ndigits: Any = None) -> Any:
    if v.is_static((number, ndigits)):
        return computed(round, number, ndigits)
    if blends.may_lose_digits(number):
        return blend_uses.by_types(rounded, number, ndigits)
    if ndigits is not None or not v.is_number(number):
        # Python rounds by decimal digits, exactly; a step function has no slope to lose.
        flat = rules.stopped(number)
        return outside.call(round, [flat, ndigits])
    whole = f.rint(number) if number.type.kind == "f" else number
    return arithmetic.python_number(whole, types.INT)
