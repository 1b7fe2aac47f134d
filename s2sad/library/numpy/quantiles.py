"""Medians and quantiles, read from sorted rows."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.numpy._arguments import converted, inexact, numeric, operand, pick
from s2sad.library.numpy._axes import as_reduction, as_rows
from s2sad.library.numpy.sorting import sorted_rows

# Hyndman and Fan's alpha and beta, which place the samples on the scale of probability.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_CHOOSING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


def _ordered(a: Any, axis: Any, skips_nan: bool) -> Any:
    """Sorted rows, and how many entries of each count. One that counts none starts with NaN."""
    rows = sorted_rows(as_rows(a, axis))
    if skips_nan:
        return rows, np.sum(~np.isnan(rows), 1)
    return rows, np.full(len(rows), rows.shape[1])


def _entries(rows: Any, counts: Any, places: Any) -> Any:
    """The entry of each row at its place, kept within those that count."""
    places = np.maximum(np.minimum(places, counts - 1), 0).astype(np.int64)
    return rows[np.arange(len(rows)), places]


def _spoilt_by_nan(results: Any, rows: Any, skips_nan: bool) -> Any:
    if skips_nan or rows.dtype.kind != "f":
        return results
    return pick(np.isnan(rows[:, -1]), np.nan, results)


def _define_median(original: Any, skips_nan: bool) -> None:
    @implements(original)
    def median(
        a: Any, axis: Any = None, *, overwrite_input: Any = False, keepdims: Any = False
    ) -> Any:
        a = inexact(a)
        rows, counts = _ordered(a, axis, skips_nan)
        if rows.shape[1] == 0:
            return as_reduction(np.full(len(rows), np.nan, a.dtype), a, axis, keepdims)
        low, high = _entries(rows, counts, (counts - 1) // 2), _entries(rows, counts, counts // 2)
        middle = pick(counts % 2 == 1, low, (low + high) / 2)
        return as_reduction(_spoilt_by_nan(middle, rows, skips_nan), a, axis, keepdims)


_define_median(np.median, False)
_define_median(np.nanmedian, True)


def _place(q: Any, n: Any, method: Any) -> Any:
    """Where the quantile `q` lies among `n` sorted samples, counting from 0."""
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        return n * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "inverted_cdf":
        return np.ceil(n * q - 1)
    if method == "averaged_inverted_cdf":
        return (np.ceil(n * q - 1) + np.floor(n * q)) / 2
    if method == "closest_observation":
        return np.rint(n * q) - 1
    place = (n - 1) * q
    if method == "lower":
        return np.floor(place)
    if method == "higher":
        return np.ceil(place)
    if method == "nearest":
        return np.rint(place)
    if method == "midpoint":
        return (np.floor(place) + np.ceil(place)) / 2
    if method != "linear":
        raise ValueError("this is not a valid method for quantiles")
    return place


def _quantiles(a: Any, q: Any, axis: Any, method: Any, keepdims: Any, skips_nan: bool) -> Any:
    a = numeric(a)
    if a.dtype.kind == "c":
        raise TypeError("a must be an array of real numbers")
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1], and percentiles in [0, 100]")
    rows, counts = _ordered(a, axis, skips_nan)
    chooses = method in _CHOOSING or (method == "linear" and numeric(q).dtype.kind in "biu")
    dtype = a.dtype if chooses else np.result_type(a, q, 1.0)
    if skips_nan and rows.shape[1] == 0:
        return as_reduction(np.full((*np.shape(q), len(rows)), np.nan, dtype), a, axis, keepdims)
    place = _place(np.asarray(q, np.float64)[..., None], counts, method)
    below = np.floor(place)
    if chooses:
        found = _entries(rows, counts, below)
    else:
        low, high = _entries(rows, counts, below), _entries(rows, counts, below + 1)
        share = converted(place - below, dtype)
        found = pick(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
    return as_reduction(_spoilt_by_nan(found, rows, skips_nan), a, axis, keepdims)


def _define_quantile(original: Any, whole: int, skips_nan: bool) -> None:
    @implements(original)
    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        *,
        overwrite_input: Any = False,
        method: Any = "linear",
        keepdims: Any = False,
    ) -> Any:
        q = operand(q) if whole == 1 else operand(q) / whole
        return _quantiles(a, q, axis, method, keepdims, skips_nan)


_define_quantile(np.quantile, 1, False)
_define_quantile(np.percentile, 100, False)
_define_quantile(np.nanquantile, 1, True)
_define_quantile(np.nanpercentile, 100, True)
