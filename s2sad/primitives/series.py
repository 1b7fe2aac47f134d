"""Asymptotic expansions, for the slopes of special functions where closed forms cancel.

Each has enough terms for float64 from the argument that it states.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.primitives import functions as f

STIRLING_START = 30.0
_TERMS = 18
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30)  # B2 to B8


def _polynomial(coefficients: Sequence[Value | float], u: Value) -> Value:
    """The lowest power comes first."""
    total = b.as_value(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * u + coefficient
    return total


def _lowered(power: float, order: int) -> float:
    """The factor that `x ** -power` gains when it is differentiated `order` times."""
    return math.prod(-(power + k) for k in range(order))


def error_function(x: Value, sense: int, order: int) -> Value:
    """A derivative of the sum of (2k - 1)!! / (-2 * sense * x**2)**k / x, for |x| >= 8."""
    coefficients = [
        math.prod(range(1, 2 * k, 2)) / (-2.0 * sense) ** k * _lowered(2 * k + 1, order)
        for k in range(_TERMS)
    ]
    u = 1.0 / x
    return _polynomial(coefficients, u * u) * u ** (order + 1)


def scaled_bessel(v: Value, x: Value, sense: int, order: int) -> Value:
    """A derivative of Hankel's series over sqrt(x): I's if `sense` is 1, K's if it is -1.

    For x >= 30 + v**2.
    """
    u, square = 1.0 / x, 4.0 * v * v
    total = b.as_value(_lowered(_TERMS + 0.5, order))
    for k in range(_TERMS, 0, -1):
        step = ((2 * k - 1) ** 2 - square) * (sense / (8.0 * k))
        total = total * (step * u) + _lowered(k - 0.5, order)
    return total * f.sqrt(u) * u**order


def mills_excess(x: Value) -> Value:
    """The mean by which a normal variable passes x when it does, for x >= 10."""
    fraction = x
    for k in range(14, 1, -1):
        fraction = x + k / fraction
    return 1.0 / fraction


def stirling_rest(n: Value) -> Value:
    """log(n!) - n * log(n) + n, for n >= `STIRLING_START`."""
    u = 1.0 / n
    terms = [number / (2 * k * (2 * k - 1)) for k, number in enumerate(_BERNOULLI, 1)]
    return 0.5 * f.log(2.0 * math.pi * n) + u * _polynomial(terms, u * u)
