"""Real objects that are at hand while lowering, and cannot change."""

from __future__ import annotations

import importlib
import inspect
import operator
import types
from typing import Any

import numpy as np

from s2sad.frontend.core import demands, iteration, operations, registry
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.kinds import Indexable, Wrapper
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects import members
from s2sad.frontend.source.packages import is_library


class Constant(Wrapper):
    def item(self, cx: Context, index: PyValue) -> PyValue:
        value = self.value
        if value is np.s_ or value is np.index_exp:
            return index if value is np.s_ or isinstance(index, tuple) else (index,)
        if (overlay := registry.overlay_of(value)) is not None:  # np.r_ and its kin
            return operations.call(cx, overlay, [index])
        return cx.adopt(computed(operator.getitem, value, demands.static(cx, index, "this index")))

    def as_key(self, cx: Context, role: str) -> Any:
        return self.value


class Module(Constant):
    """A library's. What it holds besides functions and constants is read anew at each call."""

    def attribute(self, cx: Context, name: str) -> PyValue:
        module, inputs = self.value, cx.inputs
        if module.__name__ in registry.MODULES:
            return operations.call(cx, registry.MODULES[module.__name__], [name])
        found = getattr(module, name, v.UNDEFINED)
        inputs.library_members.add((module.__name__, name))
        if isinstance(found, types.ModuleType):
            is_live = not is_library(found)
        else:
            is_live = not (callable(found) or isinstance(found, (*v.NUMBERS, str, v.Missing)))
        if is_live and found is not None and module.__name__.split(".")[0] != "numpy":
            return cx.take(found, inputs.root(module, inputs.attribute(name), name))
        return super().attribute(cx, name)


def imported(cx: Context, name: str, package: str | None = None) -> PyValue:
    found = computed(importlib.import_module, name, package)
    return found if is_library(found) else cx.take(found, cx.inputs.root(found, "{}", "module"))


class EnumMember(Constant):
    def attribute(self, cx: Context, name: str) -> PyValue:
        member = members.find(self.python_type(), name)
        if inspect.isfunction(member.value) and not is_library(member.owner):
            return member.bound(cx, self.value, self.python_type())
        return super().attribute(cx, name)


def on_sets(cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
    sides = (iteration.items(cx, side) for side in (left, right))
    sets = (frozenset(operations.key_of(cx, item) for item in side) for side in sides)
    return computed(operations.python_operator(name), *sets)


class MadeSets(dict[int, tuple[Any, v.Site]]):
    """What `set(...)` has given, and where, by identity."""


class Set(Constant):
    """A set is held as a frozenset. One from `set(...)` that is changed is left to the host."""

    always_unrolls = True

    def _leave_to_host(self, cx: Context) -> None:
        if made := cx.notes(MadeSets).get(id(self.value)):
            ensure(cx.facts.left_to_host, made[1])

    def attribute(self, cx: Context, name: str) -> PyValue:
        if not hasattr(self.value, name) and hasattr(set, name):
            self._leave_to_host(cx)
            refuse("changing this set is not supported", "make it with set([...]), or use a list")
        return super().attribute(cx, name)

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        return NotImplemented if name in ("eq", "ne") else on_sets(cx, name, left, right)

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        if sum(part is target for part in cx.parts_of(tuple(cx.store.values()))) > 1:
            self._leave_to_host(cx)
            refuse("changing a set that has several names is not supported", "make a new one")
        return NotImplemented

    def indexable(self, cx: Context) -> Indexable:
        return Indexable.of(tuple(self.value))
