"""Finds where a function keeps its defaults, since Python reads them at each call."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.markers import Ruled, Transformed


def is_mutable(value: Any) -> bool:
    """Whether `value` is or holds what a derivative would copy, were it given as an argument."""
    if isinstance(value, tuple):
        return any(map(is_mutable, value))
    return isinstance(value, list | dict | np.ndarray) or dataclasses.is_dataclass(value)


def place_of(thing: Any, name: str) -> tuple[Any, str] | None:
    """What holds the default of a parameter, and code that fetches it from that, which is `{}`."""
    while thing is not None:
        if isinstance(thing, functools.partial) and name in thing.keywords:
            return thing, f"{{}}.keywords[{name!r}]"
        if inspect.isfunction(thing) and (code := introspection.default_code(thing, name)):
            return thing, code
        thing = _called_by(thing)
    return None


def _called_by(thing: Any) -> Any:
    """The callable to which `thing` hands its arguments, as its signature has it."""
    if isinstance(thing, Transformed | Ruled):
        return thing.function
    if isinstance(thing, functools.partial):
        return thing.func
    if inspect.ismethod(thing):
        return thing.__func__
    if inspect.isclass(thing):
        return thing.__init__
    if inspect.isroutine(thing):
        return getattr(thing, "__wrapped__", None)
    call = type(thing).__call__
    if target := getattr(call, "__delegates_to__", None):
        return getattr(thing, target)
    return getattr(thing, "py_func", call)
