"""`np.linalg`: systems, determinants and decompositions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.frontend.registry import implements
from s2sad.library.matrices import (
    adjoint,
    flipped,
    identities,
    in_lower_triangle,
    inexact_type,
    layers,
    matrices,
    named,
    real_type,
    square_layers,
    square_matrices,
    system,
    unstacked,
)
from s2sad.library.rows import left_to_numpy
from s2sad.library.support import integer, primitive, static
from s2sad.primitives import decompositions, linalg

_SVD_REJECTS_INFINITY = np.lib.NumpyVersion(np.__version__) >= "2.5.0"  # earlier ones give NaN

# NumPy does not export the classes of its results.
_SlogdetResult, _EighResult, _SVDResult, _QRResult = (
    type(function(np.ones((1, 1))))
    for function in (np.linalg.slogdet, np.linalg.eigh, np.linalg.svd, np.linalg.qr)
)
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
    dtype = inexact_type(a, b)
    left, right, stack = system(a, b[:, None] if b.ndim == 1 else b, dtype)
    x = unstacked(solved(left, right), stack, dtype)
    return x.reshape(x.shape[:-1]) if b.ndim == 1 else x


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
    return named(
        _SlogdetResult, unstacked(sign, stack, dtype), unstacked(size, stack, real_type(dtype))
    )


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a, upper = square_matrices(a), static(upper)
    dtype = inexact_type(a)
    square = square_layers(flipped(a) if upper else a, dtype)
    lower, is_definite = primitive(decompositions.cholesky, square)
    if not is_definite:
        raise LinAlgError("Matrix is not positive definite")
    return unstacked(flipped(lower) if upper else lower, a.shape[:-2], dtype)


def eigenpairs(a: Any, triangle: Any, routine: Any = decompositions.eigh) -> Any:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    dtype, upper = inexact_type(a), triangle.upper() == "U"
    square = square_layers(a, dtype)
    values, vectors, has_converged = primitive(routine, square, upper=upper)
    if not has_converged:
        raise LinAlgError("Eigenvalues did not converge")
    stack = a.shape[:-2]
    return unstacked(values, stack, real_type(dtype)), unstacked(vectors, stack, dtype)


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    a = square_matrices(a)
    if a.dtype.kind == "c":  # the rule does not follow LAPACK's choice of each vector's phase
        return named(_EighResult, *left_to_numpy(np.linalg.eigh, a, UPLO))
    return named(_EighResult, *eigenpairs(a, UPLO))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return eigenpairs(square_matrices(a), UPLO)[0]


def _singular_triples(a: Any, full: Any) -> Any:
    """Of layers."""
    u, values, vt, has_converged = primitive(decompositions.svd, a, min(a.shape[1:]), full=full)
    if not has_converged or (_SVD_REJECTS_INFINITY and np.any(np.isinf(a))):
        raise LinAlgError("SVD did not converge")
    return u, values, vt


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    a, compute_uv = matrices(a), static(compute_uv)
    if a.dtype.kind == "c" or static(hermitian):
        return left_to_numpy(np.linalg.svd, a, full_matrices, compute_uv, hermitian)
    stack, dtype = a.shape[:-2], inexact_type(a)
    parts = _singular_triples(layers(a, dtype), bool(static(full_matrices) and compute_uv))
    if not compute_uv:
        return unstacked(parts[1], stack, dtype)
    return named(_SVDResult, *[unstacked(part, stack, dtype) for part in parts])


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


@implements(np.linalg.qr)
def qr(a: Any, mode: Any = "reduced") -> Any:
    a = matrices(a)
    if a.dtype.kind == "c" or mode not in ("reduced", "complete", "r"):
        return left_to_numpy(np.linalg.qr, a, mode)
    stack, dtype = a.shape[:-2], inexact_type(a)
    q, r = primitive(
        decompositions.qr, layers(a, dtype), min(a.shape[-2:]), full=mode == "complete"
    )
    r = unstacked(r, stack, dtype)
    return r if mode == "r" else named(_QRResult, unstacked(q, stack, dtype), r)


def _pseudo_inverse(a: Any, cutoff: Any, may_truncate: Any) -> Any:
    """Of layers. Also gives the singular values, and which of them count."""
    u, values, vt = _singular_triples(a, False)
    largest = values[:, :1]
    kept = values > cutoff * largest
    scales = np.where(kept, 1.0 / np.where(kept, values, 1.0), 0.0)
    x = (flipped(vt) * scales[:, None, :]) @ flipped(u)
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
    if a.dtype.kind == "c":
        return left_to_numpy(np.linalg.pinv, a, rcond, hermitian)
    if static(hermitian):
        a = np.where(in_lower_triangle(square_matrices(a).shape[-1]), a, adjoint(a))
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
    if dtype.kind == "c":
        return left_to_numpy(np.linalg.lstsq, a, b, rcond)
    m, n = a.shape
    if rcond is None:
        cutoff = _EPSILON * max(m, n)
    else:  # LAPACK takes any other value for its own precision
        cutoff = float(rcond) if 0 < rcond < 1 else _EPSILON / 2
    inverse, values, kept = _pseudo_inverse(layers(a, dtype), cutoff, rcond is not None)
    x, rank = inverse[0] @ b, np.sum(kept)
    misfit = b - a @ x
    residuals = np.sum(misfit * misfit, axis=0, keepdims=b.ndim == 1)
    shown = len(residuals) if rank == n and m > n else 0
    return x.astype(dtype), residuals[:shown].astype(dtype), np.int32(rank), values[0].astype(dtype)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    a, n = square_matrices(a), integer(n)
    if a.dtype.kind not in "fc":
        n = static(n, "the power of an integer matrix")  # its sign decides the dtype
    if n == 1:  # NumPy gives the very array
        return a
    base = inv(a) if n < 0 else a.copy()
    power, remaining = identities(base).copy(), abs(n)
    is_first = True
    while remaining > 0:
        if remaining % 2 == 1:
            power = base.copy() if is_first else power @ base
            is_first = False
        remaining //= 2
        if remaining > 0:
            base = base @ base
    return power


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    factors = [np.asarray(a) for a in arrays]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    ranks = [a.ndim for a in factors]
    if len(ranks) > 2 and (min(ranks) < 1 or max(ranks) > 2 or min(ranks[1:-1]) < 2):
        raise LinAlgError("multi_dot takes matrices, and vectors only at either end")
    # Starting from a vector keeps every product a vector.
    if ranks[-1] == 1:
        product = factors[-1]
        for factor in factors[-2::-1]:
            product = np.dot(factor, product)
    else:
        product = factors[0]
        for factor in factors[1:]:
            product = np.dot(product, factor)
    return product
