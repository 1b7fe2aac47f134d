"""Moves the outermost loops that threads can share into functions of their own.

Such a function takes its thread's number, the number of threads, the buffers that it adds into,
and then all else that it needs. Iterations are dealt out in a fixed way and shares are added up in
order, so a given number of threads always gives the same result.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var, free_in
from s2sad.ir.types import FLOAT, INT
from s2sad.lowering import costs
from s2sad.optimize import accumulators
from s2sad.primitives import arrays, functions, writes
from s2sad.primitives.elementwise import Elementwise

_WORK_FOR_A_THREAD = 250_000.0  # in cycles: several times what it costs to start one
_COPYING = 8.0  # and for each entry of a buffer that it must have its own copy of
_TURNS = 8  # uneven iterations are dealt out in this many rounds
_DEEPEST = 1  # inside more loops than this, a loop is taken to be short


@dataclass(frozen=True)
class Sharing:
    """The iterations of a lowered loop touch different entries, provided that `is_apart` holds."""

    loop: Op
    summed: Sequence[Value]  # except in these buffers, which they only add into
    is_apart: Value


def _joins(loop: Op, decisive: set[Value]) -> list[Elementwise] | None:
    """How the threads' shares of each carried value combine."""
    joins = []
    for position in range(len(loop.carried)):
        if extreme := accumulators.running_extreme(loop, position):
            joins.append(extreme)
        elif accumulators.can_reorder(loop, position, decisive):
            joins.append(functions.add)
        else:
            return None
    return joins


def _is_worthwhile(loop: Op, depth: int, deepest: int) -> bool:
    """Each function costs compile time, so loops that do little, or far less than others, stay."""
    if loop.mark == "prange":
        return True
    if depth + costs.nesting(loop) < deepest:
        return False
    bodies = [op.body for op in loop.walk() if op.is_loop]
    if depth > _DEEPEST or (depth and len(bodies) == 1):
        return depth <= _DEEPEST and costs.FUNCTION in map(costs.of_arithmetic, loop.walk())
    return len(bodies) > 4 or any(map(costs.is_demanding, bodies))


class _Outliner:
    def __init__(self, entry: Function, sharings: Sequence[Sharing], available: Var) -> None:
        self.sharings = {sharing.loop: sharing for sharing in sharings}
        self.available = available
        self.decisive = accumulators.decisive_values(entry)
        self.deepest = max(map(costs.nesting, entry.body.ops), default=0)
        self.count = 0

    def within(self, block: Block, depth: int) -> None:
        ops, block.ops = block.ops, []
        for op in ops:
            is_candidate = op in self.sharings and _is_worthwhile(op, depth, self.deepest)
            joins = _joins(op, self.decisive) if is_candidate else None
            if joins is not None:
                with b.detached(op.loc) as replacement:
                    totals = self._share(self.sharings[op], joins)
                block.ops += replacement.ops
                # The loop's results live on, as copies that the next rebuild removes.
                for var, total in zip(op.results, totals, strict=True):
                    var.op = Op(functions.cast, [total], {"to": var.type}, [var], loc=op.loc)
                    block.ops.append(var.op)
                continue
            for inner in op.blocks:
                self.within(inner, depth + op.is_loop)
            block.ops.append(op)

    def _threads(self, sharing: Sharing) -> Value:
        copying = sum(b.convert(b.dims(buffer)[0], FLOAT) for buffer in sharing.summed)
        wanted = costs.estimate(sharing.loop) / (_COPYING * copying + _WORK_FOR_A_THREAD)
        limit = b.convert(functions.where(sharing.is_apart, self.available, 1), FLOAT)
        count = b.convert(functions.minimum(wanted, limit), INT)
        return b.named(functions.maximum(count, 1), "threads")

    def _share(self, sharing: Sharing, joins: list[Elementwise]) -> list[Value]:
        loop, threads = sharing.loop, self._threads(sharing)
        shares = [arrays.new([threads], var.type.dtype, "shares") for var in loop.results]
        pairs = zip(loop.inits, joins, strict=True)
        starts = [
            b.placeholder(init.type) if join is functions.add else init for init, join in pairs
        ]
        self.count += 1
        function = Function(f"loop_{self.count}", loc=loop.loc)
        thread, count = Var(INT, "thread"), Var(INT, "threads")
        thread.bounds, count.bounds = (0, 2**20), (1, 2**20)
        with b.function_body(function):
            totals = _own_iterations(loop, thread, count, starts)
            for share, total in zip(shares, totals, strict=True):
                writes.store(share, total, thread, add=False)
        free = free_in(function.body)
        summed = [buffer for buffer in dict.fromkeys(sharing.summed) if buffer in free]
        given = [*summed, *(v for v in free if v not in (*summed, thread, count))]
        params = {var: var.clone() for var in given if isinstance(var, Var)}
        function.body.substitute(dict(params))
        function.params.extend([thread, count, *params.values()])
        b.call(function, [Const(0), threads, *given], len(summed))

        def gather(thread: Value, totals: list[Value]) -> list[Value]:
            rows = zip(joins, totals, shares, strict=True)
            return [
                b.convert(join(x, arrays.load(share, thread)), x.type) for join, x, share in rows
            ]

        return b.for_range(0, threads, loop.inits, gather, "thread") if joins else []


def _own_iterations(loop: Op, thread: Value, threads: Value, starts: list[Value]) -> list[Value]:
    (start, stop), step = loop.limits, loop.step
    local = loop.body.all_defined()
    regions = loop.body.regions()
    is_uneven = not all(op.is_for and local.isdisjoint(op.limits) for op in regions)
    turns = _TURNS if is_uneven else 1
    iterations = (stop - start + (step - 1 if step > 0 else step + 1)) // step
    width = b.named((functions.maximum(iterations, 0) // (turns * threads) + 1) * step, "width")

    def turn(number: Value, totals: list[Value]) -> list[Value]:
        # The last round goes first if the loop runs backwards, so one thread keeps its order.
        first = b.named(start + (number * threads + thread) * width, "first")
        end = (functions.minimum if step > 0 else functions.maximum)(first + width, stop)
        return b.finish_for(first, end, totals, loop.body, **loop.attrs)

    return b.for_range(0, turns, starts, turn, "turn", reverse=loop.attrs["reverse"])


def share_loops(entry: Function, sharings: Sequence[Sharing], available: Var) -> None:
    """How many threads are `available` becomes the last parameter of `entry`, if it matters."""
    _Outliner(entry, sharings, available).within(entry.body, 0)
    if any(available in op.args for op in entry.all_ops()):
        entry.params.append(available)
        close_over(entry)
