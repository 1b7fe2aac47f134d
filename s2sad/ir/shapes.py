"""Symbolic lengths of axes. Two extents that compare equal are equal at run time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from s2sad.ir.nodes import Axis, Const, Extent, Sliced, Stretch, Value, Var

Shape = tuple[Extent, ...]


def _order(extent: Any) -> tuple[Any, ...]:
    match extent:
        case Var():
            return (1, extent.serial)
        case Axis(array, axis):
            return (2, array.serial, axis)
        case Stretch(parts):
            return (3, *map(_order, parts))
        case Sliced(whole, start, stop, step):
            return (4, *map(_order, (whole, start, stop, step)))
    return (-1,) if extent is None else (0, extent)


def stretch(*extents: Extent) -> Extent:
    """The broadcast of lengths that are known to be compatible."""
    parts: list[Extent] = []
    for extent in extents:
        for part in extent.parts if isinstance(extent, Stretch) else (extent,):
            if isinstance(part, int) and part != 1:
                return part
            if part != 1 and part not in parts:
                parts.append(part)
    if len(parts) <= 1:
        return parts[0] if parts else 1
    return Stretch(tuple(sorted(parts, key=_order)))


def covers(whole: Extent, part: Extent) -> bool:
    """Whether `part` is already known to broadcast to `whole`."""
    if isinstance(whole, int):
        return part in (1, whole)
    return stretch(whole, part) == whole


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    return tuple(stretch(*(s[axis] for s in shapes if len(s) >= -axis)) for axis in range(-rank, 0))


def sliced(whole: Extent, start: Any, stop: Any, step: Any) -> Extent:
    step = 1 if step is None else step
    if any(isinstance(bound, Var) for bound in (start, stop, step)):
        return Sliced(whole, start, stop, step)
    if isinstance(whole, int):
        return len(range(whole)[start:stop:step])
    if step == -1 and start is None and stop is None:
        return whole
    if step == 1 and (start or 0) >= 0 and (stop is None or stop < 0):
        # One form for every trim by the same amount, so that x[1:] and x[:-1] agree.
        trimmed = (start or 0) - (stop or 0)
        if isinstance(whole, Sliced) and is_trim(whole):
            trimmed += whole.start
            whole = whole.whole
        return Sliced(whole, trimmed, None, 1) if trimmed else whole
    return Sliced(whole, start, stop, step)


def is_trim(extent: Sliced) -> bool:
    plain = extent.stop is None and isinstance(extent.step, int) and extent.step == 1
    return plain and isinstance(extent.start, int) and extent.start >= 0


def bound_of(value: Value) -> Any:
    return value.value if isinstance(value, Const) else value


def extent_of(value: Value) -> Extent:
    """The extent that an integer stands for when it is used as a length."""
    if isinstance(value, Const):
        return int(value.value)
    assert isinstance(value, Var)
    known = value.op.prim.extent(value.op) if value.op else None
    return value if known is None else known


def substitute(extent: Extent, replace: Callable[[Axis], Extent | None]) -> Extent:
    """`extent` with some axes replaced, looking through branches whose sides then agree."""
    seen: dict[Extent, Extent] = {}

    def visit(extent: Extent) -> Extent:
        if extent not in seen:
            seen[extent] = rebuild(extent)
        return seen[extent]

    def rebuild(extent: Extent) -> Extent:
        match extent:
            case Axis(array, axis):
                if (replacement := replace(extent)) is not None:
                    return replacement
                options = {visit(option.shape[axis]) for option in array.options}
                return options.pop() if len(options) == 1 else extent
            case Stretch(parts):
                return stretch(*map(visit, parts))
            case Sliced(whole, start, stop, step):
                return sliced(visit(whole), start, stop, step)
        return extent

    return visit(extent)


def static_shape(value: Value) -> tuple[int, ...] | None:
    known = tuple(extent for extent in value.shape if isinstance(extent, int))
    return known if len(known) == len(value.shape) else None


def is_small(value: Value) -> bool:
    """Whether it is known to have so few entries that handling all costs as little as one."""
    shape = static_shape(value)
    return shape is not None and math.prod(shape) <= 16


def variables_in(extents: Iterable[Any]) -> Iterator[Var]:
    """The variables that must be in scope for `extents` to be measured."""
    for extent in extents:
        match extent:
            case Var():
                yield extent
            case Axis(array, _):
                yield array
            case Stretch(parts):
                yield from variables_in(parts)
            case Sliced(whole, start, stop, step):
                yield from variables_in((whole, start, stop, step))
