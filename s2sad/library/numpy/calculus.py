"""Differences, integrals and interpolation of sampled functions."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import fixed
from s2sad.library.numpy._arguments import converted, inexact, numeric, one_axis, pick, some_axes
from s2sad.library.numpy._axes import along, on_axis, with_length

_LATER, _EARLIER, _INNER = slice(1, None), slice(None, -1), slice(1, -1)


def _step(a: Any, axis: int) -> Any:
    later, earlier = a[along(axis, _LATER)], a[along(axis, _EARLIER)]
    return later != earlier if a.dtype.kind == "b" else later - earlier


def _border(values: Any, a: Any, axis: int) -> Any:
    if values is None:
        return ()
    if np.ndim(values) == 0:
        return (np.broadcast_to(values, with_length(a.shape, axis, 1)),)
    return (values,)


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a = np.asarray(a)
    if n == 0:
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    if a.ndim == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = one_axis(axis, a.ndim)
    if prepend is not None or append is not None:
        a = np.concatenate((*_border(prepend, a, axis), a, *_border(append, a, axis)), axis)
    a = _step(a, axis)
    for _ in range(1, n):
        a = _step(a, axis)
    return a


def _end(values: Any, dtype: Any) -> Any:
    if values is None:
        return ()
    values = np.ravel(values)
    if not np.can_cast(values.dtype, dtype, "same_kind"):
        raise TypeError("the ends must be compatible with the input under the `same_kind` rule")
    return (converted(values, dtype),)


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    a = np.ravel(ary)
    steps = a[1:] - a[:-1]
    if to_begin is None and to_end is None:
        return steps
    return np.concatenate((*_end(to_begin, a.dtype), steps, *_end(to_end, a.dtype)))


def _slopes(f: Any, spacing: Any, axis: int, edge_order: Any) -> Any:
    """The slopes of the parabolas through each three samples, from divided differences."""
    if f.shape[axis] < edge_order + 1:
        raise ValueError("too few samples for a gradient: (edge_order + 1) are required")
    slopes = np.empty_like(f)
    if np.ndim(spacing) == 0:
        chords = _step(f, axis) / spacing
        span = f[along(axis, slice(2, None))] - f[along(axis, slice(None, -2))]
        slopes[along(axis, _INNER)] = span / (2.0 * spacing)
    else:
        if np.ndim(spacing) != 1 or len(spacing) != f.shape[axis]:
            raise ValueError("distances must be scalars, or vectors as long as their axis")
        steps = _step(inexact(spacing), 0)
        chords = _step(f, axis) / on_axis(steps, axis, f.ndim)
        share = on_axis(steps[:-1] / (steps[:-1] + steps[1:]), axis, f.ndim)
        before, after = chords[along(axis, _EARLIER)], chords[along(axis, _LATER)]
        slopes[along(axis, _INNER)] = (1 - share) * before + share * after
    for end, neighbour in ((0, 1), (-1, -2)):
        slope = chords[along(axis, end)]
        if edge_order == 2:
            share = 0.5 if np.ndim(spacing) == 0 else steps[end] / (steps[end] + steps[neighbour])
            slope = slope + share * (slope - chords[along(axis, neighbour)])
        slopes[along(axis, end)] = slope
    return slopes


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = inexact(f)
    axes = some_axes(axis, f.ndim)
    if len(varargs) == 0:
        varargs = (1.0,) * len(axes)
    elif len(varargs) == 1 and np.ndim(varargs[0]) == 0:
        varargs = varargs * len(axes)
    elif len(varargs) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    slopes = tuple([_slopes(f, varargs[k], axes[k], edge_order) for k in range(len(axes))])
    return slopes[0] if len(axes) == 1 else slopes


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = np.asarray(y)
    own = one_axis(axis, y.ndim)
    if x is not None:
        dx = on_axis(diff(x), own, y.ndim) if np.ndim(x) == 1 else diff(x, axis=axis)
    return np.sum(dx * (y[along(own, _LATER)] + y[along(own, _EARLIER)]) / 2.0, axis)


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    p = np.asarray(p)
    axis, dtype = one_axis(axis, p.ndim), np.result_type(p, period)
    jumps = _step(p, axis)
    half = period / 2 if dtype.kind == "f" else period // 2
    wrapped = (jumps + half) % period - half
    if dtype.kind == "f" or period % 2 == 0:  # a jump of exactly half a period keeps its sign
        wrapped = pick((wrapped == -half) & (jumps > 0), half, wrapped)
    is_small = np.abs(jumps) < (period / 2 if discont is None else discont)
    unwrapped = np.array(p, dtype)
    unwrapped[along(axis, _LATER)] += np.cumsum(pick(is_small, 0, wrapped - jumps), axis, dtype)
    return unwrapped


def _one_period(xp: Any, fp: Any, period: Any) -> Any:
    """The knots within one period, in order, and one more on each side."""
    xp = xp % period
    order = np.argsort(xp)
    xp, fp = xp[order], fp[order]
    knots = np.concatenate((xp[-1:] - period, xp, xp[:1] + period))
    return knots, np.concatenate((fp[-1:], fp, fp[:1]))


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = converted(x, np.float64), converted(xp, np.float64), numeric(fp)
    fp = converted(fp, np.promote_types(fp.dtype, np.float64))
    if xp.ndim != 1 or fp.ndim != 1 or len(xp) != len(fp):
        raise ValueError("fp and xp must be vectors of the same length")
    if len(xp) == 0:
        raise ValueError("array of sample points is empty")
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        x, left, right = x % abs(period), None, None
        xp, fp = _one_period(xp, fp, abs(period))
    # A knot takes the slope on its right, and the last one that on its left.
    knot = np.maximum(np.searchsorted(xp, x, "right") - 1, 0)
    upper = np.minimum(knot + 1, len(xp) - 1)
    lower = np.maximum(upper - 1, 0)
    low, high, offset = fp[lower], fp[upper], x - xp[knot]
    slope = (high - low) / (xp[upper] - xp[lower])
    start = pick(knot == lower, low, high)
    inside = pick(np.isinf(start), low + high + offset, slope * offset + start)
    inside = pick((fixed(offset) == 0) & ~np.isfinite(slope) | (len(xp) == 1), start, inside)
    inside = pick(x > xp[-1], fp[-1] if right is None else right, inside)
    return pick(x < xp[0], fp[0] if left is None else left, inside)
