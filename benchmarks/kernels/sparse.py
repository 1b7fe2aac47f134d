"""Power iteration on a matrix in compressed sparse rows: indirect indexes, rows of any length."""

import numpy as np

ARGNUMS = (0, 3)


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(26)
    n = max(20, round(10_000 * scale))
    rows = [np.sort(rng.choice(n, length, replace=False)) for length in rng.integers(4, 17, n)]
    indptr = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    indices = np.concatenate(rows).astype(np.int32)
    return rng.uniform(-0.5, 1.0, len(indices)), indices, indptr, rng.uniform(0.0, 1.0, n), 20


def matvec(data, indices, indptr, x):
    y = np.zeros(len(indptr) - 1)
    for row in range(len(y)):
        for k in range(indptr[row], indptr[row + 1]):
            y[row] += data[k] * x[indices[k]]
    return y


def objective(data, indices, indptr, x0, iterations):
    x = x0
    for _ in range(iterations):
        y = matvec(data, indices, indptr, x)
        x = y / np.linalg.norm(y)
    return x @ matvec(data, indices, indptr, x)
