"""The `bisect` module."""

import bisect
from typing import Any

from s2sad.frontend.core.registry import implements


def _define(search: Any, insert: Any, goes_before: Any) -> None:
    @implements(search)
    def position(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
        if lo < 0:
            raise ValueError("lo must be non-negative")
        lo, hi = int(lo), len(a) if hi is None or hi == -1 else int(hi)
        while lo < hi:
            middle = (lo + hi) // 2
            if goes_before(x, a[middle] if key is None else key(a[middle])):
                hi = middle
            else:
                lo = middle + 1
        return lo

    @implements(insert)
    def in_order(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
        a.insert(position(a, x if key is None else key(x), lo, hi, key=key), x)


_define(bisect.bisect_left, bisect.insort_left, lambda x, item: not item < x)
_define(bisect.bisect_right, bisect.insort_right, lambda x, item: x < item)
