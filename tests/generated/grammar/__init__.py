"""The grammar of generated programs. To cover a new construct, add a `@rule` to one module."""

from . import arrays, assignments, control, functions, iterators, lists, scalars
from .context import RULES, Context, Module, Variable

__all__ = [
    "RULES",
    "Context",
    "Module",
    "Variable",
    "arrays",
    "assignments",
    "control",
    "functions",
    "iterators",
    "lists",
    "scalars",
]
