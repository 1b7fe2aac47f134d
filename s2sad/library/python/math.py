"""The `math` module, which works on Python's floats and raises where NumPy gives NaN or inf."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.frontend.arrays import python_numbers
from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail, require
from s2sad.frontend.core.registry import implements, native
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.ir.types import FLOAT, INT, scalar
from s2sad.library.python.builtins.iteration import folded
from s2sad.primitives import functions as f
from s2sad.primitives import special
from s2sad.primitives.elementwise import Elementwise

_Test = Callable[[Value], Value]
_LARGEST_EXPONENT, _LARGEST_HYPERBOLIC = 709.782712893384, 710.4758600739439


def _real(cx: Context, value: Any) -> Value:
    if not v.is_numeric(value):
        fail(TypeError("must be real number"))
    if cx.on_device and b.as_value(value).type == scalar(np.float32):
        return b.as_value(value)
    return b.as_value(python_numbers.converted(cx, value, FLOAT))


def _check(
    cx: Context, is_fine: Value, kind: type[Exception] = ValueError, native: str | None = None
) -> None:
    if not cx.in_kernel:
        message = "math domain error" if kind is ValueError else "math range error"
        require(is_fine, kind, message, native=native)


def _applied(
    cx: Context,
    prim: Elementwise,
    *args: Any,
    undefined: _Test | None = None,
    too_large: _Test | None = None,
) -> Any:
    operands = [_real(cx, arg) for arg in args]
    with b.one_step():
        if undefined:
            _check(cx, ~undefined(operands[0]), native=prim.name)
        if too_large:
            fits = ~too_large(operands[0]) | f.isinf(operands[0])
            _check(cx, fits, OverflowError, native=prim.name)
        return v.known(prim(*operands))


def _define(original: Any, lower: Callable[..., Any], *given: Any, **options: Any) -> None:
    @implements(original)
    @native
    def function(cx: Context, *args: Any) -> Any:
        if v.is_static(args):
            return computed(original, *args)
        return lower(cx, *given, *args, **options)


def _not_positive(x: Value) -> Value:
    return x <= 0


def _log(cx: Context, x: Any, *base: Any) -> Any:
    natural = _applied(cx, f.log, x, undefined=_not_positive)
    return operations.binary(cx, "truediv", natural, _log(cx, *base)) if base else natural


def _pow(cx: Context, base: Any, exponent: Any) -> Any:
    x, y = _real(cx, base), _real(cx, exponent)
    _check(cx, ~((x < 0) & f.floor(y).ne(y) | x.eq(0) & (y < 0)))
    return operations.binary(cx, "pow", v.known(x), v.known(y))


def _fmod(cx: Context, dividend: Any, divisor: Any) -> Any:
    _check(cx, _real(cx, divisor).ne(0) & ~f.isinf(_real(cx, dividend)))
    return _applied(cx, f.fmod, dividend, divisor)


def _whole(cx: Context, prim: Elementwise, x: Any) -> Any:
    is_float = b.as_value(x).type.kind == "f"
    return python_numbers.converted(cx, _applied(cx, prim, x) if is_float else x, INT)


def _hypot(cx: Context, *legs: Any) -> Any:
    first = _applied(cx, f.absolute, legs[0])
    return functools.reduce(functools.partial(_applied, cx, f.hypot), legs[1:], first)


@implements(math.prod)
@native
def _product(cx: Context, iterable: Any, *, start: Any = 1) -> Any:
    return folded(cx, "mul", iterable, start)


@implements(math.isclose)
@native
def _isclose(
    cx: Context, first: Any, second: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0
) -> Any:
    p, q = _real(cx, first), _real(cx, second)
    allowed = f.maximum(
        _real(cx, rel_tol) * f.maximum(f.absolute(p), f.absolute(q)), _real(cx, abs_tol)
    )
    return v.known(p.eq(q) | f.isfinite(p - q) & (f.absolute(p - q) <= allowed))


for _original, _prim, _limits in (
    (math.sqrt, f.sqrt, {"undefined": lambda x: x < 0}),
    (math.log2, f.log2, {"undefined": _not_positive}),
    (math.log10, f.log10, {"undefined": _not_positive}),
    (math.log1p, f.log1p, {"undefined": lambda x: x <= -1}),
    (math.exp, f.exp, {"too_large": lambda x: x > _LARGEST_EXPONENT}),
    (math.expm1, f.expm1, {"too_large": lambda x: x > _LARGEST_EXPONENT}),
    (math.exp2, f.exp2, {"too_large": lambda x: x >= 1024}),
    (math.sin, f.sin, {"undefined": f.isinf}),
    (math.cos, f.cos, {"undefined": f.isinf}),
    (math.tan, f.tan, {"undefined": f.isinf}),
    (math.asin, f.arcsin, {"undefined": lambda x: f.absolute(x) > 1}),
    (math.acos, f.arccos, {"undefined": lambda x: f.absolute(x) > 1}),
    (math.sinh, f.sinh, {"too_large": lambda x: f.absolute(x) > _LARGEST_HYPERBOLIC}),
    (math.cosh, f.cosh, {"too_large": lambda x: f.absolute(x) > _LARGEST_HYPERBOLIC}),
    (math.acosh, f.arccosh, {"undefined": lambda x: x < 1}),
    (math.atanh, f.arctanh, {"undefined": lambda x: f.absolute(x) >= 1}),
    (math.atan, f.arctan, {}),
    (math.atan2, f.arctan2, {}),
    (math.tanh, f.tanh, {}),
    (math.asinh, f.arcsinh, {}),
    (math.cbrt, f.cbrt, {}),
    (math.erf, f.erf, {}),
    (math.erfc, f.erfc, {}),
    (math.fabs, f.absolute, {}),
    (math.copysign, f.copysign, {}),
    (math.isnan, f.isnan, {}),
    (math.isinf, f.isinf, {}),
    (math.isfinite, f.isfinite, {}),
):
    _define(_original, _applied, _prim, **_limits)
_define(math.floor, _whole, f.floor)
_define(math.ceil, _whole, f.ceil)
_define(math.trunc, _whole, f.trunc)
_define(math.log, _log)
_define(math.pow, _pow)
_define(math.fmod, _fmod)
_define(math.hypot, _hypot)
_define(math.degrees, lambda cx, x: _real(cx, x) * (180.0 / math.pi))
_define(math.radians, lambda cx, x: _real(cx, x) * (math.pi / 180.0))


@implements(math.fsum)
def _compensated_sum(values: Any, /) -> Any:
    total = lost = 0.0
    for value in values:
        term = float(value)
        new = total + term
        if math.isfinite(new):
            lost += (total - new) + term if abs(total) >= abs(term) else (term - new) + total
        total = new
    return total + lost


@implements(math.dist)
def _distance(p: Any, q: Any, /) -> Any:
    distance = 0.0
    for mine, other in zip(p, q, strict=True):
        distance = math.hypot(distance, mine - other)
    return distance


def _define_gamma(original: Any, prim: Elementwise, undefined: _Test) -> None:
    @implements(original)
    @native
    def gamma(cx: Context, x: Any, /) -> Any:
        if v.is_static(x):
            return computed(original, x)
        number = _real(cx, x)
        result = _applied(cx, prim, number, undefined=undefined)
        _check(cx, ~f.isinf(result) | f.isinf(number), OverflowError)
        return result


def _is_pole(x: Value) -> Value:
    return (x <= 0) & f.floor(x).eq(x)


_define_gamma(math.gamma, special.gamma, _is_pole)
_define_gamma(math.lgamma, special.gammaln, lambda x: _is_pole(x) & f.isfinite(x))
