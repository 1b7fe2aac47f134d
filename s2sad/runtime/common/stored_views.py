"""Gives the arrays that a call stores the memory that they share in plain Python."""

from typing import Any

import numpy as np

from s2sad.runtime.common.interface import UnsupportedError


def window(whole: Any, shape: Any, offset: int, strides: Any) -> Any:
    """A view of `whole`. The offset and the strides count its entries in C order."""
    if not isinstance(whole, np.ndarray):
        raise UnsupportedError("a view of an array on a GPU cannot be stored")
    if whole.flags.c_contiguous:
        size = whole.itemsize * all(shape)  # an empty view may start past the end
        return np.ndarray(shape, whole.dtype, whole, offset * size, [k * size for k in strides])
    first: Any = np.unravel_index(offset, whole.shape)
    seconds = (
        offset + stride * (length > 1) for stride, length in zip(strides, shape, strict=True)
    )
    steps: Any = [
        np.subtract(np.unravel_index(k, whole.shape), first) @ whole.strides for k in seconds
    ]
    return np.lib.stride_tricks.as_strided(whole[(*first, ...)], shape, steps)


def in_one_array(views: Any) -> Any:
    """A whole that has the entries of `views`, each of which is (array, offset, strides)."""
    ends = (
        offset + sum(max(0, (n - 1) * k) for n, k in zip(array.shape, strides, strict=True))
        for array, offset, strides in views
    )
    whole = np.zeros(max(ends) + 1, views[0][0].dtype)
    for array, offset, strides in views:
        window(whole, array.shape, offset, strides)[...] = array
    return whole


def sharing(given: Any, stored: Any, returned: Any) -> list[Any]:
    """The arrays `stored` and `returned`, each of which comes with its place.

    That is (whole, is_whole, offset, strides), where `whole` starts with the number of what made
    it. `given` has the caller's arrays by those numbers.
    """
    members = [*stored, *returned]
    arrays = [array for array, _ in members]
    groups: Any = {}
    for k, (array, (whole, *_)) in enumerate(members):
        if k < len(stored) or (whole in groups and whole[0] not in given):
            groups.setdefault(whole, []).append(k)
        for other, place in stored if whole[0] < 0 and k < len(stored) else ():
            is_alike = place[0] != whole and other.shape == array.shape and other.size
            if is_alike and np.array_equal(other, array, equal_nan=True):
                raise UnsupportedError("two arrays that are stored may be one: store a copy")
    for (site, *_), group in groups.items():
        if len(group) == 1 and site not in given:
            continue
        wholes = [k for k in group if members[k][1][1]]
        views = {k: (arrays[k], *members[k][1][2:]) for k in group if k not in wholes}
        views = {k: view for k, view in views.items() if 0 not in view[0].shape}
        base = given[site] if site in given else arrays[wholes[0]] if wholes else None
        if base is None and views:
            base = in_one_array([*views.values()])
        made: Any = {}
        for k in wholes:
            arrays[k] = base
        for k, (array, *at) in views.items():
            arrays[k] = made.setdefault((array.shape, *at), window(base, array.shape, *at))
    return arrays
