"""How a Python value is held while it is being lowered. What it does is in `kinds`.

A number or an array is an IR variable. What is known now and cannot change (a constant, a string,
a library's function) is itself, and so is a tuple or a slice of values. The rest is `Symbolic`.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.errors import Location
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.source.definitions import FunctionSource
from s2sad.ir.builder import as_value
from s2sad.ir.nodes import Const, Value, Var, next_serial
from s2sad.markers import Request

PyValue = Any  # any of those, as opposed to the real object that it may stand for
Store = dict[Hashable, PyValue]  # by slot: a variable, a `Ref`, or other state

NUMBERS = (bool, int, float, complex, np.number, np.bool_)


class Symbolic:
    """Stands for a Python object that is not at hand while lowering."""


class Missing(Symbolic, enum.Enum):
    UNDEFINED = "a variable that has not been assigned"
    NEVER = "a value on a path that cannot read it"


UNDEFINED, NEVER = Missing.UNDEFINED, Missing.NEVER


@dataclass(frozen=True)
class Poison(Symbolic):
    """A value that could not be represented. It is refused only if it is used."""

    reason: str
    hint: str | None = None
    retry: Callable[[], None] | None = field(default=None, compare=False)  # tried before that


@dataclass(frozen=True, eq=False)
class Choice(Symbolic):
    """One of several values of different kinds; `selector` holds the key of the one that it is."""

    selector: Value
    options: dict[int, PyValue]


@dataclass(eq=False)
class External(Symbolic):
    """An object from outside that stays there, and is read piece by piece."""

    target: Any
    origin: Origin


@dataclass(eq=False)
class Ref(Symbolic):
    """The identity of a list, dict or object. Its contents are in the store, under this key."""

    cls: type
    site: Hashable = None
    origin: Origin | None = None
    is_copy: bool = False  # it stands for an object that has other names too, so must not change
    serial: int = field(default_factory=next_serial)
    listed_in: Site | None = None  # the list that grows which it was put in, or taken from
    original: Ref | None = None  # the argument of which this is a derivative's own copy

    @property
    def kind_of_copy(self) -> type[Ref]:
        return type(self)

    @property
    def made_by_call(self) -> Site | None:
        """For an instance: the call of its class."""
        is_instance = isinstance(self.site, Site) and not issubclass(self.cls, list | dict)
        return self.site if is_instance else None  # type: ignore[return-value]

    def first_original(self) -> Ref:
        return self.original.first_original() if self.original else self


@dataclass(frozen=True, eq=False)
class Compound(Symbolic):
    """Immutable, and made of other values: its fields."""

    @property
    def variant(self) -> Hashable:
        """Two of one class are joined field by field only if this is equal."""
        return None


class OutsideSlot:
    """The key in the store of state outside the program, which is updated as the call ends."""

    def meanwhile(self, exporter: Any) -> Any:
        """A template for `runtime.seeing`, if the update can be made for a while and undone."""
        return None


@dataclass(eq=False)
class Scope:
    """The variables of one call or comprehension. In the store, their keys are (scope, name)."""

    names: frozenset[str]
    parent: Scope | None
    owner: External  # the real function whose globals and cells lie beyond the outermost scope
    source: FunctionSource
    global_names: frozenset[str] = frozenset()
    is_captured: bool = False
    serial: int = field(default_factory=next_serial)

    def child(self, names: Iterable[str] = (), is_captured: bool = False) -> Scope:
        return Scope(frozenset(names), self, self.owner, self.source, is_captured=is_captured)

    def captured(self) -> Scope:
        """This scope, kept alive for code that will run later."""
        self.is_captured = True
        if self.parent:
            self.parent.captured()
        return self


@dataclass(frozen=True)
class Site:
    """A place in the source, with the calls and unrolled iterations that led to it."""

    path: tuple[Any, ...]
    loc: Location | None = field(compare=False)


def is_number(value: PyValue) -> bool:
    return isinstance(value, NUMBERS) or (isinstance(value, Value) and value.type.is_scalar)


def is_integer(value: PyValue) -> bool:
    return is_number(value) and as_value(value).type.kind in "iu"


def is_array(value: PyValue) -> bool:
    return isinstance(value, Var) and value.type.is_array


def is_numeric(value: PyValue) -> bool:
    return is_number(value) or is_array(value)


def is_numpys(value: PyValue) -> bool:
    """An array, or one of NumPy's scalars."""
    return is_numeric(value) and not as_value(value).type.weak


def is_host_object(value: PyValue) -> bool:
    """Whether `value` is something of which only the interpreter knows anything."""
    return isinstance(value, Var) and value.type.is_object


def is_static(value: PyValue) -> bool:
    if isinstance(value, tuple):
        return all(map(is_static, value))
    if isinstance(value, slice):
        return is_static((value.start, value.stop, value.step))
    return not isinstance(value, Var | Symbolic)


def is_outside(slot: Hashable) -> bool:
    return isinstance(slot, OutsideSlot) or (isinstance(slot, Ref) and slot.origin is not None)


def has_choice(*values: PyValue) -> bool:
    return any(isinstance(value, Choice) for value in values)


def options_of(value: PyValue) -> Iterable[PyValue]:
    return value.options.values() if isinstance(value, Choice) else (value,)


def may_be_missing(value: PyValue) -> bool:
    return any(option is UNDEFINED for option in options_of(value))


def known(value: PyValue) -> PyValue:
    """An IR value as the front end has it: a constant is the plain Python value."""
    return value.value if isinstance(value, Const) else value


def same(first: PyValue, second: PyValue) -> bool:
    if first is second:
        return True
    comparable = isinstance(first, (*NUMBERS, str, bytes, np.dtype, Site, Request, Poison))
    if not comparable or type(first) is not type(second):
        return False
    return repr(first) == repr(second) if isinstance(first, NUMBERS) else bool(first == second)


def tuple_like(model: tuple[Any, ...], items: Iterable[PyValue]) -> tuple[PyValue, ...]:
    return tuple.__new__(type(model), items)


def split(value: PyValue) -> tuple[Any, tuple[PyValue, ...]] | None:
    """A tag and the parts, from which `assemble` makes it again; None if it has no parts."""
    if isinstance(value, tuple):
        return (type(value), len(value)), value
    if isinstance(value, dict):
        return (dict, tuple(value)), tuple(value.values())
    if isinstance(value, slice):
        return (slice, None), (value.start, value.stop, value.step)
    if isinstance(value, Compound):
        parts = tuple(getattr(value, own.name) for own in dataclasses.fields(value))
        return (type(value), value.variant), parts
    return None


def assemble(tag: Any, parts: Iterable[PyValue]) -> PyValue:
    cls, detail = tag
    if cls is dict:
        return dict(zip(detail, parts, strict=True))
    return tuple.__new__(cls, parts) if issubclass(cls, tuple) else cls(*parts)


def inner_values(value: PyValue) -> Iterable[PyValue]:
    """The options of a Choice, or the parts of anything else. A `Ref` has its own in the store."""
    if isinstance(value, Choice):
        return value.options.values()
    return parts[1] if (parts := split(value)) else ()


def with_inner_values(value: PyValue, new: list[PyValue]) -> PyValue:
    """`value` with others in the place of its `inner_values`; itself if they are the same."""
    if all(mine is other for mine, other in zip(inner_values(value), new, strict=True)):
        return value
    if isinstance(value, Choice):
        return Choice(value.selector, dict(zip(value.options, new, strict=True)))
    return assemble((split(value) or (None,))[0], new)
