"""Averages, variances and correlations."""

import math
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.core.registry import implements, method
from s2sad.library.intrinsics import is_known
from s2sad.library.numpy._arguments import converted, inexact, numeric, pick, some_axes


def _count(a: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    if where is True:
        return math.prod([a.shape[k] for k in some_axes(axis, a.ndim)])
    return np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)


def _divided(total: Any, count: Any) -> Any:
    return converted(total / count, total.dtype)


@method(np.ndarray, "mean")
@implements(np.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Any:
    a = numeric(a)
    if dtype is None and a.dtype == np.float16:
        return mean(a, axis, np.float32, keepdims=keepdims, where=where).astype(np.float16)
    if dtype is None and a.dtype.kind in "biu":
        dtype = np.float64
    total = np.sum(a, axis, dtype, keepdims=keepdims, where=where)
    return _divided(total, _count(a, axis, keepdims, where))


@method(np.ndarray, "var")
@implements(np.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    a = numeric(a)
    if mean is None:
        mean = np.mean(a, axis, dtype, keepdims=axis is not None, where=where)
    deviations = a - mean
    if deviations.dtype.kind == "c":
        squares = np.square(deviations.real) + np.square(deviations.imag)
    else:
        squares = np.square(deviations)
    total = np.sum(squares, axis, dtype, keepdims=keepdims, where=where)
    freedom = _count(a, axis, keepdims, where) - (ddof if correction is None else correction)
    return _divided(total, max(freedom, 0) if where is True else np.maximum(freedom, 0))


def root_of_variance(variance: Any) -> Any:
    return converted(np.sqrt(variance), variance.dtype)


@method(np.ndarray, "std")
@implements(np.std)
def std(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return root_of_variance(np.var(a, axis, dtype, **options))


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    # As in NumPy, `out` is written before `a` is read again, which shows if the two overlap.
    largest = np.max(a, axis, keepdims=keepdims, out=out)
    return np.subtract(largest, np.min(a, axis, keepdims=keepdims), out=out)


def _spread_weights(weights: Any, a: Any, axis: Any) -> Any:
    """Weights that have the shape of `a`, or of its reduced axes, shaped to broadcast with it."""
    if weights.shape == a.shape:
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = some_axes(axis, a.ndim)
    if weights.shape != tuple([a.shape[k] for k in axes]):
        raise ValueError("Shape of weights must be consistent with shape of a along the axis.")
    ordered = weights.transpose([axes.index(k) for k in range(a.ndim) if k in axes])
    return ordered[tuple([slice(None) if k in axes else None for k in range(a.ndim)])]


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    a = np.asarray(a)
    if weights is None:
        result = mean(a, axis, keepdims=keepdims)
        scale = converted(_count(a, axis, keepdims, True), result.dtype)
    else:
        a, weights = inexact(a), _spread_weights(np.asarray(weights), a, axis)
        common = np.promote_types(a.dtype, weights.dtype)
        scale = np.sum(weights, axis, common, keepdims=keepdims)
        if np.any(scale == 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        result = np.sum(a * weights, axis, keepdims=keepdims) / scale
    return (result, np.full(result.shape, scale)[()]) if returned else result


def _variables(m: Any, rowvar: Any) -> Any:
    """A matrix with a row for each variable."""
    m = np.asarray(m)
    if m.ndim > 2:
        raise ValueError("the observations have more than 2 dimensions")
    if m.ndim < 2:
        return m.reshape(1, m.size)
    return m if rowvar else m.T


def _observation_weights(weights: Any, count: Any) -> Any:
    weights = np.asarray(weights, np.float64)
    if weights.ndim != 1 or len(weights) != count:
        raise RuntimeError("there must be one weight for each observation")
    if np.any(weights < 0):
        raise ValueError("weights cannot be negative")
    return weights


def _covariances(
    m: Any, y: Any, rowvar: Any, ddof: Any, fweights: Any, aweights: Any, dtype: Any
) -> Any:
    x = _variables(m, rowvar)
    if y is not None:
        x = np.concatenate((x, _variables(y, rowvar)))
    x = converted(x, np.promote_types(x.dtype, np.float64) if dtype is None else dtype)
    count = x.shape[1]
    if fweights is None and aweights is None:
        weighted = centred = x - x.mean(1, keepdims=True)
        freedom = count - ddof
    else:
        repeats = 1.0 if fweights is None else _observation_weights(fweights, count)
        if np.any(repeats != np.rint(repeats)):
            raise TypeError("fweights must be integer")
        trust = 1.0 if aweights is None else _observation_weights(aweights, count)
        weights: Any = repeats * trust
        centred = x - average(x, 1, weights, keepdims=True)
        weighted = centred * weights
        freedom = weights.sum() - ddof * np.sum(weights * trust) / weights.sum()
    return _divided(centred @ weighted.T.conj(), np.maximum(freedom, 0))


def _squeezed(matrix: Any, y: Any) -> Any:
    """One variable gives an array without axes. A run-time count is not specialised on for that."""
    if y is not None:
        return matrix
    if is_known(len(matrix)):
        return matrix.reshape(()) if len(matrix) == 1 else matrix
    if len(matrix) == 1:
        raise UnsupportedError("a single variable must be given as a vector, not as a matrix")
    return matrix


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    if ddof is None:
        ddof = 0 if bias else 1
    elif ddof != int(ddof):
        raise ValueError("ddof must be integer")
    return _squeezed(_covariances(m, y, rowvar, ddof, fweights, aweights, dtype), y)


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Any:
    c = _covariances(x, y, rowvar, 1, None, None, dtype)
    diagonal = np.arange(len(c))
    spread = np.sqrt(c[diagonal, diagonal].real)
    r = c / spread[:, None] / spread
    if r.dtype.kind == "f":  # only rounding takes it past 1, so this is no tie to split
        r = pick(np.abs(r) > 1, np.sign(r), r)
    return _squeezed(r, y)[()]
