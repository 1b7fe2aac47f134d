"""The table of special functions, under SciPy's names. A rule takes (result, *operands).

An order or a shape parameter has no rule; the front end sees to it that it is a constant.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.types import DType, promote
from s2sad.primitives.elementwise import Elementwise, Over, Partial, Rule
from s2sad.primitives.functions import chain, erf, erfc, exp, log, log1p, sign

_ROOT_PI, _ROOT_TWO = math.sqrt(math.pi), math.sqrt(2.0)

BY_NAME: dict[str, Elementwise] = {"erf": erf, "erfc": erfc}


class Special(Elementwise):
    """All operands have the result's dtype."""

    def __init__(self, known_as: str, *rules: Rule | None, **options: Any) -> None:
        defaults: dict[str, Any] = {"name": known_as, "compiled": f"scipy_{known_as}"}
        super().__init__(np.add, *rules, path=f"scipy.special.{known_as}", **defaults | options)
        BY_NAME[known_as] = self

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return (promote(*(arg.type for arg in op.args)),) * (len(op.args) + 1)


def _number(number: float, like: Value) -> Value:
    """SciPy would widen float32 beside one of Python's numbers."""
    return b.convert(b.as_value(number), like.type)


def _neighbours(family: Elementwise, order: Value, x: Value, second_sign: int) -> Value:
    """Half the sum or difference of the Bessel functions of the next lower and higher orders."""
    return 0.5 * (family(order - 1, x) + second_sign * family(order + 1, x))


def _gamma_density(_: Value, shape: Value, x: Value) -> Value:
    return exp(xlogy(shape - 1, x) - x - gammaln(shape))


def _beta_density(_: Value, p: Value, q: Value, x: Value) -> Value:
    return exp(xlogy(p - 1, x) + xlog1py(q - 1, -x) - betaln(p, q))


def _student_density(_: Value, freedom: Value, t: Value) -> Value:
    scale = betaln(0.5 * freedom, _number(0.5, t)) + 0.5 * log(freedom)
    return exp(-0.5 * (freedom + 1) * log1p(t * t / freedom) - scale)


def _log_ndtr_slope(_: Value, x: Value) -> Partial:
    # The density over the distribution, in a form that does not underflow in the left tail.
    return _ROOT_TWO / _ROOT_PI / erfcx(x / -_ROOT_TWO)


expit: Special = Special("expit", lambda y, x: y * expit(-x))
log_expit = Special("log_expit", lambda y, x: expit(-x))
logit = Special("logit", lambda y, p: Over(p * (1.0 - p)))

zeta: Special = Special(
    "zeta", None, lambda y, s, x: -s * zeta(s + 1, x), compiled="hurwitz_zeta", overflows=True
)
psi = Special("psi", lambda y, x: zeta(_number(2.0, x), x), overflows=True)
gammaln = Special("gammaln", lambda y, x: psi(x), name="lgamma", compiled="math.lgamma")
loggamma = Special("loggamma", lambda y, x: psi(x))
gamma = Special("gamma", lambda y, x: y * psi(x), overflows=True)
gammasgn = Special("gammasgn")
betaln = Special("betaln", lambda y, p, q: psi(p) - psi(p + q), lambda y, p, q: psi(q) - psi(p + q))
beta = Special(
    "beta", lambda y, p, q: y * (psi(p) - psi(p + q)), lambda y, p, q: y * (psi(q) - psi(p + q))
)
gammainc = Special("gammainc", None, _gamma_density, singular=True)
gammaincc = Special("gammaincc", None, lambda y, a, x: -_gamma_density(y, a, x), singular=True)
betainc = Special("betainc", None, None, _beta_density, singular=True)
stdtr = Special("stdtr", None, _student_density)

erfinv = Special("erfinv", lambda y, x: 0.5 * _ROOT_PI * exp(y * y))
erfcinv = Special("erfcinv", lambda y, x: -0.5 * _ROOT_PI * exp(y * y))
erfcx = Special("erfcx", lambda y, x: 2.0 * (x * y - 1.0 / _ROOT_PI), overflows=True)
dawsn = Special("dawsn", lambda y, x: 1.0 - 2.0 * x * y)
ndtr = Special("ndtr", lambda y, x: exp(-0.5 * x * x) / (_ROOT_TWO * _ROOT_PI))
log_ndtr = Special("log_ndtr", _log_ndtr_slope)
ndtri = Special("ndtri", lambda y, p: _ROOT_TWO * _ROOT_PI * exp(0.5 * y * y))
exp1 = Special("exp1", lambda y, x: -exp(-x) / x)
expi = Special("expi", lambda y, x: exp(x) / x, overflows=True)

xlogy = Special("xlogy", lambda y, p, q: log(q), lambda y, p, q: chain(p, 1.0 / q), singular=True)
xlog1py = Special(
    "xlog1py", lambda y, p, q: log1p(q), lambda y, p, q: chain(p, 1.0 / (1.0 + q)), singular=True
)
entr = Special("entr", lambda y, p: -1.0 - log(p), singular=True)
rel_entr = Special(
    "rel_entr", lambda y, p, q: 1.0 + log(p / q), lambda y, p, q: -chain(p, 1.0 / q), singular=True
)
kl_div = Special(
    "kl_div", lambda y, p, q: log(p / q), lambda y, p, q: 1.0 - chain(p, 1.0 / q), singular=True
)

jv: Special = Special("jv", None, lambda y, v, x: _neighbours(jv, v, x, -1), singular=True)
yv: Special = Special("yv", None, lambda y, v, x: _neighbours(yv, v, x, -1))
iv: Special = Special("iv", None, lambda y, v, x: _neighbours(iv, v, x, 1), singular=True)
kv: Special = Special("kv", None, lambda y, v, x: -_neighbours(kv, v, x, 1))
ive: Special = Special(
    "ive", None, lambda y, v, x: _neighbours(ive, v, x, 1) - sign(x) * y, singular=True
)
kve: Special = Special("kve", None, lambda y, v, x: y - _neighbours(kve, v, x, 1))
# The slopes of order 1 avoid dividing by x, which may be 0.
j0: Special = Special("j0", lambda y, x: -j1(x))
j1: Special = Special("j1", lambda y, x: 0.5 * (j0(x) - jv(_number(2.0, x), x)))
y0: Special = Special("y0", lambda y, x: -y1(x))
y1: Special = Special("y1", lambda y, x: y0(x) - y / x)
i0: Special = Special("i0", lambda y, x: i1(x), overflows=True)
i1: Special = Special("i1", lambda y, x: 0.5 * (i0(x) + iv(_number(2.0, x), x)), overflows=True)
k0: Special = Special("k0", lambda y, x: -k1(x))
k1: Special = Special("k1", lambda y, x: -k0(x) - y / x)
i0e: Special = Special("i0e", lambda y, x: i1e(x) - sign(x) * y)
i1e: Special = Special("i1e", lambda y, x: 0.5 * (i0e(x) + ive(_number(2.0, x), x)) - sign(x) * y)
k0e: Special = Special("k0e", lambda y, x: y - k1e(x))
k1e: Special = Special("k1e", lambda y, x: y - k0e(x) - y / x)
