"""Every operation of the IR, with its type, effects and derivative side by side."""

from s2sad.primitives import (
    arrays,
    decompositions,
    effects,
    elementwise,
    extents,
    fourier,
    functions,
    linalg,
    lists,
    reductions,
    routines,
    special,
    writes,
)

__all__ = [
    "arrays",
    "decompositions",
    "effects",
    "elementwise",
    "extents",
    "fourier",
    "functions",
    "linalg",
    "lists",
    "reductions",
    "routines",
    "special",
    "writes",
]
