"""Checks, errors, output, and calls to code that the compiler cannot see into.

A check's `native` names the operation of the same step that raises the error by itself in
plain NumPy, so that source for reading can leave the check out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from s2sad.ir import builder as b
from s2sad.ir import templates
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Op, Value, Var, constant
from s2sad.ir.primitive import PRIMITIVES, Primitive, Tangents
from s2sad.ir.shapes import Shape
from s2sad.ir.types import BOOL, INT, OBJECT, Type
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import multiply

_FEW = 12  # a check of a fixed index below this covers the smaller ones
OUT_OF_BOUNDS = templates.error(IndexError, "index {} is out of bounds for an axis with size {}")


class Effect(Primitive):
    effect = True


class _Checks(Effect):
    family, can_fail = Family.CHECK, True


class _Check(_Checks):
    """Raises the template `error`, whose holes are the operands, unless the first is true."""

    def is_redundant(self, op: Op) -> bool:
        return bool(constant(op.args[0]))


class _CheckIndex(_Checks):
    """Raises IndexError unless the index, or each in an array of them, is within the length."""

    def is_redundant(self, op: Op) -> bool:
        index, length = op.args
        if index.type != INT or index.bounds[0] < -length.bounds[0]:
            return False
        if index.bounds[0] >= 0 and index.bounds[1] < _FEW:
            later = (Const(k).key for k in range(int(index.bounds[1]) + 1, _FEW))
            attrs = tuple(op.attrs.items())
            keys = ((self, (k, length.key), attrs) for k in later)
            if any(b.cursor.scope.lookup(key) is not None for key in keys):
                return True
        return index.bounds[1] < length.bounds[0] or b.is_surely_less(index, length)


class _Overflows(Primitive):
    """Whether the integer operation `of` would leave 64 bits."""

    cheap, total, gives = True, True, (BOOL,)

    def operation(self, op: Op) -> Elementwise:
        return cast(Elementwise, PRIMITIVES[op.attrs["of"]])

    def fold(self, op: Op) -> Value | None:
        known = self.operation(op).on_bounds
        if known is None:
            return None
        if constant(op.args[1]) == (self.operation(op) is multiply):
            return Const(False)
        low, high = known(*(arg.bounds for arg in op.args))
        return Const(False) if low >= -(2**63) and high < 2**63 else None


class _Opaque(Effect):
    """Evaluates the template `call`. It may read and write any array that it is given."""

    gives = (OBJECT,)

    def written(self, op: Op) -> list[Value]:
        return [arg for arg in op.args if arg.type.in_memory]


class _Expect(Effect):
    """The numbers and arrays in an object, which is checked to have the structure `form`."""

    hands_on = True

    def infer(self, op: Op) -> Sequence[Type]:
        types: Sequence[Type] = op.attrs["types"]
        return types

    def shapes(self, op: Op) -> Sequence[Sequence[Any]]:
        known = op.attrs.get("shapes", ())
        return [
            shape or [None] * var.type.rank for var, shape in zip(op.results, known, strict=False)
        ]


@dataclass(frozen=True, eq=False)
class HostStep:
    """What the interpreter does for a `call_host`, in terms of the program on arrays."""

    position: int  # of its function, among the objects that a run holds
    first: Op
    last: Op  # the `expect` of an `opaque`; or else `first` again
    given: list[Var]


class _CallHost(_Expect):
    """Compiled code's form of the step `of`. Its first operand is the list of what a run holds."""

    def written(self, op: Op) -> list[Value]:
        is_opaque = op.attrs["of"].first.prim is opaque
        return [arg for arg in op.args if arg.type.in_memory and is_opaque]


class Marker(Primitive):
    """A copy of its first operand, which tells a derivative something."""

    family = Family.MARKER

    def infer(self, op: Op) -> Sequence[Type]:
        return [op.args[0].type.with_layout("C")]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [op.args[0].shape]

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0,)

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        return tangents


check, check_index = _Check("check"), _CheckIndex("check_index")
checks = _Checks("checks")  # all of the checks `parts`, with their operands one after another
fail = Effect("raise", can_fail=True)  # the template `error`
show = Effect("print", host_only=True)  # evaluates the template `call`
call_host = _CallHost("call_host")
overflows, opaque, expect = _Overflows("overflows"), _Opaque("opaque"), _Expect("expect")
# Raises MemoryError for the loop at its location if too much is saved: on the tapes that it is
# given, or else on all tapes with the given number of bytes more.
limit_memory = Effect("limit_memory", can_fail=True)
poll = Effect("poll")  # takes a watcher and an amount of work: see `lowering.interrupts`
turn = Effect("turn", family=Family.MARKER)  # between the sweeps of a derivative that will be cut
# Raises `refusal` if it is differentiated, and otherwise does nothing.
keep_constant = Effect("keep_constant", family=Family.MARKER)
# (copy, source): NumPy would have given a view of the source's `part`; see `optimize.copied_views`.
copied_view = Effect("copied_view")
# A constant to every derivative, or to those named in `only`.
stop_gradient = Marker("stop_gradient")


def require(
    condition: Any, kind: type[Exception], message: str, *values: Any, native: str | None = None
) -> None:
    """Check `condition`; each `{}` of the message shows the next of `values`."""
    check(condition, *values, error=templates.error(kind, message, 1), native=native)
