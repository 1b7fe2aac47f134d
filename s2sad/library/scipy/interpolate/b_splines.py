"""`BSpline`, the splines that interpolate, and FITPACK's interfaces to them."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.library.intrinsics import fixed, refuse, static
from s2sad.library.numpy._arguments import converted, one_axis, pick
from s2sad.library.numpy._optional import when_needed
from s2sad.library.scipy._models import is_a, made, models, opened
from s2sad.library.scipy._sampling import b_splines, spread, tensor_sum
from s2sad.library.scipy.interpolate._conventions import (
    continuation,
    definite_integral,
    doubles,
    evaluated,
    interval,
    samples,
)
from s2sad.library.scipy.linalg.structured import banded_solution

_OUTSIDE = ("extrapolate", "zeros", "raise", "const")
_ALIASES = {"clamped": ((1, 0.0),), "natural": ((2, 0.0),)}


def taps(t: Any, k: Any, x: Any, nu: Any = 0) -> Any:
    """The position and the weight of each coefficient that counts at `x`."""
    k, nu = static(k, "the degree of a spline"), static(nu, "the order of a derivative")
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")
    knot = interval(t, x, k)
    basis = b_splines([t[knot + j] for j in tuple(range(1 - k, k + 1))], x, nu)
    return [(knot - k + j, weight) for j, weight in enumerate(basis)]


def clamped(x: Any, t: Any, k: Any) -> Any:
    """Unlike `np.clip`, it keeps the whole slope at an end."""
    x, first, last = converted(x, np.float64), t[k], t[len(t) - k - 1]
    return pick(fixed(x) < fixed(first), first, pick(fixed(x) > fixed(last), last, x))


def _padded(c: Any, length: Any) -> Any:
    whole = np.zeros((length, *c.shape[1:]), c.dtype)
    whole[: min(len(c), length)] = c[:length]
    return whole


def _differentiated(tck: Any, nu: Any) -> Any:
    """A negative `nu` integrates. The coefficients are as many as the knots, as in FITPACK."""
    t, k, nu = tck[0], static(tck[2]), static(nu, "the order of a derivative")
    c = _padded(tck[1], len(t))
    if nu > k:
        raise ValueError("Order of derivative must be <= order of spline")
    for _ in (None,) * abs(nu):
        n = len(t) - k - 1
        if nu > 0:
            spans = spread(t[k + 1 : n + k] - t[1:n], c.ndim - 1)
            if np.any(fixed(spans) == 0):
                raise ValueError("The spline has internal repeated knots and is not differentiable")
            t, c, k = t[1:-1], _padded(k * (c[1:n] - c[: n - 1]) / spans, len(t) - 2), k - 1
        else:
            areas = np.zeros((len(t) + 2, *c.shape[1:]), c.dtype)
            areas[1 : n + 1] = c[:n] * spread(t[k + 1 :] - t[:n], c.ndim - 1) / (k + 1)
            t, c, k = np.concatenate((t[:1], t, t[-1:])), np.cumsum(areas, 0), k + 1
    return t, c, k


def _spline(tck: Any, extrapolate: Any = True, axis: Any = 0) -> Any:
    t, c, k = tck
    return made("interpolate.BSpline", t=t, c=c, k=k, extrapolate=extrapolate, axis=axis)


@models("interpolate.BSpline")
class _BSpline:
    maker = "construct_fast"

    @staticmethod
    def fields_of(real: Any) -> Any:
        arrays = {"t": real.t, "c": real.c}
        return arrays | {"k": real.k, "extrapolate": real.extrapolate, "axis": real.axis}

    @property
    def tck(self: Any) -> Any:
        return self.t, self.c, self.k

    def __call__(self: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
        (t, c, k), mode = self.tck, continuation(extrapolate, self.extrapolate)
        ends = t[k], t[len(t) - k - 1]
        axis = static(self.axis)
        return evaluated(lambda x: tensor_sum(c, [taps(t, k, x, nu)]), x, *ends, mode, axis)

    def derivative(self: Any, nu: Any = 1) -> Any:
        return _spline(_differentiated(self.tck, nu), self.extrapolate, self.axis)

    def antiderivative(self: Any, nu: Any = 1) -> Any:
        mode = continuation(None, self.extrapolate) is True
        return _spline(_differentiated(self.tck, -nu), mode, self.axis)

    def integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Any:
        (t, _, k), mode = self.tck, continuation(extrapolate, self.extrapolate)
        if not mode:
            a, b, mode = clamped(a, t, k), clamped(b, t, k), True
        return definite_integral(self.antiderivative(), a, b, t[k], t[len(t) - k - 1], mode)


@when_needed("interpolate.BSpline")
def b_spline(t: Any, c: Any, k: Any, extrapolate: Any = True, axis: Any = 0) -> Any:
    t, k, axis = doubles(t), static(k, "the degree of a spline"), one_axis(axis, np.ndim(c))
    c = doubles(np.moveaxis(np.asarray(c), axis, 0) if axis else c)
    if t.ndim != 1 or k < 0 or len(t) < 2 * k + 2 or len(c) < len(t) - k - 1:
        raise ValueError("Knots, coefficients and degree are inconsistent.")
    if np.any(t[1:] < t[:-1]) or not np.all(np.isfinite(t)) or t[k] >= t[len(t) - k - 1]:
        raise ValueError("Knots must be finite and in order, and must span an interval.")
    return _spline((t, c, k), continuation(extrapolate, False), axis)


def _conditions(given: Any) -> Any:
    if isinstance(given, str) and given not in _ALIASES:
        raise ValueError("Unknown boundary condition")
    return () if given is None else _ALIASES[given] if isinstance(given, str) else tuple(given)


def fitted(x: Any, y: Any, k: int, t: Any = None, first: Any = (), last: Any = ()) -> Any:
    """The knots and coefficients of the spline through `y`, with derivatives at its ends."""
    if len(x) + len(first) + len(last) <= k:
        raise ValueError("there are too few points for a spline of this degree")
    if t is None:
        inner = x[1:-1]
        if not (first or last):  # the points next to the ends are not knots
            inner = (x if k % 2 else (x[1:] + x[:-1]) / 2)[(k + 1) // 2 : len(x) - k // 2 - 1]
        t = np.concatenate((np.full(k + 1, x[0]), inner, np.full(k + 1, x[-1])))
        if k < 2 and not (first or last):
            return (t if k else np.append(x, x[-1])), y
    n = len(t) - k - 1
    if n != len(x) + len(first) + len(last):
        raise ValueError("The number of derivatives at boundaries does not match")
    bands, sides = np.zeros((2 * k + 1, n)), np.empty((n, *y.shape[1:]), y.dtype)
    equations: Any = [(np.arange(len(x)) + len(first), x, 0, y)]
    for start, point, own in ((0, x[0], first), (n - len(last), x[-1], last)):
        equations += [(start + j, point, nu, value) for j, (nu, value) in enumerate(own)]
    for rows, points, nu, values in equations:
        sides[rows] = values
        pairs = taps(t, k, points, nu)
        if np.any((pairs[0][0] > rows) | (pairs[-1][0] < rows)):
            raise LinAlgError("Colocation matrix is singular.")
        for column, weight in pairs:
            bands[k + rows - column, column] = weight
    return t, banded_solution(bands, k, sides)


@when_needed("interpolate.make_interp_spline")
def make_interp_spline(
    x: Any,
    y: Any,
    k: Any = 3,
    t: Any = None,
    bc_type: Any = None,
    axis: Any = 0,
    check_finite: Any = True,
) -> Any:
    (x, y, axis), k = samples(x, y, axis, check_finite), static(k, "the degree of a spline")
    if bc_type is None or isinstance(bc_type, str):
        if bc_type == "periodic":
            refuse("`bc_type='periodic'` is not supported here", "use CubicSpline")
        bc_type = (None if bc_type == "not-a-knot" else bc_type,) * 2
    first, last = _conditions(bc_type[0]), _conditions(bc_type[1])
    if k < 0 or (k == 0 and t is not None) or (k < 2 and t is None and (first or last)):
        raise ValueError("this degree does not go with these knots and conditions")
    if t is not None:
        t = doubles(t)
        if len(t) <= len(x) + k or np.any(t[1:] < t[:-1]) or x[0] < t[k] or x[-1] > t[-k]:
            raise ValueError("the knots must be in order, and must cover the points")
    return _spline((*fitted(x, y, k, t, first, last), k), True, axis)


@when_needed("interpolate.splrep")
def splrep(x: Any, y: Any, *, k: Any = 3, s: Any = None) -> Any:
    if s is not None and static(s, "`s`") != 0:
        refuse("a smoothing spline has no derivative by its data here", "use s=0")
    (x, y, _), k = samples(x, y, 0, False), static(k, "the degree of a spline")
    if y.ndim != 1 or not 1 <= k <= 5 or len(x) <= k:
        raise TypeError("expected vectors of more than k points, and a k from 1 to 5")
    t, c = fitted(x, y, k)
    return t, _padded(c, len(t)), k


def _unpacked(tck: Any) -> Any:
    t, c, k = opened(tck).tck if is_a(tck, "interpolate.BSpline") else tck
    if np.ndim(c) != 1:
        refuse("a parametric spline is not supported here", "use BSpline")
    return converted(t, np.float64), converted(c, np.float64), static(k, "the degree of a spline")


def _outside(ext: Any) -> Any:
    if static(ext, "`ext`") not in (0, 1, 2, 3, *_OUTSIDE):
        raise ValueError("Unknown extrapolation mode")
    return _OUTSIDE.index(ext) if isinstance(ext, str) else static(ext)


@when_needed("interpolate.splev")
def splev(x: Any, tck: Any, der: Any = 0, ext: Any = 0) -> Any:
    (t, c, k), x, ext = _unpacked(tck), converted(x, np.float64), _outside(ext)
    if not 0 <= der <= k:
        raise ValueError("0 <= der <= k must hold")
    is_outside = (fixed(x) < fixed(t[k])) | (fixed(x) > fixed(t[len(t) - k - 1]))
    if ext == 2 and np.any(is_outside):
        raise ValueError("Found x value not in the domain")
    is_held = ext == 3 and not static(der)  # FITPACK's derivatives extrapolate all the same
    y = tensor_sum(c, [taps(t, k, clamped(x, t, k) if is_held else x, der)])
    return np.where(is_outside, 0.0, y) if ext == 1 else np.asarray(y)


@when_needed("interpolate.splint")
def splint(a: Any, b: Any, tck: Any) -> Any:
    return float(_spline(_unpacked(tck)).integrate(a, b, False))


@models(*(f"interpolate.{kind}UnivariateSpline" for kind in ("", "Interpolated", "LSQ")))
class _Univariate:
    maker = "_from_tck"

    @staticmethod
    def fields_of(real: Any) -> Any:
        return {"tck_": real._eval_args, "ext": real.ext}

    def __call__(self: Any, x: Any, nu: Any = 0, ext: Any = None) -> Any:
        return splev(x, self.tck_, nu, self.ext if ext is None else ext)

    def derivative(self: Any, n: Any = 1) -> Any:
        ext = 1 if static(self.ext) == 3 else self.ext
        return made("interpolate.UnivariateSpline", tck_=_differentiated(self.tck_, n), ext=ext)

    def antiderivative(self: Any, n: Any = 1) -> Any:
        tck = _differentiated(self.tck_, -n)
        return made("interpolate.UnivariateSpline", tck_=tck, ext=self.ext)

    def integral(self: Any, a: Any, b: Any) -> Any:
        return splint(a, b, self.tck_)


@when_needed("interpolate.InterpolatedUnivariateSpline")
def interpolated_spline(x: Any, y: Any, *, k: Any = 3, ext: Any = 0) -> Any:
    tck = splrep(x, y, k=k)
    return made("interpolate.InterpolatedUnivariateSpline", tck_=tck, ext=_outside(ext))


@when_needed("interpolate.UnivariateSpline")
def univariate_spline(x: Any, y: Any, *, k: Any = 3, s: Any = None, ext: Any = 0) -> Any:
    tck = splrep(x, y, k=k, s=1 if s is None else s)  # by default it smooths
    return made("interpolate.InterpolatedUnivariateSpline", tck_=tck, ext=_outside(ext))
