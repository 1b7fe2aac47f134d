"""Rearranging and joining arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.frontend.prelude.support import one_axis
from s2sad.frontend.registry import implements, method


@method(np.ndarray, "flatten")
def flatten(a: Any, order: Any = "C") -> Any:
    return a.copy(order).ravel(order)


@implements(np.concatenate)
def concatenate(arrays: Any, /, axis: Any = 0, *, dtype: Any = None) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    parts = [np.ravel(part) if axis is None else np.asarray(part) for part in arrays]
    first = parts[0]
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = one_axis(0 if axis is None else axis, first.ndim)
    before, after, common, length = first.shape[:axis], first.shape[axis + 1 :], first.dtype, 0
    for part in parts:
        if (
            part.ndim != first.ndim
            or part.shape[:axis] != before
            or part.shape[axis + 1 :] != after
        ):
            raise ValueError("all the input arrays must match, except along the concatenation axis")
        common = np.result_type(common, part.dtype)
        length += part.shape[axis]
    joined = np.empty((*before, length, *after), common if dtype is None else dtype)
    start = 0
    for part in parts:
        stop = start + part.shape[axis]
        joined[(slice(None),) * axis + (slice(start, stop),)] = part
        start = stop
    return joined
