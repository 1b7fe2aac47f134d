"""What `nn` and `optim` tell the front end. Called as plain Python, these add nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")


def setting(value: _T) -> _T:
    """`value`, such as a stride. If a module or a default holds it, code is specialised on it."""
    return value


def looked_up(query: Callable[[Any], _T], thing: Any) -> _T:
    """`query(thing)`, where `query` only reads. A derivative asks it anew as each call starts."""
    return query(thing)
