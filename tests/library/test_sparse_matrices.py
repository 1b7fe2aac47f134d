"""`scipy.sparse`, against SciPy itself and finite differences."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

import s2sad

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

X = np.array([0.7, 1.3, 0.4, 1.9, 1.1, 0.6])
ROWS, COLS = np.array([3, 0, 1, 2, 0, 3]), np.array([1, 0, 1, 3, 2, 1])
B = np.array([1.0, -2.0, 0.5, 3.0])
DENSE = np.arange(16.0).reshape(4, 4) % 5 - 1
L = sp.csr_array(3 * np.eye(4) - np.eye(4, k=1) - np.eye(4, k=-1))
M = sp.csc_matrix(DENSE)
LU, SOLVE = spla.splu(M), spla.factorized(L.tocsc())
OPERATOR = spla.aslinearoperator(L)
RELATIVES = spla.cgs, spla.bicg, spla.lgmres, spla.gcrotmk, spla.qmr, spla.tfqmr
CLASSES = [
    getattr(sp, f"{format}_{kind}")
    for format in ("coo", "csr", "csc", "dia", "lil", "dok", "bsr")
    for kind in ("array", "matrix")
]


def coo(x):
    return sp.coo_array((x, (ROWS, COLS)), shape=(4, 4))


def csr(x):
    return sp.csr_array((x, (ROWS, COLS)))


def old(x):
    return sp.csc_matrix((x, (ROWS, COLS)), (4, 4))


def spd(x):
    return L + sp.diags_array(x[:4])


def elements(x, cls=sp.lil_matrix):
    a = cls((4, 4))
    for i in range(len(x) - 3):
        a[i, i] += x[i]
        a[i + 1, i + 1] += x[i]
        a[i, i + 1] -= x[i]
        a[i + 1, i] = a[i, i + 1] * x[i + 1]
    a[0, :] = 0
    a[0, 0] = 1.0
    return a


def blocks_assigned(x):
    a = sp.lil_array((4, 4))
    a.setdiag(x[:4])
    a[1:3, 2:] = x[:4].reshape(2, 2)
    a[[0, 3], [1, 0]] = x[4:]
    a[:, 3] = 0
    a *= 2.0
    return a


def element_matrices(x):
    a = sp.lil_matrix((4, 4))
    for k in range(len(x) - 3):
        nodes = np.array([k, k + 1])
        a[np.ix_(nodes, nodes)] += x[k] * DENSE[:2, :2]
    return a


def compressed_assigned(x):
    a = csr(x)
    a[0, 0] = x[3] ** 2
    a.setdiag(x[4], -1)
    for k in range(len(x) - 4):
        a[k, 3] = a[k + 1, k] * x[k]
    return a


def data_changed(x):
    a, b = L.copy(), sp.diags([1.0, 2.0], [0, 1], (4, 4)).tocsr()
    a.data[:6] = x
    b.data = b.data * x[0]
    transposed = a.T
    a *= x[1]
    return transposed + b


def summed_in_a_loop(x):
    total = sp.csr_matrix((4, 4))
    for k in range(len(x)):
        total += x[k] * sp.eye(4, k=k % 3 - 1)
    return total


def tidied(x):
    a = csr(x) @ L
    a.sum_duplicates()
    return np.concatenate([a.data, a.indices, a.indptr, [a.nnz]])


def with_what_only_scipy_does(x):
    grown = sp.eye(3, format="lil")
    grown.resize(4, 4)
    own = sp.lil_array((4, 4))
    own[1, 2] = x[5]
    laplacian = csgraph.laplacian(abs(L))
    return grown @ x[:4] + x[:4] @ laplacian + L.argmax() * (L.dot(x[2:]) + (own + L) @ B)


def newton(x):
    u = np.zeros(4)
    for _ in range(len(x)):
        u = u - spla.spsolve(L + sp.diags(x[:4] * np.exp(u)), L @ u + x[:4] * np.exp(u) - B)
    return u


def preconditioned(x):
    a = (spd(x) + 0.1 * csr(x)).tocsc()
    guess = spla.LinearOperator((4, 4), spla.spilu(a).solve)
    return spla.gmres(a, B, M=guess, rtol=1e-13)[0]


def matrix_free(x):
    operator = spla.LinearOperator((4, 4), matvec=lambda u: L @ u + x[:4] * u, dtype=float)
    return spla.cg(operator, operator @ x[2:] + B, rtol=1e-13)[0]


def modes(x):
    values, vectors = spla.eigsh(spd(x), 2, sp.diags(x[2:]).tocsc(), sigma=0.0)
    return values * vectors**2


PROGRAMS = [
    *(coo, csr, old, elements, blocks_assigned, compressed_assigned, data_changed),
    *(element_matrices, summed_in_a_loop, tidied, with_what_only_scipy_does),
    *(newton, preconditioned, matrix_free, modes),
    lambda x: elements(x, sp.dok_array).tocsc(),
    lambda x: sp.csr_matrix((x, [0, 2, 1, 1, 3, 0], [0, 2, 2, 6])),
    lambda x: sp.csc_array((x, COLS, np.array([0, 1, 6])), shape=(5, 2)),
    lambda x: sp.csr_array(np.outer(x - 0.7, B)),
    lambda x: sp.dia_array((x.reshape(2, 3), [1, -1]), shape=(3, 4)),
    lambda x: sp.diags([x[:3], 2.0, x[3:]], [-1, 0, 1], format="csc"),
    lambda x: sp.diags_array([x[0], x[1]], offsets=[0, 2], shape=(3, 5)),
    lambda x: sp.diags(x - 0.7) @ sp.eye_array(6, 4, k=-1),
    lambda x: sp.spdiags(x.reshape(2, 3), [0, 1], 3, 3) + sp.identity(3),
    lambda x: sp.kron(sp.eye(2), old(x), format="csr"),
    lambda x: sp.kronsum(csr(x), L),
    lambda x: sp.bmat([[old(x), None], [M, x[:4, None]]]),
    lambda x: sp.block_array([[None, csr(x)], [L, L]], format="csc"),
    lambda x: sp.block_diag([csr(x), x.reshape(2, 3)]),
    lambda x: sp.hstack([old(x), M]),
    lambda x: sp.vstack((csr(x), L), "lil"),
    lambda x: sp.tril(csr(x) @ L) - sp.triu(old(x), 1),
    lambda x: csr(x) - 0.7 * sp.eye_array(4),
    lambda x: -old(x) * M / x[0],
    lambda x: csr(x) * L,
    lambda x: csr(x) * B + csr(x).multiply(x[:4, None]),
    lambda x: csr(x) + DENSE,
    lambda x: np.asarray(DENSE - old(x)),
    lambda x: sum(x[k] * L for k in range(2)),
    lambda x: old(x) ** 2,
    lambda x: csr(x) ** 2 + abs(coo(x)).sqrt().T,
    lambda x: (old(x) * B, x[:4] @ coo(x), DENSE @ csr(x), old(x).dot(DENSE), M.T @ x[2:]),
    lambda x: (csr(x).sum(), csr(x).sum(axis=0), csr(x).mean(1), old(x).sum(1).A1),
    lambda x: (np.asarray(old(x).sum(axis=0)).ravel(), np.array(old(x).todense())),
    lambda x: (coo(x).diagonal(), old(x).diagonal(-2), csr(x).trace(), csr(x).toarray()),
    lambda x: csr(x)[1:, :-1],
    lambda x: old(x)[[3, 0, 3]][:, B > 0],
    lambda x: csr(x)[np.ix_([3, 0], [1, 2])],
    lambda x: old(x)[-1],
    lambda x: (csr(x)[3, 1], csr(x)[[0, 3], [2, 1]], csr(x)[:, 1].toarray()),
    lambda x: (old(x).data, old(x).indices * x[0], old(x).indptr * x[0], coo(x).row * x[0]),
    lambda x: csr(x).astype(np.complex128).real,
    lambda x: (spla.spsolve(spd(x), B), spla.spsolve(M, np.outer(x[:4], B))),
    lambda x: spla.spsolve(old(x) + M, B[:, None], permc_spec="NATURAL"),
    lambda x: spla.spsolve(spd(x).tocsc(), M),
    lambda x: spla.inv(spd(x).tocsc()),
    lambda x: np.abs(spla.spsolve(spd(x) + 1j * csr(x), B)),
    lambda x: spla.splu(old(x) + M, diag_pivot_thresh=0.5).solve(DENSE, trans="T"),
    lambda x: spla.factorized(old(x) + M)(x[2:]),
    lambda x: (LU.solve(x[:4]), LU.solve(x[:4], "T"), SOLVE(x[2:])),
    lambda x: spla.spsolve_triangular(sp.tril(spd(x), format="csr"), B),
    lambda x: spla.spsolve_triangular(sp.triu(csr(x), format="csr"), B, False, unit_diagonal=True),
    lambda x: spla.bicgstab(spd(x) + csr(x), x[2:], rtol=1e-13)[0],
    lambda x: tuple(solve(spd(x), B, rtol=1e-13)[0] for solve in RELATIVES),
    lambda x: spla.minres(spd(x), B, shift=x[5], rtol=1e-13)[0],
    lambda x: spla.cg(spd(x).toarray(), B, B, rtol=1e-13, M=sp.diags(1 / spd(x).diagonal()))[0],
    lambda x: spla.eigsh(spd(x), k=2, which="SA", return_eigenvectors=False),
    lambda x: (spla.norm(coo(x)), csr(x).max(), csr(x).min(), csr(x)[3] @ B, old(x).getH() @ B),
    lambda x: (x[csr(x).nonzero()[1]], x[0] * old(x).getnnz(0), x * csr(x).count_nonzero()),
    lambda x: sp.bsr_array((x.reshape(3, 1, 2), [1, 0, 1], [0, 1, 3]), blocksize=(1, 2)),
    lambda x: (np.linalg.solve((old(x) + M).todense(), B), np.ravel(old(x).todense() @ B)),
    lambda x: (spla.expm_multiply(-spd(x), B), spla.expm(old(x)) @ B),
    lambda x: spla.cg(OPERATOR, OPERATOR @ x[:4] ** 2 + OPERATOR.matvec(B), rtol=1e-13)[0],
]


def flat(result):
    parts = result if isinstance(result, tuple) else (result,)
    return np.concatenate([np.ravel(x.toarray() if sp.issparse(x) else x) for x in parts])


def slopes(f, x, step=1e-5):
    return np.transpose([(f(x + step * e) - f(x - step * e)) / (2 * step) for e in np.eye(len(x))])


def check_derivatives(program, backend, second_order):
    def loss(x):
        values = flat(program(x))
        return np.sum(np.sin(values) * np.arange(1, len(values) + 1))

    gradient = s2sad.value_and_grad(loss, backend=backend)
    assert_allclose(gradient(X)[0], loss(X), rtol=1e-9)
    assert_allclose(gradient(X)[1], slopes(loss, X), rtol=1e-5, atol=1e-6)
    if second_order:
        wanted = slopes(lambda x: gradient(x)[1], X)
        assert_allclose(s2sad.hessian(loss, backend=backend)(X), wanted, rtol=1e-4, atol=1e-5)


def pytest_generate_tests(metafunc):
    if metafunc.function is test_as_scipy_and_finite_differences:
        chosen = slice(None) if metafunc.config.getoption("compile_all") else slice(3, None, 12)
        metafunc.parametrize("k", range(len(PROGRAMS))[chosen])


def test_as_scipy_and_finite_differences(k, pytestconfig):
    program, everything = PROGRAMS[k], pytestconfig.getoption("compile_all")
    if sp.issparse(wanted := program(X)):
        found = s2sad.jit(program, backend="numpy")(X)
        assert type(found) is type(wanted) and found.dtype == wanted.dtype
        assert_allclose(found.toarray(), wanted.toarray(), atol=1e-12)
    check_derivatives(program, "numba" if everything else "numpy", second_order=everything)


def test_compiled():
    def total(x):
        return np.sum(spla.spsolve(L @ csr(x) + L, B) ** 2)

    assert_allclose(s2sad.grad(total, backend="numba")(X), slopes(total, X), rtol=1e-6)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobians_of_a_solve(mode):
    def solution(x):
        return spla.spsolve(old(x) + M, x[2:])

    found = s2sad.jacobian(solution, mode=mode, backend="numpy")(X)
    assert_allclose(found, slopes(solution, X), atol=1e-7)


@pytest.mark.parametrize("cls", CLASSES[::2] + [sp.csr_matrix])
def test_an_argument_gets_a_gradient_with_its_pattern(cls):
    def loss(a):
        return B @ a @ X[:4]

    given = cls(sp.coo_array(([2.0, 0.0, 1.0], ([0, 1, 3], [1, 2, 0])), shape=(4, 4)))
    ones = given.copy() if given.format not in ("lil", "dok") else given.tocoo()
    ones.data[...] = 1.0
    found = s2sad.grad(loss, backend="numpy")(given)
    assert type(found) is cls
    assert_allclose(found.toarray(), np.outer(B, X[:4]) * ones.toarray())


def test_a_sparse_argument_in_forward_mode():
    def solution(a):
        return spla.spsolve(a, B)

    tangent = s2sad.jvp(solution, (M,), (2 * M,), backend="numpy")[1]
    assert_allclose(tangent, -2 * solution(M))
    with pytest.raises(s2sad.UnsupportedError, match="pattern"):
        s2sad.jvp(solution, (M,), (L.tocsc(),), backend="numpy")


def test_what_has_no_sparse_form_is_refused():
    with pytest.raises(s2sad.UnsupportedError, match="Hessian"):
        s2sad.hessian(lambda a: a.sum() ** 2, backend="numpy")(L)
    with pytest.raises(s2sad.UnsupportedError, match="no cotangent"):
        s2sad.vjp(coo, X, backend="numpy")


def test_a_global_is_read_at_each_call():
    a = L.copy()
    gradient = s2sad.grad(lambda x: np.sum(a @ x), backend="numpy")
    assert_array_equal(gradient(B), a.sum(0))
    a[3, 0] = 5.0
    assert_array_equal(gradient(B), a.sum(0))


def test_a_singular_matrix_reports_as_scipy_does():
    with pytest.warns(spla.MatrixRankWarning):
        value, slope = s2sad.value_and_grad(
            lambda x: spla.spsolve(sp.diags(x).tocsc(), B)[1], backend="numpy"
        )(B - 1)
    assert np.isnan(value) and np.all(np.isnan(slope))
    with pytest.raises(RuntimeError, match="exactly singular"):
        s2sad.grad(lambda x: spla.splu(sp.diags(x).tocsc()).solve(B)[1], backend="numpy")(B - 1)


def test_an_iteration_that_fails_has_no_plausible_slope():
    def first(x):
        return spla.cg(spd(x), B, maxiter=1)[0][0]

    value, slope = s2sad.value_and_grad(first, backend="numpy")(X)
    assert value == first(X) and np.all(np.isnan(slope[:4]))


def test_one_factorisation_serves_every_solve(monkeypatch):
    def loss(x):
        solve, u = spla.factorized(spd(x).tocsc()), B
        for _ in range(len(x)):
            u = solve(u)
        return u @ u

    gradient, real, calls = s2sad.grad(loss, backend="numpy"), spla.splu, []
    gradient(X)
    monkeypatch.setattr(spla, "splu", lambda a: calls.append(a) or real(a))
    gradient(X)
    assert len(calls) == 1


def changes_a_global(x):
    L.setdiag(x[:4])
    return L.sum()


def assigns_under_a_transpose(x):
    a = csr(x)
    transposed = a.T
    a[0, 0] = 2.0
    return transposed.sum()


def resizes(x):
    a = csr(x)
    a.resize(2, 2)
    return a.sum()


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (lambda x: (csr(x) - 1.3 * coo(np.roll(np.eye(6)[0], 1))).data.sum(), "drops a zero"),
        (lambda x: (csr(x) @ L).data[0], "sum_duplicates"),
        (lambda x: csr(x).maximum(L).sum(), "`maximum`"),
        (lambda x: (old(x).todense() ** 2)[0, 0], "np.matrix"),
        (lambda x: spla.spilu(spd(x).tocsc()).solve(B)[0], "no derivative"),
        (lambda x: spla.splu(spd(x).tocsc()).U.diagonal()[0], "no derivative"),
        (lambda x: spla.eigsh(x[0] * sp.block_diag([L, L]), 1)[0][0], "repeated"),
        (changes_a_global, "not made here"),
        (assigns_under_a_transpose, "a copy here"),
        (resizes, "`resize`"),
    ],
)
def test_refusals(program, reason):
    with pytest.raises(s2sad.UnsupportedError, match=reason):
        s2sad.grad(program, backend="numpy")(X)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: sp.coo_array((x, (ROWS, COLS)), shape=(3, 4)).sum(),
        lambda x: sp.csr_array((x, COLS, [0, 7]), shape=(1, 4)).sum(),
        lambda x: (L @ x)[0],
        lambda x: (L + sp.diags(x)).sum(),
        lambda x: csr(x)[4, 0],
        lambda x: spla.spsolve(L, x)[0],
    ],
)
def test_errors_are_scipys(program):
    with pytest.raises((ValueError, IndexError)) as plain:
        program(X)
    with pytest.raises(plain.type):
        s2sad.grad(program, backend="numpy")(X)
