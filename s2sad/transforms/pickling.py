"""Pickles `params` so that they stay the arrays that the function reads.

Functions and classes are pickled by name. A parameter that is reached only through one of them,
as a global model's are, is therefore pickled as the route from there: a copy would go unused.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from s2sad.frontend import reach
from s2sad.markers import Params, Request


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
    copied = reach.arrays_from(function, lambda thing: not isinstance(thing, reach.NAMED))
    by_value = {id(array) for array, _ in copied}
    routes = {id(array): route for array, route in reversed([*reach.arrays_from(function)])}

    def stand_in(array: Any) -> Any:
        route = () if id(array) in by_value else routes.get(id(array), ())
        for position, (thing, _) in enumerate(route):
            if isinstance(thing, reach.NAMED):
                return _Call(reach.follow, thing, [key for _, key in route[position:]])
        return array

    bare = dataclasses.replace(request, params=None)
    return _Call(_with_params, bare, [stand_in(array) for array in request.params.arrays])
