"""Dicts. Their keys are known while lowering; their values may be anything."""

from __future__ import annotations

import collections
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import control, host, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred, is_local_function
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.kinds import ASK_THE_HOST, Indexable, Kind, Lazy
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects.constants import on_sets
from s2sad.frontend.objects.lists import to_list
from s2sad.frontend.objects.mutable import Keyed
from s2sad.ir.nodes import Var
from s2sad.ir.templates import Invoke, Literal, Template
from s2sad.runtime.common.outside_calls import position_among


@dataclass(frozen=True)
class Factory:
    """The `site` of a defaultdict: what makes its missing values."""

    function: PyValue


def find(
    cx: Context,
    source: Keyed,
    key: PyValue,
    missing: Lazy,
    present: Callable[[PyValue], PyValue] = lambda value: value,
) -> PyValue:
    """The value at `key`, which may hold numbers that only the run knows, or else `missing()`."""
    if v.has_choice(source, key):
        return control.by_cases(cx, lambda x, k: find(cx, x, k, missing, present), source, key)
    contents = source.entries(cx)

    def at(known: Any) -> PyValue:
        return control.if_present(cx, computed(contents.get, known, v.UNDEFINED), present, missing)

    parts = key if type(key) is tuple else (key,)
    if not any(isinstance(part, Var) for part in parts):
        return at(operations.key_of(cx, key))
    if any(map(v.is_host_object, parts)):
        keys = tuple(contents)
        position = host.call(cx, position_among, [keys, key], gives="int")
        among = list(range(len(keys) + 1))
        return iteration.by_halves(
            cx, position, among, lambda k: at(keys[k]) if keys[k:] else missing()
        )

    def search(candidates: list[Any]) -> PyValue:
        if not candidates:
            return missing()
        first, *others = candidates
        is_here = operations.truth(cx, operations.binary(cx, "eq", key, first))
        return control.branch(cx, is_here, lambda: at(first), lambda: search(others))

    is_alike = v.is_number if isinstance(key, Var) else lambda other: isinstance(other, tuple)
    return search(list(filter(is_alike, contents)))


class Dict(Keyed):
    holds_items = True

    def attribute(self, cx: Context, name: str) -> PyValue:
        if (found := super().attribute(cx, name)) is ASK_THE_HOST:
            refuse(f"the method `{name}` of a {self.cls.__name__} is not supported")
        return found

    def edit(self, cx: Context, change: Callable[..., Any], *args: Any) -> PyValue:
        """Apply a real dict's method to a copy of the contents."""
        edited = dict(self.held(cx))
        result = computed(change, edited, *args)
        self.replace(cx, edited)
        return result

    def item(self, cx: Context, index: PyValue) -> PyValue:
        def missing() -> PyValue:
            if isinstance(self.site, Factory) and self.site.function is not None:
                made = operations.call(cx, self.site.function)
                self.set_item(cx, index, made)
                return made
            if self.cls is collections.Counter:
                return 0
            host.throw(cx, Deferred(KeyError, (index,)))

        return find(cx, self, index, missing)

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        self.put(cx, operations.key_of(cx, index), value)

    def length(self, cx: Context) -> PyValue:
        return len(self.held(cx))

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        return find(cx, self, item, lambda: False, lambda _: True)

    def mapping(self, cx: Context) -> dict[Any, PyValue]:
        return self.held(cx)

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        if name not in ("or", "eq", "ne") or not all(isinstance(x, Dict) for x in (left, right)):
            return NotImplemented
        mine, other = left.held(cx), right.held(cx)
        if name == "or":
            return Dict.new(cx, mine | other)
        values = tuple(mine.values()), tuple(map(other.get, mine))
        are_equal = mine.keys() == other.keys() and operations.binary(cx, "eq", *values)
        return operations.equality(name, are_equal)

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        self.replace(cx, operations.binary(cx, name, target, operand).held(cx))
        return target

    def indexable(self, cx: Context) -> Indexable:
        return DictView(self, "keys").indexable(cx)

    def snapshot(self, cx: Context) -> PyValue:
        items = {key: operations.snapshot(cx, item) for key, item in self.held(cx).items()}
        return self.like(cx, items)

    def rebuilt(self, exporter: Exporter) -> Template:
        if not isinstance(self.site, Factory):
            return super().rebuilt(exporter)
        held = self.held(exporter.cx)
        items = exporter.display(dict, held.values(), held)
        factory = None if is_local_function(self.site.function) else self.site.function
        return Invoke(Literal(self.cls), (exporter(factory), items))


@dataclass(frozen=True, eq=False)
class DictView(v.Compound, Kind):
    """A dict's "keys", "values" or "items", which follow its changes."""

    source: Dict
    part: str
    always_unrolls = True

    def python_type(self) -> type:
        return type(getattr({}, self.part)())

    def length(self, cx: Context) -> PyValue:
        return operations.length(cx, self.source)

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        if name in ("eq", "ne"):
            refuse("comparing these values is not supported", "make them lists first")
        return on_sets(cx, name, left, right)

    def indexable(self, cx: Context) -> Indexable:
        if v.has_choice(self.source, self.part):
            self._refuse_loop()
        seen = [self.source.held(cx)]  # contents are replaced, and never changed in place
        keys = list(seen[0])

        def require_same_keys() -> None:
            if self.source.entries(cx) is not seen[0]:
                seen[0] = self.source.held(cx)
                if list(seen[0]) != keys:
                    refuse(iteration.CHANGED_LENGTH, "loop over a copy, or count with `while`")

        def current_item(k: int) -> PyValue:
            require_same_keys()
            key, value = keys[k], seen[0][keys[k]]
            return {"keys": key, "values": value, "items": (key, value)}[self.part]

        return Indexable(len(keys), current_item, len(keys), finish=require_same_keys)

    def as_result(self, cx: Context) -> PyValue:
        return to_list(cx, self)

    def export(self, exporter: Exporter) -> Template:
        return exporter.display(list, iteration.items(exporter.cx, self))
