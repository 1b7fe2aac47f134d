"""Whole-array operations that each backend hands to a library routine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.nodes import Const, Op, Value
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.shapes import extent_of
from s2sad.ir.types import array_or_scalar
from s2sad.primitives import arrays
from s2sad.primitives.reductions import Bilinear

# The dtype and the extents of each result, given the operands and the attributes.
Signature = Callable[..., Sequence[tuple[Any, Sequence[Any]]]]

_BACKWARDS = (Const(None), Const(None), Const(-1))


class Routine(Primitive):
    """Takes arrays and gives new C-contiguous ones, or scalars.

    `numpy` and `compiled` are expressions in the operands `_0`, `_1`, ... and in `{attribute}`s.
    They may call the helpers of `runtime`. Without `compiled`, Numba cannot run it.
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
        **traits: Any,
    ) -> None:
        super().__init__(name, **traits)
        self.signature, self.numpy, self.compiled = signature, numpy, compiled
        self._tangent, self._transpose = tangent, transpose
        self.has_transpose = bool(transpose) or type(self).transpose is not Routine.transpose

    def infer(self, op: Op) -> Sequence[Any]:
        results = self.signature(*op.args, **op.attrs)
        return [array_or_scalar(dtype, len(shape)) for dtype, shape in results]

    def shapes(self, op: Op) -> Sequence[Sequence[Any]]:
        return [shape for _, shape in self.signature(*op.args, **op.attrs)]

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0,) if self._transpose else range(len(op.args)) if self._tangent else ()

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        if self._tangent is None:
            return b.emit(self, [tangents[0], *op.args[1:]], op.attrs)
        return self._tangent(op.results, op.args, tangents, **op.attrs)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        assert self._transpose is not None
        operands = [op.args[0], *map(adjoint.primal, op.args[1:])]
        adjoint.add(op.args[0], self._transpose(cotangent, operands, **op.attrs))


class _Correlation(Bilinear, Routine):
    """`c[k] = sum(a[k + j + offset] * v[j])` for `k < count`, over the `j` that both vectors have.

    Operands: a, v, offset, count.
    """

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        careful = adjoint.needs_care(op) or op.attrs["careful"]
        signal, kernel, offset, _ = op.args
        (length,), (width,) = b.dims(signal), b.dims(kernel)
        if adjoint.wants(signal):
            flipped = arrays.view(adjoint.primal(kernel), [_BACKWARDS])
            lag = 1 - width - offset
            adjoint.add(signal, self(cotangent, flipped, lag, length, careful=careful))
        if adjoint.wants(kernel):
            wide = (b.convert(v, sums.widened(v.type)) for v in (adjoint.primal(signal), cotangent))
            adjoint.add(kernel, self(*wide, offset, width, careful=careful))


def _reverse_cumsum(cotangent: Value, _: Sequence[Value]) -> Value:
    backwards = [arrays.WHOLE, _BACKWARDS]
    wide = b.convert(cotangent, sums.widened(cotangent.type))
    return b.convert(arrays.view(cumsum(arrays.view(wide, backwards)), backwards), cotangent.type)


# These work along the rows of a matrix; the library brings other ranks and axes to that form.
cumsum = Routine(
    "cumsum",
    lambda a: [(a.type.dtype, a.shape)],
    "np.ascontiguousarray(np.cumsum(_0, axis=1, dtype=_0.dtype))",
    "row_cumsum(_0)",
    transpose=_reverse_cumsum,
)
argsort = Routine(
    "argsort",
    lambda a: [(np.int64, a.shape)],
    "np.ascontiguousarray(np.argsort(_0, axis=1, kind='stable'))",
    "row_argsort(_0)",
)
# These order entries as NumPy does on this processor, so compiled code has to ask it.
unstable_argsort = Routine(
    "unstable_argsort",
    lambda a, heap: [(np.int64, a.shape)],
    "np.ascontiguousarray(np.argsort(_0, axis=1, kind='heapsort' if {heap} else None))",
    "row_unstable_argsort(_0, np.bool_({heap}))",
    needs_gil=True,
)
argpartition = Routine(
    "argpartition",
    lambda a, pivots, by_value: [(np.int64, a.shape)],
    "partition_order(_0, _1, {by_value})",
    "row_partition_order(_0, _1, np.bool_({by_value}))",
    needs_gil=True,
)
argmax = Routine(
    "argmax",
    lambda a: [(np.int64, a.shape[:1])],
    "np.argmax(_0, axis=1)",
    "row_best(_0, np.True_)",
)
argmin = Routine(
    "argmin",
    lambda a: [(np.int64, a.shape[:1])],
    "np.argmin(_0, axis=1)",
    "row_best(_0, np.False_)",
)
flatnonzero = Routine(
    "flatnonzero", lambda a: [(np.int64, [None])], "np.flatnonzero(_0)", "true_positions(_0)"
)

# These take vectors of one dtype; `place` is `searchsorted` for a single number.
searchsorted = Routine(
    "searchsorted",
    lambda a, values, right: [(np.int64, values.shape)],
    "np.searchsorted(_0, _1, 'right' if {right} else 'left')",
    "sorted_places(_0, _1, np.bool_({right}))",
)
place = Routine(
    "sorted_place",
    lambda a, value, right: [(np.int64, ())],
    "np.searchsorted(_0, _1, 'right' if {right} else 'left')",
    "sorted_place(_0, _1, np.bool_({right}))",
)
binary_exponents = Routine(
    "binary_exponents", lambda a: [(np.int32, a.shape)], "np.frexp(_0)[1]", "binary_exponents(_0)"
)
correlation = _Correlation(
    "correlation",
    lambda a, v, offset, count, careful: [(a.type.dtype, [extent_of(count)])],
    "correlation(_0, _1, _2, _3, {careful})",
    "correlation(_0, _1, np.int64(_2), np.int64(_3), np.bool_({careful}))",
)
