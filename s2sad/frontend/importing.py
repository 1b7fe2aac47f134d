"""Which kind each value is, and how a real object becomes one.

This is the one module that knows every kind. The floors below reach it through their context.
"""

from __future__ import annotations

import collections.abc
import dataclasses
import enum
import functools
import inspect
import logging
import types
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.frontend.arrays import inputs as numeric_inputs
from s2sad.frontend.arrays.numeric import Array, MixedNumber, Number
from s2sad.frontend.calls import Class, LibraryFunction
from s2sad.frontend.core import limits, registry
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.kinds import Kind, Wrapper
from s2sad.frontend.core.mixed_numbers import MixedVar
from s2sad.frontend.core.unknowns import Undecided
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives.rules import Replaced, WithRule
from s2sad.frontend.derivatives.transforms import Derived
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.host_objects import HostObject
from s2sad.frontend.objects import packed_lists
from s2sad.frontend.objects.append_only import AppendOnlyList
from s2sad.frontend.objects.constants import Constant, EnumMember, Module, Set
from s2sad.frontend.objects.dicts import Dict, Factory
from s2sad.frontend.objects.instances import ExternalObject, Instance, Record
from s2sad.frontend.objects.lists import List, new_list
from s2sad.frontend.objects.lookups import MOST_ENTRIES_READ, Lookup
from s2sad.frontend.objects.ranges import Range
from s2sad.frontend.objects.strings import String
from s2sad.frontend.objects.tuples import Slice, Tuple
from s2sad.frontend.source.packages import (
    is_installed,
    is_library,
    is_plain_object,
    numpy_type,
    package_of,
)
from s2sad.frontend.syntax.functions import UserFunction
from s2sad.ir.nodes import Value
from s2sad.markers import Ruled, Transformed, replacement_for

_BY_IDENTITY = (type, enum.Enum, np.ufunc, types.NoneType, types.EllipsisType, bool)
_ANNOTATIONS = (types.UnionType, types.GenericAlias)
_UNCHANGING = (logging.Logger, type(np.s_), np.finfo, inspect.Signature, inspect.Parameter)
_BY_VALUE = (str, bytes, np.dtype, frozenset, slice)
# For values that are held as they are. The first that fits answers.
_WRAPPERS: tuple[tuple[Any, type[Wrapper]], ...] = (
    (MixedVar, MixedNumber),
    (v.Symbolic, Undecided),
    (enum.Enum, EnumMember),
    ((Value, *v.NUMBERS), Number),
    (tuple, Tuple),
    (str, String),
    (slice, Slice),
    (frozenset, Set),
    (types.ModuleType, Module),
    (type, Class),
    (collections.abc.Callable, LibraryFunction),
    (object, Constant),
)


@dataclass
class Lowering(Context):
    _packed_at: dict[int, Origin] = field(default_factory=dict)
    _arrays: dict[int, tuple[Origin, PyValue]] = field(default_factory=dict)

    def kind_of(self, value: PyValue) -> Kind:
        if isinstance(value, Kind):
            return value
        if v.is_array(value):
            return Array(value)
        if v.is_host_object(value):
            return HostObject(self, value)
        wrapper = next(wrapper for base, wrapper in _WRAPPERS if isinstance(value, base))
        return Record(value) if wrapper is Tuple and hasattr(value, "_fields") else wrapper(value)

    def adopt(self, thing: Any) -> PyValue:
        if isinstance(thing, np.ndarray):
            return numeric_inputs.constant(self, thing)
        if isinstance(thing, tuple):
            return v.tuple_like(thing, map(self.adopt, thing))
        if isinstance(thing, list):
            return new_list(self, [self.adopt(item) for item in thing])
        if isinstance(thing, dict):
            return Dict.new(self, {key: self.adopt(item) for key, item in thing.items()})
        if isinstance(thing, range):
            return Range(thing.start, thing.stop, thing.step)
        return numpy_type(thing)

    def take(self, thing: Any, origin: Origin, varied: bool = False) -> PyValue:
        def make() -> PyValue:
            if varied:
                self.inputs.varied.add(origin.key)
            self.inputs.taken[origin.key] = thing
            limits.count_step(self) if self.trials else None
            taken = self._take(thing, origin, varied)
            if taken is thing or not replacement_for(thing):
                return taken
            return Replaced(taken, self.inputs.pin(origin, thing))

        return self.inputs.once(origin.key, make)

    def _take(self, thing: Any, origin: Origin, varied: bool) -> PyValue:
        inputs = self.inputs
        if isinstance(thing, _BY_IDENTITY):
            inputs.fixed.append((origin, thing))
            return inputs.pin(origin, thing)
        is_fixed = isinstance(thing, v.NUMBERS) and origin.key in self.facts.static
        if is_fixed or isinstance(thing, _BY_VALUE):
            inputs.test_type(origin, thing)
            return inputs.fix(origin, thing)
        if numpy_type(thing) is not thing:
            return numpy_type(inputs.pin(origin, thing))
        if isinstance(thing, np.ndarray) and not origin.is_argument and id(thing) in self._arrays:
            first, same = self._arrays[id(thing)]
            inputs.test(first)
            inputs.test(origin, f"{{}} is {first.spelled()}")
            return same
        if (var := numeric_inputs.take(self, thing, origin, varied)) is not None:
            if v.is_array(var) and not origin.is_argument and self.is_in_a_package:
                self._arrays[id(thing)] = origin, var  # its constants have many names
            return var
        is_table = type(thing) is dict and len(thing) > MOST_ENTRIES_READ
        if is_table and not (origin.is_argument or id(thing) in self.facts.opened):
            inputs.test_type(origin, thing)
            return Lookup(thing, origin)
        is_standard = type(thing).__module__ in ("builtins", "collections")
        is_plain = isinstance(thing, tuple | list | dict) and (
            is_standard or hasattr(thing, "_fields")
        )
        is_given = origin.is_argument and origin.key[:2] != ("argument", "self")
        if is_plain or (is_given and dataclasses.is_dataclass(thing)):
            return self._container(thing, origin, varied)
        if isinstance(thing, types.FunctionType | types.ModuleType | Transformed):
            return self._code(thing, origin)
        return self._object(thing, origin)

    def _container(self, thing: Any, origin: Origin, varied: bool) -> PyValue:
        inputs = self.inputs
        inputs.test_type(origin, thing)
        if not isinstance(thing, tuple):
            inputs.identify(origin, thing)
        first = inputs.containers.get(id(thing))
        if first is not None and not varied and first.origin.key not in inputs.varied:
            return first
        if first is None and origin.key in self.facts.append_only:
            return inputs.containers.setdefault(id(thing), AppendOnlyList.take(self, origin))
        if type(thing) in (tuple, list) and (
            packed := packed_lists.take(self, thing, origin, varied)
        ):
            self._packed_at.setdefault(id(thing), origin)
            return packed
        if (other := self._packed_at.get(id(thing))) and origin.key in self.facts.static:
            learn(self.facts.static, other.key)  # it may be changed, which must show there too
        if isinstance(thing, tuple):
            return v.tuple_like(thing, self._contents(thing, origin, varied))
        kind = List if isinstance(thing, list) else Dict if isinstance(thing, dict) else Instance
        ref = inputs.containers[id(thing)] = kind(type(thing), origin=origin)
        if first is not None:  # each has its own gradient, so they cannot share a change
            ref.is_copy = first.is_copy = True
        if isinstance(thing, collections.defaultdict):
            ref.site = Factory(self.take_attribute(thing, origin, "default_factory"))
        self.base[ref] = self._contents(thing, origin, varied)
        return ref

    def _contents(self, thing: Any, origin: Origin, varied: bool) -> Any:
        inputs = self.inputs

        def part(kind: str, key: Any, item: Any) -> PyValue:
            own = inputs.child(origin, kind, key)
            if isinstance(thing, tuple) and hasattr(thing, "_fields"):
                own.name = f"{origin.name}_{thing._fields[key]}"
            return self.take(item, own, varied)

        if isinstance(thing, tuple | list):
            inputs.test(origin, f"len({{}}) == {len(thing)}")
            return tuple(part("item", k, item) for k, item in enumerate(thing))
        if isinstance(thing, dict):
            inputs.test(origin, f"tuple({{}}) == {inputs.refer(tuple(thing))}")
            return {key: part("item", key, item) for key, item in thing.items()}
        names = [*(own.name for own in dataclasses.fields(thing)), *getattr(thing, "__dict__", ())]
        if hasattr(thing, "__dict__"):
            inputs.test(origin, f"len({{}}.__dict__) == {len(vars(thing))}")
        return {name: part("attr", name, getattr(thing, name)) for name in names}

    def _code(self, thing: Any, origin: Origin) -> PyValue:
        inputs, is_function = self.inputs, isinstance(thing, types.FunctionType)
        if is_function and "__wrapped_primal__" in vars(thing):
            return self.take_attribute(thing, origin, "__wrapped_primal__")
        if importer := is_function and registry.importer_of(thing):
            return importer(self, thing, origin)
        if is_function and thing.__closure__ and not is_library(thing):
            inputs.test_type(origin, thing)  # another closure of the same code will do
            inputs.test(origin, f"{{}}.__globals__ is {inputs.refer(thing.__globals__)}")
        else:
            inputs.pin(origin, thing)
        if isinstance(thing, Transformed):
            return Derived(self.take_attribute(thing, origin, "function"), thing.request)
        if is_library(thing):
            return thing
        return (UserFunction if is_function else ExternalObject)(thing, origin)

    def _object(self, thing: Any, origin: Origin) -> PyValue:
        inputs, part = self.inputs, functools.partial(self.take_attribute, thing, origin)
        inputs.test_type(origin, thing)
        if isinstance(thing, Ruled):
            return WithRule(part("function"), part("rule"), part("kind"))
        if isinstance(thing, types.MethodType) and not is_library(type(thing.__self__)):
            return Partial(part("__func__"), (part("__self__"),))
        if isinstance(thing, functools.partial):
            return Partial(part("func"), part("args"), tuple(self.read(part("keywords")).items()))
        if isinstance(thing, range):
            return Range(part("start"), part("stop"), part("step"))
        is_token = (
            type(thing).__module__ == "typing"
            or type(thing) is object
            or isinstance(thing, _ANNOTATIONS)
        )
        if is_token or isinstance(thing, _UNCHANGING) or registry.overlay_of(thing):
            return inputs.pin(origin, thing)
        if importer := registry.importer_of(thing):
            return importer(self, thing, origin)
        if is_plain_object(thing) and id(thing) not in self.facts.hosted - self.facts.opened:
            inputs.identify(origin, thing)
            if is_installed(type(thing)) and not is_library(type(thing)):
                inputs.packages_objects.add(id(thing))
                inputs.packages_read.add(package_of(type(thing)))
            return ExternalObject(thing, origin)
        is_unbound = isinstance(getattr(thing, "__self__", None), types.ModuleType | None)
        if callable(thing) and is_unbound and is_library(type(thing)):
            return inputs.pin(origin, thing)
        return inputs.as_object(origin, thing)
