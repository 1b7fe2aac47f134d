"""The functions of `heapq` that need no heap."""

from typing import Any

from s2sad.frontend.core.registry import implements
from s2sad.library.python.builtins.sequences import in_order


def _define_best(original: str, reverse: bool) -> None:
    @implements(original)
    def best(n: Any, iterable: Any, key: Any = None) -> Any:
        """Unlike `sorted`, this finds the key of each item before it takes the next."""
        items, keys = [], []
        for item in iterable:
            items.append(item)
            keys.append(item if key is None else key(item))
        return in_order(items, keys, reverse)[: max(n, 0)]


_define_best("heapq.nsmallest", reverse=False)
_define_best("heapq.nlargest", reverse=True)
