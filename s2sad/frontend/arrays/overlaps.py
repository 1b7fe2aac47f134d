"""Refuses, as they run, the writes in which NumPy would overwrite an entry before it reads it.

Between vectors, NumPy copies a source that overlaps only if their strides differ in sign. Otherwise
it picks a direction, which is enough only for equal strides. Through a mask it does neither.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from s2sad.frontend.core import provenance
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse_unless
from s2sad.ir import builder as b
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Const, Value
from s2sad.ir.types import INT
from s2sad.primitives import arrays, extents, reductions
from s2sad.primitives import functions as f


def _as_vector(cx: Context, source: Value, target: Value) -> Value | None:
    """`source`, if it is a vector that may lie in the memory of `target`."""
    if not (source.type.rank and provenance.may_share(cx, target, source)):
        return None
    if cx.on_device and root(source) is not root(target):  # addresses there are not known
        return None
    return arrays.view(source, [Const(0)] * (source.type.rank - 1))


def _has_numpys_strides(cx: Context, array: Value) -> bool:
    """Only for C order does generated code promise the memory that NumPy would have."""
    memory = provenance.memory_of(cx, array)
    is_given = memory in cx.inputs.origins
    return memory.type.layout == "C" or (memory.type.rank == 1 and not is_given)


def _placement(target: Value, source: Value) -> list[Value]:
    attrs = {"is_one_memory": root(source) is root(target)}
    return b.emit(extents.placement, [target, source], attrs)


def _when(condition: Value, check: Callable[[], None]) -> None:
    def checked() -> list[Value]:
        check()
        return []

    b.branch(condition, checked, list)


def _refuse_late_reads(places: Value, step: Value, is_late: Callable[..., Value]) -> None:
    """`places` are those written in turn, from the start of a source whose stride is `step`."""
    (count,), step = b.dims(places), f.where(step.eq(0), 1, step)
    written, read = arrays.arange(count), places // step
    is_shared = (places % step).eq(0) & (read >= 0) & (read < count)
    late = b.convert(is_shared & is_late(written, read), INT)
    refuse_unless(
        reductions.total(late, axes=(0,)).eq(0),
        "NumPy would overwrite some entries of this source before it reads them",
        "write .copy() after the source",
    )


def check_assignment(cx: Context, target: Value, source: Value) -> None:
    """Before `target[...] = source`."""
    if target.type.rank != 1 or (vector := _as_vector(cx, source, target)) is None:
        return
    if arrays.spacing(target) == arrays.spacing(vector):
        return
    (count,), (gap, stride, step) = b.dims(vector), _placement(target, vector)

    def is_late(written: Value, read: Value) -> Value:
        if not _has_numpys_strides(cx, target):
            return written.ne(read)
        lowest = gap + f.minimum((count - 1) * step, 0) - f.minimum((count - 1) * stride, 0)
        is_in_order = (lowest >= 0).eq(stride > 0)  # NumPy starts at the top if the source is lower
        return f.where(is_in_order, written < read, written > read)

    is_near = (count > 1) & (f.absolute(gap) < f.absolute(stride + step) * count)
    _when(
        stride.ne(step) & (stride * step > 0) & is_near,
        lambda: _refuse_late_reads(arrays.arange(count) * stride - gap, step, is_late),
    )


def check_masked(cx: Context, target: Value, source: Value, positions: Sequence[Value]) -> None:
    """Before `target[mask] = source`, where `positions` are `np.nonzero(mask)`."""
    if source.type.rank != 1 or len(positions) != target.type.rank:
        return
    if _as_vector(cx, source, target) is None:
        return
    (count,), axes = b.dims(source), range(target.type.rank)

    def check() -> None:
        places: Value = Const(0)
        for axis, along in enumerate(positions):
            line = arrays.view(target, [arrays.WHOLE if k == axis else Const(0) for k in axes])
            gap, stride, step = _placement(line, source)
            places = places + along * stride

        def is_late(written: Value, read: Value) -> Value:
            # A run of true entries is moved at once, if both sides are contiguous.
            end = arrays.take(places, f.minimum(f.maximum(read, 0), count - 1), unique=False)
            is_moved = stride.eq(1) & step.eq(1) & (end - places).eq(read - written)
            return (written < read) & ~is_moved

        _refuse_late_reads(places - gap, step, is_late)

    _when(count > 1, check)
