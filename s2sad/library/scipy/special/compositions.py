"""The functions that are written with others. Each is worked out in float64."""

from typing import Any

import numpy as np

from s2sad.frontend.arrays.elementwise import write_result
from s2sad.frontend.arrays.operands import operand
from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.ir import builder as b
from s2sad.library.intrinsics import elementwise, fixed, refuse, rolled
from s2sad.library.scipy._solving import following, refuse_unless, scipys
from s2sad.library.scipy._varied import when_varied
from s2sad.library.scipy.special import _rows as sp
from s2sad.library.scipy.special._rows import where
from s2sad.library.scipy.special.ufuncs import result_type
from s2sad.primitives import special, special_integrals


def _define(name: str, formula: Any) -> None:
    @when_varied(f"special.{name}")
    @native
    def function(cx: Context, /, *args: Any, out: Any = None) -> Any:
        original, operands = scipys.run(cx, f"special.{name}"), [operand(cx, x) for x in args]
        is_complex = any(x.type.kind == "c" for x in operands)
        if is_complex or len(args) != original.nin:
            return host.call(cx, original, args, {} if out is None else {"out": out})
        of = result_type(original, operands)
        found = call_overlay(cx, formula, [sp.double.run(cx, x) for x in operands], {})
        if isinstance(found, tuple):
            result: Any = tuple(b.convert(operand(cx, x), of) for x in found)
        else:
            result = b.convert(operand(cx, found), of)
        return result if out is None else write_result(cx, out, result)


def _whole(n: Any) -> Any:
    return np.floor(fixed(n))


def _rgamma(x: Any) -> Any:
    is_right = fixed(x) > 0.5
    left = where(is_right, 0.0, x)
    reflected = sp.gamma(1.0 - left) * np.sin(np.pi * left) / np.pi
    formula = where(is_right, np.exp(-sp.gammaln(where(is_right, x, 1.0))), reflected)
    return following(elementwise(special_integrals.rgamma, fixed(x)), formula)


def _gamma_quotient(above: Any, below: Any, also: Any) -> Any:
    is_plain = (fixed(above) > 0) & (fixed(below) > 0) & (fixed(also) > 0)
    plain = np.exp(sp.gammaln(above) - sp.gammaln(below) - sp.gammaln(also))
    return where(is_plain, plain, sp.gamma(above) * _rgamma(below) * _rgamma(also))


def _binom(n: Any, k: Any) -> Any:
    value = elementwise(special_integrals.binom, fixed(n), fixed(k))
    return following(value, _gamma_quotient(n + 1.0, k + 1.0, n - k + 1.0))


def _poch(z: Any, m: Any) -> Any:
    value = elementwise(special_integrals.poch, fixed(z), fixed(m))
    return following(value, _gamma_quotient(z + m, z, np.float64(1.0)))


def _huber(delta: Any, r: Any) -> Any:
    inside = where(np.abs(fixed(r)) <= fixed(delta), 0.5 * r * r, delta * (abs(r) - 0.5 * delta))
    return where(fixed(delta) < 0, np.inf, inside)


def _pseudo_huber(delta: Any, r: Any) -> Any:
    inside = where(fixed(delta) == 0, delta * abs(r), r * r / (1.0 + np.hypot(1.0, r / delta)))
    return where(fixed(delta) < 0, np.inf, inside)


def _voigt_profile(x: Any, sigma: Any, gamma: Any) -> Any:
    is_narrow = np.abs(fixed(sigma)) < 1e-6 * np.hypot(fixed(x), fixed(gamma))
    width = np.sqrt(2.0) * where(is_narrow, 1.0, sigma)
    wide = elementwise(special.wofz, (x + 1j * gamma) / width).real / (np.sqrt(np.pi) * width)
    pole = 1.0 / (x + 1j * gamma)
    return where(is_narrow, -(pole * (1.0 + (sigma * pole) ** 2)).imag / np.pi, wide)


def _elliprc(x: Any, y: Any) -> Any:
    principal = np.sqrt(x / (x - y)) * sp.elliprf(x - y, -y, -y)
    return where(fixed(y) < 0, principal, sp.elliprf(x, y, y))


def _ellipj(u: Any, m: Any) -> Any:
    angle = sp.amplitude(u, m)
    sine, cosine = np.sin(angle), np.cos(angle)
    return sine, cosine, np.sqrt(cosine * cosine + (1.0 - m) * sine * sine), angle


def _binomial(k: Any, n: Any, p: Any, tail: Any, at_end: float) -> Any:
    k, n = _whole(k), _whole(n)
    found = where(k == n, at_end, where(k < 0, 1.0 - at_end, tail(k + 1.0, n - k, p)))
    is_valid = (k <= n) & (k >= 0 if at_end else True) & (fixed(p) >= 0) & (fixed(p) <= 1)
    return found * where(is_valid, 1.0, np.nan)


def _fisher_quantile(m: Any, n: Any, p: Any) -> Any:
    return n / m * sp.betaincinv(m / 2, n / 2, p) / sp.betainccinv(n / 2, m / 2, p)


def _polynomials(n: Any, x: Any, first: Any, step: Any) -> Any:
    """`step(k)` has the factors of the two degrees before `k`. `first` is that of degree 1."""
    n = fixed(n)
    refuse_unless(np.all((n >= 0) & (n % 1 == 0)), "this degree must be a natural number")
    current = first + np.zeros_like(n + x)
    lower = np.ones_like(current)
    found = where(n == 0, lower, current)
    for k in rolled(2, int(np.max(n, initial=0)) + 1):
        near, far = step(k)
        lower, current = current, near * current - far * lower
        found = where(n == k, current, found)
    return found


def _gegenbauer(n: Any, a: Any, x: Any) -> Any:
    return _polynomials(n, x, 2 * a * x, lambda k: (2 * (k + a - 1) * x / k, (k + 2 * a - 2) / k))


def _laguerre(n: Any, a: Any, x: Any) -> Any:
    first = (1.0 + a - x) * where(fixed(a) > -1, 1.0, np.nan)
    return _polynomials(n, x, first, lambda k: ((2 * k - 1 + a - x) / k, (k - 1 + a) / k))


def _jacobi(n: Any, p: Any, q: Any, x: Any) -> Any:
    def step(k: int) -> Any:
        c = 2 * k + p + q
        below = 2 * k * (k + p + q) * (c - 2)
        near = (c - 1) * (c * (c - 2) * x + p * p - q * q)
        return near / below, 2 * (k + p - 1) * (k + q - 1) * c / below

    return _polynomials(n, x, 0.5 * (p - q + (p + q + 2) * x), step)


_FORMULAS: dict[str, Any] = {
    "expm1": lambda x: np.expm1(x),
    "log1p": lambda x: np.log1p(x),
    "exp2": lambda x: np.exp2(x),
    "exp10": lambda x: 10.0**x,
    "cbrt": lambda x: np.cbrt(x),
    "cosm1": lambda x: -2.0 * np.sin(0.5 * x) ** 2,
    "sindg": lambda x: np.sin(np.radians(x)),
    "cosdg": lambda x: np.cos(np.radians(x)),
    "tandg": lambda x: np.tan(np.radians(x)),
    "exprel": lambda x: sp.expm1_over(x, 1.0),
    "boxcox": lambda x, power: sp.expm1_over(power, np.log(x)),
    "boxcox1p": lambda x, power: sp.expm1_over(power, np.log1p(x)),
    "inv_boxcox": lambda y, power: np.exp(sp.log1p_over(power, y)),
    "inv_boxcox1p": lambda y, power: np.expm1(sp.log1p_over(power, y)),
    "huber": _huber,
    "pseudo_huber": _pseudo_huber,
    "voigt_profile": _voigt_profile,
    "rgamma": _rgamma,
    "binom": _binom,
    "poch": _poch,
    "chdtr": lambda v, x: sp.gammainc(v / 2, x / 2),
    "chdtrc": lambda v, x: sp.gammaincc(v / 2, x / 2),
    "chdtri": lambda v, p: 2 * sp.gammainccinv(v / 2, p),
    "gdtr": lambda a, shape, x: sp.gammainc(shape, a * x),
    "gdtrc": lambda a, shape, x: sp.gammaincc(shape, a * x),
    "pdtr": lambda k, m: sp.gammaincc(where(k < 0, np.nan, _whole(k) + 1), m),
    "pdtrc": lambda k, m: sp.gammainc(where(k < 0, np.nan, _whole(k) + 1), m),
    "fdtr": lambda m, n, x: sp.betainc(m / 2, n / 2, 1 / (1 + n / (m * x))),
    "fdtrc": lambda m, n, x: sp.betainc(n / 2, m / 2, n / (n + m * x)),
    "fdtri": _fisher_quantile,
    "bdtr": lambda k, n, p: _binomial(k, n, p, sp.betaincc, 1.0),
    "bdtrc": lambda k, n, p: _binomial(k, n, p, sp.betainc, 0.0),
    "nbdtr": lambda k, n, p: sp.betainc(_whole(n), where(k < 0, np.nan, _whole(k) + 1), p),
    "nbdtrc": lambda k, n, p: sp.betaincc(_whole(n), where(k < 0, np.nan, _whole(k) + 1), p),
    "yn": lambda n, x: sp.yv(np.trunc(fixed(n)), x),
    "kn": lambda n, x: sp.kv(np.trunc(fixed(n)), x),
    "agm": lambda p, q: (
        where(p * q < 0, np.nan, np.sign(fixed(p))) * np.pi / 2 / sp.elliprf(0, p * p, q * q)
    ),
    "elliprc": _elliprc,
    "ellipj": _ellipj,
    "eval_legendre": lambda n, x: _gegenbauer(n, 0.5, x),
    "eval_chebyt": lambda n, x: _polynomials(n, x, x, lambda k: (2 * x, 1.0)),
    "eval_chebyu": lambda n, x: _gegenbauer(n, 1.0, x),
    "eval_gegenbauer": _gegenbauer,
    "eval_jacobi": _jacobi,
    "eval_laguerre": lambda n, x: _laguerre(n, np.float64(0.0), x),
    "eval_genlaguerre": _laguerre,
    "eval_hermite": lambda n, x: _polynomials(n, x, 2 * x, lambda k: (2 * x, 2.0 * k - 2)),
    "eval_hermitenorm": lambda n, x: _polynomials(n, x, x, lambda k: (x, k - 1.0)),
}
NAMES = (*_FORMULAS, "comb", "factorial", *(f"spherical_{kind}n" for kind in "jyik"))
for _name, _formula in _FORMULAS.items():
    _define(_name, _formula)


@when_varied("special.comb")
def comb(N: Any, k: Any) -> Any:  # noqa: N803
    n, k = sp.double(N), sp.double(k)
    return where((fixed(k) <= fixed(n)) & (fixed(k) >= 0), _binom(n, k), 0.0)


@when_varied("special.factorial")
def factorial(n: Any) -> Any:
    return where(fixed(sp.double(n)) < 0, 0.0, sp.gamma(sp.double(n) + 1.0))


def _define_spherical(name: str, family: Any, sense: int, weights: tuple[int, int]) -> None:
    """`sense` is that of the series at 0, if there is one. The `weights` give the derivative."""

    def member(n: Any, z: Any) -> Any:
        is_near, is_left = (np.abs(fixed(z)) < 1) & (sense != 0), fixed(z) < 0
        size = where(is_near, 1.0, where(is_left, -z, z))
        far = np.sqrt(0.5 * np.pi / size) * family(n + 0.5, size)
        if family is sp.kv:
            refuse_unless(not np.any(is_left), "`spherical_kn` has no derivative below 0")
        far = where(is_left & (n % 2 == abs(sense)), -far, far)
        if not sense:
            return far
        near = where(is_near, z, 0.0)
        lead = (0.5 * near) ** n * (0.5 * np.sqrt(np.pi) / sp.gamma(n + 1.5))
        return where(is_near, lead * sp.hyp0f1(n + 1.5, 0.25 * sense * near * near), far)

    @when_varied(f"special.spherical_{name}")
    def spherical(n: Any, z: Any, derivative: Any = False) -> Any:
        if np.iscomplexobj(z):
            refuse("a spherical Bessel function has no derivative at a complex number")
        n, z = _whole(sp.double(n)), sp.double(z)
        n = where(n < 0, np.nan, n)
        if not derivative:
            return member(n, z)
        lower, higher = sp.chain(n, member(np.maximum(n - 1, 0), z)), (n + 1) * member(n + 1, z)
        return (weights[0] * lower + weights[1] * higher) / (2 * n + 1)


_define_spherical("jn", sp.jv, -1, (1, -1))
_define_spherical("yn", sp.yv, 0, (1, -1))
_define_spherical("in", sp.iv, 1, (1, 1))
_define_spherical("kn", sp.kv, 0, (-1, -1))
