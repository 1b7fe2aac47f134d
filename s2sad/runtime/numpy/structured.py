"""Bands, Schur forms and recursive filters for NumPy source. They never raise."""

from typing import Any

import numpy as np
import scipy


def banded_factors(a: Any, upper: int, count: int) -> Any:
    """The transposes of LAPACK's factors, its pivots, and whether U is regular."""
    packed = np.zeros((count, a.shape[2]), a.dtype)
    packed[count - a.shape[1] :] = a[0]
    if not packed.size:
        return packed.T.copy(), np.zeros(0, np.int32), np.True_
    gbtrf = scipy.linalg.get_lapack_funcs("gbtrf", [a])
    factors, pivots, info = gbtrf(packed, count - a.shape[1], upper)
    return np.ascontiguousarray(factors.T), pivots, np.bool_(info == 0)


def banded_substitution(b: Any, factors: Any, pivots: Any, upper: int, transposed: bool) -> Any:
    if not b.size:
        return b.copy()
    gbtrs, lower = (
        scipy.linalg.get_lapack_funcs("gbtrs", [factors]),
        (factors.shape[1] - upper) // 2,
    )
    x, _ = gbtrs(factors.T, lower, upper, b[0].T, pivots, int(transposed))
    return np.ascontiguousarray(x.T)[None]


def is_definite_band(a: Any) -> Any:
    """Given the diagonal and the bands below it."""
    pbtrf = scipy.linalg.get_lapack_funcs("pbtrf", [a])
    return np.bool_(not a.size or pbtrf(a[0], lower=True)[1] == 0)


def schur_factors(a: Any) -> Any:
    triangles, bases = np.full(a.shape, np.nan, a.dtype), np.full(a.shape, np.nan, a.dtype)
    for k in np.flatnonzero(np.isfinite(a).all(axis=(1, 2))) if a.size else ():
        triangle, _, _, basis, _, info = scipy.linalg.lapack.zgees(bool, a[k])
        if info == 0:
            triangles[k], bases[k] = triangle, basis
    return triangles, bases


def sylvester_solution(c: Any, s: Any, t: Any) -> Any:
    x = np.empty(c.shape, c.dtype)
    for k in range(len(c) if c.size else 0):
        scaled, scale, _ = scipy.linalg.lapack.ztrsyl(s[k], t[k], c[k])
        x[k] = scaled / scale
    return x


def recursive_filter(x: Any, a: Any) -> Any:
    if len(a) < 2 or not x.size:
        return x.copy()
    one = np.ones(1, a.dtype)
    return np.ascontiguousarray(scipy.signal.lfilter(one, np.concatenate((one, a[1:])), x))
