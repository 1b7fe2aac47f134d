"""Views and copies: where an overlay's use of memory could differ visibly from NumPy's."""

from typing import Any

import numpy as np

from s2sad.frontend.core import provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.ir import builder as b
from s2sad.library.numpy._arguments import as_array
from s2sad.primitives import arrays, effects, writes


@native
def regrouped(cx: Context, a: Any, shape: tuple[Any, ...]) -> Any:
    """`a` in a shape that is known to fit, for reading at once.

    Unlike `reshape`, this is never a view by an accident of layout, which a later write to `a`
    would have to refuse.
    """
    source = as_array(cx, a)
    source = source if source.type.layout == "C" else arrays.copy(source)
    return arrays.reshape(source, *map(b.as_value, shape))


@native
def place(cx: Context, part: Any, a: Any, is_empty: bool = True) -> None:
    """`part[...] = a`, for a part of a new array that is known to have the shape of `a`."""
    source = b.convert(as_array(cx, a), part.type)
    writes.assign(part, source, add=False, fits=True, fills=is_empty)


def entries(a: Any) -> Any:
    """`np.ravel(a)`, for reading at once."""
    a = np.asarray(a)
    return a if a.ndim == 1 else regrouped(a, (a.size,))


@native
def for_view(cx: Context, copy: Any, source: Any, part: str = "all") -> Any:
    """`copy`, where NumPy gives a view of `source`. A write that would show this is refused."""
    if v.is_array(copy) and v.is_array(source):
        b.emit(effects.copied_view, [copy, source], {"part": part})
    return copy


@native
def may_share(cx: Context, target: Any, other: Any) -> bool:
    """Whether a write to `target` might change `other`."""
    return v.is_array(target) and provenance.may_share(cx, target, other)


@native
def is_contiguous(cx: Context, a: Any) -> bool:
    """Whether `a` is known to be contiguous, in C order."""
    return v.is_array(a) and a.type.layout == "C"


def laid_out_like(result: Any, a: Any) -> Any:
    """`result` in the memory order of `a`, which decides whether reshaping it gives a view."""
    if a.ndim == 1 or (is_contiguous(result) and is_contiguous(a)):
        return result
    arranged = np.empty_like(a, result.dtype)
    arranged[...] = result
    return arranged
