"""How the value of each operation on all rows follows from its values on blocks of them."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from s2sad.errors import Location
from s2sad.ir.families import Family
from s2sad.ir.nodes import Extent, Op, Value, constant
from s2sad.primitives import arrays, custom, effects, extents, reductions, routines
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise


class Is(enum.Enum):
    FIXED = "the same for every block"
    ZERO = "the constant 0, which is both fixed and a sum"
    SUM = "the sum of the blocks' values"
    COUNT = "a sum, which is the length of `rows`"
    ROWS = "the blocks' values, end to end along `axis`"
    POSITIONS = "like rows, but each entry is where its own row lies `among` others"
    INDEX = "the index of a loop over `rows`"
    OWN = "in such a loop, a function of that iteration's row alone"
    RUNNING = "in such a loop, the carried variable `among` plus terms of that row"
    MIXED = "none of these, since the operation at `place`"


@dataclass(frozen=True)
class _Step:
    """Leads from one way of cutting an axis to another: by a mask, or else by a fixed factor."""

    by: Hashable
    calls: Hashable
    selects: bool


@dataclass(frozen=True)
class Kind:
    """Axes with equal `rows` are cut alike. That of the data itself is ()."""

    tag: Is
    axis: int = 0
    rows: tuple[_Step, ...] = ()
    among: Hashable = None
    place: Location | None = field(default=None, compare=False)

    @property
    def is_fixed(self) -> bool:
        return self.tag in (Is.FIXED, Is.ZERO)

    @property
    def is_own(self) -> bool:
        return self.is_fixed or self.tag is Is.OWN

    @property
    def is_sum(self) -> bool:
        return self.tag in (Is.ZERO, Is.SUM, Is.COUNT)

    @property
    def is_cut(self) -> bool:
        return self.tag in (Is.ROWS, Is.POSITIONS)

    def at(self, axis: int) -> Kind:
        return dataclasses.replace(self, axis=axis)


FIXED, ZERO, SUM, OWN = map(Kind, (Is.FIXED, Is.ZERO, Is.SUM, Is.OWN))
Operand = tuple[Kind, Sequence[Extent]]
_COMPARISONS = (Family.EQUALITY, Family.ORDERING)
_UNCHANGED = (arrays.copy, arrays.contiguous, arrays.sized, extents.bounded, effects.stop_gradient)


def mixed(op: Op, kinds: Sequence[Kind] = ()) -> Kind:
    """It blames the first operation that lost track."""
    return next((kind for kind in kinds if kind.tag is Is.MIXED), Kind(Is.MIXED, place=op.loc))


def common(kinds: Sequence[Kind]) -> Kind | None:
    """Any function of such values is of this kind."""
    if all(kind.is_own for kind in kinds):
        return FIXED if all(kind.is_fixed for kind in kinds) else OWN
    return None


class Rules:
    """Each gives None for what it cannot prove."""

    def __init__(self, is_one: Callable[[Extent], bool]) -> None:
        self._is_one = is_one
        self.calls: list[Op] = []  # what a function's variables stand for differs between calls

    def result(self, op: Op, kinds: Sequence[Kind]) -> Kind | None:
        first, prim = kinds[0] if kinds else FIXED, op.prim
        if prim is custom.custom:  # its rule need not be linear
            return None
        if found := common(kinds):
            return found
        if prim in _UNCHANGED and first.tag is not Is.RUNNING:
            return first
        if prim is extents.dim:
            if first.is_cut and first.axis == op.attrs["axis"]:
                return Kind(Is.COUNT, rows=first.rows)
            return FIXED if first.is_cut or first.is_sum else None
        if isinstance(prim, Elementwise) or prim is extents.stretch:
            operands = [(kind, arg.shape) for kind, arg in zip(kinds, op.args, strict=True)]
            if first.tag is Is.POSITIONS and kinds[-1].is_fixed:
                return _unravelled(op, first, tuple(self.calls))
            found = _of_counts(op, kinds, tuple(self.calls)) or _of_sums(op, kinds)
            return found or self.broadcast(operands)
        if prim is reductions.matmul:
            return self._product(op, *kinds)
        if first.tag is Is.SUM and prim.linear and prim is not arrays.pack:
            return SUM if common(kinds[1:]) == FIXED else None
        if prim is arrays.allocate:
            return _shaped(kinds)
        if prim in (arrays.broadcast, arrays.stretched):
            return self._spread(op.args[0], first, kinds[1:])
        if prim in (arrays.load, arrays.take):
            return self.taken(op.args[0], first, op.args[1:], kinds[1:])
        if prim is arrays.view:
            return _viewed(op, kinds)
        if prim is arrays.arange and first.tag is Is.COUNT:
            return Kind(Is.POSITIONS, 0, first.rows, first.rows)
        if prim is routines.flatnonzero and first.tag is Is.ROWS:
            chosen = _Step(op, tuple(self.calls), selects=True)
            return Kind(Is.POSITIONS, 0, (*first.rows, chosen), first.rows)
        return _rearranged(op, first, kinds[1:]) if first.tag is Is.ROWS else None

    def broadcast(self, operands: Sequence[Operand]) -> Kind | None:
        rank = max(len(shape) for _, shape in operands)
        cut = {k.at(k.axis + rank - len(shape)) for k, shape in operands if not k.is_fixed}
        if len(cut) != 1 or (found := cut.pop()).tag is not Is.ROWS:
            return None
        axis = found.axis - rank
        beside = (shape[axis] for k, shape in operands if k.is_fixed and len(shape) >= -axis)
        return found if all(map(self._is_one, beside)) else None

    def _spread(self, source: Value, kind: Kind, lengths: Sequence[Kind]) -> Kind | None:
        whole = _shaped(lengths)
        return whole and self.broadcast([(whole, [0] * len(lengths)), (kind, source.shape)])

    def taken(
        self, source: Value, kind: Kind, indexes: Sequence[Value], kinds: Sequence[Kind]
    ) -> Kind | None:
        """`source[indexes]`"""
        rank, kinds = max((index.type.rank for index in indexes), default=0), list(kinds)
        if kind.tag is Is.ROWS and kind.axis >= len(indexes):
            return kind.at(kind.axis - len(indexes) + rank) if common(kinds) == FIXED else None
        if kind.tag is Is.ROWS:
            along = kinds[kind.axis]
            if along == Kind(Is.INDEX, rows=kind.rows):
                kinds[kind.axis] = OWN
            elif along.tag is Is.POSITIONS and along.among == kind.rows:
                kinds[kind.axis] = Kind(Is.ROWS, along.axis, along.rows)
            else:
                return None
        elif not kind.is_fixed:
            return common([kind, *kinds])
        operands = [(k, index.shape) for k, index in zip(kinds, indexes, strict=True)]
        return common(kinds) or self.broadcast(operands)

    def _product(self, op: Op, left: Kind, right: Kind) -> Kind | None:
        ranks, rank = [arg.type.rank for arg in op.args], op.result.type.rank
        inner = ranks[0] - 1, max(ranks[1] - 2, 0)
        if left.tag is right.tag is Is.ROWS and left.rows == right.rows:
            if (left.axis, right.axis) == inner:
                return SUM if op.result.type.kind != "b" else None
            return left if left.axis == right.axis < min(ranks) - 2 else None
        if left.tag is Is.ROWS and right.is_fixed and left.axis == inner[0] - 1:
            return left
        if right.tag is Is.ROWS and left.is_fixed and right.axis == inner[1] + 1:
            return right.at(rank - 1)
        return SUM if {left, right} == {SUM, FIXED} else None


def _shaped(lengths: Sequence[Kind]) -> Kind | None:
    """An array with these lengths, whose entries are all alike."""
    cut = [(axis, kind) for axis, kind in enumerate(lengths) if not kind.is_fixed]
    is_counted = len(cut) == 1 and cut[0][1].tag is Is.COUNT
    return Kind(Is.ROWS, cut[0][0], cut[0][1].rows) if is_counted else None


def _of_counts(op: Op, kinds: Sequence[Kind], calls: Hashable) -> Kind | None:
    counts = [kind for kind in kinds if kind.tag is Is.COUNT]
    if len(counts) == len(kinds) and len(set(counts)) == 1:
        if op.prim in (extents.stretch, f.minimum, f.maximum):
            return counts[0]
        return FIXED if op.family in _COMPARISONS else None
    if len(kinds) != 2 or len(counts) != 1:
        return None
    count, other = counts[0], 1 - kinds.index(counts[0])
    if op.prim is f.multiply and kinds[other].is_fixed and op.result.type.kind == "i":
        return Kind(Is.COUNT, rows=(*count.rows, _Step(op.args[other].key, calls, selects=False)))
    is_never_empty = not any(step.selects for step in count.rows)
    return FIXED if op.family in _COMPARISONS and kinds[other] == ZERO and is_never_empty else None


def _unravelled(op: Op, flat: Kind, calls: Hashable) -> Kind | None:
    """The row or the column of a position in a flattened array."""
    among: Any = flat.among
    if among[-1:] != (_Step(op.args[-1].key, calls, selects=False),):
        return None
    if op.prim is f.floor_divide:
        return dataclasses.replace(flat, among=among[:-1])
    return Kind(Is.ROWS, flat.axis, flat.rows) if op.prim is f.remainder else None


def _of_sums(op: Op, kinds: Sequence[Kind]) -> Kind | None:
    first, last = kinds[0], kinds[-1]
    if first.tag is Is.RUNNING and last.is_own and op.prim in (f.add, f.subtract):
        return first if op.result.type.kind != "b" else None
    if last.tag is Is.RUNNING and first.is_own and op.prim is f.add:
        return last if op.result.type.kind != "b" else None
    is_linear: dict[object, bool] = {
        f.cast: first.is_sum and op.result.type.kind in "fc",
        f.multiply: (first.is_sum and last.is_fixed) or (first.is_fixed and last.is_sum),
        f.divide: first.is_sum and last.is_fixed,
        f.where: first.is_fixed and all(kind.is_sum for kind in kinds[1:]),
    }
    adds_sums = op.family is Family.SUM and first.is_sum and last.is_sum
    return SUM if adds_sums or is_linear.get(op.prim) else None


def _viewed(op: Op, kinds: Sequence[Kind]) -> Kind | None:
    source, rest = kinds[0], iter(kinds[1:])
    if not source.is_cut:
        return None
    found, others, axis, kept = None, [], 0, 0
    for subscript in arrays.subscripts(op):
        count = 0 if subscript is None else 3 if isinstance(subscript, tuple) else 1
        given = [next(rest) for _ in range(count)]
        if not count or axis != source.axis:
            others += given
        elif arrays.is_whole(subscript):
            found = source.at(kept)
        elif source.tag is Is.ROWS and given == [Kind(Is.INDEX, rows=source.rows)]:
            found = OWN
        axis, kept = axis + bool(count), kept + (count != 1)
    return found if common(others) in (FIXED, found) else None


def _rearranged(op: Op, source: Kind, rest: Sequence[Kind]) -> Kind | None:
    if op.prim is arrays.transpose:
        return source.at(op.attrs["axes"].index(source.axis))
    if op.prim in (reductions.total, reductions.largest, reductions.smallest):
        if source.axis not in op.attrs["axes"]:
            return source.at(source.axis - sum(axis < source.axis for axis in op.attrs["axes"]))
        return SUM if op.prim is reductions.total and op.result.type.kind != "b" else None
    if op.prim is arrays.reshape and source.axis == 0 and rest:
        # The size settles any one length, as it does for -1.
        is_kept = rest[0] == Kind(Is.COUNT, rows=source.rows)
        if is_kept and sum(not kind.is_fixed for kind in rest[1:]) <= 1:
            return source
        found = _shaped(rest)
        is_multiple = found and found.axis == 0 and found.rows[: len(source.rows)] == source.rows
        steps = found.rows[len(source.rows) :] if found else ()
        return found if is_multiple and not any(step.selects for step in steps) else None
    return None


def of_constant(value: Value) -> Kind:
    is_number = value.type.is_scalar and value.type.kind != "b"
    return ZERO if is_number and constant(value) == 0 else FIXED
