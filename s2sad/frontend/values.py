"""What an expression can evaluate to while it is being lowered.

Besides the classes here: IR variables, tuples and slices of any of these, and plain Python
objects that are known now and cannot change (numbers, strings, library functions, classes).
"""

from __future__ import annotations

import enum
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.errors import Location
from s2sad.frontend.source import FunctionSource
from s2sad.ir.builder import as_value
from s2sad.ir.nodes import Const, Value, Var, next_serial
from s2sad.markers import Request

NUMBERS = (bool, int, float, complex, np.number, np.bool_)


class Missing(enum.Enum):
    UNDEFINED = "a variable that has not been assigned"
    NEVER = "a value on a path that cannot read it"


UNDEFINED, NEVER = Missing.UNDEFINED, Missing.NEVER


@dataclass(frozen=True)
class Poison:
    """A value that could not be represented. It is refused only if it is used."""

    reason: str
    hint: str | None = None


# The contents of a list from outside that is only added to; see `histories`.
UNREAD = Poison("a list from outside is both added to and read here", "read a copy of it instead")


@dataclass(eq=False)
class Origin:
    """How to fetch something from outside again at each call: `code`, with `{}` for the parent."""

    key: tuple[Any, ...]  # the same on every attempt at lowering
    code: str
    name: str
    parent: Origin | None = None
    step: tuple[str, Any] | None = None  # from the parent, if generated source can take it too
    is_argument: bool = False


@dataclass(eq=False)
class External:
    """One of the user's own functions, modules or objects, read attribute by attribute."""

    target: Any
    origin: Origin


@dataclass(eq=False)
class Ref:
    """The identity of a list, dict or object. Its contents are in the store, under this key."""

    cls: type
    site: Hashable = None
    origin: Origin | None = None
    is_copy: bool = False  # it stands for an object that has other names too, so must not change
    serial: int = field(default_factory=next_serial)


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


@dataclass(frozen=True, eq=False)
class Choice:
    """One of several values of different kinds; `selector` holds the key of the one that it is."""

    selector: Value
    options: dict[int, Any]


@dataclass(frozen=True, eq=False)
class Compound:
    """Immutable, and made of other values: its fields."""


@dataclass(frozen=True, eq=False)
class Closure(Compound):
    node: Any
    scope: Scope
    defaults: tuple[Any, ...]
    keyword_defaults: tuple[tuple[str, Any], ...]


@dataclass(frozen=True, eq=False)
class Partial(Compound):
    """Also a bound method."""

    function: Any
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True, eq=False)
class Default(Compound):
    """On its way to the function whose default it is. It is state, so no derivative copies it."""

    value: Any


@dataclass(frozen=True, eq=False)
class Deferred(Compound):
    """A call that is made only if its result is shown or raised: a message or an exception."""

    function: Any
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True, eq=False)
class Formatted(Compound):
    """An f-string. A part is text, or (value, conversion, spec)."""

    parts: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Range(Compound):
    start: Any
    stop: Any
    step: Any
    mark: str | None = None  # for the loop over it


@dataclass(frozen=True, eq=False)
class Iterator(Compound):
    """`kind` is such as zip, map or "generator". `used` records that it is spent."""

    kind: Any
    parts: tuple[Any, ...]
    used: Ref


@dataclass(frozen=True, eq=False)
class View(Compound):
    """A dict's "keys", "values" or "items", which follow its changes."""

    source: Ref
    kind: str


@dataclass(frozen=True)
class Factory:
    """The `site` of a defaultdict: what makes its missing values."""

    function: Any


@dataclass(frozen=True, eq=False)
class GrowingList(Compound):
    """A list whose length only the run knows. The form of its entries is on record for `site`."""

    records: Var
    site: Site


@dataclass(frozen=True, eq=False)
class Listed(Compound):
    """A long list or tuple of numbers from outside, held as an array that cannot be changed."""

    array: Var
    cls: type
    row: type | None = None  # set if it holds lists or tuples of numbers instead


@dataclass(frozen=True, eq=False)
class Table(Compound):
    """An object with `__array__` from outside, or with `values`, what pandas makes of one."""

    source: External
    values: Var | None = None
    axes: tuple[Any, ...] = ()  # see `labels.Axis`

    @property
    def kind(self) -> Hashable:
        """Tables of one kind differ only in their numbers."""
        return self.source, self.values is None, tuple(x and (x[0], len(x)) for x in self.axes)


@dataclass(frozen=True, eq=False)
class Derived(Compound):
    function: Any
    request: Request


@dataclass(frozen=True, eq=False)
class WithRule(Compound):
    function: Any
    rule: Any
    kind: str


@dataclass(frozen=True)
class Site:
    """A place in the source, with the calls and unrolled trips that led to it."""

    path: tuple[Any, ...]
    loc: Location | None = field(compare=False)


def is_number(value: Any) -> bool:
    return isinstance(value, NUMBERS) or (isinstance(value, Value) and value.type.is_scalar)


def is_integer(value: Any) -> bool:
    return is_number(value) and as_value(value).type.kind in "iu"


def is_array(value: Any) -> bool:
    return isinstance(value, Var) and value.type.is_array


def is_numeric(value: Any) -> bool:
    return is_number(value) or is_array(value)


def is_object(value: Any) -> bool:
    """Whether `value` is something of which only the run knows anything."""
    return isinstance(value, Var) and value.type.is_object


def is_static(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_static, value))
    if isinstance(value, slice):
        return is_static((value.start, value.stop, value.step))
    return not isinstance(value, Var | Ref | External | Choice | Compound | Poison | Missing)


def known(value: Any) -> Any:
    """An IR value as the front end has it: a constant is the plain Python value."""
    return value.value if isinstance(value, Const) else value


def same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    comparable = isinstance(first, (*NUMBERS, str, bytes, np.dtype, Site, Request, Poison))
    if not comparable or type(first) is not type(second):
        return False
    return repr(first) == repr(second) if isinstance(first, NUMBERS) else bool(first == second)
