"""Weighted sums of neighbouring entries, for interpolation and filters."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import primitive
from s2sad.library.numpy._arguments import converted
from s2sad.primitives import routines


def spread(a: Any, count: int) -> Any:
    """With `count` more axes at the end."""
    return np.asarray(a)[(..., *(None,) * count)] if count else a


def tensor_sum(table: Any, taps: Any) -> Any:
    """For each leading axis of `table`, `taps` has a list of pairs: positions, and weights."""
    count, extra = len(taps), table.ndim - len(taps)
    rank = np.ndim(taps[0][0][0])
    if count == 1 or (count < 4 and len(taps[0]) < 3):  # few enough terms to write out
        return _nested_sum(table, taps, ())
    index, weight = [], 1.0
    for axis, pairs in enumerate(taps):
        lying = (..., *(None,) * axis, slice(None), *(None,) * (count - axis - 1))
        index.append(np.stack([position for position, _ in pairs], -1)[lying])
        weight = weight * np.stack([share for _, share in pairs], -1)[lying]
    return np.sum(table[tuple(index)] * spread(weight, extra), tuple(range(rank, rank + count)))


def _nested_sum(table: Any, taps: Any, index: Any) -> Any:
    total: Any = None
    for position, weight in taps[0]:
        own = (*index, position)
        inner = _nested_sum(table, taps[1:], own) if len(taps) > 1 else table[own]
        term = inner * spread(weight, table.ndim - len(index) - len(taps))
        total = term if total is None else total + term
    return total


def b_splines(knots: Any, x: Any, nu: int = 0) -> Any:
    """The `nu`-th derivatives of those that are not zero between the middle two of `knots`.

    By de Boor's recurrence. Their degree is half the number of knots.
    """
    degree = len(knots) // 2
    basis = [np.float64(nu <= degree) + np.zeros_like(x)[()]]
    for order in tuple(range(1, degree + 1)):
        higher, carried = [], 0.0
        for k, lower in enumerate(basis):
            first, last = knots[degree - order + k], knots[degree + k]
            share = lower / (last - first + (last == first))
            fall, rise = (-order, order) if order > degree - nu else (last - x, x - first)
            higher.append(carried + fall * share)
            carried = rise * share
        basis = [*higher, carried]
    return basis


def slid(a: Any, kernel: Any) -> Any:
    """The sum of their products, for each place in which `kernel` lies within `a`."""
    dtype = np.promote_types(a.dtype, kernel.dtype)
    shape = tuple([a.shape[k] - kernel.shape[k] + 1 for k in range(a.ndim)])
    if a.ndim == 1:
        a, kernel = converted(a, dtype), converted(kernel, dtype)
        return primitive(routines.correlation, a, kernel, 0, shape[0], careful=False)
    total = np.zeros(shape, dtype)
    for index in np.ndindex(kernel.shape):
        window = tuple([slice(index[k], index[k] + shape[k]) for k in range(a.ndim)])
        total += kernel[index] * a[window]
    return total
