"""Cholesky, LU, eigenvalue, singular value and QR decompositions, on stacks of matrices.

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


def _packed_lu_tangent(results: Values, _: Values, tangents: Values) -> list[Value]:
    (packed,) = results
    half = triangular_solve(packed, tangents[0], lower=True, transposed=False, unit=True)
    both = swapped(
        triangular_solve(packed, swapped(half), lower=False, transposed=True, unit=False)
    )
    below = triangle(both, lower=True, strict=True)
    of_lower = below + product(triangle(packed, lower=True, strict=True), below)
    return [of_lower + product(both - below, triangle(packed, lower=False))]


def _eigh_tangent(results: Values, _: Values, tangents: Values, upper: bool) -> list[Value | None]:
    values, vectors, _status = results
    coupling = product(hermitian(vectors), product(_mirrored(tangents[0], upper), vectors))
    turned = product(vectors, _rotation(coupling, values, coupling))
    return [b.convert(_diagonal(coupling), _REAL), turned, None]


def _completed(basis: Value, within: Value, leaving: Value) -> Value:
    """The tangent of a square `basis`, given that of its leading columns.

    That has a part `within` their span and a part `leaving` it, which the rest must dodge.
    """
    _, length, short = b.dims(leaving)
    overlaps = reductions.matmul(swapped(leaving), basis, careful=True)
    dodging = -product(resized(basis, length, short), overlaps)
    leading = within + leaving
    rest = dodging + chain(_undefined(leading), where(length - short > 1, math.nan, 0.0))
    return where(positions(basis)[1] < short, resized(leading, length, length), rest)


def _singular_vectors_tangent(own: Value, values: Value, moved: Value) -> tuple[Value, Value]:
    """That of U within and leaving its span, given d(A) @ V; or that of V, given d(A).T @ U."""
    _, length, short = b.dims(own)
    coupling, in_a_row = product(swapped(own), moved), arrays.expand(values, [1])
    scaled = coupling * in_a_row
    within = product(own, _rotation(scaled + swapped(scaled), values, moved, squared=True))
    # A square `own` leaves nothing outside its span but rounding, which must not be magnified.
    is_tall = length > short
    gain = where(is_tall, 1.0 / where(is_tall, in_a_row, 1.0), 0.0)
    return within, chain(moved - product(own, coupling), gain)


def _svd_tangent(results: Values, operands: Values, tangents: Values, full: bool) -> list[Any]:
    (whole_u, values, vt, _status), of_a = results, tangents[0]
    whole_v, (_, m, n), short = swapped(vt), b.dims(operands[0]), operands[1]
    u, v = (resized(whole_u, m, short), resized(whole_v, n, short)) if full else (whole_u, whole_v)
    moved = product(of_a, v)
    left = _singular_vectors_tangent(u, values, moved)
    right = _singular_vectors_tangent(v, values, product(swapped(of_a), u))
    return [
        _completed(whole_u, *left) if full else left[0] + left[1],
        where(values.eq(0), 0.0, reductions.total(u * moved, axes=(1,))),  # as for abs
        swapped(_completed(whole_v, *right) if full else right[0] + right[1]),
        None,
    ]


def _qr_tangent(results: Values, operands: Values, tangents: Values, full: bool) -> list[Value]:
    (whole_q, whole_r), of_a = results, tangents[0]
    (_, m, n), short = b.dims(operands[0]), operands[1]
    q, r = (resized(whole_q, m, short), resized(whole_r, short, n)) if full else results
    leading = swapped(resized(of_a, m, short))
    form = {"lower": False, "transposed": True, "unit": False}
    moved = swapped(triangular_solve(resized(r, short, short), leading, **form))
    coupling = product(swapped(q), moved)
    below = triangle(coupling, lower=True, strict=True)
    rotation = below - swapped(below)
    of_r = triangle(product(swapped(q), of_a) - product(rotation, r), lower=False)
    within, leaving = product(q, rotation), moved - product(q, coupling)
    if full:
        return [_completed(whole_q, within, leaving), resized(of_r, m, n)]
    return [within + leaving, of_r]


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
eigh, scipy_eigh = (
    MatrixRoutine(
        name,
        lambda a, upper: [(np.float64, a.shape[:2]), *like_first(a), _STATUS],
        f"{helper}(_0, np.bool_({{upper}}))",
        tangent=_eigh_tangent,
    )
    for name, helper in (("eigh", "eigh_factors"), ("scipy_eigh", "eigh_by_representations"))
)
# Takes a matrix with its rows in pivot order, and its factors; gives L and U in one matrix.
packed_lu = MatrixRoutine(
    "packed_lu", like_first, "_1.transpose(0, 2, 1).copy()", tangent=_packed_lu_tangent
)
# These two take real matrices, and the smaller of their two lengths.
svd = MatrixRoutine(
    "svd", _svd_signature, "svd_factors(_0, np.bool_({full}))", tangent=_svd_tangent
)
qr = MatrixRoutine("qr", _qr_signature, "qr_factors(_0, np.bool_({full}))", tangent=_qr_tangent)
# Takes a real matrix and its pseudo-inverse, and gives that a rule which ties do not trouble.
pinv = MatrixRoutine("pinv", lambda a, x: like_first(x), "_1.copy()", tangent=_pinv_tangent)
