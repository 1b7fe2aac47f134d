"""Counts and weighted sums by bin. Weights have derivatives; so do edges, but not counts."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import host_call, integer, static
from s2sad.library.numpy._arguments import converted, inexact
from s2sad.library.numpy._axes import on_axis


def _totals(places: Any, weights: Any, count: Any) -> Any:
    totals = np.zeros(count, np.int64 if weights is None else weights.dtype)
    np.add.at(totals, places, 1 if weights is None else weights)
    return totals


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("bincount takes a vector")
    if x.dtype.kind not in "biu":
        raise TypeError("bincount takes integers")
    x = converted(x, np.int64)
    if minlength < 0 or np.any(x < 0):
        raise ValueError("bincount takes no negative entries and no negative minlength")
    if weights is not None:
        weights = np.asarray(weights, np.float64)
        if weights.shape != x.shape:
            raise ValueError("The weights and list don't have the same length.")
    return _totals(x, weights, max(int(x.max(initial=-1)) + 1, minlength))


def _limits(values: Any, given: Any) -> Any:
    if given is not None:
        low, high = given[0] * 1.0, given[1] * 1.0
    elif len(values) == 0:
        low, high = inexact(values).dtype.type(0), inexact(values).dtype.type(1)
    else:
        low, high = inexact(values.min()), inexact(values.max())
    if not (low <= high and np.isfinite(low) and np.isfinite(high)):
        raise ValueError("the range of a histogram must be finite, and must not decrease")
    margin = 0.5 if low == high else 0.0
    return low - margin, high + margin


def _edges(values: Any, bins: Any, limits: Any, follows_dtype: bool) -> Any:
    if np.ndim(bins) == 0:
        if integer(bins) < 1:
            raise ValueError("`bins` must be positive, when an integer")
        low, high = _limits(values, limits)
        dtype = np.result_type(low, high, inexact(values)) if follows_dtype else None
        return np.linspace(low, high, integer(bins) + 1, dtype=dtype)
    edges = np.asarray(bins)
    if edges.ndim != 1 or np.any(edges[1:] < edges[:-1]):
        raise ValueError("`bins` must be a vector that increases monotonically")
    return edges


def _padded_bins(values: Any, edges: Any) -> Any:
    """The bin of each value, from 1; 0 and `len(edges)` are outside. The last bin is closed."""
    return np.searchsorted(edges, values, "right") - (values == edges[-1])


def _weights_for(weights: Any, shape: Any) -> Any:
    if weights is None:
        return None
    if np.shape(weights) != shape:
        raise ValueError("weights should have the same shape as the samples")
    return np.ravel(weights)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str):
        return host_call(np.histogram_bin_edges, a, bins, range, weights)
    return _edges(np.ravel(a), bins, range, True)


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    edges = histogram_bin_edges(a, bins, range, weights)
    places = _padded_bins(np.ravel(a), edges)
    totals = _totals(places, _weights_for(weights, np.shape(a)), len(edges) + 1)[1:-1]
    if density:
        return totals / converted(np.diff(edges), np.float64) / totals.sum(), edges
    return totals, edges


def _joint_histogram(columns: Any, bins: Any, limits: Any, density: Any, weights: Any) -> Any:
    rank, count = len(columns), len(columns[0])
    if len(bins) != rank or (limits is not None and len(limits) != rank):
        raise ValueError("bins and range must have one entry for each dimension of the sample")
    edges, places = [], 0
    for k in range(rank):
        if len(columns[k]) != count:
            raise ValueError("the coordinates must have the same length")
        edges.append(_edges(columns[k], bins[k], None if limits is None else limits[k], False))
        places = places * (len(edges[k]) + 1) + _padded_bins(columns[k], edges[k])
    weights = _weights_for(weights, (count,))
    shape = tuple([len(each) + 1 for each in edges])
    weights = None if weights is None else converted(weights, np.float64)
    totals = _totals(places, weights, math.prod(shape)).reshape(shape)
    totals = totals[(slice(1, -1),) * rank].astype(np.float64)
    if density:
        totals = totals / totals.sum()
        for k in range(rank):
            totals = totals / on_axis(np.diff(edges[k]), k, rank)
    return totals, edges


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    columns = _columns(sample)
    bins = (bins,) * len(columns) if np.isscalar(bins) else bins
    return _joint_histogram(columns, bins, range, density, weights)


def _columns(sample: Any) -> Any:
    if isinstance(sample, np.ndarray) and sample.ndim == 2:
        return tuple([sample[:, k] for k in range(static(sample.shape[1], "the dimension"))])
    if np.ndim(sample[0]) == 0:
        return (np.asarray(sample),)
    return tuple([np.asarray(sample[k]) for k in range(static(len(sample), "the dimension"))])


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    # Two entries are the bins of each axis, and any other number are edges for both.
    if np.isscalar(bins) or static(len(bins), "the length of `bins`") != 2:
        bins = bins, bins
    totals, edges = _joint_histogram((np.asarray(x), np.asarray(y)), bins, range, density, weights)
    return totals, edges[0], edges[1]
