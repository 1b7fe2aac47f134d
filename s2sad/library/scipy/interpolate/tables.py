"""Look-up in a table: `interp1d`, and the interpolators on rectangular grids."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, refuse, static
from s2sad.library.numpy._arguments import converted, inexact, one_axis
from s2sad.library.numpy._optional import when_needed
from s2sad.library.scipy._models import made, models, opened
from s2sad.library.scipy._sampling import spread, tensor_sum
from s2sad.library.scipy.interpolate._conventions import doubles, interval, placed, samples
from s2sad.library.scipy.interpolate.b_splines import clamped, fitted, make_interp_spline, taps

_DEGREES = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}
_STEPS = ("nearest", "nearest-up", "previous", "next")
_GRID_DEGREES = {"slinear": 1, "cubic": 3, "quintic": 5}


def _looked_up(kind: str, knots: Any, y: Any, x: Any) -> Any:
    if kind == "linear":
        low = np.clip(np.searchsorted(fixed(knots), fixed(x)) - 1, 0, len(knots) - 2)
        share = (x - knots[low]) / (knots[low + 1] - knots[low])
        return y[low] + spread(share, y.ndim - 1) * (y[low + 1] - y[low])
    knots = fixed(knots)
    side: Any = "right" if kind in ("nearest-up", "previous") else "left"
    edges = knots[1:] if kind == "previous" else knots[:-1]
    if kind.startswith("nearest"):
        edges = knots[1:] / 2.0 + knots[:-1] / 2.0
    return y[np.searchsorted(edges, fixed(x), side)]


@models("interpolate.interp1d")
class _Line:
    maker = None

    @staticmethod
    def fields_of(real: Any) -> Any:
        fields = {"x": real.x, "y": real.y, "kind_": real._kind, "axis": real.axis}
        fields |= {"bounds_error": real.bounds_error, "fill_value": real.fill_value}
        if real._call.__name__ == "_call_nan_spline":
            refuse("this spline has been given a NaN")
        return fields | {"_spline": opened(real._spline) if real._kind == "spline" else None}

    def __call__(self: Any, x: Any) -> Any:
        x, knots, fill, axis = inexact(x), self.x, self.fill_value, static(self.axis)
        y, extrapolates = np.moveaxis(self.y, axis, 0), isinstance(fill, str)
        is_double = y.dtype == np.float64 and knots.dtype in (np.float64, np.int64)
        if self._spline is not None:
            found = self._spline(x)
            if found.ndim != x.ndim + y.ndim - 1:  # SciPy's own has a column for each series
                found = found.reshape(x.shape + y.shape[1:])
        elif self.kind_ == "linear" and y.ndim == 1 and is_double and not extrapolates:
            found = np.interp(x, knots, y)
        else:
            found = _looked_up(self.kind_, knots, y, x)
        if not extrapolates:
            is_below, is_above = fixed(x) < fixed(knots[0]), fixed(x) > fixed(knots[-1])
            if not static(self.bounds_error):
                ends = fill if isinstance(fill, tuple) and len(fill) == 2 else (fill, fill)
                for is_out, value in ((is_below, ends[0]), (is_above, ends[1])):
                    value = converted(np.nan if value is None else value, found.dtype)
                    value = value.reshape(()) if value.ndim and y.ndim == 1 else value
                    found = np.where(spread(is_out, y.ndim - 1), value, found)
            elif np.any(is_below | is_above):
                raise ValueError("A value in x_new is outside the interpolation range.")
        return placed(found, x.ndim, axis)


@when_needed("interpolate.interp1d")
def interp1d(
    x: Any,
    y: Any,
    kind: Any = "linear",
    axis: Any = -1,
    copy: Any = True,
    bounds_error: Any = None,
    fill_value: Any = np.nan,
    assume_sorted: Any = False,
) -> Any:
    x, y, kind = np.asarray(x), inexact(y), static(kind, "`kind`")
    if x.ndim != 1 or y.ndim == 0 or len(x) != y.shape[one_axis(axis, y.ndim)] or len(x) == 0:
        raise ValueError("x must be a vector, as long as y is along the interpolation axis")
    axis, spline = one_axis(axis, y.ndim), None
    if not static(assume_sorted):
        order = np.argsort(fixed(x), kind="stable")
        x, y = x[order], np.take(y, order, axis)
    elif static(copy):
        x, y = x.copy(), y.copy()
    if kind in _DEGREES or isinstance(kind, int):
        degree = _DEGREES.get(kind, kind)
        spline = make_interp_spline(x, np.moveaxis(y, axis, 0), degree, check_finite=False)
    elif kind not in ("linear", *_STEPS):
        raise NotImplementedError("this kind of interpolation is unsupported")
    if isinstance(fill_value, str):
        if fill_value != "extrapolate" or bounds_error:
            raise ValueError("Cannot extrapolate and raise at the same time.")
        bounds_error = False
        if kind in ("previous", "next"):
            ends = np.take(y, 0, axis), np.take(y, -1, axis)
            fill_value = (np.nan, ends[1]) if kind == "previous" else (ends[0], np.nan)
    options = {"bounds_error": bounds_error is None or bounds_error, "fill_value": fill_value}
    return made("interpolate.interp1d", x=x, y=y, kind_=kind, axis=axis, _spline=spline, **options)


def _tensor_spline(grid: Any, values: Any, degrees: Any) -> Any:
    """The knots for each axis, and the coefficients."""
    knots = []
    for axis, points in enumerate(grid):
        x, y, _ = samples(points, values, axis, False)
        t, c = fitted(x, y, degrees[axis])
        values = np.moveaxis(c, 0, axis).copy()
        knots.append(t)
    return tuple(knots), values


def _spline_for(grid: Any, values: Any, method: str) -> Any:
    if method in ("linear", "nearest"):
        return None
    if method not in _GRID_DEGREES:
        refuse(f"the method {method!r} is not supported", "use 'linear' or 'cubic'")
    return _tensor_spline(grid, values, (_GRID_DEGREES[method],) * len(grid))


def _coordinates(xi: Any, count: int) -> Any:
    """An array for each axis, from a tuple of those or from an array of points."""
    if isinstance(xi, tuple) and len(xi) == 1:
        xi = xi[0]
    if isinstance(xi, tuple):
        found = [converted(x, np.float64) for x in xi]
        found = list(np.broadcast_arrays(*found)) if any(x.ndim for x in found) else found
    else:
        xi = np.asarray(xi, np.float64)
        xi = xi.copy().reshape(-1, count) if xi.ndim == 1 else xi
        found = [xi[..., k] for k in tuple(range(count))] if xi.shape[-1] == count else []
    if len(found) != count:
        raise ValueError("The requested sample points xi have another dimension than the grid")
    return found


def _linear_taps(points: Any, x: Any) -> Any:
    low = np.maximum(interval(points, x), 0)
    high = np.minimum(low + 1, len(points) - 1)
    share = (
        (x - points[low]) / (points[high] - points[low] + (len(points) == 1)) * (len(points) > 1)
    )
    return [(low, 1 - share), (high, share)]


@models("interpolate.RegularGridInterpolator")
class _Grid:
    maker = None

    @staticmethod
    def fields_of(real: Any) -> Any:
        fields = {"points_": real.grid, "values": real.values, "method": real.method}
        fields |= {"bounds_error": real.bounds_error, "fill_value": real.fill_value}
        is_spline = real.method in _GRID_DEGREES
        return fields | {"_spline": (real._spline.t, real._spline.c) if is_spline else None}

    @property
    def grid(self: Any) -> Any:
        return self.points_

    def __call__(self: Any, xi: Any, method: Any = None, *, nu: Any = None) -> Any:
        method, grid, values = method or self.method, self.points_, self.values
        xs, axes = _coordinates(xi, len(grid)), tuple(range(len(grid)))
        is_ready = method == self.method and self._spline is not None
        spline = self._spline if is_ready else _spline_for(grid, values, method)
        if spline is not None:
            k, nu = _GRID_DEGREES[method], (0,) * len(grid) if nu is None else nu
            found = tensor_sum(spline[1], [taps(spline[0][j], k, xs[j], nu[j]) for j in axes])
        elif nu is not None:
            raise ValueError("Can only compute derivatives for the spline methods")
        elif method == "linear":
            found = tensor_sum(values, [_linear_taps(grid[j], xs[j]) for j in axes])
        else:
            pairs = [_linear_taps(grid[j], xs[j]) for j in axes]
            found = values[tuple([low + (fixed(share) > 0.5) for (low, _), (_, share) in pairs])]
        is_outside, is_nan = np.False_, np.False_
        for j in axes:
            x, points = fixed(xs[j]), fixed(grid[j])
            is_outside, is_nan = is_outside | (x < points[0]) | (x > points[-1]), is_nan | (x != x)
        extra = values.ndim - len(grid)
        if static(self.bounds_error):
            if np.any(is_outside | is_nan):
                raise ValueError("One of the requested xi is out of bounds")
            return np.asarray(found)
        if self.fill_value is not None:
            fill = converted(self.fill_value, found.dtype)
            found = np.where(spread(is_outside, extra), fill, found)
        return np.where(spread(is_nan, extra), np.nan, found)


@when_needed("interpolate.RegularGridInterpolator")
def grid_interpolator(
    points: Any,
    values: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = np.nan,
) -> Any:
    grid, values = [], inexact(values)
    for axis in tuple(range(static(len(points), "the number of axes"))):
        x = doubles(points[axis])
        if axis >= values.ndim or x.ndim != 1 or len(x) != values.shape[axis]:
            raise ValueError("the points and the values do not have the same shape")
        if x[0] > x[-1]:
            x, values = x[::-1].copy(), np.flip(values, axis).copy()
        if not np.all(x[1:] > x[:-1]):
            raise ValueError("The points must be strictly ascending or descending")
        grid.append(x)
    fields = {"points_": tuple(grid), "values": values, "method": method}
    fields |= {"bounds_error": bounds_error, "fill_value": fill_value}
    spline = _spline_for(grid, values, method)
    return made("interpolate.RegularGridInterpolator", _spline=spline, **fields)


@when_needed("interpolate.interpn")
def interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = np.nan,
) -> Any:
    found = grid_interpolator(points, values, method, bounds_error, fill_value)(xi)
    is_one_point = isinstance(xi, tuple) and all(np.ndim(x) == 0 for x in xi)
    return found[None] if is_one_point else found


@models("interpolate.RectBivariateSpline")
class _Surface:
    maker = "_from_tck"

    @staticmethod
    def fields_of(real: Any) -> Any:
        return {"tck_": (*real.tck, *real.degrees)}

    def __call__(self: Any, x: Any, y: Any, dx: Any = 0, dy: Any = 0, grid: Any = True) -> Any:
        (tx, ty, c, kx, ky), x, y = self.tck_, np.asarray(x), np.asarray(y)
        if not (0 <= dx < kx and 0 <= dy < ky):
            raise ValueError("the order of a derivative must be less than the degree")
        if static(grid):
            x, y = x.flatten(), y.flatten()
            if np.any(x[1:] < x[:-1]) or np.any(y[1:] < y[:-1]):
                raise ValueError("x and y must be strictly increasing when `grid` is True")
            x = x[:, None]
        x, y = np.broadcast_arrays(x, y)
        both = [taps(tx, kx, clamped(x, tx, kx), dx), taps(ty, ky, clamped(y, ty, ky), dy)]
        rows, columns = len(tx) - kx - 1, len(ty) - ky - 1
        return np.asarray(tensor_sum(c[: rows * columns].reshape(rows, columns), both))

    @property
    def tck(self: Any) -> Any:
        return self.tck_[:3]

    @property
    def degrees(self: Any) -> Any:
        return self.tck_[3:]

    def ev(self: Any, xi: Any, yi: Any, dx: Any = 0, dy: Any = 0) -> Any:
        return self(xi, yi, dx, dy, False)


@when_needed("interpolate.RectBivariateSpline")
def surface(x: Any, y: Any, z: Any, *, kx: Any = 3, ky: Any = 3, s: Any = 0) -> Any:
    if static(s, "`s`") != 0:
        refuse("a smoothing spline has no derivative by its data here", "use s=0")
    degrees = static((kx, ky), "the degree of a spline")
    knots, c = _tensor_spline((np.ravel(x), np.ravel(y)), z, degrees)
    return made("interpolate.RectBivariateSpline", tck_=(*knots, c.flatten(), *degrees))
