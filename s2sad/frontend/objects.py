"""Attributes, methods and instances, by Python's rules for looking them up."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import operator
import types
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend import calls, containers, control, names, outside, texts
from s2sad.frontend import values as v
from s2sad.frontend.inputs import is_library
from s2sad.frontend.registry import ATTRIBUTES, METHODS, native
from s2sad.frontend.state import computed, fail, refuse, trace
from s2sad.ir.nodes import Var

_ABSENT = object()
_PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}


@dataclass(frozen=True, eq=False)
class _Super(v.Compound):
    cls: type
    instance: Any


def super_proxy(cls: type, instance: Any) -> Any:
    return _Super(cls, instance)


def type_of_value(value: Any) -> type:
    match value:
        case Var(type=of):
            return (
                np.ndarray if of.is_array else _PYTHON_TYPES[of.kind] if of.weak else of.dtype.type
            )
        case v.Ref(cls=cls) | v.Listed(cls=cls):
            return cls
        case v.External(target):
            return type(target)
        case v.GrowingList():
            return list
        case v.Range():
            return range
        case v.Closure() | v.Partial() | v.Derived():
            return types.FunctionType
    return str if texts.is_text(value) else type(value)


def identical(first: Any, second: Any) -> Any:
    if control.has_choice(first, second):
        return control.dispatch(identical, first, second)
    if any(map(v.is_object, (first, second))) and first is not None and second is not None:
        return outside.call(operator.is_, [first, second])
    if isinstance(first, Var) != isinstance(second, Var):
        variable, fixed = (first, second) if isinstance(first, Var) else (second, first)
        if isinstance(fixed, bool) and type_of_value(variable) is bool:
            return variable.eq(fixed)
    if isinstance(first, Var) and isinstance(second, Var) and first is not second:
        refuse("`is` between numbers or arrays is not supported", "compare with None, or use ==")
    inputs = trace().inputs
    first, second = (
        inputs.pin(x.origin, x.target) if isinstance(x, v.External) else x for x in (first, second)
    )
    return first is second or (isinstance(first, str | int) and v.same(first, second))


def _class_member(cls: type, name: str, after: type | None = None) -> tuple[type, Any]:
    order = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    return next(
        ((owner, vars(owner)[name]) for owner in order if name in vars(owner)), (cls, _ABSENT)
    )


def _bound_member(owner: type, member: Any, name: str, instance: Any, cls: type) -> Any:
    """What a class's `member` is when it is fetched from `instance`, or from the class if None."""
    inputs = trace().inputs
    origin = inputs.root(owner, f"{{}}.__dict__[{name!r}]", name)

    def function(attribute: str) -> Any:
        return inputs.take(getattr(member, attribute), inputs.child(origin, "attr", attribute))

    if isinstance(member, staticmethod):
        return function("__func__")
    if isinstance(member, classmethod):
        return v.Partial(function("__func__"), (cls,))
    if isinstance(member, property | functools.cached_property) and instance is not None:
        return calls.call(function("fget" if isinstance(member, property) else "func"), [instance])
    taken = inputs.take(member, origin)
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
    owner, member = _class_member(cls, name)
    if member is _ABSENT or member is None or is_library(owner):
        return None
    return _bound_member(owner, member, name, instance, cls)


def _state_slot(instance: v.External, name: str) -> names.StateSlot:
    current, slot = trace(), names.StateSlot(id(instance.target), name)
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
    return inspect.ismemberdescriptor(_class_member(type(target), name)[1]) and hasattr(
        target, name
    )


def _own_attribute(instance: Any, name: str) -> Any:
    if isinstance(instance, v.External):
        return trace().read(_state_slot(instance, name))
    if isinstance(instance, tuple):
        fields = getattr(instance, "_fields", ())
        return instance[fields.index(name)] if name in fields else v.UNDEFINED
    return containers.held(instance).get(name, v.UNDEFINED)


def attribute(value: Any, name: str, default: Any = _ABSENT) -> Any:
    value = control.usable(value)
    if isinstance(value, v.Choice):
        return control.dispatch(lambda option: attribute(option, name, default), value)
    if v.is_object(value):
        return outside.call(getattr, [value, name])
    if isinstance(value, _Super):
        owner, member = _class_member(type_of_value(value.instance), name, after=value.cls)
        if owner is object and name == "__init__":
            return _do_nothing
        return _bound_member(owner, member, name, value.instance, value.cls)
    cls = type_of_value(value)
    kind = np.ndarray if v.is_numeric(value) else dict if containers.is_dict(value) else cls
    kind = (
        tuple
        if isinstance(value, tuple) and hasattr(value, "_fields") and name[:1] == "_"
        else kind
    )
    if (kind, name) in ATTRIBUTES and hasattr(cls, name):
        return calls.call(ATTRIBUTES[kind, name], [value])
    if (kind, name) in METHODS and hasattr(cls, name):
        return v.Partial(METHODS[kind, name], (value,))
    found = _lookup(value, cls, name)
    if found is not v.UNDEFINED:
        return control.usable(found)
    if default is not _ABSENT:
        return default
    fail(AttributeError(f"'{cls.__name__}' object has no attribute '{name}'"))


def _lookup(value: Any, cls: type, name: str) -> Any:
    if name == "__class__":
        return cls
    if isinstance(value, v.Derived) and name == "primal":
        return value.function
    if isinstance(value, type) and not is_library(value):
        owner, member = _class_member(value, name)
        is_ours = (
            member is not _ABSENT and not is_library(owner) and not issubclass(value, enum.Enum)
        )
        if is_ours and name not in ("_fields", "_make"):
            return _bound_member(owner, member, name, None, value)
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
        if is_live and value.__name__.split(".")[0] != "numpy":
            return trace().inputs.take(found, trace().inputs.root(value, f"{{}}.{name}", name))
        return found if found is v.UNDEFINED else calls.adopt(found)
    if isinstance(value, v.Range) and name in ("start", "stop", "step"):
        return getattr(value, name)
    if not hasattr(cls, name):
        return v.UNDEFINED
    if isinstance(value, v.Ref | v.GrowingList):
        refuse(f"the method `{name}` of a {cls.__name__} is not supported")
    if callable(getattr(cls, name)):
        return v.Partial(_call_method, (value, name))
    return outside.call(getattr, [value, name])


def _instance_attribute(instance: Any, cls: type, name: str) -> Any:
    owner, member = _class_member(cls, name)
    if not is_library(_class_member(cls, "__getattribute__")[0]):
        refuse(f"{cls.__name__} defines __getattribute__, which is not supported")
    if (
        not isinstance(member, property)
        and (own := _own_attribute(instance, name)) is not v.UNDEFINED
    ):
        return own
    if member is not _ABSENT and not inspect.ismemberdescriptor(member):
        if name == "_fields":
            return member
        if is_library(owner):
            return outside.call(getattr, [instance, name])
        return _bound_member(owner, member, name, instance, cls)
    fallback = special(instance, "__getattr__")
    return calls.call(fallback, [name]) if fallback else v.UNDEFINED


@native
def _do_nothing() -> None:
    return None


@native
def _call_method(owner: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return outside.call(owner, args, keywords, method=name)


def method_of(owner: Any, name: str) -> Any:
    """`owner.name`, when the next thing done with it is a call."""
    return v.Partial(_call_method, (owner, name)) if v.is_object(owner) else attribute(owner, name)


def set_attribute(instance: Any, name: str, value: Any, plainly: bool = False) -> None:
    """With `plainly`, as `object.__setattr__` does."""
    if isinstance(instance, v.Choice):
        control.dispatch(lambda option: set_attribute(option, name, value, plainly), instance)
        return
    cls = type_of_value(instance)
    if v.is_object(instance):
        outside.call(setattr, [instance, name, value])
        return
    if not isinstance(instance, v.External | v.Ref) or issubclass(cls, list | dict):
        refuse(f"setting an attribute of a {cls.__name__} is not supported")
    owner, member = _class_member(cls, name)
    if not plainly and getattr(getattr(cls, "__dataclass_params__", None), "frozen", False):
        fail(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
    if not plainly and (hook := special(instance, "__setattr__")):
        calls.call(hook, [name, value])
    elif isinstance(member, property):
        inputs = trace().inputs
        setter = inputs.take(member.fset, inputs.root(owner, f"{{}}.__dict__[{name!r}].fset", name))
        calls.call(setter, [instance, value])
    elif isinstance(instance, v.Ref):
        containers.replace(instance, containers.held(instance) | {name: value})
    else:
        slot = _state_slot(instance, name)
        trace().holders[slot] = instance, None
        names.set_state(slot, value)


def construct(cls: type, args: list[Any], keywords: dict[str, Any]) -> Any:
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        made = computed(cls, *args, **keywords)  # it only binds them
        return tuple.__new__(
            cls, [calls.adopt(x) if isinstance(x, np.ndarray | list) else x for x in made]
        )
    bases = [
        base
        for base in cls.__mro__[1:-1]
        if is_library(base) and base.__module__ not in ("abc", "typing")
    ]
    if bases or not is_library(_class_member(cls, "__new__")[0]):
        return outside.call(cls, args, keywords)
    instance = containers.new_dict({}, cls)
    owner, initialiser = _class_member(cls, "__init__")
    if dataclasses.is_dataclass(owner) and initialiser.__code__.co_filename.startswith("<string"):
        _initialise_dataclass(instance, owner, args, keywords)
    elif initialise := special(instance, "__init__"):
        calls.call(initialise, args, keywords)
    elif args or keywords:
        fail(TypeError(f"{cls.__name__}() takes no arguments"))
    return instance


def _initialise_dataclass(
    instance: v.Ref, cls: Any, args: list[Any], keywords: dict[str, Any]
) -> None:
    given = computed(inspect.signature(cls.__init__).bind, instance, *args, **keywords).arguments
    inputs = trace().inputs
    for field in dataclasses.fields(cls):
        source = "default" if field.default_factory is dataclasses.MISSING else "default_factory"
        if field.name in given:
            value = given.pop(field.name)
        elif getattr(field, source) is dataclasses.MISSING:
            continue
        else:
            value = inputs.take(
                getattr(field, source), inputs.root(field, f"{{}}.{source}", field.name)
            )
            value = value if source == "default" else calls.call(value)
        set_attribute(instance, field.name, value, plainly=True)
    if finish := special(instance, "__post_init__"):
        calls.call(finish, list(given.values())[1:])
