"""What is said of a distribution on the line, in its standard form; and ways to say it briefly.

Each function takes its argument, if it has one, and then the shapes. An argument is inside the
support, or NaN.
"""

from typing import Any, NamedTuple

import numpy as np

from s2sad.library.intrinsics import fixed
from s2sad.library.scipy.special import _rows as sp
from s2sad.library.scipy.special._rows import where

INF, NAN = np.inf, np.nan
LINE, POSITIVE, UNIT = (-INF, INF), (0.0, INF), (0.0, 1.0)
LOG_2, LOG_PI = float(np.log(2.0)), float(np.log(np.pi))
LOG_ROOT_2PI = 0.5 * (LOG_2 + LOG_PI)


class Law(NamedTuple):
    """What is left out is worked out from the rest, or else by SciPy, for constant shapes.

    A number, or a pair of them, may stand for a function of the shapes.
    """

    shapes: str
    support: Any
    logpdf: Any
    cdf: Any = None
    sf: Any = None
    logcdf: Any = None
    logsf: Any = None
    ppf: Any = None
    isf: Any = None
    valid: Any = None  # by default, every shape is positive
    is_open: Any = False  # the density is 0 at the ends of the support
    is_discrete: bool = False
    needs_no_mask: bool = False  # `logpdf` is right on the whole line, and at its infinite ends
    edge: Any = None  # where a mass is 0 but has a slope, and its formula there
    cdf_slopes: Any = None  # one for each shape, or None, where `cdf` has no closed form
    moments: tuple[Any, ...] = ()  # the first of mean, variance, skewness and excess kurtosis
    raw: Any = None  # a moment about 0, given its order
    heavy: Any = None  # the order from which moments diverge, and what SciPy gives for each then
    entropy: Any = None


LAWS: dict[str, Law] = {}
Tails = dict[str, Any]  # the fields from `cdf` to `isf`


def define(names: str, shapes: str, support: Any, logpdf: Any, tails: Any = (), **more: Any) -> Law:
    law = Law(shapes, support, logpdf, **dict(tails) | more)
    LAWS.update(dict.fromkeys(names.split(), law))
    return law


def swapped(tails: Tails) -> Tails:
    pairs = {"cdf": "sf", "logcdf": "logsf", "ppf": "isf"}
    names = pairs | {second: first for first, second in pairs.items()}
    return {names[name]: function for name, function in tails.items()}


def by_logsf(logsf: Any, inverse: Any) -> Tails:
    return {
        "cdf": lambda x, *s: -np.expm1(logsf(x, *s)),
        "sf": lambda x, *s: np.exp(logsf(x, *s)),
        "logcdf": lambda x, *s: sp.log1mexp(logsf(x, *s)),
        "logsf": logsf,
        "ppf": lambda q, *s: inverse(np.log1p(-q), *s),
        "isf": lambda q, *s: inverse(np.log(q), *s),
    }


def by_logcdf(logcdf: Any, inverse: Any) -> Tails:
    return swapped(by_logsf(logcdf, inverse))


def by_logs(logcdf: Any, logsf: Any) -> Tails:
    """Each has its digits only where it is the smaller."""

    def better(own: Any, other: Any) -> Any:
        return where(fixed(own) < -LOG_2, own, sp.log1mexp(other))

    return {
        "cdf": lambda x, *s: np.exp(logcdf(x, *s)),
        "sf": lambda x, *s: np.exp(logsf(x, *s)),
        "logcdf": lambda x, *s: better(logcdf(x, *s), logsf(x, *s)),
        "logsf": lambda x, *s: better(logsf(x, *s), logcdf(x, *s)),
    }


def through(tails: Tails, forward: Any, back: Any, shapes: Any = lambda *s: ()) -> Tails:
    """Of a variable of which an increasing function has these `tails`, with these `shapes`."""

    def composed(name: str, own: Any) -> Any:
        if name in ("ppf", "isf"):
            return lambda q, *s: back(own(q, *shapes(*s)), *s)
        return lambda x, *s: own(forward(x, *s), *shapes(*s))

    return {name: composed(name, own) for name, own in tails.items()}


def mirrored(tails: Tails) -> Tails:
    return through(swapped(tails), lambda x, *s: -x, lambda x, *s: -x, lambda *s: s)


def symmetric(**lower: Any) -> Tails:
    return lower | mirrored(lower)


def two_sided(tail: Any, inverse: Any) -> Tails:
    """A symmetric one, from the probability of passing a size on either side."""

    def cdf(x: Any, *s: Any) -> Any:
        is_left = fixed(x) < 0
        half = 0.5 * tail(where(is_left, -x, x), *s)
        return where(is_left, half, 1.0 - half)

    def ppf(q: Any, *s: Any) -> Any:
        is_left = fixed(q) < 0.5
        size = inverse(2.0 * where(is_left, q, 1.0 - q), *s)
        return where(is_left, -size, size)

    return symmetric(cdf=cdf, ppf=ppf)


NORMAL = symmetric(cdf=sp.ndtr, logcdf=sp.log_ndtr, ppf=sp.ndtri)
LOGISTIC = symmetric(cdf=sp.expit, logcdf=sp.log_expit, ppf=sp.logit)
EXPONENTIAL = by_logsf(lambda x: -x, lambda level: -level)
GAMMA: Tails = {
    "cdf": lambda x, a: sp.gammainc(a, x),
    "sf": lambda x, a: sp.gammaincc(a, x),
    "ppf": lambda q, a: sp.gammaincinv(a, q),
    "isf": lambda q, a: sp.gammainccinv(a, q),
}
