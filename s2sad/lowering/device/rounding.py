"""Keeps NVVM from fusing a product into an addition where the last digit matters.

The reverse sweep computes cheap values again, and must decide by them as the forward one did. Were
the two to round differently, it could take the other side of a branch, read another entry, or find
no entry equal to a maximum.
"""

from __future__ import annotations

from s2sad.ir.nodes import Function, Op, Value
from s2sad.primitives import functions, reductions
from s2sad.primitives.elementwise import Elementwise


def _decides(op: Op) -> bool:
    """Whether the last digit of a float operand can change the result by a whole step."""
    is_whole = not op.blocks and any(var.type.kind in "biu" for var in op.results)
    jumps = isinstance(op.prim, Elementwise) and op.prim.jumps
    return is_whole or jumps or op.prim in (reductions.largest, reductions.smallest)


def round_before_comparing(entry: Function) -> None:
    compared = filter(_decides, entry.all_ops())
    waiting: list[Value] = [arg for op in compared for arg in op.args if arg.type.kind == "f"]
    seen = set(waiting)
    while waiting:
        value = waiting.pop()
        op = value.op
        if op is None or op.blocks or not op.prim.is_cheap(op):
            continue  # it is computed only once
        if op.prim in (functions.add, functions.subtract):
            op.attrs = {**op.attrs, "is_exact": True}
        waiting += (arg for arg in op.args if arg.type.kind == "f" and arg not in seen)
        seen.update(op.args)
