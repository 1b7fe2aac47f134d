"""Arrays as sets. Of equal entries, the first is the one that is kept and has the derivative."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import host_call
from s2sad.library.numpy._arguments import named_result, one_axis
from s2sad.library.numpy._axes import along, as_rows, other_axes
from s2sad.library.numpy._makers import has_objects
from s2sad.library.numpy._memory import entries
from s2sad.library.numpy.indexing import take


def _starts_run(ordered: Any, equal_nan: Any) -> Any:
    """Which entries, or rows, of a sorted array differ from the one before."""
    starts = np.ones(len(ordered), bool)
    differs = ordered[1:] != ordered[:-1]
    if ordered.ndim == 2:
        differs = differs.any(1)
    elif equal_nan and ordered.dtype.kind in "fc":
        differs = differs & ~np.isnan(ordered[:-1])
    starts[1:] = differs
    return starts


@implements(np.unique)
def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
    sorted: Any = True,
) -> Any:
    ar = np.asarray(ar)
    axis = None if axis is None else one_axis(axis, ar.ndim)
    if axis is None or ar.ndim == 1:
        items, shape = ar.ravel(), ar.shape
        order = np.argsort(items, kind="stable")
    else:
        items, shape = as_rows(ar, other_axes(ar, (axis,))), ar.shape[axis]
        order = np.lexsort(items.T[::-1])
    starts = _starts_run(items[order], equal_nan)
    (places,) = np.nonzero(starts)
    firsts = order[places]
    results = [items[firsts] if items.ndim == 1 else ar[along(axis, firsts)]]
    if return_index:
        results.append(firsts)
    if return_inverse:
        inverse = np.empty(len(order), np.int64)
        inverse[order] = np.cumsum(starts) - 1
        results.append(inverse.reshape(shape))
    if return_counts:
        results.append(np.diff(places, append=len(order)))
    return tuple(results) if len(results) > 1 else results[0]


def _define_named(original: Any, *wanted: bool) -> None:
    """`wanted` says whether the result has the first positions, the inverse and the counts."""

    @implements(original)
    def unique_with(x: Any) -> Any:
        return named_result(original, *unique(x, *wanted, equal_nan=False))


_define_named(np.unique_counts, False, False, True)
_define_named(np.unique_inverse, False, True, False)
_define_named(np.unique_all, True, True, True)


@implements(np.unique_values)
def unique_values(x: Any) -> Any:
    return unique(x, equal_nan=False)


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(np.concatenate((ar1, ar2), axis=None))


@implements(np.intersect1d)
def intersect1d(ar1: Any, ar2: Any, assume_unique: Any = False, return_indices: Any = False) -> Any:
    first, in_first = unique(ar1, True)
    second, in_second = unique(ar2, True)
    shared = np.isin(first, second)
    common = first[shared].astype(np.promote_types(first.dtype, second.dtype))
    if not return_indices:
        return common
    return common, in_first[shared], in_second[np.searchsorted(second, common)]


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    members = np.ravel if assume_unique else unique
    both = np.sort(np.concatenate((members(ar1), members(ar2))))
    alone = _starts_run(both, False) & _starts_run(both[::-1], False)[::-1]
    return both[alone]


@implements(np.isin)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: Any = False,
    invert: Any = False,
    *,
    kind: Any = None,
) -> Any:
    if has_objects(element, test_elements):
        return host_call(np.isin, element, test_elements, invert=invert)
    element, members = np.asarray(element), np.sort(entries(test_elements))
    sought = entries(element)
    if len(members) == 0:
        found = np.zeros(len(sought), bool)
    else:
        found = take(members, np.searchsorted(members, sought), mode="clip") == sought
    return (found != invert).reshape(element.shape)


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    candidates = entries(ar1) if assume_unique else np.unique(ar1)
    return candidates[isin(candidates, ar2, invert=True)]
