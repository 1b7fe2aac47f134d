"""Cholesky, eigenvalue, singular value and QR decompositions, on stacks of matrices.

Design note (ties). Vectors that belong to a repeated value, and two or more columns that only
complete a basis, are an arbitrary choice of LAPACK's. Their derivative is NaN, since any finite
one would be wrong for some use of them. It spoils nothing unless they are used: zero wins.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.ir.shapes import extent_of
from s2sad.ir.types import Type
from s2sad.primitives import arrays, reductions
from s2sad.primitives.functions import absolute, chain, where
from s2sad.primitives.linalg import (
    MatrixRoutine,
    hermitian,
    like_first,
    positions,
    product,
    resized,
    swapped,
    triangle,
    triangular_solve,
)

Values = Sequence[Value]
_REAL = Type(np.dtype(np.float64))
_STATUS = (bool, ())
_ROUNDING = 4 * float(np.finfo(np.float64).eps)  # values this close, relatively, count as equal


def _mirrored(a: Value, upper: bool = False) -> Value:
    """The Hermitian matrix that LAPACK sees, which reads only one triangle."""
    row, column = positions(a)
    whole = where(row <= column if upper else row >= column, a, hermitian(a))
    return where(row.eq(column), b.convert(a, _REAL), whole) if a.type.kind == "c" else whole


def _diagonal(a: Value) -> Value:
    row, column = positions(a)
    return reductions.total(where(row.eq(column), a, 0.0), axes=(2,))


def _undefined(tangent: Value) -> Value:
    """NaN for each matrix that moves at all, by linear steps that can be transposed."""
    return arrays.expand(reductions.total(chain(tangent, math.nan), axes=(1, 2)), [1, 2])


def _rotation(coupling: Value, values: Value, tangent: Value, squared: bool = False) -> Value:
    """How vectors turn towards each other: `coupling` over the gaps between their values."""
    row, column = positions(coupling)
    own, other = arrays.expand(values, [1]), arrays.expand(values, [2])
    scale = arrays.expand(reductions.total(absolute(values), axes=(1,)), [1, 2])
    tied = absolute(own - other) <= _ROUNDING * scale
    gaps = where(tied, 1.0, (own - other) * (own + other) if squared else own - other)
    weights = where(row.eq(column), 0.0, where(tied, math.nan, 1.0 / gaps))
    return chain(where(tied, _undefined(tangent), coupling), weights)


def _cholesky_tangent(results: Values, _: Values, tangents: Values) -> list[Value | None]:
    lower, form = results[0], {"lower": True, "transposed": False, "unit": False}
    half = triangular_solve(lower, _mirrored(tangents[0]), **form)
    whitened = triangular_solve(lower, hermitian(half), **form)
    row, column = positions(lower)
    relative = where(row > column, whitened, where(row.eq(column), 0.5 * whitened, 0.0))
    return [product(lower, relative), None]


def _eigh_tangent(results: Values, _: Values, tangents: Values, upper: bool) -> list[Value | None]:
    values, vectors, _status = results
    coupling = product(hermitian(vectors), product(_mirrored(tangents[0], upper), vectors))
    turned = product(vectors, _rotation(coupling, values, coupling))
    return [b.convert(_diagonal(coupling), _REAL), turned, None]


def _singular_vectors_tangent(own: Value, values: Value, other: Value, tangent: Value) -> Value:
    """That of U, given V and the tangent of A; or that of V, given U and that of A.T."""
    _, length, count = b.dims(own)
    padded = resized(arrays.expand(values, [1]), 1, count)
    moved = resized(product(tangent, other), length, count)
    coupling = product(swapped(own), moved)
    scaled = coupling * padded
    in_a_row = reductions.total(padded, axes=(1,))
    turned = product(own, _rotation(scaled + swapped(scaled), in_a_row, tangent, squared=True))
    # A square `own` leaves nothing outside its span but rounding, which must not be magnified.
    is_tall = length > count
    leaving = where(is_tall, 1.0 / where(is_tall, padded, 1.0), 0.0)
    return turned + chain(moved - product(own, coupling), leaving)


def _svd_tangent(results: Values, operands: Values, tangents: Values, **_: Any) -> list[Any]:
    (u, values, vt, _status), of_a = results, tangents[0]
    v, (_count, m, n), short = swapped(vt), b.dims(operands[0]), operands[1]
    slopes = reductions.total(resized(u, m, short) * product(of_a, resized(v, n, short)), axes=(1,))
    return [
        _singular_vectors_tangent(u, values, v, of_a),
        where(values.eq(0), 0.0, slopes),  # as for abs
        swapped(_singular_vectors_tangent(v, values, u, swapped(of_a))),
        None,
    ]


def _qr_tangent(results: Values, operands: Values, tangents: Values, full: bool) -> list[Value]:
    (q, r), of_a, short = results, tangents[0], operands[1]
    _, m, count = b.dims(q)
    leading = swapped(resized(of_a, m, short))
    form = {"lower": False, "transposed": True, "unit": False}
    moved = resized(swapped(triangular_solve(resized(r, short, short), leading, **form)), m, count)
    coupling = product(swapped(q), moved)
    below = triangle(coupling, lower=True, strict=True)
    rotation = below - swapped(below)
    of_r = triangle(product(swapped(q), of_a) - product(rotation, r), lower=False)
    if full:
        row, column = positions(rotation)
        is_free = (row >= short) & (column >= short) & row.ne(column)
        rotation = rotation + chain(_undefined(of_a), where(is_free, math.nan, 0.0))
    return [moved + product(q, rotation - coupling), of_r]


def _pinv_tangent(results: Values, operands: Values, tangents: Values) -> list[Value]:
    """Golub and Pereyra's formula, for a rank that stays the same."""
    (x,), a, of_a = results, operands[0], tangents[0]
    inner = product(x, of_a)
    off_range = swapped(of_a) - product(product(swapped(of_a), a), x)
    off_rows = swapped(inner) - product(product(x, a), swapped(inner))
    return [product(off_rows - inner, x) + product(product(x, swapped(x)), off_range)]


def _svd_signature(a: Value, short: Value, full: bool) -> list[tuple[Any, Sequence[Any]]]:
    (count, m, n), k = a.shape, extent_of(short)
    shapes = (count, m, m if full else k), (count, k), (count, n if full else k, n)
    return [*((a.type.dtype, shape) for shape in shapes), _STATUS]


def _qr_signature(a: Value, short: Value, full: bool) -> list[tuple[Any, Sequence[Any]]]:
    count, m, n = a.shape
    inner = m if full else extent_of(short)
    return [(a.type.dtype, (count, m, inner)), (a.type.dtype, (count, inner, n))]


cholesky = MatrixRoutine(
    "cholesky",
    lambda a: [*like_first(a), _STATUS],
    "cholesky_factors(_0)",
    tangent=_cholesky_tangent,
)
eigh = MatrixRoutine(
    "eigh",
    lambda a, upper: [(np.float64, a.shape[:2]), *like_first(a), _STATUS],
    "eigh_factors(_0, np.bool_({upper}))",
    tangent=_eigh_tangent,
)
# These two take real matrices, and the smaller of their two lengths.
svd = MatrixRoutine(
    "svd", _svd_signature, "svd_factors(_0, np.bool_({full}))", tangent=_svd_tangent
)
qr = MatrixRoutine("qr", _qr_signature, "qr_factors(_0, np.bool_({full}))", tangent=_qr_tangent)
# Takes a real matrix and its pseudo-inverse, and gives that a rule which ties do not trouble.
pinv = MatrixRoutine("pinv", lambda a, x: like_first(x), "_1.copy()", tangent=_pinv_tangent)
