"""The overlays: what each library function means to the compiler, laid out as its library is.

    python      builtins and the standard library
    numpy       NumPy, by the sections of its reference manual
    scipy       SciPy, by submodule
    pandas      a Series or a DataFrame, read as an array
    numba       `njit`, `prange`, and `numba.cuda` inside a kernel
    nn          what `s2sad.nn` asks of the compiler
    intrinsics  what an overlay may ask of the compiler

Most overlays are ordinary Python, which the front end lowers like the user's own code. One marked
`@native` runs while lowering instead: it is given the context and the front end's values, and
emits primitives.
"""

import functools
import importlib
import importlib.metadata
import pkgutil
import sys

from s2sad.frontend.core.registry import WAITING


def _import_all(name: str) -> None:
    """Most programs use little of SciPy, so each of its parts waits for its namesake."""
    for inner in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", ())):
        load_inner = functools.partial(_import_all, f"{name}.{inner.name}")
        if name != f"{__name__}.scipy" or inner.name in ("solvers", "draws"):
            load_inner()
        elif not inner.name.startswith("_"):  # which only the others import
            WAITING[f"scipy.{inner.name}"] = load_inner


@functools.cache
def _load_overlays() -> None:
    _import_all(__name__)


@functools.cache
def _unloaded_rules() -> list[importlib.metadata.EntryPoint]:
    return list(importlib.metadata.entry_points(group="s2sad.rules"))


def load() -> None:
    """Also the rules that packages ship. Each entry point is named for the module it serves."""
    _load_overlays()
    for entry in [entry for entry in _unloaded_rules() if entry.name in sys.modules]:
        if callable(loaded := entry.load()):
            loaded()
        _unloaded_rules().remove(entry)
