"""Whole-array operations that each backend hands to a library routine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Op, Value
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.types import array_or_scalar
from s2sad.primitives import arrays

# The dtype and the extents of each result, given the operands and the attributes.
Signature = Callable[..., Sequence[tuple[Any, Sequence[Any]]]]


class Routine(Primitive):
    """Takes arrays and gives new C-contiguous ones, or scalars.

    `numpy` and `compiled` are expressions in the operands `_0`, `_1`, ... and in `{attribute}`s.
    They may call the helpers of `emit.runtime`. Without `compiled`, Numba cannot run it.
    A derivative is either `tangent(results, operands, tangents, **attributes)`, or, for an
    operation linear in its first operand, `transpose(cotangent, operands, **attributes)`.
    """

    def __init__(
        self,
        name: str,
        signature: Signature,
        numpy: str,
        compiled: str | None = None,
        tangent: Callable[..., Tangents] | None = None,
        transpose: Callable[..., Value] | None = None,
    ) -> None:
        super().__init__(name)
        self.signature, self.numpy, self.compiled = signature, numpy, compiled
        self._tangent, self._transpose = tangent, transpose

    def infer(self, op: Op) -> Sequence[Any]:
        results = self.signature(*op.args, **op.attrs)
        return [array_or_scalar(dtype, len(shape)) for dtype, shape in results]

    def shapes(self, op: Op) -> Sequence[Sequence[Any]]:
        return [shape for _, shape in self.signature(*op.args, **op.attrs)]

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0,) if self._transpose else range(len(op.args)) if self._tangent else ()

    @property
    def has_transpose(self) -> bool:
        return self._transpose is not None

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        if self._tangent is None:
            return b.emit(self, [tangents[0], *op.args[1:]], op.attrs)
        return self._tangent(op.results, op.args, tangents, **op.attrs)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        assert self._transpose is not None
        operands = [op.args[0], *map(adjoint.primal, op.args[1:])]
        adjoint.add(op.args[0], self._transpose(cotangent, operands, **op.attrs))


def _reverse_cumsum(cotangent: Value, _: Sequence[Value]) -> Value:
    backwards = [arrays.WHOLE, (Const(None), Const(None), Const(-1))]
    return arrays.view(cumsum(arrays.view(cotangent, backwards)), backwards)


# These work along the rows of a matrix; the prelude brings other ranks and axes to that form.
cumsum = Routine(
    "cumsum",
    lambda a: [(a.type.dtype, a.shape)],
    "np.ascontiguousarray(np.cumsum(_0, axis=1))",
    "row_cumsum(_0)",
    transpose=_reverse_cumsum,
)
argsort = Routine(
    "argsort",
    lambda a: [(np.int64, a.shape)],
    "np.ascontiguousarray(np.argsort(_0, axis=1, kind='stable'))",
    "row_argsort(_0)",
)
argmax = Routine(
    "argmax", lambda a: [(np.int64, a.shape[:1])], "np.argmax(_0, axis=1)", "row_argmax(_0)"
)
argmin = Routine(
    "argmin", lambda a: [(np.int64, a.shape[:1])], "np.argmin(_0, axis=1)", "row_argmin(_0)"
)
flatnonzero = Routine(
    "flatnonzero", lambda a: [(np.int64, [None])], "np.flatnonzero(_0)", "true_positions(_0)"
)
