"""`float`, `int`, `complex`, `bool`, and the builtins that do arithmetic."""

import operator
from typing import Any

from s2sad.frontend.arrays import python_numbers
from s2sad.frontend.core import control, host, mixed_numbers, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.derivatives import rules
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.primitives import complex_numbers
from s2sad.primitives import functions as f


def _define_conversion(cls: type, to: types.Type) -> None:
    @implements(cls)
    @native
    def convert(cx: Context, value: Any = 0, /) -> Any:
        if v.is_static(value):
            return computed(cls, value)
        if v.is_numeric(value):
            return python_numbers.converted(cx, value, to)
        hook = cx.kind_of(value).special(cx, f"__{cls.__name__}__")
        return operations.call(cx, hook) if hook else host.call(cx, cls, [value])


_define_conversion(float, types.FLOAT)
_define_conversion(int, types.INT)


@implements(complex)
@native
def to_complex(cx: Context, real: Any = 0, imag: Any = 0) -> Any:
    if all(v.is_number(x) and b.as_value(x).type.kind != "c" for x in (real, imag)):
        parts = (python_numbers.converted(cx, x, types.FLOAT) for x in (real, imag))
        return v.known(complex_numbers.from_parts(*parts))
    whole = operations.binary(cx, "add", real, operations.binary(cx, "mul", 1j, imag))
    return python_numbers.converted(cx, whole, types.COMPLEX)


@implements(bool, operator.truth)
@native
def to_bool(cx: Context, value: Any = False, /) -> Any:
    return v.known(b.convert(b.as_value(operations.truth(cx, value)), types.BOOL))


@implements(abs, operator.abs)
@native
def absolute(cx: Context, value: Any, /) -> Any:
    return operations.unary(cx, "abs", value)


@implements(pow)
@native
def power(cx: Context, base: Any, exp: Any) -> Any:
    return operations.binary(cx, "pow", base, exp)


@implements(divmod)
@native
def quotient_and_remainder(cx: Context, dividend: Any, divisor: Any, /) -> Any:
    return tuple(operations.binary(cx, name, dividend, divisor) for name in ("floordiv", "mod"))


@implements(round)
@native
def rounded(cx: Context, number: Any, ndigits: Any = None) -> Any:
    if v.is_static((number, ndigits)):
        return computed(round, number, ndigits)
    if mixed_numbers.may_lose_digits(number):
        return control.by_types(cx, lambda *own: rounded.run(cx, *own), number, ndigits)
    if ndigits is not None or not v.is_number(number):
        # Python rounds by decimal digits, exactly; a step function has no slope to lose.
        flat = rules.stopped(cx, number)
        return host.call(cx, round, [flat, ndigits])
    whole = f.rint(number) if number.type.kind == "f" else number
    return python_numbers.converted(cx, whole, types.INT)
