"""Filters."""

from typing import Any

import numpy as np

from s2sad.runtime.numpy.arrays import chain


def correlation(a: Any, v: Any, offset: int, count: int, careful: bool) -> Any:
    """c[k] = sum(a[k + j + offset] * v[j]). With `careful`, zero times anything is zero."""
    padded = np.pad(a, (max(-offset, 0), max(offset + count + len(v) - 1 - len(a), 0)))
    c = np.convolve(padded[max(offset, 0) :][: count + len(v) - 1], v[::-1], "valid")
    for k in np.flatnonzero(np.isnan(c)).tolist():  # the padding may have met an infinity
        j = np.arange(max(0, -k - offset), min(len(v), len(a) - k - offset))
        c[k] = np.sum((chain if careful else np.multiply)(a[k + j + offset], v[j]))
    return c
