"""A recursion with a million calls, whose tape grows as it goes."""

import numpy as np
from numba import njit

ARGNUMS = (0,)
uncounted = njit(fastmath=True, _nrt=False)  # counting references would be most of the work


def inputs(scale: float = 1) -> tuple:
    return np.random.default_rng(43).uniform(0.1, 0.4, 12), 9 + round(np.log10(scale))


def objective(x, m):
    return x[0] if m == 0 else sum(x[j] * objective(x, m - 1) for j in range(m))


@uncounted
def _forward(x, m, tape, top):
    if m == 0:
        return x[0], top
    total = 0.0
    for j in range(m):
        below, top = _forward(x, m - 1, tape, top)
        tape[top] = below
        total, top = total + x[j] * below, top + 1
    return total, top


@uncounted
def _reverse(x, m, seed, d_x, tape, top):
    if m == 0:
        d_x[0] += seed
        return top
    for j in range(m - 1, -1, -1):
        d_x[j] += seed * tape[top - 1]
        top = _reverse(x, m - 1, seed * x[j], d_x, tape, top - 1)
    return top


_TAPE = np.empty(12_000_000)


def hand_gradient(x, m):
    """Native recursion, and one tape for all calls."""
    value, top = _forward(x, m, _TAPE, 0)
    _reverse(x, m, 1.0, d_x := np.zeros(len(x)), _TAPE, top)
    return value, (d_x,)
