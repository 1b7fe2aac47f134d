"""Mathematical functions of each entry that are not primitives: `clip`, `round`, `sinc`..."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements, method
from s2sad.library.intrinsics import fixed, primitive
from s2sad.library.numpy._arguments import converted, inexact, numeric, pick
from s2sad.primitives import routines

# Below this, the derivatives of sin(y) / y lose digits to cancellation, and its series does not.
_SINC_SERIES_LIMIT = 0.5


def _delivered(results: Any, out: Any) -> Any:
    """The two results of a ufunc, stored in those of `out` that are given."""
    if out is None:
        return results
    return np.positive(results[0], out=out[0]), np.positive(results[1], out=out[1])


def _in_float_loop(x: Any) -> Any:
    x = numeric(x)
    return converted(x, np.promote_types(x.dtype, np.float16))


@implements(np.divmod)
def quotient_and_remainder(x1: Any, x2: Any, /, *, out: Any = None) -> Any:
    return _delivered((np.floor_divide(x1, x2), np.remainder(x1, x2)), out)


@implements(np.modf)
def modf(x: Any, /, *, out: Any = None) -> Any:
    x = _in_float_loop(x)
    whole = np.trunc(x)
    fraction = pick(np.isinf(x), 0, x - whole)
    fraction = pick(np.signbit(x) & (fixed(fraction) == 0), fraction * -1, fraction)
    return _delivered((fraction, whole), out)


@implements(np.frexp)
def frexp(x: Any, /, *, out: Any = None) -> Any:
    x = _in_float_loop(x)
    exponents = primitive(routines.binary_exponents, np.ravel(x)).reshape(x.shape)[()]
    return _delivered((np.ldexp(x, -exponents), exponents), out)


@implements(np.sinc)
def sinc(x: Any) -> Any:
    y = np.pi * inexact(x)
    is_small = np.abs(y) < _SINC_SERIES_LIMIT
    z, far = np.square(pick(is_small, y, 0)), pick(is_small, 1, y)
    rest = 1 - z / 110 * (1 - z / 156 * (1 - z / 210))
    series = 1 - z / 6 * (1 - z / 20 * (1 - z / 42 * (1 - z / 72 * rest)))
    return pick(is_small, series, np.sin(far) / far)


@method(np.ndarray, "round")
@implements(np.round, np.around)
def rounded(a: Any, decimals: Any = 0) -> Any:
    a = numeric(a)
    if a.dtype.kind == "c":
        return rounded(a.real, decimals) + 1j * rounded(a.imag, decimals)
    if a.dtype.kind == "b":
        return np.rint(a)
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return converted(np.rint(a / scale) * scale, a.dtype)
    return np.rint(a * scale) / scale if a.dtype.kind == "f" else np.positive(a)


@implements(np.fix)
def fix(x: Any) -> Any:
    return np.trunc(x)


def _within_dtype(bound: Any, dtype: Any, inwards: Any, limit: str) -> Any:
    """A Python integer may bound an array whose dtype cannot hold it."""
    if dtype.kind in "iu" and dtype.itemsize < 8 and type(bound) is int:
        return inwards(bound, getattr(np.iinfo(dtype), limit))
    return bound


def _clipped(a: Any, low: Any, high: Any) -> Any:
    a = numeric(a)
    low, high = _within_dtype(low, a.dtype, max, "min"), _within_dtype(high, a.dtype, min, "max")
    if high is None:
        return np.positive(a) if low is None else np.maximum(a, low)
    return np.minimum(a if low is None else np.maximum(a, low), high)


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    if (min is not None or max is not None) and (a_min is not None or a_max is not None):
        raise ValueError("give the bounds as a_min and a_max or as min and max, not as both")
    return clip_method(a, a_min if min is None else min, a_max if max is None else max, out)


@method(np.ndarray, "clip")
def clip_method(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    clipped = _clipped(a, min, max)
    return clipped if out is None else np.positive(clipped, out=out)


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    a = numeric(x)
    if a.dtype.kind == "c":
        real, imag = [nan_to_num(part, True, nan, posinf, neginf) for part in (a.real, a.imag)]
        cleaned = pick(np.isfinite(a), a, real + 1j * imag)
    elif a.dtype.kind == "f":
        largest = np.finfo(a.dtype).max
        high = largest if posinf is None else converted(posinf, a.dtype)
        low = -largest if neginf is None else converted(neginf, a.dtype)
        cleaned = pick(np.isnan(a), converted(nan, a.dtype), a)
        cleaned = pick(a == -np.inf, low, pick(a == np.inf, high, cleaned))
    else:
        cleaned = a.copy()
    if copy or not isinstance(x, np.ndarray):
        return cleaned
    x[...] = cleaned
    return x[()]


@implements(np.angle)
def angle(z: Any, deg: Any = False) -> Any:
    z = numeric(z)
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if deg else radians


@method(np.ndarray, "conj", "conjugate")
def conjugate(a: Any) -> Any:
    return np.conjugate(a) if np.iscomplexobj(a) else a
