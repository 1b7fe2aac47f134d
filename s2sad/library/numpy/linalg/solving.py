"""Linear systems, inverses and determinants."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import primitive, static
from s2sad.library.numpy._arguments import named_result
from s2sad.library.numpy.linalg._stacks import (
    adjoint,
    identities,
    inexact_type,
    layers,
    matrices,
    mirrored,
    solution,
    square_layers,
    square_matrices,
    unstacked,
)
from s2sad.library.numpy.linalg.decompositions import singular_triples
from s2sad.primitives import decompositions, linalg

_EPSILON = float(np.finfo(np.float64).eps)


def solved(a: Any, b: Any) -> Any:
    """Of layers."""
    factors, pivots, is_regular = primitive(linalg.lu, a)
    if not is_regular:
        raise LinAlgError("Singular matrix")
    return primitive(linalg.lu_solve, a, b, factors, pivots, transposed=False)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = square_matrices(a), np.asarray(b)
    if b.ndim == 0:
        raise ValueError("the right-hand side has no dimensions")
    return solution(solved, a, b, inexact_type(a, b))


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square_matrices(a)
    dtype = inexact_type(a)
    square = square_layers(a, dtype)
    return unstacked(solved(square, identities(square)), a.shape[:-2], dtype)


def _from_factors(prim: Any, a: Any) -> Any:
    square = square_layers(a, inexact_type(a))
    factors, pivots, _ = primitive(linalg.lu, square)
    return primitive(prim, square, factors, pivots)


@implements(np.linalg.det)
def det(a: Any) -> Any:
    a = square_matrices(a)
    return unstacked(_from_factors(linalg.det, a), a.shape[:-2], inexact_type(a))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = square_matrices(a)
    stack, dtype = a.shape[:-2], inexact_type(a)
    sign, size = _from_factors(linalg.slogdet, a)
    sign, size = unstacked(sign, stack, dtype), unstacked(size, stack, np.finfo(dtype).dtype)
    return named_result(np.linalg.slogdet, sign, size)


def _pseudo_inverse(a: Any, cutoff: Any, may_truncate: Any) -> Any:
    """Of layers. Also gives the singular values, and which of them count."""
    u, values, vt = singular_triples(a, False)
    largest = values[:, :1]
    kept = values > cutoff * largest
    scales = np.where(kept, 1.0 / np.where(kept, values, 1.0), 0.0)
    x = (adjoint(vt) * scales[:, None, :]) @ adjoint(u)
    # The rule for a steady rank holds only if all that was cut off is rounding.
    if may_truncate and np.sum(~kept & (values > _EPSILON * max(a.shape) * largest)) > 0:
        return x, values, kept
    return primitive(decompositions.pinv, a, x), values, kept


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: Any = False, *, rtol: Any = ...) -> Any:
    a = matrices(a)
    if rcond is not None and rtol is not ...:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    stack, dtype = a.shape[:-2], inexact_type(a)
    if rtol is None:
        rcond = max(a.shape[-2:]) * np.finfo(dtype).eps
    elif rtol is not ...:
        rcond = rtol
    if static(hermitian):
        a = mirrored(square_matrices(a), True)
    cutoff = 1e-15 if rcond is None else rcond
    if np.ndim(cutoff):
        cutoff = np.broadcast_to(cutoff, stack).copy().reshape(-1, 1)
    x, _, _ = _pseudo_inverse(layers(a, dtype), cutoff, rcond is not None)
    return unstacked(x, stack, dtype)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError("lstsq takes a matrix, and a vector or a matrix")
    if len(a) != len(b):
        raise LinAlgError("Incompatible dimensions")
    dtype = inexact_type(a, b)
    m, n = a.shape
    if rcond is None:
        cutoff = _EPSILON * max(m, n)
    else:  # LAPACK takes any other value for its own precision
        cutoff = float(rcond) if 0 < rcond < 1 else _EPSILON / 2
    inverse, values, kept = _pseudo_inverse(layers(a, dtype), cutoff, rcond is not None)
    x, rank = inverse[0] @ b, np.sum(kept)
    misfit = b - a @ x
    residuals = np.sum((misfit * misfit.conj()).real, axis=0, keepdims=b.ndim == 1)
    shown = len(residuals) if rank == n and m > n else 0
    real = np.finfo(dtype).dtype
    return x.astype(dtype), residuals[:shown].astype(real), np.int32(rank), values[0].astype(real)
