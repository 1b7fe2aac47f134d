"""Statistics of samples. An option that an overlay lacks, such as `nan_policy`, is refused."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.core import iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Pairs
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import refuse as refuse_now
from s2sad.frontend.core.kinds import Indexable, Kind
from s2sad.frontend.core.registry import native
from s2sad.library.intrinsics import fixed, refuse, static
from s2sad.library.scipy._varied import when_varied
from s2sad.library.scipy.special import _rows as sp

_NORMAL_QUARTILE = 0.6744897501960817


@dataclass(frozen=True, eq=False)
class _Statistics(v.Compound, Kind):
    """Named results, of which the first `count` unpack."""

    fields: Pairs
    count: int
    is_sequence = True

    @property
    def variant(self) -> Any:
        return tuple(name for name, _ in self.fields)

    def python_type(self) -> type:
        return tuple

    def _items(self) -> tuple[Any, ...]:
        return tuple(value for _, value in self.fields[: self.count])

    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> Any:
        if name not in dict(self.fields):
            refuse_now(f"`{name}` of this result has no derivative that s2sad knows")
        return dict(self.fields)[name]

    def item(self, cx: Context, index: Any) -> Any:
        return operations.item(cx, self._items(), index)

    def length(self, cx: Context) -> Any:
        return self.count

    def indexable(self, cx: Context) -> Indexable:
        return iteration.indexable(cx, self._items())

    def export(self, exporter: Exporter) -> Any:
        refuse_now("this result cannot be handed to code outside", "give its fields instead")


@native
def _named(cx: Context, count: int, /, **fields: Any) -> Any:
    return _Statistics(tuple(fields.items()), count)


def _floats(a: Any) -> Any:
    a = np.asarray(a)
    if a.dtype.kind == "c":
        refuse("this statistic has no derivative for complex numbers")
    return a if a.dtype.kind == "f" else a.astype(np.float64)


def _count(a: Any, axis: Any) -> Any:
    return a.size if axis is None else a.shape[axis]


def _centred(a: Any, axis: Any) -> Any:
    return a - np.mean(a, axis, keepdims=True)


def _standard_moment(a: Any, order: int, axis: Any, keepdims: Any) -> Any:
    """It is NaN for data that are constant up to rounding."""
    apart, mean = _centred(a, axis), np.mean(fixed(a), axis, keepdims=keepdims)
    spread = np.mean(apart * apart, axis, keepdims=keepdims)
    is_flat = fixed(spread) <= (np.finfo(a.dtype).eps * mean) ** 2
    spread = spread * np.where(is_flat, np.nan, 1.0).astype(a.dtype)
    return np.mean(apart**order, axis, keepdims=keepdims) / spread ** (order / 2)


@when_varied("stats.skew")
def skew(a: Any, axis: Any = 0, bias: Any = True, *, keepdims: Any = False) -> Any:
    a = _floats(a)
    found, n = _standard_moment(a, 3, axis, keepdims), _count(a, axis)
    return found if bias or n <= 2 else found * ((n * (n - 1.0)) ** 0.5 / (n - 2))


@when_varied("stats.kurtosis")
def kurtosis(
    a: Any, axis: Any = 0, fisher: Any = True, bias: Any = True, *, keepdims: Any = False
) -> Any:
    a = _floats(a)
    found, n = _standard_moment(a, 4, axis, keepdims) - 3, _count(a, axis)
    if not bias and n > 3:
        found = ((n + 1) * found + 6) * ((n - 1) / ((n - 2.0) * (n - 3)))
    return found if fisher else found + 3


@when_varied("stats.moment")
def moment(
    a: Any, order: Any = 1, axis: Any = 0, *, center: Any = None, keepdims: Any = False
) -> Any:
    a = _floats(a)
    apart = _centred(a, axis) if center is None else a - center
    orders = static(order)
    if any([n != int(n) for n in (orders if np.ndim(order) else [orders])]):  # noqa: C419
        raise ValueError("All elements of `order` must be integral.")
    if np.ndim(order) == 0:
        return np.mean(apart**orders, axis, keepdims=keepdims)
    return np.stack([np.mean(apart**n, axis, keepdims=keepdims) for n in orders])


@when_varied("stats.zmap")
def zmap(scores: Any, compare: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    compare = _floats(compare)
    spread = np.std(compare, axis, ddof=ddof, keepdims=True)
    return (_floats(scores) - np.mean(compare, axis, keepdims=True)) / spread


@when_varied("stats.zscore")
def zscore(a: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    a = _floats(a)
    least = np.abs(np.finfo(a.dtype).eps * np.mean(fixed(a), axis, keepdims=True))
    is_flat = np.std(fixed(a), axis, ddof=ddof, keepdims=True) <= least
    return zmap(a, a, axis, ddof) * np.where(is_flat, np.nan, 1.0).astype(a.dtype)


@when_varied("stats.sem")
def sem(a: Any, axis: Any = 0, ddof: Any = 1, *, keepdims: Any = False) -> Any:
    a = _floats(a)
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / _count(a, axis) ** 0.5


@when_varied("stats.variation")
def variation(a: Any, axis: Any = 0, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    a = _floats(a)
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / np.mean(a, axis, keepdims=keepdims)


def _average(a: Any, axis: Any, weights: Any, keepdims: Any) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    a, weights = np.broadcast_arrays(a, np.asarray(weights))
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


def _unless_negative(a: Any) -> Any:
    a = _floats(a)
    return a * np.where(fixed(a) < 0, np.nan, 1.0).astype(a.dtype)


@when_varied("stats.gmean")
def gmean(a: Any, axis: Any = 0, *, weights: Any = None, keepdims: Any = False) -> Any:
    return np.exp(_average(np.log(_floats(a)), axis, weights, keepdims))


@when_varied("stats.hmean")
def hmean(a: Any, axis: Any = 0, *, weights: Any = None, keepdims: Any = False) -> Any:
    return 1 / _average(1 / _unless_negative(a), axis, weights, keepdims)


@when_varied("stats.pmean")
def pmean(a: Any, p: Any, *, axis: Any = 0, weights: Any = None, keepdims: Any = False) -> Any:
    if p == 0:
        return gmean(a, axis, weights=weights, keepdims=keepdims)
    return _average(_unless_negative(a) ** p, axis, weights, keepdims) ** (1 / p)


@when_varied("stats.trim_mean")
def trim_mean(a: Any, proportiontocut: Any, axis: Any = 0) -> Any:
    ordered = np.sort(np.ravel(a) if axis is None else np.moveaxis(_floats(a), axis, 0), axis=0)
    cut = int(proportiontocut * len(ordered))
    if 2 * cut > len(ordered):
        raise ValueError("Proportion too big.")
    spoiled = np.where(np.isnan(ordered[-1]), np.nan, 1.0).astype(ordered.dtype)
    return np.mean(ordered[cut : len(ordered) - cut], 0) * spoiled


def _divisor(scale: Any, normal: float) -> Any:
    if isinstance(scale, str) and static(scale).lower() != "normal":
        raise ValueError("the only scale with a name is 'normal'")
    return normal if isinstance(scale, str) else scale


@when_varied("stats.iqr")
def iqr(
    x: Any, axis: Any = None, rng: Any = (25, 75), scale: Any = 1.0, *, keepdims: Any = False
) -> Any:
    low, high = np.percentile(_floats(x), [min(rng), max(rng)], axis, keepdims=keepdims)
    return ((high - low) / _divisor(scale, 2 * _NORMAL_QUARTILE)).astype(_floats(x).dtype)


@when_varied("stats.median_abs_deviation")
def median_abs_deviation(x: Any, axis: Any = 0, *, scale: Any = 1.0) -> Any:
    x = _floats(x)
    size = np.median(np.abs(x - np.median(x, axis, keepdims=True)), axis)
    return size / _divisor(scale, _NORMAL_QUARTILE)


@when_varied("stats.entropy")
def entropy(
    pk: Any, qk: Any = None, base: Any = None, axis: Any = 0, *, keepdims: Any = False
) -> Any:
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    given = [_floats(pk)] if qk is None else np.broadcast_arrays(_floats(pk), _floats(qk))
    shares = [x / np.sum(x, axis, keepdims=True) for x in given]
    found = np.sum((sp.entr if qk is None else sp.rel_entr)(*shares), axis, keepdims=keepdims)
    return (found if base is None else found / np.log(base)).astype(np.result_type(*given))


def _resultant(samples: Any, high: Any, low: Any, axis: Any) -> Any:
    angles = _floats(samples) * (2 * np.pi / (high - low))
    return np.mean(np.sin(angles), axis), np.mean(np.cos(angles), axis)


@when_varied("stats.circmean")
def circmean(samples: Any, high: Any = 2 * np.pi, low: Any = 0, axis: Any = None) -> Any:
    angle = np.arctan2(*_resultant(samples, high, low, axis))
    return (angle * ((high - low) / (2 * np.pi)) - low) % (high - low) + low


@when_varied("stats.circvar")
def circvar(samples: Any, high: Any = 2 * np.pi, low: Any = 0, axis: Any = None) -> Any:
    return 1 - np.hypot(*_resultant(samples, high, low, axis))


def _p_value(t: Any, df: Any, alternative: Any) -> Any:
    if static(alternative) not in ("two-sided", "less", "greater"):
        raise ValueError("`alternative` must be 'less', 'greater', or 'two-sided'.")
    if alternative == "two-sided":
        return (2 * sp.stdtr(df, -np.abs(t))).astype(t.dtype)
    return sp.stdtr(df, t if alternative == "less" else -t).astype(t.dtype)


def _correlation(x: Any, y: Any, axis: Any, alternative: Any) -> Any:
    if _count(x, axis) != _count(y, axis) or _count(x, axis) < 2:
        raise ValueError("`x` and `y` must have the same length, of at least 2")
    x, y, df = _centred(x, axis), _centred(y, axis), _count(x, axis) - 2
    r = np.sum(x * y, axis) / np.sqrt(np.sum(x * x, axis) * np.sum(y * y, axis))
    r = r - fixed(r - np.clip(r, -1, 1))  # only rounding takes it past 1
    p = _p_value(r * np.sqrt(df / ((1 - r) * (1 + r))), df, alternative)
    return r, np.where(df == 0, 1 + 0 * r, p)[()]


@when_varied("stats.pearsonr")
def pearsonr(x: Any, y: Any, *, alternative: Any = "two-sided", axis: Any = 0) -> Any:
    r, p = _correlation(_floats(x), _floats(y), axis, alternative)
    return _named(2, statistic=r, pvalue=p, correlation=r)


@when_varied("stats.linregress")
def linregress(x: Any, y: Any, alternative: Any = "two-sided") -> Any:
    x, y = _floats(x), _floats(y)
    if x.ndim != 1 or y.ndim != 1:
        refuse("`linregress` has a derivative only for vectors")
    if np.max(x) == np.min(x):
        raise ValueError("Cannot calculate a linear regression if all x values are identical")
    (r, p), across, up = _correlation(x, y, 0, alternative), _centred(x, 0), _centred(y, 0)
    slope, is_exact = across @ up / (across @ across), len(x) == 2
    rest = up - slope * across
    error = np.where(is_exact, 0.0, np.sqrt(rest @ rest / (across @ across) / (len(x) - 2)))[()]
    return _named(
        5,
        slope=slope,
        intercept=np.mean(y) - slope * np.mean(x),
        rvalue=r,
        pvalue=np.where(is_exact, 1.0 * (y[0] == y[-1]), p)[()],
        stderr=error,
        intercept_stderr=error * np.sqrt(np.mean(x * x)),
    )


def _t_test(difference: Any, variance: Any, df: Any, alternative: Any) -> Any:
    t = difference / np.sqrt(variance)
    df = df + np.zeros_like(t, np.result_type(df))[()]
    return _named(2, statistic=t, pvalue=_p_value(t, df, alternative), df=df)


@when_varied("stats.ttest_1samp")
def ttest_1samp(a: Any, popmean: Any, axis: Any = 0, *, alternative: Any = "two-sided") -> Any:
    if np.ndim(popmean):
        refuse("`popmean` must be a number to be differentiated through")
    a = _floats(a)
    n = _count(a, axis)
    return _t_test(np.mean(a, axis) - popmean, np.var(a, axis, ddof=1) / n, n - 1, alternative)


@when_varied("stats.ttest_rel")
def ttest_rel(a: Any, b: Any, axis: Any = 0, *, alternative: Any = "two-sided") -> Any:
    return ttest_1samp(_floats(a) - _floats(b), 0, axis, alternative=alternative)


@when_varied("stats.ttest_ind")
def ttest_ind(
    a: Any, b: Any, *, axis: Any = 0, equal_var: Any = True, alternative: Any = "two-sided"
) -> Any:
    a, b = _floats(a), _floats(b)
    m, n, difference = _count(a, axis), _count(b, axis), np.mean(a, axis) - np.mean(b, axis)
    first, second = np.var(a, axis), np.var(b, axis)
    if equal_var:
        pooled = (m * first + n * second) / (m + n - 2)
        return _t_test(difference, pooled * (1 / m + 1 / n), m + n - 2.0, alternative)
    first, second = first / (m - 1), second / (n - 1)
    df = (first + second) ** 2 / (first**2 / (m - 1) + second**2 / (n - 1))
    return _t_test(difference, first + second, df, alternative)


@when_varied("stats.boxcox")
def boxcox(x: Any, lmbda: Any) -> Any:
    if lmbda is None:
        refuse("`boxcox` has a derivative only if it is given `lmbda`")
    return sp.expm1_over(lmbda, np.log(_floats(x)))


@when_varied("stats.yeojohnson")
def yeojohnson(x: Any, lmbda: Any) -> Any:
    if lmbda is None:
        refuse("`yeojohnson` has a derivative only if it is given `lmbda`")
    is_left = fixed(_floats(x)) < 0
    side = np.where(is_left, -1.0, 1.0)
    return side * sp.expm1_over(np.where(is_left, 2 - lmbda, lmbda), np.log1p(side * _floats(x)))
