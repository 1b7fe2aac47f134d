"""`rolling`, `expanding` and `ewm` on plain arrays. They work in float64, and infinity is a gap."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, integer
from s2sad.library.numpy._arguments import refuse_unless
from s2sad.library.pandas.columns import filled, shift


def _with_gaps(a: Any) -> Any:
    return np.where(np.isfinite(a), a.astype(np.float64), np.nan)


def _least(min_periods: Any) -> Any:
    if integer(min_periods) < 0:
        raise ValueError("min_periods must be >= 0")
    return integer(min_periods)


class Windows:
    """The statistics of a window round each row. A subclass says how to gather one."""

    a: Any
    least: Any

    def combined(self, combine: Any, entries: Any, neutral: float) -> Any:
        raise NotImplementedError

    def squared_deviations(self, means: Any) -> Any:
        raise NotImplementedError

    def _total(self) -> Any:
        return self.combined(np.add, filled(self.a, 0.0), 0.0)

    def _count(self) -> Any:
        return self.combined(np.add, np.where(np.isnan(self.a), 0.0, 1.0), 0.0)

    def _given(self, statistic: Any, needed: Any) -> Any:
        return np.where(self._count() >= max(self.least, needed), statistic, np.nan)

    def _means(self) -> Any:
        return self._total() / np.maximum(self._count(), 1.0)

    def sum(self) -> Any:
        return self._given(self._total(), 0)

    def mean(self) -> Any:
        return self._given(self._means(), 1)

    def max(self) -> Any:
        return self._given(self.combined(np.maximum, filled(self.a, -np.inf), -np.inf), 1)

    def min(self) -> Any:
        return self._given(self.combined(np.minimum, filled(self.a, np.inf), np.inf), 1)

    def var(self, ddof: Any = 1) -> Any:
        freedom = np.maximum(self._count() - integer(ddof), 1.0)
        return self._given(self.squared_deviations(self._means()) / freedom, max(ddof, 0) + 1)

    def std(self, ddof: Any = 1) -> Any:
        return np.sqrt(self.var(ddof))


class Rolling(Windows):
    """Each window is summed afresh: a running total would lose digits after a large entry."""

    def __init__(self, a: Any, window: Any, min_periods: Any = None, center: Any = False) -> None:
        if integer(window) < 0:
            raise ValueError("window must be an integer 0 or greater")
        refuse_unless(window > 0, "a window of no rows is not supported")
        self.a, self.least = _with_gaps(a), _least(window if min_periods is None else min_periods)
        if self.least > window:
            raise ValueError("min_periods must be <= window")
        after = (integer(window) - 1) // 2 if center else 0
        self.before, self.after = min(integer(window) - 1 - after, len(a)), min(after, len(a))

    def _padded(self, entries: Any, neutral: float) -> Any:
        padded = np.full((self.before + len(entries) + self.after, *entries.shape[1:]), neutral)
        padded[self.before : self.before + len(entries)] = entries
        return padded

    def combined(self, combine: Any, entries: Any, neutral: float) -> Any:
        padded, found = self._padded(entries, neutral), np.full(entries.shape, neutral)
        for k in range(self.before + self.after + 1):
            found = combine(found, padded[k : k + len(entries)])
        return found

    def squared_deviations(self, means: Any) -> Any:
        padded, found = self._padded(self.a, np.nan), np.zeros(means.shape)
        for k in range(self.before + self.after + 1):
            found = found + filled(padded[k : k + len(means)] - means, 0.0) ** 2
        return found


class Expanding(Windows):
    def __init__(self, a: Any, min_periods: Any = 1) -> None:
        self.a, self.least = _with_gaps(a), _least(min_periods)

    def combined(self, combine: Any, entries: Any, neutral: float) -> Any:
        return np.cumsum(entries, 0) if combine is np.add else combine.accumulate(entries, 0)

    def squared_deviations(self, means: Any) -> Any:
        """By Welford's recurrence."""
        return np.cumsum(filled((self.a - shift(means, 1, 0.0)) * (self.a - means), 0.0), 0)


def _smoothing(com: Any, span: Any, halflife: Any, alpha: Any) -> Any:
    if [com is None, span is None, halflife is None, alpha is None].count(False) != 1:
        raise ValueError("give exactly one of com, span, halflife and alpha")
    if halflife is not None:
        alpha = -np.expm1(-np.log(2.0) / halflife) if halflife > 0 else np.float64(0)
    elif alpha is None:
        alpha = 1 / (1 + np.float64(com)) if span is None else 2 / (1 + np.float64(span))
    if not 0 < fixed(float(alpha)) <= 1:
        raise ValueError("the smoothing factor must satisfy: 0 < alpha <= 1")
    return float(alpha)


class Exponential:
    def __init__(
        self,
        a: Any,
        com: Any = None,
        span: Any = None,
        halflife: Any = None,
        alpha: Any = None,
        min_periods: Any = 0,
        adjust: Any = True,
        ignore_na: Any = False,
    ) -> None:
        self.a, self.alpha = _with_gaps(a), _smoothing(com, span, halflife, alpha)
        self.least = 1 if min_periods is None else max(integer(min_periods), 1)
        self.adjust, self.ignore_na = adjust, ignore_na

    def mean(self) -> Any:
        means = np.empty(self.a.shape)
        if means.ndim == 1:
            self._smooth(self.a, means)
        else:
            for k in range(means.shape[1]):
                self._smooth(self.a[:, k], means[:, k])
        return means

    def _smooth(self, column: Any, means: Any) -> None:
        mean, weight, seen = np.float64(0), 0.0, 0
        new = 1.0 if self.adjust else self.alpha
        for k, entry in enumerate(column):
            if not np.isnan(entry):
                weight = weight * (1 - self.alpha)
                mean = (weight * mean + new * entry) / (weight + new)
                weight, seen = weight + new if self.adjust else 1.0, seen + 1
            elif not self.ignore_na:
                weight = weight * (1 - self.alpha)
            means[k] = mean if seen >= self.least else np.float64(np.nan)


WINDOWS: dict[str, type] = {"rolling": Rolling, "expanding": Expanding, "ewm": Exponential}
