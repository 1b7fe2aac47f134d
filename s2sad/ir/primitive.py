"""What every kind of operation states about itself: types, effects, folds and derivative."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from s2sad.ir.families import Family
from s2sad.ir.nodes import UNBOUNDED, Bounds, Extent, Op, Value
from s2sad.ir.shapes import Shape
from s2sad.ir.types import Type

PRIMITIVES: dict[str, Primitive] = {}

Tangents = Sequence[Value | None]

_CONTROL = (Family.IF, Family.FOR, Family.WHILE, Family.CALL)


class Adjoint(Protocol):
    """The reverse sweep, as a derivative rule sees it."""

    def wants(self, value: Value) -> bool:
        """Whether `value` has a cotangent to receive."""

    def primal(self, value: Value) -> Value:
        """An operand or result of the operation, with the contents it had then."""

    def add(self, value: Value, cotangent: Value, like: Value | None = None) -> None:
        """Add to the cotangent of `value`. One shaped `like` a larger array is summed down."""

    def shadow(self, array: Value) -> Value:
        """The memory that holds the cotangent of `array`."""

    def needs_care(self, op: Op) -> bool:
        """Whether a zero may meet an infinity or a NaN in this operation's chain rule."""


class Primitive:
    """Operations never raise: the front end emits the checks they depend on beside them.

    A derivative comes from one rule. An operation that is `linear` in the operands that it
    lists as `differentiable` gives its `transpose`. Any other gives `tangent`, which the reverse
    sweep transposes in turn.
    """

    family = Family.OTHER
    gives: Sequence[Type] = ()  # the types of its results, where these are always the same
    effect = False  # must run, in order, even if nothing uses its results
    can_fail = False  # that effect is to raise, perhaps
    needs_gil = False  # compiled code calls Python for it, which only the caller's thread may do
    writes = False  # changes the memory of its first operand
    accesses_entry = False  # reads or writes one entry of its first operand; the indexes come last
    hands_on = False  # a result may be memory from elsewhere: a block, a callee, a list, a library
    takes_lengths = False  # its last operands are the lengths of its result
    views = False  # `is_view` holds whatever the operands are
    cheap = False  # so does `is_cheap`
    total = False  # so does `can_speculate`
    per_entry = False  # each entry of its result can be computed by itself
    host_only = False  # on a GPU, once it is lowered, no kernel can run it
    linear = False
    selects = False  # may leave some of its operands' entries out of the result
    signs: tuple[int, ...] = ()  # of the operands of a sum

    def __init__(self, name: str, **traits: Any) -> None:
        """`traits` replace the attributes of the class, for this primitive."""
        assert name not in PRIMITIVES and all(hasattr(self, trait) for trait in traits), name
        self.name, PRIMITIVES[name] = name, self
        vars(self).update(traits)
        self.has_transpose = type(self).transpose is not Primitive.transpose
        self.control = tuple(self.family is family for family in _CONTROL)
        # The world can tell that it has run: it prints, draws, or calls outside code.
        self.acts = self.effect and not self.can_fail and self.family is not Family.MARKER

    def __call__(self, *args: Any, **attrs: Any) -> Value:
        return Value.apply(self.name, *args, **attrs)

    def __repr__(self) -> str:
        return self.name

    def infer(self, op: Op) -> Sequence[Type]:
        return self.gives

    def shapes(self, op: Op) -> Sequence[Sequence[Any] | Shape]:
        """The extents of each result; None for one that only the run will tell."""
        return ()

    def bounds(self, op: Op) -> Bounds:
        return UNBOUNDED

    def extent(self, op: Op) -> Extent | None:
        """The result, an integer, in terms of other lengths, if it can be put so."""
        return None

    def weights(self, op: Op) -> Sequence[Any]:
        """A constant factor for each operand, if the result is their weighted sum; else none."""
        return self.signs

    def is_relabelling(self, op: Op) -> bool:
        """Whether it only converts between one of Python's numbers and NumPy's equal of it."""
        return False

    def fold(self, op: Op) -> Value | None:
        """A simpler way to the same result. It may emit, but must not read memory later."""
        return None

    def is_redundant(self, op: Op) -> bool:
        """Whether an operation without results has nothing to do."""
        return False

    def is_cheap(self, op: Op) -> bool:
        """Whether the result is better recomputed than saved."""
        return self.cheap or self.is_view(op)

    def can_speculate(self, op: Op) -> bool:
        """Whether it is harmless on a path where the checks that guard it have not run."""
        return self.total

    def is_singular(self, op: Op) -> bool:
        """Whether the slope may be infinite where the value is not."""
        return False

    def is_steep(self, op: Op) -> bool:
        """Whether the slope may be infinite, if only by overflow."""
        return self.is_singular(op)

    def is_view(self, op: Op) -> bool:
        """Whether the result is a window on the first operand, each entry seen at most once."""
        return self.views

    def may_alias(self, op: Op) -> bool:
        """Whether the result may share memory with the first operand without being a view."""
        return False

    def allocates(self, op: Op) -> bool:
        """Whether the arrays among its results are sure to be new memory."""
        return not (self.hands_on or self.is_view(op) or self.may_alias(op))

    def written(self, op: Op) -> list[Value]:
        """The operands whose contents may change."""
        return op.args[: self.writes]

    def record(self, op: Op) -> list[Value]:
        """The fields that it stores in a list, or fetches from one."""
        return []

    def reads(self, op: Op) -> list[Value]:
        """The operands whose contents matter, not just their place and shape."""
        if self.is_view(op):
            return []
        return [arg for arg in op.args[self.writes :] if arg.type.in_memory]

    def differentiable(self, op: Op) -> Sequence[int]:
        """Positions of the operands that a derivative flows through."""
        return ()

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        """The tangent of each result, given each operand's; None stands for zero."""
        raise NotImplementedError(self.name)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        """Hand the result's cotangent to the operands. A write gets its target's shadow."""
        raise NotImplementedError(self.name)


IF, FOR, WHILE, CALL = (
    Primitive(family.name.lower(), family=family, hands_on=True) for family in _CONTROL
)
