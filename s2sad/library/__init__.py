"""What stands in for Python's builtins, `math`, NumPy and SciPy.

The `core_*` modules are native: they run while lowering, and emit primitives. The rest is
ordinary Python over those, which the front end lowers like the user's own code.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil


@functools.cache
def load() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
