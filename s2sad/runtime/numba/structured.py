"""Bands, Schur forms and recursive filters for Numba source, on C-contiguous arrays."""

from typing import Any

import numpy as np
from numba import njit

from s2sad.runtime.numba.linalg import (
    OPTION_L,
    OPTION_N,
    OPTION_T,
    OPTION_V,
    fortran_routine,
    resized_matrices,
    transposed_matrices,
)

dgbtrf = fortran_routine("lapack", "dgbtrf")
dgbtrs = fortran_routine("lapack", "dgbtrs")
dpbtrf = fortran_routine("lapack", "dpbtrf")
zgees = fortran_routine("lapack", "zgees")
ztrsyl = fortran_routine("lapack", "ztrsyl")


@njit
def banded_factors(a: Any, upper: int, count: int) -> Any:
    """The transposes of LAPACK's factors, its pivots, and whether U is regular."""
    _, bands, n = a.shape
    factors, pivots, lower = np.empty((n, count), a.dtype), np.empty(n, np.int32), count - bands
    for j in range(n):
        for i in range(count):
            factors[j, i] = a[0, i - lower, j] if i >= lower else 0.0
    return factors, pivots, dgbtrf((n, n, lower, upper, factors, count, pivots)) == 0


@njit
def banded_substitution(b: Any, factors: Any, pivots: Any, upper: int, transposed: bool) -> Any:
    (_, width, n), count = b.shape, factors.shape[1]
    x, form = resized_matrices(b, width, n), OPTION_T if transposed else OPTION_N
    dgbtrs((form, n, (count - upper) // 2, upper, width, factors, count, pivots, x, max(n, 1)))
    return x


@njit
def is_definite_band(a: Any) -> Any:
    """Given the diagonal and the bands below it."""
    _, bands, n = a.shape
    return dpbtrf((OPTION_L, n, bands - 1, transposed_matrices(a), bands)) == 0


@njit
def schur_factors(a: Any) -> Any:
    count, n, _ = a.shape
    triangles, bases = transposed_matrices(a), np.empty(a.shape, a.dtype)
    values, work, reals = np.empty(n, a.dtype), np.empty(34 * n, a.dtype), np.empty(n)
    for k in range(count if n else 0):
        is_found = True
        for entry in a[k].ravel():
            is_found &= abs(entry) < np.inf
        # Nothing is sorted, so the test for that and its workspace are never used.
        problem = (OPTION_V, OPTION_N, 0, n, triangles[k], n, 0, values, bases[k], n)
        if not is_found or zgees(problem + (work, work.size, reals, 0)) != 0:
            triangles[k].ravel().fill(np.nan)
            bases[k].ravel().fill(np.nan)
    return transposed_matrices(triangles), transposed_matrices(bases)


@njit
def sylvester_solution(c: Any, s: Any, t: Any) -> Any:
    count, m, n = c.shape
    x, left, right = transposed_matrices(c), transposed_matrices(s), transposed_matrices(t)
    scale = np.empty(1)
    for k in range(count if c.size else 0):
        ztrsyl((OPTION_N, OPTION_N, 1, m, n, left[k], m, right[k], n, x[k], m, scale))
        for j in range(n):
            for i in range(m):
                x[k, j, i] *= 1.0 / scale[0]
    return transposed_matrices(x)


@njit
def recursive_filter(x: Any, a: Any) -> Any:
    y = np.empty(x.shape, x.dtype)
    for row in range(x.shape[0]):
        for n in range(x.shape[1]):
            total = x[row, n]
            for k in range(min(a.size - 1, n), 0, -1):
                total -= a[np.uint64(k)] * y[row, np.uint64(n - k)]
            y[row, n] = total
    return y
