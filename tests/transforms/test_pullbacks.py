"""A pullback keeps its residuals: it is held to finite differences after all else has changed."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import s2sad
from tests.generated.interpreted import interpret_kernels
from tests.support import matrices
from tests.support.matrices import differences

X = np.array([0.3, -0.8, 1.1, 0.5])
WEIGHTS = np.array([1.0, 0.5, -2.0, 0.25])


def iterated(x):
    while np.sum(x * x) < 30:
        x = x + np.tanh(x) * WEIGHTS**2
    return x


def returned_and_needed(x):
    return np.exp(x[::-1])


def trajectory(x):
    states = [x]
    for _ in range(len(x)):
        states.append(np.sin(states[-1]) * states[0])
    return np.array(states)


def numbers_in_a_list(x):
    found = []
    for entry in x:
        found.append(entry * (found[-1] if found else 1.0))
    return np.array(found) ** 2


def eliminated(x):
    a = np.outer(x, x) + 4 * np.eye(len(x))
    for i in range(len(x)):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] /= a[j, j]
    return a[-1]


def pair_sum(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            total += np.exp(x[i] * x[j]) if x[i] > x[j] else 0.0
    return np.sin(total) * x


def in_segments(x):
    u = x.copy()
    for _ in s2sad.checkpointed(range(7 * len(x))):
        u[1:] += 0.1 * np.sin(u[:-1])
    return u


FUNCTIONS = [
    iterated,
    returned_and_needed,
    trajectory,
    numbers_in_a_list,
    eliminated,
    pair_sum,
    in_segments,
    matrices.swapped_buffers,
    matrices.recursive,
    matrices.linear_algebra,
]


def check(f, backend):
    x, rng = X.copy(), np.random.default_rng(0)
    out, pullback = s2sad.vjp(lambda x: f(x), x, backend=backend)
    assert_allclose(out, f(X.copy()))
    assert pullback._outcome.residuals
    jacobian = differences(lambda x: f(x.copy()), X)
    x[:], out[...] = np.nan, np.nan
    for cotangent in rng.normal(size=(3, *out.shape)):
        (got,) = pullback(cotangent)
        assert_allclose(got, np.tensordot(cotangent, jacobian, out.ndim), rtol=1e-5, atol=1e-7)
        got[:] = np.nan


@pytest.mark.one_in(2)
@pytest.mark.parametrize("f", FUNCTIONS)
@pytest.mark.parametrize("on", ["numpy", "numba"])
def test_it_serves_many_times_whatever_has_changed(f, on, monkeypatch):
    interpret_kernels(monkeypatch.setattr)
    check(f, on)


@pytest.mark.parametrize("f", [iterated, trajectory])
def test_tapes_cross_from_one_compiled_kernel_to_the_next(f):
    check(f, "numba")


class Filter:
    def __init__(self):
        self.level = np.ones(4)

    def __call__(self, x):
        self.level *= 1.5
        self.last = y = np.exp(x * self.level)
        return y * self.level


def test_state_changes_once_and_is_not_kept(backend):
    model = Filter()
    _, pullback = s2sad.vjp(model, X, backend=backend)
    assert_allclose(model.level, 1.5)
    model.level[:] = model.last[:] = 7.0
    assert_allclose(pullback(WEIGHTS)[0], WEIGHTS * 1.5**2 * np.exp(1.5 * X))
    assert_allclose(model.level, 7.0)


def test_threads_share_a_pullback(quick_turns):
    _, pullback = s2sad.vjp(matrices.swapped_buffers, X, backend="numpy")
    cotangent = np.ones_like(matrices.swapped_buffers(X.copy()))
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda k: pullback(k * cotangent)[0] / k, range(1, 30)))
    assert_allclose(found, [pullback(cotangent)[0]] * 29)


def test_the_residuals_go_with_it():
    gc.disable()
    try:
        _, pullback = s2sad.vjp(lambda x: iterated(x), X, backend="numba")
        pullback(WEIGHTS)
        tapes = weakref.ref(pullback._outcome.residuals[0])
        del pullback
        assert tapes() is None
    finally:
        gc.enable()


def test_a_result_that_was_not_chosen_takes_no_cotangent():
    a, y = np.array([[1.0, 2.0], [0.5, -1.0], [3.0, 0.2]]), np.arange(3.0)
    _, pullback = s2sad.vjp(lambda a: scipy.linalg.lstsq(a, y)[1], a, backend="numpy")
    x = np.linalg.lstsq(a, y)[0]
    np.testing.assert_allclose(pullback(1.0)[0], 2 * np.outer(a @ x - y, x))
