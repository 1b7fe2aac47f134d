"""Finds out that a helper cannot be read, before any call inside it is made.

Lowering stops at a call whose result is unknown, and the program runs that far. If the helper
around that call then proves unreadable, it is run as it is, and would make the call again.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable

from s2sad.errors import Location, S2sadError, is_installed_file
from s2sad.frontend import program as front_end
from s2sad.frontend.core.context import Expander
from s2sad.frontend.core.values import Site
from s2sad.ir.nodes import Derivation, Function

_GUESSES = ("object", "float", ("array", "float64", 1))

Place = tuple[str, int, int, int]


def place_of(loc: Location | None) -> Place | None:
    """The same on every attempt at lowering."""
    return (loc.file, loc.line, loc.column, loc.end_column) if loc else None


def is_inside(loc: Location | None, helpers: Iterable[Site]) -> bool:
    callers = set(map(place_of, loc.caller.stack())) if loc and loc.caller else set()
    return any(place_of(helper.loc) in callers for helper in helpers)


def find(
    call: front_end.Call, program: front_end.Program, expand: Expander
) -> dict[Site, S2sadError]:
    """Those around the calls not yet made that are refused alike under two guesses."""
    places = (site.loc for site in program.untyped_calls())
    # A package is only read that far for a differentiated value, which no host call can be given.
    unknown = [loc for loc in places if loc and loc.caller and not is_installed_file(loc.file)]

    def expand_inner(function: Function, derivation: Derivation) -> tuple[Function, set[int]]:
        if derivation.is_outermost:
            raise StopIteration  # the whole function has been read
        return expand(function, derivation)

    found: dict[Site, S2sadError] = {}
    votes: Counter[tuple[Site, Place | None, str]] = Counter()
    for guess in _GUESSES if unknown else ():
        facts = program.facts.copy()
        with contextlib.suppress(Exception):  # a wrong guess may lead to anything
            front_end.lower(call, expand_inner, facts, guess, False)
        for helper, error in facts.unreadable.items():
            if any(is_inside(loc, [helper]) for loc in unknown):
                vote = helper, place_of(error.location), error.reason
                votes[vote] += 1
                found.update({helper: error} if votes[vote] > 1 else {})
        if found or not votes:
            break
    return found
