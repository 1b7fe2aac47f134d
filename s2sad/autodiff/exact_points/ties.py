"""Marks where a run may land exactly on a point that could hide a slope, and counts the entries.

    r = sqrt(s)                   tie(sum(s == 0), sum(s))
    y = cos(r)           ->       r = sqrt(s)
                                  y = cos(r)

A branch that only such a point takes is first given the chance to be the general one. Everywhere
else the usual rules are right: see Lee, Yu, Rival and Yang, "On correctness of automatic
differentiation for non-differentiable functions" (NeurIPS, 2020).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from s2sad.autodiff.exact_points.analysis import (
    ARCS,
    COMPARISONS,
    GREATER,
    KINKS,
    OR_EQUAL,
    Analysis,
    is_linear_in,
    is_square,
    keeps_entries,
    linear_form,
    moves_entries,
    switch_of,
    upstream,
)
from s2sad.autodiff.exact_points.general_branch import Guard
from s2sad.autodiff.exact_points.speculation import sum_of_all
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, constant
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import BOOL, FLOAT
from s2sad.primitives import effects
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.exact_points import tie, with_slope_of
from s2sad.primitives.functions import where
from s2sad.primitives.reductions import largest, smallest, total


class _SpecialCase(NamedTuple):
    """A condition that has the value `truth` only if one of `comparisons` finds an equality."""

    truth: bool
    comparisons: tuple[Op, ...]


def _is_size(analysis: Analysis, value: Value) -> bool:
    """Whether `value` is never negative, so that `value > 0` means `value != 0`."""
    op = value.op
    while op is not None and (keeps_entries(op) or op.prim is with_slope_of):
        op = op.args[0].op
    if op is not None and (op.prim in (f.sqrt, f.hypot) or op.family is Family.MAGNITUDE):
        return True
    return analysis.activity.is_varied(value) and analysis.is_flat_at_zero(value, exactly=True)


def _truth_at_equality(analysis: Analysis, op: Op) -> bool | None:
    """What `op` gives where its operands are equal, if it gives the opposite all around there."""
    if op.family not in COMPARISONS or not any(map(analysis.may_vary, op.args)):
        return None
    if any(constant(arg) in (math.inf, -math.inf) for arg in op.args):
        return None
    if op.family is Family.EQUALITY:
        origins = (x for arg in op.args for x in upstream(arg, moves_entries))
        finds_extreme = any(x.made_by(largest, smallest) for x in origins)
        return None if finds_extreme or op.args[0] is op.args[1] else op.prim is f.equal
    size = _tested_for_positive(op)
    return op.prim in OR_EQUAL if size and _is_size(analysis, size) else None


def _tested_for_positive(ordering: Op) -> Value | None:
    """The `x` of `x > 0`, or of its opposite."""
    size, zero = ordering.args[:: 1 if ordering.prim in (f.greater, f.less_equal) else -1]
    return size if constant(zero) == 0 else None


class _Marker(Rewriter):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self.analysis = analysis
        found = ((op, _truth_at_equality(analysis, op)) for op in analysis.ops)
        self.tests = {op: x for op, x in found if x is not None and analysis.decides(op.result)}
        self.special_case = functools.cache(self._special_case)
        self.orders = _suspects(analysis)
        self.orders.update({op: 1 for op in self.tests if self._escapes(op.result)})

    def _special_case(self, condition: Value) -> _SpecialCase | None:
        if (op := condition.op) is None or self.analysis.memory.is_written(condition):
            return None
        if op in self.tests:
            return _SpecialCase(self.tests[op], (op,))
        is_count = (
            op.prim in (f.equal, f.not_equal, f.greater) and constant(op.args[1]) == 0
        )  # any, all
        if op.prim in (f.logical_not, f.cast, total) or is_count:
            inner = self.special_case(op.args[0]) if op.args[0].type.kind in "bi" else None
            is_negated = op.prim in (f.logical_not, f.equal)
            return inner and inner._replace(truth=inner.truth != is_negated)
        if op.prim in (f.logical_and, f.logical_or):
            return _combined(list(map(self.special_case, op.args)), op.prim is f.logical_and)
        if op.is_if and condition.type.kind == "b" and len(op.results) == 1:
            first, second = (side.results[0] for side in op.blocks)
            for fixed, other, is_and in ((second, first, True), (first, second, False)):
                if constant(fixed) is not None and bool(constant(fixed)) != is_and:
                    return _combined(
                        [self.special_case(op.args[0]), self.special_case(other)], is_and
                    )
        return None

    def _escapes(self, condition: Value) -> bool:
        """Whether `condition` decides anything but the branches and selections that are marked."""
        for user in self.analysis.users[condition]:
            if not isinstance(user, Op):
                owner = self.analysis.owners.get(user)
                onward = owner.results if owner and owner.is_if else None
            elif user.prim is effects.check or self._guard_of(user):
                continue
            else:
                onward = user.results if user.results else [] if user.is_if else None
            if onward is None or not all(
                not self._escapes(x) if self.special_case(x) else not self.analysis.decides(x)
                for x in onward
            ):
                return True
        return False

    def _guard_of(self, op: Op) -> _SpecialCase | None:
        if not (op.is_if or op.prim is where) or not self.analysis.acts(op):
            return None
        is_logic = len(op.results) == 1 and self.special_case(op.result)
        return None if is_logic else self.special_case(op.args[0])

    def rewrite(self, op: Op) -> Sequence[Value]:
        if special_case := self._guard_of(op):
            return self._guarded(op, special_case)
        if op in self.orders:
            _mark(*_tie_of(Op(op.prim, self.get_all(op.args), op.attrs)), self.orders[op])
        return super().rewrite(op)

    def _guarded(self, op: Op, special_case: _SpecialCase) -> Sequence[Value]:
        compared = [x for test in special_case.comparisons for x in test.args]
        condition = self.get(op.args[0])
        is_special = condition if special_case.truth else ~condition
        sides = op.blocks or [_expression(self.analysis, x, compared) for x in op.args[1:]]
        special, general = sides[:: 1 if special_case.truth else -1]
        guard = Guard(
            self.analysis, special, general, compared, self.analysis.hidden_in(op.args[0])
        )
        witnesses = self.get_all(
            x for value in compared for x in _in_reach(value, op, self.analysis)
        )
        if not (guard.tied and self.analysis.activity.is_active_op(op) and guard.can_be_tried()):
            _mark(is_special, witnesses, 1)
            return super().rewrite(op)
        if op.prim is where:
            is_special = is_special & ~guard.agreement(self)
            _mark(is_special, witnesses, 1)
            return [where(is_special, *self.get_all([*special.results, *general.results]))]
        return self._branch(op, guard, is_special, witnesses)

    def _branch(
        self, op: Op, guard: Guard, is_special: Value, witnesses: list[Value]
    ) -> list[Value]:
        kept = guard.undifferentiated(op.results)

        def tried() -> list[Value]:
            stays, may_differ, numbers = guard.verdict(self, kept)
            if not guard.only_skips():
                _mark(may_differ, witnesses, 1)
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


def _in_reach(value: Value, guard: Op, analysis: Analysis) -> list[Value]:
    """`value`, or what it comes from if it is computed inside an `and` or an `or`."""
    hidden = analysis.hidden_in(guard.args[0])
    return [
        x for x in upstream(value, lambda op: not hidden.isdisjoint(op.results)) if x not in hidden
    ]


def _combined(parts: list[_SpecialCase | None], needs_all: bool) -> _SpecialCase | None:
    """Of `and`, or of `or`: one rare part may settle it, or else all must be rare the other way."""
    decisive = [part for part in parts if part and part.truth == needs_all]
    if decisive:
        return decisive[0]
    if all(parts):
        return _SpecialCase(not needs_all, tuple(op for x in parts if x for op in x.comparisons))
    return None


def _expression(analysis: Analysis, value: Value, compared: list[Value]) -> Block:
    """The element-wise operations that compute one side of a `where`."""

    def belongs(op: Op) -> bool:
        is_plain = isinstance(op.prim, Elementwise) and op.is_pure
        return is_plain and op.result not in compared and analysis.activity.is_varied(op.result)

    ops = (x.op for x in upstream(value, belongs) if x.op and belongs(x.op))
    return Block([], sorted(ops, key=lambda op: op.result.serial), [value])


def _tie_of(op: Op) -> tuple[Value, list[Value]]:
    """Where `op` is at its exact point, and the operands that can move it off."""
    first = op.args[0]
    if op.family in (*COMPARISONS, *KINKS):
        return Value.eq(*switch_of(op)), [*switch_of(op)]
    if op.prim is largest:
        return largest(first, **op.attrs).eq(smallest(first, **op.attrs)), [first]
    if op.prim is f.hypot:
        return first.eq(0) & op.args[1].eq(0), op.args
    return f.absolute(first).eq(1) if op.prim in ARCS else first.eq(0), [first]


def _mark(is_tied: Value, compared: list[Value], order: int) -> None:
    witnesses = [sum_of_all(x) for x in compared if x.type.is_inexact]
    tie(sum_of_all(is_tied), sum(witnesses, b.convert(Const(0.0), FLOAT)), order=order)


def _suspects(analysis: Analysis) -> dict[Op, int]:
    """The roots and kinks that may hide a slope, with the lowest order of derivative that shows."""
    orders: dict[Op, int] = {}
    for op in analysis.roots:
        uses = analysis.downstream(op)
        is_even = any(_may_be_even(user, count) for user, count in uses)
        if not analysis.is_positive(op.args[0]) or op.prim in ARCS:
            orders[op] = 1 if is_even and not analysis.has_flat_radicand(op) else 2
    for group in analysis.kinks:
        first = next((op for op in group if op.family is not Family.ORDERING), group[0])
        if len(set(map(_side_of_tie, group))) > 1 or _may_touch_zero(analysis, first):
            orders[first] = 1
        elif first.family is not Family.ORDERING and (
            len(group) > 1 or _may_cancel(analysis, first)
        ):
            orders[first] = 2
    ranges = {op.args[0] for op in analysis.ops if op.prim is smallest}
    for op in analysis.ops:
        if op.prim is largest and op.args[0] in ranges and analysis.activity.is_useful(op.result):
            orders[op] = 2
    return {op: order for op, order in orders.items() if order == 1 or analysis.is_nested}


def _may_touch_zero(analysis: Analysis, op: Op) -> bool:
    """Whether `op` is like `x**2 + offset > 0`, which is a test for equality if the offset is 0."""
    if op.family is not Family.ORDERING or _truth_at_equality(analysis, op) is not None:
        return False
    size = _tested_for_positive(op)
    return bool(size and analysis.activity.is_varied(size) and analysis.is_flat_at_zero(size))


def _side_of_tie(op: Op) -> str:
    if op.family is not Family.ORDERING:
        return "neither" if op.family is Family.SIGN else "both"
    holds_above = linear_form(*op.args)[1] == (op.prim in GREATER)
    return "above" if holds_above == (op.prim in OR_EQUAL) else "below"


def _may_be_even(op: Op, operands: int) -> bool:
    """Whether `op` may leave no odd power of a root that reaches it by that many operands."""
    is_even = isinstance(op.prim, Elementwise) and op.prim.is_even
    return (operands > 1 and not op.prim.writes) or is_square(op) or is_even


def _may_cancel(analysis: Analysis, kink: Op) -> bool:
    if any(map(analysis.is_curved, switch_of(kink))):
        return True
    return kink.family is Family.MAGNITUDE and any(
        user.prim.writes or not is_linear_in(user, list(range(count)))
        for user, count in analysis.downstream(kink)
    )


def mark_ties(analysis: Analysis) -> Function:
    marker = _Marker(analysis)
    return marker.run(analysis.program) if marker.tests or marker.orders else analysis.program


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
