"""What prelude code may ask of the front end, besides ordinary Python."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from s2sad.frontend import arithmetic, calls, demands, state
from s2sad.frontend import values as v
from s2sad.frontend.registry import native
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.primitives import arrays


@native
def static(value: Any, role: str = "this argument") -> Any:
    """`value`, known while lowering, with lists as tuples. An input is specialised on to make it so."""
    return demands.static(value, role)


@native
def is_known(value: Any) -> bool:
    return v.is_static(value)


@native
def refuse(reason: str, hint: str | None = None) -> NoReturn:
    state.refuse(reason, hint)


@native
def integer(value: Any) -> Any:
    """`operator.index`."""
    return demands.integer(value)


@native
def one_axis(axis: Any, rank: int) -> int:
    found: int = state.computed(normalize_axis_index, demands.static(axis, "this axis"), rank)
    return found


@native
def some_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """None is every axis."""
    if axis is None:
        return tuple(range(rank))
    found: tuple[int, ...] = state.computed(
        normalize_axis_tuple, demands.static(axis, "this axis"), rank
    )
    return found


@native
def primitive(prim: Any, /, *operands: Any, **attrs: Any) -> Any:
    """Emit a primitive as it is: its operands have been checked."""
    results = tuple(map(v.known, b.emit(prim, operands, attrs)))
    return results[0] if len(results) == 1 else results


def as_array(value: Any) -> Value:
    """For native code: `np.asarray(value)`."""
    return b.as_value(value if v.is_array(value) else calls.call(np.asarray, [value]))


def as_strong(value: Any) -> Value:
    """For native code: an array with axes, or one of NumPy's scalars."""
    return b.as_value(arithmetic.strong(arithmetic.operand(value)))


def as_dtype(dtype: Any) -> np.dtype[Any]:
    found: np.dtype[Any] = state.computed(np.dtype, demands.static(dtype, "this dtype"))
    if found.kind not in "biufc":
        state.refuse(f"arrays of {found} are not supported")
    return found


def filled(value: Value, lengths: list[Value]) -> Value:
    return arrays.copy(arrays.broadcast(value, *lengths))
