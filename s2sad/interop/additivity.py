"""Proves that a function of some rows is the sum of its values on any blocks of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.driver import pipeline
from s2sad.driver.compiling import compiling
from s2sad.driver.dispatch import guarded
from s2sad.errors import Location, UnsupportedError
from s2sad.frontend.program import Program
from s2sad.interop.row_kinds import (
    FIXED,
    OWN,
    SUM,
    ZERO,
    Is,
    Kind,
    Rules,
    common,
    mixed,
    of_constant,
)
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Axis, Block, Extent, Op, Value, Var
from s2sad.markers import MISS, Request
from s2sad.primitives import arrays, effects, reductions, writes
from s2sad.primitives.elementwise import Elementwise
from s2sad.transforms.derivative import Derivative

_NOTES = (effects.keep_constant, effects.copied_view)  # for later passes; they change nothing
_NEW_MEMORY = {arrays.allocate, arrays.copy, arrays.pack, arrays.stretched, arrays.take}
_NEW_MEMORY |= {reductions.matmul, reductions.total}


class _Unproved(Exception):
    """Its argument is the place responsible."""


def _is_new(value: Value) -> bool:
    op = value.op
    return op is not None and (op.prim in _NEW_MEMORY or isinstance(op.prim, Elementwise))


def _either(op: Op, control: Kind, first: Kind, second: Kind) -> Kind:
    """One of two values, chosen by something of the kind `control`."""
    if first == second and (control.is_fixed or (control == OWN and first.tag is Is.RUNNING)):
        return first
    if found := common([control, first, second]):
        return found
    is_sum = control.is_fixed and first.is_sum and second.is_sum
    return SUM if is_sum else mixed(op, [control, first, second])


class _Proof:
    """An array keeps its kind for life: a write that would change it ends the proof."""

    def __init__(self, program: Program, data: Sequence[Any]) -> None:
        self.entry, self.inputs = pipeline.readable_ir(program), program.inputs
        self.given = dict(zip(self.entry.params, program.inputs.parameters, strict=True))
        self.rules, self.kinds = Rules(self._is_one), dict[Value, Kind]()
        self.data = set(map(id, data))

    def results(self) -> list[Kind]:
        things = map(self.inputs.known_as, self.given.values())
        params = [Kind(Is.ROWS) if id(thing) in self.data else FIXED for thing in things]
        return self._block(self.entry.body, params, FIXED)

    def _is_one(self, extent: Extent) -> bool:
        if isinstance(extent, Axis) and (given := self.given.get(extent.array)):
            if is_one := given.example.shape[extent.axis] == 1:
                self.inputs.test(given.origin, f"{{}}.shape[{extent.axis}] == 1")
            return bool(is_one)
        return extent == 1

    def _of(self, values: Sequence[Value]) -> list[Kind]:
        return [self.kinds[v] if isinstance(v, Var) else of_constant(v) for v in values]

    def _block(self, block: Block, params: Sequence[Kind], control: Kind) -> list[Kind]:
        """`control` is the kind of what decides whether it runs."""
        self.kinds.update(zip(block.params, params, strict=True))
        for op in block.ops:
            self.kinds.update(zip(op.results, self._results(op, control), strict=True))
        return self._of(block.results)

    def _results(self, op: Op, control: Kind) -> list[Kind]:
        kinds = self._of(op.args)
        if op.is_if:
            inner = common([control, *kinds]) or mixed(op, [control, *kinds])
            sides = (self._block(side, [], inner) for side in op.blocks)
            return [_either(op, kinds[0], *pair) for pair in zip(*sides, strict=True)]
        if op.is_loop:
            is_whole = op.is_counted and op.attrs["step"] == 1 and kinds[0] == ZERO
            if is_whole and kinds[1].tag is Is.COUNT and control.is_fixed:
                return self._over_rows(op, kinds[1], kinds[2:])
            return self._loop(op, control)
        if op.is_call and not op.callee.is_recursive():
            self.rules.calls.append(op)
            results = self._block(op.callee.body, kinds, control)
            self.rules.calls.pop()
            return results
        if op.is_call or (op.prim.effect and not op.prim.can_fail and op.prim not in _NOTES):
            raise _Unproved(op.loc)
        if op.prim.writes:
            self._write(op, kinds, control)
        found = self.rules.result(op, kinds) if op.results else None
        is_scratch = found == FIXED and control == OWN and op.results[0].type.is_array
        found = OWN if is_scratch and _is_new(op.result) else found
        return [found or mixed(op, kinds)] * len(op.results)

    def _over_rows(self, op: Op, count: Kind, inits: Sequence[Kind]) -> list[Kind]:
        running = [Kind(Is.RUNNING, among=var) for var in op.carried]
        ends = self._block(op.body, [Kind(Is.INDEX, rows=count.rows), *running], OWN)
        return [
            SUM if init.is_sum and end == start else mixed(op, [init, end])
            for init, start, end in zip(inits, running, ends, strict=True)
        ]

    def _loop(self, op: Op, control: Kind) -> list[Kind]:
        carried, deciding = self._of(op.inits), self._of(op.limits)
        while True:
            count = common(deciding) or mixed(op, deciding)
            inner = common([control, count]) or mixed(op, [control, count])
            self.kinds.update(zip(op.carried, carried, strict=True))
            tested = self._block(op.blocks[0], [], inner) if op.is_while else []
            ends = self._block(op.body, [count] * len(op.indexes) + carried, inner)
            until = op.attrs.get("until")
            deciding = [
                count,
                *tested,
                *([] if until is None else [carried[until], ends[until]]),
            ]
            joined = [_either(op, count, *pair) for pair in zip(carried, ends, strict=True)]
            if joined == carried and (common(deciding) or mixed(op)) == count:
                return carried
            carried = joined

    def _write(self, op: Op, kinds: Sequence[Kind], control: Kind) -> None:
        target, base = kinds[0], root(op.args[0])
        if common([control, *kinds]) == FIXED:
            return
        if op.prim in (writes.store, writes.scatter, writes.assign):
            place: Kind | None = target
            if op.prim is not writes.assign:
                place = self.rules.taken(op.args[0], target, op.args[2:], kinds[2:])
            memory, source = self._of([base])[0], kinds[1]
            is_private = memory.tag is Is.ROWS or (memory == OWN and _is_new(base))
            if is_private and place == OWN and common([control, source]):
                return
            if is_private and place and control.is_fixed:
                rank = op.args[0].type.rank
                if indexes := op.args[2:]:
                    rank += max(index.type.rank for index in indexes) - len(indexes)
                if self.rules.broadcast([(place, [0] * rank), (source, op.args[1].shape)]) == place:
                    return
        raise _Unproved(mixed(op, [control, *kinds]).place)


@dataclass(frozen=True)
class Verdict:
    is_sum: bool
    place: Location | None  # what stands in the way, if it is not


class Additivity:
    """Keeps its verdict while calls pass the tests that the lowered program rests on."""

    def __init__(self, derivative: Derivative) -> None:
        self._derivative, self._loc = derivative, derivative._specialiser.loc
        self._latest: tuple[object, Callable[..., Any]] | None = None

    def __reduce__(self) -> Any:
        return Additivity, (self._derivative,)

    def verdict(self, args: Any, keywords: Any, data: dict[Any, Any]) -> Verdict:
        """`data` has the arrays among the arguments that stand for the rows, by their places."""
        if any(type(array) is not np.ndarray for array in data.values()):
            return Verdict(False, self._loc)  # the program would read it through a conversion
        if (latest := self._latest) and latest[0] == list(data):
            known: Verdict = latest[1](*args, **keywords)
            if known is not MISS:
                return known
        with compiling(self._loc):
            call = replace(self._derivative._call_like(args, keywords), request=Request("jit"))
            try:
                program = self._derivative._specialiser.lower(call, "numpy", guess_results=True)
            except UnsupportedError as error:  # perhaps only for want of those results
                return Verdict(False, error.location)
            found = self._judge(program, list(data.values()))
        self._latest = list(data), guarded(program, call, lambda *_, **__: found)
        return found

    def _judge(self, program: Program, data: Sequence[Any]) -> Verdict:
        if program.interface.updates or program.interface.shared:
            return Verdict(False, self._loc)  # each block would change the state
        try:
            results = _Proof(program, data).results()
        except _Unproved as error:
            return Verdict(False, error.args[0] or self._loc)
        failed = [kind.place or self._loc for kind in results if not kind.is_sum]
        return Verdict(not failed, next(iter(failed), None))
