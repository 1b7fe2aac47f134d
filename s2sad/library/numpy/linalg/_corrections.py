"""Gives slopes to a value that has been found on constants, from the equation that it solves."""

from typing import Any

import numpy as np

from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.library.intrinsics import orders, primitive
from s2sad.primitives.exact_points import with_slope_of


@native
def on_constants(cx: Context, likely: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """A host call that is given every value as a constant. `likely` is its result's pattern."""
    return host.solve(cx, function, args, keywords, likely)


def array_like(a: Any, dtype: Any = None, rank: Any = None) -> Any:
    """The pattern of an array, by default with the rank of `a` and its inexact type."""
    dtype = np.result_type(a.dtype, 1.0) if dtype is None else np.dtype(dtype)
    return "array", dtype.name, a.ndim if rank is None else rank


def like(found: Any, source: Any) -> Any:
    """The array `found`, with the derivatives of one that is close to it, and may be complex."""
    own = source if np.iscomplexobj(found) else source.real
    return primitive(with_slope_of, found, own.astype(found.dtype)).copy()


def corrected(found: Any, step: Any) -> Any:
    """`step(x)` is Newton's with a constant Jacobian. Each makes one more order right."""
    x = found
    for _ in (None,) * orders():
        x = like(found, x - step(x))
    return x
