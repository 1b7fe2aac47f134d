"""Searching: `where`, `nonzero`, `argmax`, `searchsorted` and their like."""

from typing import Any

import numpy as np

from s2sad.frontend.arrays.elementwise import elementwise
from s2sad.frontend.arrays.indexing import true_positions
from s2sad.frontend.arrays.operands import operand, strong
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, require
from s2sad.frontend.core.registry import implements, method, native
from s2sad.library.intrinsics import primitive
from s2sad.library.numpy._arguments import as_array, converted, numeric, one_axis, with_rank
from s2sad.library.numpy._axes import as_reduction, as_rows
from s2sad.library.numpy._memory import entries
from s2sad.primitives import arrays, routines
from s2sad.primitives import functions as f


@implements(np.where)
@native
def where(cx: Context, condition: Any, /, *sides: Any) -> Any:
    if not sides:
        return nonzero.run(cx, condition)
    if len(sides) != 2:
        fail(ValueError("either both or neither of x and y should be given"))
    test = operand(cx, condition)
    chosen = elementwise(cx, f.where, test if test.type.kind == "b" else test.ne(0), *sides)
    return chosen if chosen.type.is_array else arrays.copy(strong(chosen))


@method(np.ndarray, "nonzero")
@implements(np.nonzero)
@native
def nonzero(cx: Context, a: Any) -> tuple[Any, ...]:
    source = as_array(cx, a)
    require(source.type.rank > 0, ValueError, "Calling nonzero on 0d arrays is not allowed")
    return tuple(true_positions(source if source.type.kind == "b" else source.ne(0)))


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return np.nonzero(entries(a))[0]


@implements(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(with_rank(a, 1)), 1)[:, : np.ndim(a)]


def _define_best_place(original: Any, routine: Any) -> None:
    @method(np.ndarray, original.__name__)
    @implements(original)
    def best_place(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        a = numeric(a)
        axis = None if axis is None else one_axis(axis, max(a.ndim, 1))
        rows = as_rows(a, axis)
        if rows.shape[1] == 0:
            raise ValueError("attempt to get argmax or argmin of an empty sequence")
        return as_reduction(primitive(routine, rows), a, axis, keepdims)


_define_best_place(np.argmax, routines.argmax)
_define_best_place(np.argmin, routines.argmin)


@method(np.ndarray, "searchsorted")
@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v = np.asarray(a), numeric(v)
    if a.ndim != 1:
        raise ValueError("the sorted array must have one axis")
    if side not in ("left", "right"):
        raise ValueError("search side must be 'left' or 'right'")
    common = np.promote_types(a.dtype, v.dtype)
    a, v = converted(a if sorter is None else a[sorter], common), converted(v, common)
    if v.ndim == 0:
        return primitive(routines.place, a, v, right=side == "right")
    return primitive(routines.searchsorted, a, v.ravel(), right=side == "right").reshape(v.shape)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins, side = np.asarray(bins), "left" if right else "right"
    if not np.any(bins[1:] < bins[:-1]):
        return searchsorted(bins, x, side)
    if np.any(bins[1:] > bins[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - searchsorted(bins[::-1], x, side)
