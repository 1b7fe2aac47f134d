"""Values and derivatives far from ordinary arguments: dominant terms, range, edges and NaN."""

import math

import mpmath as mp
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special as sp

import s2sad
from s2sad import nn

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

WEIGHTS = np.array([2.0, 0.5, -0.25])
LOGITS = [[0, -35, -60], [-3, 42, 0], [1, 1, -50], [0.5, 0.25, 1], [1e4, 9990, 9950]]


def log_total(*x, weights=(1, 1, 1)):
    return mp.log(sum(w * mp.exp(entry) for w, entry in zip(weights, x, strict=True)))


FAMILY = {
    "logsumexp": (sp.logsumexp, log_total),
    "weighted": (
        lambda x: sp.logsumexp(x, b=WEIGHTS.astype(x.dtype)),
        lambda *x: log_total(*x, weights=WEIGHTS),
    ),
    "softmax": (lambda x: sp.softmax(x)[0], lambda *x: mp.exp(x[0] - log_total(*x))),
    "log_softmax": (lambda x: sp.log_softmax(x)[1], lambda *x: x[1] - log_total(*x)),
    "cross_entropy": (lambda x: nn.cross_entropy(x, 0), lambda *x: log_total(*x) - x[0]),
}


@pytest.mark.parametrize("name", FAMILY)
def test_a_dominant_term_hides_no_other(name):
    function, exact = FAMILY[name]
    first = s2sad.value_and_grad(lambda x: function(x), backend="numpy")
    second = s2sad.hessian(lambda x: function(x), backend="numpy")
    units = np.eye(3, dtype=int)
    for logits in LOGITS:
        with mp.workdps(80):
            value = float(exact(*map(mp.mpf, logits)))
            gradient = [float(mp.diff(exact, logits, unit.tolist())) for unit in units]
            hessian = [
                [float(mp.diff(exact, logits, (p + q).tolist())) for p in units] for q in units
            ]
        assert_allclose(first(np.array(logits, float))[0], value, 1e-12)
        assert_allclose(first(np.array(logits, float))[1], gradient, 1e-12)
        assert_allclose(first(np.array(logits, np.float32))[1], gradient, 1e-5, 1e-37)
        if logits[0] != logits[1]:  # where softmax has an inflection
            assert_allclose(second(np.array(logits, float)), hessian, 1e-11)


def test_the_largest_of_many_close_logits_keeps_its_digits():
    logits = np.linspace(0, 1, 20_000, dtype=np.float32)
    slopes = s2sad.grad(lambda x: sp.logsumexp(x), backend="numpy")(logits)
    assert_allclose(slopes, sp.softmax(logits.astype(float)), 1e-5)


@pytest.mark.parametrize("function", [sp.logsumexp, sp.softmax, sp.log_softmax])
def test_infinite_logits_give_scipys_values(function):
    x = np.array([[0, -np.inf], [-np.inf, -np.inf], [np.inf, 0], [np.nan, 0], [np.inf, np.inf]])
    assert_array_equal(s2sad.jit(lambda x: function(x, 1), backend="numpy")(x), function(x, 1))


@pytest.mark.parametrize(
    ("function", "power"),
    [
        (lambda p: 1.0 / p, -1),
        (np.reciprocal, -1),
        (lambda p: p**-1, -1),
        (lambda p: p**-1.5, -1.5),
    ],
)
def test_a_slope_out_of_range_is_not_formed_on_the_way(function, power):
    p = np.array([1e-170, 0.5, 1e170])
    assert_allclose(s2sad.grad(lambda p: np.log(function(p)), backend="numpy")(p), power / p, 1e-14)


def test_the_logarithm_of_gamma_has_a_slope_wherever_gamma_is_finite():
    x = np.array([1e-200, 171.5])
    assert_allclose(s2sad.grad(lambda x: np.log(sp.gamma(x)), backend="numpy")(x), sp.psi(x), 1e-13)


def test_scipys_norm_is_scaled(backend):
    length = s2sad.value_and_grad(lambda x: scipy.linalg.norm(x), backend=backend)
    for dtype, sizes in ((float, (1e-320, 1e-200, 1, 4e307)), (np.float32, (1e-30, 1e30))):
        for size in sizes if backend == "numpy" or dtype is float else ():
            x = np.array([3 * size, -4 * size], dtype)
            value, slopes = length(x)
            assert_allclose(value, scipy.linalg.norm(x), 1e-6)
            assert_allclose(slopes, [0.6, -0.8], 1e-6)
    assert_array_equal(length(np.zeros(2))[1], [0, 0])


@pytest.mark.parametrize("order", [1, -np.inf, "fro"])
def test_the_condition_of_a_singular_matrix_is_numpys(order):
    stack = np.array([[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[1, 2], [3, 5]], [[np.nan, 0], [0, 0]]])
    condition = s2sad.jit(lambda a: np.linalg.cond(a, order), backend="numpy")
    assert_allclose(condition(stack), np.linalg.cond(stack, order))
    assert condition(stack[0]) == np.inf


def test_distributions_have_their_curvature_at_the_edges():
    def curvature(function, *args):
        slope = s2sad.grad(lambda *args: function(*args), len(args) - 1, backend="numpy")
        return s2sad.grad(slope, len(args) - 1, backend="numpy")(*args)

    shapes = np.array([1, 1.5, 2, 3])
    assert_allclose(curvature(sp.gammainc, shapes, np.zeros(4)), [-1, np.inf, 1, 0])
    assert_allclose(curvature(sp.gammainc, shapes, np.full(4, np.inf)), 0)
    # The densities are 2 - 2x, 6x - 6x**2 and 3x**2.
    p, q = np.array([1.0, 2, 3]), np.array([2.0, 2, 1])
    assert_allclose(curvature(sp.betainc, p, q, np.zeros(3)), [-2, 6, 0])
    assert_allclose(curvature(sp.betainc, p, q, np.ones(3)), [-2, -6, 6])


def test_complex_arguments_keep_their_rules():
    def slope(function, z):
        return s2sad.grad(lambda t: function(z + t).imag, backend="numpy")(0.0)

    for z in (-1.5 + 0.4j, 0.3 - 2j, -400 + 1j):
        for function, exact in ((np.tanh, mp.tanh), (np.arcsinh, mp.asinh), (np.arccosh, mp.acosh)):
            assert math.isclose(
                slope(function, z), mp.diff(exact, z).imag, rel_tol=1e-9, abs_tol=1e-300
            )


def kinks(x):
    return np.array(
        [
            np.maximum(x[0], 0.0),
            np.minimum(1.0, x[1]),
            np.clip(x[2], 0, 1),
            np.abs(x[3]),
            nn.relu(x[4]),
            np.maximum(np.abs(x[5]), x[5]),
            np.hypot(x[6], 0.0),
            np.logaddexp(0.0, x[7]),
            np.tanh(x[8]),
        ]
    )


def test_a_nan_shows_through_a_kink_unless_it_is_left_out(backend):
    slopes = s2sad.grad(lambda x, kept: np.where(kept, kinks(x), 0), backend=backend)
    for kept in (np.arange(9) % 2 == 0, np.arange(9) % 2 == 1):
        assert_array_equal(slopes(np.full(9, np.nan), kept), np.where(kept, np.nan, 0))


def test_a_nan_shows_through_a_kink_in_forward_mode():
    x = np.full(9, np.nan)
    assert np.isnan(s2sad.jvp(kinks, (x,), (np.ones_like(x),), backend="numpy")[1]).all()


def test_a_nan_shows_in_the_other_operand_of_an_extreme():
    slopes = s2sad.grad(lambda x, y: np.maximum(x, y), backend="numpy")
    x, y = np.array([1, -np.inf, 2.0]), np.array([np.nan, -np.inf, np.inf])
    assert_array_equal(slopes(x, y), [np.nan, 0.5, 0])


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda x: scipy.linalg.norm(x) ** 2, [[2, 0], [0, 2]]),
        (lambda x: np.sum(nn.relu(x) ** 2), [[0, 0], [0, 0]]),
        (lambda x: sp.logsumexp(x), [[0.25, -0.25], [-0.25, 0.25]]),
        (lambda x: nn.cross_entropy(x, 0), [[0.25, -0.25], [-0.25, 0.25]]),
        (lambda x: np.logaddexp(x[0], x[1]), [[0.25, -0.25], [-0.25, 0.25]]),
    ],
)
def test_the_cases_inside_a_rule_do_not_show_at_zero(function, wanted):
    assert_allclose(s2sad.hessian(function, backend="numpy")(np.zeros(2)), wanted)
