"""Smooth functions written through a root, a kink or a test for equality, at the point itself.

Each is given beside a plain spelling of the same function, whose finite differences are the oracle.
"""

import math

import numpy as np
import pytest
import scipy.stats

import s2sad

norm = np.linalg.norm
ZERO, SOME_ZEROS = np.zeros(3), np.array([0.0, 0.5, 0.0])
MATRIX = np.arange(1.0, 13.0).reshape(4, 3)
WEIGHTS = np.array([1.0, -2.0, 0.7])
LOST = "its slope is lost on this line"


def differences(function, x, step):
    """Central, and of the fourth order."""
    x = np.asarray(x, dtype=float)

    def along(unit):
        at = [np.asarray(function((x + k * step * unit)[()])) for k in (-2, -1, 1, 2)]
        return (at[0] - 8 * at[1] + 8 * at[2] - at[3]) / (12 * step)

    columns = np.array([along(unit.reshape(x.shape)) for unit in np.eye(x.size)])
    return columns.reshape(x.shape + columns.shape[1:])


def assert_gradient(function, plain, x, backend="numpy"):
    want = differences(plain, x, 2e-4)
    value, got = s2sad.value_and_grad(function, backend=backend)(x)
    np.testing.assert_allclose(value, function(x), rtol=1e-14)
    np.testing.assert_allclose(got, want, rtol=1e-7, atol=1e-8)
    if backend == "numpy":
        direction = np.cos(1.0 + np.arange(np.size(x))).reshape(np.shape(x))[()]
        along = s2sad.jvp(function, (x,), (direction,), backend=backend)[1]
        np.testing.assert_allclose(along, np.sum(want * direction), rtol=1e-7, atol=1e-8)


def assert_hessian(function, plain, x, backend="numpy"):
    want = differences(lambda y: differences(plain, y, 2e-3), x, 2e-3)
    got = s2sad.hessian(function, backend=backend)(x)
    np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-6)


def squared_twice(x):
    r = norm(x)
    return 0.5 * 3.0 * r * r + (r / 2) * (r / 2)


def squared_in_a_loop(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            r = math.sqrt((x[i] - x[j]) ** 2 + x[j] * x[j])
            total += math.exp(-((r / 1.5) ** 2))
    return total


def squared_entries(x):
    lengths = norm(MATRIX * x, axis=1)
    return lengths[0] ** 2 + np.sum(lengths[1:, None] ** 2) + lengths @ lengths


def same(function):
    return function, function


SQUARED = {
    "norm": same(lambda x: np.exp(-(norm(x) ** 2))),
    "products": same(squared_twice),
    "loop": same(squared_in_a_loop),
    "entries": same(squared_entries),
    "abs": same(lambda x: np.sum(np.square(WEIGHTS * np.abs(x)))),
    "hypot": same(lambda x: np.hypot(x[0], x[1]) ** 2 + math.hypot(x[0], x[1], x[2]) ** 4),
    "std": same(lambda x: np.std(x) ** 2),
    "spectrum": same(lambda x: np.sum(np.abs(np.fft.fft(x)) ** 2)),
    "cbrt": same(lambda x: np.sum(np.sin(np.cbrt(x) ** 3 + 1))),
    "sqrt": (lambda x: np.sum(np.exp(np.sqrt(x) * np.sqrt(x))), lambda x: np.sum(np.exp(x))),
    "fraction": (lambda x: np.sum(np.exp((x**0.25) ** 4)), lambda x: np.sum(np.exp(x))),
}


@pytest.mark.parametrize("name", SQUARED)
def test_a_root_raised_to_a_whole_power_is_right(name):
    assert_gradient(*SQUARED[name], ZERO)
    assert_hessian(*SQUARED[name], ZERO)


def test_a_folded_root_keeps_its_range_and_its_nan():
    slope = s2sad.grad(lambda x: np.sum(np.sqrt(x) ** 2), backend="numpy")
    np.testing.assert_array_equal(slope(np.array([-1.0, 0.0, 4.0])), [np.nan, 1, 1])
    huge = s2sad.grad(lambda x: (np.hypot(x, 1.0) / 1e200) ** 2, backend="numpy")
    assert s2sad.jvp(huge, (1e200,), (1.0,), backend="numpy")[0] == pytest.approx(2e-200)


def softplus(z):
    return np.sum(np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z))))


def softplus_in_two_sums(z):
    return np.sum(np.maximum(2 * z, 0.0)) + np.sum(np.log1p(np.exp(-2 * np.abs(-z))))


def sigmoid(z):
    small = np.exp(-np.abs(z))
    return np.sum(np.where(z >= 0, 1 / (1 + small), small / (1 + small)))


def sigmoid_by_branches(x):
    small = math.exp(-abs(x[0]))
    if x[0] < 0:
        return small / (1 + small) + math.sin(-abs(x[0]))
    return 1 / (1 + small) + math.sin(abs(x[0]))


CANCELLING = {
    "sigmoid": sigmoid,
    "branches": sigmoid_by_branches,
    "softplus": softplus,
    "two sums": softplus_in_two_sums,
    "cosh": lambda x: np.sum(np.cosh(np.abs(x))),
    "both halves": lambda x: np.sum(np.maximum(x, 0) ** 2 + np.maximum(-x, 0) ** 2),
    "huber": lambda x: np.sum(np.minimum(np.abs(x), 1.0) ** 2),
    "sign": lambda x: np.sum(np.sign(x) * np.tanh(np.abs(x))),
    "copysign": lambda x: np.sum(np.copysign(np.sin(np.abs(x)), x)),
    "shifted": lambda x: np.max(x) + np.log(np.sum(np.exp(x - np.max(x)))),
}


@pytest.mark.parametrize("name", CANCELLING)
@pytest.mark.one_in(2)
def test_kinks_that_cancel_are_right(name):
    assert_gradient(*same(CANCELLING[name]), ZERO)
    assert_hessian(*same(CANCELLING[name]), ZERO)


def skips_columns(x):
    y = np.zeros(4)
    for j in range(len(x)):
        if x[j] != 0.0:
            y += x[j] * MATRIX[:, j]
    return np.sum((y - 1.0) ** 2)


def skips_inner_loop(x):
    x, y, used = x.copy(), np.ones(4), 0
    x[1] *= 2
    for j in range(len(x)):
        if not x[j]:
            continue
        used += 1
        for i in range(len(y)):
            y[i] += x[j] * MATRIX[i, j] * x[1]
    return np.sum(np.sin(0.1 * y)) + (used > 0)


def stores_on_both_sides(x):
    y = np.empty(len(x))
    for i in range(len(x)):
        if x[i] == 0:
            y[i] = 1.0
        else:
            y[i] = math.exp(x[i])
    return y @ WEIGHTS


def either_is_zero(x):
    if x[0] == 0 or x[1] == 0:
        return x[2]
    return x[0] * x[1] + x[2]


def scatters_unless_zero(x):
    y, rows = np.zeros(4), np.array([0, 2])
    for j in range(len(x)):
        if abs(x[j]) > 0:
            y[rows] += x[j] * MATRIX[rows, j]
    return np.sum(np.exp(0.1 * y))


SKIPPING = [
    skips_columns,
    skips_inner_loop,
    stores_on_both_sides,
    either_is_zero,
    scatters_unless_zero,
    lambda x: np.sum(np.where(x == 0, x[1], x[1] * np.exp(x))),
    lambda x: np.sum(np.sin(x[::2])) if x[::2].any() else 0.0,
    lambda x: 1.0 if np.all(x[::2] == 0) else np.exp(x[0] - x[2]),
    lambda x: 0.25 if x[1] == 0.5 else x[1] ** 2,
]


@pytest.mark.parametrize("function", SKIPPING, ids=lambda f: f.__name__)
@pytest.mark.one_in(2)
def test_the_general_branch_gives_the_slope_where_it_gives_the_value(function):
    assert_gradient(*same(function), SOME_ZEROS)
    assert_hessian(*same(function), SOME_ZEROS)


def starts_from_its_own_parameter(p):
    total = 0.0
    for k in range(3):
        t = k * p[1]
        total += p[0] if t == 0 else p[2] * math.exp(t)
    return total


def sinc_of_length(x):
    r = norm(x)
    return 1.0 if r == 0.0 else np.sin(r) / r


def potential(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            r = math.sqrt((x[i] - x[j]) ** 2)
            if r > 0:
                total += 1 / r
    return total


def cancels_badly(x):
    return 0.5 * x[0] if x[0] == 0 else (1 - math.cos(x[0])) / x[0]


def counts_down(x):
    n, total = x[1] * 6, 0.0
    while n != 0:
        n, total = n - 1, total + x[0]
    return total


def interpolates_up_to_the_last_node(x):
    i = int(4 * x[1])
    rest = 4 * x[1] - i
    return x[0] * (WEIGHTS[i] if rest == 0 else WEIGHTS[i] + rest * (WEIGHTS[i + 1] - WEIGHTS[i]))


def entropy(p):
    assert np.all(p >= 0)
    return -sum(q * math.log(q) for q in p if q != 0)


RIGHT_AS_THEY_ARE = {
    "same by chance": (*same(starts_from_its_own_parameter), SOME_ZEROS),
    "sinc": (*same(sinc_of_length), ZERO),
    "library": (
        *same(lambda x: sum(math.comb(5, k) * sinc_of_length(x) for k in range(len(x)))),
        ZERO,
    ),
    "never positive": (*same(lambda x: x[0] if -0.5 * x[0] * x[0] > 0 else x[1]), ZERO),
    "self-interaction": (*same(potential), WEIGHTS),
    "series": (*same(cancels_badly), ZERO),
    "bump": (*same(lambda x: 0.0 if x[0] == 0 else np.exp(-1 / x[0] ** 2)), ZERO),
    "endless nearby": (counts_down, lambda x: 3 * x[0], SOME_ZEROS),
    "last node": (interpolates_up_to_the_last_node, lambda x: x[0] * WEIGHTS[2], SOME_ZEROS),
    "entropy": (entropy, lambda p: -p[1] * math.log(p[1]), SOME_ZEROS),
    "missing data": (lambda x: np.sum(np.where(x == 0, 0, x + 1)), lambda x: x[1], SOME_ZEROS),
}


@pytest.mark.parametrize("name", RIGHT_AS_THEY_ARE)
def test_a_guard_that_hides_no_slope_keeps_its_own(name):
    assert_gradient(*RIGHT_AS_THEY_ARE[name])


def kernel_total(x):
    return np.sum(np.exp(-np.sqrt((x[:, None] - x[None, :]) ** 2)))


def test_hessians_on_a_diagonal_and_at_true_kinks_are_not_refused():
    assert_hessian(*same(kernel_total), WEIGHTS)
    assert_hessian(*same(potential), WEIGHTS)
    lasso = s2sad.hessian(lambda x: np.sum(np.exp(x)) + np.sum(np.abs(x)), backend="numpy")
    np.testing.assert_array_equal(lasso(ZERO), np.eye(3))
    rectified = s2sad.hessian(lambda x: np.maximum(np.sin(x), 0.0) ** 2, backend="numpy")
    assert rectified(0.0) == 0.5


def log_mean(x):
    a, b = 40 + x[0], 40 + x[2]
    return a if a == b else (a - b) / math.log(a / b)


def rotated(w):
    angle = norm(w)
    if angle > 0:
        axis = w / angle
        return (WEIGHTS * np.cos(angle) + np.cross(axis, WEIGHTS) * np.sin(angle))[0]
    return WEIGHTS[0]


def product_that_stops(x):
    product = 1.0
    for k in range(2):
        product *= x[k]
        if product == 0:
            break
    return product


def noisy_bernoulli(x):
    rng, total = np.random.default_rng(1), 0.0
    for k in range(len(x)):
        print("step", k)
        total += rng.uniform(1, 2) * (1.0 if x[k] == 0 else x[k] / math.expm1(x[k]))
    return total


def beside_a_library(x):
    return sum(scipy.stats.norm.ppf(0.6 + k / 10) * log_mean(x) for k in range(len(x)))


def recursive_power(x, n=3):
    if x[0] == 0:
        return 1.0
    return 1.0 if n == 0 else (1 + x[0]) * recursive_power(x, n - 1)


def roots_squared_later(x):
    roots = np.empty(len(x))
    for k in range(len(x)):
        roots[k] = math.sqrt(x[k]) if k else 1.0
    return roots @ roots


LOSE_A_SLOPE = {
    "stored root": (roots_squared_later, SOME_ZEROS),
    "touching": (lambda x: np.sum(np.where(x**2 + SOME_ZEROS > 0, SOME_ZEROS, x)), ZERO),
    "log mean": (log_mean, ZERO),
    "rotation": (rotated, ZERO),
    "early exit": (product_that_stops, SOME_ZEROS),
    "mask": (lambda x: np.sum(MATRIX[:, x != 0] @ x[x != 0]), SOME_ZEROS),
    "effects": (noisy_bernoulli, SOME_ZEROS),
    "library": (beside_a_library, ZERO),
    "recursion": (recursive_power, ZERO),
    "cos of a root": (lambda x: np.sum(np.cos(np.sqrt(x))), SOME_ZEROS),
    "angle": (lambda x: np.arccos(1 - x[0]) ** 2, ZERO),
    "builtin max": (lambda x: max(x[0], 0.0) + math.log1p(math.exp(-abs(x[0]))), ZERO),
    "float32": (lambda x: np.sum(np.where(x == 0, 1, np.expm1(x) / x)), ZERO.astype("f4")),
    "small units": (lambda x: 1.0 if x[0] == 0 else np.expm1(1e5 * x[0]) / (1e5 * x[0]), ZERO),
}


@pytest.mark.parametrize("name", LOSE_A_SLOPE)
def test_a_lost_slope_is_refused_at_that_point_only(name):
    function, x = LOSE_A_SLOPE[name]
    slope = s2sad.grad(function, backend="numpy")
    with pytest.raises(s2sad.UnsupportedError, match=rf"test_exact_points.py:\d+: .*{LOST}"):
        slope(x)
    if name not in ("float32", "small units"):
        elsewhere = np.array([0.3, 0.6, 0.9])
        np.testing.assert_allclose(
            slope(elsewhere), differences(function, elsewhere, 1e-3), rtol=1e-6, atol=1e-8
        )


def test_a_library_that_only_the_general_branch_calls_prevents_the_check():
    def scaled(x):
        return 1.0 if x[0] == 0 else math.comb(len(x), 3) * math.exp(x[0])

    with pytest.raises(s2sad.UnsupportedError, match="only the points around this one"):
        s2sad.grad(scaled, backend="numpy")(ZERO)


def matern(x):
    r = math.sqrt(5.0) * norm(x)
    return (1.0 + r + r * r / 3.0) * np.exp(-r)


def squared_after_storing(x):
    lengths = np.zeros(2)
    for k in range(2):
        lengths[k] = norm(x[k:])
    return np.sum(lengths**2)


LOSE_A_CURVATURE = {
    "matern": matern,
    "sinc": sinc_of_length,
    "quaternion": lambda x: np.cos(0.5 * norm(x)),
    "touching": lambda x: np.abs(np.cos(x[0]) - 1.0),
    "clamped": lambda x: np.maximum(np.sum(x * x), 0.0),
    "root of a fourth power": lambda x: np.sqrt(x[0] ** 4),
    "both extremes": lambda x: np.max(x[:2]) ** 2 + np.min(x[:2]) ** 2,
    "stored": squared_after_storing,
}


@pytest.mark.parametrize("name", LOSE_A_CURVATURE)
def test_a_lost_curvature_is_refused(name):
    function = LOSE_A_CURVATURE[name]
    np.testing.assert_array_equal(s2sad.grad(function, backend="numpy")(ZERO), ZERO)
    with pytest.raises(s2sad.UnsupportedError, match=LOST):
        s2sad.hessian(function, backend="numpy")(ZERO)


def test_the_check_repeats_no_effect(capsys):
    rng = np.random.default_rng(5)

    def noisy_sinc(x):
        print("called")
        return x[1] * rng.normal() + sum(rng.normal() * sinc_of_length(x[:k]) for k in (1, 1))

    slope = s2sad.grad(noisy_sinc, backend="numpy")(SOME_ZEROS)
    draws = np.random.default_rng(5).normal(size=4)
    assert list(slope) == [0, draws[0], 0] and rng.normal() == draws[3]
    assert capsys.readouterr().out == "called\n"


def test_compiled_code_is_right_or_refuses():
    assert_gradient(*same(skips_inner_loop), SOME_ZEROS, "numba")
    assert_hessian(*same(softplus), ZERO, "numba")
    slope = s2sad.grad(lambda x: log_mean(x) + counts_down(x), backend="numba")
    with pytest.raises(s2sad.UnsupportedError, match=LOST):
        s2sad.grad(rotated, backend="numba")(ZERO)
    np.testing.assert_allclose(slope(np.array([1e-3, 0.5, 0.0])), [3.5, 0, 0.5], rtol=1e-4)


def bisected_root(a):
    low, high = 0.0, 4.0
    for _ in range(50):
        middle = 0.5 * (low + high)
        if middle * middle > a:
            high = middle
        else:
            low = middle
    return low


def polished_root(a):
    root = bisected_root(s2sad.stop_gradient(a))
    return root - (root * root - a) / (2 * root)


def mean_above_threshold(x):
    total, count, i = 0.0, 0.0, 0
    while WEIGHTS[i] < x[0]:
        i += 1
    for value in x:
        if value > WEIGHTS[i]:
            total, count = total + value, count + 1.0
    return total / count


@pytest.mark.parametrize(
    "function, want", [(bisected_root, 0.0), (lambda a: a + bisected_root(a), 1.0)]
)
def test_a_piecewise_constant_result_warns_once_and_names_its_loop(function, want):
    slope = s2sad.grad(function, backend="numpy")
    line = bisected_root.__code__.co_firstlineno + 2
    with pytest.warns(UserWarning, match=f"loop at test_exact_points.py:{line}") as caught:
        assert [slope(2.0), slope(3.0), slope(np.float32(2))] == [want] * 3
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_a_loop_that_has_a_slope_or_is_told_not_to_does_not_warn():
    assert s2sad.grad(polished_root, backend="numpy")(2.0) == pytest.approx(0.5 / math.sqrt(2))
    assert_gradient(*same(mean_above_threshold), np.array([0.5, 2.0, 3.0]))
