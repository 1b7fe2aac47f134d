"""`dict`, and its methods."""

import collections
from collections.abc import Sequence
from typing import Any

from s2sad.frontend.core import demands, iteration, operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.registry import implements, method, native, takes_choices
from s2sad.frontend.iterators.lazy import Iterator
from s2sad.frontend.objects.dicts import Dict, DictView, find

_MOST_OPTIONS = 32


def filled(cx: Context, made: Dict, source: Any, more: dict[str, Any]) -> Dict:
    update.run(cx, made, source, **more)
    return made


@implements(dict)
@native
def make_dict(cx: Context, source: Any = (), /, **more: Any) -> Any:
    return filled(cx, Dict.new(cx, {}), source, more)


@implements(dict.fromkeys)
@native
def from_keys(cx: Context, keys: Any, value: Any = None, /) -> Any:
    return Dict.new(cx, {operations.key_of(cx, key): value for key in iteration.items(cx, keys)})


def _define_view(part: str) -> None:
    @method(dict, part)
    @native
    def view(cx: Context, source: Dict) -> DictView:
        return DictView(source, part)


for _part in ("keys", "values", "items"):
    _define_view(_part)


@method(dict, "copy")
@native
def copy(cx: Context, source: Dict) -> Any:
    return source.like(cx, source.held(cx))


@method(dict, "get")
@takes_choices
@native
def lookup(cx: Context, source: Dict, key: Any, default: Any = None) -> Any:
    return find(cx, source, key, lambda: default)


@method(dict, "pop", "__delitem__")
@native
def pop(cx: Context, target: Dict, key: Any, *default: Any) -> Any:
    key = operations.key_of(cx, key)
    if cx.is_in_a_package and key in target.held(cx):  # they take their options out in a loop
        for site, length in cx.loops[cx.loop_depths.get(target.made_at, 0) :]:
            if length is not None and demands.static(cx, length, "this length") <= _MOST_OPTIONS:
                ensure(cx.facts.unrolled, site)
    return target.edit(cx, dict.pop, key, *default)


@method(dict, "popitem")
@native
def pop_item(cx: Context, target: Dict) -> Any:
    return target.edit(cx, dict.popitem)


@method(dict, "setdefault")
@native
def set_default(cx: Context, target: Dict, key: Any, default: Any = None) -> Any:
    return target.edit(cx, dict.setdefault, operations.key_of(cx, key), default)


@method(dict, "clear")
@native
def clear(cx: Context, target: Dict) -> None:
    target.replace(cx, {})


@method(dict, "update")
@native
def update(cx: Context, target: Dict, other: Any = (), /, **more: Any) -> None:
    def store(pairs: Sequence[Any]) -> None:
        couples = (iteration.unpack(cx, pair, 2) for pair in pairs)
        new = {operations.key_of(cx, key): value for key, value in couples}
        target.replace(cx, target.held(cx) | new)

    if target.cls is collections.Counter:
        refuse("Counter.update is not supported", "add to each count with +=")
    if isinstance(other, Dict) or cx.kind_of(other).special(cx, "keys"):
        target.replace(cx, target.held(cx) | cx.kind_of(other).mapping(cx))
    elif isinstance(other, Iterator) and target.held(cx):  # it may read the entries
        iteration.for_each(cx, other, lambda pair: store([pair()]))
    else:
        store(iteration.items(cx, other))
    target.replace(cx, target.held(cx) | more)
