"""Moves work that is the same on every trip out of loops, in place."""

from __future__ import annotations

from s2sad.ir.aliases import Memory
from s2sad.ir.nodes import Block, Function, Op, Var, constant
from s2sad.primitives.elementwise import Elementwise

_PARTIAL = ("floor_divide", "remainder", "left_shift", "right_shift")


def can_speculate(op: Op, compiled: bool = True) -> bool:
    """Whether `op` is harmless on a path where the checks that guard it have not run."""
    if op.name in ("dim", "stretch", "overflows", "transpose", "sum"):
        return True
    if op.name in ("view", "slice_length"):
        steps = op.args[3::3]
        return "i" not in op.attrs.get("pattern", "") and not any(isinstance(s, Var) for s in steps)
    if not isinstance(op.prim, Elementwise):
        return False
    result = op.result
    if op.name in _PARTIAL or (op.name == "power" and not result.type.is_inexact):
        return bool(constant(op.args[1]))
    if op.name == "power" and result.type.weak and not compiled:
        return False  # Python raises where the result overflows
    if op.name == "cast":
        return result.type.is_inexact or not op.args[0].type.is_inexact
    pairs = (zip(arg.shape[::-1], result.shape[::-1], strict=False) for arg in op.args)
    return all(mine in (1, whole) for pair in pairs for mine, whole in pair)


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
    hoisted, kept = [], []
    for op in block.ops:
        invariant = varying.isdisjoint(op.args) and can_speculate(op, compiled)
        if invariant and not op.prim.is_view(op):
            invariant = not memory.is_written(op.result) and not any(
                memory.written_inside(array, loop) for array in op.prim.reads(op)
            )
        if invariant:
            varying.difference_update(op.results)
            hoisted.append(op)
        else:
            kept.append(op)
    block.ops = kept
    return hoisted
