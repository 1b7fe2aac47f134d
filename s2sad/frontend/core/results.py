"""The type of a host call's result: found by running the program that far, and checked after.

A pattern is what `runtime.common.outside_calls.has_form` checks a value against.
"""

from __future__ import annotations

import enum
import functools
import itertools
import sys
import types
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.frontend.core import forms, joins
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.values import PyValue, Site
from s2sad.ir import types as ir_types
from s2sad.ir.nodes import Function, Value
from s2sad.primitives import effects
from s2sad.runtime.common.outside_calls import form_of

Pattern = Any
_MOST_PARTS = 200
_CONSTANTS = (str, types.ModuleType, np.dtype, np.ufunc)


def _is_importable(thing: Any) -> bool:
    home = sys.modules.get(getattr(thing, "__module__", None) or "")
    return getattr(home, str(getattr(thing, "__qualname__", "")), None) is thing


def _pattern(value: Any, is_exact: bool) -> Pattern:
    if type(value) is tuple:
        return ("tuple", *(_pattern(item, is_exact) for item in value))
    plain = form_of(value)
    if is_exact and isinstance(value, int | np.integer | np.bool_ | str):
        return "is", value
    if plain != "object":
        return ("array", plain[1], value.shape) if is_exact and plain[0] == "array" else plain
    is_named = callable(value) and _is_importable(value)
    if is_named or isinstance(value, (*_CONSTANTS, enum.Enum)):
        return "is", value
    return ("instance", type(value)) if _is_importable(type(value)) else plain


def _class_in(pattern: Pattern) -> type | None:
    match pattern:
        case ("is", value):
            return type(value)
        case ("instance", cls):
            return cls  # type: ignore[no-any-return]
    return object if pattern == "object" else None


def _widened(old: Pattern, new: Pattern) -> Pattern:
    """`new`, less what the two disagree on about objects."""
    if old and old[0] == new[0] == "tuple" and len(old) == len(new):
        return ("tuple", *map(_widened, old[1:], new[1:]))
    first, second = _class_in(old), _class_in(new)
    if first is None or second is None or (first is second and old == new):
        return new
    is_one = first is second is not object and _is_importable(first)
    return ("instance", first) if is_one else "object"


def _parts(thing: Any) -> dict[Any, Pattern]:
    held = thing if type(thing) is dict else getattr(thing, "__dict__", None)
    pairs = itertools.islice(held.items(), _MOST_PARTS) if type(held) is dict else ()
    return {key: _pattern(value, False) for key, value in pairs if type(key) is str}


def part_of(cx: Context, owner: PyValue, name: str) -> Pattern:
    """What fetching this attribute or entry is likely to give, if anything is known of `owner`."""
    if not isinstance(owner, Value):
        return None
    site: Any = cx.notes(Results).sites.get(owner)
    seen = cx.facts.runs.results.get(site) or _alike(cx, site)
    return (seen.parts if seen else _parts(cx.inputs.example(owner))).get(name)


@dataclass(frozen=True)
class Seen:
    """What the calls at one site have returned."""

    usual: Pattern
    exact: Pattern  # with the integers and lengths of the latest, for code that depends on them
    parts: dict[Any, Pattern]  # of its attributes or its entries, which spares a run for each

    @staticmethod
    def of(value: Any, before: Seen | None, alternates: bool) -> Seen:
        """It `alternates` if the site has given another kind in this very call."""
        if before and alternates:
            options = before.usual[1:] if before.usual[0] == "either" else (before.usual,)
            new = _pattern(value, False)
            kept = [old for old in options if _widened(old, new) == new != old]
            new = functools.reduce(lambda new, old: _widened(old, new), options, new)
            usual = ("either", *kept, new) if kept else new
            return Seen(usual, usual, {})
        return Seen(
            _widened(before and before.usual, _pattern(value, False)),
            _pattern(value, True),
            _parts(value),
        )


@dataclass
class Results:
    """What is known of the variables that host calls have defined."""

    sites: dict[Value, Site] = field(default_factory=dict)
    classes: dict[Value, type] = field(default_factory=dict)
    retries: dict[Value, Callable[[], None]] = field(default_factory=dict)  # see `host.call`


def _alike(cx: Context, site: Site) -> Seen | None:
    runs = cx.facts.runs
    kind = runs.kinds.get(site)
    return next(
        (x for other, x in runs.results.items() if kind and runs.kinds.get(other) == kind), None
    )


def pattern_at(cx: Context, site: Site, kind: Hashable, likely: Pattern) -> Pattern:
    """None if no call has been made there yet, nor one of its `kind`, and nothing is `likely`."""
    cx.facts.runs.kinds[site] = kind
    if (seen := cx.facts.runs.results.get(site)) is not None:
        return seen.exact if site in cx.facts.exact_results else seen.usual
    if site in cx.facts.exact_results:
        return cx.guess
    alike = _alike(cx, site)
    return likely or (alike.usual if alike and _is_open(alike.usual) else cx.guess)


def _is_open(pattern: Pattern) -> bool:
    return all(map(_is_open, pattern[1:])) if pattern[0] == "tuple" else pattern[0] != "is"


def _open_parts(pattern: Pattern) -> Iterator[Pattern]:
    match pattern:
        case ("tuple", *parts):
            yield from (inner for part in parts for inner in _open_parts(part))
        case ("either", *parts):
            yield from ("int", *_open_parts(("tuple", *parts)))
        case None | "None" | "ignored" | ("is", _):
            pass
        case _:
            yield pattern


def leaf_shapes(pattern: Pattern) -> list[tuple[int, ...] | None]:
    return [
        part[2] if part[0] == "array" and type(part[2]) is tuple else None
        for part in _open_parts(pattern)
    ]


def form_for(cx: Context, pattern: Pattern) -> forms.Form:
    match pattern:
        case None | "None" | "ignored":
            return forms.Fixed(None)
        case ("is", value):
            is_plain = isinstance(value, (int, np.generic, *_CONSTANTS[::2]))
            origin = cx.inputs.root(value, "{}", "result")
            return forms.Fixed(value if is_plain else cx.take(value, origin))
        case ("tuple", *items):
            return forms.Branching((tuple, len(items)), tuple(form_for(cx, x) for x in items))
        case ("either", *options):
            return forms.Union(tuple(form_for(cx, x) for x in options))
        case ("array", dtype, shape):
            rank = len(shape) if type(shape) is tuple else shape
            return forms.Leaf(ir_types.array(dtype, rank, "C" if rank < 2 else "A"))
        case ("scalar", dtype):
            return forms.Leaf(ir_types.scalar(np.dtype(dtype)))
    weak = {str(of): of for of in ir_types.WEAK.values()}
    return forms.Leaf(weak.get(pattern, ir_types.OBJECT))


def received(cx: Context, site: Site, pattern: Pattern, leaves: list[Value]) -> PyValue:
    notes = cx.notes(Results)
    for leaf, part in zip(leaves, _open_parts(pattern), strict=True):
        notes.sites[leaf] = site
        if part[0] == "instance":
            notes.classes[leaf] = part[1]
    return joins.unflatten(cx, form_for(cx, pattern), iter(leaves))


def class_of(cx: Context, value: Value) -> type | None:
    """That of a host's object, if it is known."""
    if value in cx.inputs.origins:
        example = cx.inputs.example(value)
        return None if example is None else type(example)
    return cx.notes(Results).classes.get(value)


def untyped_calls(entry: Function) -> list[int]:
    """The numbers of the host calls that have never been made."""
    ops = (op for op in entry.all_ops() if op.prim is effects.expect)
    return [op.attrs["site"] for op in ops if not op.attrs["is_typed"]]
