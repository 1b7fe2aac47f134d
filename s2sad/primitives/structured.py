"""Linear operators that are the inverse of a constant band, triangle or filter.

Each has a derivative by its right-hand side alone. The library adds those by the coefficients,
from the residual of the equation. Matrices are stacks, as in `linalg`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Value
from s2sad.ir.shapes import extent_of
from s2sad.primitives import arrays, effects, reductions
from s2sad.primitives.functions import absolute, where
from s2sad.primitives.linalg import MatrixRoutine, like_first, swapped

_BACKWARDS = [arrays.WHOLE, (Const(None), Const(None), Const(-1))]


def _reversed(rows: Value) -> Value:
    return arrays.copy(arrays.view(rows, _BACKWARDS))


def _refuse_repeated(cotangent: Value, operands: Sequence[Value]) -> Value:
    error = UnsupportedError(
        "the result depends on a repeated eigenvalue or its vectors, which have no derivative",
        b.cursor.loc,
        "for a symmetric matrix, use eigh",
    )
    weight = reductions.total(where(operands[1], 0.0, absolute(cotangent)), axes=(0,))
    effects.require(~(weight > 0), UnsupportedError, error.for_a_check())
    return cotangent


# Takes one matrix of bands, how many lie above the diagonal, and how many LAPACK's factors have.
banded_lu = MatrixRoutine(
    "banded_lu",
    lambda a, upper, count: [
        (a.type.dtype, (a.shape[2], extent_of(count))),
        (np.int32, a.shape[2:]),
        (bool, ()),
    ],
    "banded_factors(_0, np.int64(_1), np.int64(_2))",
)
# Takes one matrix whose rows are right-hand sides, the factors, the pivots, and `upper`.
banded_solve: MatrixRoutine = MatrixRoutine(
    "banded_solve",
    like_first,
    "banded_substitution(_0, _1, _2, np.int64(_3), np.bool_({transposed}))",
    transpose=lambda cotangent, operands, transposed: banded_solve(
        cotangent, *operands[1:], transposed=not transposed
    ),
)
is_definite_band = MatrixRoutine("is_definite_band", lambda a: [(bool, ())], "is_definite_band(_0)")
schur = MatrixRoutine("schur", lambda a: like_first(a) * 2, "schur_factors(_0)")
# The x for which s @ x + x @ t = c, given c and the complex upper triangles s and t.
sylvester: MatrixRoutine = MatrixRoutine(
    "sylvester",
    like_first,
    "sylvester_solution(_0, _1, _2)",
    transpose=lambda cotangent, operands: swapped(
        sylvester(swapped(cotangent), operands[2], operands[1])
    ),
)
# Given rows x, and a vector a whose first entry counts as 1: the y whose convolution with a is x.
recursion: MatrixRoutine = MatrixRoutine(
    "recursion",
    like_first,
    "recursive_filter(_0, _1)",
    transpose=lambda cotangent, operands: _reversed(recursion(_reversed(cotangent), operands[1])),
)
# A vector, and which of its entries have a derivative. Only reverse mode can tell if others matter.
where_simple = MatrixRoutine(
    "where_simple",
    like_first,
    "_0.copy()",
    tangent=lambda _, operands, tangents: [
        tangents[0] * b.convert(where(operands[1], 1.0, np.nan), tangents[0].type)
    ],
    transpose=_refuse_repeated,
)
