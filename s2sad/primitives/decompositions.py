"""Cholesky, LU, eigenvalue, singular value and QR decompositions, on stacks of matrices.

Design note (ties). Vectors that belong to a repeated value, and columns that only complete a
basis, are an arbitrary choice of LAPACK's. The rules here give them a finite tangent that means
nothing. `autodiff.spectral` corrects it where the choice cancels, and refuses where it does not.

Design note (phases). A complex vector is defined only up to a phase. LAPACK makes one of its
entries real, and the rules follow that. Where the entry is tiny, following it would magnify the
rounding errors of a result that ignores the phase, as most do. So there the phase is held still,
and a result that depends on it is refused; `autodiff.spectral.phases` does that for forward mode.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Op, Value
from s2sad.ir.primitive import Tangents
from s2sad.ir.shapes import extent_of
from s2sad.ir.types import Type
from s2sad.primitives import arrays, effects, reductions
from s2sad.primitives.complex_numbers import imaginary
from s2sad.primitives.functions import absolute, conjugated, maximum, where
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
_TINY = float(np.finfo(np.float64).tiny)
LEAST_PIVOTS = 1e-5, 1e-2  # that decide a phase, in double and in single precision


def _mirrored(a: Value, upper: bool = False) -> Value:
    """The Hermitian matrix that LAPACK sees, which reads only one triangle."""
    row, column = positions(a)
    whole = where(row <= column if upper else row >= column, a, hermitian(a))
    return where(row.eq(column), b.convert(a, _REAL), whole) if a.type.kind == "c" else whole


def _reciprocal(a: Value, least: Any) -> Value:
    """0 where `a` is no larger than `least`."""
    vanishes = absolute(a) <= least
    return where(vanishes, 0.0, 1.0 / where(vanishes, 1.0, a))


def turning_rates(values: Value) -> Value:
    """How fast each vector turns towards each other one, for a unit of coupling."""
    scale = arrays.expand(reductions.total(absolute(values), axes=(1,)), [1, 2])
    gaps = arrays.expand(values, [1]) - arrays.expand(values, [2])
    return _reciprocal(gaps, _ROUNDING * scale + _TINY)


def _row(a: Value, index: Any) -> Value:
    return reductions.total(where(positions(a)[0].eq(index), a, 0.0), axes=(1,))


def _imaginary_diagonal(a: Value) -> Value:
    row, column = positions(a)
    return where(row.eq(column), 0.5 * (a - conjugated(a)), 0.0)


def refuse_phases(turning: Value, worth: Value, is_single: bool) -> None:
    """`turning` is how far held phases move a result, and `worth` how far any change would."""
    error = UnsupportedError(
        "the result depends on the phase of a complex vector, which is arbitrary here",
        b.cursor.loc,
        "use the vector with its conjugate, or fix its phase by a large entry",
    )
    matters = turning > LEAST_PIVOTS[is_single] ** 2 * worth
    effects.require(~matters, UnsupportedError, error.for_a_check())


def _refuse_held_phases(cotangent: Value, operands: Values, is_single: bool) -> Value:
    turning = where(operands[1], absolute(reductions.total(imaginary(cotangent), axes=(1,))), 0.0)
    worth = reductions.total(absolute(cotangent), axes=(0, 1, 2))
    refuse_phases(reductions.total(turning, axes=(0, 1)), worth, is_single)
    return cotangent


def pivots_of(u: Value, v: Value | None = None, upper: bool = False) -> Value:
    """The entries that LAPACK makes real: a row of `u`, or of `v` unless the matrix is wide."""
    if v is None:
        return _row(u, b.dims(u)[1] - 1 if upper else 0)
    return where(b.dims(u)[1] < b.dims(v)[1], _row(u, 0), _row(v, 0))


def _rephasing(pivots: Value, of_pivots: Value, length: Value, is_single: bool) -> Value:
    """For each entry of each vector, its change as a multiple of itself that keeps a pivot real."""
    least, pivots = LEAST_PIVOTS[is_single], b.convert(pivots, _REAL)
    turns = arrays.expand(-1j * (imaginary(of_pivots) * _reciprocal(pivots, least)), [1])
    count, columns = b.dims(pivots)
    spread = arrays.broadcast(turns, count, length, columns)
    return held_phases(spread, absolute(pivots) <= least, is_single=is_single)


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


def eigh_coupling(vectors: Value, of_a: Value, upper: bool) -> Value:
    """A change of the matrix, in the basis of its vectors."""
    return product(hermitian(vectors), product(_mirrored(of_a, upper), vectors))


def _eigh_tangent(
    results: Values, _: Values, tangents: Values, upper: bool, is_single: bool = False, **__: int
) -> list[Value | None]:
    values, vectors, _status = results
    moved = product(_mirrored(tangents[0], upper), vectors)
    along = reductions.total(moved * conjugated(vectors), axes=(1,))
    of_vectors = product(vectors, product(hermitian(vectors), moved) * turning_rates(values))
    if vectors.type.kind == "c":
        pivots, of_pivots = (pivots_of(x, upper=upper) for x in (vectors, of_vectors))
        turns = _rephasing(pivots, of_pivots, b.dims(vectors)[1], is_single)
        of_vectors = of_vectors + vectors * turns
    return [b.convert(along, _REAL), of_vectors, None]


def _completed(basis: Value, within: Value, leaving: Value) -> Value:
    """The tangent of a square `basis`, given that of its leading columns.

    That has a part `within` their span and a part `leaving` it, which the rest must dodge.
    """
    _, length, short = b.dims(leaving)
    overlaps = reductions.matmul(hermitian(leaving), basis, careful=True)
    dodging = -product(resized(basis, length, short), overlaps)
    return where(positions(basis)[1] < short, resized(within + leaving, length, length), dodging)


class SingularMotion:
    """How the factors of an SVD follow a change `of_a` of the matrix.

    In their bases, the Hermitian part of the change, `coupling`, turns U and V together, as it
    would eigenvectors. The rest turns them against each other and out of their spans, which
    ties do not trouble.
    """

    def __init__(self, results: Values, operands: Values, of_a: Value, full: bool) -> None:
        self.values, self.of_a, self.full = results[1], of_a, full
        self.bases = results[0], hermitian(results[2])
        (_, m, n), short = b.dims(operands[0]), operands[1]
        self.u = resized(self.bases[0], m, short) if full else self.bases[0]
        self.v = resized(self.bases[1], n, short) if full else self.bases[1]
        self.moved = product(of_a, self.v)
        self.inner = product(hermitian(self.u), self.moved)
        self.coupling = 0.5 * (self.inner + hermitian(self.inner))

    def of_vectors(self, together: Any = 0.0) -> tuple[Value, Value]:
        """The tangents of U and of V, given the rotation that they share."""
        sums = arrays.expand(self.values, [1]) + arrays.expand(self.values, [2])
        inner_back = hermitian(self.inner)
        apart = 0.5 * (self.inner - inner_back) * _reciprocal(sums, _TINY)
        if apart.type.kind == "c":  # U alone takes the change of phase, which may be huge
            together = together + _imaginary_diagonal(apart)
        moved_back = product(hermitian(self.of_a), self.u)
        left = self._side(0, together + apart, self.moved - product(self.u, self.inner))
        return left, self._side(1, together - apart, moved_back - product(self.v, inner_back))

    def rephased(self, of_u: Value, of_v: Value, is_single: bool) -> tuple[Value, Value]:
        (_, m, short), n = b.dims(self.u), b.dims(self.v)[1]
        sides = (self.u, self.v), (resized(of_u, m, short), resized(of_v, n, short))
        turns = _rephasing(pivots_of(*sides[0]), pivots_of(*sides[1]), maximum(m, n), is_single)
        left, right = (
            resized(own * resized(turns, *b.dims(own)[1:]), *b.dims(whole)[1:])
            for own, whole in zip(sides[0], self.bases, strict=True)
        )
        return of_u + left, of_v + right

    def _side(self, side: int, rotation: Value, outside: Value) -> Value:
        own = (self.u, self.v)[side]
        _, length, short = b.dims(own)
        # A square `own` leaves nothing outside its span but rounding, which must not be magnified.
        gain = where(length > short, _reciprocal(arrays.expand(self.values, [1]), _TINY), 0.0)
        within, leaving = product(own, rotation), outside * gain
        return _completed(self.bases[side], within, leaving) if self.full else within + leaving


def _svd_tangent(
    results: Values,
    operands: Values,
    tangents: Values,
    full: bool,
    is_single: bool = False,
    **_: int,
) -> list[Value | None]:
    motion = SingularMotion(results, operands, tangents[0], full)
    of_u, of_v = motion.of_vectors(motion.coupling * turning_rates(motion.values))
    if of_u.type.kind == "c":
        of_u, of_v = motion.rephased(of_u, of_v, is_single)
    along = reductions.total(conjugated(motion.u) * motion.moved, axes=(1,))
    return [of_u, b.convert(along, _REAL), hermitian(of_v), None]


def _qr_tangent(
    results: Values, operands: Values, tangents: Values, full: bool, **_: int
) -> list[Value]:
    (whole_q, whole_r), of_a = results, tangents[0]
    (_count, m, n), short = b.dims(operands[0]), operands[1]
    q, r = (resized(whole_q, m, short), resized(whole_r, short, n)) if full else results
    leading = swapped(resized(of_a, m, short))
    form = {"lower": False, "transposed": True, "unit": False}
    square = resized(r, short, short)
    row, column = positions(square)
    regular = where(row.eq(column) & (absolute(square) <= _TINY), 1.0, square)
    moved = swapped(triangular_solve(regular, leading, **form))
    coupling = product(hermitian(q), moved)
    below = triangle(coupling, lower=True, strict=True)
    rotation = below - hermitian(below)
    if rotation.type.kind == "c":  # the diagonal of R stays real
        rotation = rotation + _imaginary_diagonal(coupling)
    of_r = triangle(product(hermitian(q), of_a) - product(rotation, r), lower=False)
    within, leaving = product(q, rotation), where(m > short, moved - product(q, coupling), 0.0)
    if full:
        return [_completed(whole_q, within, leaving), resized(of_r, m, n)]
    return [within + leaving, of_r]


def _pinv_tangent(results: Values, operands: Values, tangents: Values) -> list[Value]:
    """Golub and Pereyra's formula, for a rank that stays the same."""
    # In units where the inverse is about 1, since products of three factors could leave the range.
    size = arrays.expand(reductions.total(absolute(results[0]), axes=(1, 2)), [1, 2])
    size = effects.stop_gradient(size, only=None)
    x, a, of_a = results[0] * _reciprocal(size, _TINY), operands[0] * size, tangents[0] * size
    inner = product(x, of_a)
    off_range = hermitian(of_a) - product(product(hermitian(of_a), a), x)
    off_rows = hermitian(inner) - product(product(x, a), hermitian(inner))
    return [size * (product(off_rows - inner, x) + product(product(x, hermitian(x)), off_range))]


def _svd_signature(a: Value, short: Value, full: bool, **_: int) -> list[tuple[Any, Sequence[Any]]]:
    (count, m, n), k = a.shape, extent_of(short)
    left, right = (count, m, m if full else k), (count, n if full else k, n)
    return [(a.type.dtype, left), (np.float64, (count, k)), (a.type.dtype, right), _STATUS]


def _qr_signature(a: Value, short: Value, full: bool, **_: int) -> list[tuple[Any, Sequence[Any]]]:
    count, m, n = a.shape
    inner = m if full else extent_of(short)
    return [(a.type.dtype, (count, m, inner)), (a.type.dtype, (count, inner, n))]


def unless_failed(change: Value, results: Values) -> Value:
    """No derivative passes through factors that have failed, which may be NaN.

    The last of the `results` is the status, if there is one.
    """
    return change if results[-1].type.is_array else where(results[-1], change, 0.0)


class _Factors(MatrixRoutine):
    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        assert tangents[0] is not None
        return super().tangent(op, [unless_failed(tangents[0], op.results)], careful)


class Decomposition(_Factors):
    """Some of its results are vectors that may be an arbitrary choice."""

    values = 0  # the position of the result that has their values
    vector_axes: Mapping[int, int] = {1: 2}  # by a result's position, the axis that counts them
    # For a refusal: which vectors are arbitrary, and a use of them that is not.
    arbitrary = "eigenvectors of a repeated eigenvalue", "(v * f(w)) @ v.T"


# Changes of phase, and which are held still. Reverse mode tells here whether those matter.
held_phases = MatrixRoutine("held_phases", like_first, "_0.copy()", transpose=_refuse_held_phases)
cholesky = _Factors(
    "cholesky",
    lambda a: [*like_first(a), _STATUS],
    "cholesky_factors(_0)",
    tangent=_cholesky_tangent,
)
eigh, scipy_eigh = (
    Decomposition(
        name,
        lambda a, **_: [(np.float64, a.shape[:2]), *like_first(a), _STATUS],
        f"{helper}(_0, np.bool_({{upper}}))",
        tangent=_eigh_tangent,
    )
    for name, helper in (("eigh", "eigh_factors"), ("scipy_eigh", "eigh_by_representations"))
)
# Takes a matrix with its rows in pivot order, and its factors; gives L and U in one matrix.
packed_lu = MatrixRoutine(
    "packed_lu", like_first, "_1.transpose(0, 2, 1).copy()", tangent=_packed_lu_tangent
)
# These two take matrices, and the smaller of their two lengths.
svd = Decomposition(
    "svd",
    _svd_signature,
    "svd_factors(_0, np.bool_({full}))",
    tangent=_svd_tangent,
    values=1,
    vector_axes={0: 2, 2: 1},
    arbitrary=("singular vectors of a repeated or zero value", "(u * f(s)) @ vt"),
)
qr = Decomposition(
    "qr",
    _qr_signature,
    "qr_factors(_0, np.bool_({full}))",
    tangent=_qr_tangent,
    vector_axes={0: 2, 1: 1},
    arbitrary=("QR factors of dependent columns, or columns that complete a basis,", "a.T @ a"),
)
# Takes a matrix and its pseudo-inverse, and gives that a rule which ties do not trouble.
pinv = MatrixRoutine("pinv", lambda a, x: like_first(x), "_1.copy()", tangent=_pinv_tangent)
