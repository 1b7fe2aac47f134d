"""Keeps NVVM from fusing a product into an addition where the last digit matters.

The reverse sweep computes cheap values again, and must decide by them as the forward one did. Were
the two to round differently, it could take the other side of a branch, read another entry, or find
no entry equal to a maximum.
"""

from __future__ import annotations

from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Function, Op, Value
from s2sad.primitives import functions, reductions
from s2sad.primitives.elementwise import Elementwise


def decides(op: Op) -> bool:
    """Whether the last digit of a float operand can change the result by a whole step."""
    is_whole = not op.blocks and any(var.type.kind in "biu" for var in op.results)
    jumps = isinstance(op.prim, Elementwise) and op.prim.jumps
    return is_whole or jumps or op.prim in (reductions.largest, reductions.smallest)


def _recomputed_from(value: Value) -> list[Value]:
    op = value.op
    is_repeated = op and not op.blocks and op.prim.is_cheap(op)
    return [arg for arg in op.args if arg.type.kind == "f"] if op and is_repeated else []


def round_before_comparing(entry: Function) -> None:
    compared = (arg for op in entry.all_ops() if decides(op) for arg in op.args)
    for value in reached((arg for arg in compared if arg.type.kind == "f"), _recomputed_from):
        if op := value.made_by(functions.add, functions.subtract):
            op.amend(is_exact=True)
