"""What the front end remembers of a call that it has inlined, so that it can be made one again."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from s2sad.errors import Location
from s2sad.ir.nodes import Const, Value, Var


@dataclass(frozen=True, eq=False, kw_only=True)
class CallSite(Location):
    """The `caller` of every place in one inlined call of a user's function."""

    definition: Location
    arguments: dict[str, Value | None]  # by parameter; None for what is not a number or an array
    results: dict[Var, str | None] = field(default_factory=dict)  # with the names that they had
    unnamed: frozenset[str]  # the parameters whose arguments had no name of their own
    outlined_as: list[str] = field(default_factory=list)  # a function that other calls may share

    @staticmethod
    def at(place: Location, definition: Location, bound: Mapping[str, Any]) -> CallSite:
        given = {name: Const(x) if isinstance(x, int | float) else x for name, x in bound.items()}
        arguments = {name: x if isinstance(x, Value) else None for name, x in given.items()}
        unnamed = frozenset(name for name, x in arguments.items() if x and not x.name)
        return CallSite(
            *_fields(place), definition=definition, arguments=arguments, unnamed=unnamed
        )

    def note_result(self, result: Any) -> None:
        parts = result if isinstance(result, tuple) else (result,)
        self.results.update({part: part.name for part in parts if isinstance(part, Var)})

    def __reduce__(self) -> Any:
        return Location, _fields(self)  # an error can be pickled, but not the IR


def _fields(place: Location) -> tuple[Any, ...]:
    return tuple(getattr(place, each.name) for each in dataclasses.fields(Location))
