"""Sparse Jacobians and Hessians."""

import functools
import pickle

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose

import s2sad
from s2sad.transforms import colouring
from tests.support.matrices import FUNCTIONS, POINT, differences, swapped_buffers
from tests.support.modules import imported

jacobian = functools.partial(s2sad.jacobian, sparse=True, backend="numpy")
hessian = functools.partial(s2sad.hessian, sparse=True, backend="numpy")
X = np.array([0.5, -1.0, 2.0])


def chain(x):
    return x[:-2] - 2 * x[1:-1] ** 2 + x[2:]


def assert_matches_differences(found, f, x):
    assert isinstance(found, scipy.sparse.csr_array)
    wanted = differences(f, x).reshape(-1, x.size)
    assert_allclose(found.toarray(), wanted, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("f", FUNCTIONS)
def test_agrees_with_differences(f):
    assert_matches_differences(jacobian(f)(POINT), f, POINT)


def test_reverse_mode():
    found = jacobian(swapped_buffers, mode="reverse")(POINT)
    assert_matches_differences(found, swapped_buffers, POINT)


def test_large_and_compiled():
    x = np.linspace(1, 2, 200_000)
    found = jacobian(chain, backend="numba")(x)
    assert found.nnz == 3 * (len(x) - 2)
    assert_allclose(found.diagonal(1), -4 * x[1:-1])


def test_a_full_row_and_a_full_column():
    def arrow(x):
        y = x * x[0]
        y[0] = np.sum(x**2)
        return y

    x = np.linspace(1, 2, 60)
    found = jacobian(arrow)(x)
    assert found.nnz == 3 * 60 - 2
    assert_matches_differences(found, arrow, x)


def test_pattern_follows_the_path():
    def f(x, a):
        return a @ x * (x[0] if x[0] > 0 else x[-1])

    df = jacobian(f)
    for x, a in (X, np.eye(3)), (-X, np.eye(3)), (X, np.eye(3)[::-1].copy()), (POINT, np.eye(6)):
        assert_matches_differences(df(x, a), functools.partial(f, a=a), x)
        assert df(x, a).nnz < 2 * len(x)


def test_kinds_of_argument():
    df = jacobian(lambda x: x * x)
    assert df(np.zeros(0)).shape == (0, 0)
    assert df(3).toarray() == [[6.0]]
    assert df(np.float32(X)).dtype == np.float32
    assert_allclose(df(np.asfortranarray(POINT.reshape(2, 3))).diagonal(), 2 * POINT)
    assert jacobian(lambda x: np.ones(2))(X).shape == (2, 3)


def test_trees_are_flattened_in_order():
    def f(p, k=2.0):
        return p["w"] * k, 7, p["b"] * p["w"][0]

    by_p, by_k = jacobian(f, (0, "k"))({"w": X[:2], "b": 3.0})
    assert_allclose(by_p.toarray(), [[2, 0, 0], [0, 2, 0], [3, 0, 0.5]])
    assert_allclose(by_k.toarray(), [[0.5], [-1], [0]])


def test_hessians():
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    found = hessian(rosenbrock)(POINT)
    assert found.nnz == 16
    assert_allclose(found.toarray(), scipy.optimize.rosen_hess(POINT))
    blocks = hessian(lambda x, k: k * x * x, (0, 1))(X[:2], 2.0)
    assert_allclose(scipy.sparse.block_array(blocks).toarray(), [[4, 0, 1], [0, 4, -2], [1, -2, 0]])


class Model:
    def __init__(self):
        self.calls, self.gain = 0, np.ones(1)

    def f(self, x):
        print("called")
        self.calls += 1
        self.gain *= 2
        return x * self.gain * self.calls

    slope = jacobian(f)


@pytest.mark.parametrize("make", [lambda m: m.slope, lambda m: jacobian(m.f, mode="reverse")])
def test_effects_happen_once(make, capsys):
    model = Model()
    assert_allclose(make(model)(X).toarray(), 2 * np.eye(3))
    assert (model.calls, model.gain[0], capsys.readouterr().out) == (1, 2, "called\n")


def test_pickle_and_source(tmp_path):
    df = pickle.loads(pickle.dumps(jacobian(chain)))
    wanted = df(POINT).toarray()
    assert df.primal is chain
    with imported(df.source(), tmp_path / "sweep.py") as module:
        assert_allclose(module.columns_chain(POINT, tangents=np.eye(6)), wanted)


def test_rules_keep_the_pattern_sparse():
    cube = s2sad.custom_jvp(lambda x: x**3, lambda tangents, out, x: 5 * x * tangents[0])
    found = jacobian(lambda x: cube(x) + x)(POINT)
    assert found.nnz == 6
    assert_allclose(found.diagonal(), 5 * POINT + 1)


def test_hooks_do_not_mix_columns():
    def f(x):
        y = s2sad.on_gradient(x, lambda g: g + g[::-1]) * 1.0
        y[0] = np.sum(y)
        return y

    x = np.ones(40)
    assert_matches_differences(jacobian(f)(x), f, x)
    with pytest.raises(s2sad.UnsupportedError, match="on_gradient"):
        jacobian(f, mode="reverse")(x)


def test_refusals():
    with pytest.raises(s2sad.UnsupportedError, match="draws numbers"):
        jacobian(lambda x, rng: x * rng.random())(X, np.random.default_rng(0))
    df = jacobian(chain)
    with pytest.raises(s2sad.UnsupportedError, match=r"test_sparse.py:\d+"):
        s2sad.grad(lambda x: df(x).sum(), backend="numpy")(X)


def test_stiff_solver_takes_it():
    def decay(t, y, rates):
        return -rates * y * y

    rates = np.array([1.0, 30.0, 1000.0])
    solved = scipy.integrate.solve_ivp(
        decay, (0, 1), np.ones(3), "BDF", jac=jacobian(decay, 1), args=(rates,), rtol=1e-6
    )
    assert_allclose(solved.y[:, -1], 1 / (1 + rates), rtol=1e-2)


def test_the_pattern_is_kept_until_what_it_follows_from_changes(monkeypatch):
    def f(x, picks, weights, mix):
        y = np.where(x > 0, x, x[0])[picks] * (weights @ x)
        while y[0] > 4:
            y = y[::-1] / 2
        return y + mix(x) * (x[1] if x[2] > 1 else 1.0)

    found, search = [], colouring.pattern_of
    monkeypatch.setattr(colouring, "pattern_of", lambda *a, **k: found.append(1) or search(*a, **k))
    df, x = jacobian(f), np.array([0.5, 0.7, 0.9, 0.2, 0.4, 0.3])
    given = {"picks": np.array([3, 3, 4]), "weights": np.eye(6)[[3, 4, 4]], "mix": lambda x: x[3]}

    def searches(x):
        before = len(found)
        assert_matches_differences(df(x, **given), lambda x: f(x, **given), x)
        return len(found) - before

    assert [searches(x), searches(1.05 * x)] == [1, 0]
    for moved in x * [1, 1, 1, 1, -1, 1], x * [1, 1, 2, 1, 1, 1], x * [1, 1, 1, 11, 1, 1], x:
        assert searches(moved) == 1
    given["picks"][0] = 5
    assert searches(x) == 1
    given["weights"][1, 0] = 2.0
    assert searches(x) == 1
    given["mix"] = lambda x: x[2]
    assert [searches(x), searches(x)] == [1, 0]
