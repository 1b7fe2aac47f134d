"""Reductions that are written with sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad.frontend.prelude.support import some_axes
from s2sad.frontend.registry import implements, method


@method(np.ndarray, "mean")
@implements(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    if dtype is None and a.dtype.kind in "biu":
        dtype = np.float64
    count = math.prod([a.shape[k] for k in some_axes(axis, a.ndim)])
    return np.sum(a, axis, dtype, keepdims=keepdims) / count


@method(np.ndarray, "prod")
@implements(np.prod)
def prod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    # A loop of products has exact derivatives of every order, also where factors are zero.
    a = np.asarray(a)
    axes = some_axes(axis, a.ndim)
    kept = tuple([k for k in range(a.ndim) if k not in axes])
    shape = tuple([a.shape[k] for k in kept])
    count = math.prod([a.shape[k] for k in axes])
    dtype = np.sum(np.zeros(0, a.dtype)).dtype if dtype is None else dtype
    product = np.ones(shape, dtype)[()]
    for factor in a.transpose(axes + kept).astype(dtype, order="C").reshape((count, *shape)):
        product = product * factor
    if keepdims:
        return np.reshape(product, [1 if k in axes else a.shape[k] for k in range(a.ndim)])
    return product
