"""Reverses a `checkpointed` loop from snapshots. Each iteration is one segment of the user's.

    for s in segments:        for s in segments: snapshots.append(x); x = run(x)
        x = run(x)       ->   for s in reversed(segments):
                                  x = snapshots.pop(); run(x), saving; d_x = reverse of run(d_x)

The forward sweep runs a copy of the body, which saves only the state at its start. The reverse
brings that state back, runs the real body again with its effects left out, reverses it at once,
and leaves memory as it found it. See Griewank, "Achieving logarithmic growth of temporal and
spatial complexity in reverse automatic differentiation" (1992).

A `prange` loop whose iterations would share a tape is treated alike, with no state to save. Each
reverse iteration then has a tape of its own, and threads can share both loops. So is every kernel.
Its iterations are known to be independent, so one snapshot, taken before the loop, serves them all.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from s2sad.autodiff.forward_shadows import ForwardShadows
from s2sad.autodiff.recording import Recording, cannot_repeat, is_recording, only_replay
from s2sad.autodiff.residuals import Sweep
from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, root
from s2sad.ir.closures import close_over
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Block, Function, Op, Value, Var, free_in
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import GENERATOR
from s2sad.optimize import accumulators
from s2sad.optimize.accesses import changed_outside
from s2sad.primitives import arrays, draws, effects, lists, writes
from s2sad.primitives.device import is_kernel


def is_marked(op: Op) -> bool:
    return op.attrs.get("mark") == "checkpointed"


class _Copier(Rewriter):
    """Copies the callees too, and takes the marks off."""

    def rewrite(self, op: Op) -> Sequence[Value]:
        if is_marked(op):
            op = Op(op.prim, op.args, {**op.attrs, "mark": None}, op.results, op.blocks, op.loc)
        return super().rewrite(op)


def _is_nest(op: Op) -> bool:
    return op.is_counted and any(inner.is_loop or inner.is_call for inner in op.body.walk())


def _calls_in(block: Block) -> list[Op]:
    return [op for op in block.walk() if op.is_call]


def _writable(array: Var) -> Var:
    """`array`, unless it may repeat entries; then all that it is a view of."""
    view: Value = array
    while step := view.made_by(arrays.view, arrays.transpose, arrays.reshape):
        view = step.args[0]
    whole = root(array)
    return whole if view is not whole and isinstance(whole, Var) else array


def _move(old: Sequence[Value], new: Sequence[Value]) -> None:
    """The cotangents in some shadows go to others, which may be the same."""
    moved = []
    for shadow in old:
        moved.append(arrays.copy(shadow))
        writes.assign(shadow, b.placeholder(shadow.type.element), add=False)
    for shadow, cotangent in zip(new, moved, strict=True):
        writes.assign(shadow, arrays.sized(cotangent, *b.dims(shadow)), add=True)


def _take_over(whole: Value, last: Value, fields: list[int]) -> None:
    """The shadows in `last` replace those at the end of `whole`, and get their cotangents."""
    start = lists.length(whole) - lists.length(last)

    def replace(k: Value, _: list[Value]) -> list[Value]:
        old, new = b.emit(lists.get, [whole, start + k]), b.emit(lists.get, [last, k])
        _move([old[j] for j in fields], [new[j] for j in fields])
        lists.put(whole, start + k, *(new[j] if j in fields else x for j, x in enumerate(old)))
        return []

    b.for_range(0, lists.length(last), [], replace)


def separate_callees(entry: Function) -> None:
    """What a segment calls loses its effects when it is replayed, so nothing else may call it."""
    for loop in [op for op in entry.all_ops() if is_marked(op) or is_kernel(op)]:
        copier = Rewriter()
        for call in _calls_in(loop.body):
            if any(map(is_marked, call.callee.all_ops())) and loop in call.callee.all_ops():
                raise UnsupportedError("a checkpointed loop cannot call its own function", call.loc)
            has_effects = any(op.prim.acts or op.prim.writes for op in call.callee.all_ops())
            if has_effects or not call.callee.is_helper:
                call.attrs = {"function": copier.run(call.callee)}


def record_host_calls(entry: Function) -> Function:
    """Those in checkpointed loops, unless a replay can simply leave them out."""
    loops = [Function("loop", op.body) for op in entry.all_ops() if is_marked(op)]
    inside = (op for loop in loops for op in loop.all_ops() if op.prim is effects.expect)
    steps = [op for op in dict.fromkeys(inside) if cannot_repeat(op)]
    if not any(op.results or op.args[1:] for op in steps):
        return entry
    with b.detached(entry.loc) as prologue:
        recording = Recording(entry, steps)
    entry = recording.version(is_first=None)
    entry.body.ops[:0] = prologue.ops
    close_over(entry)
    return entry


class _Replay:
    def __init__(
        self, entry: Function, loop: Op, early: ForwardShadows, stand_ins: dict[Value, Value]
    ) -> None:
        self.stand_ins = stand_ins
        self.entry, self.loop, self.activity = entry, loop, early.activity
        self.shadows = shadows = set(early.companions.values())
        self.footprints = Footprints(entry)
        touched, free = self.footprints.of(loop), free_in(*loop.blocks)
        self.outside = self.footprints.reachable([*free, *loop.carried])
        changed = self.outside & (touched.writes | touched.adds)
        # What the loop fills and never looks at, such as a history, need not be brought back.
        self.unread = {group for group in changed - touched.reads if not group.is_aliased}
        self.unread |= {self._class(v) for v in free if v.type.is_list} & (changed - touched.reads)
        recordings = {self._class(op.args[0]) for op in entry.all_ops() if is_recording(op)}
        state = [
            v
            for v in (*free, *loop.carried)
            if v.type.in_memory and self._class(v) not in recordings
            if self._class(v) in changed - self.unread
            or (self._class(v) in touched.reads and self._changes_later(v))
        ]
        self.has_list_state = any(v.type.is_list for v in state)
        self.arrays = list(dict.fromkeys(_writable(v) for v in state if v not in shadows))
        self.kernel_state = [v for v in state if is_kernel(loop) and v not in shadows]
        if is_kernel(loop):
            self.arrays = []
            accesses = [a for own in changed_outside(loop, self.footprints).values() for a in own]
            self.uses = {(root(access.base), access.writes) for access in accesses}
            self.uses |= {(root(a.base), False) for a in accesses if a.op.is_call}
        self.appended: dict[AliasClass, tuple[Op, list[int]]] = {}
        self.generators = [v for v in (*free, *loop.carried) if v.type == GENERATOR]

    def needs_own_tape(self) -> bool:
        """Whether the iterations would share one, and need not."""
        local = self.loop.body.all_defined()
        inner = [op for op in self.loop.body.walk() if op.is_region]
        is_regular = all(op.is_counted and local.isdisjoint(op.limits) for op in inner)
        return not is_regular and self._is_stateless()

    def is_sum(self) -> bool:
        """Such a loop saves nothing in a gradient, so it should not fill memory for a pullback."""
        touched = self.footprints.of(self.loop)
        return self.outside.isdisjoint(touched.writes | touched.adds) and self._is_stateless()

    def _is_stateless(self) -> bool:
        """Whether any iteration can be run again by itself."""
        loop, touched = self.loop, self.footprints.of(self.loop)
        called = [self.footprints.of(call) for call in _calls_in(loop.body)]
        return not (
            touched.acts
            or self.arrays
            or any(v.type.is_list for v in loop.free_variables())
            or any(self.outside & (each.writes | each.adds) for each in called)
            or any(accumulators.additions(loop, k) is None for k in range(len(loop.carried)))
        )

    def _class(self, value: Value) -> AliasClass:
        return self.footprints.aliases.of(value)

    def _changes_later(self, value: Value) -> bool:
        """Whether `value`, or an array that it lists, may change once the loop has begun."""
        memory = self.activity.memory
        groups = memory.reached_from([value])
        return any(memory.written_after(v, self.loop) for g in groups for v in g.roots[:1])

    def _refuse(self, what: str, hint: str, place: Op | None = None) -> None:
        reason = f"a checkpointed loop runs twice, which is not supported with {what}"
        raise UnsupportedError(reason, (place or self.loop).loc, hint)

    def first_pass(self) -> tuple[Block, Value, Value]:
        """A copy of the body that saves the state; the tape of that; and one of the shadows."""
        loop, copier = self.loop, _Copier()
        params = [param.clone() for param in loop.body.params]
        copier.bind(loop.body.params, params)
        with b.at(b.Scope(Block(params))) as body:
            record = [
                *(params[1:] if is_marked(loop) else ()),
                *(b.named(arrays.copy(copier.get(v)), v.name) for v in self.arrays),
                *(draws.fork(copier.get(v)) for v in self.generators),
            ]
            states = self._push(record, "snapshots")
            body.results = copier.inline(Block([], loop.body.ops, loop.body.results))
            shadows = self._push([body.results[k] for k in self._shadow_positions()], "d_ends")
        for call in _calls_in(body):
            copier.run(next(old for old, new in copier.functions.items() if new is call.callee))
        return body, states, shadows

    def _push(self, record: list[Value], name: str) -> Value:
        with b.detached() as setup:
            tape = b.named(lists.new(fields=tuple(v.type for v in record), saved=True), name)
        self.entry.body.ops[:0] = setup.ops if record else []
        if record:
            lists.push(tape, *record)
        return tape

    def _shadow_positions(self) -> list[int]:
        return [k for k, v in enumerate(self.loop.carried) if v in self.shadows and v.type.is_array]

    def silence(self) -> None:
        body = self.loop.body
        functions = dict.fromkeys(f for call in _calls_in(body) for f in call.callee.reachable())
        for top in (body, *(function.body for function in functions)):
            only_replay(top)
            for block in top.blocks():
                block.ops = [op for op in block.ops if not self._is_done_once(op)]

    def _is_done_once(self, op: Op) -> bool:
        if op.prim in (effects.opaque, effects.expect):
            return not op.attrs.get("is_repeatable")
        is_output = op.prim.writes and self._class(op.args[0]) in self.unread
        listed = op.prim.record(op) if is_output else []
        shadows = [k for k, v in enumerate(listed) if v.type.in_memory and v in self.shadows]
        if shadows:
            if op.prim is not lists.push or any(listed[k].type.is_list for k in shadows):
                self._refuse("this list of differentiated values", "fill the rows of one array", op)
            op.args[0] = self._appended(op.args[0], shadows)
        return (is_output and not shadows) or op.prim is effects.show

    def _appended(self, shadows: Value, fields: list[int]) -> Value:
        """The list to which the replay appends, in place of `shadows`."""
        group = self._class(shadows)
        if group not in self.appended:
            whole = next(v for v in self.loop.free_variables() if self._class(v) is group)
            with b.detached():
                new = b.named(lists.new(fields=whole.type.fields), whole.name)
            assert new.op is not None
            self.stand_ins[new] = self.stand_ins.get(whole, whole)
            self.appended[group] = new.op, fields
        return self.appended[group][0].result

    def _snapshot_once(self, reverse: Block) -> None:
        """The replay reads copies and writes scratch; an array that it uses both ways goes back."""
        written = [v for v in self.kernel_state if (root(v), True) in self.uses]
        changed = [v for v in written if (root(v), False) in self.uses]
        with b.detached() as saving:
            copies = {
                v: b.named(arrays.copy(v), v.name and f"old_{v.name}") for v in self.kernel_state
            }
        with b.detached() as before:
            old = {v: arrays.sized(copy, *b.dims(v)) for v, copy in copies.items()}
            old |= {v: arrays.new_zeros_like(v) for v in written if v not in changed}
            latest = [b.named(arrays.copy(v), v.name and f"latest_{v.name}") for v in changed]
            for array in changed:
                writes.assign(array, old.pop(array), add=False)
        with b.detached() as after:
            for array, contents in zip(changed, latest, strict=True):
                writes.assign(array, contents, add=False)
        reverse.substitute(old)
        for block in self.entry.all_blocks():
            for position, op in reversed(list(enumerate(block.ops))):
                if op is self.loop:
                    block.ops[position:position] = saving.ops
                elif op.blocks and op.body is reverse:
                    block.ops[position : position + 1] = [*before.ops, op, *after.ops]

    def rewire(self, sweep: Sweep) -> None:
        loop, reverse = self.loop, sweep.reverse
        if self.has_list_state:
            changing = "a list that it reads, and that changes in it or after it"
            self._refuse(changing, "keep its items in an array")
        first, states, shadows = self.first_pass()
        self.silence()
        body, positions = loop.body, self._shadow_positions()
        with b.detached() as before:
            fetched = b.emit(lists.pop, [states]) if states.type.fields else []
            for position, param in enumerate(loop.carried if is_marked(loop) else ()):
                param.op = before.ops[0]
                param.op.results[position] = param
            copies = fetched[len(loop.carried) :]
            latest = [b.named(arrays.copy(v), v.name and f"latest_{v.name}") for v in self.arrays]
            for array, snapshot in zip(self.arrays, copies, strict=False):
                writes.assign(array, arrays.sized(snapshot, *b.dims(array)), add=False)
        with b.detached() as between:
            # Arrays made in the segment are made again, and so are their shadows.
            ends = b.emit(lists.pop, [shadows]) if positions else []
            _move(ends, [body.results[k] for k in positions])
            for made, fields in self.appended.values():
                before.ops.append(made)
                _take_over(self.stand_ins[made.result], made.result, fields)
        with b.detached() as after:
            for array, contents in zip(self.arrays, latest, strict=True):
                writes.assign(array, contents, add=False)
        body.substitute(dict(zip(self.generators, copies[len(self.arrays) :], strict=True)))
        if not is_marked(loop):
            body.substitute({total: b.placeholder(total.type) for total in loop.carried})
        reverse.ops = [*before.ops, *body.ops, *between.ops, *reverse.ops, *after.ops]
        reverse.substitute(sweep.in_reach)
        loop.blocks = [first]
        if is_marked(loop):
            loop.amend(mark=None)
        if self.kernel_state:
            self._snapshot_once(reverse)
        sweep.forward, sweep.is_merged = reverse, True


def replay_segments(
    entry: Function, sweeps: list[Sweep], early: ForwardShadows, compiled: bool
) -> None:
    """`sweeps` lists inner blocks before those around them."""
    is_cut = compiled and early.activity.derivation.is_cut
    stand_ins: dict[Value, Value] = {}  # for lists of shadows, in replays

    def callers_first(sweep: Sweep) -> float:
        """A first pass must copy its callees before they take snapshots of their own."""
        while sweep.parent:
            sweep = sweep.parent
        assert isinstance(sweep.owner, Function)
        return -math.inf if sweep.owner is entry else -len(sweep.owner.reachable())

    is_needed = any(op.attrs.get("mark") for op in entry.all_ops()) or is_cut
    outer_first = sweeps[::-1] if is_needed else []
    for sweep in sorted(outer_first, key=callers_first):
        loop = sweep.owner
        if not isinstance(loop, Op) or sweep.is_merged:
            continue
        must_replay = is_marked(loop) or is_kernel(loop)
        is_parallel = compiled and loop.attrs.get("mark") == "prange"
        is_nest = is_cut and sweep.parent and not sweep.parent.parent and _is_nest(loop)
        if not (must_replay or is_parallel or is_nest):
            continue
        local = loop.body.all_defined()
        needed = [v for v in sweep.reverse.operands() if v in local and isinstance(v, Var)]
        is_alive = sweep.reverse in entry.all_blocks()
        if not is_alive or not (needed or _calls_in(sweep.reverse)):
            continue
        replay = _Replay(entry, loop, early, stand_ins)
        if must_replay or (
            replay.is_sum() if is_nest and not is_parallel else replay.needs_own_tape()
        ):
            with b.located(loop.loc):
                replay.rewire(sweep)
            outer = sweep.parent
            while outer is not None:
                outer.holds_replay, outer = True, outer.parent
