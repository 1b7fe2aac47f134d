"""Sorting, searching, scans and the like. Arrays are C-contiguous, unless one says otherwise."""

import math
from typing import Any

import numpy as np
from numba import njit, uint64

from s2sad.runtime.common.integers import power_by_squaring
from s2sad.runtime.numba.buffers import empty

SHORT_KERNEL = 32


class Failure(Exception):  # noqa: N818
    """Raised by compiled code: the number of the check that failed, and what its message shows."""

    @property
    def report(self) -> Any:
        return self.args[0] if isinstance(self.args[0], tuple) else self.args


integer_power = njit(power_by_squaring)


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
def sum_along(a: Any, outer: int, length: int, inner: int, own: int) -> Any:
    """Adds up `a`, seen as (outer, length, inner), along the middle, unless `own` is `length`."""
    if own == length:
        return a
    wide = type(a.dtype.type(0) + np.float64(0))
    sums, totals = empty(outer * inner, a.dtype), empty(inner, wide)
    for i in range(outer):
        for k in range(inner):
            totals[k] = 0.0
        for j in range(i * length, (i + 1) * length):
            for k in range(inner):
                totals[k] += a[uint64(j * inner + k)]
        for k in range(inner):
            sums[i * inner + k] = totals[k]
    return sums


@njit
def binary_exponents(a: Any) -> Any:
    exponents = np.empty(a.size, np.int32)
    for k in range(a.size):
        exponents[k] = math.frexp(a[k])[1]
    return exponents


@njit
def heaviside(x: Any, at_zero: Any) -> Any:
    return at_zero if x == 0 else type(x)(x > 0) if x == x else x


@njit(fastmath={"reassoc"})
def correlation(a: Any, v: Any, offset: Any, count: Any, careful: Any) -> Any:
    """c[k] = sum(a[k + j + offset] * v[j]). With `careful`, zero times anything is zero."""
    c = np.empty(count, a.dtype)
    if v.size <= SHORT_KERNEL < count:  # then it is the loop along `c` that is worth vectors
        for k in range(count):
            c[k] = 0
        for first in range(0, count, 1024):
            for j in range(v.size):
                q, last = v[j], min(first + 1024, count, a.size - j - offset)
                for k in range(max(first, -j - offset), last):
                    p = a[uint64(k + j + offset)]
                    if not careful or (p != 0) & (q != 0):
                        c[uint64(k)] += p * q
        return c
    for k in range(count):
        total = a.dtype.type(0)
        for j in range(max(0, -k - offset), min(v.size, a.size - k - offset)):
            p, q = a[uint64(k + j + offset)], v[uint64(j)]
            if not careful or (p != 0) & (q != 0):
                total += p * q
        c[k] = total
    return c


@njit
def true_positions(mask: Any) -> Any:
    positions = np.empty(mask.size, np.int64)
    count = 0
    for i in range(mask.size):
        positions[uint64(count)] = i  # a branch here would be mispredicted
        count += mask[i] != 0
    return positions[:count]
