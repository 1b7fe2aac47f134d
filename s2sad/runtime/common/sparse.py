"""SciPy's sparse matrices, made from their entries; and its solvers, with their factorisations."""

import ast
import itertools
import weakref
from typing import Any

import numpy as np
import scipy

SERIALS = itertools.count(1)
FACTORS = dict[
    int, dict[int, tuple[object, int, int]]
]()  # by keeper, and then by key, the latest last
MOST_KEPT = 2**25  # entries of the factors that one keeper holds besides the latest


def sparse_matrix(
    name: str, data: Any, row: Any, col: Any, shape: Any, blocksize: Any = None
) -> Any:
    """`row` may be a tuple of CSR's pointers, or `col` one of CSC's."""
    cls, data = getattr(scipy.sparse, name), np.array(data)
    if name[:3] in ("csr", "csc"):
        major, minor, count = (row, col, shape[0]) if name[:3] == "csr" else (col, row, shape[1])
        pointers = major[0] if type(major) is tuple else np.searchsorted(major, range(count + 1))
        return cls((data, minor, pointers), shape, copy=True)
    made = scipy.sparse.coo_array((data, (row, col)[-len(shape) :]), shape, copy=True)
    return cls(made, blocksize=blocksize) if blocksize else cls(made)


def keeper_of_factors() -> Any:
    keeper = np.array([next(SERIALS)], np.int64)
    FACTORS[int(keeper[0])] = {}
    weakref.finalize(keeper, FACTORS.pop, int(keeper[0]))
    return keeper


def iterative_solver(matrix: Any, method: str, limit: Any) -> Any:
    """Should the iteration fail, the matrix is factored after all. NaN if there is no solution."""

    def is_solution(a: Any, x: Any, b: Any) -> Any:
        return np.linalg.norm(a @ x - b) <= 1e-7 * np.linalg.norm(b)

    def solve_one(a: Any, b: Any) -> Any:
        if not np.all(np.isfinite(b)):
            return b * np.nan
        x, _ = getattr(scipy.sparse.linalg, method)(a, b, rtol=1e-13, maxiter=limit)
        if not is_solution(a, x, b):
            x = scipy.sparse.linalg.splu(a.tocsc()).solve(b)
        return x if is_solution(a, x, b) else b * np.nan

    return lambda rhs, trans: np.transpose(
        [solve_one(matrix.T if trans == "T" else matrix, b) for b in rhs.T]
    ).reshape(rhs.shape)


def solver_for(data: Any, row: Any, col: Any, size: int, keeper: Any, key: Any, text: str) -> Any:
    """`text` spells the options of `splu`, or names an iterative method."""
    kept: Any = FACTORS.get(int(keeper[0]), {})
    if key not in kept:
        matrix, options = scipy.sparse.csc_array((data, (row, col)), (size, size)), {}
        matrix.eliminate_zeros()
        options.update(ast.literal_eval(text))
        if "method" in options:
            return iterative_solver(matrix, options["method"], 10 * size)
        factors = scipy.sparse.linalg.splu(matrix, **options)
        # Each holds the total up to itself, so that the rest need not be added up.
        total = next(reversed(kept.values()))[1] if kept else 0
        while kept and total - kept[next(iter(kept))][2] > MOST_KEPT:
            del kept[next(iter(kept))]
        kept[key] = factors, total + factors.nnz + 4096, total
    return kept[key][0].solve


def key_of_factors(data: Any, row: Any, col: Any, size: int, keeper: Any, text: str) -> Any:
    key = next(SERIALS)
    try:
        solver_for(data, row, col, size, keeper, key, text)
    except (RuntimeError, ValueError):
        key = -1
    return np.int64(key)


def solve_into(x: Any, data: Any, row: Any, col: Any, keeper: Any, *how: Any) -> Any:
    """`x` holds the right sides at first."""
    key, text, transposed = how
    try:
        solve = key >= 0 and solver_for(data, row, col, len(x), keeper, key, text)
        x[...] = solve(x, "T" if transposed else "N") if solve else np.nan
    except RuntimeError:
        x[...] = np.nan
    return x


def stored_entries(matrix: Any, with_shape: bool = False) -> Any:
    """Its data, rows and columns, with the zeros that it stores."""
    if matrix.format == "dia":
        col = np.arange(matrix.data.shape[1]) + np.zeros((len(matrix.offsets), 1), int)
        row = col - matrix.offsets[:, None]
        is_inside = (row >= 0) & (row < matrix.shape[0]) & (col < matrix.shape[1])
        parts = matrix.data[is_inside], row[is_inside], col[is_inside]
    else:
        made = matrix.tocoo(copy=True)
        parts = made.data, made.row.astype(np.int64), made.col.astype(np.int64)
    return (*parts, *matrix.shape) if with_shape else parts


def eigsh_with_vectors(eigsh: Any, **options: Any) -> Any:
    """Also whether the eigenvalues are simple: a start from elsewhere finds the same vectors."""
    asked, full = eigsh(**options), options | {"return_eigenvectors": True}
    values, vectors = asked if type(asked) is tuple else eigsh(**full)
    start = np.random.default_rng(int(1e9 * abs(vectors[0, 0]))).standard_normal(len(vectors))
    again, others = eigsh(**full | {"v0": start})
    first, second = vectors[:, np.argsort(values)], others[:, np.argsort(again)]
    lengths = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    cosines = np.abs(np.sum(first * second.conj(), axis=0)) / lengths
    values = values if type(asked) is tuple else asked  # which come in another order
    is_simple = bool(np.all(cosines > 1 - max(1e-9, options.get("tol", 0))))
    return values, first[:, np.argsort(np.argsort(values))], is_simple
