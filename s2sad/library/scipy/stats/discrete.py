"""Distributions on the integers. A `logpdf` here is the logarithm of a mass."""

import functools
from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed
from s2sad.library.scipy.special import _rows as sp
from s2sad.library.scipy.special._rows import where
from s2sad.library.scipy.stats import _law
from s2sad.library.scipy.stats._law import INF, LINE, POSITIVE, by_logsf

define = functools.partial(_law.define, is_discrete=True)


def _is_count(n: Any) -> Any:
    return (n >= 0) & (n == np.floor(n))


def _log_ways(k: Any, rest: Any) -> Any:
    return -sp.betaln(k + 1, rest + 1) - np.log(k + rest + 1)


def _trials(ways: Any, wins: Any, losses: Any, p: Any) -> Any:
    return ways + sp.xlogy(wins, p) + sp.xlog1py(losses, -p)


def _certain(ways: Any, wins: Any, losses: Any, p: Any) -> Any:
    is_edge = (fixed(p) == 0) | (fixed(p) == 1)
    return is_edge, np.exp(where(is_edge, ways, 0.0)) * p**wins * (1 - p) ** losses


def _define_trials(name: str, shapes: str, support: Any, form: Any, **more: Any) -> None:
    """`form` gives the logarithm of a number of ways, the wins, the losses and a win's chance."""
    more["edge"] = lambda k, *s: _certain(*form(k, *s))
    define(name, shapes, support, lambda k, *s: _trials(*form(k, *s)), **more)


def _binomial_moments(n: Any) -> tuple[Any, ...]:
    def variance(*s: Any) -> Any:
        return n(*s) * s[-1] * (1 - s[-1])

    return (
        lambda *s: n(*s) * s[-1],
        variance,
        lambda *s: (1 - 2 * s[-1]) / np.sqrt(variance(*s)),
        lambda *s: 1 / variance(*s) - 6 / n(*s),
    )


_define_trials(
    "bernoulli",
    "p",
    (0.0, 1.0),
    lambda k, p: (0.0, k, 1 - k, p),
    cdf=lambda k, p: k + 1 - p,
    sf=lambda k, p: k + p,
    valid=lambda p: (p >= 0) & (p <= 1),
    moments=_binomial_moments(lambda p: 1.0),
    entropy=lambda p: sp.entr(p) + sp.entr(1 - p),
)
_define_trials(
    "binom",
    "n p",
    lambda n, p: (0.0, n),
    lambda k, n, p: (_log_ways(k, n - k), k, n - k, p),
    cdf=lambda k, n, p: sp.betaincc(k + 1, n - k, p),
    sf=lambda k, n, p: sp.betainc(k + 1, n - k, p),
    valid=lambda n, p: _is_count(n) & (p >= 0) & (p <= 1),
    moments=_binomial_moments(lambda n, p: n),
)
_define_trials(
    "nbinom",
    "n p",
    POSITIVE,
    lambda k, n, p: (-sp.betaln(k + 1, n) - np.log(k + n), n, k, p),
    cdf=lambda k, n, p: sp.betainc(n, k + 1, p),
    sf=lambda k, n, p: sp.betaincc(n, k + 1, p),
    valid=lambda n, p: (n > 0) & (p > 0) & (p <= 1),
    moments=(
        lambda n, p: n * (1 - p) / p,
        lambda n, p: n * (1 - p) / p**2,
        lambda n, p: (2 - p) / np.sqrt(n * (1 - p)),
        lambda n, p: 6 / n + p * p / (n * (1 - p)),
    ),
)
_define_trials(
    "geom",
    "p",
    (1.0, INF),
    lambda k, p: (0.0, 1, k - 1, p),
    cdf=lambda k, p: sp.betainc(1, k, p),
    sf=lambda k, p: sp.betaincc(1, k, p),
    logsf=lambda k, p: k * np.log1p(-p),
    valid=lambda p: (p > 0) & (p <= 1),
    moments=(
        lambda p: 1 / p,
        lambda p: (1 - p) / p**2,
        lambda p: (2 - p) / np.sqrt(1 - p),
        lambda p: 6 + p * p / (1 - p),
    ),
    entropy=lambda p: (sp.entr(p) + sp.entr(1 - p)) / p,
)
define(
    "poisson",
    "mu",
    POSITIVE,
    lambda k, mu: sp.xlogy(k, mu) - sp.gammaln(k + 1) - mu,
    cdf=lambda k, mu: sp.gammaincc(k + 1, mu),
    sf=lambda k, mu: sp.gammainc(k + 1, mu),
    edge=lambda k, mu: (
        fixed(mu) == 0,
        where(fixed(mu) == 0, mu, 1.0) ** k * np.exp(-mu - sp.gammaln(k + 1)),
    ),
    valid=lambda mu: mu >= 0,
    moments=(lambda mu: mu, lambda mu: mu, lambda mu: 1 / np.sqrt(mu), lambda mu: 1 / mu),
)
define(
    "planck",
    "lambda_",
    POSITIVE,
    lambda k, rate: sp.log1mexp(-rate) - rate * k,
    by_logsf(lambda k, rate: -rate * (k + 1), None),
    moments=(lambda rate: 1 / np.expm1(rate), lambda rate: 0.25 / np.sinh(0.5 * rate) ** 2),
)
define(
    "yulesimon",
    "alpha",
    (1.0, INF),
    lambda k, alpha: np.log(alpha) + sp.betaln(k, alpha + 1),
    by_logsf(lambda k, alpha: np.log(k) + sp.betaln(k, alpha + 1), None),
)
define(
    "betabinom",
    "n a b",
    lambda n, a, b: (0.0, n),
    lambda k, n, a, b: _log_ways(k, n - k) + sp.betaln(k + a, n - k + b) - sp.betaln(a, b),
    valid=lambda n, a, b: _is_count(n) & (a > 0) & (b > 0),
    moments=(
        lambda n, a, b: n * a / (a + b),
        lambda n, a, b: n * a * b * (a + b + n) / ((a + b) ** 2 * (a + b + 1)),
    ),
)
define(
    "logser",
    "p",
    (1.0, INF),
    lambda k, p: k * np.log(p) - np.log(k) - np.log(-np.log1p(-p)),
    valid=lambda p: (p > 0) & (p < 1),
    moments=(lambda p: p / ((p - 1) * np.log1p(-p)),),
)
define(
    "skellam",
    "mu1 mu2",
    LINE,
    lambda k, a, b: (
        np.log(sp.ive(np.abs(k), 2 * np.sqrt(a * b)))
        + 0.5 * k * np.log(a / b)
        - (np.sqrt(a) - np.sqrt(b)) ** 2
    ),
    moments=(lambda a, b: a - b, lambda a, b: a + b),
)
