"""Marks where a run may land exactly on a point that could hide a slope, and counts the entries.

A branch that only such a point takes is first given the chance to be the general one.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from s2sad.autodiff.exact_points.general_branch import Guard
from s2sad.autodiff.exact_points.rehearsal import sum_of_all
from s2sad.autodiff.exact_points.survey import (
    COPIES,
    EQUALITIES,
    EXTREMES,
    MAGNITUDES,
    ORDERINGS,
    REARRANGEMENTS,
    SIGNS,
    Survey,
    is_linear_in,
    is_square,
    linear_form,
    maker,
    switch_of,
    upstream,
)
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, constant
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import BOOL, FLOAT
from s2sad.primitives import reductions
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.exact_points import tie
from s2sad.primitives.functions import absolute, where


class _Exception(NamedTuple):
    """A condition that has the value `truth` only if one of `comparisons` finds an equality."""

    truth: bool
    comparisons: tuple[Op, ...]


def _is_size(survey: Survey, value: Value) -> bool:
    """Whether `value` is never negative, so that `value > 0` means `value != 0`."""
    op = maker(value)
    while op is not None and op.name in (*REARRANGEMENTS, *COPIES, "with_slope_of"):
        op = maker(op.args[0])
    if op is not None and op.name in ("sqrt", "hypot", *MAGNITUDES):
        return True
    return survey.activity.is_varied(value) and survey.is_flat_at_zero(value, exactly=True)


def _truth_at_equality(survey: Survey, op: Op) -> bool | None:
    """What `op` gives where its operands are equal, if it gives the opposite all around there."""
    if op.name not in (*EQUALITIES, *ORDERINGS) or not any(map(survey.may_vary, op.args)):
        return None
    if any(constant(arg) in (math.inf, -math.inf) for arg in op.args):
        return None
    if op.name in EQUALITIES:
        origins = (
            x for arg in op.args for x in upstream(arg, lambda op: op.name in REARRANGEMENTS)
        )
        finds_extreme = any((made := maker(x)) and made.name in ("max", "min") for x in origins)
        return None if finds_extreme or op.args[0] is op.args[1] else op.name == "equal"
    size, zero = op.args if op.name in ("greater", "less_equal") else op.args[::-1]
    is_test = constant(zero) == 0 and _is_size(survey, size)
    return op.name.endswith("_equal") if is_test else None


class _Marker(Rewriter):
    def __init__(self, survey: Survey) -> None:
        super().__init__()
        self.survey = survey
        found = ((op, _truth_at_equality(survey, op)) for op in survey.ops)
        self.tests = {op: x for op, x in found if x is not None and survey.decides(op.result)}
        self.exception = functools.cache(self._exception)
        self.orders = _suspects(survey)
        self.orders.update({op: 1 for op in self.tests if self._escapes(op.result)})

    def _exception(self, condition: Value) -> _Exception | None:
        if (op := maker(condition)) is None or self.survey.memory.is_written(condition):
            return None
        if op in self.tests:
            return _Exception(self.tests[op], (op,))
        is_count = op.name in (*EQUALITIES, "greater") and constant(op.args[1]) == 0  # any, all
        if op.name in ("logical_not", "cast", "sum") or is_count:
            inner = self.exception(op.args[0]) if op.args[0].type.kind in "bi" else None
            is_negated = op.name in ("logical_not", "equal")
            return inner and inner._replace(truth=inner.truth != is_negated)
        if op.name in ("logical_and", "logical_or"):
            return _combined(list(map(self.exception, op.args)), op.name == "logical_and")
        if op.name == "if" and condition.type.kind == "b" and len(op.results) == 1:
            first, second = (side.results[0] for side in op.blocks)
            for fixed, other, is_and in ((second, first, True), (first, second, False)):
                if constant(fixed) is not None and bool(constant(fixed)) != is_and:
                    return _combined([self.exception(op.args[0]), self.exception(other)], is_and)
        return None

    def _escapes(self, condition: Value) -> bool:
        """Whether `condition` decides anything but the branches and selections that are marked."""
        for user in self.survey.users[condition]:
            if not isinstance(user, Op):
                owner = self.survey.owners.get(user)
                onward = owner.results if owner and owner.name == "if" else None
            elif user.name == "check" or self._guard_of(user):
                continue
            else:
                onward = user.results if user.results else None if user.name != "if" else []
            if onward is None or not all(
                not self._escapes(x) if self.exception(x) else not self.survey.decides(x)
                for x in onward
            ):
                return True
        return False

    def _guard_of(self, op: Op) -> _Exception | None:
        if op.name not in ("if", "where") or not self.survey.acts(op):
            return None
        is_logic = len(op.results) == 1 and self.exception(op.result)
        return None if is_logic else self.exception(op.args[0])

    def rewrite(self, op: Op) -> Sequence[Value]:
        if exception := self._guard_of(op):
            return self._guarded(op, exception)
        if op in self.orders:
            operands = op.args if op.name in ("hypot", *EQUALITIES, *ORDERINGS) else _compared(op)
            _mark(_is_tied(op, self.get_all(op.args)), self.get_all(operands), self.orders[op])
        return super().rewrite(op)

    def _guarded(self, op: Op, exception: _Exception) -> Sequence[Value]:
        compared = [x for test in exception.comparisons for x in test.args]
        condition = self.get(op.args[0])
        is_special = condition if exception.truth else ~condition
        sides = op.blocks or [_expression(self.survey, x, compared) for x in op.args[1:]]
        special, general = sides[:: 1 if exception.truth else -1]
        guard = Guard(self.survey, special, general, compared, self.survey.hidden_in(op.args[0]))
        witnesses = self.get_all(x for value in compared for x in _in_reach(value, op, self.survey))
        if not (guard.tied and self.survey.activity.is_active_op(op) and guard.can_be_tried()):
            _mark(is_special, witnesses, 1)
            return super().rewrite(op)
        if op.name == "where":
            is_special = is_special & ~guard.agreement(self)
            _mark(is_special, witnesses, 1)
            return [where(is_special, *self.get_all([*special.results, *general.results]))]
        return self._branch(op, guard, is_special, witnesses)

    def _branch(
        self, op: Op, guard: Guard, is_special: Value, witnesses: list[Value]
    ) -> list[Value]:
        kept = guard.undifferentiated(op.results)

        def tried() -> list[Value]:
            stays, is_in_doubt, numbers = guard.verdict(self, kept)
            if not guard.only_skips():
                _mark(is_in_doubt, witnesses, 1)
            return [b.convert(stays, BOOL), *numbers]

        def untried() -> list[Value]:
            return [Const(False), *(b.placeholder(op.results[k].type) for k in kept)]

        stays, *numbers = b.branch(is_special, tried, untried)
        special, general = (
            functools.partial(self.inline, x) for x in (guard.special, guard.general)
        )
        results = b.branch(b.named(stays, "is_special"), special, general)
        for k, number in zip(kept, numbers, strict=True):
            results[k] = b.convert(where(is_special, number, results[k]), op.results[k].type)
        return results


def _in_reach(value: Value, guard: Op, survey: Survey) -> list[Value]:
    """`value`, or what it comes from if it is computed inside an `and` or an `or`."""
    hidden = survey.hidden_in(guard.args[0])
    return [
        x for x in upstream(value, lambda op: not hidden.isdisjoint(op.results)) if x not in hidden
    ]


def _combined(parts: list[_Exception | None], needs_all: bool) -> _Exception | None:
    """Of `and`, or of `or`: one rare part may settle it, or else all must be rare the other way."""
    decisive = [part for part in parts if part and part.truth == needs_all]
    if decisive:
        return decisive[0]
    if all(parts):
        return _Exception(not needs_all, tuple(op for x in parts if x for op in x.comparisons))
    return None


def _expression(survey: Survey, value: Value, compared: list[Value]) -> Block:
    """The element-wise operations that compute one side of a `where`."""

    def belongs(op: Op) -> bool:
        is_plain = isinstance(op.prim, Elementwise) and op.is_pure
        return is_plain and op.result not in compared and survey.activity.is_varied(op.result)

    ops = (op for op in map(maker, upstream(value, belongs)) if op is not None and belongs(op))
    return Block([], sorted(ops, key=lambda op: op.result.serial), [value])


def _compared(op: Op) -> list[Value]:
    return list(switch_of(op)) if op.name in (*EXTREMES, *SIGNS) else op.args[:1]


def _is_tied(op: Op, args: list[Value]) -> Value:
    if op.name == "max":  # with the smallest
        return op.prim(*args, **op.attrs).eq(reductions.smallest(*args, **op.attrs))
    if op.name == "hypot":
        return args[0].eq(0) & args[1].eq(0)
    if op.name.startswith("arc"):
        return absolute(args[0]).eq(1)
    if op.name in (*EQUALITIES, *ORDERINGS, *EXTREMES, *SIGNS):
        return Value.eq(*switch_of(Op(op.prim, args)))
    return args[0].eq(0)


def _mark(is_tied: Value, compared: list[Value], order: int) -> None:
    witnesses = [sum_of_all(x) for x in compared if x.type.is_inexact]
    tie(sum_of_all(is_tied), sum(witnesses, b.convert(Const(0.0), FLOAT)), order=order)


def _suspects(survey: Survey) -> dict[Op, int]:
    """The roots and kinks that may hide a slope, with the lowest order of derivative that shows."""
    orders: dict[Op, int] = {}
    for op in survey.roots:
        uses = survey.downstream(op)
        is_even = any(_may_be_even(user, count) for user, count in uses)
        if not survey.is_positive(op.args[0]) or op.name.startswith("arc"):
            orders[op] = 1 if is_even and not survey.has_flat_radicand(op) else 2
    for group in survey.kinks:
        first = next((op for op in group if op.name not in ORDERINGS), group[0])
        if len(set(map(_side_of_tie, group))) > 1 or _may_touch_zero(survey, first):
            orders[first] = 1
        elif first.name not in ORDERINGS and (len(group) > 1 or _may_cancel(survey, first)):
            orders[first] = 2
    smallest = {op.args[0] for op in survey.ops if op.name == "min"}
    for op in survey.ops:
        if op.name == "max" and op.args[0] in smallest and survey.activity.is_useful(op.result):
            orders[op] = 2
    return {op: order for op, order in orders.items() if order == 1 or survey.is_nested}


def _may_touch_zero(survey: Survey, op: Op) -> bool:
    """Whether `op` is like `x**2 + offset > 0`, which is a test for equality if the offset is 0."""
    if op.name not in ORDERINGS or _truth_at_equality(survey, op) is not None:
        return False
    size, zero = op.args if op.name in ("greater", "less_equal") else op.args[::-1]
    return constant(zero) == 0 and survey.activity.is_varied(size) and survey.is_flat_at_zero(size)


def _side_of_tie(op: Op) -> str:
    if op.name not in ORDERINGS:
        return "neither" if op.name in SIGNS else "both"
    holds_above = linear_form(*op.args)[1] == op.name.startswith("greater")
    return "above" if holds_above == op.name.endswith("equal") else "below"


def _may_be_even(op: Op, operands: int) -> bool:
    """Whether `op` may leave no odd power of a root that reaches it by that many operands."""
    return (
        (operands > 1 and not op.prim.writes)
        or is_square(op)
        or op.name in ("cos", "cosh", "i0", "j0")
    )


def _may_cancel(survey: Survey, kink: Op) -> bool:
    if any(map(survey.is_curved, switch_of(kink))):
        return True
    return kink.name in MAGNITUDES and any(
        user.prim.writes or not is_linear_in(user, list(range(count)))
        for user, count in survey.downstream(kink)
    )


def mark_ties(survey: Survey) -> Function:
    marker = _Marker(survey)
    return marker.run(survey.program) if marker.tests or marker.orders else survey.program


def pass_on(program: Function, derivation: Derivation) -> bool:
    """Leave the marks to an outer derivative, for which all count. Says if any were removed."""
    marks = {op for op in program.all_ops() if op.prim is tie}
    for op in marks:
        op.attrs = {"order": 1}
    if derivation.is_nested or not marks:
        return False
    for block in program.all_blocks():
        block.ops = [op for op in block.ops if op not in marks]
    return True
