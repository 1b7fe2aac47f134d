"""The `cmath` module, which works on Python's complex numbers and raises where NumPy does not."""

import cmath
import math
from collections.abc import Callable
from typing import Any

from s2sad.frontend.arrays import python_numbers
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail, require
from s2sad.frontend.core.registry import implements, native
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.ir.types import COMPLEX
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise

_DOMAIN, _RANGE = "math domain error", "math range error"


@native
def _complex(cx: Context, value: Any) -> Any:
    if not v.is_numeric(value):
        fail(TypeError("must be real number"))
    return python_numbers.converted(cx, value, COMPLEX)


def _function(prim: Elementwise, pole: bool = False) -> Callable[..., Any]:
    """With `pole`, an infinite result is an error of the domain, and not of the range."""

    @native
    def function(cx: Context, z: Any, /) -> Any:
        number = b.as_value(_complex.run(cx, z))
        if v.is_static(z):
            return computed(getattr(cmath, prim.name.replace("arc", "a")), z)
        result: Value = prim(number)
        if result.type.kind == "c":
            require(~f.isnan(result) | f.isnan(number), ValueError, _DOMAIN)
            error = (ValueError, _DOMAIN) if pole else (OverflowError, _RANGE)
            require(~f.isinf(result) | ~f.isfinite(number), *error)
        return v.known(result)

    return function


for _prim in (
    *(f.exp, f.sqrt, f.sin, f.cos, f.tan, f.sinh, f.cosh, f.tanh),
    *(f.arcsin, f.arccos, f.arcsinh, f.arccosh, f.isnan, f.isinf, f.isfinite),
):
    implements(getattr(cmath, _prim.name.replace("arc", "a")))(_function(_prim))
for _original, _prim in ((cmath.log10, f.log10), (cmath.atan, f.arctan), (cmath.atanh, f.arctanh)):
    implements(_original)(_function(_prim, pole=True))
_natural_log = _function(f.log, pole=True)


@implements(cmath.log)
def log(z: Any, base: Any = None, /) -> Any:
    if base is None:
        return _natural_log(z)
    if base == 1:
        raise ValueError(_DOMAIN)
    return _natural_log(z) / _natural_log(base)


@implements(cmath.phase)
def phase(z: Any, /) -> Any:
    z = _complex(z)
    return math.atan2(z.imag, z.real)


@implements(cmath.polar)
def polar(z: Any, /) -> Any:
    return abs(_complex(z)), phase(z)


@implements(cmath.rect)
def rect(r: Any, phi: Any, /) -> Any:
    r, phi = float(r), float(phi)
    if math.isfinite(phi):
        sine = math.sin(phi)
        return complex(r * math.cos(phi), r * sine if math.isfinite(r) or sine != 0 else sine)
    if math.isinf(phi) and abs(r) > 0:
        raise ValueError(_DOMAIN)
    return 0j if r == 0 else complex(abs(r) if math.isinf(r) else math.nan, math.nan)


@implements(cmath.isclose)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = _complex(a), _complex(b)
    if not (cmath.isfinite(a) and cmath.isfinite(b)):
        return a == b
    return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
