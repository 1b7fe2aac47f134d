"""Taking a complex number apart, and putting one together.

Multiplying by 1j would do neither: it makes NaN of an infinite part, and loses a zero's sign.
"""

from __future__ import annotations

import numpy as np

from s2sad.ir.nodes import Op
from s2sad.ir.types import DType, Type, promote
from s2sad.primitives.elementwise import Elementwise


def part_type(of: Type) -> Type:
    """That of the real part of one entry."""
    return Type(np.zeros((), of.dtype).real.dtype, weak=of.weak)


class _FromParts(Elementwise):
    """Python's `complex`, which here takes NumPy's floats and arrays too."""

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        part = promote(*(arg.type for arg in op.args))
        return part, part, np.promote_types(part, np.complex64)


imaginary = Elementwise(
    np.absolute, lambda y, z: lambda g: -1j * g, name="imaginary", path="imaginary_part", cheap=True
)
from_parts = _FromParts(
    np.add,
    lambda y, p, q: 1.0,
    lambda y, p, q: lambda g: 1j * g,
    name="from_parts",
    path="complex",
    cheap=True,
)
from_parts.evaluate = complex
