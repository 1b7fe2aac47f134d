"""Derivatives to full precision: differences of mpmath's values, with as many bits as they need."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

_STEP_BITS = 80  # well inside one unit in the last place, so no step crosses an edge of the domain
_GOOD_BITS = 60
_NEGLIGIBLE = -1100  # the binary exponent below which a derivative is 0 in any dtype


@dataclass(frozen=True)
class Entry:
    """`function` takes the `fixed` parameters, and then the arguments that are differentiated.

    With `is_slope`, `exact` is the first derivative: a distribution is defined by its density.
    """

    function: Any
    exact: Any
    points: list
    fixed: int = 0
    oscillates: bool = False
    is_slope: bool = False


@dataclass(frozen=True)
class Truth:
    """Arrays of float64, with a last axis over the points."""

    gradient: np.ndarray
    hessian: np.ndarray


def _stencil(count):
    """Each derivative as (the arguments it is taken in, its weight at each offset)."""
    for i in range(count):
        yield (i,), {((i, 1),): 0.5, ((i, -1),): -0.5}
        yield (i, i), {((i, 1),): 1, (): -2, ((i, -1),): 1}
    for i, j in itertools.combinations(range(count), 2):
        yield (i, j), {((i, s), (j, t)): s * t / 4 for s in (1, -1) for t in (1, -1)}


def _differences(entry, point, bits):
    """The value and derivatives at `point`, or None if `bits` are too few to show them."""
    fixed, moving = point[: entry.fixed], point[entry.fixed :]
    scales = [min(abs(x), 1.0) if entry.oscillates else abs(x) for x in moving]
    steps = [math.frexp(scale)[1] - _STEP_BITS for scale in scales]
    values = {}

    def at(offsets):
        if offsets not in values:
            args = list(map(mpmath.mpf, moving))
            for i, sense in offsets:
                args[i] += mpmath.ldexp(sense, steps[i])
            values[offsets] = entry.exact(*map(mpmath.mpf, fixed), *args)
        return values[offsets]

    found = {(): at(())}
    for taken, weights in _stencil(len(moving)):
        shift = -sum(steps[i] for i in taken)
        noise = max(mpmath.mag(at(offsets)) for offsets in weights) - bits + shift
        found[taken] = mpmath.ldexp(sum(w * at(offsets) for offsets, w in weights.items()), shift)
        if noise > max(mpmath.mag(found[taken]) - _GOOD_BITS, _NEGLIGIBLE):
            return None
    return found


def _derivatives(entry, point):
    bits = 2 * _STEP_BITS + 2 * _GOOD_BITS
    while True:
        with mpmath.workprec(bits):
            if found := _differences(entry, point, bits):
                return {taken: float(number) for taken, number in found.items()}
        bits *= 2


def truth(entry):
    rows = [_derivatives(entry, point) for point in entry.points]
    if entry.is_slope:
        rows = [{(0,): row[()], (0, 0): row[0,]} for row in rows]
    axes = range(len(entry.points[0]) - entry.fixed)
    return Truth(
        np.array([[row[i,] for row in rows] for i in axes]),
        np.array([[[row[min(i, j), max(i, j)] for row in rows] for j in axes] for i in axes]),
    )
