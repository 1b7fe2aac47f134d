"""Runs a whole function again, without its effects, a step away from where it was called.

The real run keeps what cannot be had twice: arrays that it writes, the states of its generators,
and the results of its calls to other libraries.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from s2sad.autodiff.exact_points.influence import Influence
from s2sad.autodiff.exact_points.rehearsal import Rehearsal, generic, new_cell, sum_of_all
from s2sad.autodiff.exact_points.survey import is_unexplored, maker
from s2sad.errors import Location
from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory, written
from s2sad.ir.closures import close_over
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, Var
from s2sad.ir.types import FLOAT, GENERATOR, INT, OBJECT
from s2sad.primitives import arrays, draws, extents, lists, writes
from s2sad.primitives.exact_points import tie
from s2sad.primitives.functions import absolute, isfinite, maximum, where

_SILENCED = ("print", "keep_constant", "opaque", "expect")


def _snapshot(value: Value) -> Value:
    if value.type == GENERATOR:
        return draws.fork(value)
    return arrays.copy_in_order(value) if value.type.is_array else value


def _numbers(op: Op) -> list[Var]:
    return [var for var in op.results if var.type != OBJECT]


class Reruns:
    """`ties` are the marks to count. A site is the place of one or more of them."""

    fuel = 2.0**50  # for the point itself, where the real run has ended

    def __init__(self, program: Function, derivation: Derivation, ties: list[Op]) -> None:
        self.program, self.derivation, self.ties = program, derivation, set(ties)
        self.sites: list[Location | None] = list(dict.fromkeys(op.loc for op in ties))
        self.memory = Memory(program)
        self.params = [param for param in program.params if param.type != OBJECT]
        ops = list(program.all_ops())
        self.calls_libraries = any(op.name == "expect" for op in ops)
        self.answers = [op for op in ops if op.name == "expect" and _numbers(op)]
        lent = [array for op in ops if op.name == "opaque" for array in written(op)]
        inputs = [program.params[k] for k in derivation.wrt]
        self.influenced = Influence(program, self.memory).of([*inputs, *lent])
        with b.at(b.Scope(Block())) as self._prologue, b.located(None), b.immutable(False):
            self.needed = [self.own(param, param) for param in self.params]
            records = [tuple(var.type for var in _numbers(op)) for op in self.answers]
            self.needed += [b.named(lists.new(fields=fields), "answers") for fields in records]

    def own(self, old: Value, given: Value) -> Value:
        is_changed = old.type == GENERATOR or self.memory.is_written(old)
        return _snapshot(given) if is_changed else given

    def keep_what_is_needed(self) -> None:
        """Changes the program, so the reruns must be made first."""
        records = dict(zip(self.answers, self.needed[len(self.params) :], strict=True))
        for block in self.program.all_blocks() if records else ():
            ops, block.ops = block.ops, []
            with b.at(b.Scope(block)), b.located(None), b.immutable(False):
                for op in ops:
                    b.append(op)
                    if op in records:
                        lists.push(records[op], *map(_snapshot, _numbers(op)))
        self.program.body.ops[:0] = self._prologue.ops
        close_over(self.program)

    def counting_ties(self) -> Function:
        """(step, fuel, *needed) -> (the fuel left, the ties at each site)"""
        return self.rerun(counts=True).made("count_ties")

    def weighing_results(self) -> Function:
        """(step, fuel, *needed) -> (the fuel left, a generic sum of the outputs)"""
        return self.rerun(counts=False).made("nearby")

    def rerun(self, counts: bool) -> _Rerun:
        return _Rerun(self, counts)


class ThreadReruns(Reruns):
    """A thread of a GPU cannot copy arrays. Its reruns come first, and leave memory as it is."""

    fuel = 1e4

    def own(self, old: Value, given: Value) -> Value:
        return given

    def rerun(self, counts: bool) -> _Rerun:
        return _ThreadRerun(self, counts)


class _Rerun(Rehearsal):
    """The fuel left is NaN if the run needed a library's answer that the real one never had."""

    def __init__(self, plan: Reruns, counts: bool) -> None:
        super().__init__()
        self.plan, self.counts, self.step = plan, counts, Var(FLOAT, "step")
        self.given = [Var(value.type, getattr(value, "name", None)) for value in plan.needed]
        self.records = dict(zip(plan.answers, self.given[len(plan.params) :], strict=True))

    def made(self, name: str) -> Function:
        plan, program = self.plan, self.plan.program
        step, fuel = self.step, Var(FLOAT, "fuel")
        made = Function(name, Block([step, fuel, *self.given]), loc=program.loc)
        tallies = len(plan.sites) * self.counts
        with b.function_body(made) as body, b.located(program.loc), b.immutable(False):
            self.fuel = b.named(new_cell(fuel, *[0.0] * max(tallies, 1)), "tally")
            self.cursors = {op: new_cell(0.0) for op in self.records}
            given = dict(zip(plan.params, self.given, strict=False))
            args = [
                self._argument(param, given[param]) if param in given else Const(None)
                for param in program.params
            ]
            outputs = [program.body.results[k] for k in plan.derivation.outputs]
            values = self.inline(Block(program.params, program.body.ops, outputs), args)
            results = [arrays.load(self.fuel, k) for k in range(1 + tallies)]
            if not self.counts:
                results.append(self._weight_of(values))
            body.results = [b.convert(value, FLOAT) for value in results]
        made.result_types = [FLOAT] * len(results)
        self.fill_callees()
        close_over(made)
        remove_dead_code(made)
        return made

    def _argument(self, param: Var, given: Value) -> Value:
        position, step = self.plan.program.params.index(param), self.step
        if position not in self.plan.derivation.wrt:
            return self.plan.own(param, given)
        return b.branch(
            step.eq(0) if self.counts else Const(False),
            lambda: [self.plan.own(param, given)],
            lambda: [_moved(given, step, 1.0 + position)],
        )[0]

    def _weight_of(self, outputs: list[Value]) -> Value:
        return sum(map(_weighed, outputs, range(len(outputs))), Const(0.0))

    def may_differ(self, op: Op) -> bool:
        # A check of floats protects no memory. Where it would fail, the result is not finite.
        is_of_floats = op.name == "check" and _reads_floats_only(op.args[0])
        return op in self.plan.influenced and not is_of_floats

    def is_hazard(self, op: Op) -> bool:
        return op in self.records or is_unexplored(op) or super().is_hazard(op)

    def precondition(self, op: Op) -> Value | None:
        if is_unexplored(op):
            return self.spend(math.nan)
        if op not in self.records:
            return super().precondition(op)
        is_known = lists.length(self.records[op]) > 0
        return self.spend(where(is_known, 0.0, math.nan))

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.prim is tie:
            if self.counts and op in self.plan.ties:
                site = self.plan.sites.index(op.loc)
                writes.store(self.fuel, self.get(op.args[0]), 1 + site, add=True)
            return []
        if op.name in _SILENCED:
            answer = iter(self._next_answer(op) if op in self.records else ())
            return [Const(None) if x.type == OBJECT else next(answer) for x in op.results]
        if op.name in ("stop_gradient", "custom"):  # a difference quotient sees through them
            outputs = self.get_all(op.args[: len(op.results)])
            return [arrays.copy(x) if x.type.is_array else x for x in outputs]
        return super().rewrite(op)

    def _next_answer(self, op: Op) -> list[Value]:
        records, cursor = self.records[op], self.cursors[op]
        position = b.convert(arrays.load(cursor, 0), INT) % lists.length(records)
        writes.store(cursor, 1.0, 0, add=True)
        return list(map(_snapshot, b.emit(lists.get, [records, position])))


class _ThreadRerun(_Rerun):
    """Entries move as they are read, and what would be written is weighed instead."""

    def _argument(self, param: Var, given: Value) -> Value:
        return given if param.type.is_array else super()._argument(param, given)

    def _weight_of(self, outputs: list[Value]) -> Value:
        numbers = [value for value in outputs if value.type.is_scalar]
        return super()._weight_of(numbers) + arrays.load(self.fuel, 1)

    def may_differ(self, op: Op) -> bool:
        return not (op.name == "check" and _reads_floats_only(op.args[0]))

    def rewrite(self, op: Op) -> Sequence[Value]:
        memory, params = self.plan.memory, self.plan.program.params
        is_access = op.prim.writes or op.name == "load"
        found = (k for k, x in enumerate(params) if memory.node(x) is memory.node(op.args[0]))
        if not is_access or (position := next(found, None)) is None:
            return super().rewrite(op)
        phase = self.phase(op.args[0], op.args[1 + op.prim.writes :], position)
        if op.prim.writes:
            if op.args[1].type.is_inexact and not self.counts:
                writes.store(self.fuel, _weighed(self.get(op.args[1]), phase), 1, add=True)
            return []
        (entry,) = super().rewrite(op)
        is_chosen = position in self.plan.derivation.wrt
        return [_moved(entry, self.step, phase) if is_chosen else entry]


def _moved(value: Value, step: Value, phase: float | Value) -> Value:
    """Each entry moves in proportion to itself, and a zero to the mean of the others."""
    own = arrays.copy_in_order(value) if value.type.is_array else value
    flat = own
    if value.type.is_array:  # one axis makes for few loops to compile
        flat = arrays.reshape(b.turned(own, own.type), extents.product(b.dims(own)))
    size = where(isfinite(flat), absolute(flat), 0.0)
    total, count = sum_of_all(size), sum_of_all(size > 0)
    scale = where(size > 0, size, where(count > 0, total / maximum(count, 1.0), 1.0))
    change = b.convert(step * generic(flat, phase) * scale, value.type)
    if not value.type.is_array:
        return b.convert(value + change, value.type)
    writes.assign(flat, change, add=True)
    return own


def _weighed(output: Value, phase: float | Value) -> Value:
    turned = output * (1 - 0.6j) if output.type.kind == "c" else output
    return sum_of_all(b.convert(turned, FLOAT) * generic(output, 0.3 + phase))


def _reads_floats_only(condition: Value) -> bool:
    op = maker(condition)
    if op is None or op.blocks or op.name in ("call", "expect"):
        return isinstance(condition, Const)
    if op.name.startswith("logical_"):
        return all(map(_reads_floats_only, op.args))
    return any(arg.type.is_inexact for arg in op.args)
