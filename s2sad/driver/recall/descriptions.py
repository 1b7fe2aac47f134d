"""Says what an object is, in words that another process can compare with its own.

Guards test what can change while a process runs, and hold all else by identity. A description
has what that identity stands for: the code of a function, the members of a class.
"""

from __future__ import annotations

import enum
import functools
import hashlib
import importlib
import inspect
import sys
import types
from typing import Any

import numpy as np

from s2sad.driver.cache.store import digest
from s2sad.frontend.source.packages import is_built_in_python, is_library
from s2sad.markers import Ruled, Transformed

Name = tuple[str, str]  # a module, and a dotted path in it

_ATOMS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, range})
_CODE = "name qualname filename firstlineno linetable code exceptiontable consts names varnames"
_CODE += " freevars cellvars flags argcount posonlyargcount kwonlyargcount"
_GUARDED = (object, types.MethodType, functools.partial, types.SimpleNamespace)
_SLOTS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_MOST_PARTS = 50_000


class Undescribable(Exception):  # noqa: N818
    """There may be more to it than can be said."""


def _library_module(name: str) -> types.ModuleType | None:
    module = sys.modules.get(name)
    return module if isinstance(module, types.ModuleType) and is_library(module) else None


def name_of(thing: Any) -> Name | None:
    """By which a library's module, class or function can be imported."""
    if isinstance(thing, types.ModuleType):
        return (thing.__name__, "") if _library_module(thing.__name__) is thing else None
    if not callable(thing) or not is_library(type(thing)):
        return None
    path = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", "")
    for home in (str(getattr(thing, "__module__", "")), "numpy", "scipy.special"):
        found: Any = _library_module(home)
        for part in path.split("."):
            found = inspect.getattr_static(found, part, None)
        if found is thing:
            return home, path
    return next((("types", name) for name, x in vars(types).items() if x is thing), None)


def named(module: str, path: str) -> Any:
    return functools.reduce(getattr, filter(None, path.split(".")), importlib.import_module(module))


def is_data(thing: Any) -> bool:
    """Whether a copy of it will do."""
    if type(thing) is slice:
        return is_data((thing.start, thing.stop, thing.step))
    if type(thing) in (tuple, frozenset):
        return all(is_data(item) or (type(item) is type and name_of(item)) for item in thing)
    return type(thing) in _ATOMS or isinstance(thing, np.dtype | np.number | np.bool_)


def label_of(module: str, name: str) -> str | None:
    """Enough of a library's member to tell that it has been replaced. None if it is not loaded."""
    members = getattr(sys.modules.get(module), "__dict__", {})
    if name not in members:
        return None
    if is_data(member := members[name]):
        return repr(member)
    file = member.__code__.co_filename if isinstance(member, types.FunctionType) else ""
    return f"{type(member)} {getattr(member, '__name__', '')} {file}"


def describe(thing: Any) -> str:
    """Of something that guards hold by identity. They test its attributes themselves."""
    cls, parts = type(thing), _Parts()
    if cls is dict and "__builtins__" in thing:
        return f"globals of {thing.get('__name__')}"
    if isinstance(thing, types.FunctionType) and is_library(thing) and not name_of(thing):
        raise Undescribable  # a library's wrapper, whose overlay looks inside it
    is_users = not is_library(cls) and not isinstance(thing, type | enum.Enum)
    return digest(repr(parts(cls if is_users or cls in _GUARDED else thing)))


class _Parts:
    """Makes nested tuples of plain data."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[int, Any]] = {}

    def __call__(self, thing: Any) -> Any:
        if type(thing) in _ATOMS or isinstance(thing, np.dtype):
            return thing
        if type(thing) is tuple:
            return tuple(map(self, thing))
        if id(thing) in self.seen:
            return "as before", self.seen[id(thing)][0]
        self.seen[id(thing)] = len(self.seen), thing
        if len(self.seen) > _MOST_PARTS:
            raise Undescribable
        return name_of(thing) or (self(type(thing)), self._contents(thing))

    def _contents(self, thing: Any) -> Any:
        cls: Any = type(thing)
        match thing:
            case types.CodeType():
                return [self(getattr(thing, f"co_{field}")) for field in _CODE.split()]
            case types.FunctionType():
                fields = "code module name qualname doc defaults kwdefaults annotations dict"
                return [self(getattr(thing, f"__{field}__")) for field in fields.split()]
            case type():
                members = {name: x for name, x in vars(thing).items() if name != "_abc_impl"}
                return thing.__qualname__, self(thing.__bases__), self(members)
            case types.ModuleType():
                return thing.__name__, vars(thing).get("__file__")
            case Transformed() if thing.request.params is None:
                return thing.request, self(thing.function)
            case Ruled():
                return thing.kind, self(thing.function), self(thing.rule)
            case staticmethod() | classmethod():
                return self(thing.__func__)
            case property():
                return self((thing.fget, thing.fset, thing.fdel))
            case functools.cached_property():
                return self(thing.func)
            case enum.Enum():
                return thing.name, self(vars(thing))
            case np.ndarray() | np.generic() if cls.__module__ == "numpy" and thing.dtype != object:
                return thing.dtype, thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
        if cls in (dict, types.MappingProxyType, list):
            return [*map(self, thing if cls is list else thing.items())]
        if cls in (set, frozenset) and all(type(item) in _ATOMS for item in thing):
            return sorted(map(repr, thing))
        if cls in _SLOTS:
            return thing.__name__
        if cls.__name__ == "_tuplegetter":
            return thing.__reduce__()[1]
        if cls.__module__ == "typing" or cls in (types.GenericAlias, types.UnionType):
            return repr(thing)
        if isinstance(thing, types.BuiltinFunctionType | types.WrapperDescriptorType):
            if type(owner := getattr(thing, "__self__", type)) is type:
                return thing.__qualname__, self(owner)
        elif is_built_in_python(cls) and not isinstance(thing, Transformed):
            return self(object.__getstate__(thing))
        raise Undescribable
