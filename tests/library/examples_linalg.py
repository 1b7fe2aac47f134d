import numpy as np
import scipy.linalg as sl
from numpy import linalg as la

from tests.library.example import draw, example

SQUARE, STACK = draw(3, 3) + 2 * np.eye(3)[::-1], draw(2, 2, 2) + 2 * np.eye(2)
DEFINITE = draw(3, 3, low=-0.4, high=0.4) + np.diag([2.0, 3.0, 4.0])
TALL, WIDE, VECTOR, COLUMNS = draw(4, 2), draw(2, 3), draw(3), draw(3, 2)
RANK_TWO = np.array([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [1.0, 0.0, 1.0]])


def twisted(a):
    return a + 0.3j * a.T**2


def parts(z):
    return z.real, z.imag


def complex_systems(a, b):
    z = twisted(a)
    sign, size = la.slogdet(z)
    return parts(la.solve(z, b) * la.det(z) * sign), size


def solves_in_a_loop(a, x, steps):
    a = a.copy()
    for _ in range(steps):
        x = la.solve(a, x) + la.eigh(a).eigenvectors[:, 0] ** 2
        a[0, 0] += la.cholesky(a)[2, 1] * x[0]
    return x


def full_svd_of_tall(a):
    u, s, vt = la.svd(a)
    return u[:, 0], s, vt


EXAMPLES = [
    example(lambda a, b: la.solve(a, b), SQUARE, VECTOR),
    example(lambda a, b: la.solve(a, b), STACK, draw(3, 1, 2, 1), tag="broadcast"),
    example(lambda a, b: la.solve(a, b), STACK, draw(2), tag="stack"),
    example(lambda a: la.inv(a), STACK),
    example(lambda a: (la.det(a), la.slogdet(a)), SQUARE),
    example(lambda a: (la.det(a), la.slogdet(a).logabsdet), STACK, tag="stack"),
    example(lambda a: la.det(a), RANK_TWO, tag="singular"),
    example(lambda a: la.det(a), np.outer([1.0, 2.0, 0.0], [1.0, 0.5, 2.0]), tag="rank one"),
    example(lambda a: (la.det(a), la.inv(a), la.cholesky(a)), np.zeros((0, 0)), tag="empty"),
    example(complex_systems, SQUARE, VECTOR),
    example(solves_in_a_loop, DEFINITE, VECTOR, 2),
    example(lambda a: (la.cholesky(a), la.cholesky(a, upper=True)), DEFINITE),
    example(lambda a: la.eigh(a), SQUARE),
    example(lambda a: (la.eigh(a, "U"), la.eigvalsh(a)), STACK),
    example(
        lambda a: (la.eigvalsh(twisted(a)), parts(la.cholesky(twisted(a), upper=True))),
        DEFINITE / 2,
    ),
    example(lambda a: la.svd(a, full_matrices=False), TALL, tag="thin"),
    example(lambda a: la.svd(a), WIDE, tag="null vector"),
    example(full_svd_of_tall, TALL),
    example(lambda a: (la.svdvals(a), la.cond(a), la.cond(a, 1), la.matrix_rank(a)), STACK),
    example(lambda a: la.qr(a), TALL),
    example(lambda a: (la.qr(a, "r"), la.qr(a.T, "complete")), WIDE, tag="modes"),
    example(lambda a: (la.pinv(a), la.pinv(a.T)), TALL),
    example(lambda a: la.pinv(a), np.eye(3, 2), tag="tied"),
    example(lambda a: la.pinv(a, 0.5), DEFINITE * [0.2, 1, 1], tag="truncated"),
    example(lambda a: la.pinv(a, hermitian=True), SQUARE, tag="hermitian"),
    example(lambda a, b: la.lstsq(a, b), TALL, draw(4)),
    example(lambda a, b: la.lstsq(a, b, rcond=-1), WIDE, draw(2, 2), tag="wide"),
    example(lambda a, n: la.matrix_power(a, n), STACK / 2, 5),
    example(lambda a: la.matrix_power(a, -2), SQUARE, tag="negative"),
    example(lambda a, n: la.matrix_power(a, n), np.array([[1, 1], [1, 0]]), 6, tag="integers"),
    example(
        lambda a, b, x: (la.multi_dot([a, b, x]), la.multi_dot([x, b, b])), WIDE, SQUARE, VECTOR
    ),
    example(lambda x: [la.norm(x, p) for p in (None, 0, 1, 3, -1.5, np.inf, -np.inf)], VECTOR),
    example(lambda a: [la.norm(a, p) for p in ("fro", "nuc", 1, -1, 2, -2, np.inf)], WIDE),
    example(lambda a: (la.norm(a, 1, (2, 0), True), la.norm(a, axis=1)), STACK, tag="axes"),
    example(lambda a: (la.vector_norm(a, axis=(0, 2), ord=3), la.matrix_norm(a)), STACK),
    example(lambda a: la.norm(twisted(a)), SQUARE, tag="complex"),
    example(lambda a, b: sl.solve_triangular(a, b, lower=True), DEFINITE, VECTOR),
    example(lambda a, b: sl.solve_triangular(a, b, "T", unit_diagonal=True), SQUARE, COLUMNS),
    example(lambda a: (sl.cholesky(a), sl.cho_factor(a, lower=True)[0]), DEFINITE),
    example(lambda a, b: sl.cho_solve(sl.cho_factor(a), b), DEFINITE, COLUMNS),
    example(lambda a, b: (sl.solve(a, b, transposed=True), sl.inv(a), sl.det(a)), SQUARE, VECTOR),
    example(
        lambda a, b: [sl.solve(a, b, assume_a=form) for form in ("pos", "sym", "lower triangular")],
        DEFINITE,
        VECTOR,
        tag="assumed",
        needs="scipy 1.15.0",
    ),
    example(lambda a: sl.lu_factor(a), SQUARE),
    example(
        lambda a, b: [sl.lu_solve(sl.lu_factor(a), b, k) for k in (0, 1)],
        SQUARE,
        VECTOR,
        tag="lu_solve",
    ),
    # SciPy's signs jump from one matrix to the next.
    example(lambda a: (sl.eigh(a)[1] ** 2, sl.eigvalsh(a, lower=False)), SQUARE),
    example(lambda a, b: sl.eigh(a, b), SQUARE, DEFINITE, tag="generalised"),
    example(lambda a: (sl.svd(a, False), sl.svdvals(a), sl.norm(a, 1)), WIDE),
    example(lambda a: (sl.qr(a), sl.pinv(a)), COLUMNS),
    example(lambda a: sl.expm(a), 6 * (WIDE[:, :2] - WIDE[:, :2].T) + STACK / 2),
]
