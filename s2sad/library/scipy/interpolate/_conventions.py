"""How SciPy's interpolators take their samples, and lay out their results."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, static
from s2sad.library.numpy._arguments import converted, one_axis
from s2sad.library.scipy._sampling import spread


def doubles(a: Any) -> Any:
    """As in SciPy, an array that is fit already is kept, so a later write to it shows."""
    a = np.asarray(a)
    return np.ascontiguousarray(a, np.promote_types(a.dtype, np.float64))


def samples(x: Any, y: Any, axis: Any, check_finite: Any = True) -> Any:
    """A copy of the points, and the values with their axis first; then that axis."""
    x, y = doubles(x).copy(), np.asarray(y)
    axis = one_axis(axis, y.ndim)
    y = doubles(np.moveaxis(y, axis, 0) if axis else y)
    if x.ndim != 1 or x.dtype.kind == "c" or len(x) != len(y):
        raise ValueError("`x` must be a real vector, as long as `y` is along its axis")
    if check_finite and not (np.all(np.isfinite(x)) and np.all(np.isfinite(y))):
        raise ValueError("`x` and `y` must contain only finite values")
    if np.any(x[1:] <= x[:-1]):
        raise ValueError("`x` must be a strictly increasing sequence")
    return x, y, axis


def continuation(given: Any, usual: Any) -> Any:
    """The meaning of `extrapolate`: True, False or "periodic"."""
    chosen = static(usual if given is None else given, "`extrapolate`")
    return chosen if chosen == "periodic" else bool(chosen)


def interval(knots: Any, x: Any, margin: Any = 0) -> Any:
    """The last knot that `x` has reached, among those which start one of the inner intervals."""
    found = np.searchsorted(fixed(knots), fixed(x), "right") - 1
    return np.minimum(np.maximum(found, margin), len(knots) - margin - 2)


def periods(x: Any, first: Any, last: Any) -> Any:
    return np.floor(fixed((x - first) / (last - first)))


def evaluated(formula: Any, x: Any, first: Any, last: Any, extrapolate: Any, axis: int) -> Any:
    """`formula(x)`, continued beyond its ends, and with the axes of `x` at `axis`."""
    x = converted(x, np.float64)
    if extrapolate == "periodic":
        x = x - periods(x, first, last) * (last - first)
    y = formula(x)
    if not extrapolate:
        is_inside = (fixed(x) - fixed(first)) * (fixed(last) - fixed(x)) >= 0
        y = y * spread(np.where(is_inside, 1.0, np.nan), y.ndim - x.ndim)
    return placed(y, x.ndim, axis)


def placed(y: Any, rank: int, axis: int) -> Any:
    """With its first `rank` axes moved to `axis`."""
    y = np.asarray(y)
    if not (axis and rank):
        return y
    return y.transpose((*range(rank, rank + axis), *range(rank), *range(rank + axis, y.ndim)))


def definite_integral(primitive: Any, a: Any, b: Any, first: Any, last: Any, mode: Any) -> Any:
    """`primitive` is an antiderivative, and `mode` is how the integrand is continued."""
    if mode != "periodic":
        return np.asarray(primitive(b, 0, mode) - primitive(a, 0, mode))
    whole = primitive(last, 0, True) - primitive(first, 0, True)
    turns = periods(b, first, last) - periods(a, first, last)
    return np.asarray(primitive(b, 0, mode) - primitive(a, 0, mode) + turns * whole)
