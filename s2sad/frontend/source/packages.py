"""Which code is lowered, and which is someone else's."""

from __future__ import annotations

import sys
import types
from typing import Any

import numpy as np

_LIBRARIES = frozenset(
    {*sys.stdlib_module_names, "s2sad", "numpy", "scipy", "numba", "pandas", "matplotlib"}
    | {"sklearn", "torch", "jax", "jaxlib", "dask", "tqdm", "sympy"}
)
_OVERLAYS = "s2sad.library."
_NUMBER_TYPES = ("Float", "Integer", "Boolean", "Complex")
# Lowered like anyone's code.
_PLAIN_NUMPY = (["s2sad", "nn"], ["s2sad", "optim"], ["s2sad", "interop"])


def is_library(thing: Any) -> bool:
    """Whether a module, class or function is someone else's code, which is not looked into."""
    name = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__
    if isinstance(thing, types.FunctionType):
        name = thing.__globals__.get("__name__")
    path = (name or "").split(".")
    if path[0] in sys.stdlib_module_names:  # the user's own file may have such a name
        file = getattr(sys.modules.get(path[0]), "__file__", None)
        return file is None or file.startswith(sys.base_prefix)
    return path[0] in _LIBRARIES and path[:2] not in _PLAIN_NUMPY


def numpy_type(thing: Any) -> Any:
    """NumPy's type for one of Numba's, such as `numba.float32`; anything else as it is."""
    if type(thing).__module__.startswith("numba.") and type(thing).__name__ in _NUMBER_TYPES:
        return np.dtype(thing.name).type
    return thing


def is_overlay(function: Any) -> bool:
    """Whether this is Python of ours that is lowered in the place of a library's function."""
    module = getattr(function, "__module__", None) or ""
    return isinstance(function, types.FunctionType) and module.startswith(_OVERLAYS)


def is_lowered(cls: type) -> bool:
    """Whether the methods of `cls` are lowered: it is the user's, or an overlay."""
    return not is_library(cls) or cls.__module__.startswith(_OVERLAYS)


def is_always_inlined(function: Any) -> bool:
    """Each layer of a network has its own settings, and its own gradients."""
    module = getattr(function, "__module__", None) or ""
    return is_overlay(function) or module.startswith("s2sad.nn.")


def is_plain_object(thing: Any) -> bool:
    """Whether it means no more than its attributes and its lowered methods say."""
    is_own = isinstance(thing, types.SimpleNamespace) or not is_library(type(thing))
    is_built_on_another = isinstance(thing, np.ndarray | list | dict | tuple)
    return is_own and not (is_built_on_another or hasattr(thing, "__array_ufunc__"))
