"""Banded and Toeplitz systems, least squares, and the special matrices."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.library.intrinsics import fixed, integer, primitive, refuse, static
from s2sad.library.numpy._arguments import inexact, with_rank
from s2sad.library.numpy._axes import as_rows
from s2sad.library.numpy._optional import when_needed
from s2sad.library.numpy.linalg._corrections import corrected
from s2sad.library.numpy.linalg._stacks import layers
from s2sad.primitives import structured


def _checked(a: Any, check_finite: Any, most_axes: int = 2) -> Any:
    a = np.asarray_chkfinite(a) if check_finite else np.asarray(a)
    if a.ndim > most_axes:
        refuse("a stack of these problems is not supported", "loop over it")
    return a


def banded_solution(bands: Any, upper: Any, b: Any) -> Any:
    """Along the first axis of `b`. Entry (i, j) of the matrix is `bands[upper + i - j, j]`."""
    dtype, n = np.result_type(bands.dtype, b.dtype, np.float64), len(b)
    factors, pivots, is_regular = primitive(
        structured.banded_lu, layers(fixed(bands), dtype), upper, 2 * len(bands) - upper - 1
    )
    if not is_regular:
        raise LinAlgError("singular matrix")
    sides = as_rows(b, 0).astype(dtype)

    def solve(rows: Any) -> Any:
        given = layers(rows, dtype), factors, pivots, upper
        return primitive(structured.banded_solve, *given, transposed=False)[0]

    def step(x: Any) -> Any:
        residual = -sides.copy()
        for row in range(len(bands)):
            shift = row - upper
            first, last = min(max(-shift, 0), n), max(min(n - shift, n), 0)
            if first < last:
                residual[:, first + shift : last + shift] += (
                    bands[row, first:last] * x[:, first:last]
                )
        return solve(residual)

    return corrected(solve(fixed(sides)), step).T.copy().reshape(b.shape)


@when_needed("linalg.solve_banded")
def solve_banded(
    l_and_u: Any,
    ab: Any,
    b: Any,
    overwrite_ab: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    (lower, upper), ab, b = l_and_u, _checked(ab, check_finite), _checked(b, check_finite)
    if ab.ndim != 2 or ab.shape[1] != len(b):
        raise ValueError("shapes of ab and b are not compatible.")
    if lower + upper + 1 != len(ab) or min(lower, upper) < 0:
        raise ValueError("invalid values for the number of lower and upper diagonals")
    return banded_solution(ab, integer(upper), b).astype(np.result_type(inexact(ab), inexact(b)))


@when_needed("linalg.solveh_banded")
def solveh_banded(
    ab: Any,
    b: Any,
    overwrite_ab: Any = False,
    overwrite_b: Any = False,
    lower: Any = False,
    check_finite: Any = True,
) -> Any:
    ab, b, lower = inexact(_checked(ab, check_finite)), _checked(b, check_finite), static(lower)
    if ab.ndim != 2 or ab.shape[1] != len(b):
        raise ValueError("shapes of ab and b are not compatible.")
    width, n = len(ab) - 1, len(b)
    whole = np.zeros((2 * width + 1, n), ab.dtype)
    for k in range(1, min(width + 1, n)):
        below = ab[k, : n - k] if lower else ab[width - k, k:].conj()
        whole[width + k, : n - k], whole[width - k, k:] = below, below.conj()
    whole[width] = ab[0 if lower else width].real
    if not primitive(structured.is_definite_band, layers(fixed(whole)[width:], ab.dtype)):
        raise LinAlgError("a leading minor is not positive definite")
    return banded_solution(whole, width, b).astype(np.result_type(ab, inexact(b)))


@when_needed("linalg.solve_toeplitz")
def solve_toeplitz(c_or_cr: Any, b: Any, check_finite: Any = True) -> Any:
    a = toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)
    a, b = _checked(a, check_finite), _checked(b, check_finite)
    if a.shape != (len(b), len(b)):
        raise ValueError("Incompatible dimensions.")
    return np.linalg.solve(a.astype(np.promote_types(a.dtype, np.float64)), b)


@when_needed("linalg.matmul_toeplitz")
def matmul_toeplitz(c_or_cr: Any, x: Any, check_finite: Any = False, workers: Any = None) -> Any:
    a = toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)
    return _checked(a, check_finite) @ inexact(_checked(x, check_finite))


@when_needed("linalg.solve_circulant")
def solve_circulant(c: Any, b: Any) -> Any:
    c, b = _vector(c), _checked(b, False)
    if len(c) != len(b):
        raise ValueError("Shapes of c and b are incompatible")
    spectrum = np.fft.fft(c)
    sizes = np.abs(fixed(spectrum))
    if np.min(sizes) <= np.max(sizes) * len(c) * np.finfo(np.float64).eps:
        raise LinAlgError("near singular circulant matrix.")
    x = np.fft.ifft(np.fft.fft(b.T) / spectrum).T
    return x if np.iscomplexobj(c) or np.iscomplexobj(b) else x.real.copy()


@when_needed("linalg.lstsq")
def lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = None,
) -> Any:
    a, b = inexact(_checked(a, check_finite)), inexact(_checked(b, check_finite))
    if lapack_driver not in (None, "gelsd", "gelss"):
        refuse("this `lapack_driver` is not supported", "use the default")
    if a.ndim != 2 or len(a) != len(b):
        raise ValueError("Shape mismatch: a and b should have the same number of rows")
    cutoff = np.finfo(np.result_type(a, b)).eps if cond is None else cond
    x, residues, rank, values = np.linalg.lstsq(a, b, cutoff)
    return x, residues[0] if b.ndim == 1 and len(residues) else residues, int(rank), values


def _vector(c: Any) -> Any:
    return with_rank(_checked(c, False, 1), 1)


@when_needed("linalg.toeplitz")
def toeplitz(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = c.conj() if r is None else _vector(r)
    return np.concatenate((r[:0:-1], c))[np.arange(len(c))[:, None] - np.arange(1 - len(r), 1)]


@when_needed("linalg.hankel")
def hankel(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = np.zeros_like(c) if r is None else _vector(r)
    return np.concatenate((c, r[1:]))[np.arange(len(c))[:, None] + np.arange(len(r))]


@when_needed("linalg.circulant")
def circulant(c: Any) -> Any:
    c = _vector(c)
    return c[np.arange(len(c))[:, None] - np.arange(len(c))]


@when_needed("linalg.block_diag")
def block_diag(*arrs: Any) -> Any:
    blocks = [with_rank(_checked(a, False), 2) for a in arrs or ([],)]
    shape = sum([len(a) for a in blocks]), sum([a.shape[1] for a in blocks])
    whole, row, column = np.zeros(shape, np.result_type(*blocks)), 0, 0
    for a in blocks:
        whole[row : row + len(a), column : column + a.shape[1]] = a
        row, column = row + len(a), column + a.shape[1]
    return whole


@when_needed("linalg.companion")
def companion(a: Any) -> Any:
    a = _vector(a)
    if len(a) < 2 or a[0] == 0:
        raise ValueError("`a` needs two coefficients, of which the first is not zero")
    top = -a[1:] / (1.0 * a[0])
    whole = np.eye(len(top), k=-1, dtype=top.dtype)
    whole[0] = top
    return whole


@when_needed("linalg.leslie")
def leslie(f: Any, s: Any) -> Any:
    f, s = _vector(f), _vector(s)
    if len(f) != len(s) + 1 or len(s) == 0:
        raise ValueError("`s` must be one shorter than `f`, and not empty")
    whole = np.diag(s, -1).astype(np.result_type(f, s))
    whole[0] = f
    return whole


@when_needed("linalg.convolution_matrix")
def convolution_matrix(a: Any, n: Any, mode: Any = "full") -> Any:
    a = _vector(a)
    if n <= 0 or len(a) == 0 or mode not in ("full", "same", "valid"):
        raise ValueError("expected a kernel, a positive `n`, and 'full', 'same' or 'valid'")
    cut = {"full": 0, "same": 1, "valid": 2}[mode] * (min(len(a), n) - 1)
    lag = cut // 2 + np.arange(len(a) + n - 1 - cut)[:, None] - np.arange(n)
    return np.where((lag >= 0) & (lag < len(a)), a[np.clip(lag, 0, len(a) - 1)], 0)


@when_needed("linalg.khatri_rao")
def khatri_rao(a: Any, b: Any) -> Any:
    a, b = _checked(a, False), _checked(b, False)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise ValueError("expected two matrices with the same number of columns")
    return (a[:, None] * b).copy().reshape(len(a) * len(b), a.shape[1])
