"""Finds out, at a point that a test for equality singles out, whether the general side would do.

    if x == 0: y = 1.0          if x == 0 and exp(x) != 1.0: y = 1.0
    else: y = exp(x)       ->   else: y = exp(x)

Both sides are tried, and must agree twice: as things are, and with the other differentiated
values moved. Else their slopes by those might differ, as where `a` and `b` both start at 0.
This is the if-problem of Beck and Fischer (J. Comput. Appl. Math., 1994), settled at run time.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from s2sad.autodiff.exact_points.analysis import KINKS, Analysis, is_linear_in, is_root, upstream
from s2sad.autodiff.exact_points.speculation import (
    SPARE_FUEL,
    Speculation,
    generic,
    new_cell,
    sum_of_all,
)
from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, root
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Op, Value, Var, constant, free_in
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import FLOAT
from s2sad.primitives import arrays, effects, extents, reductions, writes
from s2sad.primitives import functions as f
from s2sad.primitives.custom import custom
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.exact_points import tie
from s2sad.primitives.functions import absolute, isfinite

_HARMLESS = (effects.check, effects.check_index, effects.fail, tie, effects.keep_constant)
_ROUNDING = 4  # units in the last place
_SHIFT = 0.25
_MOST_OPS = 400
_ARITHMETIC = (f.add, f.subtract, f.multiply, f.negative, reductions.matmul, f.cast)


class _Trial(Speculation):
    """Runs a side without changing memory. `cell` sums a fingerprint of what it would write."""

    def __init__(self, guard: Guard, outer: Rewriter, side: Block, shift: Value) -> None:
        super().__init__()
        self.guard, self.outer, self.shift = guard, outer, shift
        self.own = side.all_defined()
        self.fuel = b.named(new_cell(SPARE_FUEL, 0.0), "trial")
        self.is_general = side is guard.general

    def get(self, value: Value) -> Value:
        if not isinstance(value, Var) or value in self.own or value in self.values:
            return super().get(value)
        given = self.outer.get(value)
        is_other = value.type.is_scalar and self.guard.is_other(value)
        return self._moved(given, self.guard.salt(value)) if is_other else given

    def _moved(self, value: Value, phase: float | Value) -> Value:
        change = self.shift * generic(value, phase) * (1.0 + absolute(value))
        return b.convert(value + b.convert(change, value.type), value.type)

    def _phase(self, array: Value, indexes: Sequence[Value] = ()) -> Value:
        return self.phase(array, indexes, self.guard.salt(root(array)))

    def _is_outer(self, array: Value) -> bool:
        return array.type.is_array and root(array) not in self.own

    def _read(self, array: Value, indexes: Sequence[Value] = ()) -> Value:
        value = self.get(array)
        if indexes:
            is_entry = len(indexes) == array.type.rank and not any(i.type.rank for i in indexes)
            given = self.get_all(indexes)
            value = (
                arrays.load(value, *given) if is_entry else arrays.take(value, *given, unique=False)
            )
        if not (self._is_outer(array) and self.guard.is_other(root(array))):
            return value
        moved = self._moved(value, self._phase(array, indexes))
        for entry in self.guard.entries:  # the compared entry may be read again
            if (load := entry.op) is not None and root(load.args[0]) is root(array):
                moved = f.where(value.eq(self.outer.get(entry)), value, moved)
        return moved

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.prim in _HARMLESS:
            return []
        if op.prim.writes and self._is_outer(op.args[0]):
            target, source, *indexes = op.args
            change = b.convert(self.get(source), target.type)
            if not op.attrs["add"]:
                change = b.convert(change, FLOAT) - b.convert(self._read(target, indexes), FLOAT)
            if self.guard.both_write:
                self._note(change * generic(change, self._phase(target, indexes)))
            else:
                self._note(absolute(change))
            return []
        if op.prim in (arrays.load, arrays.take):
            return [self._read(op.args[0], op.args[1:])]
        if op.is_region or op.prim.is_view(op) or op.prim is extents.dim:
            return super().rewrite(op)
        args = [self._read(x) if self._is_outer(x) else self.get(x) for x in op.args]
        results = b.emit(op.prim, args, op.attrs)
        if self.is_general and (slope := self.guard.slope(op, args, results)) is not None:
            self._note(f.where(isfinite(slope), 0.0, np.nan))
        return results

    def outcome(self, side: Block) -> list[Value]:
        pairs = zip(side.results, self.inline(side), strict=True)
        return [
            self._read(old) if self._is_outer(old) and old not in self.own else x
            for old, x in pairs
        ]

    def _note(self, amount: Value) -> None:
        writes.store(self.fuel, sum_of_all(amount), 1, add=True)


class _EntryTrial(_Trial):
    """For element-wise operations alone, where each entry has a verdict of its own."""

    flaws: Value = Const(0.0)

    def _note(self, amount: Value) -> None:
        self.flaws = self.flaws + amount


class Guard:
    """The two sides of a decision, and the values whose equality makes it."""

    def __init__(
        self,
        analysis: Analysis,
        special: Block,
        general: Block,
        compared: list[Value],
        hidden: set[Var],
    ) -> None:
        self.analysis, self.special, self.general, self.compared = (
            analysis,
            special,
            general,
            compared,
        )
        self.is_varied = analysis.activity.is_varied
        ancestors = (x for value in compared for x in upstream(value, _is_no_load))
        self.tied = {value for value in ancestors if self.is_varied(value)}
        loads = (x for x in self.tied - hidden if isinstance(x, Var) and x.made_by(arrays.load))
        self.entries = sorted(loads, key=lambda var: var.serial)
        self._salts: dict[Hashable, float] = {}
        self.is_other = functools.cache(self._is_other)
        self.both_write = all(map(self._outer_writes, (special, general)))
        self._zeros = {
            x for x, y in zip(compared[::2], compared[1::2], strict=True) if constant(y) == 0
        }

    def salt(self, value: Value) -> float:
        return self._salts.setdefault(value, 0.7 * len(self._salts))

    def _is_other(self, value: Value) -> bool:
        """Whether `value` is differentiated, and may move while the equality holds."""
        ancestors = upstream(value, _is_no_load)
        return self.is_varied(value) and value.type.kind == "f" and self.tied.isdisjoint(ancestors)

    def slope(self, op: Op, args: list[Value], results: list[Value]) -> Value | None:
        """It is infinite or NaN if the general side is not meant for this point."""
        varied = [k for k, arg in enumerate(op.args) if self.is_varied(arg)]
        if not isinstance(op.prim, Elementwise) or not varied or op.prim is f.multiply:
            return None
        if op.result.type.kind != "f" or is_linear_in(op, varied):
            return None
        made = Op(op.prim, args, op.attrs)
        made.results = results  # type: ignore[assignment]
        ones = [Const(1.0) if k in varied else None for k in range(len(args))]
        slope = op.prim.tangent(made, ones, False)[0]
        return results[0] if slope is None else results[0] + slope

    def can_be_tried(self) -> bool:
        sides = (self.special, self.general)
        ops = [op for side in sides for op in side.walk()]
        if len(ops) > _MOST_OPS or not all(map(_can_be_speculated, ops)) or self._surely_fails():
            return False
        if self._reads_behind_a_plateau():
            return False  # the special side may be the one taken all around
        roots = (x.op for x in self.tied if x.op and is_root(x.op))
        if not all(map(self.analysis.has_flat_radicand, roots)):
            return False  # the special side may be there to keep an infinite slope out
        has_kink = any(op.family in KINKS for op in self.general.walk())
        if has_kink and not self.tied.isdisjoint(free_in(self.special)):
            return False  # it may be there to give the slope that the kink hides
        return not self.both_write or not any(map(self._rereads, sides))

    def _reads_behind_a_plateau(self) -> bool:
        """Whether a side reads what trials hold still, though the equality may hold as it moves."""
        steps = (x.op for value in self.compared for x in upstream(value, _is_no_load))
        flat = [op for op in steps if op is not None and _is_no_load(op) and self._may_be_flat(op)]
        loose = self.tied & {
            x for op in flat for arg in op.args for x in upstream(arg, _is_no_load)
        }
        if any(x.op is None or x.op.blocks or x.op.prim is arrays.load for x in self.tied - loose):
            return False  # moving that would end the equality
        loose |= {root(load.args[0]) for x in loose if (load := x.made_by(arrays.load))}
        tests = {value.op for value in self.compared}
        behind = (
            root(x)
            for value in free_in(self.special, self.general)
            for x in upstream(value, lambda op: _is_no_load(op) and op not in tests)
        )
        return not loose.isdisjoint(behind)

    def _may_be_flat(self, op: Op) -> bool:
        if op.blocks or len(op.results) != 1:
            return False
        if op.prim in (f.multiply, reductions.matmul):
            return op.args[0] is not op.args[1] and all(constant(x) is None for x in op.args)
        chooses = op.prim in (f.where, reductions.largest, reductions.smallest)
        return chooses or op.family is Family.EXTREME or not self.is_varied(op.result)

    def _surely_fails(self) -> bool:
        """Whether the general side divides by the value that is zero, or takes its root or log."""
        zeros = set(self._zeros)
        for op in self.general.ops:
            if op.prim in (f.divide, f.log, f.sqrt) and op.args[-1] in zeros:
                return True
            if op.prim in (f.multiply, f.negative, f.square, f.cast) and zeros & set(op.args):
                zeros.add(op.result)
        return False

    def only_skips(self) -> bool:
        """Whether the special side leaves out sums and products, and nothing else.

        Then the function jumps wherever the two sides disagree, so there is no slope to be lost.
        """
        ops = [op for op in self.general.walk() if any(map(self.is_varied, op.results))]
        is_plain = all(op.blocks or op.prim.linear or op.prim in _ARITHMETIC for op in ops)
        stay = all(self.is_other(x) and x in free_in(self.general) for x in self.special.results)
        return is_plain and stay and not self.special.ops

    def _has_others(self) -> bool:
        sides = (self.special, self.general)
        used = [x for side in sides for op in side.walk() for x in op.args[op.prim.writes :]]
        used += [x for side in sides for x in side.results]
        if any(op.prim.writes and not op.attrs["add"] for side in sides for op in side.walk()):
            used = list(free_in(*sides))
        return any(self.is_other(root(x)) for x in set(used).intersection(free_in(*sides)))

    def _outer_writes(self, side: Block) -> list[Op]:
        own = side.all_defined()
        return [op for op in side.walk() if op.prim.writes and root(op.args[0]) not in own]

    def _rereads(self, side: Block) -> bool:
        """Whether `side` may meet memory that it has written, which a trial leaves as it was."""
        memory, writes_out = self.analysis.memory, self._outer_writes(side)
        changed: set[AliasClass] = set()
        for op in side.walk():
            touched = [*op.prim.reads(op), *op.args[: op.prim.writes]]
            if not changed.isdisjoint(memory.reached_from(touched)):
                return True
            if op in writes_out:
                changed.add(memory.of(op.args[0]))
        return False

    def undifferentiated(self, results: Sequence[Var]) -> list[int]:
        """The places of the counters and flags, which the special side decides in any case."""
        return [k for k, x in enumerate(results) if x.type.is_scalar and not self.is_varied(x)]

    def verdict(self, outer: Rewriter, kept: list[int]) -> tuple[Value, Value, list[Value]]:
        """Emit the trials, in the new program that `outer` is making.

        Returns whether the special side must run, whether the sides differ at all, and the special
        side's results at the places `kept`.
        """
        will_do, special, general = self._compare(outer, Const(0.0), kept)
        if self._has_others():
            will_do = will_do & self._compare(outer, Const(_SHIFT), kept)[0]
        same = (special[k].eq(general[k]) for k in kept)
        is_settled = functools.reduce(Value.__and__, same, will_do)
        return ~will_do, ~is_settled, [special[k] for k in kept]

    def agreement(self, outer: Rewriter) -> Value:
        """The same for the sides of a `where`, entry by entry."""
        agree: Value = Const(True)
        for shift in (0.0, _SHIFT) if self._has_others() else (0.0,):
            trials = [
                _EntryTrial(self, outer, x, Const(shift)) for x in (self.special, self.general)
            ]
            special, general = (
                trials[0].outcome(self.special)[0],
                trials[1].outcome(self.general)[0],
            )
            agree = agree & are_close(special, general) & trials[1].flaws.eq(0)
        return agree

    def _compare(
        self, outer: Rewriter, shift: Value, skipped: list[int]
    ) -> tuple[Value, list[Value], list[Value]]:
        agree: Value = Const(True)
        outcomes = []
        for side in (self.special, self.general):
            trial = _Trial(self, outer, side, shift)
            values = trial.outcome(side)
            is_empty = not side.ops
            outcomes.append([*values, Const(0.0) if is_empty else arrays.load(trial.fuel, 1)])
            agree = agree if is_empty else agree & trial.has_fuel()
        for k, (first, second) in enumerate(zip(*outcomes, strict=True)):
            if k not in skipped:
                agree = agree & _are_same(first, second)
        return agree, outcomes[0], outcomes[1]


def _is_no_load(op: Op) -> bool:
    return op.prim is not arrays.load


def _can_be_speculated(op: Op) -> bool:
    if any(value.type.is_list or value.type.is_object for value in op.results):
        return False
    if op.prim.writes:
        return (
            op.prim in (writes.store, writes.assign, writes.scatter) and op.args[0].type.kind != "c"
        )
    return not op.is_call and op.prim is not custom and (not op.prim.effect or op.prim in _HARMLESS)


def are_close(first: Value, second: Value) -> Value:
    if not first.type.is_inexact or constant(first) == 0:
        return first.eq(second)
    allowed = _ROUNDING * float(np.finfo(first.type.dtype).eps) * absolute(first)
    return first.eq(second) | (absolute(first - second) < allowed)


def _are_same(first: Value, second: Value) -> Value:
    if not first.type.is_array:
        return are_close(first, second)
    lengths = (m.eq(n) for m, n in zip(b.dims(first), b.dims(second), strict=True))
    fits = functools.reduce(Value.__and__, lengths, b.as_value(True))
    return b.branch(
        fits, lambda: [sum_of_all(~are_close(first, second)).eq(0)], lambda: [Const(False)]
    )[0]
