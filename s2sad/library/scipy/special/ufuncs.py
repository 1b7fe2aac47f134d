"""The functions that are rows of `primitives.special`."""

import math
import sys
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.arrays.elementwise import write_result
from s2sad.frontend.arrays.operands import operand
from s2sad.frontend.core import host
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail
from s2sad.frontend.core.registry import implements, native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Op, Value, Var
from s2sad.library.intrinsics import elementwise, fixed
from s2sad.library.scipy._varied import when_varied
from s2sad.primitives import effects, special, special_bessel, special_integrals, special_tails
from s2sad.primitives.elementwise import Elementwise

_TABLES = (special_bessel, special_integrals, special_tails)  # which add their rows on import


def result_type(function: Any, operands: list[Value]) -> types.Type:
    """SciPy's promotion differs from one function to the next, so the function is asked."""
    samples = [
        x.type.dtype.type(1).item() if x.type.weak else np.ones(1, x.type.dtype) for x in operands
    ]
    with np.errstate(all="ignore"):
        return types.scalar(np.asarray(computed(function, *samples)).dtype)


def _applied(cx: Context, name: str, rows: list[Any], args: Any) -> Any:
    """There is a row for each result."""
    function = getattr(sys.modules["scipy.special"], name)
    operands = [operand(cx, arg) for arg in args]
    element = result_type(function, operands)
    if v.is_static(args):
        return computed(function, *args)
    if element.kind == "c" and rows[0] not in special.HOLOMORPHIC:
        return host.call(cx, function, args)
    for position, (value, rule) in enumerate(zip(operands, rows[0].rules, strict=False), 1):
        if rule is None and value.type.is_inexact:
            refusal = UnsupportedError(
                f"`{name}` has no derivative in argument {position} that s2sad knows",
                b.cursor.loc,
                "pass stop_gradient(...) if it should count as a constant",
            )
            effects.keep_constant(value, refusal=refusal)
    dtypes = rows[0].dtypes(Op(rows[0], [Var(element) for _ in operands]))
    typed = [b.convert(x, types.scalar(of)) for x, of in zip(operands, dtypes, strict=False)]
    results = tuple(elementwise.run(cx, row, *typed) for row in rows)
    return results if len(results) > 1 else results[0]


@native
def _evaluated(cx: Context, name: str, *args: Any) -> Any:
    return _applied(cx, name, [special.BY_NAME[name]], args)


def _define(name: str, *rows: Elementwise) -> None:
    count = max(len(rows[0].rules), 1)

    @implements(f"scipy.special.{name}")
    @native
    def function(cx: Context, *args: Any) -> Any:
        if len(args) > count and len(rows) > 1:
            return host.call(cx, getattr(sys.modules["scipy.special"], name), args)
        if len(args) not in (count, count + 1):
            fail(TypeError(f"{name}() takes {count} arguments"))
        result = _applied(cx, name, list(rows), args[:count])
        return write_result(cx, args[count], result) if args[count:] else result


for _name, _row in special.BY_NAME.items():
    if _name not in ("zeta", "rgamma", "binom", "poch"):
        _define(_name, _row)
for _name, _rows in special_integrals.OUTPUTS.items():
    if _name != "ellipj":
        _define(_name, *_rows)


@when_varied("special.lambertw")
def lambertw(z: Any, k: Any = 0, tol: Any = 1e-8) -> Any:
    operands = np.asarray(z, np.complex128), np.asarray(k, np.int64), fixed(np.float64(tol))
    found = elementwise(special_integrals.lambertw, *operands)
    return (
        found.astype(np.complex64) if np.asarray(z).dtype in (np.float32, np.complex64) else found
    )


@implements("scipy.special.zeta")
@native
def zeta(cx: Context, x: Any, q: Any = None) -> Any:
    if q is not None:
        return _evaluated.run(cx, "zeta", x, q)
    riemann = sys.modules["scipy.special"].zeta
    return computed(riemann, x) if v.is_static(x) else host.call(cx, riemann, [x])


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
