"""The methods of any distribution on the line: location, scale, support and invalid parameters.

Comparisons are made on constants, since what they choose between is smooth on each side. An
argument outside the support is replaced by NaN, which no function warns of.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.ir import builder as b
from s2sad.library.intrinsics import fixed, orders, static
from s2sad.library.scipy._solving import following, refuse_unless, scipys, varies
from s2sad.library.scipy.special._rows import double, where
from s2sad.library.scipy.stats._law import INF, NAN, Law

_MOMENTS = ("m", "v", "s", "k")


class Given(NamedTuple):
    name: str
    law: Law
    shapes: tuple[Any, ...]
    loc: Any
    scale: Any


def _of(thing: Any, shapes: Any) -> Any:
    return thing(*shapes) if callable(thing) else thing


def _constants(values: Any) -> Any:
    return tuple([fixed(x) for x in values])


@native
def _scipys(cx: Context, d: Given, method: str, /, *args: Any, **keywords: Any) -> Any:
    """Of the standard form. It is refused if it is given a differentiated value."""
    function = getattr(scipys.run(cx, f"stats.{d.name}"), method)
    rank = max((b.as_value(x).type.rank for x in args), default=0)
    floats = ("array", "float64", rank) if rank else ("scalar", "float64")
    reason = f"`{d.name}.{method}` has no derivative by this parameter that s2sad knows"
    refusal = UnsupportedError(reason, b.cursor.loc, "pass stop_gradient(...) for it")
    gives = None if method == "rvs" else floats
    return host.call(cx, function, args, keywords, refusal=refusal, gives=gives)


def _validity(d: Given) -> Any:
    """1, or NaN for invalid parameters. As a factor it spoils the slopes too."""
    is_valid, shapes = fixed(d.scale) > 0, _constants(d.shapes)
    for holds in [x > 0 for x in shapes] if d.law.valid is None else [d.law.valid(*shapes)]:
        is_valid = is_valid & holds
    return where(is_valid, 1.0, NAN)


def _standard(d: Given, x: Any) -> Any:
    if d.law.is_discrete:
        return fixed(double(x) - d.loc) * _validity(d)
    return (double(x) - d.loc) / (d.scale * _validity(d))


def _ends(d: Given) -> Any:
    return _of(d.law.support, _constants(d.shapes))


def _outside(d: Given, z: Any) -> Any:
    (low, high), z = _ends(d), fixed(z)
    is_outside = (z < low) | (z > high) | np.isinf(z)
    if d.law.is_discrete:
        return is_outside | (np.floor(z) < z)
    if d.law.is_open is False:
        return is_outside
    return is_outside | (((z == low) | (z == high)) & _of(d.law.is_open, _constants(d.shapes)))


def logpdf(d: Given, x: Any) -> Any:
    z = _standard(d, x)
    if d.law.needs_no_mask:
        return d.law.logpdf(z, *d.shapes) - np.log(d.scale * _validity(d))
    is_outside = _outside(d, z)
    inside = d.law.logpdf(where(is_outside, NAN, z), *d.shapes)
    return where(is_outside, -INF, inside - np.log(d.scale * _validity(d)))


def pdf(d: Given, x: Any) -> Any:
    z = _standard(d, x)
    is_outside = _outside(d, z)
    z = where(is_outside, NAN, z)
    inside = np.exp(d.law.logpdf(z, *d.shapes)) / d.scale
    if d.law.edge is not None:
        is_edge, formula = d.law.edge(z, *d.shapes)
        inside = where(is_edge, formula, inside)
    return where(is_outside, 0.0, inside)


def nnlf(d: Given, x: Any) -> Any:
    total = -np.sum(logpdf(d, x), axis=0)
    return where(np.isnan(_validity(d)), INF, total)


@native
def _gauss_rule(cx: Context) -> Any:
    """On [0, 1], with enough points for every derivative that may be taken."""
    points, weights = np.polynomial.legendre.leggauss(max(orders.run(cx) + 1, 2) // 2)
    return tuple(zip((0.5 + 0.5 * points).tolist(), (0.5 * weights).tolist(), strict=True))


def _integrated(d: Given, z: Any, is_lower: bool) -> Any:
    """SciPy's value, with the slopes of an integral of its gradient from the point as it is."""
    slopes = d.law.cdf_slopes or (None,) * len(d.shapes)
    shapes = [x if slope is None else fixed(x) for x, slope in zip(d.shapes, slopes, strict=True)]
    value = double(_scipys(d, "cdf" if is_lower else "sf", fixed(z), *shapes))
    if d.law.is_discrete:
        return value
    moving, change = (z, *d.shapes), 0.0 * fixed(z)
    gradient = (lambda *at: np.exp(d.law.logpdf(*at)), *slopes)
    for share, weight in _gauss_rule():
        at = [fixed(x) + share * (x - fixed(x)) for x in moving]
        for x, slope in zip(moving, gradient, strict=True):
            if slope is not None:
                change = change + weight * (x - fixed(x)) * slope(*at)
    return following(value, change if is_lower else -change)


def _tail(d: Given, z: Any, is_lower: bool) -> Any:
    own = d.law.cdf if is_lower else d.law.sf
    return _integrated(d, z, is_lower) if own is None else own(z, *d.shapes)


def _log_tail(d: Given, z: Any, is_lower: bool) -> Any:
    own = d.law.logcdf if is_lower else d.law.logsf
    if own is not None:
        return own(z, *d.shapes)
    tail = _tail(d, z, is_lower)
    is_small = fixed(tail) < 0.999  # beyond which the other tail has digits that this lacks
    other = _tail(d, where(is_small, NAN, z), not is_lower)
    return where(is_small, np.log(tail), np.log1p(-other))


def _cumulative(d: Given, z: Any, inside: Any, is_lower: bool, none: float, whole: float) -> Any:
    low, high = _ends(d)
    z = np.floor(z) if d.law.is_discrete else z
    is_below = (fixed(z) < low) | (fixed(z) == (-INF if d.law.is_discrete else low))
    is_above = fixed(z) >= high
    found = inside(d, where(is_below | is_above, NAN, z), is_lower)
    found = where(is_below, none if is_lower else whole, found)
    return where(is_above, whole if is_lower else none, found)


def cdf(d: Given, x: Any) -> Any:
    return _cumulative(d, _standard(d, x), _tail, True, 0.0, 1.0)


def sf(d: Given, x: Any) -> Any:
    return _cumulative(d, _standard(d, x), _tail, False, 0.0, 1.0)


def logcdf(d: Given, x: Any) -> Any:
    return _cumulative(d, _standard(d, x), _log_tail, True, -INF, 0.0)


def logsf(d: Given, x: Any) -> Any:
    return _cumulative(d, _standard(d, x), _log_tail, False, -INF, 0.0)


def keeping_level(d: Given, start: Any, change: Any = 0.0) -> Any:
    """`start`, as it must move with the shapes for its `cdf` to move only by `change`.

    Each step of the chord method makes one more order of derivative right.
    """
    is_lower = fixed(_tail(d, start, True)) < 0.5
    density, z = fixed(np.exp(d.law.logpdf(start, *d.shapes))), start
    for _ in range(orders()):
        below = _cumulative(d, where(is_lower, z, NAN), _tail, True, 0.0, 1.0)
        above = _cumulative(d, where(is_lower, NAN, z), _tail, False, 0.0, 1.0)
        level = where(is_lower, below, -above)
        z = following(start, z - (level - fixed(level) - change) / density)
    return z


def _quantile(d: Given, q: Any, is_lower: bool) -> Any:
    q, method = double(q), "ppf" if is_lower else "isf"
    if d.law.is_discrete:
        return _scipys(d, method, fixed(q), *_constants(d.shapes)) + d.loc
    inner = where((fixed(q) > 0) & (fixed(q) < 1), q, NAN) * _validity(d)
    own = d.law.ppf if is_lower else d.law.isf
    if own is None:
        start, change = (
            _scipys(d, method, fixed(inner), *_constants(d.shapes)),
            inner - fixed(inner),
        )
        z = keeping_level(d, double(start), change if is_lower else -change)
    else:
        z = own(inner, *d.shapes)
    low, high = _of(d.law.support, d.shapes)
    z = where(fixed(q) == 0, low if is_lower else high, z)
    return _placed(d, where(fixed(q) == 1, high if is_lower else low, z))


def _placed(d: Given, z: Any) -> Any:
    """What is infinite stays so, whatever the parameters."""
    placed = where(np.isinf(z), 0.0, z) * d.scale + d.loc
    return where(np.isinf(z), fixed(z), placed) * _validity(d)


def ppf(d: Given, q: Any) -> Any:
    return _quantile(d, q, True)


def isf(d: Given, q: Any) -> Any:
    return _quantile(d, q, False)


def median(d: Given) -> Any:
    return ppf(d, 0.5)


def interval(d: Given, confidence: Any) -> Any:
    confidence = double(confidence)
    if np.any((confidence > 1) | (confidence < 0)):
        raise ValueError("alpha must be between 0 and 1 inclusive")
    return ppf(d, (1.0 - confidence) / 2), ppf(d, (1.0 + confidence) / 2)


def support(d: Given) -> Any:
    low, high = _of(d.law.support, d.shapes)
    return _placed(d, double(low)), _placed(d, double(high))


def _statistic(d: Given, order: int) -> Any:
    """The mean, variance, skewness or excess kurtosis of the standard form."""
    law = d.law
    if order <= len(law.moments):
        return double(_of(law.moments[order - 1], d.shapes))
    if law.raw is None:
        return _scipys(d, "stats", *d.shapes, moments=_MOMENTS[order - 1])
    m = [law.raw(n, *d.shapes) for n in range(1, order + 1)]
    found = m[0] if order == 1 else m[1] - m[0] ** 2
    if order == 3:
        found = (m[2] - m[0] * (3 * found + m[0] ** 2)) / found**1.5
    if order == 4:
        found = (m[3] - m[0] * (4 * m[2] - 3 * m[0] * (m[1] + found))) / found**2 - 3
    if law.heavy is None:
        return found
    limit, beyond = (_of(x, _constants(d.shapes)) for x in (law.heavy[0], law.heavy[1][order - 1]))
    return where(limit > order, found, beyond)


def _everywhere(d: Given, value: Any) -> Any:
    return value * _validity(d) + np.zeros_like(d.loc)


def mean(d: Given) -> Any:
    return _placed(d, _statistic(d, 1))


def var(d: Given) -> Any:
    return _everywhere(d, _statistic(d, 2) * d.scale * d.scale)


def std(d: Given) -> Any:
    return _everywhere(d, np.sqrt(_statistic(d, 2)) * d.scale)


def stats(d: Given, moments: Any = "mv") -> Any:
    wanted = static(moments)
    found = [own(d) for letter, own in (("m", mean), ("v", var)) if letter in wanted]
    found += [_everywhere(d, _statistic(d, n)) for n in (3, 4) if _MOMENTS[n - 1] in wanted]
    return found[0] if len(found) == 1 else tuple(found)


def _raw(d: Given, order: int) -> Any:
    law = d.law
    if law.raw is not None:
        found = law.raw(order, *d.shapes)
        if law.heavy is not None:
            is_finite = np.all(_of(law.heavy[0], _constants(d.shapes)) > order)
            refuse_unless(is_finite, "this moment diverges, and so has no derivative")
        return found
    if order > len(law.moments):
        return _scipys(d, "moment", order, *d.shapes)
    central, centre = [1.0, 0.0], _statistic(d, 1)
    for n in range(2, order + 1):
        own = 1.0 if n == 2 else _statistic(d, n) + 3 * (n == 4)
        central.append(own * _statistic(d, 2) ** (n / 2))
    return _shifted(central[: order + 1], centre)


def _shifted(moments: Any, by: Any) -> Any:
    n = len(moments) - 1
    return sum([math.comb(n, k) * by ** (n - k) * moments[k] for k in range(n + 1)])


def moment(d: Given, order: Any) -> Any:
    order = static(order)
    if order != int(order) or order < 0:
        raise ValueError("Moment must be a natural number.")
    scaled = [1.0] + [_raw(d, n) * d.scale**n for n in range(1, int(order) + 1)]
    return _shifted(scaled, d.loc) * _validity(d)


def entropy(d: Given) -> Any:
    own = d.law.entropy
    found = _scipys(d, "entropy", *d.shapes) if own is None else _of(own, d.shapes)
    return (found + np.log(d.scale * _validity(d))) * _validity(d)


def rvs(d: Given, size: Any = None, random_state: Any = None) -> Any:
    """SciPy's own draws, each of which keeps its quantile as the parameters move."""
    options = {"size": size, "random_state": random_state}
    if d.law.is_discrete:
        return _scipys(d, "rvs", *d.shapes, d.loc, **options)
    if d.name == "vonmises":  # its draws are wrapped round the circle
        return _scipys(d, "rvs", *d.shapes, d.loc, d.scale, **options)
    if varies(d.scale):
        refuse_unless(np.all(fixed(d.scale) != 0), "a draw has no derivative where its scale is 0")
    unit = np.sign(fixed(d.scale))
    z = double(_scipys(d, "rvs", *_constants(d.shapes), 0.0 * fixed(d.loc), unit, **options))
    return (keeping_level(d, z) if d.shapes and varies(*d.shapes) else z) * d.scale + d.loc
