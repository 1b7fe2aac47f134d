"""The rows of `special` for the incomplete gamma and beta functions, Student's, and the inverses.

A slope by a shape is the smaller tail times slopes of its logarithm, which the runtime sums.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.primitives import functions as f
from s2sad.primitives import series
from s2sad.primitives.elementwise import Formula, Over, Partial, Rule, number
from s2sad.primitives.functions import chain, exp, log, log1p, where
from s2sad.primitives.special import (
    Numerical,
    Special,
    derivatives,
    gammaln,
    polygamma,
    psi,
    psi_drop,
    xlogy,
)

Slope = Callable[..., Value]  # of a distribution function, given its operands
_MOST_FREEDOM = 1e100


def _tail(name: str, sense: int, *slopes: Slope) -> Special:
    def rule(slope: Slope) -> Rule:
        return lambda y, *operands: slope(*operands) if sense > 0 else -slope(*operands)

    return Special(name, *map(rule, slopes), singular=True)


def _inverse(name: str, sense: int, *slopes: Slope) -> Special:
    """By the implicit function theorem."""
    *by_shapes, density = slopes

    def rule(slope: Slope) -> Rule:
        return lambda y, *given: -f.ratio(slope(*given[:-1], y), density(*given[:-1], y))

    def by_level(y: Value, *given: Value) -> Partial:
        return Over(sense * density(*given[:-1], y))

    return Special(name, *map(rule, by_shapes), by_level, singular=True)


_GAMMA = (lambda a, x: gamma_by_shape(a, x, order=1), lambda a, x: gamma_density(a, x, order=0))
_BETA = (
    lambda p, q, x: beta_by_shapes(p, q, x, by=(0,)),
    lambda p, q, x: beta_by_shapes(p, q, x, by=(1,)),
    lambda p, q, x: beta_density(p, q, x, order=0),
)
_STUDENT = (
    lambda n, t: 0.5 * (student_by_shape(n, t, order=1) - chain(t, student_density(n, t)) / n),
    lambda n, t: student_density(n, t),
)
gammainc, gammaincc = _tail("gammainc", 1, *_GAMMA), _tail("gammaincc", -1, *_GAMMA)
betainc, betaincc = _tail("betainc", 1, *_BETA), _tail("betaincc", -1, *_BETA)
stdtr, stdtrit = _tail("stdtr", 1, *_STUDENT), _inverse("stdtrit", 1, *_STUDENT)
gammaincinv = _inverse("gammaincinv", 1, *_GAMMA)
gammainccinv = _inverse("gammainccinv", -1, *_GAMMA)
betaincinv, betainccinv = _inverse("betaincinv", 1, *_BETA), _inverse("betainccinv", -1, *_BETA)


# The densities, and their derivatives by the argument.


def _log_gamma_density(a: Value, x: Value, less: int = 0) -> Value:
    """Of `x ** (a - 1 - less) * exp(-x) / gamma(a)`, whose factors nearly cancel if a is large."""
    is_large = (a > series.STIRLING_START + 1) & (x > 0.5 * a) & (x < 2.0 * a)
    mode = f.maximum(a - 1, series.STIRLING_START)
    near = where(is_large, x, mode)
    change = (near - mode) / mode
    large = mode * (log1p(change) - change) - series.stirling_rest(mode) - xlogy(float(less), near)
    return where(is_large, large, xlogy(a - (1 + less), f.minimum(x, 1e308)) - x - gammaln(a))


def _falling(a: Value, count: int) -> Value:
    """The factor that `x ** (a - 1)` gains when it is differentiated `count` times."""
    return functools.reduce(f.multiply, (a - k for k in range(1, count + 1)), number(1.0, a))


def _gamma_density(a: Value, x: Value, order: int) -> Value:
    """Leibniz's rule, in which a zero factor wins at the edge of the domain."""

    def term(k: int) -> Value:
        factor = math.comb(order, k) * _falling(a, k)
        size = chain(factor, exp(_log_gamma_density(a, x, k)))
        return -size if (order - k) % 2 else size

    return functools.reduce(f.add, map(term, range(order + 1)))


def _beta_density(p: Value, q: Value, x: Value, order: int) -> Value:
    """Likewise. The density is a quotient of gamma densities, at any scale."""
    scale = f.maximum(p + q, 1.0)
    shared = (1 + order) * log(scale) - _log_gamma_density(p + q, scale)

    def term(left: int, right: int) -> Value:
        below = _log_gamma_density(p, scale * x, left)
        above = _log_gamma_density(q, scale * (1.0 - x), right)
        factor = (-1) ** right * math.comb(order, left) * _falling(p, left) * _falling(q, right)
        return chain(factor, exp(below + above + shared))

    return functools.reduce(f.add, (term(k, order - k) for k in range(order + 1)))


def _student_density(freedom: Value, t: Value) -> Value:
    freedom = f.minimum(freedom, _MOST_FREEDOM)
    half, size = 0.5 * freedom, f.absolute(t) / f.sqrt(freedom)
    peak = _log_gamma_density(half, half) - _log_gamma_density(half + 0.5, half)
    spread = where(
        size > 1e100, 2.0 * log(f.maximum(size, 1.0)), log1p(f.minimum(size, 1e100) ** 2)
    )
    return exp(peak - (half + 0.5) * spread) / math.sqrt(2.0 * math.pi)


def _student_density_slope(y: Value, freedom: Value, t: Value) -> Partial:
    spread = f.hypot(1.0, t / f.sqrt(freedom))
    return -(1.0 + 1.0 / freedom) * chain(y, t / spread / spread)


# Derivatives by the shapes.


def _require_order(order: int) -> None:
    if order > 2:
        reason = "an incomplete gamma or beta function has only two derivatives by its shapes"
        raise UnsupportedError(reason, b.cursor.loc, "give it a custom_jvp")


def _with_score(density: Callable[[int], Value], order: int, score: Value, base: Value) -> Value:
    """A derivative by x of `density * score`, where `score` is `log(abs(base))` and a constant.

    `base` is x, or x - 1.
    """
    total = chain(density(order), score)
    for k in range(1, order + 1):
        factor = -math.comb(order, k) * math.factorial(k - 1)
        total = total + factor * chain(density(order - k), (-1.0 / base) ** k)
    return total


def _gamma_density_by_shape(y: Value, a: Value, x: Value, order: int) -> Partial:
    return _with_score(lambda k: gamma_density(a, x, order=k), order, log(x) - psi(a), x)


def _gamma_by_shape(a: Value, x: Value, order: int) -> Value:
    is_lower = x < a + 1.0
    tail = where(is_lower, gammainc(a, x), -gammaincc(a, x))
    shape = where(is_lower, a + 1.0, a)
    slope = log(x) - psi(shape) + _gamma_tail(1.0, a, x)
    if order == 2:
        slope = slope * slope - polygamma(1, shape) + _gamma_tail(2.0, a, x)
    return chain(tail, slope)


def _gamma_by_shape_again(y: Value, a: Value, x: Value, order: int) -> Partial:
    _require_order(order + 1)
    return gamma_by_shape(a, x, order=order + 1)


def _gamma_by_shape_and_argument(y: Value, a: Value, x: Value, order: int) -> Partial:
    score = log(x) - psi(a)
    return chain(gamma_density(a, x, order=0), score if order == 1 else score**2 - polygamma(1, a))


def _beta_score(p: Value, q: Value, logs: Sequence[Value], by: Sequence[int]) -> Value:
    """A derivative of the density's logarithm. `logs` are those of x and 1 - x."""
    own, other = (q, p) if by[0] else (p, q)
    if len(by) == 1:
        return logs[by[0]] - psi_drop(own, other, order=0)
    return -psi_drop(own, other, order=1) if by[0] == by[1] else polygamma(1, p + q)


def _from_logarithm(slope: Callable[[Sequence[int]], Value], by: Sequence[int]) -> Value:
    """A derivative of a function over its value, from those of its logarithm."""
    return slope(by) if len(by) == 1 else slope(by[:1]) * slope(by[1:]) + slope(by)


def _beta_slope(p: Value, q: Value, sides: Sequence[Sequence[Value]], by: Sequence[int]) -> Value:
    """`sides` has x, its logarithm and the lower tail; and then the same for 1 - x."""
    is_lower = sides[0][0] * (q + 1.0) < sides[1][0] * (p + 1.0)

    def ordered(first: Value | float, second: Value | float) -> tuple[Value, Value]:
        return where(is_lower, first, second), where(is_lower, second, first)

    (near, far), (x, y) = ordered(p, q), ordered(sides[0][0], sides[1][0])

    def log_slope(by: Sequence[int]) -> Value:
        counts = ordered(float(by.count(0)), float(by.count(1)))
        slope = _beta_tail(*counts, near, far, x, y)
        if len(set(by)) > 1:
            return slope + polygamma(1, p + q)
        # The tail has `near * beta(near, far)` below it, in which 1 / near must not cancel.
        own, other = (q, p) if by[0] else (p, q)
        shift = where(is_lower, 1.0 - by[0], float(by[0]))
        slope = slope - psi_drop(own + shift, other - shift, order=len(by) - 1)
        return slope + sides[by[0]][1] if len(by) == 1 else slope

    return chain(where(is_lower, sides[0][2], -sides[1][2]), _from_logarithm(log_slope, by))


def _beta_by_shapes(p: Value, q: Value, x: Value, by: Sequence[int]) -> Value:
    sides = (x, log(x), betainc(p, q, x)), (1.0 - x, log1p(-x), betaincc(p, q, x))
    return _beta_slope(p, q, sides, by)


def _beta_by_shapes_again(k: int, y: Value, *operands: Value, by: Sequence[int]) -> Partial:
    _require_order(len(by) + 1)
    return beta_by_shapes(*operands, by=tuple(sorted((*by, k))))


def _beta_by_shapes_and_argument(
    y: Value, p: Value, q: Value, x: Value, by: Sequence[int]
) -> Partial:
    score = functools.partial(_beta_score, p, q, (log(x), log1p(-x)))
    return chain(beta_density(p, q, x, order=0), _from_logarithm(score, by))


def _beta_density_by_shape(k: int, y: Value, p: Value, q: Value, x: Value, order: int) -> Partial:
    score = _beta_score(p, q, (log(x), log1p(-x)), (k,))
    return _with_score(lambda n: beta_density(p, q, x, order=n), order, score, x - 1.0 if k else x)


# Student's distribution function is a beta function's, with the shapes n / 2 and 1 / 2. Its slope
# by that first shape is taken at a fixed t / sqrt(n).


def _student_by_shape(n: Value, t: Value, order: int) -> Value:
    n = f.minimum(n, _MOST_FREEDOM)
    odds, half = t * t / n, number(0.5, n)
    x, y = 1.0 / (1.0 + odds), 1.0 / (1.0 + 1.0 / odds)
    sides = (x, -log1p(odds), 2.0 * stdtr(n, -f.absolute(t))), (y, y, betainc(half, 0.5 * n, y))
    return -0.5 * f.sign(t) * _beta_slope(0.5 * n, half, sides, (0,) * order)


def _student_score(n: Value, t: Value, order: int) -> Value:
    score = functools.partial(_beta_score, 0.5 * n, number(0.5, n), [-log1p(t * t / n)])
    return _from_logarithm(score, (0,) * order)


def _student_by_shape_and_argument(y: Value, n: Value, t: Value, order: int) -> Value:
    return chain(student_density(n, t), _student_score(n, t, order))


def _student_by_shape_again(y: Value, n: Value, t: Value, order: int) -> Partial:
    _require_order(order + 1)
    shifted = chain(t, _student_by_shape_and_argument(y, n, t, order)) / n
    return 0.5 * (student_by_shape(n, t, order=order + 1) - shifted)


def _student_density_by_freedom(y: Value, n: Value, t: Value) -> Partial:
    return 0.5 * chain(y, _student_score(n, t, 1) + (t * t - 1.0) / (n + t * t))


def _slopes(name: str, value: Callable[..., Value], *rules: Rule) -> Formula:
    return Formula(name, value, *rules, wide=True, singular=True)


_gamma_tail, _beta_tail = Numerical("gamma_tail_slope"), Numerical("beta_tail_slope")
gamma_density: Formula = derivatives("gamma_density", _gamma_density, _gamma_density_by_shape)
beta_density: Formula = derivatives(
    "beta_density", _beta_density, *(functools.partial(_beta_density_by_shape, k) for k in (0, 1))
)
student_density: Formula = Formula(
    "student_density",
    _student_density,
    _student_density_by_freedom,
    _student_density_slope,
    wide=True,
)
gamma_by_shape: Formula = _slopes(
    "gamma_by_shape", _gamma_by_shape, _gamma_by_shape_again, _gamma_by_shape_and_argument
)
beta_by_shapes: Formula = _slopes(
    "beta_by_shapes",
    _beta_by_shapes,
    *(functools.partial(_beta_by_shapes_again, k) for k in (0, 1)),
    _beta_by_shapes_and_argument,
)
student_by_shape: Formula = _slopes(
    "student_by_shape", _student_by_shape, _student_by_shape_again, _student_by_shape_and_argument
)
