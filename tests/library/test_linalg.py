"""Linear algebra and special functions where they fail, tie or reach their limits."""

import math
import traceback

import numpy as np
import pytest
import scipy.fft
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


def decay_chain(rates):
    """The share that is in the third state, one unit of time after all was in the first."""
    moves = np.diag(rates[:2], -1) - np.diag(rates)
    return scipy.linalg.expm(moves)[2, 0] + scipy.linalg.expm(moves.T)[0, 2]


@pytest.mark.parametrize("fast", [3.0, 1e6, 1e13, 1e40])
def test_exponential_of_a_stiff_matrix(fast):
    def bateman(rates):
        terms = (np.exp(-r) / np.prod([s - r for s in rates if s != r]) for r in rates)
        return 2 * rates[0] * rates[1] * sum(terms)

    rates = np.array([0.7, fast, 0.2])
    value, gradient = s2sad.value_and_grad(decay_chain, backend="numpy")(rates)
    assert value == pytest.approx(bateman(rates), rel=1e-12)
    for k in 0, 2:
        wanted = bateman(rates + 1e-30j * np.eye(3)[k]).imag / 1e-30
        assert gradient[k] == pytest.approx(wanted, rel=1e-12)


@pytest.mark.exhaustive
@BOTH
def test_exponentials_of_unlike_matrices(on):
    def first_entries(stack):
        return scipy.linalg.expm(stack)[:, 0, 0]

    turning = np.array([[-0.3, -0.9], [0.9, -0.3]])
    stack = np.array([-1e200 * np.eye(2), turning, 100 * turning, 1e-9 * turning])
    value, gradient = s2sad.value_and_grad(first_entries, backend=on)(stack)
    for k in 1, 2, 3:
        corner = np.diag([1.0, 0.0])
        power, slope = scipy.linalg.expm_frechet(stack[k].T, corner)
        assert value[k] == pytest.approx(power[0, 0], rel=1e-11, abs=0)
        np.testing.assert_allclose(gradient[k], slope, rtol=1e-10)
    assert value[0] == 0


TABLE = np.array([[1.0, 2.0, 0.0, 4.0], [3.0, -1.0, 2.0, 0.5]])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: scipy.fft.fftn(x, axes=0),
        lambda x: scipy.fft.irfftn(x=x, s=3, workers=2),
        lambda x: scipy.fft.irfft2(x[:, :1]),
        lambda x: scipy.fft.rfft(x.astype(np.float16), overwrite_x=True),
        lambda x: scipy.fft.fftn(x, axes=(0, -2)),
        lambda x: scipy.fft.fft2(x, (3, None)),
        lambda x: np.fft.fftn(x, axes=0),
        lambda x: np.fft.fftn(x, axes=(0, -2)),
        lambda x: np.fft.rfftn(x, axes=()),
        lambda x: np.fft.fftshift(x, (1, 1, 0)),
        lambda x: np.fft.fftfreq(x[0, 1]),
        lambda x: np.linalg.svdvals(np.array([x[:, :2], x[:, :2] * [1, np.inf]]))[0],
        lambda x: scipy.linalg.expm(np.diag([-np.inf, 4000 * x[0, 0], x[0, 1]])),
        lambda x: scipy.linalg.expm(x[0, 1]),
        lambda x: np.linalg.cond(np.array([x[:, :2], x[:, :2] * [1, np.inf], 0 * x[:, :2]])),
    ],
)
def test_forms_of_call_do_as_the_library_does(f):
    ours = s2sad.value_and_grad(lambda x: np.real(f(x)), backend="numpy")
    try:
        wanted = np.real(f(TABLE.copy()))
    except (ValueError, TypeError, IndexError) as error:
        with pytest.raises(type(error)):
            ours(TABLE)
    else:
        np.testing.assert_allclose(ours(TABLE)[0], wanted, rtol=1e-6, atol=1e-14, strict=True)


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
        s2sad.grad(lambda v: special.struve(v, 2.0), backend="numpy")(1.5)


@BOTH
@pytest.mark.parametrize(("x", "error"), [(-2.0, ValueError), (200.0, OverflowError)])
def test_math_gamma_raises(on, x, error):
    with pytest.raises(error):
        s2sad.grad(lambda x: math.gamma(x), backend=on)(x)
