"""An IR variable that holds a real object. What is done with it is a host call, as a rule.

If its class is known and a method is given a differentiated value, that method is lowered.
"""

from __future__ import annotations

import functools
import inspect
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.core import (
    attributes,
    demands,
    host,
    iteration,
    operations,
    registry,
    variation,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import Need, ensure
from s2sad.frontend.core.kinds import Args, Body, Indexable, Keywords, Unwanted, Wrapper
from s2sad.frontend.core.results import Results, class_of
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.iterators.lazy import Iterator
from s2sad.frontend.objects import members
from s2sad.frontend.objects.instances import ExternalObject
from s2sad.frontend.source.packages import is_library, is_transparent
from s2sad.ir.types import GENERATOR
from s2sad.markers import replacement_for


def _opener(cx: Context, owner: PyValue) -> Any:
    cls = class_of(cx, owner) or object
    return registry.OPENERS.get(f"{cls.__module__}.{cls.__name__}")


def _opened(cx: Context, owner: PyValue, *given: PyValue) -> PyValue:
    """The library's own kind of value for it, if there is one and it is needed; else None."""
    opener = _opener(cx, owner)
    return opener(cx, owner) if opener and variation.may_vary(cx, *given) else None


def _overlaid_method(owner: PyValue, cls: type | None, name: str) -> PyValue:
    found = (find(cls, name) for find in registry.HOST_METHODS) if cls else ()
    return next((Partial(overlay, (owner,)) for overlay in found if overlay), None)


def _lowered_method(cx: Context, owner: PyValue, name: str, *given: PyValue) -> PyValue:
    """The bound method, if it has to be lowered and has source; else None."""
    if (cls := class_of(cx, owner)) is None:
        return None
    if opened := _opened(cx, owner, *given):
        return attributes.get(cx, opened, name)
    member, example = members.find(cls, name), cx.inputs.example(owner)
    function = getattr(member.value, "__func__", member.value)
    if not replacement_for(function) and (overlaid := _overlaid_method(owner, cls, name)):
        return overlaid
    is_needed = inspect.isfunction(function) and variation.may_vary(cx, *given)
    if not is_needed and not replacement_for(function):
        return None
    if example is not None and is_transparent(example):
        return attributes.get(cx, ExternalObject(example, cx.inputs.origins[owner]), name)
    return member.bound(cx, owner, cls)


@dataclass(frozen=True, eq=False)
class _Method(v.Compound, Function):
    owner: PyValue
    name: str

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        # If nothing is wanted of it, the host may just be shown what is differentiated.
        is_shown = isinstance(args, Unwanted) and Need.NOTHING_SHOWN not in cx.facts.needs
        given = () if is_shown else (*args, *keywords.values())
        if method := _lowered_method(cx, self.owner, self.name, *given):
            return operations.call(cx, method, args, keywords)
        return attributes.call_on_host(cx, self.owner, self.name, args, keywords)


@dataclass(frozen=True, eq=False)
class _Items(Iterator):
    """Those of one of the host's iterators."""

    iterator: PyValue

    @property
    def drives_its_loop(self) -> bool:
        return True

    def may_be_endless(self, cx: Context) -> bool:
        return True

    def run(self, cx: Context, body: Body, small_unrolls: bool) -> None:
        with cx.within("next"):
            iteration.until_exhausted(cx, lambda end: host.take_next(cx, self.iterator, body, end))


class HostObject(Foreign, Wrapper):
    def __init__(self, cx: Context, value: PyValue) -> None:
        super().__init__(value)
        self.cls = np.random.Generator if value.type == GENERATOR else class_of(cx, value)

    def python_type(self) -> type:
        return self.cls or np.object_

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        if method := _lowered_method(cx, self.value, "__contains__", item):
            return operations.truth(cx, operations.call(cx, method, [item]))
        return super().contains(cx, item)

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        if method := _lowered_method(cx, self.value, "__call__", *args, *keywords.values()):
            return operations.call(cx, method, args, keywords)
        return super().call(cx, args, keywords)

    def method(self, cx: Context, name: str) -> PyValue:
        if (
            self.cls in (np.random.Generator, np.random.RandomState)
            and (self.cls, name) in registry.METHODS
        ):
            return Partial(registry.METHODS[self.cls, name], (self.value,))
        return _Method(self.value, name)

    def attribute(self, cx: Context, name: str) -> PyValue:
        is_method = self.cls and inspect.isfunction(members.find(self.cls, name).value)
        return _Method(self.value, name) if is_method else super().attribute(cx, name)

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        if variation.may_vary(cx, value):  # which only an object that is lowered can hold
            cx.notes(Results).retries.get(self.value, lambda: None)()
            if (example := cx.inputs.example(self.value)) is not None:
                ensure(cx.facts.opened, id(example))
        super().set_attribute(cx, name, value, plainly)

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        if _opener(cx, self.value) and variation.may_vary(cx, value):
            cx.notes(Results).retries.get(self.value, lambda: None)()
        super().set_item(cx, index, value)

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        is_first = left is self.value
        other, own = (
            (right, name) if is_first else (left, operations.MIRRORED.get(name, f"r{name}"))
        )
        if opened := _opened(cx, self.value, other):
            return operations.binary(cx, name, *((opened, other) if is_first else (other, opened)))
        if self.cls in (list, tuple) and v.is_array(other):
            array = host.call(cx, np.asarray, [self.value])
            sides = (array, other) if is_first else (other, array)
            if v.is_array(array):
                return operations.binary(cx, name, *sides)
        may_read = self.cls and not is_library(self.cls) and not v.is_array(left)
        may_read = may_read or _overlaid_method(self.value, self.cls, f"__{own}__")
        if may_read and (method := _lowered_method(cx, self.value, f"__{own}__", other)):
            return operations.call(cx, method, [other])
        return super().override_binary(cx, name, left, right)

    def mapping(self, cx: Context) -> dict[Any, PyValue]:
        keys = demands.static(cx, self.with_fixed_length(cx), "a keyword")
        return {key: self.item(cx, key) for key in keys}

    def opened(self, cx: Context) -> PyValue:
        if self.cls in (list, tuple):
            return self.value
        return _Items.new(cx, host.call(cx, iter, [self.value], gives="object"))

    def indexable(self, cx: Context) -> Indexable:
        if self.cls not in (list, tuple):
            return iteration.indexable(cx, self.with_fixed_length(cx))
        fetch = functools.partial(host.call, cx, operator.getitem)
        return Indexable(self.length(cx), lambda k: fetch([self.value, k]))

    def with_fixed_length(self, cx: Context) -> PyValue:
        items = host.call(cx, tuple, [self.value])
        return items if isinstance(items, tuple) else self._refuse_loop()  # it was only guessed

    def as_key(self, cx: Context, role: str) -> Any:
        return demands.static(cx, self.value, role)
