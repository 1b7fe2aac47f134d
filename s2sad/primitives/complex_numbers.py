"""Taking a complex number apart, and putting one together.

Multiplying by 1j would do neither: it makes NaN of an infinite part, and loses a zero's sign.
"""

from __future__ import annotations

import numpy as np

from s2sad.ir.nodes import Op
from s2sad.ir.types import COMPLEX, FLOAT, DType
from s2sad.primitives.elementwise import Elementwise


class _FromParts(Elementwise):
    """Python's `complex`, of two of its floats."""

    def dtypes(self, op: Op) -> tuple[DType, ...]:
        return FLOAT.dtype, FLOAT.dtype, COMPLEX.dtype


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
