"""Random numbers from NumPy's generators, which Numba draws bit for bit as NumPy does."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.ir.families import Family
from s2sad.ir.nodes import Op
from s2sad.ir.primitive import Primitive
from s2sad.ir.shapes import Shape, extent_of
from s2sad.ir.types import FLOAT, GENERATOR, Type, array, scalar
from s2sad.primitives.effects import Effect


class _Draw(Primitive):
    """`generator.method(*operands)`. If it is `sized`, the last operand is how many to draw."""

    family, effect, host_only = Family.RANDOM, True, True

    def infer(self, op: Op) -> Sequence[Type]:
        element = scalar(np.int64) if op.attrs["method"] == "integers" else FLOAT
        return [array(element.dtype, 1) if op.attrs["sized"] else element]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [(extent_of(op.args[-1]),) if op.attrs["sized"] else ()]


draw = _Draw("draw")
# `np.random.default_rng` of an integer, and a copy of another generator.
seeded, fork = (
    Effect(name, family=Family.RANDOM, gives=(GENERATOR,), host_only=True)
    for name in ("seeded", "fork")
)
