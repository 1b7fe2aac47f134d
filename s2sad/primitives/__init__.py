"""Every operation of the IR, with its type, effects and derivative side by side."""

from s2sad.primitives import (
    arrays,
    effects,
    elementwise,
    extents,
    functions,
    lists,
    reductions,
    routines,
    writes,
)

__all__ = [
    "arrays",
    "effects",
    "elementwise",
    "extents",
    "functions",
    "lists",
    "reductions",
    "routines",
    "writes",
]
