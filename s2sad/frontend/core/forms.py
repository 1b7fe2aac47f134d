"""The structure of a value, for carrying it out of a branch, round a loop or through a call.

A form says what is fixed and which IR values make up the rest. `joins` finds them, and merges
them where paths meet.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from s2sad.frontend.core import values as v
from s2sad.frontend.core.number_types import Options
from s2sad.ir.nodes import Var
from s2sad.ir.types import Type

UNSTABLE = v.Poison(
    "this value changes its structure from one path or iteration to the next",
    "keep a tuple's length and a dict's keys fixed, or collect values in a list or an array",
)


@dataclass(frozen=True, eq=False)
class Fixed:
    value: v.PyValue
    # For an object that has no other name: the form to use if it meets a different object.
    contents: Form | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and v.same(self.value, other.value)

    def __hash__(self) -> int:
        return 0


@dataclass(frozen=True)
class Leaf:
    type: Type
    options: Options = ()  # of a mixed number, whose carrier has the `type`; or one constant


@dataclass(frozen=True)
class Branching:
    """A container. `tag` and the parts are all it takes to assemble one."""

    tag: Hashable
    parts: tuple[Form, ...]


@dataclass(frozen=True)
class Boxed:
    """A mutable object, carried by its contents."""

    kind: type[v.Ref]
    cls: type
    contents: Form
    is_copy: bool
    site: Hashable = field(compare=False)


@dataclass(frozen=True)
class Union:
    """Values of unrelated kinds, which a selector tells apart at run time."""

    options: tuple[Form, ...]


Form = Fixed | Leaf | Branching | Boxed | Union
NOTHING, UNSETTLED = Fixed(v.NEVER), Fixed(UNSTABLE)


def subforms(form: Form) -> Iterator[Form]:
    """`form` and all within it, in the order of their leaves."""
    yield form
    match form:
        case Branching(_, parts) | Union(parts):
            for part in parts:
                yield from subforms(part)
        case Boxed(contents=inner):
            yield from subforms(inner)


def fixed_values(form: Form) -> Iterator[v.PyValue]:
    return (part.value for part in subforms(form) if isinstance(part, Fixed))


def is_portable(form: Form) -> bool:
    """Whether `form` means the same on another attempt at lowering."""
    return not any(isinstance(x, Var | v.Ref | v.Scope | v.External) for x in fixed_values(form))


def is_settled(form: Form) -> bool:
    """Whether it is portable, and all of it has a structure."""
    return is_portable(form) and UNSETTLED not in subforms(form)
