"""Turns each cycle of calls into one loop with its own stack, so depth is not the native stack's.

The functions of a cycle are cut into segments at their recursive calls. Each iteration of the loop
runs the segment that `state` names; a call pushes the caller's live values, and resuming pops them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import UNBOUNDED, Block, Const, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import INT
from s2sad.primitives import effects, lists

_FINISHED = -1


@dataclass(eq=False)
class _Segment:
    params: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    ending: _Jump | _Fork | _Call | _Return | None = None
    live: dict[Var, None] = field(default_factory=dict)  # needed on entry, besides `params`


@dataclass
class _Jump:
    target: _Segment
    args: list[Value]


@dataclass
class _Fork:
    condition: Value
    then: _Segment
    otherwise: _Segment


@dataclass
class _Call:
    op: Op
    resume: _Segment


@dataclass
class _Return:
    function: Function
    args: list[Value]


def remove_recursion(entry: Function) -> None:
    """If there is any, `entry` gains a last parameter: the deepest recursion allowed."""
    limit = Var(INT, "recursion_limit")
    machines: dict[Function, Function] = {}
    waiting = [entry]
    for function in waiting:
        for op in function.body.walk():
            if op.is_call:
                if op.callee.is_recursive():
                    if op.callee not in machines:
                        machines[op.callee] = _Machine(op.callee, limit).build()
                    op.attrs = {"function": machines[op.callee]}
                if op.callee not in waiting:
                    waiting.append(op.callee)
    if machines:
        entry.params.append(limit)
        close_over(entry)


class _Copier(Rewriter):
    def function(self, old: Function) -> Function:
        return old


class _Machine:
    def __init__(self, first: Function, limit: Var) -> None:
        self.first, self.limit = first, limit
        self.cycle = [f for f in first.reachable() if first in f.reachable()]
        self.fixed = self._fixed_params()
        self.segments: list[_Segment] = []
        self.entries = {
            f: self._segment([p for p in f.params if p not in self.fixed]) for f in self.cycle
        }
        self.states = list(self.entries.values())  # the segments that the loop can start at
        self.resumes: dict[_Segment, Function] = {}
        for function, segment in self.entries.items():
            self._cut(function.body, segment).ending = _Return(function, function.body.results)
        self._find_live_values()

    def _recurses(self, op: Op) -> bool:
        return any(inner.is_call and inner.callee in self.entries for inner in op.walk())

    def _fixed_params(self) -> dict[Var, Var]:
        """Parameters that every call in the cycle passes on unchanged, with their origin."""
        origin: dict[Value, Var | None] = {param: param for param in self.first.params}
        calls = [op for op in self.first.all_ops() if op.is_call and op.callee in self.cycle]
        params = {param for function in self.cycle for param in function.params}
        changing = True
        while changing:
            changing = False
            for op in calls:
                for arg, param in zip(op.args, op.callee.params, strict=True):
                    if arg in origin or arg not in params:
                        given = origin.get(arg)
                        merged = given if origin.get(param, given) is given else None
                        changing |= param not in origin or origin[param] is not merged
                        origin[param] = merged
        return {p: source for p in params if (source := origin.get(p)) is not None}

    def _segment(self, params: Sequence[Var] = ()) -> _Segment:
        self.segments.append(_Segment(list(params)))
        return self.segments[-1]

    def _state(self, params: Sequence[Var]) -> _Segment:
        self.states.append(self._segment(params))
        return self.states[-1]

    def _cut(self, block: Block, current: _Segment) -> _Segment:
        """Add the operations of `block`, from `current` on. Returns the segment it ends in."""
        for op in block.ops:
            if not self._recurses(op):
                current.ops.append(op)
                continue
            after = self._state(op.results)
            if op.is_call:
                self.resumes[after] = op.callee
                current.ending = _Call(op, after)
            elif op.is_if:
                sides = [self._segment(), self._segment()]
                current.ending = _Fork(op.args[0], *sides)
                for side, start in zip(op.blocks, sides, strict=True):
                    self._cut(side, start).ending = _Jump(after, side.results)
            else:
                self._cut_loop(op, current, after)
            current = after
        return current

    def _cut_loop(self, op: Op, current: _Segment, after: _Segment) -> None:
        head, body, leave = self._state(op.body.params), self._segment(), self._segment()
        leave.ending = _Jump(after, list(op.carried))
        if op.is_while:
            current.ending = _Jump(head, op.args)
            self._cut(op.blocks[0], head).ending = _Fork(op.blocks[0].results[0], body, leave)
            following = []
        else:
            (start, stop), step, index = op.limits, op.step, op.index
            # The index now takes the value that ends the loop, too.
            index.bounds, index.below = UNBOUNDED, None
            with b.at(b.Scope(Block(ops=current.ops))):
                if op.attrs["reverse"]:
                    last = start + (stop - start - (1 if step > 0 else -1)) // step * step
                    start, stop, step = last, start - step, -step
            current.ending = _Jump(head, [start, *op.inits])
            with b.at(b.Scope(Block(ops=head.ops))):
                head.ending = _Fork(index < stop if step > 0 else index > stop, body, leave)
            with b.at(b.Scope(Block(ops=body.ops))):
                following = [index + step]
        end = self._cut(op.body, body)
        end.ending = _Jump(head, [*following, *op.body.results])
        if op.until is not None:
            stop_now, go_on = self._segment(), self._segment()
            stop_now.ending, go_on.ending = _Jump(after, op.body.results), end.ending
            end.ending = _Fork(op.body.results[op.until], stop_now, go_on)

    def _find_live_values(self) -> None:
        growing = True
        while growing:
            growing = False
            for segment in reversed(self.segments):
                needed: list[Value] = [v for op in segment.ops for v in op.free_variables()]
                match segment.ending:
                    case _Jump(target, args):
                        needed += [*args, *target.live]
                    case _Fork(condition, then, otherwise):
                        needed += [condition, *then.live, *otherwise.live]
                    case _Call(op, resume):
                        needed += [*op.args, *resume.live]
                    case _Return(_, args):
                        needed += args
                own = {*Block(segment.params, segment.ops).defined(), *self.fixed, self.limit}
                live = {v: None for v in needed if isinstance(v, Var) and v not in own}
                growing |= len(live) > len(segment.live)
                segment.live = live

    def build(self) -> Function:
        first = self.first
        params = {param: Var(param.type, param.name) for param in first.params}
        machine = Function(first.name, Block(list(params.values())), first.result_types, first.loc)
        self.outside: dict[Var, Value] = {p: params[origin] for p, origin in self.fixed.items()}
        self.state, self.caller, self.depth = (Var(INT, n) for n in ("state", "caller", "depth"))
        self.returned = {f: [Var(t, "returned") for t in f.result_types] for f in self.cycle}
        slots = [self.state, self.caller, self.depth]
        slots += (var for results in self.returned.values() for var in results)
        for segment in self.states:
            if segment not in self.resumes:
                slots += [*segment.params, *segment.live]
        self.slots = list(dict.fromkeys(slots))

        with b.function_body(machine), b.located(None):
            self.frames = {
                resume: b.named(lists.new(fields=(INT, *(v.type for v in resume.live))), "frames")
                for resume in self.resumes
            }
            counters = {self.state: Const(0), self.caller: Const(_FINISHED), self.depth: Const(0)}
            start = {**params, **counters}
            inits = [start.get(slot) or b.placeholder(slot.type) for slot in self.slots]
            carried = [Var(slot.type, slot.name) for slot in self.slots]
            with b.nested() as test:
                test.results = [carried[0].ne(_FINISHED)]
            with b.nested(carried) as body:
                body.results = self._dispatch(dict(zip(self.slots, carried, strict=True)), 0)
            finals = dict(zip(self.slots, b.finish_while(inits, test, body), strict=True))
        machine.body.results = [finals[slot] for slot in self.returned[first]]
        return machine

    def _dispatch(self, slots: dict[Var, Value], number: int) -> list[Value]:
        def enter() -> list[Value]:
            segment, current = self.states[number], dict(slots)
            copier = _Copier()
            copier.values = {**self.outside, **slots}
            if segment in self.resumes:
                current[self.caller], *saved = b.emit(lists.pop, [self.frames[segment]])
                current[self.depth] = slots[self.depth] - 1
                copier.bind(list(segment.live), saved)
                returned = self.returned[self.resumes[segment]]
                copier.bind(segment.params, [slots[var] for var in returned])
            return self._run(segment, copier, current)

        if number == len(self.states) - 1:
            return enter()
        is_here = slots[self.state].eq(number)
        return b.branch(is_here, enter, lambda: self._dispatch(slots, number + 1))

    def _run(self, segment: _Segment, copier: Rewriter, slots: dict[Var, Value]) -> list[Value]:
        copier.inline(Block(ops=segment.ops))
        slots = dict(slots)
        match segment.ending:
            case _Fork(condition, then, otherwise):
                sides = (partial(self._run, side, copier, slots) for side in (then, otherwise))
                return b.branch(copier.get(condition), *sides)
            case _Jump(target, args) if not target.ops and isinstance(target.ending, _Return):
                copier.bind(target.params, copier.get_all(args))
                return self._run(target, copier, slots)
            case _Jump(target, args):
                slots.update({var: copier.get(var) for var in target.live})
                slots.update(zip(target.params, copier.get_all(args), strict=True))
                slots[self.state] = Const(self.states.index(target))
            case _Call(op, resume):
                slots[self.depth] = slots[self.depth] + 1
                with b.located(op.loc):
                    deep = "maximum recursion depth exceeded"
                    effects.require(slots[self.depth] < self.limit, RecursionError, deep)
                    saved = copier.get_all(resume.live)
                    lists.push(self.frames[resume], slots[self.caller], *saved)
                given = zip(op.callee.params, copier.get_all(op.args), strict=True)
                slots.update({param: arg for param, arg in given if param not in self.fixed})
                slots[self.caller] = Const(self.states.index(resume))
                slots[self.state] = Const(self.states.index(self.entries[op.callee]))
            case _Return(function, args):
                slots.update(zip(self.returned[function], copier.get_all(args), strict=True))
                slots[self.state] = slots[self.caller]
        return [slots[slot] for slot in self.slots]
