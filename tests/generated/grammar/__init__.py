"""The grammar of generated programs. To cover a new construct, add a `@rule` to one module."""

import importlib
import pkgutil

from .context import RULES, Context, Module, Variable

__all__ = ["RULES", "Context", "Module", "Variable"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
