"""The builtins that ask about an object's type and attributes, and an instance's `__dict__`."""

from typing import Any

from s2sad.frontend import blend_uses, blends, containers, dicts, models, objects, state
from s2sad.frontend import values as v
from s2sad.frontend.libraries import is_library
from s2sad.frontend.registry import attribute, implements, native
from s2sad.frontend.state import computed
from s2sad.library.intrinsics import refuse


@implements(isinstance)
@native
def is_instance(value: Any, classes: Any, /) -> Any:
    if blends.blend_of(value):
        return blend_uses.answer(lambda own: is_instance(own, classes), value)
    answer = computed(issubclass, models.parameter_class(value) or type_of(value), classes)
    if isinstance(value, frozenset) and answer != issubclass(set, classes):
        state.refuse("a set cannot be told from a frozenset here")
    return answer


@implements(type)
@native
def type_of(value: Any, /) -> Any:
    if blends.blend_of(value):
        return blend_uses.answer(type_of, value)
    cls = objects.type_of_value(value)
    return getattr(cls, "stands_for", cls) if is_library(cls) else cls


@implements(callable)
@native
def is_callable(value: Any, /) -> bool:
    return any("__call__" in vars(cls) for cls in objects.type_of_value(value).__mro__)


@implements(getattr)
@native
def get_attribute(value: Any, name: Any, /, *default: Any) -> Any:
    return objects.attribute(value, containers.key_of(name, "an attribute's name"), *default)


@implements(hasattr)
@native
def has_attribute(value: Any, name: Any, /) -> Any:
    if v.is_numeric(value) or containers.is_sequence(value):
        return blend_uses.answer(
            lambda own: hasattr(models.parameter_class(own) or objects.type_of_value(own), name),
            value,
        )
    found = get_attribute(value, name, v.UNDEFINED)
    return containers.if_present(found, lambda _: True, lambda: False)


@implements(setattr)
@native
def set_attribute(value: Any, name: Any, new: Any, /) -> None:
    objects.set_attribute(value, containers.key_of(name, "an attribute's name"), new)


@implements(object.__setattr__)
@native
def set_plainly(value: Any, name: Any, new: Any, /) -> None:
    objects.set_attribute(value, containers.key_of(name, "an attribute's name"), new, plainly=True)


@implements(super)
@native
def make_super(cls: type, instance: Any, /) -> Any:
    return objects.super_proxy(cls, instance)


@native
def _attribute_names(instance: Any) -> Any:
    return tuple(containers.held(instance))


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
def _held_attribute(instance: Any, name: Any) -> Any:
    return dicts.read(instance, name)


@native
def _hold_attribute(instance: Any, name: Any, value: Any) -> None:
    dicts.write(instance, name, value)


@attribute(object, "__dict__")
def attributes(instance: Any) -> Any:
    return Attributes(instance)
