"""Makes one kernel of two that do not depend on each other, whatever their lengths.

    for i < m: A(i); for i < n: B(i)    ->    for i < max(m, n): if i < m: A(i); if i < n: B(i)

That saves a launch, and what both read comes from memory once.
"""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Block, Const, Function, Op, Value, constant
from s2sad.lowering.device.launches import MOST_ARGUMENTS
from s2sad.lowering.device.residence import host_blocks, runs_on_host
from s2sad.primitives.functions import maximum

_FURTHEST_MOVE = 48


def _is_plain(op: Op, footprints: Footprints) -> bool:
    """A kernel with no check that could guard another, and no needs that vary by thread."""
    if op.attrs.get("mark") != "kernel" or op.results or (constant(op.args[0]), op.step) != (0, 1):
        return False
    is_flat = not any(each.is_loop or each.prim.host_only for each in op.body.walk())
    return is_flat and not footprints.of(op).can_fail


def _partner(loop: Op, before: list[Op], footprints: Footprints) -> Op | None:
    """The kernel before `loop`, if it can wait for it and then run beside it."""
    passed = [loop]
    for op in reversed(before[-_FURTHEST_MOVE:]):
        if _is_plain(op, footprints):
            is_free = not any(footprints.of(op).conflicts(footprints.of(each)) for each in passed)
            fits = len({*op.free_variables(), *loop.free_variables()}) <= MOST_ARGUMENTS
            return op if is_free and fits else None
        if op.is_loop and runs_on_host(op):  # its arrays would stay alive all through that
            return None
        passed.append(op)
    return None


def _merge(first: Op, second: Op) -> None:
    count = maximum(first.args[1], second.args[1])
    index = b.loop_index(Const(0), count, 1, "entry")
    with b.nested([index]) as body:
        for loop in (first, second):
            part = Block([], loop.body.ops)
            part.substitute({loop.index: index})
            is_within: Value = Const(True) if loop.args[1] is count else index < loop.args[1]
            if constant(is_within):
                body.ops += part.ops
            else:
                b.finish_if(is_within, part, Block())
    b.finish_for(Const(0), count, [], body, 1, mark="kernel")


def merge_kernels(entry: Function) -> None:
    footprints = Footprints(entry)
    for block in list(host_blocks(entry.body)):
        ops, block.ops = block.ops, []
        for op in ops:
            if _is_plain(op, footprints) and (partner := _partner(op, block.ops, footprints)):
                block.ops.remove(partner)
                with b.extending(block, partner.loc):
                    _merge(partner, op)
            else:
                block.ops.append(op)
