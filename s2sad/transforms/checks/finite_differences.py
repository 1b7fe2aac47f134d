"""The slopes of a function of one number, from its values alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Measurement(NamedTuple):
    """A function's values at one point, as a vector."""

    value: Floats
    rounding: Floats  # how far that may have moved `value`


class Slope(NamedTuple):
    value: Floats
    rounding: Floats
    spread: Floats  # how much the estimate changes when the step is doubled

    @property
    def uncertainty(self) -> Floats:
        total = self.rounding + self.spread
        return np.where(np.isnan(total), np.inf, total)


def estimate_slope(
    measure: Callable[[float], Measurement], at: float, count: int, rtol: float, step: float | None
) -> Slope:
    """Central differences of `count` values at `step`, or each at its most self-consistent step.

    No one step suits both a kink close by and a large value that swamps small changes.
    """
    best = Slope(*np.full((3, count), np.nan))
    settled = np.zeros(count, bool)
    for size in _steps(at) if step is None else [step]:
        try:
            slope = _central_difference(measure, at, size)
        except (ArithmeticError, AssertionError, ValueError):  # it left the function's domain
            continue
        is_enough = slope.uncertainty < 0.1 * rtol * np.abs(slope.value)
        is_taken = ~settled & (is_enough | (slope.uncertainty < best.uncertainty))
        best = Slope(*np.where(is_taken, slope, best))
        settled |= is_enough
        if settled.all():
            break
    return best


def _steps(at: float) -> list[float]:
    scales = dict.fromkeys([abs(at) or 1.0, max(abs(at), 1.0)])
    return [fraction * scale for fraction in (1e-4, 1e-6, 1e-2, 1e-8) for scale in scales]


def _central_difference(measure: Callable[[float], Measurement], at: float, step: float) -> Slope:
    step = (at + step) - at  # one that can be taken exactly
    with np.errstate(all="ignore"):
        points = [measure(at + multiple * step) for multiple in (-2, -1, 1, 2)]
        narrow = (points[2].value - points[1].value) / (2 * step)
        wide = (points[3].value - points[0].value) / (4 * step)
        rounding = np.max([point.rounding for point in points], axis=0) / abs(step)
        return Slope((4 * narrow - wide) / 3, rounding, np.abs(narrow - wide))
