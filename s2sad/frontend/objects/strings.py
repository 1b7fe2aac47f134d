"""Strings. One that shows run-time values is put together only where it is printed or raised."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import demands, host, mixed_numbers, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.kinds import Indexable, Kind, Wrapper, is_text
from s2sad.frontend.core.values import PyValue
from s2sad.ir import templates
from s2sad.ir.templates import Template

_ROLE = "a value in this string"
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {
    -1: lambda value: value,
    ord("r"): repr,
    ord("s"): str,
    ord("a"): ascii,
}

Part = str | tuple[PyValue, int, str]  # text, or a value with its conversion and its spec


def formatted(cx: Context, parts: Sequence[Part]) -> PyValue:
    def settled(value: PyValue, conversion: int, spec: str) -> Part:
        if (plain := operations.as_plain(cx, value)) is v.NEVER:
            return operations.snapshot(cx, value), conversion, spec
        return str(computed(format, _CONVERSIONS[conversion](plain), spec))

    done = [part if isinstance(part, str) else settled(*part) for part in parts]
    texts = [part for part in done if isinstance(part, str)]
    return "".join(texts) if len(texts) == len(done) else Formatted(tuple(done))


def joined(cx: Context, *pieces: PyValue) -> PyValue:
    return formatted(cx, [(piece, -1, "") for piece in pieces])


def spelled_out(cx: Context, text: PyValue) -> str:
    """The string itself, for a key or a name: the values that it shows must be known now."""
    if not isinstance(found := operations.key_of(cx, text) if is_text(text) else None, str):
        refuse("this string is only known while the program runs")
    return found


class Text(Kind):
    is_text = True

    def python_type(self) -> type:
        return str

    def item(self, cx: Context, index: PyValue) -> PyValue:
        text, known = spelled_out(cx, self.value), demands.static(cx, index, "this index")
        return computed(operator.getitem, text, known)

    def length(self, cx: Context) -> PyValue:
        return len(spelled_out(cx, self.value))

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        if v.is_host_object(item):
            return host.call(cx, operator.contains, [self.value, item])
        return computed(operator.contains, spelled_out(cx, self.value), operations.key_of(cx, item))

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        is_format = name == "mod" and left is self.value
        return Interpolated(left, operations.snapshot(cx, right)) if is_format else NotImplemented

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        other = right if left is self.value else left
        if name == "add" and is_text(other):
            return joined(cx, left, right)
        if not (is_text(other) or (v.is_numeric(other) and name not in ("eq", "ne"))):
            return NotImplemented
        sides = operations.key_of(cx, left), operations.key_of(cx, right)
        return computed(operations.python_operator(name), *sides)

    def indexable(self, cx: Context) -> Indexable:
        return Indexable.of(tuple(spelled_out(cx, self.value)))


class String(Wrapper, Text):
    always_unrolls = True

    def as_key(self, cx: Context, role: str) -> Any:
        return self.value


@dataclass(frozen=True, eq=False)
class Formatted(v.Compound, Text):
    """An f-string."""

    parts: tuple[Part, ...]

    @property
    def variant(self) -> Hashable:
        return tuple(part if isinstance(part, str) else part[1:] for part in self.parts)

    def truth(self, cx: Context) -> PyValue:
        shows = (part if isinstance(part, str) else v.is_numeric(part[0]) for part in self.parts)
        return any(shows) or host.call(cx, bool, [self])

    def as_key(self, cx: Context, role: str) -> Any:
        def known(part: Part) -> Part:
            if isinstance(part, str):
                return part
            return operations.key_of(cx, part[0], _ROLE), part[1], part[2]

        return formatted(cx, list(map(known, self.parts)))

    def export(self, exporter: Exporter) -> Template:
        def field(value: PyValue, conversion: int, spec: str) -> templates.Field:
            if conversion == -1 and spec.endswith(tuple("eEfFgG%")):  # it shows a float anyway
                value = mixed_numbers.carrier_of(value)
            shown = exporter(mixed_numbers.exact(exporter.cx, value))
            return templates.Field(shown, conversion, spec)

        return templates.Text(tuple(x if isinstance(x, str) else field(*x) for x in self.parts))


@dataclass(frozen=True, eq=False)
class Interpolated(v.Compound, Text):
    """`template % values`."""

    template: PyValue
    values: PyValue

    def truth(self, cx: Context) -> PyValue:
        return host.call(cx, bool, [self]) if v.is_host_object(self.values) else True

    def as_key(self, cx: Context, role: str) -> Any:
        parts = (operations.key_of(cx, part, _ROLE) for part in (self.template, self.values))
        return computed(operator.mod, *parts)

    def export(self, exporter: Exporter) -> Template:
        return exporter.call(operator.mod, (self.template, self.values))
