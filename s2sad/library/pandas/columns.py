"""What pandas' methods compute, on plain arrays whose first axis is the rows. NaN is a gap.

Each takes the options that are supported, under pandas' names, and gives NotImplemented for a dtype
that pandas treats in a way of its own.
"""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import integer, is_known, static
from s2sad.library.numpy._arguments import inexact, numeric, operand, pick, refuse_unless
from s2sad.library.numpy._axes import on_axis

_EXACT = 2**53


def is_usual(a: Any) -> Any:
    return a.dtype.kind == "f" or a.dtype == np.int64


def filled(a: Any, filling: Any) -> Any:
    return np.where(np.isnan(a), filling, a) if a.dtype.kind == "f" else a


def _fits(a: Any, other: Any) -> Any:
    """Whether pandas stores `other` among these numbers without making objects of them."""
    is_numeric = isinstance(other, (int, float, np.number, np.bool_, np.ndarray))
    if not is_numeric or np.ndim(other) not in (0, a.ndim):
        return False
    kind = np.asarray(other).dtype.kind
    return kind == "b" if a.dtype.kind == "b" else is_usual(a) and kind in "if"


def _shaped_as(a: Any, other: Any) -> Any:
    if np.ndim(other) and other.shape != a.shape:
        raise ValueError("an array given to this method must have the shape of the table")
    return other


def _beside(a: Any, other: Any) -> Any:
    """pandas keeps integers if it can. Where only the run knows that, floats must do as well."""
    if other is None or a.dtype.kind != "i" or np.asarray(other).dtype.kind != "f":
        return other
    if is_known(other) and abs(other) < _EXACT and other % 1 == 0:
        return int(other)
    are_exact = np.all((a <= _EXACT) & (a >= -_EXACT))
    refuse_unless(are_exact, "pandas may keep these integers, which are too large for floats")
    return other


# Entry by entry.


def where(a: Any, cond: Any, other: Any = np.nan) -> Any:
    is_mask = isinstance(cond, np.ndarray) and cond.dtype.kind == "b" and cond.ndim == a.ndim
    if not (is_mask and _fits(a, other)):
        return NotImplemented
    return np.where(_shaped_as(a, cond), a, _shaped_as(a, _beside(a, other)))


def mask(a: Any, cond: Any, other: Any = np.nan) -> Any:
    is_mask = isinstance(cond, np.ndarray) and cond.dtype.kind == "b"
    return where(a, ~cond, other) if is_mask else NotImplemented


def fillna(a: Any, value: Any) -> Any:
    if a.dtype.kind in "biu":
        return a.copy()
    if not _fits(a, value):
        return NotImplemented
    return filled(a, _shaped_as(a, value) if np.ndim(value) else a.dtype.type(value))


def _bound(a: Any, bound: Any, instead: float) -> Any:
    """pandas ignores a bound that is NaN."""
    if bound is None or np.asarray(bound).dtype.kind != "f":
        return bound
    if np.ndim(bound):
        return filled(_shaped_as(a, bound), instead)
    return instead if np.isnan(bound) else operand(bound)


def clip(a: Any, lower: Any = None, upper: Any = None) -> Any:
    if not ((lower is None or _fits(a, lower)) and (upper is None or _fits(a, upper))):
        return NotImplemented
    lower, upper = _beside(a, lower), _beside(a, upper)
    lower, upper = _bound(a, lower, -np.inf), _bound(a, upper, np.inf)
    if all([np.isscalar(lower), np.isscalar(upper)]):
        lower, upper = min(lower, upper), max(lower, upper)
    return np.clip(a, lower, upper)


def between(a: Any, left: Any, right: Any, inclusive: Any = "both") -> Any:
    if inclusive not in ("both", "left", "right", "neither"):
        raise ValueError("inclusive must be 'both', 'left', 'right' or 'neither'")
    above = a >= left if inclusive in ("both", "left") else a > left
    return above & (a <= right if inclusive in ("both", "right") else a < right)


def mapped(a: Any, function: Any) -> Any:
    return numeric([function(entry.item()) for entry in a])


ENTRY_BY_ENTRY: dict[str, Any] = {
    "abs": lambda a: np.abs(a),
    "astype": lambda a, dtype: a.astype(dtype) if _is_numpys(dtype) else NotImplemented,
    "between": between,
    "clip": clip,
    "copy": lambda a: a.copy(),
    "fillna": fillna,
    "isna": lambda a: np.isnan(a),
    "mask": mask,
    "notna": lambda a: ~np.isnan(a),
    "round": lambda a, decimals=0: a.round(decimals) if a.dtype.kind != "b" else a.copy(),
    "where": where,
}


def _is_numpys(dtype: Any) -> Any:
    """Not one of pandas' own, such as "category" or "Float64"."""
    if isinstance(dtype, str):
        return dtype.startswith(("float", "int", "uint", "complex")) or dtype == "bool"
    return isinstance(dtype, (type, np.dtype)) and np.dtype(dtype).kind in "biufc"


# Down the rows.


def shift(a: Any, periods: Any = 1, fill_value: Any = np.nan) -> Any:
    if not (np.isscalar(periods) and np.isscalar(fill_value) and _fits(a, fill_value)):
        return NotImplemented
    dtype = np.result_type(a, fill_value)
    if dtype != a.dtype and static(periods, "the shift of integers") == 0:
        return a.copy()
    moved, count = np.full(a.shape, fill_value, dtype), len(a)
    down, up = min(max(integer(periods), 0), count), min(max(-integer(periods), 0), count)
    moved[down : count - up] = a[up : count - down]
    return moved


def diff(a: Any, periods: Any = 1) -> Any:
    if a.dtype == np.int64:  # the difference is exact, and only then a float
        return (a - shift(a, periods, 0)) + shift(np.zeros(a.shape), periods)
    return a - shift(a, periods) if is_usual(a) else NotImplemented


def pct_change(a: Any, periods: Any = 1) -> Any:
    return a / shift(inexact(a), periods) - 1 if is_usual(a) else NotImplemented


def ffill(a: Any) -> Any:
    rows = np.where(np.isnan(a), 0, on_axis(np.arange(len(a)), 0, a.ndim))
    return np.take_along_axis(a, np.maximum.accumulate(rows, 0), 0)


def _running(scan: Any, neutral: Any) -> Any:
    def running(a: Any, skipna: Any = True) -> Any:
        if a.dtype.kind != "f" or not skipna:
            return scan(a, 0)
        return np.where(np.isnan(a), np.nan, scan(filled(a, neutral), 0))

    return running


DOWN_THE_ROWS: dict[str, Any] = {
    "bfill": lambda a: ffill(a[::-1])[::-1].copy(),
    "cummax": _running(np.maximum.accumulate, -np.inf),
    "cummin": _running(np.minimum.accumulate, np.inf),
    "cumprod": _running(np.cumprod, 1),
    "cumsum": _running(np.cumsum, 0),
    "diff": diff,
    "ffill": ffill,
    "pct_change": pct_change,
    "shift": shift,
}


# Reductions.


def count(a: Any) -> Any:
    return np.sum(~np.isnan(a), 0)


def _total(plain: Any, neutral: int) -> Any:
    def total(a: Any, skipna: Any = True, min_count: Any = None) -> Any:
        found = plain(filled(a, neutral) if skipna else a, 0)
        if min_count is None:
            return found
        if a.dtype.kind != "f":
            return NotImplemented
        return pick(count(a) >= min_count, found, np.nan)

    return total


def _extreme(plain: Any, neutral: float) -> Any:
    def extreme(a: Any, skipna: Any = True) -> Any:
        if a.dtype.kind != "f":
            refuse_unless(len(a) > 0, "pandas gives a float for the extreme of no integers")
            return plain(a, 0)
        found = plain(filled(a, neutral) if skipna else a, 0, initial=neutral)
        return pick(count(a) > 0, found, np.nan)

    return extreme


def _of_the_rest(plain: Any, skipping: Any) -> Any:
    return lambda a, skipna=True: (skipping if skipna and a.dtype.kind == "f" else plain)(a, 0)


def var(a: Any, skipna: Any = True, ddof: Any = 1) -> Any:
    variance = np.nanvar(inexact(a), 0, ddof=ddof)
    return variance if skipna else pick(count(a) == len(a), variance, np.nan)


def sem(a: Any, skipna: Any = True, ddof: Any = 1) -> Any:
    variance = var(a, skipna, ddof)
    return np.sqrt(variance / count(a).astype(variance.dtype))


def quantile(a: Any, q: Any = 0.5) -> Any:
    return np.nanquantile(inexact(a), q, 0) if np.ndim(q) == 0 and is_usual(a) else NotImplemented


def _paired(a: Any, other: Any) -> Any:
    """The deviations from the means, in the rows where both have a number."""
    both = ~(np.isnan(a) | np.isnan(other))
    first, second = a[both].astype(float), other[both].astype(float)
    return first - first.mean(), second - second.mean()


def cov(a: Any, other: Any, ddof: Any = 1) -> Any:
    first, second = _paired(a, other)
    return pick(len(first) > 0, np.sum(first * second) / max(len(first) - ddof, 0), np.nan)


def corr(a: Any, other: Any) -> Any:
    first, second = _paired(a, other)
    return np.sum(first * second) / np.sqrt(np.sum(first * first) * np.sum(second * second))


REDUCTIONS: dict[str, Any] = {
    "all": lambda a: np.all(a, 0) if a.dtype.kind == "b" else NotImplemented,
    "any": lambda a: np.any(a, 0) if a.dtype.kind == "b" else NotImplemented,
    "count": count,
    "max": _extreme(np.max, -np.inf),
    "mean": _of_the_rest(np.mean, np.nanmean),
    "median": _of_the_rest(np.median, np.nanmedian),
    "min": _extreme(np.min, np.inf),
    "prod": _total(np.prod, 1),
    "quantile": quantile,
    "sem": sem,
    "std": lambda a, skipna=True, ddof=1: np.sqrt(var(a, skipna, ddof)),
    "sum": _total(np.sum, 0),
    "var": var,
}
OF_TWO_SERIES: dict[str, Any] = {"corr": corr, "cov": cov}
