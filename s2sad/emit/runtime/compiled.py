"""Helpers for Numba source. Their arrays are C-contiguous, unless they say otherwise."""

from typing import Any

import numpy as np
from numba import njit, objmode, uint64  # noqa: F401


class Failure(Exception):  # noqa: N818
    """Raised by compiled code: the number of the check that failed, and what its message shows."""


@njit(error_model="numpy")
def product_by_loops(a: Any, b: Any, careful: bool) -> Any:
    """a @ b for matrices of any layout. With `careful`, zero times anything is zero."""
    product = np.empty((a.shape[0], b.shape[1]), a.dtype)
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            product[i, j] = 0
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                if not careful or (a[i, k] != 0 and b[k, j] != 0):
                    product[i, j] += a[i, k] * b[k, j]
    return product


@njit(error_model="numpy")
def matrix_product(a: Any, b: Any, careful: bool) -> Any:
    """Through BLAS, unless the matrices are so small that calling it costs more."""
    if a.size * b.shape[1] <= 512:
        return product_by_loops(a, b, careful)
    product = np.dot(a, b)
    spoiled = False
    if careful:
        for entry in product.ravel():
            spoiled |= entry != entry
    return product_by_loops(a, b, careful) if spoiled else product


@njit(error_model="numpy")
def stacked_product(a: Any, b: Any, careful: bool) -> Any:
    product = np.empty((a.shape[0], a.shape[1], b.shape[2]), a.dtype)
    for layer in range(a.shape[0]):
        part = matrix_product(a[layer], b[layer], careful)
        for i in range(part.shape[0]):
            for j in range(part.shape[1]):
                product[layer, i, j] = part[i, j]
    return product


@njit
def power_overflows(base: int, exponent: int) -> bool:
    return bool(abs(float(base)) ** float(exponent) >= 2.0**63)


@njit
def row_cumsum(a: Any) -> Any:
    sums = np.empty_like(a)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            sums[i, j] = sums[i, j - 1] + a[i, j] if j else a[i, j]
    return sums


@njit
def row_argsort(a: Any) -> Any:
    order = np.empty(a.shape, np.int64)
    for i in range(a.shape[0]):
        row = np.argsort(a[i], kind="mergesort")
        for j in range(a.shape[1]):
            order[i, j] = row[j]
    return order


@njit
def row_argmax(a: Any) -> Any:
    best = np.empty(a.shape[0], np.int64)
    for i in range(a.shape[0]):
        best[i] = np.argmax(a[i])
    return best


@njit
def row_argmin(a: Any) -> Any:
    best = np.empty(a.shape[0], np.int64)
    for i in range(a.shape[0]):
        best[i] = np.argmin(a[i])
    return best


@njit
def true_positions(mask: Any) -> Any:
    positions = np.empty(mask.size, np.int64)
    count = 0
    for i in range(mask.size):
        if mask[i]:
            positions[count] = i
            count += 1
    return positions[:count]
