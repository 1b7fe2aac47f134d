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
import pkgutil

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
def load() -> None:
    _import_all(__name__)
