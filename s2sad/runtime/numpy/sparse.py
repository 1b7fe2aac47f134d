"""Patterns of sparse matrices, and their linear systems."""

from typing import Any

import numpy as np

from s2sad.runtime.common.sparse import keeper_of_factors, key_of_factors, solve_into


def entry_rows(pointers: Any, count: int) -> Any:
    return np.repeat(np.arange(len(pointers) - 1), np.diff(pointers))


def distinct_entries(row: Any, col: Any, height: int, width: int) -> Any:
    """Each entry's place among the distinct ones, and their rows and columns, in order."""
    codes, places = np.unique(row * width + col, return_inverse=True)
    return places, *np.divmod(codes, max(width, 1))


def equal_pairs(first: Any, second: Any, limit: int) -> Any:
    """Every p and q for which first[p] == second[q], in order."""
    counts = np.bincount(second, minlength=limit)
    p = np.repeat(np.arange(len(first)), counts[first])
    shifts = np.cumsum(counts)[first] - np.cumsum(counts[first])
    return p, np.argsort(second, kind="stable")[np.arange(len(p)) + shifts[p]]


new_keeper = keeper_of_factors
sparse_factor = key_of_factors


def sparse_solution(data: Any, rhs: Any, *system: Any, transposed: bool) -> Any:
    return solve_into(np.array(rhs, order="C"), data, *system, transposed)
