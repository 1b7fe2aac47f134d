"""The builtins that ask about an object's type and attributes, and an instance's `__dict__`."""

import abc
import types
from typing import Any

import numpy as np

from s2sad.frontend.core import (
    attributes,
    control,
    failures,
    host,
    mixed_numbers,
    operations,
    provenance,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.kinds import is_sequence
from s2sad.frontend.core.registry import attribute, implements, native, takes_objects
from s2sad.frontend.objects import dicts
from s2sad.frontend.objects.instances import Instance, Super
from s2sad.frontend.source.packages import is_built_in_python, is_library
from s2sad.library.intrinsics import refuse


def _class_of(cx: Context, value: Any) -> Any:
    """An `nn.Parameter` from outside is held as a plain array, but keeps its class."""
    example = cx.inputs.example(provenance.given_for(cx, value)) if v.is_array(value) else None
    return type(example) if hasattr(type(example), "requires_grad") else type_of.run(cx, value)


def _is_unknown(cx: Context, value: Any) -> bool:
    """Whether it is one of the host's objects, and its class does not speak for it."""
    if not v.is_host_object(value):
        return False
    cls = cx.type_of(value)
    return cls is np.object_ or any("__class__" in vars(own) for own in cls.__mro__[:-1])


def _go_by_class(classes: Any) -> bool:
    classes = classes.__args__ if isinstance(classes, types.UnionType) else classes
    if isinstance(classes, tuple):
        return all(map(_go_by_class, classes))
    return type(classes) in (type, abc.ABCMeta)


@implements(isinstance)
@takes_objects
@native
def is_instance(cx: Context, value: Any, classes: Any, /) -> Any:
    if _is_unknown(cx, value) or (v.is_host_object(value) and not _go_by_class(classes)):
        return host.call(cx, isinstance, [value, classes], gives="bool")
    if any(map(v.is_host_object, cx.parts_of(classes))):
        cls = type_of.run(cx, value)
        return host.call(cx, issubclass, [cls, classes], gives="bool")
    if mixed_numbers.is_mixed(value):
        return control.ask_of_type(cx, lambda own: is_instance.run(cx, own, classes), value)
    cx.inputs.note_classes_compared(cls := _class_of(cx, value), classes)
    answer = computed(issubclass, cls, classes)
    if isinstance(value, frozenset) and answer != issubclass(set, classes):
        failures.refuse("a set cannot be told from a frozenset here")
    return answer


@implements(type)
@takes_objects
@native
def type_of(cx: Context, value: Any, /) -> Any:
    if _is_unknown(cx, value):
        return host.call(cx, type, [value])
    if mixed_numbers.is_mixed(value):
        return control.ask_of_type(cx, lambda own: type_of.run(cx, own), value)
    cls = cx.type_of(value)
    return getattr(cls, "stands_for", cls) if is_library(cls) else cls


@implements(callable)
@takes_objects
@native
def is_callable(cx: Context, value: Any, /) -> Any:
    if _is_unknown(cx, value):
        return host.call(cx, callable, [value], gives="bool")
    return any("__call__" in vars(cls) for cls in cx.type_of(value).__mro__)


@implements(getattr)
@native
def get_attribute(cx: Context, value: Any, name: Any, /, *default: Any) -> Any:
    return attributes.get(cx, value, operations.key_of(cx, name, "an attribute's name"), *default)


@implements(hasattr)
@native
def has_attribute(cx: Context, value: Any, name: Any, /) -> Any:
    if v.is_numeric(value) or is_sequence(value):
        return control.ask_of_type(cx, lambda own: hasattr(_class_of(cx, own), name), value)
    found = get_attribute.run(cx, value, name, v.UNDEFINED)
    return control.if_present(cx, found, lambda _: True, lambda: False)


@implements(setattr)
@native
def set_attribute(cx: Context, value: Any, name: Any, new: Any, /) -> None:
    attributes.put(cx, value, operations.key_of(cx, name, "an attribute's name"), new)


@implements(object.__setattr__)
@native
def set_plainly(cx: Context, value: Any, name: Any, new: Any, /) -> None:
    attributes.put(cx, value, operations.key_of(cx, name, "an attribute's name"), new, plainly=True)


@implements(object.__new__)
@native
def new_instance(cx: Context, cls: type, /) -> Any:
    return (
        Instance.new(cx, {}, cls)
        if is_built_in_python(cls)
        else host.call(cx, object.__new__, [cls])
    )


@implements(super)
@native
def make_super(cx: Context, cls: type, instance: Any, /) -> Any:
    return Super(cls, instance)


@native
def _attribute_names(cx: Context, instance: Any) -> Any:
    return tuple(instance.held(cx))


class Attributes:
    """The `__dict__` of an instance."""

    stands_for = dict

    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def keys(self) -> Any:
        return _attribute_names(self.instance)

    def values(self) -> Any:
        return (self[name] for name in self.keys())

    def items(self) -> Any:
        return ((name, self[name]) for name in self.keys())

    def copy(self) -> Any:
        return dict(self.items())

    def update(self, other: Any = (), /, **more: Any) -> None:
        for name, value in dict(other, **more).items():
            self[name] = value

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name] if name in _attribute_names(self.instance) else default

    def pop(self, name: Any, *default: Any) -> Any:
        value = self.get(name, *default) if default else self[name]
        _drop_attribute(self.instance, name)
        return value

    def __iter__(self) -> Any:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __getitem__(self, name: Any) -> Any:
        return _held_attribute(self.instance, name)

    def __setitem__(self, name: Any, value: Any) -> None:
        _hold_attribute(self.instance, name, value)

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{name}` of an instance's __dict__ is not supported", "use getattr and setattr")


@native
def _held_attribute(cx: Context, instance: Any, name: Any) -> Any:
    return dicts.find(cx, instance, name, lambda: host.throw(cx, Deferred(KeyError, (name,))))


@native
def _hold_attribute(cx: Context, instance: Any, name: Any, value: Any) -> None:
    instance.put(cx, operations.key_of(cx, name), value)


@native
def _drop_attribute(cx: Context, instance: Any, name: Any) -> None:
    if instance.origin is not None:
        failures.refuse("removing an attribute of an object from outside is not supported")
    name = operations.key_of(cx, name)
    instance.replace(cx, {key: x for key, x in instance.held(cx).items() if key != name})


@attribute(object, "__dict__")
def instance_dict(instance: Any) -> Any:
    return Attributes(instance)
