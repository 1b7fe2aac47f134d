"""Cuts a program into what the host runs and the kernels that it launches.

Arithmetic on resident numbers is put off, and then repeated wherever its result is needed: at
the start of a kernel, or on the host. Other work that is not parallel is gathered into kernels
of a single thread.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var, users_in
from s2sad.ir.rewriter import Rewriter
from s2sad.lowering.device.residence import runs_on_host, touches_memory
from s2sad.primitives import arrays, device, effects, reductions, writes
from s2sad.primitives.device import Launch

# Completes a kernel, given the axes of the user's launch. Also returns each scratch's room.
Finisher = Callable[[Function, str, list[int]], tuple[Launch, list[Value]]]

MOST_ARGUMENTS = 40  # CUDA passes a kernel 4 KB, of which an array takes 56 bytes


class _Draft(Rewriter):
    """A kernel in the making."""

    def __init__(self, placer: _Placer, first: Op) -> None:
        super().__init__()
        self.placer, self.kernel = placer, Function("kernel", loc=first.loc)
        self.scope = b.Scope(self.kernel.body)
        self.args: list[Value] = []
        self.members: list[Op] = []

    def _bring(self, var: Var) -> None:
        if var in self.values:
            return
        if var in self.placer.deferred and var not in self.placer.fetched:
            self.copy(self.placer.deferred[var])
        else:
            self.values[var] = param = var.clone()
            self.kernel.params.append(param)
            self.args.append(self.placer.fetched.get(var, var))

    def copy(self, op: Op) -> None:
        for var in op.free_variables():
            self._bring(var)
        with b.at(self.scope):
            self.inline(Block(ops=[op]))


class _Placer:
    def __init__(self, entry: Function, finish: Finisher) -> None:
        self.aliases, self.users = Aliases(entry), users_in(entry.body.blocks())
        self.finish = finish
        self.deferred: dict[Var, Op] = {}
        self.fetched: dict[Var, Value] = {}
        self.pending: _Draft | None = None  # a single thread's work, not launched yet
        self.made: set[Value] = set()  # by that
        self.has_checked_lengths = False

    def block(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        outer, self.fetched = self.fetched, dict(self.fetched)
        with b.at(b.Scope(block)):
            for op in ops:
                with b.located(op.loc):
                    self._place(op)
            self._flush()
            block.results = list(map(self._on_host, block.results))
        self.fetched = outer

    def _is_at_hand(self, value: Value) -> bool:
        """Whether the host can have `value` without waiting."""
        if not isinstance(value, Var) or value in self.fetched:
            return True
        return value not in self.made and value not in self.deferred

    def _place(self, op: Op) -> None:
        is_at_hand = all(map(self._is_at_hand, op.free_variables()))
        is_settled = op.prim is arrays.load and (
            "is_final" in op.attrs or not self.aliases.is_written(op.args[0])
        )
        if device.is_kernel(op):
            self._launch_loop(op)
        elif runs_on_host(op):
            op.args = list(map(self._on_host, op.args))
            self._flush()
            for inner in op.blocks:
                self.block(inner)
            b.append(op)
        elif op.prim.host_only or op.prim is effects.fail:
            self._run_on_host(op)
        elif is_settled:
            self.deferred[op.result] = op
        elif touches_memory(op):
            self._gather(op)
        elif is_at_hand:
            Block(ops=[op]).substitute(self.fetched)
            b.append(op)
        elif op.blocks or op.prim.effect:
            self.has_checked_lengths = True
            self._gather(op)
        else:
            self.deferred[op.result] = op

    def _run_on_host(self, op: Op) -> None:
        op.args = list(map(self._on_host, op.args))
        is_cleared = op.prim is writes.assign and self.pending and op.args[0] in self.pending.args
        is_seen = op.prim in (effects.show, effects.fail)
        is_library = op.prim in (reductions.matrix_product, device.call_library)
        if is_cleared or is_seen or is_library:
            self._flush()
        # A library would not heed a check that has failed on the device.
        if is_seen or (is_library and self.has_checked_lengths):
            device.settle()
        b.append(op)

    def _on_host(self, value: Value) -> Value:
        if not isinstance(value, Var) or self._is_at_hand(value):
            return self.fetched.get(value, value) if isinstance(value, Var) else value
        if value in self.made:
            self._flush()
        op = self.deferred[value]
        args = list(map(self._on_host, op.args))
        if op.prim is arrays.load:
            self._flush()
        with b.located(op.loc):
            found = (
                [device.fetch(*args)] if op.prim is arrays.load else b.emit(op.prim, args, op.attrs)
            )
        self.fetched[value] = b.named(b.convert(found[0], value.type), value.name)
        return self.fetched[value]

    def _gather(self, op: Op) -> None:
        if self.pending and len(self.pending.args) > MOST_ARGUMENTS:
            self._flush()
        self.pending = self.pending or _Draft(self, op)
        self.pending.copy(op)
        self.pending.members += op.walk()
        self.made.update(op.results)

    def _flush(self) -> None:
        draft, self.pending = self.pending, None
        if draft is None:
            return
        inside = {*draft.members, *(block for op in draft.members for block in op.blocks)}
        for var in (var for op in draft.members for var in op.results if var in self.made):
            if not inside.issuperset(self.users[var]):
                cell = arrays.new([1], var.type.dtype, var.name)
                draft.copy(Op(writes.store, [cell, var, Const(0)], {"add": False}))
                self._read_later(var, cell)
        self.made = set()
        self._launch(draft, "single", Const(None), [])

    def _read_later(self, var: Var, cell: Value) -> None:
        with b.detached() as reading:
            number = b.convert(arrays.load(cell, 0), var.type)
        self.deferred.update({op.result: op for op in reading.ops if op.result is not number})
        last = reading.ops[-1]
        self.deferred[var] = Op(last.prim, last.args, last.attrs, [var], loc=b.cursor.loc)

    def _launch_loop(self, loop: Op) -> None:
        self._flush()
        draft, axes = _Draft(self, loop), device.launch_axes(loop)
        if axes is not None:
            for op in loop.body.ops:
                draft.copy(op)
            return self._launch(draft, "given", Const(None), axes)
        draft.copy(loop)
        iterations: Value = Const(None)
        if all(map(self._is_at_hand, loop.args)):
            start, stop = map(self._on_host, loop.args)
            iterations = (stop - start) // loop.step
        self._launch(draft, "grid", iterations, [0])

    def _launch(self, draft: _Draft, kind: str, iterations: Value, axes: list[int]) -> None:
        given = dict[Value, Value](zip(draft.kernel.params, draft.args, strict=True))
        launch, rooms = self.finish(draft.kernel, kind, axes)
        declared = ((k, arg.made_by(device.shared_array)) for k, arg in enumerate(draft.args))
        launch = replace(
            launch, shared=tuple((k, op.attrs["shape"][0]) for k, op in declared if op)
        )
        with b.located(draft.kernel.loc):
            rooms = [given.get(room, room) for room in rooms]
            device.launch(iterations, *draft.args, *rooms, of=launch)


def place_kernels(entry: Function, finish: Finisher) -> None:
    _Placer(entry, finish).block(entry.body)
