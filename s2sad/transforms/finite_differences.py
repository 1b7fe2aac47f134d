"""The slope of a function of one number, from its values alone. Only the checkers use this."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Measurement:
    value: float
    rounding: float
    """How far rounding may have moved `value`."""


@dataclass(frozen=True)
class Slope:
    value: float
    rounding: float
    spread: float
    """How much the estimate changes when the step is doubled."""

    @property
    def uncertainty(self) -> float:
        total = self.rounding + self.spread
        return math.inf if math.isnan(total) else total


def estimate_slope(
    measure: Callable[[float], Measurement], at: float, rtol: float, step: float | None
) -> Slope:
    """Central differences at `step`, or else at the step that is most consistent with itself.

    No one step suits both a kink close by and a large value that swamps small changes.
    """
    slopes = []
    for size in _steps(at) if step is None else [step]:
        slope = _central_difference(measure, at, size)
        if slope.uncertainty < 0.1 * rtol * abs(slope.value):
            return slope
        slopes.append(slope)
    return min(slopes, key=lambda slope: slope.uncertainty)


def _steps(at: float) -> list[float]:
    scales = dict.fromkeys([abs(at) or 1.0, max(abs(at), 1.0)])
    return [fraction * scale for fraction in (1e-4, 1e-6, 1e-2, 1e-8) for scale in scales]


def _central_difference(measure: Callable[[float], Measurement], at: float, step: float) -> Slope:
    step = (at + step) - at  # one that can be taken exactly
    try:
        with np.errstate(all="ignore"):
            points = [measure(at + multiple * step) for multiple in (-2, -1, 1, 2)]
        narrow = (points[2].value - points[1].value) / (2 * step)
        wide = (points[3].value - points[0].value) / (4 * step)
    except (ArithmeticError, AssertionError, ValueError):  # the step left the function's domain
        return Slope(math.nan, math.nan, math.nan)
    rounding = max(point.rounding for point in points) / abs(step)
    return Slope((4 * narrow - wide) / 3, rounding, abs(narrow - wide))
