"""Distributions on an interval."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed
from s2sad.library.scipy.special import _rows as sp
from s2sad.library.scipy.special._rows import where
from s2sad.library.scipy.stats._law import LOG_PI, UNIT, by_logcdf, define


def _beta_entropy(a: Any, b: Any) -> Any:
    return sp.betaln(a, b) - (a - 1) * sp.psi(a) - (b - 1) * sp.psi(b) + (a + b - 2) * sp.psi(a + b)


define(
    "uniform",
    "",
    UNIT,
    lambda x: where(np.isnan(x), x, 0.0),
    cdf=lambda x: x,
    sf=lambda x: 1 - x,
    ppf=lambda q: q,
    isf=lambda q: 1 - q,
    moments=(0.5, 1 / 12),
    entropy=0.0,
)
define(
    "beta",
    "a b",
    UNIT,
    lambda x, a, b: sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b),
    cdf=lambda x, a, b: sp.betainc(a, b, x),
    sf=lambda x, a, b: sp.betaincc(a, b, x),
    ppf=lambda q, a, b: sp.betaincinv(a, b, q),
    isf=lambda q, a, b: sp.betainccinv(a, b, q),
    moments=(
        lambda a, b: a / (a + b),
        lambda a, b: a * b / ((a + b) ** 2 * (a + b + 1)),
        lambda a, b: 2 * (b - a) / (a + b + 2) * np.sqrt((a + b + 1) / (a * b)),
        lambda a, b: 6 * ((a - b) ** 2 * (a + b + 1) / (a * b * (a + b + 2)) - 1) / (a + b + 3),
    ),
    raw=lambda n, a, b: np.exp(sp.betaln(a + n, b) - sp.betaln(a, b)),
    entropy=_beta_entropy,
)
define(
    "powerlaw",
    "a",
    UNIT,
    lambda x, a: where((fixed(x) == 0) & (fixed(a) < 1), -np.inf, np.log(a) + sp.xlogy(a - 1, x)),
    by_logcdf(lambda x, a: a * np.log(x), lambda level, a: np.exp(level / a)),
    raw=lambda n, a: a / (a + n),
    entropy=lambda a: 1 - 1 / a - np.log(a),
)
define(
    "arcsine",
    "",
    UNIT,
    lambda x: -LOG_PI - 0.5 * (np.log(x) + np.log1p(-x)),
    cdf=lambda x: 2 / np.pi * np.arctan(np.sqrt(x / (1 - x))),
    sf=lambda x: 2 / np.pi * np.arctan(np.sqrt((1 - x) / x)),
    ppf=lambda q: np.sin(np.pi / 2 * q) ** 2,
    isf=lambda q: np.cos(np.pi / 2 * q) ** 2,
)
define(
    "loguniform reciprocal",
    "a b",
    lambda a, b: (a, b),
    lambda x, a, b: -np.log(x) - np.log(np.log(b / a)),
    cdf=lambda x, a, b: np.log(x / a) / np.log(b / a),
    sf=lambda x, a, b: np.log(b / x) / np.log(b / a),
    ppf=lambda q, a, b: a * (b / a) ** q,
    isf=lambda q, a, b: b * (a / b) ** q,
    valid=lambda a, b: (a > 0) & (b > a),
    raw=lambda n, a, b: (b**n - a**n) / (n * np.log(b / a)),
    entropy=lambda a, b: 0.5 * np.log(a * b) + np.log(np.log(b / a)),
)
define(
    "truncexpon",
    "b",
    lambda b: (0.0, b),
    lambda x, b: -x - sp.log1mexp(-b),
    cdf=lambda x, b: np.expm1(-x) / np.expm1(-b),
    sf=lambda x, b: np.exp(-x) * np.expm1(x - b) / np.expm1(-b),
    ppf=lambda q, b: -np.log1p(q * np.expm1(-b)),
    isf=lambda q, b: -np.log(np.exp(-b) - q * np.expm1(-b)),
    raw=lambda n, b: -sp.gamma(n + 1) * sp.gammainc(n + 1, b) / np.expm1(-b),
    entropy=lambda b: sp.log1mexp(-b) + 1 - b / np.expm1(b),
)


def _slope(x: Any, c: Any) -> Any:
    """Whether `x` is on the rising side, its distance from that side's end, and that width."""
    is_rising = (fixed(x) < fixed(c)) | (fixed(c) == 1)
    return is_rising, where(is_rising, x, 1 - x), where(is_rising, c, 1 - c)


def _triangle(x: Any, c: Any) -> Any:
    _, distance, width = _slope(x, c)
    return np.log(2 * distance / width)


def _triangle_tail(x: Any, c: Any, is_lower: bool) -> Any:
    is_rising, distance, width = _slope(x, c)
    return where(is_rising == is_lower, distance**2 / width, 1 - distance**2 / width)


def _triangle_quantile(below: Any, above: Any, c: Any) -> Any:
    is_rising = fixed(below) < fixed(c)
    distance = np.sqrt(where(is_rising, below * c, above * (1 - c)))
    return where(is_rising, distance, 1 - distance)


define(
    "triang",
    "c",
    UNIT,
    _triangle,
    cdf=lambda x, c: _triangle_tail(x, c, True),
    sf=lambda x, c: _triangle_tail(x, c, False),
    ppf=lambda q, c: _triangle_quantile(q, 1 - q, c),
    isf=lambda q, c: _triangle_quantile(1 - q, q, c),
    valid=lambda c: (c >= 0) & (c <= 1),
    raw=lambda n, c: 2 * sum([c**k for k in range(n + 1)]) / ((n + 1) * (n + 2)),
    entropy=0.5 - float(np.log(2.0)),
)
