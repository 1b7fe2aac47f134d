"""Linear algebra and special functions where they fail, tie or reach their limits."""

import math
import traceback

import numpy as np
import pytest
import scipy.linalg
from scipy import special

import s2sad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BOTH = pytest.mark.parametrize("on", ["numpy", "numba"])
WEIGHTS = np.array([[0.3, -1.0, 0.2], [0.7, 0.4, 1.5], [-0.6, 0.9, 0.1]])


def factorised(a, b, c):
    x = np.linalg.solve(a, b[0])
    y = np.linalg.cholesky(b)
    z = np.linalg.svd(c)[1]
    return x.sum() + y.sum() + z.sum()


@BOTH
@pytest.mark.parametrize(
    ("position", "wrong", "text"),
    [(0, 0.0, "solve"), (1, -1.0, "cholesky"), (2, np.nan, "svd")],
)
def test_failure_is_raised_at_the_users_line(on, position, wrong, text):
    args = [np.eye(2), np.eye(2), np.eye(2)]
    args[position][1, 1] = wrong
    with pytest.raises(np.linalg.LinAlgError) as caught:
        s2sad.grad(factorised, backend=on)(*args)
    lines = [frame.line for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__]
    assert text in lines[-1]


@BOTH
def test_eigenvector_apart_from_a_tie(on):
    def leading(a):
        return np.linalg.eigh(a)[1][:, -1] ** 2 @ WEIGHTS[0]

    axis = np.array([0.6, 0.0, 0.8])
    a = np.eye(3) + np.outer(axis, axis)
    step = 1e-6 * WEIGHTS
    slope = np.sum(s2sad.grad(leading, backend=on)(a) * step)
    assert slope == pytest.approx((leading(a + step) - leading(a - step)) / 2, rel=1e-5)


def polar_factor(a):
    u, _, vt = np.linalg.svd(a)
    return u @ vt


def test_tied_vectors_never_give_a_finite_wrong_answer():
    def weighted(a):
        return np.sum(polar_factor(a) * WEIGHTS)

    assert np.isnan(s2sad.grad(weighted, backend="numpy")(np.eye(3))).all()
    turning = WEIGHTS - WEIGHTS.T
    assert np.isnan(s2sad.jvp(polar_factor, (np.eye(3),), (turning,), backend="numpy")[1]).all()


@pytest.mark.parametrize("order", [None, 1, 2, 3, np.inf, "nuc"])
def test_norms_have_no_slope_at_zero(order):
    zero = np.zeros(3 if order in (None, 3) else (2, 3))
    gradient = s2sad.grad(lambda x: np.linalg.norm(x, order), backend="numpy")(zero)
    np.testing.assert_array_equal(gradient, zero)


def test_single_precision_stays_single():
    def results(a):
        factor = scipy.linalg.cho_factor(a)
        solved = scipy.linalg.cho_solve(factor, a[0]), np.linalg.det(a), *np.linalg.eigh(a)
        return *solved, special.gammaln(a), special.logsumexp(a), np.linalg.norm(a, 2)

    a = np.float32([[3, 1], [1, 2]])
    for got, wanted in zip(s2sad.jit(results, backend="numpy")(a), results(a), strict=True):
        assert got.dtype == wanted.dtype == np.float32
        np.testing.assert_allclose(got, wanted, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_compiled_polygamma_is_scipys(dtype):
    x = np.array([-40.3, -2.0, -0.5, 0.0, 1e-8, 0.7, 15.0, 300.0, 1e9, np.nan], dtype)
    s = np.array([1, 2, 3, 8, 60], dtype)[:, None]
    got = s2sad.jit(lambda s, x: (special.zeta(s, x), special.psi(x)), backend="numba")(s, x)
    for found, wanted in zip(got, (special.zeta(s, x), special.psi(x)), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=300 * np.finfo(dtype).eps, strict=True)


def test_differentiated_order_is_refused():
    with pytest.raises(s2sad.UnsupportedError, match="argument 1"):
        s2sad.grad(lambda v: special.jv(v, 2.0), backend="numpy")(1.5)


@BOTH
@pytest.mark.parametrize(("x", "error"), [(-2.0, ValueError), (200.0, OverflowError)])
def test_math_gamma_raises(on, x, error):
    with pytest.raises(error):
        s2sad.grad(lambda x: math.gamma(x), backend=on)(x)
