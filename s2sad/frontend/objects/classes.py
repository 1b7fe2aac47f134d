"""Making an instance of a class whose methods are lowered."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.frontend.core import host, operations, variation
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail
from s2sad.frontend.core.kinds import Args, Keywords, Unwanted
from s2sad.frontend.core.values import PyValue, Site
from s2sad.frontend.objects import members
from s2sad.frontend.objects.instances import Instance
from s2sad.frontend.source.packages import is_built_in_python, is_installed, is_made_plainly


def construct(
    cx: Context, cls: type, args: Args, keywords: Keywords, site: Site | None = None
) -> PyValue:
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return _record(cx, cls, args, keywords)
    # A package's own `__new__` mostly keeps track of its instances, which must then be real.
    is_left = (
        is_installed(cls)
        and not is_made_plainly(cls)
        and not variation.may_vary(cx, *args, *keywords.values())
    )
    if is_left or not is_built_in_python(cls) or type(cls).__call__ is not type.__call__:
        return host.call(cx, cls, args, keywords)
    if is_made_plainly(cls):
        instance = Instance.new(cx, {}, cls, site)
    else:
        maker = members.find(cls, "__new__").bound(cx, None, cls)
        instance = operations.call(cx, maker, [cls, *args], keywords)
        if not issubclass(cx.type_of(instance), cls):
            return instance
    initialiser = members.find(cx.type_of(instance), "__init__")
    if initialiser.is_generated:
        _initialise_dataclass(cx, instance, initialiser.owner, args, keywords)
    elif initialise := cx.kind_of(instance).special(cx, "__init__"):
        operations.call(cx, initialise, Unwanted(args), keywords)
    elif (args or keywords) and is_made_plainly(cls):
        fail(TypeError(f"{cls.__name__}() takes no arguments"))
    return instance


def _record(cx: Context, cls: type[tuple[Any, ...]], args: Args, keywords: Keywords) -> PyValue:
    if "_fields" not in vars(members.find(cls, "__new__").owner):
        return host.call(cx, cls, args, keywords)
    defaults = cx.inputs.root(cls, "{}.__new__.__defaults__", "fields")
    cx.inputs.pin(defaults, cls.__new__.__defaults__)
    bound = tuple.__iter__(computed(cls, *args, **keywords))
    return tuple.__new__(
        cls, [cx.adopt(x) if isinstance(x, np.ndarray | list) else x for x in bound]
    )


def _initialise_dataclass(
    cx: Context, instance: Instance, cls: Any, args: Args, keywords: Keywords
) -> None:
    signature, inputs = introspection.signature(cls.__init__), cx.inputs
    given = computed(signature.bind, instance, *args, **keywords).arguments
    for name, parameter in signature.parameters.items():
        field = cls.__dataclass_fields__.get(name)
        if name not in given and field.default_factory is dataclasses.MISSING:
            code = str(introspection.default_code(cls.__init__, name))
            given[name] = cx.take(parameter.default, inputs.root(cls.__init__, code, name))
    for field in dataclasses.fields(cls):
        source = "default" if field.default_factory is dataclasses.MISSING else "default_factory"
        if field.name in given:
            value = given.pop(field.name)
        elif getattr(field, source) is dataclasses.MISSING:
            continue
        else:
            value = cx.take(
                getattr(field, source), inputs.root(field, f"{{}}.{source}", field.name)
            )
            value = value if source == "default" else operations.call(cx, value)
        instance.set_attribute(cx, field.name, value, plainly=True)
    if finish := instance.special(cx, "__post_init__"):
        stored = {field.name for field in dataclasses.fields(cls)}
        passed_on = [  # those that are an `InitVar`
            given[name]
            for name in cls.__dataclass_fields__
            if name in signature.parameters and name not in stored
        ]
        operations.call(cx, finish, passed_on)
