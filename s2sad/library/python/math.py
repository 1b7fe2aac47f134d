"""The `math` module, which works on Python's floats and raises where NumPy gives NaN or inf."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.frontend import arithmetic
from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, native
from s2sad.frontend.state import computed, fail, require, trace
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.ir.types import FLOAT, INT, scalar
from s2sad.library.python.builtins.iteration import folded
from s2sad.primitives import functions as f
from s2sad.primitives import special
from s2sad.primitives.elementwise import Elementwise

_Test = Callable[[Value], Value]
_LARGEST_EXPONENT, _LARGEST_HYPERBOLIC = 709.782712893384, 710.4758600739439


def _real(value: Any) -> Value:
    if not v.is_numeric(value):
        fail(TypeError("must be real number"))
    if trace().on_device and b.as_value(value).type == scalar(np.float32):
        return b.as_value(value)
    return b.as_value(arithmetic.python_number(value, FLOAT))


def _applied(
    prim: Elementwise, *args: Any, undefined: _Test | None = None, too_large: _Test | None = None
) -> Any:
    operands = [_real(arg) for arg in args]
    with b.one_step():
        if undefined:
            require(~undefined(operands[0]), ValueError, "math domain error", native=prim.name)
        if too_large:
            fits = ~too_large(operands[0]) | f.isinf(operands[0])
            require(fits, OverflowError, "math range error", native=prim.name)
        return v.known(prim(*operands))


def _define(original: Any, lower: Callable[..., Any]) -> None:
    @implements(original)
    @native
    def function(*args: Any) -> Any:
        return computed(original, *args) if v.is_static(args) else lower(*args)


def _not_positive(x: Value) -> Value:
    return x <= 0


def _log(x: Any, *base: Any) -> Any:
    natural = _applied(f.log, x, undefined=_not_positive)
    return arithmetic.binary("truediv", natural, _log(*base)) if base else natural


def _pow(base: Any, exponent: Any) -> Any:
    x, y = _real(base), _real(exponent)
    require(~((x < 0) & f.floor(y).ne(y) | x.eq(0) & (y < 0)), ValueError, "math domain error")
    return arithmetic.binary("pow", v.known(x), v.known(y))


def _fmod(dividend: Any, divisor: Any) -> Any:
    require(_real(divisor).ne(0) & ~f.isinf(_real(dividend)), ValueError, "math domain error")
    return _applied(f.fmod, dividend, divisor)


def _whole(prim: Elementwise, x: Any) -> Any:
    is_float = b.as_value(x).type.kind == "f"
    return arithmetic.python_number(_applied(prim, x) if is_float else x, INT)


def _hypot(*legs: Any) -> Any:
    first = _applied(f.absolute, legs[0])
    return functools.reduce(functools.partial(_applied, f.hypot), legs[1:], first)


@implements(math.prod)
@native
def _product(iterable: Any, *, start: Any = 1) -> Any:
    return folded("mul", iterable, start)


@implements(math.isclose)
@native
def _isclose(first: Any, second: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    p, q = _real(first), _real(second)
    allowed = f.maximum(_real(rel_tol) * f.maximum(f.absolute(p), f.absolute(q)), _real(abs_tol))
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
    _define(_original, functools.partial(_applied, _prim, **_limits))
_define(math.floor, functools.partial(_whole, f.floor))
_define(math.ceil, functools.partial(_whole, f.ceil))
_define(math.trunc, functools.partial(_whole, f.trunc))
_define(math.log, _log)
_define(math.pow, _pow)
_define(math.fmod, _fmod)
_define(math.hypot, _hypot)
_define(math.degrees, lambda x: _real(x) * (180.0 / math.pi))
_define(math.radians, lambda x: _real(x) * (math.pi / 180.0))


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
    def gamma(x: Any, /) -> Any:
        if v.is_static(x):
            return computed(original, x)
        number = _real(x)
        result = _applied(prim, number, undefined=undefined)
        require(~f.isinf(result) | f.isinf(number), OverflowError, "math range error")
        return result


def _is_pole(x: Value) -> Value:
    return (x <= 0) & f.floor(x).eq(x)


_define_gamma(math.gamma, special.gamma, _is_pole)
_define_gamma(math.lgamma, special.gammaln, lambda x: _is_pole(x) & f.isfinite(x))
