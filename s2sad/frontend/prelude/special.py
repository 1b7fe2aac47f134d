"""`scipy.special`, and the gamma functions of `math`."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend import arithmetic, outside
from s2sad.frontend import values as v
from s2sad.frontend.prelude import core_math
from s2sad.frontend.prelude.support import primitive, static
from s2sad.frontend.registry import implements, native
from s2sad.frontend.state import computed, fail, require
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value
from s2sad.primitives import effects, special
from s2sad.primitives import functions as f


def _result_type(function: Any, operands: list[Value]) -> types.Type:
    """SciPy's promotion differs from one function to the next, so the function is asked."""
    samples = [
        x.type.dtype.type(1).item() if x.type.weak else np.ones(1, x.type.dtype) for x in operands
    ]
    with np.errstate(all="ignore"):
        return types.scalar(computed(function, *samples).dtype)


@native
def _evaluated(name: str, *args: Any) -> Any:
    prim, function = special.BY_NAME[name], getattr(sys.modules["scipy.special"], name)
    operands = [arithmetic.operand(arg) for arg in args]
    element = _result_type(function, operands)
    if v.is_static(args):
        return computed(function, *args)
    if element.kind == "c":
        return outside.call(function, args)
    for position, (operand, rule) in enumerate(zip(operands, prim.rules, strict=False), 1):
        if rule is None and operand.type.is_inexact:
            refusal = UnsupportedError(
                f"`{name}` has no derivative in argument {position} that s2sad knows",
                b.cursor.loc,
                "pass stop_gradient(...) if it should count as a constant",
            )
            effects.keep_constant(operand, refusal=refusal)
    return arithmetic.elementwise(prim, *(b.convert(x, element) for x in operands))


def _define(name: str) -> None:
    count = max(len(special.BY_NAME[name].rules), 1)

    @implements(f"scipy.special.{name}")
    @native
    def function(*args: Any) -> Any:
        if len(args) not in (count, count + 1):
            fail(TypeError(f"{name}() takes {count} arguments"))
        result = _evaluated(name, *args[:count])
        return arithmetic.write_result(args[count], result) if args[count:] else result


for _name in special.BY_NAME:
    if _name != "zeta":
        _define(_name)


@implements("scipy.special.zeta")
@native
def zeta(x: Any, q: Any = None) -> Any:
    if q is not None:
        return _evaluated("zeta", x, q)
    riemann = sys.modules["scipy.special"].zeta
    return computed(riemann, x) if v.is_static(x) else outside.call(riemann, [x])


@implements("scipy.special.polygamma")
def polygamma(n: Any, x: Any) -> Any:
    n, x = np.asarray(n), np.asarray(x)
    higher = (-1.0) ** (n + 1) * _evaluated("gamma", n + 1.0) * _evaluated("zeta", n + 1, x)
    return np.where(n == 0, _evaluated("psi", x), higher)


@implements("scipy.special.multigammaln")
def multigammaln(a: Any, d: Any) -> Any:
    a = np.asarray(a)
    if d != math.floor(d):
        raise ValueError("d should be a positive integer (dimension)")
    if np.sum(a <= 0.5 * (d - 1)) > 0:
        raise ValueError("condition a > 0.5 * (d - 1) not met")
    shifted = a[..., None] - (0.5 * np.arange(d)).astype(np.result_type(a, 0.5))
    return np.sum(_evaluated("gammaln", shifted), -1) + d * (d - 1) * 0.25 * np.log(np.pi)


@implements("scipy.special.softplus")
def softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


def _peak(x: Any, axis: Any, initial: Any = None) -> Any:
    """What to subtract before exponentiating. It cancels, so it needs no derivative."""
    return primitive(
        effects.stop_gradient, np.max(x, axis, keepdims=True, initial=initial), only=None
    )


def _finite(peak: Any) -> Any:
    return np.where(np.isfinite(peak), peak, 0)


@native
def _weighted(weights: Any, terms: Any) -> Any:
    return arithmetic.elementwise(f.chain, weights, terms)


@implements("scipy.special.logsumexp")
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    a = np.asarray(a)
    if b is not None:
        b = b if np.isscalar(b) else np.asarray(b)
    a = np.asarray(a, np.result_type(a, 1.0 if b is None else b, 1.0))
    a = a if a.ndim else a[None]
    counted = a.real if b is None else np.where(b == 0, -np.inf, a.real)
    peak = _finite(_peak(counted, axis, -np.inf))
    terms = np.exp(a - peak)
    total = np.sum(terms if b is None else _weighted(b, terms), axis, keepdims=keepdims)
    peak = np.sum(peak, axis, keepdims=keepdims)
    if static(return_sign):
        return np.log(np.abs(total)) + peak, np.sign(total)
    return np.log(total) + peak


@implements("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    terms = np.exp(x - _peak(x, axis))
    return terms / np.sum(terms, axis, keepdims=True)


@implements("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    shifted = x - _finite(_peak(x, axis))
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


def _raising(original: Any, prim: Any, undefined: core_math.Test) -> None:
    @implements(original)
    @native
    def function(x: Any, /) -> Any:
        if v.is_static(x):
            return computed(original, x)
        number = core_math.real(x)
        with b.one_step():
            require(~undefined(number), ValueError, "math domain error", native=prim.name)
            result = prim(number)
        require(~f.isinf(result) | f.isinf(number), OverflowError, "math range error")
        return result


def _is_pole(x: Value) -> Value:
    return (x <= 0) & f.floor(x).eq(x)


_raising(math.gamma, special.gamma, _is_pole)
_raising(math.lgamma, special.gammaln, lambda x: _is_pole(x) & f.isfinite(x))
