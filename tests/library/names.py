"""The names by which users know the keys of the registry."""

import functools
import importlib

import numpy as np

_MODULES = (
    "builtins",
    "bisect",
    "math",
    "operator",
    "functools",
    "warnings",
    "numpy",
    "numpy.linalg",
    "numpy.fft",
    "numpy.lib.stride_tricks",
    "numpy.polynomial.polynomial",
)


def _short(dotted):
    return f"np{dotted[5:]}" if dotted.startswith("numpy.") else dotted.removeprefix("builtins.")


@functools.cache
def _exported():
    found = {}
    for module in _MODULES:
        for name, value in vars(importlib.import_module(module)).items():
            # Of several names for one object, its own is preferred.
            is_own = getattr(value, "__name__", None) == name
            is_key = callable(value) or hasattr(type(value), "__getitem__")  # np.r_ is indexed
            known = found.get(id(value))
            if is_key and name[0] != "_" and (not known or is_own and not known[1]):
                found[id(value)] = (_short(f"{module}.{name}"), is_own)
    return {key: name for key, (name, _) in found.items()}


def public_name(key) -> str:
    if isinstance(key, str):
        return _short(key)
    if isinstance(key, tuple):
        return f"{key[0].__name__}.{key[1]}"
    if isinstance(getattr(key, "__self__", None), np.ufunc):
        return f"{public_name(key.__self__)}.{key.__name__}"
    if isinstance(getattr(key, "__self__", None), type):
        return f"{public_name(key.__self__)}.{key.__name__}"
    if id(key) in _exported():
        return _exported()[id(key)]
    name = getattr(key, "__qualname__", None) or getattr(key, "__name__", type(key).__name__)
    return _short(f"{getattr(key, '__module__', None) or 'builtins'}.{name}")
