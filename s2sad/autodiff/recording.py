"""Lets code run twice though it draws numbers or calls outside code.

                           if first:
    y = library(x)   ->        y = library(x); answers.append(y)
                           else:
                               y = answers[position]; position += 1

The second run must take the same path. An array that the call has changed is recorded with its
result. This is the record and replay of LeBlanc and Mellor-Crummey, "Debugging parallel programs
with Instant Replay" (1987).
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import Axis, Block, Function, Op, Value, Var, users_in
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import BOOL, INT
from s2sad.primitives import arrays, draws, effects, lists, reductions, writes


def cannot_repeat(op: Op) -> bool:
    return op.prim in (effects.expect, draws.draw) and not op.attrs.get("is_repeatable")


def is_recording(op: Op) -> bool:
    return op.prim is lists.push and "is_recording" in op.attrs


def _lent(step: Op) -> list[Value]:
    call = step.args[0].op if step.prim is effects.expect else None
    return [x for x in dict.fromkeys(call.args if call else ()) if x.type.is_array]


class Recording:
    """Emits the memory for some `steps` of `function`: each a draw, or the end of a host call."""

    def __init__(self, function: Function, steps: Iterable[Op]) -> None:
        self.function, users = function, users_in(function.all_blocks())
        self.steps = dict.fromkeys(steps)
        self.calls = {step.args[0].op: step for step in self.steps if step.prim is effects.expect}
        # An object that only these calls take is not needed without them.
        self.kept = {
            step: [x for x in step.results if not x.type.is_object or set(users[x]) - {*self.calls}]
            for step in self.steps
        }
        self.answers, self.positions = dict[Op, Value](), dict[Op, Value]()
        for step, kept in self.kept.items():
            changes = [of for x in _lent(step) for of in (BOOL, x.type.with_layout("C"))]
            fields = (*(x.type.with_layout("C") for x in kept), *changes) or (BOOL,)
            self.answers[step] = b.named(lists.new(fields=fields), "answers")
            self.positions[step] = arrays.new([1], INT.dtype, "position", zeroed=True)

    @property
    def memory(self) -> list[Value]:
        return [*self.answers.values(), *self.positions.values()]

    def version(self, is_first: bool | None) -> Function:
        """With None, each step finds out for itself. `memory` is still free in it."""
        return _Recorder(self, is_first).run(self.function)

    def closed_version(self, is_first: bool) -> Function:
        """It takes `memory` after its own parameters."""
        made = self.version(is_first)
        close_over(made)
        own: dict[Var, Value] = {x: x.clone() for x in self.memory if isinstance(x, Var)}
        made.body.substitute(own)
        made.params.extend(x for x in own.values() if isinstance(x, Var))
        return made


class _Recorder(Rewriter):
    def __init__(self, recording: Recording, is_first: bool | None) -> None:
        super().__init__()
        self.recording, self.is_first = recording, is_first

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op in self.recording.calls:  # it is made together with its `expect`
            return [b.placeholder(op.result.type)]
        if op not in self.recording.steps:
            return super().rewrite(op)
        answers, cell = self.recording.answers[op], self.recording.positions[op]
        if self.is_first:
            return self._record(op, answers)
        position = b.convert(arrays.load(cell, 0), INT)
        writes.store(cell, b.convert(position + 1, cell.type), 0, add=False)
        is_new = position >= lists.length(answers)
        if self.is_first is None:
            return b.branch(
                is_new,
                lambda: self._record(op, answers),
                lambda: self._replay(op, answers, position),
            )
        _require_same_path(~is_new)
        return self._replay(op, answers, position)

    def _made(self, step: Op) -> list[Value]:
        if call := step.args[0].op if step.prim is effects.expect else None:
            with b.located(call.loc):
                self.bind(call.results, super().rewrite(call))
        return list(super().rewrite(step))

    def _record(self, step: Op, answers: Value) -> list[Value]:
        lent = self.get_all(_lent(step))
        before, results = list(map(arrays.copy, lent)), self._made(step)
        kept = [results[step.results.index(x)] for x in self.recording.kept[step]]
        record = [arrays.copy(x) if x.type.is_array else x for x in kept]
        for array, old in zip(lent, before, strict=True):
            record += _if_changed(array, old)
        lists.push(answers, *(record or [b.as_value(False)]), is_recording=True)
        return results

    def _replay(self, step: Op, answers: Value, position: Value) -> list[Value]:
        with b.detached():
            like = b.emit(step.prim, self.get_all(step.args), step.attrs)  # for its shapes
        fields, results = iter(b.emit(lists.get, [answers, position])), []
        for old, var in zip(step.results, like, strict=True):
            value = next(fields) if old in self.recording.kept[step] else b.placeholder(var.type)
            if value.type.is_array:
                pairs = enumerate(zip(var.shape, value.shape, strict=True))
                shape = [own if n == Axis(var, k) else n for k, (n, own) in pairs]  # type: ignore[arg-type]
                value = arrays.copy(arrays.sized(value, *map(b.measure, shape)))
            results.append(value)
        for array in self.get_all(_lent(step)):
            is_changed, contents = next(fields), next(fields)
            with b.nested() as changing:
                writes.assign(array, arrays.sized(contents, *b.dims(array)), add=False)
            b.finish_if(is_changed, changing, Block())
        return results


def _if_changed(array: Value, old: Value) -> list[Value]:
    """Whether it is, and then a copy of it."""
    differing = reductions.total(b.convert(array.ne(old), INT), axes=tuple(range(array.type.rank)))
    is_changed = b.convert(differing > 0, BOOL)
    empty = array.type.with_layout("C")
    return [
        is_changed,
        *b.branch(is_changed, lambda: [arrays.copy(array)], lambda: [b.placeholder(empty)]),
    ]


def _require_same_path(condition: Value | bool) -> None:
    effects.require(condition, UnsupportedError, "this takes another path when it is run again")


def only_replay(block: Block) -> None:
    """Takes out of `block` the first runs of steps that find out for themselves."""
    for side in [op.blocks[0] for op in block.walk() if op.is_if]:
        if any(map(is_recording, side.ops)):
            loc, side.ops = side.ops[-1].loc, []
            with b.extending(side, loc):
                _require_same_path(False)
                side.results = [b.placeholder(value.type) for value in side.results]
