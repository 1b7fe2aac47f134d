"""Distributions on a half of the line."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed
from s2sad.library.scipy.special import _rows as sp
from s2sad.library.scipy.special._rows import where
from s2sad.library.scipy.stats._law import (
    EXPONENTIAL,
    GAMMA,
    INF,
    LOG_2,
    LOG_PI,
    LOG_ROOT_2PI,
    LOGISTIC,
    NAN,
    NORMAL,
    POSITIVE,
    by_logcdf,
    by_logs,
    by_logsf,
    define,
    mirrored,
    swapped,
    through,
)

_EULER = float(np.euler_gamma)
_INFINITE_THEN_NAN = (INF, INF, NAN, NAN)


def _rising(a: Any, by: Any) -> Any:
    return np.exp(sp.gammaln(a + by) - sp.gammaln(a))


def _gamma_power(names: str, shapes: str, form: Any, is_rising: bool = True, **more: Any) -> None:
    """`rate * x ** power` has a gamma distribution. `form` gives its shape, `power` and `rate`."""

    def logpdf(x: Any, *s: Any) -> Any:
        a, power, rate = form(*s)
        constant = np.log(abs(power)) + a * np.log(rate) - sp.gammaln(a)
        return sp.xlogy(a * power - 1, x) - rate * x**power + constant

    def raw(n: int, *s: Any) -> Any:
        a, power, rate = form(*s)
        return _rising(a, n / power) * rate ** (-n / power)

    def entropy(*s: Any) -> Any:
        a, power, rate = form(*s)
        own = a + sp.gammaln(a) + (1 / power - a) * sp.psi(a)
        return own - np.log(abs(power)) - np.log(rate) / power

    tails = through(
        GAMMA if is_rising else swapped(GAMMA),
        lambda x, *s: form(*s)[2] * x ** form(*s)[1],
        lambda z, *s: (z / form(*s)[2]) ** (1 / form(*s)[1]),
        lambda *s: form(*s)[:1],
    )
    define(names, shapes, POSITIVE, logpdf, tails, raw=raw, entropy=entropy, **more)


def _gamma_moments(shape: float, scale: float) -> tuple[Any, ...]:
    return (
        lambda a: shape * scale * a,
        lambda a: shape * scale**2 * a,
        lambda a: 2 / np.sqrt(shape * a),
        lambda a: 6 / (shape * a),
    )


define("expon", "", POSITIVE, lambda x: -x, EXPONENTIAL, moments=(1, 1, 2, 6), entropy=1.0)
_gamma_power("gamma erlang", "a", lambda a: (a, 1, 1.0), moments=_gamma_moments(1.0, 1.0))
_gamma_power("chi2", "df", lambda df: (df / 2, 1, 0.5), moments=_gamma_moments(0.5, 2.0))
_gamma_power("chi", "df", lambda df: (df / 2, 2, 0.5))
_gamma_power("maxwell", "", lambda: (1.5, 2, 0.5))
_gamma_power("nakagami", "nu", lambda nu: (nu, 2, nu))
_gamma_power("halfgennorm", "beta", lambda beta: (1 / beta, beta, 1.0))
_gamma_power(
    "invgamma",
    "a",
    lambda a: (a, -1, 1.0),
    False,
    is_open=True,
    heavy=(lambda a: a, _INFINITE_THEN_NAN),
)
_gamma_power(
    "levy", "", lambda: (0.5, -1, 0.5), False, is_open=True, heavy=(0.5, _INFINITE_THEN_NAN)
)


def _by_sign(name: str, other: str) -> Any:
    """A negative power of a gamma variable has its tails the other way round."""
    rising, falling = GAMMA[name], GAMMA[other]
    if name in ("ppf", "isf"):
        return lambda q, a, c: where(fixed(c) > 0, rising(q, a), falling(q, a)) ** (1 / c)
    return lambda x, a, c: where(fixed(c) > 0, rising(x**c, a), falling(x**c, a))


define(
    "gengamma",
    "a c",
    POSITIVE,
    lambda x, a, c: where(
        (fixed(x) == 0) & (fixed(c) < 0),
        -INF,
        sp.xlogy(a * c - 1, x) - x**c + (np.log(abs(c)) - sp.gammaln(a)),
    ),
    {name: _by_sign(name, other) for name, other in zip(GAMMA, swapped(GAMMA), strict=True)},
    valid=lambda a, c: (a > 0) & (c != 0),
    raw=lambda n, a, c: sp.gamma(a + n / c) / sp.gamma(a),
    entropy=lambda a, c: a + sp.gammaln(a) + (1 / c - a) * sp.psi(a) - np.log(abs(c)),
)
define(
    "rayleigh",
    "",
    POSITIVE,
    lambda x: np.log(x) - 0.5 * x * x,
    by_logsf(lambda x: -0.5 * x * x, lambda level: np.sqrt(-2 * level)),
    is_open=True,
    raw=lambda n: 2 ** (n / 2) * sp.gamma(1 + n / 2),
)


def _weibull(x: Any, c: Any) -> Any:
    return np.log(c) + sp.xlogy(c - 1, x) - x**c


def _weibull_entropy(c: Any) -> Any:
    return _EULER * (1 - 1 / c) - np.log(abs(c)) + 1


_WEIBULL = by_logsf(lambda x, c: -(x**c), lambda level, c: (-level) ** (1 / c))
define(
    "weibull_min",
    "c",
    POSITIVE,
    _weibull,
    _WEIBULL,
    raw=lambda n, c: sp.gamma(1 + n / c),
    entropy=_weibull_entropy,
)
define(
    "weibull_max",
    "c",
    (-INF, 0.0),
    lambda x, c: _weibull(-x, c),
    mirrored(_WEIBULL),
    raw=lambda n, c: (-1) ** n * sp.gamma(1 + n / c),
    entropy=_weibull_entropy,
)
define(
    "invweibull",
    "c",
    POSITIVE,
    lambda x, c: np.log(c) - (c + 1) * np.log(x) - x**-c,
    by_logcdf(lambda x, c: -(x**-c), lambda level, c: (-level) ** (-1 / c)),
    is_open=True,
    raw=lambda n, c: sp.gamma(1 - n / c),
    entropy=lambda c: _weibull_entropy(-c),
)
define(
    "exponweib",
    "a c",
    POSITIVE,
    lambda x, a, c: np.log(a) + sp.xlogy(a - 1, -np.expm1(-(x**c))) + _weibull(x, c),
    by_logcdf(
        lambda x, a, c: a * sp.log1mexp(-(x**c)),
        lambda level, a, c: (-sp.log1mexp(level / a)) ** (1 / c),
    ),
)
define(
    "gompertz",
    "c",
    POSITIVE,
    lambda x, c: np.log(c) + x - c * np.expm1(x),
    by_logsf(lambda x, c: -c * np.expm1(x), lambda level, c: np.log1p(-level / c)),
)
define(
    "lognorm",
    "s",
    POSITIVE,
    lambda x, s: -0.5 * (np.log(x) / s) ** 2 - np.log(x) - (np.log(s) + LOG_ROOT_2PI),
    through(NORMAL, lambda x, s: np.log(x) / s, lambda z, s: np.exp(s * z)),
    is_open=True,
    moments=(
        lambda s: np.exp(0.5 * s * s),
        lambda s: np.exp(s * s) * np.expm1(s * s),
        lambda s: np.sqrt(np.expm1(s * s)) * (2 + np.exp(s * s)),
        lambda s: np.expm1(4 * s * s) + 2 * np.expm1(3 * s * s) + 3 * np.expm1(2 * s * s),
    ),
    raw=lambda n, s: np.exp(0.5 * (n * s) ** 2),
    entropy=lambda s: 0.5 + LOG_ROOT_2PI + np.log(s),
)
define(
    "fatiguelife",
    "c",
    POSITIVE,
    lambda x, c: (
        np.log((x + 1) / (2 * c)) - 1.5 * np.log(x) - 0.5 * ((x - 1) / c) ** 2 / x - LOG_ROOT_2PI
    ),
    through(
        NORMAL,
        lambda x, c: (x - 1) / (c * np.sqrt(x)),
        lambda z, c: np.exp(2 * np.arcsinh(0.5 * c * z)),
    ),
    is_open=True,
    moments=(lambda c: 1 + 0.5 * c * c, lambda c: c * c * (1 + 1.25 * c * c)),
)
define(
    "pareto",
    "b",
    (1.0, INF),
    lambda x, b: np.log(b) - (b + 1) * np.log(x),
    by_logsf(lambda x, b: -b * np.log(x), lambda level, b: np.exp(-level / b)),
    raw=lambda n, b: b / (b - n),
    heavy=(lambda b: b, _INFINITE_THEN_NAN),
    entropy=lambda b: 1 + 1 / b - np.log(b),
)
define(
    "lomax",
    "c",
    POSITIVE,
    lambda x, c: np.log(c) - (c + 1) * np.log1p(x),
    by_logsf(lambda x, c: -c * np.log1p(x), lambda level, c: np.expm1(-level / c)),
    raw=lambda n, c: sp.gamma(n + 1) * _rising(c, -n),
    heavy=(lambda c: c, _INFINITE_THEN_NAN),
    entropy=lambda c: 1 + 1 / c - np.log(c),
)


def _log1p_power(x: Any, c: Any) -> Any:
    return np.logaddexp(0.0, c * np.log(x))


def _burr(x: Any, c: Any, d: Any, e: Any) -> Any:
    """`x ** c` has a beta prime distribution, with the shapes `d` and `e`. One of those is 1."""
    is_zero = fixed(x) == 0
    spread = where(is_zero, x**c, _log1p_power(where(is_zero, 1.0, x), c))
    return np.log(c * d * e) + sp.xlogy(c * d - 1, x) - (d + e) * spread


define(
    "fisk",
    "c",
    POSITIVE,
    lambda x, c: _burr(x, c, 1.0, 1.0),
    through(LOGISTIC, lambda x, c: c * np.log(x), lambda z, c: np.exp(z / c)),
    raw=lambda n, c: sp.gamma(1 + n / c) * sp.gamma(1 - n / c),
    heavy=(lambda c: c, (NAN,) * 4),
    entropy=lambda c: 2 - np.log(c),
)
define(
    "burr",
    "c d",
    POSITIVE,
    lambda x, c, d: _burr(x, c, d, 1.0),
    by_logcdf(
        lambda x, c, d: -d * _log1p_power(x, -c),
        lambda level, c, d: np.expm1(-level / d) ** (-1 / c),
    ),
    raw=lambda n, c, d: _rising(d, n / c) * sp.gamma(1 - n / c),
    heavy=(lambda c, d: c, (NAN,) * 4),
)
define(
    "burr12",
    "c d",
    POSITIVE,
    lambda x, c, d: _burr(x, c, 1.0, d),
    by_logsf(
        lambda x, c, d: -d * _log1p_power(x, c),
        lambda level, c, d: np.expm1(-level / d) ** (1 / c),
    ),
    raw=lambda n, c, d: _rising(d, -n / c) * sp.gamma(1 + n / c),
    heavy=(lambda c, d: c * d, (NAN,) * 4),
)


def _beta_prime(x: Any, a: Any, b: Any) -> Any:
    return sp.xlogy(a - 1, x) - (a + b) * np.log1p(x) - sp.betaln(a, b)


def _odds_cdf(x: Any, a: Any, b: Any) -> Any:
    above = sp.betaincc(b, a, 1 / (1 + x))
    return where(fixed(x) > 1, above, sp.betainc(a, b, x / (1 + x)))


_ODDS = {
    "cdf": _odds_cdf,
    "sf": lambda x, a, b: _odds_cdf(1 / x, b, a),
    "ppf": lambda q, a, b: sp.betaincinv(a, b, q) / sp.betainccinv(b, a, q),
    "isf": lambda q, a, b: sp.betainccinv(a, b, q) / sp.betaincinv(b, a, q),
}
define(
    "betaprime",
    "a b",
    POSITIVE,
    _beta_prime,
    _ODDS,
    is_open=True,
    raw=lambda n, a, b: _rising(a, n) * _rising(b, -n),
    heavy=(
        lambda a, b: b,
        (INF, INF, lambda a, b: where(b > 2, INF, NAN), lambda a, b: where(b > 3, INF, NAN)),
    ),
)
define(
    "f",
    "dfn dfd",
    POSITIVE,
    lambda x, m, n: _beta_prime(x * (m / n), m / 2, n / 2) + np.log(m / n),
    through(
        _ODDS, lambda x, m, n: x * (m / n), lambda z, m, n: z * (n / m), lambda m, n: (m / 2, n / 2)
    ),
    raw=lambda k, m, n: _rising(m / 2, k) * _rising(n / 2, -k) * (n / m) ** k,
    heavy=(lambda m, n: n / 2, _INFINITE_THEN_NAN),
)
define(
    "halfnorm",
    "",
    POSITIVE,
    lambda x: LOG_2 - LOG_ROOT_2PI - 0.5 * x * x,
    cdf=lambda x: sp.erf(np.sqrt(0.5) * x),
    sf=lambda x: 2 * sp.ndtr(-x),
    ppf=lambda q: np.sqrt(2.0) * sp.erfinv(q),
    isf=lambda q: -sp.ndtri(0.5 * q),
    moments=((2 / np.pi) ** 0.5, 1 - 2 / np.pi),
)
define(
    "halfcauchy",
    "",
    POSITIVE,
    lambda x: LOG_2 - LOG_PI - np.log1p(x * x),
    cdf=lambda x: 2 / np.pi * np.arctan(x),
    sf=lambda x: 2 / np.pi * np.arctan2(1.0, x),
    ppf=lambda q: np.tan(np.pi / 2 * q),
    isf=lambda q: 1 / np.tan(np.pi / 2 * q),
)
define(
    "halflogistic",
    "",
    POSITIVE,
    lambda x: LOG_2 + sp.log_expit(x) + sp.log_expit(-x),
    cdf=lambda x: np.tanh(0.5 * x),
    sf=lambda x: 2 * sp.expit(-x),
    ppf=lambda q: 2 * np.arctanh(q),
    isf=lambda q: -sp.logit(0.5 * q),
)
define(
    "foldnorm",
    "c",
    POSITIVE,
    lambda x, c: np.logaddexp(-0.5 * (x - c) ** 2, -0.5 * (x + c) ** 2) - LOG_ROOT_2PI,
    cdf=lambda x, c: sp.ndtr(x - c) - sp.ndtr(-x - c),
    sf=lambda x, c: sp.ndtr(c - x) + sp.ndtr(-x - c),
    valid=lambda c: c >= 0,
)


def _passage(x: Any, mu: Any = 1.0) -> Any:
    return -0.5 * (x / mu - 1) ** 2 / x - 1.5 * np.log(x) - LOG_ROOT_2PI


def _reflected(x: Any, mu: Any) -> Any:
    return 2 / mu + sp.log_ndtr(-(x / mu + 1) / np.sqrt(x))


def _passage_logsf(x: Any, mu: Any = 1.0) -> Any:
    direct = sp.log_ndtr((1 - x / mu) / np.sqrt(x))
    return direct + sp.log1mexp(_reflected(x, mu) - direct)


_PASSAGE = by_logs(
    lambda x, mu=1.0: np.logaddexp(sp.log_ndtr((x / mu - 1) / np.sqrt(x)), _reflected(x, mu)),
    _passage_logsf,
)
define(
    "invgauss",
    "mu",
    POSITIVE,
    _passage,
    _PASSAGE,
    is_open=True,
    moments=(lambda mu: mu, lambda mu: mu**3, lambda mu: 3 * np.sqrt(mu), lambda mu: 15 * mu),
)
define("wald", "", POSITIVE, _passage, _PASSAGE, is_open=True, moments=(1, 1, 3, 15))


def _log_bessel(v: Any, square: Any) -> Any:
    """Of I(v, z) / z ** v, given the square of z. It is smooth at 0."""
    is_near = fixed(square) < 1e-8
    z = np.sqrt(where(is_near, 1.0, square))
    u = 0.25 * square / (v + 1)
    near = u * (1 - 0.5 * u / (v + 2) * (1 - 4 / 3 * u / (v + 3))) - v * LOG_2 - sp.gammaln(v + 1)
    return where(is_near, near, np.log(sp.ive(v, z)) + z - v * np.log(z))


def _noncentral(x: Any, df: Any, nc: Any) -> Any:
    return sp.xlogy(df / 2 - 1, x) - 0.5 * (x + nc) + _log_bessel(df / 2 - 1, nc * x) - LOG_2


define(
    "ncx2",
    "df nc",
    POSITIVE,
    _noncentral,
    valid=lambda df, nc: (df > 0) & np.isfinite(df) & (nc >= 0),
    is_open=lambda df, nc: nc > 0,
    cdf_slopes=(None, lambda x, df, nc: -np.exp(_noncentral(x, df + 2, nc))),
    moments=(lambda df, nc: df + nc, lambda df, nc: 2 * (df + 2 * nc)),
)
define(
    "rice",
    "b",
    POSITIVE,
    lambda x, b: np.log(2 * x) + _noncentral(x * x, 2.0, b * b),
    valid=lambda b: b >= 0,
    cdf_slopes=(lambda x, b: -2 * b * np.exp(_noncentral(x * x, 4.0, b * b)),),
)
