"""Special functions of float64 for other overlays, which need SciPy only when they are run."""

from typing import Any

import numpy as np

from s2sad.frontend.arrays.operands import operand
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.library.intrinsics import elementwise, fixed
from s2sad.primitives import functions as f
from s2sad.primitives import special, special_bessel, special_integrals, special_tails

_DOUBLE = types.scalar(np.float64)
_SMALL = 0.05  # below which the quotients here are summed as series


@native
def double(cx: Context, value: Any) -> Any:
    """NumPy's float64, or an array of it."""
    return v.known(b.convert(operand(cx, value), _DOUBLE))


@native
def where(cx: Context, condition: Any, first: Any, second: Any) -> Any:
    """Of numbers it gives a float64, where NumPy's would make an array."""
    return double.run(cx, elementwise.run(cx, f.where, condition, first, second))


def _row(prim: Any) -> Any:
    return native(lambda cx, *args: elementwise.run(cx, prim, *(double.run(cx, x) for x in args)))


chain, erf, erfinv = _row(f.chain), _row(f.erf), _row(special.erfinv)
expit, log_expit, logit = _row(special.expit), _row(special.log_expit), _row(special.logit)
gamma, gammaln, psi = _row(special.gamma), _row(special.gammaln), _row(special.psi)
betaln, zeta = _row(special.betaln), _row(special.zeta)
ndtr, log_ndtr = _row(special.ndtr), _row(special.log_ndtr)
ndtri, ndtri_exp = _row(special.ndtri), _row(special.ndtri_exp)
xlogy, xlog1py = _row(special.xlogy), _row(special.xlog1py)
entr, rel_entr = _row(special.entr), _row(special.rel_entr)
gammainc, gammaincinv = _row(special_tails.gammainc), _row(special_tails.gammaincinv)
gammaincc, gammainccinv = _row(special_tails.gammaincc), _row(special_tails.gammainccinv)
betainc, betaincinv = _row(special_tails.betainc), _row(special_tails.betaincinv)
betaincc, betainccinv = _row(special_tails.betaincc), _row(special_tails.betainccinv)
stdtr, stdtrit = _row(special_tails.stdtr), _row(special_tails.stdtrit)
jv, yv = _row(special_bessel.jv), _row(special_bessel.yv)
iv, kv = _row(special_bessel.iv), _row(special_bessel.kv)
i0e, i1e, ive = _row(special_bessel.i0e), _row(special_bessel.i1e), _row(special_bessel.ive)
hyp0f1, owens_t = _row(special_integrals.hyp0f1), _row(special_integrals.owens_t)
elliprf, amplitude = _row(special_integrals.elliprf), _row(special_integrals.amplitude)


def _over(c: Any, x: Any, far: Any, ratios: Any) -> Any:
    """`far(c * x) / c`, whose series is `x` times one with these `ratios` of terms."""
    u = chain(c, x)
    is_near = np.abs(fixed(u)) < _SMALL
    near, total = where(is_near, u, 0.0), 1.0
    for ratio in ratios:
        total = 1.0 + ratio * near * total
    return where(is_near, x * total, far(u) / where(is_near, 1.0, c))


_EXPM1 = tuple(1 / k for k in range(10, 1, -1))
_LOG1P = tuple(-k / (k + 1) for k in range(14, 0, -1))


def expm1_over(c: Any, x: Any) -> Any:
    """`expm1(c * x) / c`, which is smooth where `c` is 0."""
    return _over(c, x, np.expm1, _EXPM1)


def log1p_over(c: Any, x: Any) -> Any:
    return _over(c, x, np.log1p, _LOG1P)


def log1mexp(x: Any) -> Any:
    """`log(1 - exp(x))`, with the digits of both tails."""
    is_near = fixed(x) > -0.7
    near = np.log(-np.expm1(where(is_near, x, -1.0)))
    return where(is_near, near, np.log1p(-np.exp(where(is_near, -1.0, x))))
