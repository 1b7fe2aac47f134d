"""Strings that show run-time values, put together only where they are printed or raised."""

from __future__ import annotations

import operator
import string
from collections.abc import Sequence
from typing import Any

from s2sad.frontend import containers, iteration, outside
from s2sad.frontend.registry import implements, method, native, takes_choices, takes_objects
from s2sad.frontend.state import computed, refuse
from s2sad.frontend.values import NEVER, Deferred, Formatted, is_static
from s2sad.ir import builder as b
from s2sad.primitives import effects

_CONVERSIONS = {-1: lambda value: value, ord("r"): repr, ord("s"): str, ord("a"): ascii}


def is_text(value: Any) -> bool:
    return isinstance(value, str | Formatted) or (
        isinstance(value, Deferred) and value.function is operator.mod
    )


def formatted(parts: Sequence[Any]) -> Any:
    """Each part is text, or (value, conversion, spec)."""
    done = []
    for part in parts:
        if not isinstance(part, str):
            value, conversion, spec = part
            if (plain := containers.as_plain(value)) is not NEVER:
                part = computed(format, _CONVERSIONS[conversion](plain), spec)
            else:
                part = containers.snapshot(value), conversion, spec
        done.append(part)
    return "".join(done) if all(isinstance(part, str) for part in done) else Formatted(tuple(done))


def joined(*pieces: Any) -> Any:
    return formatted([(piece, -1, "") for piece in pieces])


def percent(template: Any, values: Any) -> Any:
    if is_static(template) and is_static(values):
        return computed(operator.mod, template, values)
    return Deferred(operator.mod, (template, containers.snapshot(values)))


def spelled_out(text: Any) -> str:
    """The string itself, for a key or a name: the values that it shows must be known now."""
    role = "a value in this string"
    if isinstance(text, Deferred):
        return str(computed(operator.mod, *(containers.key_of(part, role) for part in text.args)))
    if isinstance(text, Formatted):
        parts = (
            part if isinstance(part, str) else (containers.key_of(part[0], role), *part[1:])
            for part in text.parts
        )
        text = formatted(list(parts))
    if not isinstance(text, str):
        refuse("this string is only known while the program runs")
    return text


@implements(str)
@takes_choices
@takes_objects
@native
def to_str(value: Any = "") -> Any:
    return formatted([(value, ord("s"), "")])


@implements(repr)
@takes_choices
@takes_objects
@native
def to_repr(value: Any) -> Any:
    return formatted([(value, ord("r"), "")])


@method(str, "format")
@native
def format_method(template: str, /, *args: Any, **keywords: Any) -> Any:
    parts: list[Any] = []
    automatic = iter(args)
    for text, name, spec, conversion in computed(list, string.Formatter().parse(template)):
        parts.append(text)
        if name is not None:
            if "{" in spec or not (name == "" or name.isdigit() or name in keywords):
                refuse("this format string is too intricate", "use an f-string")
            value = (
                keywords[name]
                if name in keywords
                else args[int(name)]
                if name
                else computed(next, automatic)
            )
            parts.append((value, ord(conversion) if conversion else -1, spec))
    return formatted(parts)


@implements(print)
@takes_choices
@takes_objects
@native
def show(*args: Any, **keywords: Any) -> None:
    report(print, args, keywords)


def report(function: Any, args: Sequence[Any], keywords: Any = ()) -> None:
    """Call `function` once and in order. Nothing comes back, so it may see any value."""
    exporter = outside.Exporter()
    template = exporter.call(function, args, keywords)
    b.emit(effects.show, exporter.operands, {"call": template})


@method(str, "join")
@native
def join_method(separator: str, pieces: Any, /) -> Any:
    return joined(*[part for piece in iteration.items(pieces) for part in (separator, piece)][1:])
