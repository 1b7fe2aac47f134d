"""Sums of exponentials."""

from typing import Any, NamedTuple

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import elementwise, fixed, static
from s2sad.primitives import functions as f


@implements("scipy.special.softplus")
def softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


def _peak(x: Any, axis: Any, initial: Any = None) -> Any:
    """What to subtract before exponentiating. It cancels, so it needs no derivative."""
    return fixed(np.max(x, axis, keepdims=True, initial=initial))


def _finite(peak: Any) -> Any:
    return np.where(np.isfinite(peak), peak, 0)


class _Split(NamedTuple):
    """A sum of exponentials as `exp(own) * weight * (1 + rest)`, where one of them `dominates`.

    The usual forms take that one's share from 1, which rounds the others away in the value and in
    every derivative. `own` is 0, but has the slope of that exponent.
    """

    at_peak: Any
    dominates: Any
    own: Any
    weight: Any
    rest: Any


def _split(shifted: Any, terms: Any, axis: Any, weights: Any = None) -> _Split:
    at_peak = fixed(shifted) == 0
    own = np.sum(np.where(at_peak, shifted, 0), axis, terms.dtype, keepdims=True)
    others = np.sum(np.where(at_peak, 0, terms), axis, keepdims=True)
    weight = 1 if weights is None else np.sum(np.where(at_peak, weights, 0), axis, keepdims=True)
    is_alone = np.sum(at_peak, axis, keepdims=True) == 1
    dominates = is_alone & (2 * np.abs(others) < np.abs(weight))
    if weights is not None:
        weight = np.where(dominates, weight, 1).astype(terms.dtype)
    rest = np.where(dominates, others, 0) / weight * np.exp(-own)
    return _Split(at_peak, dominates, own, weight, rest)


@implements("scipy.special.logsumexp")
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    a = np.asarray(a)
    if b is not None:
        b = b if np.isscalar(b) else np.asarray(b)
    a = np.asarray(a, np.result_type(a, 1.0 if b is None else b, 1.0))
    a = a if a.ndim else a[None]
    counted = a.real if b is None else np.where(fixed(b) == 0, -np.inf, a.real)
    peak = _finite(_peak(counted, axis, -np.inf))
    shifted = a - peak if b is None else np.where(fixed(b) == 0, -np.inf, a) - peak
    terms = np.exp(a - peak) if b is None else elementwise(f.chain, b, np.exp(a - peak))
    total = np.sum(terms, axis, keepdims=True)
    size = np.log(np.abs(total) if static(return_sign) else total)
    if a.dtype.kind != "c":
        split = _split(shifted, terms, axis, b)
        lead = split.own
        if b is not None:
            lead = lead + np.log(np.abs(split.weight) if return_sign else split.weight)
        size = np.where(split.dominates, lead + np.log1p(split.rest), size)
    size = np.sum(size + peak, axis, keepdims=keepdims)
    return (size, np.sign(np.sum(total, axis, keepdims=keepdims))) if return_sign else size


@implements("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    shifted = x - _peak(x, axis)
    terms = np.exp(shifted)
    split, shares = _split(shifted, terms, axis), terms / np.sum(terms, axis, keepdims=True)
    return np.where(split.at_peak & split.dominates, 1 / (1 + split.rest), shares)[()]


@implements("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    shifted = x - _finite(_peak(x, axis))
    terms = np.exp(shifted)
    split, total = _split(shifted, terms, axis), np.sum(terms, axis, keepdims=True)
    behind = np.where(
        split.at_peak & split.dominates, 0, shifted - np.where(split.dominates, split.own, 0)
    )
    return behind - np.where(split.dominates, np.log1p(split.rest), np.log(total))
