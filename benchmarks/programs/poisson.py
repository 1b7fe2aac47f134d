"""Poisson's equation on 256 x 256 cells, each with its own coefficient, solved by `spsolve`."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

ARGNUMS = (0,)


def inputs(scale: float = 1) -> tuple:
    n = max(3, round(256 * scale**0.5))
    rng = np.random.default_rng(7)
    return rng.uniform(0.5, 2.0, (n, n)), np.full(n * n, 1.0 / n**2)


def assemble(k):
    """Finite volumes, with harmonic means between cells and zero on the boundary."""
    n = len(k)
    cells = np.arange(n * n).reshape(n, n)
    first = np.concatenate([cells[:-1].ravel(), cells[:, :-1].ravel()])
    second = np.concatenate([cells[1:].ravel(), cells[:, 1:].ravel()])
    edge = np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])
    k = k.ravel()
    flux = 2.0 / (1.0 / k[first] + 1.0 / k[second])
    rows = np.concatenate([first, second, first, second, edge])
    columns = np.concatenate([first, second, second, first, edge])
    entries = np.concatenate([flux, flux, -flux, -flux, 2.0 * k[edge]])
    return sp.coo_array((entries, (rows, columns)), shape=(n * n, n * n)).tocsc()


def objective(k, source):
    u = spsolve(assemble(k), source)
    return u @ u
