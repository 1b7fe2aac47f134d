"""Forward substitution in scalar loops, for several right-hand sides."""

import numpy as np

ARGNUMS = (0, 1)


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(21)
    n = round(600 * scale**0.5)
    lower = np.tril(rng.standard_normal((n, n)), -1) / n**0.5
    return lower + np.diag(rng.uniform(1.0, 2.0, n)), rng.standard_normal((16, n))


def objective(L, B):
    count, n = B.shape
    X = np.zeros((count, n))
    for r in range(count):
        for i in range(n):
            s = B[r, i]
            for j in range(i):
                s -= L[i, j] * X[r, j]
            X[r, i] = s / L[i, i]
    return 0.5 * np.sum(X**2)
