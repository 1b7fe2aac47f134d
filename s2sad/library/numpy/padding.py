"""`np.pad` and its modes."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import integer, refuse, static
from s2sad.library.numpy._axes import along, on_axis, with_length
from s2sad.library.numpy._memory import place

_STATISTICS = ("maximum", "minimum", "mean", "median")


def _pairs(given: Any, rank: int) -> Any:
    """A value for each end of each axis, from one value, one pair, or either of those per axis."""
    depth = np.ndim(given)
    rows = given if depth == 2 else (given,) if depth == 1 else ((given,),)
    if depth > 2 or len(rows) not in (1, rank) or len(rows[0]) not in (1, 2):
        raise ValueError("expected one value, a pair, or a pair for each axis")
    return [(rows[k % len(rows)][0], rows[k % len(rows)][-1]) for k in range(rank)]


def _widths(pad_width: Any, rank: int) -> Any:
    if isinstance(pad_width, dict):
        pairs = [(0, 0)] * rank
        for axis, width in pad_width.items():
            pairs[axis] = _pairs(width, 1)[0]
    else:
        pairs = _pairs(pad_width, rank)
    for before, after in pairs:
        if before < 0 or after < 0:
            raise ValueError("the width of padding cannot be negative")
    return [(integer(before), integer(after)) for before, after in pairs]


def _framed(a: Any, widths: Any, values: Any) -> Any:
    spans = [(before, before + a.shape[k], after) for k, (before, after) in enumerate(widths)]
    shape = [stop + after for _, stop, after in spans]
    if np.ndim(values) == 0:
        made = np.full(shape, values, a.dtype)
    else:
        made = np.empty(shape, a.dtype)
        for axis, (first, last) in enumerate(_pairs(values, a.ndim)):
            made[along(axis, slice(None, spans[axis][0]))] = first
            made[along(axis, slice(spans[axis][1], None))] = last
    inside: Any = (*[slice(start, stop) for start, stop, _ in spans], ...)
    place(made[inside], a, False)
    return made


def _continued(a: Any, axis: int, before: Any, after: Any, mode: str, is_odd: bool) -> Any:
    """The modes in which each new entry comes from one old one."""
    length = a.shape[axis]
    place = np.arange(before + length + after) - before
    if mode == "edge":
        return a[along(axis, np.minimum(np.maximum(place, 0), length - 1))]
    if mode == "wrap":
        return a[along(axis, place % max(length, 1))]
    period = max(2 * length - (2 if mode == "reflect" else 0), 1)
    phase = place % period
    is_mirrored = phase >= length
    mirror = period - (0 if mode == "reflect" else 1)
    even = a[along(axis, np.where(is_mirrored, mirror - phase, phase))]
    if not is_odd:
        return even
    first, last = a[along(axis, slice(None, 1))], a[along(axis, slice(-1, None))]
    rise = on_axis((2 * (place // period)).astype(a.dtype), axis, a.ndim) * (last - first)
    return np.where(on_axis(is_mirrored, axis, a.ndim), 2 * last - even, even) + rise


def _statistic(a: Any, axis: int, mode: str) -> Any:
    if mode == "maximum":
        return np.max(a, axis, keepdims=True)
    if mode == "minimum":
        return np.min(a, axis, keepdims=True)
    middle = (np.mean if mode == "mean" else np.median)(a, axis, keepdims=True)
    return np.rint(middle) if a.dtype.kind in "iu" else middle


def _margin(a: Any, axis: int, width: Any, mode: str, option: Any) -> Any:
    """What goes before the start of an axis."""
    if mode == "linear_ramp":
        edge = a[along(axis, 0)]
        return np.linspace(option, edge, width, endpoint=False, dtype=a.dtype, axis=axis)
    sample = a[along(axis, slice(None, None if option is None else round(option)))]
    return np.full(with_length(a.shape, axis, width), _statistic(sample, axis, mode), a.dtype)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    a, mode = np.asarray(array), static(mode, "the mode of padding")
    widths = _widths(pad_width, a.ndim)
    if callable(mode):
        refuse("padding by a function is not supported", "pad with zeros, then assign the margins")
    if mode == "constant":
        option = options.pop("constant_values", 0)
    elif mode == "linear_ramp":
        option = options.pop("end_values", 0)
    elif mode in _STATISTICS:
        option = options.pop("stat_length", None)
    elif mode in ("reflect", "symmetric"):
        option = options.pop("reflect_type", "even")
    elif mode in ("edge", "wrap", "empty"):
        option = 0
    else:
        raise ValueError("this mode of padding does not exist")
    if options:
        raise ValueError("unsupported keyword arguments for this mode of padding")
    if mode in ("constant", "empty") or a.ndim == 0:
        return _framed(a, widths, option if a.ndim else 0)
    for axis, (before, after) in enumerate(widths):
        if a.shape[axis] == 0 and before + after > 0:
            raise ValueError("an empty axis can only be padded with a constant")
        if mode == "linear_ramp" or mode in _STATISTICS:
            first, last = (None, None) if option is None else _pairs(option, a.ndim)[axis]
            end = np.flip(_margin(np.flip(a, axis), axis, after, mode, last), axis)
            a = np.concatenate((_margin(a, axis, before, mode, first), a, end), axis)
        else:
            a = _continued(a, axis, before, after, mode, option == "odd")
    return a
