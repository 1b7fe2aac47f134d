"""Linear algebra and Fourier transforms by CuPy.

In generated source these take the place of their namesakes in `runtime.numpy.linalg`. The others
there serve CuPy's arrays as they are.
"""

import contextlib
import importlib
import warnings
from typing import Any

import numpy as np

from s2sad.runtime.cuda.device import Buffer, Device
from s2sad.runtime.cuda.products import installed_cupy


@contextlib.contextmanager
def cupy_on(device: Device) -> Any:
    stream = installed_cupy().cuda.Stream.from_external(device)
    with stream, importlib.import_module("cupyx").errstate(linalg="raise"):
        yield


def cupy_view(buffer: Buffer, *shape: int) -> Any:
    return installed_cupy().asarray(buffer.data).reshape(tuple(map(int, shape)))


def put_results(buffers: Any, results: Any) -> None:
    cupy = installed_cupy()
    for buffer, result in zip(buffers, results, strict=True):
        cupy.asarray(buffer.data)[...] = cupy.asarray(result).ravel()


def fourier_transform(kind: str, a: Any, n: int, axis: int, norm: Any) -> Any:
    if kind in ("irfft", "hfft"):  # NumPy ignores these imaginary parts; to cuFFT they are an error
        a = a.copy()
        for k in (0, int(n) // 2)[: 2 - int(n) % 2]:
            np.moveaxis(a, axis, 0)[k : k + 1].imag[...] = 0
    return getattr(installed_cupy().fft, kind)(a, int(n), axis, norm)


def lu_factors(a: Any) -> Any:
    factors, pivots = np.empty_like(a), np.empty_like(a, np.int32, shape=a.shape[:2])
    factor = importlib.import_module("cupyx.scipy.linalg").lu_factor
    with warnings.catch_warnings(action="ignore"):  # a singular matrix has a check of its own
        for k in range(len(a) if a.size else 0):
            factors[k].T[...], pivots[k] = factor(a[k], check_finite=False)
    return factors, pivots + 1, factors.diagonal(0, 1, 2).all()


def lu_solution(factors: Any, pivots: Any, b: Any, transposed: bool) -> Any:
    x, solve = np.empty_like(b), importlib.import_module("cupyx.scipy.linalg").lu_solve
    for k in range(len(b) if b.size else 0):
        x[k] = solve((factors[k].T, pivots[k] - 1), b[k], int(transposed), check_finite=False)
    return x


def triangular_solution(a: Any, b: Any, lower: bool, transposed: bool, unit: bool) -> Any:
    solve = importlib.import_module("cupyx.scipy.linalg").solve_triangular
    return solve(unstacked(a), unstacked(b), int(transposed), lower, unit) if b.size else b


def unstacked(a: Any) -> Any:
    """cuSOLVER's routines for stacks suit only small matrices."""
    return a[0] if len(a) == 1 else a


def cholesky_factors(a: Any) -> Any:
    try:
        return installed_cupy().linalg.cholesky(unstacked(a)), True
    except np.linalg.LinAlgError:
        return np.full_like(a, np.nan), False


def turns_to_real(pivots: Any) -> Any:
    """The least rotations that make these entries real, as LAPACK has them and the rules expect."""
    return np.where(pivots == 0, 1, np.sign(pivots).conj() * np.copysign(1, pivots.real))


def eigh_factors(a: Any, upper: bool) -> Any:
    try:
        values, vectors = installed_cupy().linalg.eigh(unstacked(a), "U" if upper else "L")
    except np.linalg.LinAlgError:
        return np.full_like(a, np.nan, float, shape=a.shape[:2]), np.full_like(a, np.nan), False
    if a.dtype.kind == "c" and a.size:
        vectors *= turns_to_real(vectors[..., -1 if upper else 0, None, :])
    return values, vectors, True


def eigh_by_representations(a: Any, upper: bool) -> Any:
    return eigh_factors(a, upper)


def svd_factors(a: Any, full: bool) -> Any:
    svd, a = installed_cupy().linalg.svd, unstacked(a)
    lost, converged = ~np.isfinite(a).all(axis=(-2, -1), keepdims=True), ~np.isnan(a).any()
    try:
        u, values, vt = svd(np.where(lost, 0, a), full)
    except np.linalg.LinAlgError:
        (u, values, vt), converged = svd(np.zeros_like(a), full), False
    if a.dtype.kind == "c" and a.size:
        short, is_wide = min(a.shape[-2:]), a.shape[-2] < a.shape[-1]
        turns = turns_to_real(u[..., 0, :short] if is_wide else vt[..., :short, 0].conj())
        u[..., :short] *= turns[..., None, :]
        vt[..., :short, :] *= turns.conj()[..., None]
    u, values, vt = (np.where(lost, np.nan, x) for x in (u, values[..., None], vt))
    return u, values, vt, converged


def qr_factors(a: Any, full: bool) -> Any:
    return installed_cupy().linalg.qr(unstacked(a), "complete" if full else "reduced")
