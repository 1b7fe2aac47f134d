"""Sorting, searching, scans and the like. Arrays are C-contiguous, unless one says otherwise."""

import math
from typing import Any

import numpy as np
from numba import njit, objmode, types, uint64
from numba.extending import intrinsic

from s2sad.runtime.common.integers import power_by_squaring
from s2sad.runtime.common.routines import partition_order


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
    sums, totals = np.empty(outer * inner, a.dtype), np.empty(inner, wide)
    for i in range(outer):
        for k in range(inner):
            totals[k] = 0.0
        for j in range(i * length, (i + 1) * length):
            for k in range(inner):
                totals[k] += a[uint64(j * inner + k)]
        for k in range(inner):
            sums[i * inner + k] = totals[k]
    return sums


def real_before(p: Any, q: Any) -> Any:
    return (p < q) | ((q != q) & (p == p))


def complex_before(p: Any, q: Any) -> Any:
    mine, theirs = 2 * np.isnan(p.real) + np.isnan(p.imag), 2 * np.isnan(q.real) + np.isnan(q.imag)
    if mine != theirs:
        return mine < theirs
    return p.real < q.real or (not p.real > q.real and p.imag < q.imag)


@intrinsic
def sorts_before(typer: Any, p: Any, q: Any) -> Any:
    """p < q, with NaN after everything else."""
    before = complex_before if isinstance(p, types.Complex) else real_before
    return types.boolean(p, q), lambda context, builder, *call: context.compile_internal(
        builder, before, *call
    )


@njit
def row_argsort(a: Any) -> Any:
    """A merge sort, which is stable, and compiles several times faster than Numba's own."""
    count = a.shape[1]
    order = np.empty(a.shape, np.int64)
    runs, merged = np.empty(count, np.int64), np.empty(count, np.int64)
    for i in range(a.shape[0]):
        for k in range(count):
            runs[k] = k
        width = 1
        while width < count:
            for start in range(0, count, 2 * width):
                middle, stop = min(start + width, count), min(start + 2 * width, count)
                p, q = start, middle
                for k in range(start, stop):
                    if p == middle or (q < stop and sorts_before(a[i, runs[q]], a[i, runs[p]])):
                        merged[k] = runs[q]
                        q += 1
                    else:
                        merged[k] = runs[p]
                        p += 1
            runs, merged, width = merged, runs, 2 * width
        for k in range(count):
            order[i, k] = runs[k]
    return order


@njit
def has_ties(a: Any, order: Any) -> bool:
    for i in range(a.shape[0]):
        for k in range(1, a.shape[1]):
            if not sorts_before(a[i, order[i, k - 1]], a[i, order[i, k]]):
                return True
    return False


@njit
def row_unstable_argsort(a: Any, heap: Any) -> Any:
    """Without ties there is only one order, and a few entries are not worth a call of NumPy."""
    if a.size < 256:
        stable = row_argsort(a)
        if not has_ties(a, stable):
            return stable
    with objmode(order="int64[:, ::1]"):
        order = np.ascontiguousarray(np.argsort(a, 1, "heapsort" if heap else None), np.int64)
    return order


@njit
def row_partition_order(a: Any, pivots: Any, by_value: Any) -> Any:
    with objmode(order="int64[:, ::1]"):
        order = partition_order(a, pivots, by_value)
    return order


@njit
def row_best(a: Any, largest: Any) -> Any:
    """Where each row has its first NaN, or else its first largest or smallest entry."""
    places = np.empty(a.shape[0], np.int64)
    for i in range(a.shape[0]):
        place, best = 0, a[i, 0]
        for j in range(1, a.shape[1]):
            entry = a[i, j]
            wins = sorts_before(best, entry) if largest else sorts_before(entry, best)
            if best == best and (wins or entry != entry):
                place, best = j, entry
        places[i] = place
    return places


@njit
def sorted_place(a: Any, value: Any, right: Any) -> Any:
    low, high = 0, a.size
    while low < high:
        middle = (low + high) >> 1
        if not sorts_before(value, a[middle]) if right else sorts_before(a[middle], value):
            low = middle + 1
        else:
            high = middle
    return low


@njit(error_model="numpy")
def sorted_places(a: Any, values: Any, right: Any) -> Any:
    """Most tables are evenly spaced, so each place is first guessed, for as long as that works."""
    places, last, credit = np.empty(values.size, np.int64), a.size - 1, 16 * (a.size > 8)
    first = (a[0] + 0.0).real if credit else 0.0
    scale = last / ((a[last] + 0.0).real - first) if credit else 0.0
    for k in range(values.size):
        value, place, is_found = values[k], 0, False
        if credit:
            steps = ((value + 0.0).real - first) * scale
            place = int(min(max(steps, 0.0), last - 1.0)) + 1 if steps == steps else 1
            is_found = sorts_before(a[place - 1], value) & sorts_before(value, a[place])
            credit = min(credit + 1, 64) if is_found else credit - 1
        places[k] = place if is_found else sorted_place(a, value, right)
    return places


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
        if mask[i]:
            positions[count] = i
            count += 1
    return positions[:count]
