"""The table of special functions, under SciPy's names. A rule takes (result, *operands).

An order or a shape parameter has no rule; the front end sees to it that it is a constant.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value, constant
from s2sad.ir.types import DType, Type, promote
from s2sad.primitives import functions as f
from s2sad.primitives import series
from s2sad.primitives.complex_numbers import part_type
from s2sad.primitives.elementwise import Elementwise, Formula, Over, Partial, Rule, number
from s2sad.primitives.functions import chain, erf, erfc, exp, log, log1p, ratio, where

_ROOT_PI, _ROOT_TWO = math.sqrt(math.pi), math.sqrt(2.0)

BY_NAME: dict[str, Elementwise] = {"erf": erf, "erfc": erfc}


class Special(Elementwise):
    """All operands have the result's dtype, but an order is always real."""

    def __init__(self, known_as: str, *rules: Rule | None, **options: Any) -> None:
        defaults: dict[str, Any] = {"name": known_as, "compiled": f"scipy_{known_as}"}
        super().__init__(np.add, *rules, path=f"scipy.special.{known_as}", **defaults | options)
        BY_NAME[known_as] = self

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        whole = Type(promote(*(arg.type for arg in op.args)))
        own = (whole if rule else part_type(whole) for rule in self.rules or [None])
        return (*(of.dtype for of in own), whole.dtype)


def _member(family: Special, v: Value, x: Value) -> Value:
    """A modified Bessel function of order 0 or 1 has a routine of its own, which is quicker."""
    fixed = constant(v)
    if fixed not in (-1, 0, 1) or family not in _OWN_ROUTINES or x.type.kind == "c":
        return family(b.convert(v, part_type(v.type)), x)
    return _OWN_ROUTINES[family][bool(fixed)](x)


def _neighbours(family: Special, v: Value, x: Value, second_sign: int) -> Value:
    """Half the sum or difference of the Bessel functions of the next lower and higher orders."""
    return 0.5 * _member(family, v - 1, x) + 0.5 * second_sign * _member(family, v + 1, x)


def _trigamma(y: Value, x: Value) -> Value:
    if x.type.kind == "c":
        reason = "`psi` has no derivative at a complex number that s2sad knows"
        raise UnsupportedError(reason, b.cursor.loc, "give it a custom_jvp")
    return zeta(number(2.0, x), x)


expit = Special("expit", lambda y, x: 0.25 * f.sech_squared(0.5 * x))
log_expit = Special("log_expit", lambda y, x: f.logistic(x, sense=-1))
logit = Special("logit", lambda y, p: 1.0 / p + 1.0 / (1.0 - p))

zeta: Special = Special(
    "zeta", None, lambda y, s, x: -s * zeta(s + 1, x), compiled="hurwitz_zeta", overflows=True
)
psi = Special("psi", _trigamma, overflows=True, pole=0)
gammaln = Special(
    "gammaln", lambda y, x: psi(x), name="lgamma", compiled="math.lgamma", device="lgamma"
)
loggamma = Special("loggamma", lambda y, x: psi(x))
gamma = Special("gamma", lambda y, x: (y, psi(x)), overflows=True, device="gamma", pole=0)
gammasgn = Special("gammasgn")
betaln = Special(
    "betaln", lambda y, p, q: psi_drop(p, q, order=0), lambda y, p, q: psi_drop(q, p, order=0)
)
beta = Special(
    "beta",
    lambda y, p, q: (y, psi_drop(p, q, order=0)),
    lambda y, p, q: (y, psi_drop(q, p, order=0)),
)
gammainc = Special("gammainc", None, lambda y, a, x: gamma_density(a, x, order=0), singular=True)
gammaincc = Special("gammaincc", None, lambda y, a, x: -gamma_density(a, x, order=0), singular=True)
betainc = Special(
    "betainc", None, None, lambda y, p, q, x: beta_density(p, q, x, order=0), singular=True
)
stdtr = Special("stdtr", None, lambda y, freedom, t: student_density(freedom, t))

erfinv = Special("erfinv", lambda y, x: 0.5 * _ROOT_PI * exp(y * y))
erfcinv = Special("erfcinv", lambda y, x: -0.5 * _ROOT_PI * exp(y * y))
erfcx = Special("erfcx", lambda y, x: erfcx_slope(x, order=1), overflows=True)
dawsn = Special("dawsn", lambda y, x: dawsn_slope(x, order=1))
erfi = Special("erfi", lambda y, x: 2.0 / _ROOT_PI * exp(x * x), overflows=True)
wofz = Special("wofz", lambda y, z: -1j * erfcx_slope(-1j * z, order=1), overflows=True)
ndtr = Special("ndtr", lambda y, x: exp(-0.5 * x * x) / (_ROOT_TWO * _ROOT_PI))
log_ndtr = Special("log_ndtr", lambda y, x: inverse_mills(x))
ndtri = Special("ndtri", lambda y, p: _ROOT_TWO * _ROOT_PI * exp(0.5 * y * y))
exp1 = Special("exp1", lambda y, x: -exp(-x) / x)
expi = Special("expi", lambda y, x: exp(0.5 * x) / x * exp(0.5 * x), overflows=True)

xlogy = Special("xlogy", lambda y, p, q: log(q), lambda y, p, q: ratio(p, q), singular=True)
xlog1py = Special(
    "xlog1py", lambda y, p, q: log1p(q), lambda y, p, q: ratio(p, 1.0 + q), singular=True
)
entr = Special("entr", lambda y, p: -1.0 - log(p), singular=True)
rel_entr = Special(
    "rel_entr", lambda y, p, q: 1.0 + log_ratio(p, q), lambda y, p, q: -ratio(p, q), singular=True
)
kl_div = Special(
    "kl_div", lambda y, p, q: log_ratio(p, q), lambda y, p, q: shortfall(p, q), singular=True
)

jv: Special = Special("jv", None, lambda y, v, x: _neighbours(jv, v, x, -1), singular=True)
yv: Special = Special("yv", None, lambda y, v, x: _neighbours(yv, v, x, -1))
iv: Special = Special("iv", None, lambda y, v, x: _neighbours(iv, v, x, 1), singular=True)
kv: Special = Special("kv", None, lambda y, v, x: -_neighbours(kv, v, x, 1))
hankel1: Special = Special("hankel1", None, lambda y, v, z: _neighbours(hankel1, v, z, -1))
hankel2: Special = Special("hankel2", None, lambda y, v, z: _neighbours(hankel2, v, z, -1))
ive = Special("ive", None, lambda y, v, x: ive_slope(v, x, order=1), singular=True)
kve = Special("kve", None, lambda y, v, x: kve_slope(v, x, order=1))
# The slopes of order 1 avoid dividing by x, which may be 0.
j0: Special = Special("j0", lambda y, x: -j1(x), is_even=True)
j1: Special = Special("j1", lambda y, x: 0.5 * (j0(x) - jv(number(2.0, x), x)))
y0: Special = Special("y0", lambda y, x: -y1(x))
y1: Special = Special("y1", lambda y, x: y0(x) - y / x)
i0: Special = Special("i0", lambda y, x: i1(x), overflows=True, is_even=True)
i1: Special = Special("i1", lambda y, x: _neighbours(iv, number(1.0, x), x, 1), overflows=True)
k0: Special = Special("k0", lambda y, x: -k1(x))
k1: Special = Special("k1", lambda y, x: -k0(x) - y / x)
i0e = Special("i0e", lambda y, x: ive_slope(0.0, x, order=1))
i1e = Special("i1e", lambda y, x: ive_slope(1.0, x, order=1))
k0e = Special("k0e", lambda y, x: kve_slope(0.0, x, order=1))
k1e = Special("k1e", lambda y, x: kve_slope(1.0, x, order=1))
# Those whose rules hold for complex numbers too.
HOLOMORPHIC = {erf, erfc, erfcx, erfi, dawsn, wofz, ndtr, exp1, expi, xlogy, xlog1py}
HOLOMORPHIC |= {gamma, loggamma, psi, jv, yv, iv, kv, hankel1, hankel2}
_OWN_ROUTINES = {iv: (i0, i1), kv: (k0, k1), ive: (i0e, i1e), kve: (k0e, k1e)}


# The slopes that the rules above are written with. Where one has cases, each is given only
# arguments from its own range, so that it does not overflow on those of another.

_ERROR_TAIL, _BESSEL_TAIL, _MILLS_TAIL = 8.0, 30.0, 10.0


def _derivatives(name: str, value: Callable[..., Value], parameters: int = 0) -> Formula:
    """A formula for each `order` of derivative in its last operand."""

    def next_order(_: Value, *operands: Value, order: int) -> Partial:
        return formula(*operands, order=order + 1)

    formula = Formula(name, value, *[None] * parameters, next_order, wide=True, singular=True)
    return formula


def _error_slope(function: Special, sense: int, scale: float, x: Value, order: int) -> Value:
    """A derivative of the `function` whose slope is `2 * sense * (x * y - scale)`."""
    if x.type.kind != "c":
        is_far = (x if sense > 0 else f.absolute(x)) > _ERROR_TAIL
    elif sense > 0:
        is_far = (f.absolute(x) > _ERROR_TAIL) & (b.convert(x, part_type(x.type)) >= 0)
    else:
        is_far = b.convert(x * x, part_type(x.type)) > _ERROR_TAIL**2
    near, lower = where(is_far, 0.0, x), function(x)
    current = 2.0 * sense * (near * lower - scale)
    for n in range(1, order):
        lower, current = current, 2.0 * sense * (near * current + n * lower)
    tail = series.error_function(where(is_far, x, _ERROR_TAIL), sense, order)
    return where(is_far, scale * tail, current)


def _bessel_slope(family: Special, sense: int, v: Value, x: Value, order: int) -> Value:
    """A derivative of `exp(-sense * x)` times I (if `sense` is 1) or K (if it is -1)."""
    side, size = (f.sign(x), f.absolute(x)) if sense > 0 else (1.0, x)
    row = [_member(family, v + k, x) for k in range(-order, order + 1)]
    while len(row) > 1:
        triples = zip(row, row[1:], row[2:], strict=False)
        row = [sense * (0.5 * (low + high) - side * own) for low, own, high in triples]
    start = _BESSEL_TAIL + v * v
    is_far = size > start
    tail = series.scaled_bessel(v, where(is_far, size, start), sense, order)
    if sense > 0:  # only whole orders reach negative arguments
        tail = where(x < 0, where(((v + order) % 2).eq(0), tail, -tail), tail)
    return where(is_far, math.pi ** (-0.5 * sense) / _ROOT_TWO * tail, row[0])


def _inverse_mills_slope(y: Value, x: Value) -> Partial:
    is_far = x < -_MILLS_TAIL
    tail = series.mills_excess(where(is_far, -x, _MILLS_TAIL))
    return -chain(y, where(is_far, tail, x + y))


def _polygamma(order: int, x: Value) -> Value:
    if order == 0:
        return psi(x)
    return (1 if order % 2 else -1) * math.factorial(order) * zeta(number(order + 1.0, x), x)


def _psi_drop(p: Value, q: Value, order: int) -> Value:
    """The polygamma function at p, less that at p + q."""
    # Over a short span it is the integral of the next one, by Gauss's rule with two points.
    is_short = 500.0 * f.absolute(q) < p
    middle = where(is_short, p + 0.5 * q, 1e9)  # where `zeta` is quick
    reach = where(is_short, q / math.sqrt(12.0), 0.0)
    heights = _polygamma(order + 1, middle - reach) + _polygamma(order + 1, middle + reach)
    return where(is_short, -0.5 * q * heights, _polygamma(order, p) - _polygamma(order, p + q))


def _log_ratio(p: Value, q: Value) -> Value:
    change = (p - q) / q
    is_close = f.absolute(change) < 0.5
    return where(is_close, log1p(where(is_close, change, 0.0)), log(p) - log(q))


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
    freedom = f.minimum(freedom, 1e100)
    half, size = 0.5 * freedom, f.absolute(t) / f.sqrt(freedom)
    peak = _log_gamma_density(half, half) - _log_gamma_density(half + 0.5, half)
    spread = where(
        size > 1e100, 2.0 * log(f.maximum(size, 1.0)), log1p(f.minimum(size, 1e100) ** 2)
    )
    return exp(peak - (half + 0.5) * spread) / (_ROOT_TWO * _ROOT_PI)


def _student_density_slope(y: Value, freedom: Value, t: Value) -> Partial:
    spread = f.hypot(1.0, t / f.sqrt(freedom))
    return -(1.0 + 1.0 / freedom) * chain(y, t / spread / spread)


erfcx_slope: Formula = _derivatives(
    "erfcx_slope", functools.partial(_error_slope, erfcx, 1, 1 / _ROOT_PI)
)
dawsn_slope: Formula = _derivatives("dawsn_slope", functools.partial(_error_slope, dawsn, -1, 0.5))
ive_slope: Formula = _derivatives("ive_slope", functools.partial(_bessel_slope, ive, 1), 1)
kve_slope: Formula = _derivatives("kve_slope", functools.partial(_bessel_slope, kve, -1), 1)
gamma_density: Formula = _derivatives("gamma_density", _gamma_density, 1)
beta_density: Formula = _derivatives("beta_density", _beta_density, 2)
# The normal density over its distribution function.
inverse_mills: Formula = Formula(
    "inverse_mills",
    lambda x: _ROOT_TWO / _ROOT_PI / erfcx(x / -_ROOT_TWO),
    _inverse_mills_slope,
    wide=True,
)
psi_drop: Formula = Formula(
    "psi_drop",
    _psi_drop,
    lambda y, p, q, order: psi_drop(p, q, order=order + 1),
    lambda y, p, q, order: -_polygamma(order + 1, p + q),
    wide=True,
    overflows=True,
)
log_ratio: Formula = Formula(
    "log_ratio", _log_ratio, lambda y, p, q: Over(p), lambda y, p, q: Over(-q), wide=True
)
# 1 - p / q
shortfall: Formula = Formula(
    "shortfall",
    lambda p, q: where(p.eq(0), 1.0, (q - p) / q),
    lambda y, p, q: Over(-q),
    lambda y, p, q: (Over(q), ratio(p, q)),
    overflows=True,
)
student_density: Formula = Formula(
    "student_density", _student_density, None, _student_density_slope, wide=True
)
