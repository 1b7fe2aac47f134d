"""`test_sparse_matrices.py` has the operations on what these make."""

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as spla

from tests.library.example import draw, example

X = draw(3, low=1, high=2)
A = sp.csc_array(4 * np.eye(3) - np.eye(3, k=1) - np.eye(3, k=-1))
CLASSES = [
    getattr(sp, f"{format}_{kind}")
    for format in ("coo", "csr", "csc", "dia", "lil", "dok", "bsr")
    for kind in ("array", "matrix")
]
KRYLOV = (spla.cgs, spla.bicg, spla.bicgstab, spla.lgmres, spla.gcrotmk, spla.qmr, spla.tfqmr)


def sparse_classes():
    return [cls((2, 3)).shape for cls in CLASSES]


def sparse_bands(x):
    units = sp.eye(3, k=-1), sp.identity(3), sp.eye_array(3), sp.spdiags(X, 1, 3, 3), sp.diags(X)
    return sp.diags_array(x) @ x, [unit.shape for unit in units]


def sparse_blocks():
    rows = sp.bmat([[A]]), sp.block_array([[A]]), sp.block_diag([A]), sp.tril(A), sp.triu(A)
    return [
        a.sum()
        for a in (*rows, sp.hstack([A @ A]), sp.vstack([A]), sp.kron(A, A), sp.kronsum(A, A))
    ]


def sparse_direct(x):
    return spla.splu(A).solve(spla.factorized(A)(spla.spsolve(A * x[0], x)))


def sparse_functions(t):
    dense = spla.inv(A).toarray() + spla.expm(A).toarray() + spla.norm(A)
    return t * dense @ spla.spsolve_triangular(sp.tril(A, format="csr"), X)


def sparse_krylov(x):
    guess = spla.LinearOperator((3, 3), spla.spilu(A).solve)
    return spla.cg(A, spla.gmres(A, x, rtol=1e-13, M=guess)[0], rtol=1e-13)[0]


def sparse_relatives(t):
    return [t * solve(A, X, rtol=1e-13)[0] for solve in (*KRYLOV, spla.minres)]


EXAMPLES = [
    example(sparse_classes),
    example(sparse_bands, X),
    example(sparse_blocks),
    example(sparse_direct, X),
    example(sparse_functions, 0.7),
    example(sparse_krylov, X),
    example(sparse_relatives, 0.7),
    example(lambda x: spla.expm_multiply(A, x), X),
    example(lambda t: spla.eigsh(A * t, 1)[0], 0.7),
]
