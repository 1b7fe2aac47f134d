"""The searches behind sparse Jacobians. They are compiled, and cached, as one module.

A graph or a pattern comes as two arrays: where each list starts, and the lists' items.
"""

from typing import Any

import numpy as np
from numba import njit

SMALL_SET = 16


@njit
def with_room(items: Any, count: int) -> Any:
    larger = np.empty(2 * count, np.int64)
    for k in range(items.size):
        larger[k] = items[k]
    return larger


@njit
def small_sets(starts: Any, children: Any, inputs: int) -> Any:
    """For each node that reaches few inputs, where in a pool they are and how many; else -1."""
    nodes = starts.size - 1
    places, sizes = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    seen, pool = np.zeros(inputs, np.int64), np.empty(inputs, np.int64)
    for k in range(inputs):
        pool[k], places[k + 1], sizes[k + 1] = k, k, 1
    used = inputs
    for node in range(inputs + 1, nodes):  # a child is always older than its parent
        if used + 2 * SMALL_SET > pool.size:
            pool = with_room(pool, used + 2 * SMALL_SET)
        size = 0
        for edge in range(starts[node], starts[node + 1]):
            child = children[edge]
            for k in range(places[child], places[child] + sizes[child]):
                if seen[pool[k]] != node:
                    seen[pool[k]], pool[used + size] = node, pool[k]
                    size += 1
            if sizes[child] < 0 or size > SMALL_SET:
                size = -1
                break
        places[node], sizes[node] = used, size
        for edge in range(starts[node], starts[node + 1] if size > 0 else 0):
            if sizes[children[edge]] == size:
                places[node] = places[children[edge]]
        used += size if size > 0 and places[node] == used else 0
    return pool, places, sizes


@njit("(int64[::1], int64[::1], int64[::1], int64)", cache=True)
def reached_inputs(starts: Any, children: Any, outputs: Any, inputs: int) -> Any:
    pool, places, sizes = small_sets(starts, children, inputs)
    visited, seen = np.zeros(sizes.size, np.int64), np.zeros(inputs, np.int64)
    waiting, found = np.empty(sizes.size, np.int64), np.empty(0, np.int64)
    ends = np.zeros(outputs.size + 1, np.int64)
    count = 0
    for row in range(1, outputs.size + 1):
        if count + inputs > found.size:
            found = with_room(found, count + inputs)
        waiting[0], top = outputs[row - 1], 1
        while top:
            top -= 1
            node = waiting[top]
            for k in range(places[node], places[node] + sizes[node]):
                if seen[pool[k]] != row:
                    seen[pool[k]], found[count] = row, pool[k]
                    count += 1
            for edge in range(starts[node], starts[node + 1] if sizes[node] < 0 else 0):
                if visited[children[edge]] != row:
                    visited[children[edge]], waiting[top] = row, children[edge]
                    top += 1
        ends[row] = count
    return ends, found[:count]


@njit("(int64[::1], int64[::1], int64[::1], int64[::1])", cache=True)
def colour_columns(row_starts: Any, columns: Any, column_starts: Any, rows: Any) -> Any:
    """Each column in turn takes the first colour that none of its rows has yet."""
    count = column_starts.size - 1
    colours, barred = np.zeros(count, np.int64), np.zeros(count + 1, np.int64)
    for column in range(count):
        for entry in range(column_starts[column], column_starts[column + 1]):
            for k in range(row_starts[rows[entry]], row_starts[rows[entry] + 1]):
                if columns[k] < column:
                    barred[colours[columns[k]]] = column + 1
        while barred[colours[column]] == column + 1:
            colours[column] += 1
    return colours


@njit("(int64[::1], int32[::1], float64[:, ::1], float64[::1])", cache=True)
def gather_entries(starts: Any, colours: Any, products: Any, entries: Any) -> None:
    for row in range(starts.size - 1):
        for entry in range(starts[row], starts[row + 1]):
            entries[entry] = products[row, colours[entry]]
