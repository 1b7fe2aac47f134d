"""Runs a whole function again, without its effects, a step away from where it was called.

    def f(x):                     def count_ties(step, x):
        print(x)                      x += step * direction(x)
        if x == 0: ...       ->       return float(x == 0)

The real run keeps what cannot be had twice: arrays that it writes, the states of its generators,
and the results of its calls to other libraries. That is a snapshot, as in checkpointing (Griewank
and Walther, "Evaluating Derivatives", 2008, chapter 12).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from inspect import signature

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.exact_points.analysis import is_unexplored
from s2sad.autodiff.exact_points.dependence import Dependence
from s2sad.autodiff.exact_points.speculation import Speculation, generic, new_cell, sum_of_all
from s2sad.autodiff.forward import forward_mode
from s2sad.errors import Location
from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.families import Family
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, Var
from s2sad.ir.types import FLOAT, GENERATOR, INT, OBJECT
from s2sad.primitives import arrays, draws, effects, extents, lists, writes
from s2sad.primitives.custom import custom
from s2sad.primitives.exact_points import tie
from s2sad.primitives.functions import absolute, isfinite, maximum, where

Builder = Callable[..., list[Value]]  # emits a function's body, given its parameters

_SILENCED = (effects.show, effects.keep_constant, effects.opaque, effects.expect)
_COUNT = "How many entries lie exactly on a special case or a kink, `step` away from the arguments."
_NEARBY = "The function `step` away from the arguments, and its slope in that direction."
_FUEL = " It gives up if `fuel` runs out, as the original may fail or loop for ever there."
_FOR_A_NUMBER = "A number moves in proportion to itself, with a weight that no program shares."
_FOR_AN_ARRAY = "Each entry moves in proportion to itself, and a zero to the mean of the others."


def _snapshot(value: Value) -> Value:
    if value.type == GENERATOR:
        return draws.fork(value)
    return arrays.copy_in_order(value) if value.type.is_array else value


def _numbers(op: Op) -> list[Var]:
    return [var for var in op.results if var.type != OBJECT]


class Reruns:
    """`ties` are the marks to count. A site is the place of one or more of them."""

    fuel = 2.0**50  # for the point itself, where the real run has ended

    def __init__(self, activity: Activity, ties: list[Op], for_reading: bool) -> None:
        program, derivation = self.program, self.derivation = activity.entry, activity.derivation
        self.memory, self.ties, self.for_reading = activity.memory, set(ties), for_reading
        self.sites: list[Location | None] = list(dict.fromkeys(op.loc for op in ties))
        self.spends_fuel = False
        self._helper_calls: list[Op] = []
        self.params = [param for param in program.params if param.type != OBJECT]
        ops = list(program.all_ops())
        self.calls_libraries = any(op.prim is effects.expect for op in ops)
        self.answers = [op for op in ops if op.prim is effects.expect and _numbers(op)]
        passed = [array for op in ops if op.prim is effects.opaque for array in op.prim.written(op)]
        inputs = [program.params[k] for k in derivation.wrt]
        self.dependent = Dependence(program, self.memory).of([*inputs, *passed])
        with b.at(b.Scope(Block())) as self._prologue, b.located(None), b.immutable(False):
            self.needed = [
                b.named(self.own(param, param), param.name and f"given_{param.name}")
                for param in self.params
            ]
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
        return self.rerun(counts=True).made("count_ties", _COUNT)

    def with_slope(self) -> Function:
        """(step, fuel, *needed) -> (the fuel left, a generic sum of the outputs, its slope)"""
        nearby = self.rerun(counts=False).made("value", _NEARBY)
        forward_mode(nearby, Derivation("forward", (0,), (1,)))
        nearby.name = "value_and_slope"
        nearby.body.substitute({nearby.params.pop(): Const(1.0)})
        shared: dict[Hashable, Function] = {}
        for call in (op for op in self._helper_calls if op.callee.result_types):  # the live ones
            call.attrs = {"function": shared.setdefault(call.args[0].type, call.callee)}
        return nearby

    def rerun(self, counts: bool) -> _Rerun:
        return _Rerun(self, counts)

    def run(self, rerun: Function, step: Value, fuel: Value, given: Sequence[Value]) -> list[Value]:
        left, *results = b.call(rerun, [step, fuel, *given])
        return [left if self.spends_fuel else Const(self.fuel), *results]

    def function(self, name: str, summary: str, build: Builder, like: Sequence[Value]) -> Function:
        """Its parameters have the names of those of `build`, or else of the values `like` them."""
        named = [p.name for p in signature(build).parameters.values() if p.kind != p.VAR_POSITIONAL]
        names = [*named, *(value.name for value in like[len(named) :])]
        params = [Var(value.type, name) for value, name in zip(like, names, strict=True)]
        made = Function(name, Block(params), loc=self.program.loc)
        made.is_helper, made.summary = self.for_reading, summary * self.for_reading
        with b.function_body(made) as body, b.located(made.loc), b.immutable(False):
            body.results = build(*made.params)
        made.result_types = [value.type for value in body.results]
        return made

    def call_helper(self, name: str, summary: str, build: Builder, *args: Value) -> list[Value]:
        """`build(*args)`. Only for a reader is it a function, as each costs time to compile."""
        if not self.for_reading:
            return build(*args)
        results = b.call(self.function(name, summary, build, args), args)
        self._helper_calls.append(b.cursor.scope.block.ops[-1])
        return results


class ThreadReruns(Reruns):
    """A thread of a GPU cannot copy arrays. Its reruns come first, and leave memory as it is."""

    fuel = 1e4

    def own(self, old: Value, given: Value) -> Value:
        return given

    def rerun(self, counts: bool) -> _Rerun:
        return _ThreadRerun(self, counts)


class _Rerun(Speculation):
    """The fuel left is NaN if the run needed a library's answer that the real one never had."""

    def __init__(self, plan: Reruns, counts: bool) -> None:
        super().__init__()
        self.plan, self.counts = plan, counts

    def made(self, name: str, summary: str) -> Function:
        plan = self.plan
        made = plan.function(name, summary, self._body, [Const(0.0), Const(0.0), *plan.needed])
        plan.spends_fuel |= any(map(self.may_give_up, plan.program.body.ops))
        made.summary += _FUEL * (plan.spends_fuel and plan.for_reading)
        self.fill_callees()
        close_over(made)
        remove_dead_code(made)
        return made

    def _body(self, step: Value, fuel: Value, *given: Value) -> list[Value]:
        plan, program = self.plan, self.plan.program
        self.step, self.fuel = step, b.named(new_cell(fuel), "fuel")
        self.tally = b.named(new_cell(*[0.0] * len(plan.sites)), "ties")
        self.records = dict(zip(plan.answers, given[len(plan.params) :], strict=True))
        self.cursors = {op: b.named(new_cell(0.0), "answers_used") for op in self.records}
        arguments = self._arguments(dict(zip(plan.params, given, strict=False)))
        args = [arguments.get(param, Const(None)) for param in program.params]
        outputs = [program.body.results[k] for k in plan.derivation.outputs]
        values = self.inline(Block(program.params, program.body.ops, outputs), args)
        counts = (arrays.load(self.tally, k) for k in range(len(plan.sites)))
        results = [
            arrays.load(self.fuel, 0),
            *(counts if self.counts else [self._weight_of(values)]),
        ]
        return [b.convert(value, FLOAT) for value in results]

    def _arguments(self, given: dict[Var, Value]) -> dict[Var, Value]:
        plan, params = self.plan, self.plan.program.params
        moving = {
            params[k]: Const(1.0 + k) for k in plan.derivation.wrt if self._moves_whole(params[k])
        }
        moved = b.branch(
            self.step.eq(0) if self.counts else Const(False),
            lambda: [plan.own(param, given[param]) for param in moving],
            lambda: [self._moved(given[param], phase) for param, phase in moving.items()],
        )
        others = {param: plan.own(param, x) for param, x in given.items() if param not in moving}
        return others | dict(zip(moving, moved, strict=True))

    def _moves_whole(self, param: Var) -> bool:
        return param.type != OBJECT

    def _moved(self, value: Value, phase: Value) -> Value:
        if not value.type.is_array:
            (way,) = self.plan.call_helper("direction", _FOR_A_NUMBER, _direction, value, phase)
            return b.convert(value + b.convert(self.step * way, value.type), value.type)
        own, size = b.named(arrays.copy_in_order(value), value.name), extents.product(b.dims(value))
        # One axis makes for few loops to compile.
        old = arrays.reshape(arrays.contiguous(b.turned(value, own.type)), size)
        new = arrays.reshape(b.turned(own, own.type), size)
        (way,) = self.plan.call_helper("directions", _FOR_AN_ARRAY, _direction, old, phase)
        writes.assign(new, b.convert(self.step * way, value.type), add=True)
        return own

    def _weight_of(self, outputs: list[Value]) -> Value:
        return sum(map(_weighed, outputs, range(len(outputs))), Const(0.0))

    def may_differ(self, op: Op) -> bool:
        return op in self.plan.dependent and not _is_check_of_floats(op)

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
                writes.store(self.tally, self.get(op.args[0]), site, add=True)
            return []
        if op.prim in _SILENCED:
            answer = iter(self._next_answer(op) if op in self.records else ())
            return [Const(None) if x.type == OBJECT else next(answer) for x in op.results]
        if op.prim in (effects.stop_gradient, custom):  # a difference quotient sees through them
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

    def _moves_whole(self, param: Var) -> bool:
        return param.type.is_scalar

    def _weight_of(self, outputs: list[Value]) -> Value:
        numbers = [value for value in outputs if value.type.is_scalar]
        return super()._weight_of(numbers) + arrays.load(self.tally, 0)

    def may_differ(self, op: Op) -> bool:
        return not _is_check_of_floats(op)

    def rewrite(self, op: Op) -> Sequence[Value]:
        memory, params = self.plan.memory, self.plan.program.params
        is_access = op.prim.writes or op.prim is arrays.load
        found = (k for k, x in enumerate(params) if memory.node(x) is memory.node(op.args[0]))
        if not is_access or (position := next(found, None)) is None:
            return super().rewrite(op)
        phase = self.phase(op.args[0], op.args[1 + op.prim.writes :], position)
        if op.prim.writes:
            if op.args[1].type.is_inexact and not self.counts:
                writes.store(self.tally, _weighed(self.get(op.args[1]), phase), 0, add=True)
            return []
        (entry,) = super().rewrite(op)
        is_chosen = position in self.plan.derivation.wrt
        return [self._moved(entry, phase) if is_chosen else entry]


def _direction(x: Value, phase: Value) -> list[Value]:
    size = b.named(where(isfinite(x), absolute(x), 0.0), "size")
    typical: Value = b.convert(Const(1.0), FLOAT)
    if x.type.is_array:
        count = b.named(sum_of_all(size > 0), "count")
        mean = where(count > 0, sum_of_all(size) / maximum(count, 1.0), typical)
        typical = b.named(mean, "typical")
    way = generic(x, phase)
    way = way + 1j * generic(x, phase + 0.4) if x.type.kind == "c" else way
    return [way * where(size > 0, size, typical)]


def _weighed(output: Value, phase: float | Value) -> Value:
    turned = output * (1 - 0.6j) if output.type.kind == "c" else output
    return sum_of_all(b.convert(turned, FLOAT) * generic(output, 0.3 + phase))


def _is_check_of_floats(op: Op) -> bool:
    """Such a check protects no memory. Where it would fail, the result is not finite."""
    return op.prim is effects.check and _reads_floats_only(op.args[0])


def _reads_floats_only(condition: Value) -> bool:
    op = condition.op
    if op is None or op.is_region or op.prim is effects.expect:
        return isinstance(condition, Const)
    if op.family is Family.LOGIC:
        return all(map(_reads_floats_only, op.args))
    return any(arg.type.is_inexact for arg in op.args)
