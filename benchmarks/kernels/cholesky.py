"""A Gaussian's negative log-likelihood, by a Cholesky factorisation written out in loops."""

import math

import numpy as np

ARGNUMS = (0, 1)


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(22)
    n = round(240 * scale ** (1 / 3))
    t = np.sort(rng.uniform(0.0, 10.0, n))
    covariance = np.exp(-0.5 * (t[:, None] - t) ** 2) + 0.5 * np.eye(n)
    return covariance, np.sin(t) + 0.7 * rng.standard_normal(n)


def cholesky(A):
    n = A.shape[0]
    L = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            s = 0.0
            for k in range(j):
                s += L[i, k] * L[j, k]
            if i == j:
                L[i, j] = math.sqrt(A[i, i] - s)
            else:
                L[i, j] = (A[i, j] - s) / L[j, j]
    return L


def objective(K, y):
    L = cholesky(K)
    z = np.zeros_like(y)
    for i in range(len(y)):
        z[i] = (y[i] - np.dot(L[i, :i], z[:i])) / L[i, i]
    return 0.5 * np.sum(z**2) + np.sum(np.log(np.diag(L)))
