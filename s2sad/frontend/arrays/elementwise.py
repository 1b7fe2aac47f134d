"""Element-wise operations by NumPy's rules, and writing their results in place."""

from __future__ import annotations

import numpy as np

from s2sad.frontend.arrays.operands import (
    check_broadcast,
    check_range,
    fitted,
    may_not_fit,
    operand,
    real_part,
)
from s2sad.frontend.core import control
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, fail, require
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value, Var
from s2sad.ir.types import FLOAT, INT, Type
from s2sad.primitives import complex_numbers, writes
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.exact_points import with_slope_of

ON_BOOLS = {
    f.bitwise_and: f.logical_and,
    f.bitwise_or: f.logical_or,
    f.bitwise_xor: f.logical_xor,
    f.invert: f.logical_not,
}


def _size(z: Value) -> Value:
    return f.hypot(real_part(z), complex_numbers.imaginary(z))


def _direction(z: Value) -> Value:
    """`np.sign` of a complex number, which has a slope wherever that is not zero."""
    size = _size(z)
    return with_slope_of(f.sign(z), z / f.where(size > 0, size, np.inf))


def elementwise(cx: Context, prim: Elementwise, *values: PyValue) -> Value:
    """Python's numbers alone give one of Python's."""
    operands = [operand(cx, value) for value in values]
    kinds = {value.type.kind for value in operands}
    prim = ON_BOOLS.get(prim, prim) if kinds == {"b"} else prim
    dtypes = computed(prim.dtypes, Op(prim, operands))
    for position, value in enumerate(() if prim is f.where else operands):
        if dtypes[-1].kind == "b" and may_not_fit(cx, value, dtypes[position]):
            operands[position] = b.convert(value, Type(INT.dtype))  # comparisons are exact
        else:
            check_range(cx, value, dtypes[position])
    if "c" in kinds and prim in (f.absolute, f.sign):
        return _size(operands[0]) if prim is f.absolute else _direction(operands[0])
    with b.one_step():
        check_broadcast(operands, prim.name)
        if prim is f.power and kinds <= set("biu") and operands[1].type.is_scalar:
            message = "Integers to negative integer powers are not allowed."
            require(operands[1] >= 0, ValueError, message)
        return prim(*operands)


def write_result(
    cx: Context, out: PyValue, result: PyValue, where: PyValue = True, add: bool = False
) -> PyValue:
    """Store a result in an `out=` argument, or in the target of an augmented assignment."""
    if isinstance(result, v.Choice):
        return control.by_cases(cx, lambda own: write_result(cx, out, own, where, add), result)
    out = out[0] if isinstance(out, tuple) else out
    if not v.is_array(out):
        fail(TypeError("return arrays must be of ArrayType"))
    value = operand(cx, result)
    if not (value.type.weak or np.can_cast(value.type.dtype, out.type.dtype, "same_kind")):
        change = f"from {value.type.dtype} to {out.type.dtype}"
        fail(TypeError(f"Cannot cast output {change} with rule 'same_kind'"))
    if where is not True:
        value = elementwise(cx, f.where, where, value, out)
    require(value.type.rank <= out.type.rank, ValueError, "non-broadcastable output operand")
    with b.one_step():
        writes.assign(out, fitted(cx, value, out.shape, out.type, "assign"), add=add)
    return out


def added_term(cx: Context, name: str, target: Type, value: PyValue) -> Value | None:
    """What `target += value` or `-=` adds, if adding it in the target's own dtype is the same."""
    if name not in ("add", "sub") or not v.is_numeric(value) or not target.is_inexact:
        return None
    term = operand(cx, value)
    if f.add.dtypes(Op(f.add, [Var(target), term]))[-1] != target.dtype:
        return None
    term = term if term.type.is_inexact else b.convert(term, FLOAT if term.type.weak else target)
    return term if name == "add" else -term
