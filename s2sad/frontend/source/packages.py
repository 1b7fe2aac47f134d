"""Whose code something is: the user's, an installed package's, a library's or an overlay.

Any of them that has source may be lowered. A library is a package that overlays describe. Its
modules are taken not to change, and its objects are left to the interpreter while they can be.
"""

from __future__ import annotations

import functools
import pkgutil
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np

from s2sad.errors import is_installed_file

_OVERLAYS = "s2sad.library."
_NUMBER_TYPES = ("Float", "Integer", "Boolean", "Complex")
# Lowered like the user's own code.
_PLAIN_NUMPY = (["s2sad", "nn"], ["s2sad", "optim"], ["s2sad", "interop"])
_HEAP_TYPE = 1 << 9
_NATIVE_METHODS = (types.WrapperDescriptorType, types.MethodDescriptorType)
_CONTAINERS = (np.ndarray, list, dict, tuple)


@functools.cache
def _libraries() -> frozenset[str]:
    folders = pkgutil.iter_modules([str(Path(__file__).parents[2] / "library")])
    return frozenset({"s2sad", *(folder.name for folder in folders if folder.ispkg)} - {"python"})


def _module_path(thing: Any) -> list[str]:
    if isinstance(thing, types.FunctionType):
        name = thing.__globals__.get("__name__")
    else:
        name = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__
    return str(name).split(".")


def package_of(thing: Any) -> str:
    return _module_path(thing)[0]


def is_library(thing: Any) -> bool:
    """Of a module, a class or a function."""
    path = _module_path(thing)
    if path[0] in sys.stdlib_module_names:  # the user's own file may have such a name
        file = getattr(sys.modules.get(path[0]), "__file__", None)
        return file is None or file.startswith(sys.base_prefix)
    return path[0] in _libraries() and path[:2] not in _PLAIN_NUMPY


def is_installed(thing: Any) -> bool:
    """Whether it is a library's or another package's, and so not the user's to edit."""
    path = _module_path(thing)
    file = getattr(sys.modules.get(".".join(path)), "__file__", None)
    return is_library(thing) or (path[0] != "s2sad" and is_installed_file(file or ""))


def numpy_type(thing: Any) -> Any:
    """NumPy's type for one of Numba's, such as `numba.float32`; anything else as it is."""
    if type(thing).__module__.startswith("numba.") and type(thing).__name__ in _NUMBER_TYPES:
        return np.dtype(thing.name).type
    return thing


def is_overlay(thing: Any) -> bool:
    """Whether this is Python of ours that is lowered in the place of a library's."""
    module = getattr(thing, "__module__", None) or ""
    return isinstance(thing, types.FunctionType | type) and module.startswith(_OVERLAYS)


@functools.lru_cache(maxsize=1024)
def is_lowered(cls: type) -> bool:
    """Whether `cls` is written in Python, so that its methods can be lowered."""
    slots = (x for x in vars(cls).values() if isinstance(x, _NATIVE_METHODS))
    return bool(cls.__flags__ & _HEAP_TYPE) and not any(x.__objclass__ is cls for x in slots)


def is_built_in_python(cls: type) -> bool:
    """Whether its bases are lowered too."""
    return all(is_lowered(base) or base.__module__ == "typing" for base in cls.__mro__[:-1])


def is_made_plainly(cls: Any) -> bool:
    """Whether calling it makes an empty instance of it, and calls that one's `__init__`."""
    return type(cls).__call__ is type.__call__ and cls.__new__ is object.__new__


def is_always_inlined(function: Any) -> bool:
    """Each layer of a network has its own settings, and its own gradients."""
    module = getattr(function, "__module__", None) or ""
    return is_overlay(function) or module.startswith("s2sad.nn.")


def is_transparent(thing: Any) -> bool:
    """Whether it means no more than its attributes and its methods say."""
    cls: type = type(thing)
    is_native = cls is object or not is_built_in_python(cls)
    is_built_on_another = (
        is_native if is_installed(cls) or not is_lowered(cls) else isinstance(thing, _CONTAINERS)
    )
    return not is_built_on_another and not hasattr(cls, "__array_ufunc__")


def is_plain_object(thing: Any) -> bool:
    """Whether it is read attribute by attribute from the start."""
    is_namespace = isinstance(thing, types.SimpleNamespace)
    return is_namespace or (not is_library(type(thing)) and is_transparent(thing))
