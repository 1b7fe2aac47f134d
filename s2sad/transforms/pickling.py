"""Pickles a derivative by name if it has one, and so that `params` stay what its function reads.

Functions and classes are pickled by name. A parameter that is reached only through one of them,
as a global model's are, is therefore pickled as the route from there: a copy would go unused.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from s2sad.markers import Params, Request


def name_in_module(wrapper: Any) -> str | None:
    """Under a decorator, a function's own name leads to `wrapper`, not to itself."""
    name: str = getattr(wrapper, "__qualname__", "")
    found: Any = sys.modules.get(wrapper.__module__)
    for part in name.split("."):
        found = getattr(found, part, None)
    return name if found is wrapper else None


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Any, *args: Any) -> None:
        self._call = function, args

    def __reduce__(self) -> Any:
        return self._call


def _with_params(request: Request, arrays: Sequence[Any]) -> Request:
    return dataclasses.replace(request, params=Params(arrays))


def portable(request: Request, function: Any) -> Any:
    """What to pickle for `request`."""
    if request.params is None:
        return request
    from s2sad.frontend.guards import reach

    copied = reach.arrays_from(function, lambda thing: not isinstance(thing, reach.NAMED))
    by_value = {id(array) for array, _ in copied}
    routes = {id(array): route for array, route in reversed([*reach.arrays_from(function)])}

    def pickled_as(array: Any) -> Any:
        route = () if id(array) in by_value else routes.get(id(array), ())
        for position, (thing, _) in enumerate(route):
            if isinstance(thing, reach.NAMED):
                return _Call(reach.follow, thing, [key for _, key in route[position:]])
        return array

    bare = dataclasses.replace(request, params=None)
    return _Call(_with_params, bare, [pickled_as(array) for array in request.params.arrays])
