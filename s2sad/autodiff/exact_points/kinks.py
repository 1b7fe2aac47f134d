"""Differentiates an element-wise expression with all its kinks on one side, then all on the other.

    y = log1p(exp(-abs(z)))  ->  above = log1p(exp(-where(z >= 0, z, -z)))
                                 below = log1p(exp(-where(z > 0, z, -z)))
                                 y = with_slope_of(y, 0.5 * above + 0.5 * below)

These are two pieces of the piecewise smooth function of Griewank, "On stable piecewise
linearization and generalized algorithmic differentiation" (Optim. Methods Softw., 2013). Their mean
is the usual convention for a kink alone. Unlike the convention, it stays right here, where a second
derivative squares the slope, and through `sign(z)`.
What `z >= 0` chooses has its kinks on the side that it is chosen for.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from s2sad.autodiff.exact_points.analysis import (
    GREATER,
    Analysis,
    is_linear_in,
    linear_form,
    switch_of,
)
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, free_in
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.exact_points import with_slope_of
from s2sad.primitives.functions import fmax, maximum, sign, where


def _on_one_side(op: Op, args: list[Value], is_above: bool) -> Value:
    """The kink `op`, whose tie counts as its first operand being above the second, or below."""
    first, second = switch_of(Op(op.prim, args))
    above = first >= second if is_above else first > second
    is_tied = first.eq(second)
    if op.family is Family.EXTREME:
        chosen = where(above, *args[:: 1 if op.prim in (maximum, fmax) else -1])
    elif op.prim is sign:
        chosen = where(above, 1.0, -1.0)
    else:
        size = args[0] if op.family is Family.MAGNITUDE else where(args[0] < 0, -args[0], args[0])
        chosen = where(above, size, -size)
    return where(is_tied, b.convert(chosen, op.result.type), op.prim(*args))


class _Averager(Rewriter):
    """Side 1 of a group of kinks is where its `linear_form` is positive."""

    def __init__(self, analysis: Analysis, kinks: set[Op], tests: dict[Value, Op]) -> None:
        super().__init__()
        self.analysis, self.kinks, self.tests = analysis, kinks, tests
        self.sides: dict[Value, list[Value]] = {}
        self.bent: set[Value] = set()  # those that are not linear in a kink
        self.implied: dict[Hashable, int] = {}  # the sides that the branches around are on

    def _carries_on(self, user: object) -> bool:
        return (
            isinstance(user, Op)
            and isinstance(user.prim, Elementwise)
            and user.result.type.kind == "f"
            and not user.prim.is_singular(user)  # the mean of two infinite slopes is NaN
        )

    def rewrite(self, op: Op) -> Sequence[Value]:
        if (op.is_if or op.prim is where) and op.args[0] in self.tests:
            return self._choice(op, self.tests[op.args[0]])
        results = super().rewrite(op)
        side = self.implied.get(linear_form(*switch_of(op))[0]) if op in self.kinks else None
        if side is not None and op.family is not Family.SIGN:
            with b.one_step():
                return [with_slope_of(results[0], self._on_side(op, side))]
        given = [k for k, arg in enumerate(op.args) if arg in self.sides]
        given = [k for k in given if k in op.prim.differentiable(op)]
        if op not in self.kinks and not (given and self._carries_on(op)):
            return results
        with b.one_step():  # so that these comparisons are not taken for the user's
            return self._with_sides(op, given, results)

    def _with_sides(self, op: Op, given: list[int], results: Sequence[Value]) -> Sequence[Value]:
        sides = [self._on_side(op, side) for side in (0, 1)]
        if not self.analysis.memory.is_written(op.result):
            self.sides[op.result] = sides
        if any(op.args[k] in self.bent for k in given) or (given and not is_linear_in(op, given)):
            self.bent.add(op.result)
        is_inner = op.result in self.sides and all(
            map(self._carries_on, self.analysis.users[op.result])
        )
        if is_inner or op.result not in self.bent:
            return results
        (value,), mean = results, 0.5 * sides[0] + 0.5 * sides[1]
        is_continuous = sides[0].eq(value) & sides[1].eq(value)
        return [with_slope_of(value, b.convert(where(is_continuous, mean, value), value.type))]

    def _on_side(self, op: Op, side: int) -> Value:
        args = [self.sides[arg][side] if arg in self.sides else self.get(arg) for arg in op.args]
        if op in self.kinks:
            return _on_one_side(op, args, linear_form(*switch_of(op))[1] == bool(side))
        return b.emit(op.prim, args, op.attrs)[0]

    def _choice(self, op: Op, test: Op) -> Sequence[Value]:
        form, is_positive = linear_form(*test.args)
        if_true = int(is_positive == (test.prim in GREATER))

        def sided(value: Value, side: int) -> Value:
            if value not in self.sides:
                return self.get(value)
            with b.one_step():
                own, its_side = self.get(value), self.sides[value][side]
                return with_slope_of(own, where(its_side.eq(own), its_side, own))

        def inlined(block: Block, side: int) -> list[Value]:
            used = [var for var in free_in(block) if var in self.sides]
            saved = {var: self.values[var] for var in used}, self.sides, self.implied
            self.values.update({var: sided(var, side) for var in used})
            self.sides = {var: x for var, x in self.sides.items() if var not in used}
            self.implied = {**self.implied, form: side}
            results = self.inline(block)
            outer, self.sides, self.implied = saved
            self.values.update(outer)
            return results

        condition = self.get(op.args[0])
        if op.prim is where:
            return [where(condition, sided(op.args[1], if_true), sided(op.args[2], 1 - if_true))]
        then, otherwise = op.blocks
        return b.branch(
            condition, lambda: inlined(then, if_true), lambda: inlined(otherwise, 1 - if_true)
        )


def average_sides(analysis: Analysis) -> Function | None:
    kinks: set[Op] = set()
    tests: dict[Value, Op] = {}
    for group in analysis.kinks:
        own = [op for op in group if op.family is not Family.ORDERING]
        orderings: dict[Value, Op] = {op.result: op for op in group if own and op not in own}
        has_sign = len(own) > 1 and any(op.family is Family.SIGN for op in own)
        may_cancel = len(own) > 1 or any(op.family is Family.MAGNITUDE for op in own)
        if has_sign or orderings or (may_cancel and analysis.is_nested):
            kinks.update(own)
            tests |= orderings
    return _Averager(analysis, kinks, tests).run(analysis.program) if kinks else None
