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


@functools.cache
def load() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
