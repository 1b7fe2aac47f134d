"""Taking dataclasses and other records apart, and putting them together."""

from __future__ import annotations

import copy
import dataclasses
import operator
import types
from typing import Any

from s2sad.frontend import containers, dicts, objects
from s2sad.frontend.registry import attribute, implements, native
from s2sad.frontend.state import computed
from s2sad.library.support import refuse


@implements(types.SimpleNamespace)
@native
def namespace(**attributes: Any) -> Any:
    return containers.new_dict(attributes, types.SimpleNamespace)


def _class_of(value: Any) -> Any:
    return value if isinstance(value, type) else objects.type_of_value(value)


@implements(dataclasses.fields)
@native
def fields(value: Any, /) -> Any:
    return computed(dataclasses.fields, _class_of(value))


@implements(dataclasses.is_dataclass)
@native
def is_dataclass(value: Any, /) -> bool:
    return dataclasses.is_dataclass(_class_of(value))


def _plain(value: Any, convert: Any) -> Any:
    """A deep copy of `value`, in which each dataclass has been through `convert`."""
    if is_dataclass(value):
        return convert(value)
    if isinstance(value, dict):
        return {key: _plain(item, convert) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [_plain(item, convert) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return copy.deepcopy(value)


@implements(dataclasses.asdict)
def as_dict(record: Any, /) -> Any:
    return {field.name: _plain(getattr(record, field.name), as_dict) for field in fields(record)}


@implements(dataclasses.astuple)
def as_tuple(record: Any, /) -> Any:
    return tuple(_plain(getattr(record, field.name), as_tuple) for field in fields(record))


@implements(operator.itemgetter)
def item_getter(key: Any, /, *more: Any) -> Any:
    return lambda source: tuple(source[k] for k in (key, *more)) if more else source[key]


def _follow(source: Any, path: Any) -> Any:
    for name in path.split("."):
        source = getattr(source, name)
    return source


@implements(operator.attrgetter)
def attribute_getter(path: Any, /, *more: Any) -> Any:
    def get(source: Any) -> Any:
        return tuple(_follow(source, p) for p in (path, *more)) if more else _follow(source, path)

    return get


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
