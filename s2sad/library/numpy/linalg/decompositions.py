"""Cholesky, QR, eigenvalue and singular value decompositions."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import host_call, primitive, static
from s2sad.library.numpy._arguments import named_result
from s2sad.library.numpy.linalg._stacks import (
    inexact_type,
    layers,
    matrices,
    square_layers,
    square_matrices,
    unstacked,
)
from s2sad.primitives import decompositions

_SVD_REJECTS_INFINITY = np.lib.NumpyVersion(np.__version__) >= "2.5.0"  # earlier ones give NaN


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a, upper = square_matrices(a), static(upper)
    dtype = inexact_type(a)
    square = square_layers(a.mT if upper else a, dtype)
    lower, is_definite = primitive(decompositions.cholesky, square)
    if not is_definite:
        raise LinAlgError("Matrix is not positive definite")
    return unstacked(lower.mT if upper else lower, a.shape[:-2], dtype)


def eigenpairs(a: Any, triangle: Any, routine: Any = decompositions.eigh) -> Any:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    dtype, upper = inexact_type(a), triangle.upper() == "U"
    square = square_layers(a, dtype)
    values, vectors, has_converged = primitive(routine, square, upper=upper)
    if not has_converged:
        raise LinAlgError("Eigenvalues did not converge")
    stack = a.shape[:-2]
    return unstacked(values, stack, np.finfo(dtype).dtype), unstacked(vectors, stack, dtype)


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    return named_result(np.linalg.eigh, *eigenpairs(square_matrices(a), UPLO))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return eigenpairs(square_matrices(a), UPLO)[0]


def singular_triples(a: Any, full: Any) -> Any:
    """Of layers."""
    u, values, vt, has_converged = primitive(decompositions.svd, a, min(a.shape[1:]), full=full)
    if not has_converged or (_SVD_REJECTS_INFINITY and np.any(np.isinf(a))):
        raise LinAlgError("SVD did not converge")
    return u, values, vt


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    a, compute_uv = matrices(a), static(compute_uv)
    if static(hermitian):
        return host_call(np.linalg.svd, a, full_matrices, compute_uv, hermitian)
    stack, dtype = a.shape[:-2], inexact_type(a)
    u, values, vt = singular_triples(layers(a, dtype), bool(static(full_matrices) and compute_uv))
    values = unstacked(values, stack, np.finfo(dtype).dtype)
    if not compute_uv:
        return values
    return named_result(
        np.linalg.svd, unstacked(u, stack, dtype), values, unstacked(vt, stack, dtype)
    )


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


@implements(np.linalg.qr)
def qr(a: Any, mode: Any = "reduced") -> Any:
    a = matrices(a)
    if mode not in ("reduced", "complete", "r"):
        return host_call(np.linalg.qr, a, mode)
    stack, dtype = a.shape[:-2], inexact_type(a)
    is_full = mode == "complete"
    q, r = primitive(decompositions.qr, layers(a, dtype), min(a.shape[-2:]), full=is_full)
    r = unstacked(r, stack, dtype)
    return r if mode == "r" else named_result(np.linalg.qr, unstacked(q, stack, dtype), r)
