"""The functions of `dataclasses`, and the plainest record, `types.SimpleNamespace`."""

import copy
import dataclasses
import types
from typing import Any

from s2sad.frontend.core import attributes
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.objects import classes
from s2sad.frontend.objects.instances import Instance


@implements(dataclasses.replace)
@native
def replace_fields(cx: Context, instance: Any, /, **changes: Any) -> Any:
    cls: Any = cx.type_of(instance)
    fields = {
        field.name: attributes.get(cx, instance, field.name)
        for field in computed(dataclasses.fields, cls)
        if field.init
    }
    return classes.construct(cx, cls, [], fields | changes)


def _class_of(cx: Context, value: Any) -> Any:
    return value if isinstance(value, type) else cx.type_of(value)


@implements(dataclasses.fields)
@native
def fields(cx: Context, value: Any, /) -> Any:
    return computed(dataclasses.fields, _class_of(cx, value))


@implements(dataclasses.is_dataclass)
@native
def is_dataclass(cx: Context, value: Any, /) -> bool:
    return dataclasses.is_dataclass(_class_of(cx, value))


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
def namespace(cx: Context, /, **attributes: Any) -> Any:
    return Instance.new(cx, attributes, types.SimpleNamespace)
