"""Forward substitution in scalar loops."""

import numpy as np

ARGNUMS = (0, 1)


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(21)
    n = round(1600 * scale**0.5)
    lower = np.tril(rng.standard_normal((n, n)), -1) / n**0.5
    return lower + np.diag(rng.uniform(1.0, 2.0, n)), rng.standard_normal(n)


def objective(L, b):
    n = len(b)
    x = np.zeros(n)
    for i in range(n):
        s = b[i]
        for j in range(i):
            s -= L[i, j] * x[j]
        x[i] = s / L[i, i]
    return 0.5 * np.dot(x, x)
