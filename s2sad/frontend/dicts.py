"""Dicts. Their keys are known while lowering; their values may be anything."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

from s2sad.frontend import arithmetic, calls, containers, control, iteration, objects, statements
from s2sad.frontend import values as v
from s2sad.frontend.registry import METHODS, implements, method, native, takes_choices
from s2sad.frontend.state import computed, refuse
from s2sad.ir.nodes import Var


def find(
    source: v.Ref,
    key: Any,
    missing: Callable[[], Any],
    present: Callable[[Any], Any] = lambda value: value,
) -> Any:
    """The value at `key`, which may hold numbers that only the run knows, or else `missing()`."""
    if control.has_choice(source, key):
        return control.dispatch(find, source, key, missing, present)
    contents = containers.entries(source)

    def at(known: Any) -> Any:
        return containers.if_present(computed(contents.get, known, v.UNDEFINED), present, missing)

    if not any(isinstance(part, Var) for part in (key if type(key) is tuple else (key,))):
        return at(containers.key_of(key))

    def search(candidates: list[Any]) -> Any:
        if not candidates:
            return missing()
        is_here = arithmetic.truth(arithmetic.binary("eq", key, candidates[0]))
        return control.branch(is_here, lambda: at(candidates[0]), lambda: search(candidates[1:]))

    is_alike = v.is_number if isinstance(key, Var) else lambda other: isinstance(other, tuple)
    return search(list(filter(is_alike, contents)))


def read(source: v.Ref, key: Any) -> Any:
    def missing() -> Any:
        if isinstance(source.site, v.Factory) and source.site.function is not None:
            made = calls.call(source.site.function)
            write(source, key, made)
            return made
        if source.cls is collections.Counter:
            return 0
        statements.throw(v.Deferred(KeyError, (key,)))

    return find(source, key, missing)


def write(target: v.Ref, key: Any, value: Any) -> None:
    containers.put(target, containers.key_of(key), value)


def entry(view: v.View, position: int) -> Any:
    key, value = tuple(containers.held(view.source).items())[position]
    return {"keys": key, "values": value, "items": (key, value)}[view.kind]


def _viewer(kind: str) -> Callable[[v.Ref], v.View]:
    return native(lambda source: v.View(source, kind))


METHODS.update({(dict, kind): _viewer(kind) for kind in ("keys", "values", "items")})


@method(dict, "copy")
@native
def copy(source: v.Ref) -> Any:
    return containers.new_dict(containers.held(source), source.cls, source.site)


@method(dict, "get")
@takes_choices
@native
def lookup(source: v.Ref, key: Any, default: Any = None) -> Any:
    return find(source, key, lambda: default)


@method(dict, "pop")
@native
def pop(target: v.Ref, key: Any, *default: Any) -> Any:
    return containers.edit(target, dict.pop, containers.key_of(key), *default)


@method(dict, "setdefault")
@native
def set_default(target: v.Ref, key: Any, default: Any = None) -> Any:
    return containers.edit(target, dict.setdefault, containers.key_of(key), default)


@method(dict, "clear")
@native
def clear(target: v.Ref) -> None:
    containers.replace(target, {})


@method(dict, "update")
@native
def update(target: v.Ref, other: Any = (), /, **more: Any) -> None:
    if target.cls is collections.Counter:
        refuse("Counter.update is not supported", "add to each count with +=")
    is_instance = isinstance(other, v.Ref | v.External)
    if containers.is_dict(other) or (is_instance and objects.special(other, "keys")):
        containers.replace(target, containers.held(target) | containers.mapping(other))
    elif isinstance(other, v.Iterator) and containers.held(target):  # it may read the entries
        iteration.for_each(other, lambda pair: _store_pairs(target, [pair()]))
    else:
        _store_pairs(target, iteration.items(other))
    containers.replace(target, containers.held(target) | more)


def _store_pairs(target: v.Ref, pairs: Sequence[Any]) -> None:
    couples = (iteration.unpack(pair, 2, None) for pair in pairs)
    new = {containers.key_of(key): value for key, value in couples}
    containers.replace(target, containers.held(target) | new)


def _filled(made: v.Ref, source: Any, more: dict[str, Any]) -> v.Ref:
    update(made, source, **more)
    return made


@implements(dict)
@native
def make_dict(source: Any = (), /, **more: Any) -> Any:
    return _filled(containers.new_dict({}), source, more)


@implements(collections.OrderedDict)
@native
def make_ordered_dict(source: Any = (), /, **more: Any) -> Any:
    return _filled(containers.new_dict({}, collections.OrderedDict), source, more)


@implements(collections.defaultdict)
@native
def make_defaultdict(factory: Any = None, source: Any = (), /, **more: Any) -> Any:
    made = containers.new_dict({}, collections.defaultdict, v.Factory(factory))
    return _filled(made, source, more)


@implements(dict.fromkeys)
@native
def from_keys(keys: Any, value: Any = None, /) -> Any:
    return containers.new_dict(dict.fromkeys(map(containers.key_of, iteration.items(keys)), value))
