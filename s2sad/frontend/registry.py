"""Which library functions the front end knows, and what stands in for each.

A stand-in is either Python in the prelude, which is lowered like the user's own code, or a
`native` function, which runs while lowering and is given the front end's values.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

NATIVE: set[Callable[..., Any]] = set()
TAKE_CHOICES: set[Callable[..., Any]] = set()
TAKE_OBJECTS: set[Callable[..., Any]] = set()
# Keyed by the function itself, or by its dotted name if its module is not to be imported here.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
# Keyed by (type, name). The type np.ndarray covers NumPy's scalars as well.
METHODS: dict[tuple[type, str], Callable[..., Any]] = {}
ATTRIBUTES: dict[tuple[type, str], Callable[..., Any]] = {}


def native(function: _Function) -> _Function:
    NATIVE.add(function)
    return function


def takes_choices(function: _Function) -> _Function:
    """It is lowered once for an argument that is one of several kinds, not once for each kind."""
    TAKE_CHOICES.add(function)
    return function


def takes_objects(function: _Function) -> _Function:
    """It still stands in when an argument is something of which only the run knows anything."""
    TAKE_OBJECTS.add(function)
    return function


def _register(table: dict[Any, Callable[..., Any]], keys: Any) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for key in keys:
            assert key not in table, key
            table[key] = function
        return function

    return register


def implements(*originals: Any) -> Callable[[_Function], _Function]:
    return _register(FUNCTIONS, originals)


def method(owner: type, *names: str) -> Callable[[_Function], _Function]:
    return _register(METHODS, [(owner, name) for name in names])


def attribute(owner: type, *names: str) -> Callable[[_Function], _Function]:
    return _register(ATTRIBUTES, [(owner, name) for name in names])


@functools.cache
def _dotted_names() -> list[tuple[str, str, str]]:
    parts = [(key, key.rpartition(".")) for key in FUNCTIONS if isinstance(key, str)]
    return [(key, module, name) for key, (module, _, name) in parts]


def stand_in(function: Any) -> Callable[..., Any] | None:
    try:
        if function in FUNCTIONS:
            return FUNCTIONS[function]
    except TypeError:
        return None
    for key, module, name in _dotted_names():
        if getattr(sys.modules.get(module), name, None) is function:
            return FUNCTIONS[key]
    return None
