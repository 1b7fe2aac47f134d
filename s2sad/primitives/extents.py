"""Integer operations on the lengths of axes."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.families import Family
from s2sad.ir.nodes import Axis, Bounds, Const, Extent, Op, Sliced, Stretch, Value
from s2sad.ir.primitive import Primitive
from s2sad.ir.types import INT

LONGEST = 2**47  # no array has a longer axis


class _Length(Primitive):
    cheap, total, gives = True, True, (INT,)
    family = Family.LENGTH

    def bounds(self, op: Op) -> Bounds:
        return 0, LONGEST

    def reads(self, op: Op) -> list[Value]:
        return []


class _Dim(_Length):
    def extent(self, op: Op) -> Extent:
        known: Extent = op.args[0].shape[op.attrs["axis"]]
        return known

    def fold(self, op: Op) -> Value | None:
        extent, own = self.extent(op), (op.args[0], op.attrs["axis"])
        is_own = isinstance(extent, Axis) and (extent.array, extent.axis) == own
        return None if is_own else b.measure(extent)


class _Stretch(_Length):
    """What lengths broadcast to."""

    def extent(self, op: Op) -> Extent:
        return shapes.stretch(*map(shapes.extent_of, op.args))

    def fold(self, op: Op) -> Value | None:
        extent = self.extent(op)
        given = tuple(map(shapes.extent_of, op.args))
        return None if isinstance(extent, Stretch) and extent.parts == given else b.measure(extent)


class _SliceLength(_Length):
    """Operands: the whole length, then start, stop and step, any of them None."""

    def extent(self, op: Op) -> Extent:
        return shapes.sliced(shapes.extent_of(op.args[0]), *map(shapes.bound_of, op.args[1:]))

    def can_speculate(self, op: Op) -> bool:
        return isinstance(op.args[3], Const)

    def fold(self, op: Op) -> Value | None:
        extent = self.extent(op)
        given = Sliced(shapes.extent_of(op.args[0]), *map(shapes.bound_of, op.args[1:]))
        return None if extent == given else b.measure(extent)


class _Bounded(_Length):
    """Its operand, which is known to lie within `bounds`."""

    total = False

    def bounds(self, op: Op) -> Bounds:
        known: Bounds = op.attrs["bounds"]
        return known


# Of two vectors, in entries: how far the second starts from the first, and their strides.
# `is_one_memory` promises that they are views of one array.
placement = Primitive("placement", gives=(INT, INT, INT))
# For compiled code: where a buffer starts, in entries.
address = Primitive("address", gives=(INT,), host_only=True)
bounded = _Bounded("bounded")
dim, stretch, slice_length = _Dim("dim"), _Stretch("stretch"), _SliceLength("slice_length")


def product(lengths: Sequence[Value]) -> Value:
    total: Value = Const(1)
    for length in lengths:
        total = total * length
    if total.bounds[0] >= 0:
        total.bounds = total.bounds[0], min(total.bounds[1], LONGEST)
    return total
