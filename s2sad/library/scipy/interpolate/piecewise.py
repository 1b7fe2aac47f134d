"""`PPoly`, and the cubics that are built on it."""

import math
from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, static
from s2sad.library.numpy._arguments import one_axis
from s2sad.library.numpy._optional import when_needed
from s2sad.library.scipy._models import made, models
from s2sad.library.scipy._sampling import spread
from s2sad.library.scipy.interpolate._conventions import (
    continuation,
    definite_integral,
    doubles,
    evaluated,
    interval,
    samples,
)
from s2sad.library.scipy.linalg.structured import banded_solution

_CUBICS = ("CubicHermiteSpline", "CubicSpline", "PchipInterpolator", "Akima1DInterpolator")
_END_CONDITIONS = {"clamped": (1, 0.0), "natural": (2, 0.0), "not-a-knot": (3, 0.0)}


def _powers(c: Any, nu: int = 0) -> Any:
    """For each row of coefficients that a derivative keeps: its position, and its factor."""
    degree = static(len(c), "the degree of this polynomial") - 1
    return [(k, math.perm(degree - k, nu)) for k in tuple(range(degree + 1 - nu))]


@models("interpolate.PPoly", *(f"interpolate.{name}" for name in _CUBICS))
class _Piecewise:
    maker = "construct_fast"

    @staticmethod
    def fields_of(real: Any) -> Any:
        return {"c": real.c, "x": real.x, "extrapolate": real.extrapolate, "axis": real.axis}

    def __call__(self: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
        c, knots, nu = self.c, self.x, static(nu, "the order of a derivative")
        if nu < 0:
            raise ValueError("Order of derivative cannot be negative")

        def formula(x: Any) -> Any:
            piece = interval(knots, x) if knots[0] <= knots[-1] else interval(-knots, -x)
            offset = spread(x - knots[piece], c.ndim - 2)
            terms = [factor * c[k][piece] for k, factor in _powers(c, nu)]
            total = terms[0] if terms else 0 * c[0][piece]
            for term in terms[1:]:
                total = total * offset + term
            return total

        mode = continuation(extrapolate, self.extrapolate)
        return evaluated(formula, x, knots[0], knots[-1], mode, static(self.axis))

    def derivative(self: Any, nu: Any = 1) -> Any:
        if (nu := static(nu, "the order of a derivative")) < 0:
            return self.antiderivative(-nu)
        rows = [factor * self.c[k] for k, factor in _powers(self.c, nu)]
        c = np.stack(rows or [np.zeros_like(self.c[0])])
        return made(self, c=c, x=self.x, extrapolate=self.extrapolate, axis=self.axis)

    def antiderivative(self: Any, nu: Any = 1) -> Any:
        if (nu := static(nu, "the order of an integral")) <= 0:
            return self.derivative(-nu)
        rows = [self.c[k] for k, _ in _powers(self.c)]
        widths = spread(np.diff(self.x), self.c.ndim - 2)
        for _ in (None,) * nu:
            rows, rise = [row / (len(rows) - k) for k, row in enumerate(rows)], 0.0
            for row in rows:
                rise = (rise + row) * widths
            start = np.zeros_like(rows[0])
            start[1:] = np.cumsum(rise, 0)[:-1]
            rows.append(start)
        mode = continuation(None, self.extrapolate) is True
        return made(self, c=np.stack(rows), x=self.x, extrapolate=mode, axis=self.axis)

    def integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Any:
        mode = continuation(extrapolate, self.extrapolate)
        return definite_integral(self.antiderivative(), a, b, self.x[0], self.x[-1], mode)


@when_needed("interpolate.PPoly")
def ppoly(c: Any, x: Any, extrapolate: Any = None, axis: Any = 0) -> Any:
    c, x = np.asarray(c), doubles(x)
    if c.ndim < 2 or x.ndim != 1 or static(axis) < 0:
        raise ValueError("expected a table of coefficients, a vector of breakpoints and an axis")
    axis = one_axis(axis, c.ndim - 1)
    c = doubles(np.moveaxis(c, (axis, axis + 1), (0, 1)) if axis else c)
    if len(x) < 2 or len(c) == 0 or c.shape[1] != len(x) - 1:
        raise ValueError("number of coefficients != len(x)-1")
    if not (np.all(x[1:] >= x[:-1]) or np.all(x[1:] <= x[:-1])):
        raise ValueError("`x` must be strictly increasing or decreasing.")
    return made(
        "interpolate.PPoly", c=c, x=x, extrapolate=continuation(extrapolate, True), axis=axis
    )


def _hermite(name: str, slopes_of: Any, x: Any, y: Any, axis: Any, extrapolate: Any) -> Any:
    """`slopes_of(widths, secants)` gives the slope at each knot."""
    x, y, axis = samples(x, y, axis)
    if len(x) < 2:
        raise ValueError("`x` must contain at least 2 elements.")
    widths = spread(x[1:] - x[:-1], y.ndim - 1)
    secants = (y[1:] - y[:-1]) / widths
    slopes = slopes_of(widths, secants)
    before, after = slopes[:-1] - secants, slopes[1:] - secants
    c = np.stack(
        ((before + after) / widths**2, -(2 * before + after) / widths, slopes[:-1], y[:-1])
    )
    return made(f"interpolate.{name}", c=c, x=x, extrapolate=extrapolate, axis=axis)


@when_needed("interpolate.CubicHermiteSpline")
def hermite_spline(x: Any, y: Any, dydx: Any, axis: Any = 0, extrapolate: Any = None) -> Any:
    if np.shape(y) != np.shape(dydx):
        raise ValueError("The shapes of `y` and `dydx` must be identical.")
    slopes, mode = samples(x, dydx, axis)[1], continuation(extrapolate, True)
    return _hermite("CubicHermiteSpline", lambda *_: slopes, x, y, axis, mode)


def _end_row(condition: Any, h: Any, m: Any, end: int, is_parabola: Any) -> Any:
    """The weights of the slopes at an end and next to it, and what they add up to."""
    order, value = condition
    if order == 1:
        return 1.0, 0.0, value
    if order == 2:
        return 2.0, 1.0, 3 * m[end] + (0.5 if end else -0.5) * value * h[end]
    # The third derivative does not jump at the next knot. With few knots, the degree drops.
    inner = max(len(h) - 2, 0) if end else min(1, len(h) - 1)
    share = h[inner] / (h[end] + h[inner])
    total = (3 - share) * share * m[end] + (1 - share) ** 2 * m[inner]
    if len(h) == 1 or is_parabola:
        return 1.0, float(is_parabola), (1 + is_parabola) * m[end]
    return share, 1.0, total


def _smooth_slopes(h: Any, m: Any, first: Any, last: Any) -> Any:
    """Those that make the second derivative continuous."""
    dtype = np.result_type(m, np.asarray(first[1]), np.asarray(last[1]))
    bands, sides = np.zeros((3, len(h) + 1)), np.empty((len(h) + 1, *m.shape[1:]), dtype)
    sides[1:-1] = 3 * (h[1:] * m[:-1] + h[:-1] * m[1:])
    h = h[(slice(None), *(0,) * (h.ndim - 1))]
    bands[0, 2:], bands[1, 1:-1], bands[2, :-2] = h[:-1], 2 * (h[:-1] + h[1:]), h[1:]
    is_parabola = first[0] == last[0] == 3 and len(h) == 2
    bands[1, 0], bands[0, 1], sides[0] = _end_row(first, h, m, 0, is_parabola)
    bands[1, -1], bands[2, -2], sides[-1] = _end_row(last, h, m, -1, is_parabola)
    return banded_solution(bands, 1, sides)


def _periodic_slopes(h: Any, m: Any) -> Any:
    """They are linear in the slope that the ends share, which makes the ends bend alike."""
    both = np.stack((m, np.zeros_like(m)), -1)
    shared = 1, np.array([0.0, 1.0])
    s = _smooth_slopes(h[..., None], both, shared, shared)
    jump = (3 * both[0] - 2 * s[0] - s[1]) / h[0, ..., None]
    jump = jump + (3 * both[-1] - 2 * s[-1] - s[-2]) / h[-1, ..., None]
    return s[..., 0] - jump[..., 0] / jump[..., 1] * s[..., 1]


def _end_condition(given: Any, shape: Any) -> Any:
    if isinstance(given, str):
        if given not in _END_CONDITIONS:
            raise ValueError("this `bc_type` is not allowed")
        return _END_CONDITIONS[given]
    order, value = given
    if static(order, "the order of a derivative") not in (1, 2) or np.shape(value) != shape:
        raise ValueError("an end takes a first or second derivative, in the shape of one value")
    return static(order), np.asarray(value)


@when_needed("interpolate.CubicSpline")
def cubic_spline(
    x: Any, y: Any, axis: Any = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> Any:
    if isinstance(bc_type, str) and bc_type == "periodic":
        ends = np.moveaxis(fixed(np.asarray(y)), axis, 0)
        if not np.allclose(ends[0], ends[-1], 1e-15, 1e-15):
            raise ValueError("a periodic spline needs the same value at both ends")
        mode = continuation(extrapolate, "periodic")
        return _hermite("CubicSpline", _periodic_slopes, x, y, axis, mode)
    first, last = (bc_type, bc_type) if isinstance(bc_type, str) else bc_type

    def slopes(h: Any, m: Any) -> Any:
        return _smooth_slopes(h, m, *[_end_condition(end, m.shape[1:]) for end in (first, last)])

    return _hermite("CubicSpline", slopes, x, y, axis, continuation(extrapolate, True))


def _real_slopes(m: Any) -> Any:
    if m.dtype.kind == "c":
        raise ValueError("this interpolator takes only real values")
    return np.empty((len(m) + 1, *m.shape[1:]))


def _monotone_slopes(h: Any, m: Any) -> Any:
    """Fritsch and Butland's harmonic means, and three-point formulas that keep the ends' shape."""
    slopes, signs = _real_slopes(m), np.sign(fixed(m))
    agree, weight = signs[:-1] * signs[1:] > 0, (2 * h[1:] + h[:-1]) / (3 * (h[1:] + h[:-1]))
    mean = np.where(agree, weight * m[1:] + (1 - weight) * m[:-1], 1.0)
    # The test for equality has flat data checked as an exact point, where a slope may be hidden.
    slopes[1:-1] = np.where((m[:-1] == 0) | ~agree, 0.0, m[:-1] * (m[1:] / mean))
    for end, inner in ((0, min(1, len(h) - 1)), (-1, max(len(h) - 2, 0))):
        own = m[end] + (m[end] - m[inner]) * h[end] / (h[end] + h[inner])
        overshoots = (signs[end] != signs[inner]) & (fixed(np.abs(own) - 3 * np.abs(m[end])) > 0)
        is_kept = np.sign(fixed(own)) == signs[end]
        slopes[end] = np.where(is_kept, np.where(overshoots, 3 * m[end], own), 0.0)
    return slopes


@when_needed("interpolate.PchipInterpolator")
def pchip(x: Any, y: Any, axis: Any = 0, extrapolate: Any = None) -> Any:
    mode = continuation(extrapolate, True)
    return _hermite("PchipInterpolator", _monotone_slopes, x, y, axis, mode)


@when_needed("interpolate.Akima1DInterpolator")
def akima(x: Any, y: Any, axis: Any = 0, *, method: Any = "akima", extrapolate: Any = None) -> Any:
    if method not in ("akima", "makima"):
        raise NotImplementedError("the method must be 'akima' or 'makima'")

    def slopes(h: Any, secants: Any) -> Any:
        found, count = _real_slopes(secants), len(secants)
        m = np.empty((count + 4, *secants.shape[1:]))
        m[2:-2] = secants
        before, after = secants[0] - secants[min(1, count - 1)], m[-3] - secants[max(count - 2, 0)]
        m[0], m[1], m[-2], m[-1] = (
            m[2] + 2 * before,
            m[2] + before,
            m[-3] + after,
            m[-3] + 2 * after,
        )
        change = np.abs(m[1:] - m[:-1])
        if method == "makima":
            change = change + np.abs(m[1:] + m[:-1]) / 2
        total = change[2:] + change[:-2]
        is_bent = fixed(total) > 1e-9 * np.max(fixed(total), initial=0.0)
        weighed = m[1:-2] + change[:-2] / np.where(is_bent, total, 1.0) * (m[2:-1] - m[1:-2])
        found[...] = np.where((total == 0) | ~is_bent, (m[3:] + m[:-3]) / 2, weighed)
        return found

    return _hermite("Akima1DInterpolator", slopes, x, y, axis, continuation(extrapolate, False))
