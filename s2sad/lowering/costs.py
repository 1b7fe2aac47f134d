"""Rough costs of lowered code, in cycles."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Op, Value, Var
from s2sad.ir.types import FLOAT, INT
from s2sad.primitives import reductions
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import maximum

_UNKNOWN_ITERATIONS = 16.0
_IN_LIMITS = (Family.SUM, Family.PRODUCT, Family.EXTREME)
_CALL, _RECURSIVE_CALL = 100.0, 3000.0
DIVISION, FUNCTION = 2.0, 8.0  # for one lane of a vector


def of_arithmetic(op: Op) -> float:
    """What `op` costs beyond an addition, if it is arithmetic on floats."""
    if not isinstance(op.prim, Elementwise) or not op.result.type.is_inexact:
        return 0.0
    return DIVISION if op.prim.divides else 0.0 if op.prim.is_cheap(op) else FUNCTION


def is_demanding(body: Block) -> bool:
    """Whether an iteration is more than a few quick operations on a few arrays."""
    ops = list(body.walk())
    traffic = sum(op.prim.accesses_entry for op in ops)
    is_open = any(op.is_call or op.is_while or op.prim is reductions.matrix_product for op in ops)
    return is_open or traffic >= 8 or sum(map(of_arithmetic, ops)) >= FUNCTION


def nesting(op: Op) -> int:
    """How many loops of unknown length surround the innermost work of `op`."""
    if op.prim is reductions.matrix_product:
        return sum(isinstance(length, Var) for length in op.args[-3:])
    is_open = op.is_while or (op.is_for and op.args[1].bounds[1] > _UNKNOWN_ITERATIONS)
    return is_open + max((nesting(inner) for block in op.blocks for inner in block.ops), default=0)


def estimate(loop: Op) -> Value:
    """Emits, ahead of `loop`, the arithmetic for its cost."""
    local = loop.body.all_defined()
    middles: dict[Value, Value | None] = {}

    def typical(value: Value) -> Value | None:
        op = value.op
        if value not in local or value in middles:
            return middles.get(value, value)
        if op is None or value.type != INT or op.family not in _IN_LIMITS:
            return None
        args = list(map(typical, op.args))
        middles[value] = None if None in args else b.emit(op.prim, args, op.attrs)[0]
        return middles[value]

    def count(value: Value | None) -> Value | float:
        return _UNKNOWN_ITERATIONS if value is None else b.convert(maximum(value, 0), FLOAT)

    def of_block(block: Block) -> Value | float:
        parts = list(map(of_op, block.ops))
        fixed = sum(part for part in parts if isinstance(part, float))
        return sum((part for part in parts if isinstance(part, Value)), fixed + 0.0)

    def of_op(op: Op) -> Value | float:
        if op.is_for:
            start, stop = map(typical, op.limits)
            iterations = (stop - start) // op.step if start and stop else None
            middles[op.index] = start + (stop - start) // 2 if start and stop else None
            return count(iterations) * of_block(op.body)
        if op.blocks:
            return (_UNKNOWN_ITERATIONS if op.is_loop else 0.5) * sum(map(of_block, op.blocks))
        if op.is_call:
            return _RECURSIVE_CALL if op.callee.is_recursive() else _CALL
        if op.prim is reductions.matrix_product:
            rows, inner, columns = (count(typical(n)) for n in op.args[-3:])
            return 0.1 * rows * inner * columns
        return of_arithmetic(op) + 0.25

    return b.as_value(of_op(loop))
