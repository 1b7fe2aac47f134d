"""Keeps NVVM from fusing a product into an addition where the last digit matters.

The adjoint of a maximum finds its entry by `==`, on values that another kernel may compute again.
Were the two kernels to round differently, no entry would match.
"""

from __future__ import annotations

from s2sad.ir.nodes import Function, Value, Var


def round_before_comparing(entry: Function) -> None:
    compared = (op for op in entry.all_ops() if op.name in ("max", "min", "equal", "not_equal"))
    waiting: list[Value] = [arg for op in compared for arg in op.args if arg.type.kind == "f"]
    seen = set(waiting)
    while waiting:
        value = waiting.pop()
        op = value.op if isinstance(value, Var) else None
        if op is None or op.blocks or not op.prim.is_cheap(op):
            continue  # it is computed only once
        if op.name in ("add", "subtract"):
            op.attrs = {**op.attrs, "is_exact": True}
        waiting += (arg for arg in op.args if arg.type.kind == "f" and arg not in seen)
        seen.update(op.args)
