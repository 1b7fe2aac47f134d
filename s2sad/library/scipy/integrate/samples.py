"""Rules for samples. Those that are not here are read from SciPy's source."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.numpy._arguments import one_axis


@implements("scipy.integrate.romb")
def romberg(y: Any, dx: Any = 1.0, axis: Any = -1) -> Any:
    """The trapezoid rule at each spacing, extrapolated to none, as one weight for each sample."""
    y = np.asarray(y)
    y = np.moveaxis(y, one_axis(axis, y.ndim), -1)
    intervals, levels = y.shape[-1] - 1, 1
    if intervals < 1 or intervals & (intervals - 1):
        raise ValueError("the number of samples must be one more than a power of 2")
    while 1 << levels <= intervals:
        levels += 1
    weights = np.zeros(intervals + 1)
    for level in range(levels):
        share = float(1 << level)
        for other in range(levels):
            share *= 1.0 if other == level else 1 / (1 - 4.0 ** (level - other))
        weights[:: 1 << level] += share
    weights[0] *= 0.5
    weights[-1] *= 0.5
    return dx * (y @ weights.astype(np.result_type(y, 1.0)))
