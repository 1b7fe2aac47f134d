"""An array that a library gives out is copied. These tell when the library has kept it too."""

import contextvars
import functools
import gc
import sys
from typing import Any

import numpy as np

from s2sad.runtime.common.interface import UnsupportedError

LOST_WRITE = "this array is written, but belongs to an object that would not see the change"
STALE_COPY = "this call changes an array that an earlier call gave out, and that is read later"


def holder_counts(view: Any) -> list[int]:
    """How many things hold each owner of the memory that `view` shows."""
    counts = []
    owner = view.base
    while isinstance(owner, np.ndarray | memoryview):
        counts.append(sys.getrefcount(owner))
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return counts if owner is None else [*counts, sys.getrefcount(owner)]


HELD_ALONE = holder_counts(np.empty(1).view())[0]


def held_elsewhere(views: list[Any]) -> list[Any]:
    """Those of `views` whose memory has another holder, or is shown by another of them."""

    def is_held(view: Any) -> bool:
        siblings = [other for other in views if other.base is view.base and other is not view]
        apart = sum(not np.shares_memory(view, other) for other in siblings)
        nearest, *further = holder_counts(view)
        return max([nearest - apart, *further]) > HELD_ALONE

    return list(filter(is_held, views))


def still_held(views: list[Any]) -> bool:
    gc.collect()  # a holder that is garbage does not count
    return bool(held_elsewhere(views))


def as_views(result: Any, views: list[Any]) -> Any:
    """`result` with a new view in place of each array. Those are added to `views`."""
    if type(result) is tuple:
        return tuple(as_views(item, views) for item in result)
    if type(result) is not np.ndarray or result.dtype.kind not in "biufc":
        return result
    views.append(result.view())
    return views[-1]


def watch_borrowed(function: Any, outside: Any, expect: Any, usages: Any) -> Any:
    """The first three, made to refuse where a copy would act unlike a library's own array.

    `usages` has, by site: whether its arrays are written, whether nothing else looks at them,
    and the sites whose arrays are read after it.
    """
    borrowed: Any = contextvars.ContextVar("borrowed")

    @functools.wraps(function)
    def watched(*args: Any, **keywords: Any) -> Any:
        token = borrowed.set(([], {}, {}))
        try:
            return function(*args, **keywords)
        finally:
            borrowed.reset(token)

    def watched_outside(site: Any, /, *args: Any, **keywords: Any) -> Any:
        (contents, latest, copies), (is_written, is_private, in_use) = borrowed.get(), usages[site]
        kept = [(k, copy, copy.tobytes()) for k, found in copies.items() for copy in found]
        views: Any = []
        result = as_views(outside(site, *args, **keywords), views)
        contents[:] = [entry for entry in contents if entry[0] in in_use]
        if any(view.tobytes() != before for _, view, before in contents):
            raise UnsupportedError(STALE_COPY)
        written = [latest[k] for k, copy, before in kept if copy.tobytes() != before]
        latest[site] = held_elsewhere(views)
        given = [x for x in (*args, *keywords.values()) if isinstance(x, np.ndarray)]
        windows = [view for view in views if any(np.may_share_memory(view, x) for x in given)]
        contents += [(site, view, view.tobytes()) for view in (*latest[site], *windows)]
        written += [latest[site]] * (is_written and not is_private)
        if any(held and still_held(held) for held in written):
            raise UnsupportedError(LOST_WRITE)
        return result

    def watched_expect(value: Any, form: Any, site: int, *given: Any) -> Any:
        leaves, (_, latest, copies) = expect(value, form, site, *given), borrowed.get()
        is_shared = latest[site] and not usages[site][1]
        copies[site] = [leaf for leaf in leaves if is_shared and type(leaf) is np.ndarray]
        return leaves

    return watched, watched_outside, watched_expect
