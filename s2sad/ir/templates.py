"""Python values with holes for IR values: messages, arguments of outside calls, and results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Hole:
    position: int


@dataclass(frozen=True, eq=False)
class Literal:
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __repr__(self) -> str:
        return getattr(self.value, "__name__", None) or repr(self.value)


@dataclass(frozen=True)
class Field:
    """One `{value!conversion:spec}` of an f-string."""

    value: Template
    conversion: int = -1
    spec: str = ""


@dataclass(frozen=True)
class Text:
    parts: tuple[str | Field, ...]


@dataclass(frozen=True)
class Display:
    """A tuple, list, slice or dict, or an instance of `cls` whose attributes are `keys`."""

    cls: type
    items: tuple[Template, ...]
    keys: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Invoke:
    callee: Template
    args: tuple[Template, ...] = ()
    keywords: tuple[tuple[str, Template], ...] = ()


Template = Hole | Literal | Text | Display | Invoke


def error(kind: type[BaseException], message: str, first_hole: int = 0) -> Invoke:
    """`kind(message)`, in which each `{}` takes the next operand."""
    parts: list[str | Field] = []
    for position, text in enumerate(message.split("{}")):
        parts += [Field(Hole(first_hole + position - 1)), text] if position else [text]
    return Invoke(Literal(kind), (Text(tuple(parts)),))


def nested(value: Any) -> Template:
    """Tuples as displays, so that each object in them can be named."""
    return Display(tuple, tuple(map(nested, value))) if type(value) is tuple else Literal(value)


def filled(template: Template, fill: Callable[[int], Template]) -> Template:
    """`template` with another in the place of each hole."""

    def inner(part: Template) -> Template:
        return filled(part, fill)

    match template:
        case Hole(position):
            return fill(position)
        case Text(parts):
            fields = (x if isinstance(x, str) else replace(x, value=inner(x.value)) for x in parts)
            return Text(tuple(fields))
        case Display(cls, items, keys):
            return Display(cls, tuple(map(inner, items)), keys)
        case Invoke(callee, args, keywords):
            named = tuple((key, inner(value)) for key, value in keywords)
            return Invoke(inner(callee), tuple(map(inner, args)), named)
    return template


def walk(template: Template) -> Iterator[Template]:
    yield template
    inner: Iterable[Template] = ()
    match template:
        case Text(parts):
            inner = (part.value for part in parts if isinstance(part, Field))
        case Display(_, items, _):
            inner = items
        case Invoke(callee, args, keywords):
            inner = (callee, *args, *(value for _, value in keywords))
    for part in inner:
        yield from walk(part)


def holes(template: Template) -> list[int]:
    return [part.position for part in walk(template) if isinstance(part, Hole)]


def literals(template: Template) -> Iterator[Any]:
    """The Python objects that `template` mentions."""
    for part in walk(template):
        if isinstance(part, Literal):
            yield part.value
        elif isinstance(part, Display):
            yield from (part.cls, *part.keys)
