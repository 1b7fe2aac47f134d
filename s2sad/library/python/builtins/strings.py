"""`str`, `repr` and `print`, and the methods of strings that may be given run-time values."""

import string
from typing import Any

from s2sad.frontend.core import host, iteration
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.registry import implements, method, native, takes_choices, takes_objects
from s2sad.frontend.objects.strings import Part, formatted, joined, spelled_out


@implements(str)
@takes_choices
@takes_objects
@native
def to_str(cx: Context, value: Any = "") -> Any:
    return formatted(cx, [(value, ord("s"), "")])


@implements(repr)
@takes_choices
@takes_objects
@native
def to_repr(cx: Context, value: Any) -> Any:
    return formatted(cx, [(value, ord("r"), "")])


@implements(format)
@takes_objects
@native
def to_format(cx: Context, value: Any, spec: Any = "", /) -> Any:
    return formatted(cx, [(value, -1, spelled_out(cx, spec))])


@implements(print)
@takes_choices
@takes_objects
@native
def show(cx: Context, /, *args: Any, **keywords: Any) -> None:
    host.report(cx, print, args, keywords)


@method(str, "format")
@native
def format_method(cx: Context, template: str, /, *args: Any, **keywords: Any) -> Any:
    parts: list[Part] = []
    automatic, given = iter(args), {str(k): arg for k, arg in enumerate(args)} | keywords
    for text, name, spec, conversion in computed(list, string.Formatter().parse(template)):
        parts.append(text)
        if name is not None:
            if "{" in spec or (name and name not in given):
                refuse("this format string is too intricate", "use an f-string")
            value = given[name] if name else computed(next, automatic)
            parts.append((value, ord(conversion) if conversion else -1, spec))
    return formatted(cx, parts)


@method(str, "join")
@native
def join_method(cx: Context, separator: str, pieces: Any, /) -> Any:
    parts = [part for piece in iteration.items(cx, pieces) for part in (separator, piece)]
    return joined(cx, *parts[1:])
