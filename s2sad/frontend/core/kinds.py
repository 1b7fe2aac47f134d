"""The protocol of values: one class for each kind, which answers for itself.

Syntax never asks what a value is. It puts its question through `operations`, `attributes` or
`iteration`, which have split any Choice into its cases by then. As in Python's own data model, an
answer of NotImplemented leaves the matter to the other operand, or to a general method.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail, refuse
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value, Var
from s2sad.ir.templates import Literal, Template

if TYPE_CHECKING:
    from s2sad.frontend.core.exporting import Exporter

Args = Sequence[PyValue]
Keywords = dict[str, PyValue]
Body = Callable[[PyValue], None]  # lowers one iteration of a loop, given its item
Lazy = Callable[[], PyValue]

ASK_THE_HOST = object()  # for an attribute that the class has, but that only it can work out


class Unwanted(list[PyValue]):
    """The arguments of a call whose result is not used, and so need not be typed."""


@dataclass
class Indexable:
    """The items of a value, by position."""

    length: PyValue
    item: Callable[[PyValue], PyValue]
    # If the items differ in kind, so that the loop must unroll: at most how many there are.
    fixed: int | None = None
    snapshots: PyValue = None  # how many a checkpointed loop over this may keep
    finish: Callable[[], None] | None = None  # what happens when an item past the last is asked for
    mark: str | None = None  # of a loop over this

    @staticmethod
    def of(members: tuple[PyValue, ...]) -> Indexable:
        return Indexable(len(members), members.__getitem__, len(members))

    def end(self) -> None:
        if self.finish:
            self.finish()

    def first(self, count: int) -> list[PyValue]:
        """All the items, of which there are `count`."""
        found = [self.item(k) for k in range(count)]
        self.end()
        return found


class Kind(v.Symbolic):
    is_sequence = False  # a tuple or a list
    is_text = False
    is_foreign = False  # its operations are another library's to define
    holds_items = False  # storing the item that it already has changes nothing
    always_unrolls = False  # a loop over it does

    @property
    def value(self) -> PyValue:
        return self

    def python_type(self) -> type:
        raise NotImplementedError

    def _fail(self, message: str) -> NoReturn:
        fail(TypeError(message.format(self.python_type().__name__)))

    # Calls.

    def call(self, cx: Context, args: Args, keywords: Keywords) -> PyValue:
        self._fail("'{}' object is not callable")

    def parameter_names(self, cx: Context) -> list[str]:
        """Those that can be given by position, as far as they are known."""
        return []

    def override_call(
        self, cx: Context, original: Any, overlay: Any, args: Args, keywords: Keywords
    ) -> PyValue:
        """As an argument of a library's function. Compare `__array_function__`."""
        return NotImplemented

    # Attributes.

    def overlaid_types(self, name: str) -> Sequence[type] | None:
        """Under which to find an overlay of this member. None leaves it all to `attribute`."""
        return self.python_type().__mro__[:-1]

    def attribute(self, cx: Context, name: str) -> PyValue:
        """UNDEFINED if it has none."""
        if not v.is_static(self.value):
            return ASK_THE_HOST if hasattr(self.python_type(), name) else v.UNDEFINED
        found = getattr(self.value, name, v.UNDEFINED)
        return found if found is v.UNDEFINED else cx.adopt(found)

    def method(self, cx: Context, name: str) -> PyValue:
        """An attribute that is about to be called."""
        return NotImplemented

    def special(self, cx: Context, name: str) -> PyValue:
        """The bound method `name`, if its class is lowered and has one; else None."""
        return None

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        """With `plainly`, as `object.__setattr__` does."""
        refuse(f"setting an attribute of a {self.python_type().__name__} is not supported")

    def delete_attribute(self, cx: Context, name: str) -> None:
        refuse(f"deleting an attribute of a {self.python_type().__name__} is not supported")

    def has_setter(self, name: str) -> bool:
        return False

    # Items.

    def item(self, cx: Context, index: PyValue) -> PyValue:
        self._fail("'{}' object is not subscriptable")

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        self._fail("'{}' object does not support item assignment")

    def update_item(self, cx: Context, index: PyValue, name: str, operand: Lazy) -> PyValue:
        """`self[index] += operand()` or the like, if it has a better way than to get and set."""
        return NotImplemented

    def length(self, cx: Context) -> PyValue:
        if v.is_static(self.value):
            return computed(len, self.value)
        self._fail("object of type '{}' has no len()")

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        return NotImplemented

    def mapping(self, cx: Context) -> dict[Any, PyValue]:
        """For `**`."""
        self._fail("'{}' object is not a mapping")

    # Operators, by their names in `operator`.

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        """Asked before the other operand has a say. Compare `__array_priority__`."""
        return NotImplemented

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        return NotImplemented

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        return NotImplemented

    def unary(self, cx: Context, name: str) -> PyValue:
        fail(TypeError(f"bad operand type for {name}"))

    def truth(self, cx: Context) -> PyValue:
        if v.is_static(self.value):
            return computed(bool, self.value)
        has_length = hasattr(self.python_type(), "__len__")
        return v.known(b.as_value(self.length(cx)) > 0) if has_length else True

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        return NotImplemented

    # Iteration.

    def opened(self, cx: Context) -> PyValue:
        """What its `__iter__` gives, if that is lowered."""
        return self.value

    def indexable(self, cx: Context) -> Indexable:
        if hasattr(self.python_type(), "__iter__"):
            self._refuse_loop()
        self._fail("'{}' object is not iterable")

    def _refuse_loop(self) -> NoReturn:
        refuse(
            "this can only be looped over by the Python interpreter",
            "convert it with np.asarray first",
        )

    def watched(self, cx: Context) -> Indexable:
        """`indexable`, where other code runs between one item and the next."""
        return self.indexable(cx)

    def with_fixed_length(self, cx: Context) -> PyValue:
        """The same items, in something whose length may be known now."""
        return self.value

    def loop_range(self) -> tuple[tuple[Value, Value, int], str | None] | None:
        """If its items are a loop's own index: the limits of that loop, and its mark."""
        return None

    def after_loop(self, cx: Context, source: Indexable, ops: list[Op]) -> None:
        """`ops` have looped over `source` without watching it."""

    def drive(self, cx: Context, body: Body, small_unrolls: bool) -> bool:
        """Lower `body` inside a loop of its own, if it cannot be counted through."""
        return False

    def for_each(self, cx: Context, visit: Callable[[Lazy], None]) -> bool:
        """The same, for a consumer that never leaves the loop."""
        return False

    def may_be_endless(self, cx: Context) -> bool:
        """Whether it may rely on its consumer to stop it, so far as its parts and text show."""
        return False

    def manage(self, cx: Context, body: Body) -> bool:
        """Lower `body` as that of a `with`, if there is a better way than by its two methods."""
        return False

    # Conversions.

    def is_array_like(self) -> bool:
        return self.is_sequence or hasattr(self.python_type(), "__array__")

    def as_array(self, cx: Context, by_choice: bool = False) -> PyValue:
        """Without any labels that it has. `by_choice`: the user has asked to drop them."""
        return self.value

    def as_key(self, cx: Context, role: str) -> Any:
        """The real object that it hashes and compares as. `role` names it in a refusal."""
        refuse(f"{role} must be a number, a string or a tuple of them")

    def as_plain(self, cx: Context) -> Any:
        """A real object equal to it, or NEVER if only the run knows it."""
        return self.value if v.is_static(self.value) else v.NEVER

    def as_result(self, cx: Context) -> PyValue:
        """In a form that can leave a function which is differentiated."""
        return self.value

    def snapshot(self, cx: Context) -> PyValue:
        """As it is now, for showing later."""
        return self.value

    def export(self, exporter: Exporter) -> Template:
        """How generated code makes the real object."""
        value = self.value
        return exporter.variable(value) if isinstance(value, Var) else Literal(value)


class Wrapper(Kind):
    """Answers for a value that is held as it is: an IR variable, a tuple or a constant."""

    def __init__(self, value: PyValue) -> None:
        self._value = value

    @property
    def value(self) -> PyValue:
        return self._value

    def python_type(self) -> type:
        return type(self._value)


@dataclass(frozen=True, eq=False)
class ArrayBacked(v.Compound, Kind):
    """A value whose numbers are all in one array, which takes its place as a leaf of a tree."""

    array: PyValue

    def matching(self, cx: Context, other: PyValue) -> PyValue:
        """The leaf of another tree that stands in this place, as an array."""
        raise NotImplementedError


def is_sequence(value: PyValue) -> bool:
    return isinstance(value, tuple) or (isinstance(value, Kind) and value.is_sequence)


def is_text(value: PyValue) -> bool:
    return isinstance(value, str) or (isinstance(value, Kind) and value.is_text)


def is_foreign(value: PyValue) -> bool:
    return v.is_host_object(value) or (isinstance(value, Kind) and value.is_foreign)
