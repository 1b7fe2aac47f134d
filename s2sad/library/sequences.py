"""Sorting and searching lists and tuples."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

from s2sad.frontend import calls, containers, demands, iteration, outside
from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, method, native
from s2sad.frontend.state import computed
from s2sad.library.support import refuse


@native
def _known_order(keys: Any, reverse: Any) -> Any:
    """The positions of the keys when sorted, or None if only the run knows them."""
    plain = containers.as_plain(keys)
    if plain is v.NEVER or not v.is_static(reverse):
        return None
    return tuple(computed(sorted, range(len(plain)), key=plain.__getitem__, reverse=reverse))


def _stable_order(keys: Any) -> Any:
    if len(keys) > 1 and isinstance(keys[0], tuple):
        return _order_by_comparing(keys)
    return np.argsort(np.array(keys), kind="stable")


def _order_by_comparing(keys: Any) -> Any:
    order = np.arange(len(keys))
    for end in order[1:].copy():
        place, moving = end, keys[end]
        while place > 0 and moving < keys[order[place - 1]]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = end
    return order


@implements(sorted)
def sorted_list(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(iterable)
    return _in_order(items, items if key is None else [key(item) for item in items], reverse)


def _in_order(items: Any, keys: Any, reverse: Any) -> Any:
    order = _known_order(keys, reverse)
    if order is None and reverse:  # equal items keep their order
        order = len(keys) - 1 - _stable_order(keys[::-1])[::-1]
    elif order is None:
        order = _stable_order(keys)
    return [items[k] for k in order]


def _best(n: Any, iterable: Any, key: Any, reverse: bool) -> Any:
    """Unlike `sorted`, this finds the key of each item before it takes the next."""
    items, keys = [], []
    for item in iterable:
        items.append(item)
        keys.append(item if key is None else key(item))
    return _in_order(items, keys, reverse)[: max(n, 0)]


@implements("heapq.nsmallest")
def smallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _best(n, iterable, key, False)


@implements("heapq.nlargest")
def largest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _best(n, iterable, key, True)


@method(list, "sort")
def sort(items: Any, *, key: Any = None, reverse: Any = False) -> None:
    for position, item in enumerate(sorted_list(items, key=key, reverse=reverse)):
        items[position] = item


@method(list, "reverse")
def reverse_in_place(items: Any) -> None:
    for position, item in enumerate(items[::-1]):
        items[position] = item


@method(list, "index")
@method(tuple, "index")
def index(items: Any, value: Any, /) -> Any:
    for position, item in enumerate(items):
        if value in (item,):
            return position
    raise ValueError(f"{value!r} is not in {type(items).__name__}")


@method(list, "count")
@method(tuple, "count")
def count(items: Any, value: Any, /) -> Any:
    return sum(value in (item,) for item in items)


def _pop_by_shifting(items: Any, position: Any) -> Any:
    item = items[position]
    for k in range(position % len(items), len(items) - 1):
        items[k] = items[k + 1]
    items.pop()
    return item


def _insert_by_shifting(items: Any, position: Any, item: Any) -> None:
    count = len(items)
    place = min(max(position + count if position < 0 else position, 0), count)
    items.append(item)
    for k in range(count, place, -1):
        items[k] = items[k - 1]
    items[place] = item


@method(list, "pop")
@native
def pop(items: Any, position: Any = -1, /) -> Any:
    position = demands.integer(position)
    if isinstance(items, v.GrowingList) and v.same(position, -1):
        return containers.pop_last(items)
    if isinstance(items, v.GrowingList) or not v.is_static(position):
        return calls.call(_pop_by_shifting, [items, position])
    return containers.edit(items, list.pop, position)


@method(list, "insert")
@native
def insert(items: Any, position: Any, item: Any, /) -> None:
    position = demands.integer(position)
    if isinstance(items, v.GrowingList) or not v.is_static(position):
        calls.call(_insert_by_shifting, [items, position, item])
    else:
        containers.edit(items, list.insert, position, item)


@method(list, "remove")
def remove(items: Any, value: Any, /) -> None:
    items.pop(index(items, value))


@method(list, "clear")
@native
def clear(items: Any) -> None:
    containers.replace(items, ())


@implements(set)
@native
def make_set(members: Any = (), /) -> Any:
    """One that is empty is there to be filled, which only the interpreter can do."""
    if not v.is_object(members):
        members = iteration.to_list(members)
    known = containers.as_plain(members)
    if known is v.NEVER or not known:
        return outside.call(set, [members])
    return computed(frozenset, known)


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
