"""Patterns of sparse matrices, by counting sorts; and their linear systems, which SciPy solves."""

from typing import Any

import numpy as np
from numba import njit, objmode

from s2sad.runtime.common.sparse import keeper_of_factors, key_of_factors, solve_into


@njit
def entry_rows(pointers: Any, count: int) -> Any:
    rows, i = np.empty(count, np.int64), 0
    for k in range(count):
        while i + 2 < pointers.size and pointers[i + 1] <= k:
            i += 1
        rows[k] = i
    return rows


@njit
def grouped(keys: Any, limit: int, before: Any) -> Any:
    """Where each key's positions start, and those, in the order `before` unless that is `keys`."""
    starts, order = np.empty(limit + 2, np.int64), np.empty(keys.size, np.int64)
    for i in range(limit + 2):
        starts[i] = 0
    for k in range(keys.size):
        starts[keys[k] + 2] += 1
    for i in range(limit):
        starts[i + 2] += starts[i + 1]
    for j in range(keys.size):
        k = j if before is keys else before[j]
        order[starts[keys[k] + 1]] = k
        starts[keys[k] + 1] += 1
    return starts, order


@njit
def distinct_entries(row: Any, col: Any, height: int, width: int) -> Any:
    order = grouped(row, height, grouped(col, width, col)[1])[1]
    places = np.empty(row.size, np.int64)
    rows, cols, count = np.empty(row.size, np.int64), np.empty(row.size, np.int64), 0
    for k in order:
        if count == 0 or rows[count - 1] != row[k] or cols[count - 1] != col[k]:
            rows[count], cols[count] = row[k], col[k]
            count += 1
        places[k] = count - 1
    return places, rows[:count], cols[:count]


@njit
def equal_pairs(first: Any, second: Any, limit: int) -> Any:
    (starts, order), count = grouped(second, limit, second), 0
    for key in first:
        count += starts[key + 1] - starts[key]
    p, q, count = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for k in range(first.size):
        for j in range(starts[first[k]], starts[first[k] + 1]):
            p[count], q[count] = k, order[j]
            count += 1
    return p, q


@njit
def new_keeper() -> Any:
    with objmode(keeper="int64[::1]"):
        keeper = keeper_of_factors()
    return keeper


@njit
def sparse_factor(data: Any, row: Any, col: Any, size: int, keeper: Any, text: str) -> Any:
    with objmode(key="int64"):
        key = key_of_factors(data, row, col, size, keeper, text)
    return key


@njit
def sparse_solution(
    data: Any, rhs: Any, row: Any, col: Any, keeper: Any, key: int, text: str, transposed: Any
) -> Any:
    x = rhs.copy()
    with objmode():
        solve_into(x, data, row, col, keeper, key, text, transposed)
    return x
