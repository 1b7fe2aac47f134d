"""Slopes of special functions by their parameters, which SciPy does not have.

A jet is a number with its slopes in two directions and its mixed second derivative. Each loop is
written so that a NaN ends it.
"""

from typing import Any

import numpy as np

from s2sad.runtime.numpy.special import for_each_entry, on_numbers

MOST_TERMS = 10_000_000
# Gauss and Legendre's rule with 12 points, on [-1, 1].
GAUSS_RULE = np.array(np.polynomial.legendre.leggauss(12))


@on_numbers
def jet_product(u: Any, v: Any) -> Any:
    mixed = u[3] * v[0] + u[1] * v[2] + u[2] * v[1] + u[0] * v[3]
    return u[0] * v[0], u[1] * v[0] + u[0] * v[1], u[2] * v[0] + u[0] * v[2], mixed


@on_numbers
def jet_quotient(u: Any, v: Any) -> Any:
    over = 1.0 / v[0]
    value = u[0] * over
    first, second = (u[1] - value * v[1]) * over, (u[2] - value * v[2]) * over
    return value, first, second, (u[3] - first * v[2] - second * v[1] - value * v[3]) * over


@on_numbers
def jet_sum(u: Any, factor: float, v: Any) -> Any:
    return u[0] + factor * v[0], u[1] + factor * v[1], u[2] + factor * v[2], u[3] + factor * v[3]


@on_numbers
def jet_plus(u: Any, number: float) -> Any:
    return u[0] + number, u[1], u[2], u[3]


@on_numbers
def log_slopes(u: Any) -> Any:
    """The jet of its logarithm, without the value."""
    first, second = u[1] / u[0], u[2] / u[0]
    return 0.0, first, second, u[3] / u[0] - first * second


@on_numbers
def fraction_step(total: Any, upper: Any, lower: Any, above: Any, beside: Any, n: int) -> Any:
    """Lentz's method takes in the n-th term, `above / (beside + ...)`, of a continued fraction.

    `total` has the `log_slopes` of the fraction so far.
    """
    upper = jet_sum(beside, 1.0, jet_quotient(above, upper))
    lower = jet_sum(beside, 1.0, jet_quotient(above, lower)) if n > 1 else beside
    total = jet_sum(total, 1.0, jet_sum(log_slopes(upper), -1.0, log_slopes(lower)))
    goes_on = False
    for k in range(4):
        goes_on |= abs(upper[k] - lower[k]) > 2e-15 * (abs(upper[k]) + abs(upper[0] * total[k]))
    return total, upper, lower, goes_on


@for_each_entry
def gamma_tail_slope(order: float, a: float, x: float) -> Any:
    """By `a`, of the logarithm of what multiplies `x**a * exp(-x)` in an incomplete gamma function.

    That is the lower one times `a` if `x < a + 1`, and otherwise the upper one.
    """
    if x < a + 1.0:
        term, total, first, second, drop, bend = 1.0, 1.0, 0.0, 0.0, 0.0, 0.0
        for n in range(1, MOST_TERMS):
            over = 1.0 / (a + n)
            term, drop, bend = term * x * over, drop + over, bend + over * over
            newest = term * (drop * drop + bend)
            total, first, second = total + term, first - term * drop, second + newest
            if not newest > 1e-17 * second:
                return first / total if order == 1 else second / total - (first / total) ** 2
        return np.nan
    upper = lower = (x - a + 1.0, -1.0, -1.0, 0.0)
    slopes = log_slopes(upper)
    for n in range(1, MOST_TERMS):
        above, beside = (n * (a - n), 1.0 * n, 1.0 * n, 0.0), (x - a + 2 * n + 1, -1.0, -1.0, 0.0)
        slopes, upper, lower, goes_on = fraction_step(slopes, upper, lower, above, beside, n)
        if not goes_on:
            return -slopes[1] if order == 1 else -slopes[3]
    return np.nan


@for_each_entry
def beta_tail_slope(by_p: float, by_q: float, p: float, q: float, x: float, y: float) -> Any:
    """The same for `betainc(p, q, x) * p * beta(p, q) / (x**p * y**q)`, where `y` is `1 - x`.

    The fraction is DiDonato and Morris's (ACM TOMS, 1992), for `x < (p + 1) / (p + q + 2)`.
    """
    zero = (0.0, 0.0, 0.0, 0.0)
    a = (p, 1.0 if by_p > 0 else 0.0, 0.0 if by_q > 0 else 1.0, 0.0)
    b = (q, 1.0 - a[1], 1.0 - a[2], 0.0)
    both, lead = jet_sum(a, 1.0, b), jet_sum(jet_sum(zero, y, a), -x, b)
    upper = lower = jet_quotient(jet_plus(lead, 1.0), jet_plus(a, 1.0))
    slopes = log_slopes(upper)
    for n in range(1, MOST_TERMS):
        below = jet_plus(a, 2.0 * n - 1.0)
        share = jet_sum(zero, n * x, jet_quotient(jet_plus(b, -1.0 * n), below))
        above = jet_product(share, jet_sum(zero, x, jet_quotient(jet_plus(both, n - 1.0), below)))
        if n > 1:
            above = jet_product(above, jet_plus(a, n - 1.0))
        rest = jet_quotient(jet_plus(a, 1.0 * n), jet_plus(below, 2.0))
        rest = jet_product(rest, jet_plus(lead, 1.0 + n * (1.0 + y)))
        beside = jet_plus(jet_sum(share, 1.0, rest), 1.0 * n)
        slopes, upper, lower, goes_on = fraction_step(slopes, upper, lower, above, beside, n)
        if not goes_on:
            return -slopes[1] if by_p + by_q == 1 else -slopes[3]
    return np.nan


@on_numbers
def bessel_leg(sense: float, order: float, v: float, x: float, t: Any, way: Any, left: Any) -> Any:
    """Along a straight path from `t`, on which the integrand has one peak at most."""
    total, peak = 0j, -np.inf
    for _ in range(MOST_TERMS):
        slope = (x * np.cosh(t) if sense == 0 else sense * x * np.sinh(t)) - v
        half = 0.5 * min(left, 4.0 / (2.0 + abs(slope) + np.sqrt(x * np.cosh(t.real))))
        at = t + way * half * (1.0 + GAUSS_RULE[0])
        exponent = -v * at + x * (np.sinh(at) if sense == 0 else 2 * sense * np.sinh(0.5 * at) ** 2)
        total += way * half * np.sum(GAUSS_RULE[1] * (-at) ** int(order) * np.exp(exponent))
        t, left, peak = t + 2.0 * half * way, left - 2.0 * half, max(peak, exponent[0].real)
        if not (left > 0 and exponent[-1].real > peak - 45.0 and np.isfinite(total)):
            return total
    return np.nan + 0j


@for_each_entry
def bessel_order_slope(kind: float, order: float, v: float, x: float) -> Any:
    """By `v`, of J, Y, `exp(-x) * I` or `exp(x) * K`, as `kind` is 0, 1, 2 or 3.

    Schläfli's integrals are taken on paths through a saddle point, so that little cancels.
    """
    if not (0 < x < np.inf and abs(v) < np.inf):
        return 0.0 if x == 0 and v > 0 and kind % 2 == 0 else np.nan
    if kind == 3:
        saddle = -np.arcsinh(v / x) + 0j
        ahead = bessel_leg(-1.0, order, v, x, saddle, 1 + 0j, np.inf)
        return 0.5 * (ahead - bessel_leg(-1.0, order, v, x, saddle, -1 + 0j, np.inf)).real
    sense = 1.0 if kind == 2 else 0.0
    saddle = (np.arcsinh(v / x) if kind == 2 else np.arccosh(max(v / x, 1.0))) + 0j
    total = bessel_leg(sense, order, v, x, saddle, 1j, np.pi)
    total += bessel_leg(sense, order, v, x, saddle + np.pi * 1j, 1 + 0j, np.inf)
    if kind == 1:
        return (bessel_leg(sense, order, v, x, saddle, -1 + 0j, np.inf) - total).real / np.pi
    return total.imag / np.pi


@for_each_entry
def carlson_integral(
    i: float, j: float, k: float, m: float, x: float, y: float, z: float, w: float
) -> Any:
    """Over t > 0, of `(t + x)**-i * (t + y)**-j * (t + z)**-k * (t + w)**-m`.

    The trapezoidal rule in `log(t)` converges geometrically.
    """
    least, at_zero, largest = np.inf, 0.0, max(x, y, z, w)
    for power, shift in ((i, x), (j, y), (k, z), (m, w)):
        if not 0 <= shift < np.inf:
            return np.nan
        least, at_zero = (min(least, shift), at_zero) if shift else (least, at_zero + power)
    if at_zero >= 1:
        return np.inf
    step = 0.25
    low, high = np.log(least) - 40 / (1 - at_zero), np.log(largest) + 40 / (i + j + k + m - 1)
    s = low + step * np.arange(int((high - low) / step))
    t = np.exp(s)
    sizes = s - i * np.log(t + x) - j * np.log(t + y) - k * np.log(t + z) - m * np.log(t + w)
    return step * np.sum(np.exp(sizes))
