"""Running sums and products."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.frontend.registry import implements, method
from s2sad.library.rows import (
    as_rows,
    converted,
    from_rows,
    laid_out_like,
    summed_dtype,
    with_axis,
)
from s2sad.library.support import along, primitive
from s2sad.primitives import routines


def scan(combine: Any, a: Any, axis: int) -> Any:
    """Each entry, combined with the result before it along `axis`."""
    results = np.empty_like(a)
    if a.shape[axis] > 0:
        so_far = a[along(axis, 0)].copy()
        results[along(axis, 0)] = so_far
        for k in range(1, a.shape[axis]):
            so_far = converted(combine(so_far, a[along(axis, k)]), a.dtype)
            results[along(axis, k)] = so_far
    return results


@method(np.ndarray, "cumsum")
@implements(np.cumsum)
def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    rows = as_rows(converted(a, summed_dtype(a, dtype)), axis)
    return laid_out_like(from_rows(primitive(routines.cumsum, rows), a, axis), a)


@method(np.ndarray, "cumprod")
@implements(np.cumprod)
def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    # A loop of products has exact derivatives of every order, also where factors are zero.
    a, axis = with_axis(a, axis)
    return scan(np.multiply, converted(a, summed_dtype(a, dtype)), axis)


def _cumulative(running: Any, neutral: int, x: Any, axis: Any, dtype: Any, with_start: Any) -> Any:
    if axis is None and np.ndim(x) > 1:
        raise ValueError("an array with more than one axis needs the `axis` argument")
    x, axis = with_axis(x, axis)
    results = running(x, axis, dtype)
    if not with_start:
        return results
    start = np.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), neutral, results.dtype)
    return np.concatenate((start, results), axis)


@implements("numpy.cumulative_sum")
def cumulative_sum(
    x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(cumsum, 0, x, axis, dtype, include_initial)


@implements("numpy.cumulative_prod")
def cumulative_prod(
    x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
) -> Any:
    return _cumulative(cumprod, 1, x, axis, dtype, include_initial)
