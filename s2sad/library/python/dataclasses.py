"""The functions of `dataclasses`, and the plainest record, `types.SimpleNamespace`."""

import copy
import dataclasses
import types
from typing import Any

from s2sad.frontend import containers, instances, objects
from s2sad.frontend.registry import implements, native
from s2sad.frontend.state import computed


@implements(dataclasses.replace)
@native
def replace_fields(instance: Any, /, **changes: Any) -> Any:
    cls: Any = objects.type_of_value(instance)
    fields = {
        field.name: objects.attribute(instance, field.name)
        for field in computed(dataclasses.fields, cls)
        if field.init
    }
    return instances.construct(cls, [], fields | changes)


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


@implements(types.SimpleNamespace)
@native
def namespace(**attributes: Any) -> Any:
    return containers.new_dict(attributes, types.SimpleNamespace)
