"""What prelude code may ask of the front end, besides ordinary Python."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from s2sad.frontend import (
    arithmetic,
    blends,
    calls,
    demands,
    entry_types,
    iteration,
    provenance,
    state,
)
from s2sad.frontend import values as v
from s2sad.frontend.registry import native
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.primitives import arrays, effects


@native
def static(value: Any, role: str = "this argument") -> Any:
    """`value`, known while lowering, with lists as tuples. Inputs are specialised on if need be."""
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
def integers(values: Any) -> tuple[Any, ...]:
    """One integer, or a sequence of them whose length must be known, as a tuple."""
    is_one = v.is_number(values) or (v.is_array(values) and values.type.rank == 0)
    return tuple(map(demands.integer, [values] if is_one else iteration.items(values)))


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


def fixed(value: Any) -> Any:
    """`value`, as a constant to every derivative."""
    return primitive(effects.stop_gradient, value, only=None)


@native
def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that applies `index` to one axis."""
    return (*[slice(None)] * axis, index)


@native
def with_length(shape: tuple[Any, ...], axis: int, *lengths: Any) -> tuple[Any, ...]:
    """`shape` with any number of `lengths` in the place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


@native
def regrouped(a: Any, shape: tuple[Any, ...]) -> Any:
    """`a` in a shape that is known to fit, for reading at once.

    Unlike `reshape`, this is never a view by an accident of layout, which a later write to `a`
    would have to refuse.
    """
    source = as_array(a)
    source = source if source.type.layout == "C" else arrays.copy(source)
    return arrays.reshape(source, *map(b.as_value, shape))


@native
def for_view(copy: Any, source: Any, part: str = "all") -> Any:
    """`copy`, where NumPy gives a view of `source`. A write that would show this is refused."""
    if v.is_array(copy) and v.is_array(source):
        b.emit(effects.stands_in, [copy, source], {"part": part})
    return copy


@native
def may_share(target: Any, other: Any) -> bool:
    """Whether a write to `target` might change `other`."""
    return v.is_array(target) and provenance.may_share(target, other)


@native
def is_contiguous(a: Any) -> bool:
    """Whether `a` is known to be contiguous, in C order."""
    return as_array(a).type.layout == "C"


def entries(a: Any) -> Any:
    """`np.ravel(a)`, for reading at once."""
    a = np.asarray(a)
    return a if a.ndim == 1 else regrouped(a, (a.size,))


def as_array(value: Any) -> Value:
    """For native code: `np.asarray(value)`."""
    value = entry_types.widened(value)
    if not v.is_array(value):
        value = calls.call(np.asarray, [blends.carrier_of(value), entry_types.widest(value)])
    return b.as_value(value)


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
