"""Every operation of the IR, with its type, effects and derivative side by side."""

from s2sad.primitives import (
    algebra,
    arrays,
    custom,
    decompositions,
    effects,
    elementwise,
    extents,
    fourier,
    functions,
    linalg,
    lists,
    more_functions,
    reductions,
    routines,
    special,
    writes,
)

__all__ = [
    "algebra",
    "arrays",
    "custom",
    "decompositions",
    "effects",
    "elementwise",
    "extents",
    "fourier",
    "functions",
    "linalg",
    "lists",
    "more_functions",
    "reductions",
    "routines",
    "special",
    "writes",
]
