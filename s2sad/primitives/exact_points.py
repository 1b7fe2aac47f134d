"""What `autodiff.exact_points` leaves in a program for the derivatives still to come."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.ir.families import Family
from s2sad.ir.nodes import Op
from s2sad.ir.primitive import Primitive
from s2sad.ir.shapes import Shape
from s2sad.ir.types import DType, Type
from s2sad.primitives.elementwise import Elementwise


class _WithSlopeOf(Elementwise):
    """The first operand, with the derivatives of the second, which equals it up to rounding."""

    family = Family.MARKER

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return (op.args[0].type.dtype,) * 3

    def infer(self, op: Op) -> Sequence[Type]:
        return [op.args[0].type]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [op.args[0].shape]


with_slope_of = _WithSlopeOf(
    np.add, None, lambda *_: 1.0, name="with_slope_of", path="with_slope_of"
)
# (count, witness): here `count` entries lie exactly on a kink, a root or an equality.
# That matters to a derivative in which `witness` varies, from the `order`-th derivative on.
tie = Primitive("tie", family=Family.MARKER, effect=True)
