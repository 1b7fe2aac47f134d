"""Makes long loops give the interpreter a turn now and then, so that Ctrl-C can stop them.

A `poll` counts the work done since the last turn. It costs compile time and keeps a loop from
being vectorised. So a light loop or nest that steps through memory has none: it ends with that
memory, and the loop around it counts its work. Others that could be vectorised run in chunks.
"""

from __future__ import annotations

import math
from collections import Counter

from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, Var, constant
from s2sad.ir.types import INT
from s2sad.optimize import accumulators
from s2sad.primitives import draws, effects, extents, reductions, writes
from s2sad.primitives.functions import accumulate, maximum, minimum, multiply, where
from s2sad.primitives.routines import Routine

# Work is counted in operations. `runtime.interrupts` gives a turn after a chunk of them.
_LIGHT_ITERATION, _CHUNK = 1 << 9, 1 << 22
_BRIEF = 1 << 14  # also what a loop counts for where its length is not known
_CALL, _ROUTINE = 1 << 16, 1 << 19

_Work = Counter[tuple[Value, ...]]  # a sum of products of lengths, each with its factor


def _most_iterations(loop: Op) -> float:
    start, stop = loop.limits
    if (strip := stop.made_by(minimum)) and loop.step > 0:
        (terms, first), (others, last) = b.affine(start), b.affine(strip.args[0])
        if terms == others:
            return last - first
    low, high = (start, stop) if loop.step > 0 else (stop, start)
    return max(high.bounds[1] - low.bounds[0], 0)


def _follows_an_index(op: Op) -> bool:
    return op.family in (Family.SUM, Family.PRODUCT) or op.prim in (where, extents.bounded)


def _moving_with(loop: Op, starts: set[Value]) -> set[Value]:
    moving = set(starts)
    for op in loop.body.walk():
        if op.is_for and op.args[0] in moving:
            moving.add(op.index)
        elif _follows_an_index(op) and not moving.isdisjoint(op.args):
            moving.add(op.result)
    return moving


def _accesses(loop: Op) -> set[Value]:
    """The positions, among those that every iteration reads or writes, that move with the index."""
    positions = {op.args[-1] for op in loop.body.ops if op.prim.accesses_entry}
    return positions & _moving_with(loop, {loop.index})


def _fills_memory(nest: Op) -> bool:
    """Whether each iteration of `nest` is light, and has a part of some array to itself."""
    ops, own = list(nest.body.walk()), _moving_with(nest, {nest.index})
    inner = [op for op in ops if op.is_loop and not any(o.is_loop for o in op.body.walk())]
    if len(ops) > _LIGHT_ITERATION or not inner:
        return len(ops) <= _LIGHT_ITERATION and bool(_accesses(nest))
    scaled = {op.result for op in ops if op.prim is multiply and op.result in own}
    rows = _moving_with(nest, set(scaled))
    # What steps a state through time may fill a tape, but is too slow to count on that.
    overwritten = {op.args[-1] for op in ops if op.prim is writes.store and not op.attrs["add"]}
    is_stateless = overwritten <= own and not any(var.type.in_memory for var in nest.carried)
    return is_stateless and all(op.is_for and _accesses(op) & rows for op in inner)


def _is_serial(loop: Op) -> bool:
    """Whether each iteration waits for a float from the last, a wait in which a poll is hidden."""

    def is_orderless(position: int) -> bool:
        found = accumulators.additions(loop, position)
        is_sum = found is not None and all(op.prim is accumulate for op in found)
        return is_sum or bool(accumulators.running_extreme(loop, position))

    floats = (k for k, var in enumerate(loop.carried) if var.type.is_scalar and var.type.is_inexact)
    return loop.until is not None or not all(map(is_orderless, floats))


def _without(work: _Work, unknown: list[Var]) -> _Work:
    local = set(unknown)
    for lengths in [lengths for lengths in work if not local.isdisjoint(lengths)]:
        del work[lengths]
        work[()] += _BRIEF
    return work


class _Poller:
    def __init__(self, entry: Function) -> None:
        self.watcher, self.polled = Var(INT, "watcher"), set[Op]()
        self.may_be_long = {
            function: any(op.is_loop or isinstance(op.prim, Routine) for op in function.all_ops())
            for function in entry.reachable()
        }

    def within(self, block: Block) -> _Work:
        """Adds the polls. Returns the work of `block` that none of them counts."""
        work: _Work = Counter({(): len(block.ops)})
        ops, block.ops = block.ops, []
        with b.at(b.Scope(block)):
            for op in ops:
                inside: _Work = sum(map(self.within, op.blocks), Counter())
                work.update(self._loop(op, inside) if op.is_loop else inside + self._hidden(op))
                b.append(op)
        return _without(work, block.defined())

    def _hidden(self, op: Op) -> _Work:
        """The work of loops that are not written out here."""
        if op.is_call and self.may_be_long[op.callee]:
            goes_deeper = any(map(self.may_be_long.get, op.callee.callees()))
            return Counter({(): _ROUTINE if goes_deeper else _CALL})
        if op.prim is reductions.matrix_product:
            return Counter([tuple(op.args[-3:])])
        is_routine = isinstance(op.prim, Routine) or op.prim is draws.draw
        makes_arrays = is_routine and (op.prim.writes or any(v.type.is_array for v in op.results))
        return Counter({(): _ROUTINE} if makes_arrays else {})

    def _loop(self, loop: Op, iteration: _Work) -> _Work:
        iteration = _without(iteration, loop.carried)
        iteration[()] += 1
        if loop.is_for:
            is_even, ops = iteration.keys() == {()}, list(loop.body.walk())
            if is_even and (whole := _most_iterations(loop) * iteration[()]) <= _BRIEF:
                return Counter({(): int(whole)})
            is_light = is_even and iteration[()] <= _LIGHT_ITERATION
            if is_light and self._leaves_it_to_inner_loops(loop):
                self.polled.add(loop)
                return Counter()
            is_plain = self.polled.isdisjoint(ops) and not any(map(self._hidden, ops))
            if is_plain and not _is_serial(loop):
                if _fills_memory(loop):
                    if constant(loop.args[0]) is None or loop.step < 0:
                        return Counter({(): _BRIEF})
                    return Counter({(loop.args[1], *key): n for key, n in iteration.items()})
                if not any(op.is_loop or op.prim.effect or op.is_call for op in ops):
                    _cut_into_chunks(loop, 128 * (_CHUNK // iteration[()] // 128 + 1))
                    iteration[()] = _CHUNK
        with b.located(None):
            work = sum(math.prod(lengths, start=factor) for lengths, factor in iteration.items())
        loop.body.ops.append(Op(effects.poll, [self.watcher, b.named(b.as_value(work), "work")]))
        self.polled.add(loop)
        return Counter()

    def _leaves_it_to_inner_loops(self, loop: Op) -> bool:
        """Whether one that polls starts on every iteration, and runs as far each time."""
        inner = [op for op in loop.body.ops if op in self.polled and op.is_for]
        local = set(loop.body.defined())
        return any(local.isdisjoint(op.limits) for op in inner)


def _cut_into_chunks(loop: Op, iterations: int) -> None:
    """`loop` becomes the outer one of two, so that the inner one can do without a poll."""
    stop, step = loop.args[1], loop.step
    first, carried = Var(INT, "first"), [param.clone() for param in loop.carried]
    with b.at(b.Scope(Block([first, *carried]))) as outer, b.located(loop.loc):
        end = first + (minimum if step > 0 else maximum)(stop - first, iterations * step)
        outer.results = b.finish_for(first, end, carried, loop.body, **loop.attrs)
    loop.blocks, loop.attrs = [outer], {**loop.attrs, "step": iterations * step, "mark": None}


def poll_in_long_loops(entry: Function) -> None:
    """If there are any, `entry` gains a last parameter; see `runtime.interrupts`."""
    poller = _Poller(entry)
    for function in entry.reachable():
        poller.within(function.body)
    if poller.polled:
        entry.params.append(poller.watcher)
        given = close_over(entry)
        for op in entry.all_ops():
            if "summed" in op.attrs:
                op.amend(watched=bool(given[op.callee]))
