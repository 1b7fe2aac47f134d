"""`collections.deque`, and the methods of named tuples."""

import collections
from typing import Any

import numpy as np

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import implements, method, native
from s2sad.frontend.objects.dicts import Dict, Factory
from s2sad.library.intrinsics import refuse
from s2sad.library.python.builtins.dicts import filled


@method(tuple, "_replace")
@native
def replace_items(cx: Context, record: Any, /, **changes: Any) -> Any:
    return computed(record._replace, **changes)


@method(tuple, "_asdict")
@native
def items_by_name(cx: Context, record: Any) -> Any:
    return Dict.new(cx, record._asdict())


class Deque:
    stands_for = collections.deque

    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        self.items: list[Any] = []
        self.maxlen = maxlen
        self.extend(iterable)

    def append(self, item: Any) -> None:
        self.items.append(item)
        if self.maxlen is not None and len(self.items) > self.maxlen:
            self.items.pop(0)

    def appendleft(self, item: Any) -> None:
        self.items.insert(0, item)
        if self.maxlen is not None and len(self.items) > self.maxlen:
            self.items.pop()

    def extend(self, iterable: Any) -> None:
        for item in list(iterable) if iterable is self else iterable:
            self.append(item)

    def extendleft(self, iterable: Any) -> None:
        for item in list(iterable) if iterable is self else iterable:
            self.appendleft(item)

    def rotate(self, n: Any = 1) -> None:
        old = list(self.items)
        for position in range(len(old)):
            self.items[position] = old[(position - n) % len(old)]

    def reverse(self) -> None:
        self.items.reverse()

    def clear(self) -> None:
        self.items.clear()

    def copy(self) -> Any:
        return Deque(self.items, self.maxlen)

    def __copy__(self) -> Any:
        return self.copy()

    def pop(self) -> Any:
        return self.items.pop()

    def popleft(self) -> Any:
        return self.items.pop(0)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Any:
        return iter(self.items)

    def __getitem__(self, position: Any) -> Any:
        return self.items[position]

    def __setitem__(self, position: Any, item: Any) -> None:
        self.items[position] = item

    def __array__(self) -> Any:
        return np.array(self.items)

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{name}` of a deque is not supported", "use a list")


@implements(collections.deque)
def make_deque(iterable: Any = (), maxlen: Any = None) -> Any:
    return Deque(iterable, maxlen)


@implements(collections.OrderedDict)
@native
def make_ordered_dict(cx: Context, source: Any = (), /, **more: Any) -> Any:
    return filled(cx, Dict.new(cx, {}, collections.OrderedDict), source, more)


@implements(collections.defaultdict)
@native
def make_defaultdict(cx: Context, factory: Any = None, source: Any = (), /, **more: Any) -> Any:
    return filled(cx, Dict.new(cx, {}, collections.defaultdict, Factory(factory)), source, more)
