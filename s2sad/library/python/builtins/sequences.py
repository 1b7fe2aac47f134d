"""`len`, `slice`, `tuple`, `list`, `set` and `sorted`, and the methods of lists and tuples."""

from typing import Any

import numpy as np

from s2sad.frontend.core import control, demands, host, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import (
    attribute,
    implements,
    method,
    native,
    takes_choices,
    takes_objects,
)
from s2sad.frontend.objects.constants import MadeSets
from s2sad.frontend.objects.lists import GrowingList, to_list
from s2sad.library.python.builtins.iteration import is_for_host


@implements(len)
@native
def length(cx: Context, value: Any, /) -> Any:
    return operations.length(cx, value)


@implements(slice)
@native
def make_slice(cx: Context, first: Any, /, *rest: Any) -> slice:
    return slice(first, *rest)


@attribute(slice, "start")
@native
def slice_start(cx: Context, value: slice) -> Any:
    return value.start


@attribute(slice, "stop")
@native
def slice_stop(cx: Context, value: slice) -> Any:
    return value.stop


@attribute(slice, "step")
@native
def slice_step(cx: Context, value: slice) -> Any:
    return value.step


@implements(tuple)
@native
def make_tuple(cx: Context, iterable: Any = (), /) -> Any:
    return tuple(iteration.items(cx, iterable))


@method(list, "copy")
@implements(list, "numba.typed.List")
@native
def make_list(cx: Context, iterable: Any = (), /) -> Any:
    return to_list(cx, iterable)


@implements(set)
@native
def make_set(cx: Context, members: Any = (), /) -> Any:
    """Only the interpreter can change one, and one that is empty is there to be filled."""
    if not v.is_host_object(members):
        members = to_list(cx, members)
    known, site = operations.as_plain(cx, members), cx.here("set")
    if known is v.NEVER or not known or site in cx.facts.left_to_host:
        return host.call(cx, set, [members])
    made = computed(frozenset, known)
    cx.notes(MadeSets)[id(made)] = made, site
    return made


@native
def _known_order(cx: Context, keys: Any, reverse: Any) -> Any:
    """The positions of the keys when sorted, or None if only the run knows them."""
    plain = operations.as_plain(cx, keys)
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
@takes_objects
@native
def make_sorted(cx: Context, iterable: Any, /, **options: Any) -> Any:
    if is_for_host(cx, iterable, *options.values()):
        return host.call(cx, sorted, [iterable], options)
    return operations.call(cx, sorted_list, [iterable], options)


def sorted_list(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = [*iterable]
    return in_order(items, items if key is None else [key(item) for item in items], reverse)


def in_order(items: Any, keys: Any, reverse: Any) -> Any:
    order = _known_order(keys, reverse)
    if order is None and reverse:  # equal items keep their order
        order = len(keys) - 1 - _stable_order(keys[::-1])[::-1]
    elif order is None:
        order = _stable_order(keys)
    return [items[k] for k in order]


@method(list, "append")
@takes_choices
@native
def append(cx: Context, items: Any, item: Any, /) -> None:
    control.by_cases(cx, lambda own: own.append(cx, item), items)


@method(list, "extend")
@native
def extend(cx: Context, items: Any, more: Any, /) -> None:
    items.extend(cx, more)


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
def pop(cx: Context, items: Any, position: Any = -1, /) -> Any:
    position = demands.integer(cx, position)
    if isinstance(items, GrowingList) and v.same(position, -1):
        return items.pop_last(cx)
    if isinstance(items, GrowingList) or not v.is_static(position):
        return operations.call(cx, _pop_by_shifting, [items, position])
    return items.editable(cx).edit(cx, list.pop, position)


@method(list, "__delitem__")
@native
def delete(cx: Context, items: Any, index: Any, /) -> None:
    if isinstance(index, slice):
        items.editable(cx).edit(
            cx, list.__delitem__, demands.static(cx, index, "a slice of a list")
        )
    else:
        pop.run(cx, items, index)


@method(list, "insert")
@native
def insert(cx: Context, items: Any, position: Any, item: Any, /) -> None:
    position = demands.integer(cx, position)
    if isinstance(items, GrowingList) or not v.is_static(position):
        operations.call(cx, _insert_by_shifting, [items, position, item])
    else:
        items.editable(cx).edit(cx, list.insert, position, item)


@method(list, "remove")
def remove(items: Any, value: Any, /) -> None:
    items.pop(index(items, value))


@method(list, "clear")
@native
def clear(cx: Context, items: Any) -> None:
    items.editable(cx).replace(cx, ())
