"""`len`, `slice`, `tuple`, `list`, `set` and `sorted`, and the methods of lists and tuples."""

from typing import Any

import numpy as np

from s2sad.frontend import calls, containers, demands, iteration, outside
from s2sad.frontend import values as v
from s2sad.frontend.registry import attribute, implements, method, native
from s2sad.frontend.state import computed


@implements(len)
@native
def length(value: Any, /) -> Any:
    return containers.length(value)


@implements(slice)
@native
def make_slice(first: Any, /, *rest: Any) -> slice:
    return slice(first, *rest)


@attribute(slice, "start")
@native
def slice_start(value: slice) -> Any:
    return value.start


@attribute(slice, "stop")
@native
def slice_stop(value: slice) -> Any:
    return value.stop


@implements(tuple)
@native
def make_tuple(iterable: Any = (), /) -> Any:
    return tuple(iteration.items(iterable))


@implements(list, "numba.typed.List")
@native
def make_list(iterable: Any = (), /) -> Any:
    return iteration.to_list(iterable)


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
    return in_order(items, items if key is None else [key(item) for item in items], reverse)


def in_order(items: Any, keys: Any, reverse: Any) -> Any:
    order = _known_order(keys, reverse)
    if order is None and reverse:  # equal items keep their order
        order = len(keys) - 1 - _stable_order(keys[::-1])[::-1]
    elif order is None:
        order = _stable_order(keys)
    return [items[k] for k in order]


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
