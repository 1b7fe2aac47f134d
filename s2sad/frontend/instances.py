"""Making an instance of one of the user's classes."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.frontend import calls, containers, objects, outside
from s2sad.frontend import values as v
from s2sad.frontend.libraries import is_library
from s2sad.frontend.state import computed, fail, trace


def construct(cls: type, args: list[Any], keywords: dict[str, Any]) -> Any:
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        if "_fields" not in vars(objects.class_member(cls, "__new__")[0]):
            return outside.call(cls, args, keywords)
        inputs = trace().inputs
        inputs.pin(inputs.root(cls, "{}.__new__.__defaults__", "fields"), cls.__new__.__defaults__)
        made = computed(cls, *args, **keywords)  # it only binds them
        return tuple.__new__(
            cls, [calls.adopt(x) if isinstance(x, np.ndarray | list) else x for x in made]
        )
    bases = [
        base
        for base in cls.__mro__[1:-1]
        if not objects.is_ours(base) and base.__module__ not in ("abc", "typing")
    ]
    if bases or not is_library(objects.class_member(cls, "__new__")[0]):
        return outside.call(cls, args, keywords)
    instance = containers.new_dict({}, cls)
    owner, initialiser = objects.class_member(cls, "__init__")
    if objects.is_generated(owner, initialiser):
        _initialise_dataclass(instance, owner, args, keywords)
    elif initialise := objects.special(instance, "__init__"):
        calls.call(initialise, args, keywords)
    elif args or keywords:
        fail(TypeError(f"{cls.__name__}() takes no arguments"))
    return instance


def _initialise_dataclass(
    instance: v.Ref, cls: Any, args: list[Any], keywords: dict[str, Any]
) -> None:
    signature = introspection.signature(cls.__init__)
    given = computed(signature.bind, instance, *args, **keywords).arguments
    inputs = trace().inputs
    for name, parameter in signature.parameters.items():
        field = cls.__dataclass_fields__.get(name)
        if name not in given and field.default_factory is dataclasses.MISSING:
            code = str(introspection.default_code(cls.__init__, name))
            given[name] = inputs.take(parameter.default, inputs.root(cls.__init__, code, name))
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
        objects.set_attribute(instance, field.name, value, plainly=True)
    if finish := objects.special(instance, "__post_init__"):
        stored = {field.name for field in dataclasses.fields(cls)}
        passed_on = [  # those that are an `InitVar`
            given[name]
            for name in cls.__dataclass_fields__
            if name in signature.parameters and name not in stored
        ]
        calls.call(finish, passed_on)
