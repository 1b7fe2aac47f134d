"""Many numbers or arrays of one type as a single vector, for a loop that takes them in turn.

These stand round a finished derivative, and so have no rules. See `optimize.rolling`.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir.nodes import Op
from s2sad.ir.primitive import Primitive
from s2sad.ir.shapes import Shape
from s2sad.ir.types import INT, Type, array


class _Join(Primitive):
    """The entries of all its operands, end to end."""

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.args[0].type.dtype, 1)]


class _Places(Primitive):
    """A row for each operand: where it starts once they are joined, and its lengths."""

    gives = (array(INT.dtype, 2),)


class _Split(Primitive):
    """The first operand, cut into pieces like the others."""

    def infer(self, op: Op) -> Sequence[Type]:
        return [like.type.with_layout("C") for like in op.args[1:]]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [like.shape for like in op.args[1:]]


join, places, split = _Join("join"), _Places("places"), _Split("split")
