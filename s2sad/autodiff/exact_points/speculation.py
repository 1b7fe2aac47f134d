"""Copies code so that it can be tried where the user's program did not run it.

    check_index(i, n)             if -n <= i < n:
    y = a[i]                          y = a[i]
                         ->       else:
                                      fuel[0], y = 0.0, 0.0

The copy raises nothing and always ends. It spends `fuel`, an array of one float, and gives up with
placeholders once that is gone. A check that fails spends all of it. Such fuel is that of Haynes and
Friedman, "Engines build process abstractions" (LISP and Functional Programming, 1984).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import BOOL, FLOAT
from s2sad.primitives import arrays, effects, reductions, writes
from s2sad.primitives.functions import absolute, cast, isfinite, minimum, sin, where

SPARE_FUEL = 2000.0  # iterations of a `while`
_FUEL_FOR_A_CALL = 10.0  # so that recursion stops well short of Python's limit
_FREQUENCIES = (1.618, 2.414, 3.303, 4.236)


def new_cell(*numbers: float | Value) -> Value:
    entries = [b.convert(b.as_value(number), FLOAT) for number in numbers]
    return arrays.copy(arrays.pack(*entries, shape=(len(entries),), dtype=FLOAT.dtype))


def sum_of_all(value: Value) -> Value:
    wide = b.convert(value, FLOAT)
    axes = tuple(range(wide.type.rank))
    if wide.type.is_array:
        wide = reductions.total(wide, axes=axes) if axes else arrays.load(wide)
    return b.convert(wide, FLOAT)


def generic(like: Value, phase: float | Value) -> Value:
    """Weights from 0.5 to 1.5 in the shape of `like`, in no pattern that a program shares."""
    angle, rank = b.as_value(phase), like.type.rank
    for axis, length in enumerate(b.dims(like)):
        along = arrays.expand(arrays.arange(length), [k for k in range(rank) if k != axis])
        angle = angle + (_FREQUENCIES[axis % 4] + axis // 4) * along
    return b.named(1.0 + 0.5 * sin(angle), "weights" if rank else None)


class Speculation(Rewriter):
    fuel: Value

    def __init__(self) -> None:
        super().__init__()
        self._loops: dict[Block, Op] = {}
        self.may_give_up = functools.cache(self._may_give_up)

    def may_differ(self, op: Op) -> bool:
        """Whether `op` might fail here, or run longer, although the user's program did not."""
        return True

    def _may_give_up(self, op: Op) -> bool:
        if op.is_call:
            return op.callee.is_recursive() or any(map(self.may_give_up, op.callee.body.ops))
        if op.blocks:
            inner = (nested for block in op.blocks for nested in block.ops)
            return (op.is_while and self.may_differ(op)) or any(map(self.may_give_up, inner))
        return self.is_hazard(op) and self.may_differ(op)

    def is_hazard(self, op: Op) -> bool:
        return op.prim.can_fail or _makes_a_count(op)

    def phase(self, array: Value, indexes: Sequence[Value], salt: float) -> Value:
        """A number that stands for this part of an array, given one for the whole."""
        subscripts = list(indexes)
        while (op := array.op) is not None and op.prim.is_view(op):
            array, subscripts = op.args[0], op.args[1:] + subscripts
        phase: Value = Const(float(salt))
        for k, index in enumerate(x for x in self.get_all(subscripts) if x.type.kind in "iu"):
            phase = phase + sum_of_all(index * generic(index, 1.0 + k))
        return phase

    def has_fuel(self) -> Value:
        return arrays.load(self.fuel, 0) > 0

    def spend(self, amount: float | Value) -> Value:
        writes.store(self.fuel, -b.convert(b.as_value(amount), FLOAT), 0, add=True)
        return self.has_fuel()

    def inline(self, block: Block, args: Sequence[Value] = ()) -> list[Value]:
        self.bind(block.params, args)
        with b.located(None):
            return self._from(block, 0)

    def _from(self, block: Block, start: int, is_cleared: bool = False) -> list[Value]:
        def provided(condition: Value, position: int, is_cleared: bool) -> list[Value]:
            rest = functools.partial(self._from, block, position, is_cleared)
            return b.branch(condition, rest, functools.partial(self._give_up, block))

        for position in range(start, len(block.ops)):
            op = block.ops[position]
            b.cursor.loc = op.loc
            is_due = self.may_give_up(op) and not (is_cleared and position == start)
            if is_due and (condition := self.precondition(op)) is not None:
                return provided(condition, position, True)
            if not op.prim.can_fail:
                self.bind(op.results, self.rewrite(op))
            if op.is_region and self.may_give_up(op):
                return provided(self.has_fuel(), position + 1, False)
        return self.get_all(block.results)

    def precondition(self, op: Op) -> Value | None:
        """What must hold for the run to reach `op`."""
        args = self.get_all(op.args)
        if op.is_call and op.callee.is_recursive():
            return self.spend(_FUEL_FOR_A_CALL)
        if _makes_a_count(op):
            return self.spend(where(isfinite(args[0]), absolute(args[0]), math.inf))
        if op.prim is not effects.check_index:
            return (
                args[0] if op.prim is effects.check else Const(False) if op.prim.can_fail else None
            )
        index, length = args
        is_outside = (index < -length) | (index >= length)
        return sum_of_all(is_outside).eq(0) if index.type.is_array else ~is_outside

    def _give_up(self, block: Block) -> list[Value]:
        writes.store(self.fuel, minimum(arrays.load(self.fuel, 0), 0.0), 0, add=False)
        if block in self._loops:
            return self.get_all(self._loops[block].carried)
        return [b.placeholder(value.type) for value in block.results]

    def _rebuild_loop(self, op: Op, inits: Sequence[Value], carried: Sequence[Var]) -> list[Value]:
        self._loops[op.body] = op
        plain = Op(op.prim, op.args, {**op.attrs, "mark": None}, blocks=op.blocks)
        if not self.may_give_up(op):
            return super()._rebuild_loop(plain, inits, carried)
        return self._stoppable_loop(plain, inits, carried)

    def _loop_body(self, op: Op) -> list[Value]:
        with b.located(None):
            return self._from(op.body, 0)

    def _stoppable_loop(
        self, op: Op, inits: Sequence[Value], carried: Sequence[Var]
    ) -> list[Value]:
        """The loop carries one flag more, which ends it."""
        until, stop = op.attrs["until"], Var(BOOL, "stop")
        is_while, indexes = op.is_while, []
        if is_while:
            with b.nested() as test:
                test.results = self.inline(op.blocks[0])
        else:
            start, end = self.get_all(op.limits)
            indexes = [b.loop_index(start, end, op.attrs["step"])]
            self.bind(op.indexes, indexes)
        with b.nested([*indexes, *carried, stop]) as body:
            updates = self._loop_body(op)
            is_over = ~(self.spend(1.0) if is_while else self.has_fuel())
            is_over = is_over if until is None else is_over | updates[until]
            body.results = [*updates, b.convert(is_over, BOOL)]
        inits = [*inits, Const(False) if until is None else b.convert(inits[until], BOOL)]
        if is_while:
            return b.finish_while(inits, test, body, len(carried))[:-1]
        step, reverse = op.attrs["step"], op.attrs["reverse"]
        return b.finish_for(start, end, inits, body, step, reverse, len(carried))[:-1]


def _makes_a_count(op: Op) -> bool:
    """Whether `op` makes an integer of a float. It may be a length, so it costs as much fuel."""
    is_cast = op.prim is cast and op.result.type.is_scalar
    return is_cast and op.args[0].type.kind == "f" and op.result.type.kind in "iu"
