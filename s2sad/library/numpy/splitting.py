"""Cutting an array into views."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import integer, refuse
from s2sad.library.numpy._arguments import one_axis
from s2sad.library.numpy._axes import along


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    a = np.asarray(ary)
    axis = one_axis(axis, a.ndim)
    if np.ndim(indices_or_sections) == 0:
        count = int(indices_or_sections)
        if count <= 0:
            raise ValueError("the number of sections must be positive")
        each, longer = divmod(a.shape[axis], count)
        return [
            a[along(axis, slice(k * each + min(k, longer), (k + 1) * each + min(k + 1, longer)))]
            for k in range(count)
        ]
    parts, start = [], 0
    for stop in indices_or_sections:
        parts.append(a[along(axis, slice(start, stop))])
        start = integer(stop)
    parts.append(a[along(axis, slice(start, None))])
    return parts


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if np.ndim(indices_or_sections) == 0:
        length = np.shape(ary)[one_axis(axis, np.ndim(ary))]
        if length % indices_or_sections:
            raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def _define_split(original: Any, axis: int, least_rank: int) -> None:
    @implements(original)
    def split_along(ary: Any, indices_or_sections: Any) -> Any:
        if np.ndim(ary) < least_rank:
            raise ValueError("the array has too few axes to be split in this direction")
        return split(ary, indices_or_sections, min(axis, np.ndim(ary) - 1))


_define_split(np.vsplit, 0, 2)
_define_split(np.hsplit, 1, 1)
_define_split(np.dsplit, 2, 3)


@implements("numpy.unstack")
def unstack(x: Any, /, *, axis: Any = 0) -> Any:
    if x.ndim == 0:
        raise ValueError("an array without axes cannot be unstacked")
    return tuple(np.moveaxis(x, axis, 0))


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    if np.ndim(filt) != 1:
        refuse("np.trim_zeros is supported for vectors only", "slice the array")
    kept = np.flatnonzero(filt)
    start, stop = 0, 0
    if len(kept) > 0:
        start = int(kept[0]) if "f" in trim.lower() else 0
        stop = int(kept[-1]) + 1 if "b" in trim.lower() else len(filt)
    return filt[start:stop]
