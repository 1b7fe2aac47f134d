"""Distributions on the whole line, and those whose shapes decide their support."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed
from s2sad.library.scipy.special import _rows as sp
from s2sad.library.scipy.special._rows import where
from s2sad.library.scipy.stats._law import (
    GAMMA,
    INF,
    LINE,
    LOG_2,
    LOG_PI,
    LOG_ROOT_2PI,
    LOGISTIC,
    NAN,
    NORMAL,
    by_logcdf,
    by_logs,
    by_logsf,
    define,
    mirrored,
    swapped,
    symmetric,
    through,
    two_sided,
)

_EULER = float(np.euler_gamma)


def _normal(x: Any) -> Any:
    return -0.5 * x * x - LOG_ROOT_2PI


def _capped(df: Any) -> Any:
    return where(fixed(df) > 1e100, 1e100, df)


def _student(x: Any, df: Any) -> Any:
    df = _capped(df)
    peak = -sp.betaln(0.5 * df, 0.5) - 0.5 * np.log(df)
    return peak - 0.5 * (df + 1.0) * np.log1p(x * x * (1.0 / df))


def _student_entropy(df: Any) -> Any:
    half = 0.5 * _capped(df)
    rise = where(fixed(half) > 1e7, 0.5 / half, sp.psi(half + 0.5) - sp.psi(half))
    return (half + 0.5) * rise + sp.betaln(half, 0.5) + 0.5 * np.log(2.0 * half)


def _above(x: Any, least: float, value: Any, otherwise: Any) -> Any:
    return where(fixed(x) > least, value, otherwise)


def _laplace_logcdf(x: Any) -> Any:
    is_left = fixed(x) < 0
    return where(is_left, x - LOG_2, np.log1p(-0.5 * np.exp(-where(is_left, 0.0, x))))


define(
    "norm",
    "",
    LINE,
    _normal,
    NORMAL,
    moments=(0, 1, 0, 0),
    entropy=LOG_ROOT_2PI + 0.5,
    needs_no_mask=True,
)
define(
    "t",
    "df",
    LINE,
    _student,
    symmetric(cdf=lambda x, df: sp.stdtr(df, x), ppf=lambda q, df: sp.stdtrit(df, q)),
    moments=(
        lambda df: _above(df, 1, 0.0, INF),
        lambda df: _above(df, 2, 1 + 2 / (df - 2), _above(df, 1, INF, NAN)),
        lambda df: _above(df, 3, 0.0, NAN),
        lambda df: _above(df, 4, 6 / (df - 4), _above(df, 2, INF, NAN)),
    ),
    entropy=_student_entropy,
    needs_no_mask=True,
)
define(
    "cauchy",
    "",
    LINE,
    lambda x: -LOG_PI - 2.0 * np.log(np.hypot(1.0, x)),
    two_sided(lambda x: 2 / np.pi * np.arctan2(1.0, x), lambda p: 1 / np.tan(np.pi / 2 * p)),
    entropy=2 * LOG_2 + LOG_PI,
)
LAPLACE = two_sided(lambda x: np.exp(-x), lambda p: -np.log(p)) | symmetric(logcdf=_laplace_logcdf)
define(
    "laplace",
    "",
    LINE,
    lambda x: -abs(x) - LOG_2,
    LAPLACE,
    moments=(0, 2),
    entropy=1 + LOG_2,
    needs_no_mask=True,
)
define(
    "logistic",
    "",
    LINE,
    lambda x: sp.log_expit(x) + sp.log_expit(-x),
    LOGISTIC,
    moments=(0, np.pi**2 / 3),
    entropy=2.0,
)
define(
    "hypsecant",
    "",
    LINE,
    lambda x: LOG_2 - LOG_PI - np.logaddexp(x, -x),
    two_sided(
        lambda x: 4 / np.pi * np.arctan(np.exp(-x)), lambda p: -np.log(np.tan(np.pi / 4 * p))
    ),
)


def _leaning(x: Any, k: Any) -> Any:
    return -where(fixed(x) < 0, -x / k, x * k)


def _leaning_cdf(x: Any, k: Any) -> Any:
    exponent, left = _leaning(x, k), 1 / (1 + k**-2)
    return where(fixed(x) < 0, left * np.exp(exponent), left - np.expm1(exponent) / (1 + k * k))


def _leaning_ppf(q: Any, k: Any) -> Any:
    left = np.log(q * (1 + k**-2))
    return where(fixed(left) < 0, k * left, -(np.log1p(-q) + np.log1p(k * k)) / k)


define(
    "laplace_asymmetric",
    "kappa",
    LINE,
    lambda x, k: _leaning(x, k) - np.log(k + 1 / k),
    cdf=_leaning_cdf,
    sf=lambda x, k: _leaning_cdf(-x, 1 / k),
    ppf=_leaning_ppf,
    isf=lambda q, k: -_leaning_ppf(q, 1 / k),
    moments=(lambda k: 1 / k - k, lambda k: k * k + k**-2),
    entropy=lambda k: 1 + np.log(k + 1 / k),
)


def _gennorm_cdf(x: Any, beta: Any) -> Any:
    """The incomplete gamma function is singular at the centre, where the whole is not."""
    is_central = np.abs(fixed(x)) ** fixed(beta) < 1e-17
    central = 0.5 + 0.5 * x / sp.gamma(1 + 1 / beta)
    return where(is_central, central, _GENNORM_CDF(where(is_central, 1.0, x), beta))


def _gennorm_ppf(q: Any, beta: Any) -> Any:
    is_central = fixed(q) == 0.5
    central = (2 * q - 1) * sp.gamma(1 + 1 / beta)
    return where(is_central, central, _GENNORM_PPF(where(is_central, 0.25, q), beta))


_GENNORM_CDF, _GENNORM_PPF, *_ = two_sided(
    lambda x, beta: sp.gammaincc(1 / beta, x**beta),
    lambda p, beta: sp.gammainccinv(1 / beta, p) ** (1 / beta),
).values()
define(
    "gennorm",
    "beta",
    LINE,
    lambda x, beta: -(abs(x) ** beta) - (LOG_2 + sp.gammaln(1 + 1 / beta)),
    symmetric(cdf=_gennorm_cdf, ppf=_gennorm_ppf),
    raw=lambda n, beta: (1 - n % 2) * np.exp(sp.gammaln((n + 1) / beta) - sp.gammaln(1 / beta)),
    entropy=lambda beta: 1 / beta + LOG_2 + sp.gammaln(1 + 1 / beta),
)


def _skewed_mean(a: Any) -> Any:
    return np.sqrt(2 / np.pi) * a / np.hypot(1.0, a)


def _skewed_ratio(a: Any) -> Any:
    return _skewed_mean(a) / np.sqrt(1 - _skewed_mean(a) ** 2)


define(
    "skewnorm",
    "a",
    LINE,
    lambda x, a: LOG_2 + _normal(x) + sp.log_ndtr(a * x),
    valid=lambda a: np.isfinite(a),
    cdf_slopes=(lambda x, a: -np.exp(-0.5 * x * x * (1 + a * a)) / (np.pi * (1 + a * a)),),
    moments=(
        _skewed_mean,
        lambda a: 1 - _skewed_mean(a) ** 2,
        lambda a: (2 - np.pi / 2) * _skewed_ratio(a) ** 3,
        lambda a: 2 * (np.pi - 3) * _skewed_ratio(a) ** 4,
    ),
)


def _lagging(x: Any, k: Any) -> Any:
    return (0.5 / k - x) / k + sp.log_ndtr(x - 1 / k)


define(
    "exponnorm",
    "K",
    LINE,
    lambda x, k: _lagging(x, k) - np.log(k),
    by_logs(
        lambda x, k: sp.log_ndtr(x) + sp.log1mexp(_lagging(x, k) - sp.log_ndtr(x)),
        lambda x, k: np.logaddexp(sp.log_ndtr(-x), _lagging(x, k)),
    ),
    moments=(
        lambda k: k,
        lambda k: 1 + k * k,
        lambda k: 2 * (k / np.hypot(1.0, k)) ** 3,
        lambda k: 6 * (k / np.hypot(1.0, k)) ** 4,
    ),
)
define(
    "johnsonsu",
    "a b",
    LINE,
    lambda x, a, b: np.log(b / np.hypot(1.0, x)) + _normal(a + b * np.arcsinh(x)),
    through(NORMAL, lambda x, a, b: a + b * np.arcsinh(x), lambda z, a, b: np.sinh((z - a) / b)),
    valid=lambda a, b: (b > 0) & (a == a),
    moments=(
        lambda a, b: -np.exp(0.5 / b**2) * np.sinh(a / b),
        lambda a, b: 0.5 * np.expm1(b**-2) * (np.exp(b**-2) * np.cosh(2 * a / b) + 1),
    ),
)


def _log_circle(kappa: Any) -> Any:
    """`i0e` has a kink at 0, which is a valid shape."""
    is_small = fixed(kappa) < 1
    small = np.log(sp.iv(0, where(is_small, kappa, 0.0))) - kappa
    return 2 * LOG_ROOT_2PI + where(is_small, small, np.log(sp.i0e(kappa)))


define(
    "vonmises",
    "kappa",
    LINE,
    lambda x, kappa: -2 * kappa * np.sin(0.5 * x) ** 2 - _log_circle(kappa),
    valid=lambda kappa: kappa >= 0,
    entropy=lambda kappa: kappa * (1 - sp.i1e(kappa) / sp.i0e(kappa)) + _log_circle(kappa),
)

_GUMBEL = by_logcdf(lambda x: -np.exp(-x), lambda level: -np.log(-level))
for _name, _logpdf, _tails, _mean in (
    ("gumbel_r", lambda x: -x - np.exp(-x), _GUMBEL, _EULER),
    ("gumbel_l", lambda x: x - np.exp(x), mirrored(_GUMBEL), -_EULER),
):
    define(_name, "", LINE, _logpdf, _tails, moments=(_mean, np.pi**2 / 6), entropy=_EULER + 1)
define(
    "genlogistic",
    "c",
    LINE,
    lambda x, c: np.log(c) + c * sp.log_expit(x) + sp.log_expit(-x),
    by_logcdf(lambda x, c: c * sp.log_expit(x), lambda level, c: -np.log(np.expm1(-level / c))),
    moments=(lambda c: _EULER + sp.psi(c), lambda c: np.pi**2 / 6 + sp.zeta(2, c)),
    entropy=lambda c: sp.psi(c + 1) - np.log(c) + _EULER + 1,
)
define(
    "loggamma",
    "c",
    LINE,
    lambda x, c: c * x - np.exp(x) - sp.gammaln(c),
    through(GAMMA, lambda x, c: np.exp(x), lambda z, c: np.log(z), lambda c: (c,)),
    moments=(
        sp.psi,
        lambda c: sp.zeta(2, c),
        lambda c: -2 * sp.zeta(3, c) / sp.zeta(2, c) ** 1.5,
        lambda c: 6 * sp.zeta(4, c) / sp.zeta(2, c) ** 2,
    ),
    entropy=lambda c: sp.gammaln(c) - c * sp.psi(c) + c,
)
define(
    "moyal",
    "",
    LINE,
    lambda x: -0.5 * (x + np.exp(-x)) - LOG_ROOT_2PI,
    through(swapped(GAMMA), lambda x: 0.5 * np.exp(-x), lambda z: -np.log(2 * z), lambda: (0.5,)),
)


def _log_factorial_rest(c: Any) -> Any:
    """`gammaln(1 + c) + euler_gamma * c`, over `c ** 2`."""
    is_near = np.abs(fixed(c)) < 0.02
    near, far, total = where(is_near, c, 0.0), where(is_near, 1.0, c), 0.0
    for k in (12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2):
        total = sp.zeta(k, 1.0) / k - near * total
    return where(is_near, total, (sp.gammaln(1 + far) + _EULER * far) / far**2)


def _extreme_variance(c: Any) -> Any:
    spread = sp.expm1_over(c * c, 4 * _log_factorial_rest(2 * c) - 2 * _log_factorial_rest(c))
    return _above(c, -0.5, sp.gamma(1 + c) ** 2 * spread, NAN)


def _extreme(x: Any, c: Any) -> Any:
    level = sp.log1p_over(-c, x)
    return -np.exp(-level) - sp.chain(1 - c, level)


def _end(c: Any, is_there: Any, otherwise: float) -> Any:
    return where(is_there, 1 / where(is_there, c, 1.0), otherwise)


define(
    "genextreme",
    "c",
    lambda c: (_end(c, fixed(c) < 0, -INF), _end(c, fixed(c) > 0, INF)),
    _extreme,
    through(_GUMBEL, lambda x, c: sp.log1p_over(-c, x), lambda z, c: sp.expm1_over(-c, z)),
    valid=lambda c: np.isfinite(c),
    is_open=lambda c: c != 1,
    moments=(
        lambda c: _above(c, -1, -sp.expm1_over(c, c * _log_factorial_rest(c) - _EULER), NAN),
        _extreme_variance,
    ),
    entropy=lambda c: _EULER * (1 - c) + 1,
)
define(
    "genpareto",
    "c",
    lambda c: (0.0, _end(-c, fixed(c) < 0, INF)),
    lambda x, c: where(np.isnan(x), NAN, -sp.chain(1 + c, sp.log1p_over(c, x))),
    by_logsf(lambda x, c: -sp.log1p_over(c, x), lambda level, c: sp.expm1_over(c, -level)),
    valid=lambda c: np.isfinite(c),
    moments=(
        lambda c: _above(-c, -1, 1 / (1 - c), INF),
        lambda c: _above(-c, -0.5, 1 / ((1 - c) ** 2 * (1 - 2 * c)), NAN),
    ),
    entropy=lambda c: 1 + c,
)


def _log_ndtr(x: Any) -> Any:
    """An infinite bound has no slope."""
    is_end = np.isinf(x)
    return where(is_end, np.minimum(fixed(x), 0.0), sp.log_ndtr(where(is_end, 0.0, x)))


def _log_mass(a: Any, b: Any) -> Any:
    is_right = fixed(a) > 0
    low, high = _log_ndtr(where(is_right, -b, a)), _log_ndtr(where(is_right, -a, b))
    return high + sp.log1mexp(low - high)


def _truncated_ppf(q: Any, a: Any, b: Any) -> Any:
    mass = _log_mass(a, b)
    below = np.logaddexp(_log_ndtr(a), np.log(q) + mass)
    is_left = fixed(below) < -LOG_2
    level = where(is_left, below, np.logaddexp(_log_ndtr(-b), np.log1p(-q) + mass))
    return where(is_left, 1.0, -1.0) * sp.ndtri_exp(level)


def _at_ends(power: int, a: Any, b: Any) -> Any:
    """`x ** power` times the density, at the lower end less that at the upper."""

    def at(x: Any) -> Any:
        finite = where(np.isinf(x), 0.0, x)
        return where(np.isinf(x), 0.0, finite**power * np.exp(_normal(finite) - _log_mass(a, b)))

    return at(a) - at(b)


def _truncated_raw(n: int, a: Any, b: Any) -> Any:
    lower, current = 0.0, 1.0
    for k in range(n):
        lower, current = current, k * lower + _at_ends(k, a, b)
    return current


define(
    "truncnorm",
    "a b",
    lambda a, b: (a, b),
    lambda x, a, b: _normal(x) - _log_mass(a, b),
    by_logs(
        lambda x, a, b: _log_mass(a, x) - _log_mass(a, b),
        lambda x, a, b: _log_mass(x, b) - _log_mass(a, b),
    ),
    ppf=_truncated_ppf,
    isf=lambda q, a, b: -_truncated_ppf(q, -b, -a),
    valid=lambda a, b: a < b,
    raw=_truncated_raw,
    entropy=lambda a, b: LOG_ROOT_2PI + 0.5 + _log_mass(a, b) + 0.5 * _at_ends(1, a, b),
)
