"""What an object leads to: how code that is not lowered could come by a model's parameter."""

from __future__ import annotations

import collections
import functools
import gc
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad.frontend.source.packages import is_installed, is_library
from s2sad.markers import Transformed

Array = np.ndarray[Any, Any]
Route = tuple[tuple[Any, Hashable], ...]  # each thing on the way, with the key that leads on
Owners = set[str | None]  # the packages whose code a call may run, and None for the user's
NAMED = (types.FunctionType, types.ModuleType, type)
_ATOMS = (int, float, complex, str, bytes, np.generic, types.NoneType, types.FrameType)


class Reached(NamedTuple):
    """What one host call is given."""

    things: list[Any]  # the objects, from which it may come by arrays
    given: set[Any]  # the variables of the arrays that it is handed
    inputs_before: int | None  # how many inputs may have been read before it; None for all
    owners: Owners


def _names_in(code: types.CodeType) -> list[str]:
    inner = (const for const in code.co_consts if isinstance(const, types.CodeType))
    return [*code.co_names, *(name for const in inner for name in _names_in(const))]


def parts(thing: Any) -> dict[Hashable, Any]:
    """What `thing` refers to, under keys that mean the same for a copy of it."""
    if isinstance(thing, types.FunctionType):
        found: dict[Hashable, Any] = {0: thing.__closure__}
        if not is_library(thing):
            names = (name for name in _names_in(thing.__code__) if name in thing.__globals__)
            found |= {name: thing.__globals__[name] for name in names}
            found |= {1: thing.__defaults__, 2: thing.__kwdefaults__, 3: vars(thing)}
        return found
    if isinstance(thing, types.ModuleType | type):
        own = (
            {}
            if is_installed(thing)
            else dict(vars(thing), __bases__=getattr(thing, "__bases__", ()))
        )
        return {key: x for key, x in own.items() if key not in ("__builtins__", "__loader__")}
    if isinstance(thing, Transformed):
        return {0: thing.function}
    if isinstance(thing, functools.partial):
        return {0: thing.func, 1: thing.args, 2: thing.keywords}
    if isinstance(thing, np.ndarray):
        return dict(enumerate(thing.flat)) if thing.dtype == object else {}
    if type(thing) in (dict, list, tuple):
        return dict(thing if isinstance(thing, dict) else enumerate(thing))
    return {**getattr(thing, "__dict__", {}), **dict(enumerate(gc.get_referents(thing)))}


def arrays_from(
    start: Any, enters: Callable[[Any], bool] = lambda thing: True, wanted: type = np.ndarray
) -> Iterator[tuple[Any, Route]]:
    """Every array that `start` leads to, with a shortest route through each of its holders."""
    seen = {id(start): start}
    waiting: collections.deque[tuple[Any, Route]] = collections.deque([(start, ())])
    while waiting:
        thing, route = waiting.popleft()
        if isinstance(thing, wanted):
            yield thing, route
        for key, part in parts(thing).items() if enters(thing) else ():
            is_end = isinstance(part, np.ndarray) and part.dtype != object
            if is_end or (not isinstance(part, _ATOMS) and id(part) not in seen):
                seen[id(part)] = part
                waiting.append((part, (*route, (thing, key))))


def follow(thing: Any, keys: Sequence[Hashable]) -> Any:
    for key in keys:
        thing = parts(thing)[key]
    return thing


def routes_to(arrays: Sequence[Array], start: Any) -> list[tuple[Array, Any, list[Hashable]]]:
    wanted = set(map(id, arrays))
    found = (pair for pair in arrays_from(start) if id(pair[0]) in wanted)
    return [(array, start, [key for _, key in route]) for array, route in found]


def _owner(array: Array) -> Array | None:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if array.flags.owndata else None


class Region:
    """The memory of some arrays."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._arrays = arrays
        owners = list(map(_owner, arrays))
        self._owners = None if any(x is None for x in owners) else set(map(id, owners))

    def overlaps(self, array: Array) -> bool:
        owner = _owner(array)
        if owner is not None and self._owners is not None and id(owner) not in self._owners:
            return False
        return any(array is x or np.shares_memory(array, x) for x in self._arrays)

    def is_reached_from(self, thing: Any) -> bool:
        return any(self.overlaps(array) for array, _ in arrays_from(thing))
