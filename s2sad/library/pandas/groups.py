"""`groupby` on plain arrays. Each row has the number of its group, or -1 if its key is missing."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, integer
from s2sad.library.numpy._arguments import refuse_unless
from s2sad.library.pandas.columns import filled, is_usual


def by_numbers(key: Any) -> Any:
    """The group of each row, and the key of each group."""
    key = fixed(key) if key.dtype.kind == "f" else key
    keys = np.unique(key[~np.isnan(key)])
    return np.where(np.isnan(key), -1, np.searchsorted(keys, key)), keys


class Groups:
    def __init__(self, a: Any, codes: Any, count: Any) -> None:
        if len(codes) != len(a):
            raise ValueError("Grouper and axis must be same length")
        self.a, self.codes, self.length = a, codes, count

    def _gathered(self, combine: Any, entries: Any, neutral: Any) -> Any:
        """One more row, the last, takes the entries that are in no group."""
        found = np.full((self.length + 1, *entries.shape[1:]), neutral, entries.dtype)
        combine.at(found, self.codes, entries)
        return found[: self.length].copy()

    def _total(self, entries: Any) -> Any:
        return self._gathered(np.add, filled(entries.astype(np.float64), 0.0), 0.0)

    def _as_float(self, statistic: Any) -> Any:
        return statistic.astype(self.a.dtype) if self.a.dtype.kind == "f" else statistic

    def _extreme(self, combine: Any, neutral: float) -> Any:
        if self.a.dtype.kind != "f":
            return NotImplemented
        found = self._gathered(combine, filled(self.a, neutral), neutral)
        return np.where(self.count() > 0, found, np.nan)

    def spread(self, statistic: Any) -> Any:
        """Each row's own."""
        if statistic is NotImplemented:
            return NotImplemented
        if statistic.dtype.kind != "f":
            reason = "pandas gives floats where a row has no group"
            refuse_unless(np.all(self.codes >= 0), reason, "drop the rows whose key is missing")
            return statistic[self.codes]
        missing = np.full((1, *statistic.shape[1:]), np.nan, statistic.dtype)
        return np.concatenate((statistic, missing))[self.codes]

    def count(self) -> Any:
        return self._gathered(np.add, np.where(np.isnan(self.a), 0, 1), 0)

    def sum(self) -> Any:
        if self.a.dtype.kind == "f":
            return self._as_float(self._total(self.a))
        is_known = is_usual(self.a) or self.a.dtype.kind == "b"
        return self._gathered(np.add, self.a.astype(np.int64), 0) if is_known else NotImplemented

    def mean(self) -> Any:
        return self._as_float(self._total(self.a) / self.count())

    def max(self) -> Any:
        return self._extreme(np.maximum, -np.inf)

    def min(self) -> Any:
        return self._extreme(np.minimum, np.inf)

    def var(self, ddof: Any = 1) -> Any:
        means, freedom = self._total(self.a) / self.count(), self.count() - integer(ddof)
        variance = self._total((self.a - self.spread(means)) ** 2) / np.maximum(freedom, 1)
        return self._as_float(np.where((freedom > 0) & np.isfinite(means), variance, np.nan))

    def std(self, ddof: Any = 1) -> Any:
        return np.sqrt(self.var(ddof))
