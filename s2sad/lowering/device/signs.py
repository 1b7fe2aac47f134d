"""Refuses the integer arithmetic that means one thing in a compiled kernel and another to NumPy.

Where a uint64 meets a signed integer, Numba gives an int64. NumPy gives a uint64 if the other is a
literal, and otherwise a float. A derivative by NumPy's rules would draw other random numbers than
its kernel did.
"""

from __future__ import annotations

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.ir.nodes import Block, Function, Op, Value, constant
from s2sad.primitives import functions as f

# Their low bits do not depend on the sign of either operand.
_WRAPPING = (f.add, f.subtract, f.multiply, f.bitwise_and, f.bitwise_or, f.bitwise_xor)
_DIVIDING = (f.floor_divide, f.remainder)


def _is_uint64(value: Value) -> bool:
    return value.type.kind == "u" and value.type.dtype == np.uint64


def _is_signed(value: Value) -> bool:
    return value.type.kind == "i" and (constant(value) or 0) < 2**63


def _is_mask(op: Op | None) -> bool:
    masks = map(constant, op.args) if op and op.prim is f.bitwise_and else ()
    return any(mask is not None and mask < 2**63 for mask in masks)


def _has_top_bit_clear(value: Value) -> bool:
    return bool(value.made_by(f.right_shift)) or _is_mask(value.made_by(f.bitwise_and))


def _ignores_sign(op: Op) -> bool:
    return op.prim.accesses_entry or (op.prim is f.cast and op.result.type.kind != "f")


def _refusal(op: Op) -> UnsupportedError:
    reason = "a uint64 meets a signed integer here, for which Numba and NumPy have different rules"
    return UnsupportedError(reason, op.loc, "convert both to one type, as with np.uint64(12345)")


def _check(block: Block, mixed: dict[Value, Op]) -> None:
    """`mixed` has the values whose bits are right but whose sign is ambiguous, with the cause."""
    for op in block.ops:
        cause = next((mixed[arg] for arg in op.args if arg in mixed), None)
        unsigned = list(filter(_is_uint64, op.args))
        if op.prim in _WRAPPING + _DIVIDING and unsigned and any(map(_is_signed, op.args)):
            is_divided = op.prim in _DIVIDING
            if op.result.type.kind == "f" or (is_divided and not _has_top_bit_clear(unsigned[0])):
                raise _refusal(op)
            cause = cause if is_divided else cause or op
        if cause and op.prim in (*_WRAPPING, f.left_shift, f.invert) and _is_uint64(op.result):
            if not _is_mask(op):
                mixed[op.result] = cause
        elif cause and not _ignores_sign(op):
            raise _refusal(cause)
        for inner in op.blocks:
            _check(inner, mixed)
    for value in filter(mixed.__contains__, block.results):
        raise _refusal(mixed[value])


def refuse_mixed_signs(kernel: Function) -> None:
    for function in kernel.reachable():
        _check(function.body, {})
