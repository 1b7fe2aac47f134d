"""The builtins that ask about an object's type and attributes, and an instance's `__dict__`."""

from typing import Any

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
from s2sad.frontend.core.registry import attribute, implements, native
from s2sad.frontend.objects import dicts
from s2sad.frontend.objects.instances import Super
from s2sad.frontend.source.packages import is_library
from s2sad.library.intrinsics import refuse


def _class_of(cx: Context, value: Any) -> Any:
    """An `nn.Parameter` from outside is held as a plain array, but keeps its class."""
    example = cx.inputs.example(provenance.given_for(cx, value)) if v.is_array(value) else None
    return type(example) if hasattr(type(example), "requires_grad") else type_of.run(cx, value)


@implements(isinstance)
@native
def is_instance(cx: Context, value: Any, classes: Any, /) -> Any:
    if mixed_numbers.is_mixed(value):
        return control.ask_of_type(cx, lambda own: is_instance.run(cx, own, classes), value)
    answer = computed(issubclass, _class_of(cx, value), classes)
    if isinstance(value, frozenset) and answer != issubclass(set, classes):
        failures.refuse("a set cannot be told from a frozenset here")
    return answer


@implements(type)
@native
def type_of(cx: Context, value: Any, /) -> Any:
    if mixed_numbers.is_mixed(value):
        return control.ask_of_type(cx, lambda own: type_of.run(cx, own), value)
    cls = cx.type_of(value)
    return getattr(cls, "stands_for", cls) if is_library(cls) else cls


@implements(callable)
@native
def is_callable(cx: Context, value: Any, /) -> bool:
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


@attribute(object, "__dict__")
def instance_dict(instance: Any) -> Any:
    return Attributes(instance)
