"""The table of special functions, under SciPy's names. A rule takes (result, *operands).

The other `special_*` modules add to it. Where a parameter has no rule, the front end sees to it
that it is a constant.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.types import DType, Type, promote
from s2sad.primitives import functions as f
from s2sad.primitives import series
from s2sad.primitives.complex_numbers import part_type
from s2sad.primitives.elementwise import Elementwise, Formula, Over, Partial, Rule, number
from s2sad.primitives.functions import chain, erf, erfc, exp, log, log1p, ratio, where

_ROOT_PI, _ROOT_TWO = math.sqrt(math.pi), math.sqrt(2.0)

BY_NAME: dict[str, Elementwise] = {"erf": erf, "erfc": erfc}


class Special(Elementwise):
    """All operands have the result's dtype, but the leading `parameters` are always real."""

    parameters = 0

    def __init__(self, known_as: str, *rules: Rule | None, **options: Any) -> None:
        defaults: dict[str, Any] = {"name": known_as, "compiled": f"scipy_{known_as}"}
        defaults["path"] = f"scipy.special.{known_as}"
        super().__init__(np.add, *rules, **defaults | options)
        BY_NAME[known_as] = self

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        whole = Type(promote(*(arg.type for arg in op.args)))
        real = (part_type(whole).dtype,) * self.parameters
        return (*real, *(whole.dtype,) * (len(op.args) + 1 - self.parameters))


class Numerical(Elementwise):
    """One of the runtime's routines for slopes, which is only used to write out a `Formula`."""

    def __init__(self, name: str) -> None:
        super().__init__(np.add, name=name, path=name)

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return (np.dtype(np.float64),) * (len(op.args) + 1)


def real(parameter: Value) -> Value:
    """A rule is given its parameters in the type of its result."""
    return b.convert(parameter, part_type(parameter.type))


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

erfinv = Special("erfinv", lambda y, x: 0.5 * _ROOT_PI * exp(y * y))
erfcinv = Special("erfcinv", lambda y, x: -0.5 * _ROOT_PI * exp(y * y))
erfcx = Special("erfcx", lambda y, x: erfcx_slope(x, order=1), overflows=True)
dawsn = Special("dawsn", lambda y, x: dawsn_slope(x, order=1))
erfi = Special("erfi", lambda y, x: 2.0 / _ROOT_PI * exp(x * x), overflows=True)
wofz = Special("wofz", lambda y, z: -1j * erfcx_slope(-1j * z, order=1), overflows=True)
ndtr = Special("ndtr", lambda y, x: exp(-0.5 * x * x) / (_ROOT_TWO * _ROOT_PI))
log_ndtr = Special("log_ndtr", lambda y, x: inverse_mills(x))
ndtri = Special("ndtri", lambda y, p: _ROOT_TWO * _ROOT_PI * exp(0.5 * y * y))
ndtri_exp = Special("ndtri_exp", lambda y, level: Over(inverse_mills(y)))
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

# Those whose rules hold for complex numbers too.
HOLOMORPHIC = {erf, erfc, erfcx, erfi, dawsn, wofz, ndtr, exp1, expi, xlogy, xlog1py}
HOLOMORPHIC |= {gamma, loggamma, psi}


# The slopes that the rules above are written with. Where one has cases, each is given only
# arguments from its own range, so that it does not overflow on those of another.

_ERROR_TAIL, _MILLS_TAIL = 8.0, 10.0


def derivatives(name: str, value: Callable[..., Value], *by_parameters: Rule) -> Formula:
    """A formula for each `order` of derivative in its last operand."""

    def next_order(_: Value, *operands: Value, order: int) -> Partial:
        return formula(*operands, order=order + 1)

    formula = Formula(name, value, *by_parameters, next_order, wide=True, singular=True)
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


def _inverse_mills_slope(y: Value, x: Value) -> Partial:
    is_far = x < -_MILLS_TAIL
    tail = series.mills_excess(where(is_far, -x, _MILLS_TAIL))
    return -chain(y, where(is_far, tail, x + y))


def polygamma(order: int, x: Value) -> Value:
    if order == 0:
        return psi(x)
    return (1 if order % 2 else -1) * math.factorial(order) * zeta(number(order + 1.0, x), x)


def _psi_drop(p: Value, q: Value, order: int) -> Value:
    """The polygamma function at p, less that at p + q."""
    # Over a short span it is the integral of the next one, by Gauss's rule with two points.
    is_short = 500.0 * f.absolute(q) < p
    middle = where(is_short, p + 0.5 * q, 1e9)  # where `zeta` is quick
    reach = where(is_short, q / math.sqrt(12.0), 0.0)
    heights = polygamma(order + 1, middle - reach) + polygamma(order + 1, middle + reach)
    return where(is_short, -0.5 * q * heights, polygamma(order, p) - polygamma(order, p + q))


def _log_ratio(p: Value, q: Value) -> Value:
    change = (p - q) / q
    is_close = f.absolute(change) < 0.5
    return where(is_close, log1p(where(is_close, change, 0.0)), log(p) - log(q))


erfcx_slope: Formula = derivatives(
    "erfcx_slope", functools.partial(_error_slope, erfcx, 1, 1 / _ROOT_PI)
)
dawsn_slope: Formula = derivatives("dawsn_slope", functools.partial(_error_slope, dawsn, -1, 0.5))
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
    lambda y, p, q, order: -polygamma(order + 1, p + q),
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
