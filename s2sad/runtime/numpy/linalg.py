"""Linear algebra for NumPy source, on stacks of matrices. They report failure, and never raise."""

from typing import Any

import numpy as np
import scipy


def resized_matrices(a: Any, rows: int, columns: int) -> Any:
    """The top left corner of each matrix, or each matrix padded with zeros."""
    resized = np.zeros_like(a, shape=(len(a), rows, columns), order="C")
    resized[:, : a.shape[1], : a.shape[2]] = a[:, :rows, :columns]
    return resized


def lu_factors(a: Any) -> Any:
    """The transposes of LAPACK's packed factors, its pivots from 1, and whether U is regular."""
    factors, pivots = np.empty(a.shape, a.dtype), np.empty(a.shape[:2], np.int32)
    getrf = scipy.linalg.get_lapack_funcs("getrf", [a])
    for k in range(len(a) if a.size else 0):
        factors[k].T[...], pivots[k], _ = getrf(a[k])
    return factors, pivots + 1, factors.diagonal(0, 1, 2).all()


def lu_solution(factors: Any, pivots: Any, b: Any, transposed: bool) -> Any:
    x = np.empty(b.shape, b.dtype)
    getrs = scipy.linalg.get_lapack_funcs("getrs", [factors])
    for k in range(len(b) if b.size else 0):
        x[k] = getrs(factors[k].T, pivots[k] - 1, b[k], int(transposed))[0]
    return x


def triangular_solution(a: Any, b: Any, lower: bool, transposed: bool, unit: bool) -> Any:
    x = np.empty(b.shape, b.dtype)
    trsm = scipy.linalg.get_blas_funcs("trsm", [a])
    for k in range(len(b) if b.size else 0):
        x[k] = trsm(1.0, a[k], b[k], lower=lower, trans_a=int(transposed), diag=unit)
    return x


def pivoting_signs(pivots: Any) -> Any:
    return (-1.0) ** (pivots - 1 != np.arange(pivots.shape[1], like=pivots)).sum(axis=1)


def lu_slogdet(factors: Any, pivots: Any) -> Any:
    diagonal = factors.diagonal(0, 1, 2)
    with np.errstate(all="ignore"):
        phases = np.sign(np.where(diagonal == diagonal, diagonal, 1))
        signs = pivoting_signs(pivots) * phases.prod(axis=1)
        return signs, np.log(abs(diagonal)).sum(axis=1)


def lu_determinants(factors: Any, pivots: Any) -> Any:
    signs, logarithms = lu_slogdet(factors, pivots)
    return signs * np.exp(logarithms)


def lu_cofactors(factors: Any, pivots: Any) -> Any:
    """Those of U are grown a row at a time without dividing, so a zero pivot does no harm."""
    of_upper, minors = np.zeros_like(factors), pivoting_signs(pivots)
    for k in range(factors.shape[1]):
        of_upper[:, k, :k] = -(factors[:, k, None, :k] @ of_upper[:, :k, :k])[:, 0]
        of_upper[:, :k, :k] *= factors[:, k, k, None, None]
        of_upper[:, k, k] = minors
        minors = minors * factors[:, k, k]
    lower_alone = np.triu(factors, 1) + np.eye(factors.shape[1], like=factors)
    return lu_solution(lower_alone, pivots, of_upper, True)


def cholesky_factors(a: Any) -> Any:
    try:
        return np.ascontiguousarray(np.linalg.cholesky(a)), np.True_
    except np.linalg.LinAlgError:
        return np.full(a.shape, np.nan, a.dtype), np.False_


def eigh_factors(a: Any, upper: bool) -> Any:
    try:
        return *map(np.ascontiguousarray, np.linalg.eigh(a, "U" if upper else "L")), np.True_
    except np.linalg.LinAlgError:
        return np.full(a.shape[:2], np.nan), np.full(a.shape, np.nan, a.dtype), np.False_


def eigh_by_representations(a: Any, upper: bool) -> Any:
    """SciPy's choice of algorithm, which gives the vectors other signs than NumPy's."""
    values, vectors, converged = np.empty(a.shape[:2]), np.empty(a.shape, a.dtype), np.True_
    routine = scipy.linalg.lapack.zheevr if a.dtype.kind == "c" else scipy.linalg.lapack.dsyevr
    for k in range(len(a) if a.size else 0):
        values[k], vectors[k], *_, info = routine(a[k], lower=not upper)
        converged &= info == 0
    return values, vectors, converged


def svd_factors(a: Any, full: bool) -> Any:
    # LAPACK may never return from a matrix with an infinite entry. If it does, it gives NaN.
    lost, converged = ~np.isfinite(a).all(axis=(1, 2)), ~np.isnan(a).any()
    try:
        factors = np.linalg.svd(np.where(lost[:, None, None], 0.0, a), full)
    except np.linalg.LinAlgError:
        factors, converged = np.linalg.svd(np.zeros_like(a), full), np.False_
    for factor in factors:
        factor[lost] = np.nan
    return *map(np.ascontiguousarray, factors), converged


def qr_factors(a: Any, full: bool) -> Any:
    return tuple(map(np.ascontiguousarray, np.linalg.qr(a, "complete" if full else "reduced")))
