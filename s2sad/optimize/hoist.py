"""Moves work that is the same on every iteration out of loops, in place."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.ir.primitive import IF
from s2sad.ir.shapes import static_shape
from s2sad.primitives import arrays, functions
from s2sad.primitives.elementwise import Elementwise


def _can_hoist(op: Op, compiled: bool) -> bool:
    is_pythons = not compiled and op.prim is functions.power and op.result.type.weak
    may_overflow = is_pythons and op.result.type.is_inexact  # and then Python raises
    return op.prim.can_speculate(op) and not may_overflow


def has_iterations(loop: Op) -> Value:
    """Emits the test of whether a `for` runs at all."""
    start, stop = loop.limits
    return start < stop if loop.step > 0 else start > stop


def _surely_runs(loop: Op) -> bool:
    step = 1 if loop.attrs.get("step", 1) > 0 else -1
    return loop.is_for and b.is_surely_less(*loop.limits[::step])


def _may_be_huge(op: Op) -> bool:
    """Whether `op` makes an array that may be far larger than any of its operands."""
    is_table = isinstance(op.prim, Elementwise) and op.result.type.rank > 1
    if not is_table or static_shape(op.result):
        return False
    return all(arg.shape != op.result.shape for arg in op.args)


def hoist_invariants(entry: Function, compiled: bool = False) -> None:
    memory = Memory(entry)
    for function in entry.reachable():
        _hoist_within(function.body, memory, compiled)


def _hoist_within(block: Block, memory: Memory, compiled: bool) -> None:
    ops: list[Op] = []
    for op in block.ops:
        for inner in op.blocks:
            _hoist_within(inner, memory, compiled)
        if op.is_loop:
            for inner in op.blocks:
                ops += _extract(op, inner, memory, compiled)
        ops.append(op)
    block.ops = ops


def _extract(loop: Op, block: Block, memory: Memory, compiled: bool) -> list[Op]:
    varying = {*loop.body.params, *block.defined()}
    may_be_skipped = block is loop.body and not _surely_runs(loop)
    hoisted, guarded, kept = list[Op](), list[Op](), list[Op]()
    costly: set[Value] = set()  # what must not be computed for a loop that does not run
    for op in block.ops:
        invariant = varying.isdisjoint(op.args) and _can_hoist(op, compiled)
        if invariant and not op.prim.is_view(op):
            is_changed = any(memory.written_inside(array, loop) for array in op.prim.reads(op))
            invariant = not (is_changed or memory.is_written(op.result))
        needs_guard = invariant and may_be_skipped
        needs_guard = needs_guard and (_may_be_huge(op) or not costly.isdisjoint(op.args))
        if needs_guard and loop.is_for and op.prim.reads(op):
            costly.add(op.result)
            guarded.append(op)
        elif invariant and not needs_guard:
            hoisted.append(op)
        else:
            kept.append(op)
            continue
        varying.difference_update(op.results)
    block.ops = kept
    return hoisted + _if_it_runs(loop, guarded) if guarded else hoisted


def _if_it_runs(loop: Op, ops: list[Op]) -> list[Op]:
    """A branch that runs `ops`. Their results get their shapes back inside the loop."""
    olds = [op.result for op in ops]
    then = Block(ops=ops, results=list(olds))
    with b.detached(ops[0].loc) as before:
        with b.nested() as otherwise:
            otherwise.results = [b.placeholder(var.type) for var in olds]
        branch = Op(IF, [has_iterations(loop)], blocks=[then, otherwise], loc=loop.loc)
        news = [branch.add_result(var.type, var.name) for var in olds]
        b.append(branch)
    with b.detached(None) as inside:
        given = {
            old: arrays.sized(new, *b.dims(old)) if old.type.rank else new
            for old, new in zip(olds, news, strict=True)
        }
    loop.body.substitute(given)
    loop.body.ops[:0] = inside.ops
    return before.ops
