"""A covariance matrix built row by row: matrix-vector products on shrinking slices."""

import numpy as np
from workloads._support import kernel

ARGNUMS = (0,)


def inputs(scale: float = 1) -> tuple:
    return (np.random.default_rng(45).normal(size=(round(600 * scale), 250)),)


def objective(data):
    n, m = data.shape
    d = data - np.mean(data, axis=0)
    c = np.zeros((m, m))
    for i in range(m):
        c[i, i:] = d[:, i] @ d[:, i:] / (n - 1)
        c[i:, i] = c[i, i:]
    return np.sum(c * c)


@kernel
def hand_gradient(data):
    """The same products in the same order, along the rows of `d`."""
    n, m = data.shape
    d = data - data.sum(axis=0) / n
    c, d_d = np.zeros((m, m)), np.zeros((n, m))
    for i in range(m):
        row = c[i, i:]
        for k in range(n):
            entries, factor = d[k, i:], d[k, i] / (n - 1)
            for j in range(m - i):
                row[j] += factor * entries[j]
        c[i:, i] = row
    for i in range(m):
        seed = c[i, i:] * (4.0 / (n - 1))
        seed[0] /= 2.0
        for k in range(n):
            entries, d_entries, factor, total = d[k, i:], d_d[k, i:], d[k, i], 0.0
            for j in range(m - i):
                total += seed[j] * entries[j]
                d_entries[j] += seed[j] * factor
            d_entries[0] += total
    return np.sum(c * c), (d_d - d_d.sum(axis=0) / n,)
