"""Attributes, methods and instances, by Python's rules for looking them up."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import io
import logging
import operator
import types
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend import (
    blend_uses,
    blends,
    calls,
    containers,
    control,
    cuda_names,
    identity,
    instances,
    iteration,
    models,
    names,
    outside,
    tables,
    texts,
)
from s2sad.frontend import values as v
from s2sad.frontend.libraries import is_library
from s2sad.frontend.registry import ATTRIBUTES, METHODS, native
from s2sad.frontend.state import computed, fail, refuse, trace
from s2sad.ir.nodes import Var
from s2sad.ir.types import GENERATOR

_ABSENT = object()
_COMPARISONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")
_PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}


@dataclass(frozen=True, eq=False)
class _Super(v.Compound):
    cls: type
    instance: Any


def super_proxy(cls: type, instance: Any) -> Any:
    return _Super(cls, instance)


def type_of_value(value: Any) -> type:
    match value:
        case Var(type=of) if of == GENERATOR:
            return np.random.Generator
        case Var(type=of):
            return (
                np.ndarray if of.is_array else _PYTHON_TYPES[of.kind] if of.weak else of.dtype.type
            )
        case v.Ref(cls=cls) | v.Listed(cls=cls):
            return cls
        case v.External(target):
            return type(target)
        case v.Table():
            return tables.type_of(value)
        case v.GrowingList():
            return list
        case v.Range():
            return range
        case v.Iterator(kind=kind):
            return kind if isinstance(kind, type) else types.GeneratorType
        case v.View(kind=kind):
            return type(getattr({}, kind)())
        case v.Closure() | v.Partial() | v.Derived() | v.WithRule():
            return types.FunctionType
        case v.Deferred(function=type() as cls):
            return cls
    return str if texts.is_text(value) else type(value)


def _is_exception(value: Any) -> bool:
    return isinstance(value, v.Deferred) and issubclass(type_of_value(value), BaseException)


def is_ours(cls: type) -> bool:
    """Whether the methods of `cls` are lowered: it is the user's, or the prelude's."""
    return not is_library(cls) or cls.__module__.startswith("s2sad.library")


def _original(value: Any) -> Any:
    while isinstance(value, v.Ref) and value in trace().inputs.copies:
        value = trace().inputs.copies[value]
    return value


def _same_object(first: v.Ref | v.External, second: v.Ref | v.External) -> bool:
    if first is second or type_of_value(first) is not type_of_value(second):
        return first is second
    inputs = trace().inputs
    for side in (first, second):
        if isinstance(side, v.Ref) and side.is_copy:
            containers.fix_length(inputs.listed_in.get(side))
            refuse("which object this is has been lost track of", "compare positions or names")
    identities = [
        id(side.target) if isinstance(side, v.External) else inputs.identity_of(_original(side))
        for side in (first, second)
    ]
    for side in (first, second):
        if isinstance(side, v.External) and isinstance(side.target, types.FunctionType):
            inputs.pin(side.origin, side.target)
    return identities[0] == identities[1]


def identical(first: Any, second: Any) -> Any:
    if control.has_choice(first, second):
        return control.dispatch(identical, first, second)
    if blend_uses.has_blend(first, second) and bool in (type(first), type(second)):
        return blend_uses.by_types(identical, first, second, needs_digits=False)
    is_unknown = any(map(v.is_object, (first, second))) or tables.has_table(first, second)
    if is_unknown and first is not None and second is not None:
        return outside.call(operator.is_, [first, second])
    if isinstance(first, Var) != isinstance(second, Var):
        variable, fixed = (first, second) if isinstance(first, Var) else (second, first)
        if isinstance(fixed, bool) and type_of_value(variable) is bool:
            return variable.eq(fixed)
    if isinstance(first, Var) and isinstance(second, Var) and any(map(v.is_array, (first, second))):
        return identity.are_one(first, second)
    if isinstance(first, Var) and isinstance(second, Var) and first is not second:
        refuse("`is` between numbers is not supported", "compare with None, or use ==")
    if isinstance(first, v.Ref | v.External) and isinstance(second, v.Ref | v.External):
        return _same_object(first, second)
    if first is None or second is None:
        return first is second
    if isinstance(first, v.GrowingList) and isinstance(second, v.GrowingList):
        if first.records is not second.records:
            refuse("`is` between lists that grow is not supported")
        return True
    inputs = trace().inputs
    first, second = (
        inputs.pin(x.origin, x.target) if isinstance(x, v.External) else x for x in (first, second)
    )
    return first is second or (isinstance(first, str | int) and v.same(first, second))


def class_member(cls: type, name: str, after: type | None = None) -> tuple[type, Any]:
    order = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    return next(
        ((owner, vars(owner)[name]) for owner in order if name in vars(owner)), (cls, _ABSENT)
    )


def _bound_member(owner: type, member: Any, name: str, instance: Any, cls: type) -> Any:
    """What a class's `member` is when it is fetched from `instance`, or from the class if None."""
    inputs = trace().inputs
    origin = inputs.root(owner, f"{{}}.__dict__[{name!r}]", name)
    for subclass in cls.__mro__[: cls.__mro__.index(owner)] if owner in cls.__mro__ else ():
        if name not in vars(subclass):  # as it is where `super` has passed over it
            inputs.test_lacking(subclass, name)

    def function(attribute: str) -> Any:
        if is_library(owner) and is_ours(owner):
            return getattr(member, attribute)
        return inputs.take(getattr(member, attribute), inputs.child(origin, "attr", attribute))

    if isinstance(member, staticmethod):
        return function("__func__")
    if isinstance(member, classmethod):
        return v.Partial(function("__func__"), (cls,))
    if isinstance(member, property) and instance is not None:
        return calls.call(function("fget"), [instance])
    if isinstance(member, functools.cached_property) and instance is not None:
        value = calls.call(function("func"), [instance])
        if not (isinstance(instance, v.Ref) and instance.is_copy):
            set_attribute(instance, name, value, plainly=True)
        return value
    taken = member if is_library(owner) and is_ours(owner) else inputs.take(member, origin)
    if instance is None or not hasattr(member, "__get__"):
        return taken
    if isinstance(taken, v.Derived):
        taken = v.Derived(taken.function, taken.request.for_method())
    elif not callable(member):
        refuse(f"the descriptor `{name}` is not supported", "use a property")
    return v.Partial(taken, (instance,))


def special(instance: Any, name: str) -> Any:
    """The bound method `name` of one of the user's classes, if it has one."""
    cls = type_of_value(instance)
    owner, member = class_member(cls, name)
    if member is _ABSENT or member is None or not is_ours(owner):
        return None
    if name in _COMPARISONS and is_generated(owner, member):
        return v.Partial(_compare_fields, (getattr(operator, name), instance))
    return _bound_member(owner, member, name, instance, cls)


def is_generated(owner: type, member: Any) -> bool:
    """Whether `dataclass` wrote this method, which then has no source."""
    file = getattr(getattr(member, "__code__", None), "co_filename", "")
    return dataclasses.is_dataclass(owner) and file.startswith("<string")


@native
def _compare_fields(comparison: Any, first: Any, second: Any) -> Any:
    cls = type_of_value(first)
    if cls is not type_of_value(second):
        return NotImplemented
    if first is second and comparison is operator.eq:
        return True
    compared = [field.name for field in dataclasses.fields(cls) if field.compare]
    sides = (tuple(attribute(side, name) for name in compared) for side in (first, second))
    return calls.call(comparison, list(sides))


def _state_slot(instance: v.External, name: str) -> names.StateSlot:
    # A module's attributes are the globals of its functions.
    holder = vars(instance.target) if inspect.ismodule(instance.target) else instance.target
    current, slot = trace(), names.StateSlot(id(holder), name)
    if slot not in current.base:
        inputs = current.inputs
        if name in getattr(instance.target, "__dict__", ()) or _is_filled_slot(
            instance.target, name
        ):
            origin = inputs.child(instance.origin, "attr", name)
            current.base[slot] = inputs.take(getattr(instance.target, name), origin)
        else:
            inputs.test(instance.origin, f"{name!r} not in getattr({{}}, '__dict__', ())")
            current.base[slot] = v.UNDEFINED
    return slot


def _is_filled_slot(target: Any, name: str) -> bool:
    return inspect.ismemberdescriptor(class_member(type(target), name)[1]) and hasattr(target, name)


def _own_attribute(instance: Any, name: str) -> Any:
    if isinstance(instance, v.External):
        return trace().read(_state_slot(instance, name))
    if isinstance(instance, tuple):
        fields = getattr(instance, "_fields", ())
        return instance[fields.index(name)] if name in fields else v.UNDEFINED
    return containers.entries(instance).get(name, v.UNDEFINED)


def attribute(value: Any, name: str, default: Any = _ABSENT) -> Any:
    value = control.usable(value)
    computed(hasattr, None, name)  # raises unless it is a string
    if isinstance(value, v.Choice):
        return control.dispatch(lambda option: attribute(option, name, default), value)
    if blend_uses.has_blend(value):
        return blend_uses.by_types(lambda own: attribute(own, name, default), value)
    if v.is_object(value) or (_is_exception(value) and default is _ABSENT):
        return outside.call(getattr, [value, name])
    if isinstance(value, v.Table):
        return tables.attribute(value, name)
    if isinstance(value, _Super):
        owner, member = class_member(type_of_value(value.instance), name, after=value.cls)
        if owner is object and name == "__init__":
            return _do_nothing
        return _bound_member(owner, member, name, value.instance, value.cls)
    cls = type_of_value(value)
    kind = np.ndarray if v.is_numeric(value) else dict if containers.is_dict(value) else cls
    if isinstance(value, tuple) and name not in getattr(value, "_fields", ()):
        kind = tuple if is_library(class_member(cls, name)[0]) or name[:1] == "_" else kind
    elif isinstance(value, logging.Logger):
        kind = logging.Logger
    elif isinstance(value, v.Ref) and name == "__dict__":
        kind = object
    if (kind, name) in ATTRIBUTES and hasattr(cls, name):
        return calls.call(ATTRIBUTES[kind, name], [value])
    if (kind, name) in METHODS and hasattr(cls, name):
        return v.Partial(METHODS[kind, name], (value,))

    def missing() -> Any:
        if default is _ABSENT:
            fail(AttributeError(f"'{cls.__name__}' object has no attribute '{name}'"))
        for owner in value.__mro__ if isinstance(value, type) else cls.__mro__:
            if name not in vars(owner):
                trace().inputs.test_lacking(owner, name)
        return default

    return containers.if_present(_lookup(value, cls, name), control.usable, missing)


def _lookup(value: Any, cls: type, name: str) -> Any:
    if name == "__class__":
        return cls
    if cuda_names.is_cuda_module(value):
        return cuda_names.attribute(name)
    if isinstance(value, v.Derived) and name == "primal":
        return value.function
    if isinstance(value, type) and not is_library(value):
        owner, member = class_member(value, name)
        if name == "_make" and hasattr(value, "_fields"):
            return v.Partial(_make_record, (value,))
        is_own = member is not _ABSENT and not is_library(owner)
        if is_own and name != "_fields" and not issubclass(value, enum.Enum):
            return _bound_member(owner, member, name, None, value)
    if isinstance(value, enum.Enum):
        owner, member = class_member(cls, name)
        if inspect.isfunction(member) and not is_library(owner):
            return _bound_member(owner, member, name, value, cls)
    if isinstance(value, frozenset) and not hasattr(value, name) and hasattr(set, name):
        refuse("changing a set is not supported", "use a list, or a boolean array")
    is_instance = isinstance(value, v.External) or hasattr(cls, "_fields")
    if is_instance or (isinstance(value, v.Ref) and not issubclass(cls, list | dict)):
        return _instance_attribute(value, cls, name)
    if v.is_static(value):
        found = getattr(value, name, v.UNDEFINED)
        is_live = isinstance(value, types.ModuleType) and not (
            callable(found)
            or isinstance(found, (*v.NUMBERS, str, v.Missing, types.ModuleType))
            or found is None
        )
        is_live |= isinstance(found, types.ModuleType) and not is_library(found)
        if is_live and getattr(value, "__name__", "").split(".")[0] != "numpy":
            inputs = trace().inputs
            return inputs.take(found, inputs.root(value, inputs.attribute(name), name))
        return found if found is v.UNDEFINED else calls.adopt(found)
    if isinstance(value, v.Range) and name in ("start", "stop", "step"):
        return getattr(value, name)
    if not hasattr(cls, name):
        return models.added_attribute(value, name)
    if isinstance(value, v.Ref | v.GrowingList) or cls is list:
        refuse(f"the method `{name}` of a {cls.__name__} is not supported")
    if callable(getattr(cls, name)):
        return v.Partial(_call_method, (value, name))
    return outside.call(getattr, [value, name])


def _is_data_descriptor(member: Any) -> bool:
    """Whether this member of a class has a say in reading and setting an attribute."""
    can_set = hasattr(type(member), "__set__")
    return isinstance(member, property) or (can_set and not is_library(type(member)))


def has_setter(instance: Any, name: str) -> bool:
    cls = type_of_value(instance)
    is_hooked = not is_library(class_member(cls, "__setattr__")[0])
    return is_hooked or _is_data_descriptor(class_member(cls, name)[1])


def _instance_attribute(instance: Any, cls: type, name: str) -> Any:
    owner, member = class_member(cls, name)
    if not is_library(class_member(cls, "__getattribute__")[0]):
        refuse(f"{cls.__name__} defines __getattribute__, which is not supported")
    own = v.UNDEFINED if _is_data_descriptor(member) else _own_attribute(instance, name)
    return containers.if_present(
        own, lambda value: value, lambda: _inherited(instance, owner, member, name)
    )


def _inherited(instance: Any, owner: type, member: Any, name: str) -> Any:
    """An attribute that `instance` does not hold itself; `member` is what its class has."""
    if member is not _ABSENT and not inspect.ismemberdescriptor(member):
        if name == "_fields":
            return member
        if not is_ours(owner):
            return outside.call(getattr, [instance, name])
        return _bound_member(owner, member, name, instance, type_of_value(instance))
    fallback = special(instance, "__getattr__")
    return calls.call(fallback, [name]) if fallback else v.UNDEFINED


@native
def _make_record(cls: type, items: Any) -> Any:
    return instances.construct(cls, iteration.items(items), {})


@native
def _do_nothing() -> None:
    return None


@native
def _call_method(owner: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    is_stream = any(
        parameter.var is owner and isinstance(parameter.example, io.TextIOBase)
        for parameter in trace().inputs.parameters
    )
    if is_stream and name == "write" and len(args) == 1 and texts.is_text(args[0]):
        texts.report(print, args, {"end": "", "file": owner})
        return v.Poison("the number of characters written is not known")
    return outside.call(owner, args, keywords, method=name)


@native
def _call_method_of_option(owner: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return calls.call(method_of(owner, name), args, keywords)


def method_of(owner: Any, name: str) -> Any:
    """`owner.name`, when the next thing done with it is a call."""
    if isinstance(owner, v.Choice) and tables.has_table(*owner.options.values()):
        return v.Partial(_call_method_of_option, (owner, name))  # their methods do not merge
    if blend_uses.has_blend(owner):
        return v.Partial(_call_method_of_option, (blends.exact(owner, needs_digits=True), name))
    if v.is_object(owner) and owner.type == GENERATOR and (np.random.Generator, name) in METHODS:
        return v.Partial(METHODS[np.random.Generator, name], (owner,))
    return v.Partial(_call_method, (owner, name)) if v.is_object(owner) else attribute(owner, name)


def set_attribute(instance: Any, name: str, value: Any, plainly: bool = False) -> None:
    """With `plainly`, as `object.__setattr__` does."""
    if isinstance(instance, v.Choice):
        control.dispatch(lambda option: set_attribute(option, name, value, plainly), instance)
        return
    cls = type_of_value(instance)
    if v.is_object(instance) or isinstance(instance, v.Table):
        outside.call(setattr, [instance, name, value])
        return
    if v.is_array(instance) and name == "shape":
        identity.set_shape(instance, lambda: calls.call(np.reshape, [instance, value]))
        return
    if not isinstance(instance, v.External | v.Ref) or issubclass(cls, list | dict):
        refuse(f"setting an attribute of a {cls.__name__} is not supported")
    owner, member = class_member(cls, name)
    if not plainly and getattr(getattr(cls, "__dataclass_params__", None), "frozen", False):
        fail(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
    if not plainly and (hook := special(instance, "__setattr__")):
        calls.call(hook, [name, value])
    elif isinstance(member, property):
        if member.fset is None:
            fail(AttributeError(f"property '{name}' of '{cls.__name__}' object has no setter"))
        inputs = trace().inputs
        setter = inputs.take(member.fset, inputs.root(owner, f"{{}}.__dict__[{name!r}].fset", name))
        calls.call(setter, [instance, value])
    elif _is_data_descriptor(member):
        refuse(f"the descriptor `{name}` is not supported", "use a property")
    elif isinstance(instance, v.Ref):
        containers.put(instance, name, value)
    else:
        slot = _state_slot(instance, name)
        trace().holders[slot] = instance, None
        if inspect.ismodule(instance.target):
            names.keep_constant(name, value)
        names.set_state(slot, value)
