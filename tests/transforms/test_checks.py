"""The checkers must accept right derivatives, and reject ones that are made wrong on purpose."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

from s2sad import UnsupportedError, check_grad, check_jacobian, grad, stop_gradient
from s2sad.transforms import checks
from s2sad.transforms.trees import leaves, map_leaves

X = np.array([0.7, -1.3, 0.4])
Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    bias: float


def waves(x, gain=2.0):
    return gain * np.sum(np.sin(x) * x)


def waves_gradient(x, gain=2.0):
    return gain * (np.cos(x) * x + np.sin(x))


@pytest.fixture
def claim(monkeypatch):
    """Have the checker judge a gradient written out here, in place of the compiler's."""

    def install(gradient):
        monkeypatch.setattr(checks, "grad", lambda f, **_: lambda *args: (gradient(*args),))

    return install


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_one_percent_error_in_one_entry_is_named(claim, dtype):
    claim(waves_gradient)
    assert check_grad(waves, X.astype(dtype)).checked == 3
    claim(lambda x: waves_gradient(x) * np.array([1, 1.01, 1], dtype))
    with pytest.raises(AssertionError, match=r"1 of 3 entries\n.*x\[1\]"):
        check_grad(waves, X.astype(dtype))


AWKWARD = {
    "edge of the domain": (math.log, lambda x: 1 / x, 1e-9),
    "edge away from zero": (lambda x: (x - 1) ** 0.5, lambda x: 0.5 / (x - 1) ** 0.5, 1.00005),
    "near a kink": (lambda x: abs(x - 1), lambda x: 1.0, 1.00001),
    "large offset": (lambda x: 1e7 + math.sin(x), math.cos, 0.5),
    "tiny values": (lambda x: 1e-20 * math.sin(x), lambda x: 1e-20 * math.cos(x), 0.5),
    "tiny argument": (math.exp, math.exp, 1e-14),
    "huge argument": (lambda x: x * x, lambda x: 2 * x, 1e30),
    "fast oscillation": (lambda x: math.sin(1e4 * x), lambda x: 1e4 * math.cos(1e4 * x), 0.5),
    "integer": (lambda x: x**3, lambda x: 3.0 * x * x, 2),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_points_are_judged_rightly(claim, name):
    f, slope, x = AWKWARD[name]
    claim(slope)
    assert check_grad(lambda x: f(x), x).failed == 0
    claim(lambda x: 1.001 * slope(x))
    with pytest.raises(AssertionError):
        check_grad(lambda x: f(x), x)


def test_gradient_that_cancels_to_zero(claim):
    claim(lambda x: np.full(3, 1e-16))
    assert check_grad(lambda x: np.sum(x - np.mean(x)), X).failed == 0


@pytest.mark.parametrize("claimed", [math.nan, math.inf, 0.0])
def test_nothing_passes_at_a_jump(claim, claimed):
    claim(lambda x: claimed)
    with pytest.raises(AssertionError):
        check_grad(lambda x: float(x > 1.0), 1.0)


def test_sampling_is_repeatable_and_reaches_small_leaves(claim):
    def f(model):
        return waves(model["layers"][0].weights) + model["layers"][0].bias ** 2

    def gradient(model, bias_slope):
        return {"layers": [Layer(waves_gradient(model["layers"][0].weights), bias_slope)]}

    model = {"layers": [Layer(np.linspace(0, 1, 5000).reshape(50, 100), 1.5)]}
    claim(lambda model: gradient(model, 3.0))
    report = check_grad(f, model)
    assert (report.checked, report.total) == (100, 5001)
    assert check_grad(f, model) == report
    claim(lambda model: gradient(model, 3.1))
    with pytest.raises(AssertionError, match=r"model\['layers'\]\[0\]\.bias"):
        check_grad(f, model, samples=2)


def test_every_call_sees_the_same_random_draws(claim):
    claim(lambda x, rng: rng.normal(size=3))
    assert check_grad(lambda x, rng: x * rng.normal(size=3), X, np.random.default_rng(0)).checked


def test_step_and_tolerance_can_be_chosen(claim):
    claim(lambda x: 1.01 * waves_gradient(x))
    assert check_grad(waves, X, rtol=0.05).failed == 0
    with pytest.raises(AssertionError):
        check_grad(waves, X, rtol=0.05, step=2.0)


@pytest.mark.parametrize(
    "options",
    [
        {"order": 3},
        {"order": 2, "outputs": 0},
        {"samples": 0},
        {"step": 0.0},
        {"argnums": "y"},
        {"argnums": 2},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        check_grad(waves, X, **options)


def test_trees_keep_their_containers():
    tree = {"a": [Pair(1, (2,))], "b": Layer(3, 4)}
    assert map_leaves(lambda _, n: -n, tree) == {"a": [Pair(-1, (-2,))], "b": Layer(-3, -4)}
    assert [eval("tree" + "".join(path), {"tree": tree}) for path in leaves(tree)] == [1, 2, 3, 4]


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("order", [1, 2])
def test_compiled_derivatives_pass(backend, order):
    report = check_grad(waves, X, argnums=("x", "gain"), order=order, backend=backend)
    assert (report.order, report.checked, report.failed) == (order, 4, 0)


def test_compiled_derivative_stands_for_its_primal():
    assert check_grad(grad(waves), X, backend="numpy") == check_grad(waves, X, backend="numpy")


def test_compiled_function_that_writes_into_its_argument():
    def f(x):
        x[1:] *= x[0]
        return np.sum(x * x)

    x = X.copy()
    assert check_grad(f, x, backend="numpy").checked == 3
    assert np.array_equal(x, X)


def test_wrong_second_derivative_is_caught(claim, monkeypatch):
    def pretend(curvature):
        monkeypatch.setattr(checks, "vjp", lambda *_, **__: (None, lambda v: (curvature * v[0],)))

    claim(lambda x: 3 * x * x)
    pretend(6 * X)
    assert check_grad(lambda x: x**3, X, order=2).order == 2
    pretend(6.01 * X)
    with pytest.raises(AssertionError, match="second derivative"):
        check_grad(lambda x: x**3, X, order=2)


def right_and_wrong(x):
    return np.sin(x), x * stop_gradient(x), len(x)


@pytest.mark.parametrize("check", [check_grad, check_jacobian])
def test_only_the_chosen_outputs_are_judged(check):
    assert check(right_and_wrong, X, outputs=[0], backend="numpy").failed == 0
    for outputs in (None, [1], -2):
        with pytest.raises(AssertionError, match="right_and_wrong disagrees"):
            check(right_and_wrong, X, outputs=outputs, backend="numpy")


def test_outputs_of_a_dict_and_of_a_namedtuple():
    def f(x):
        return {"loss": np.sum(x**3), "metric": np.nan * x}

    assert check_grad(f, X, outputs="loss", backend="numpy").checked == 3
    with pytest.raises(AssertionError, match=r"d out\.right"):
        check_jacobian(lambda x: Pair(x, stop_gradient(x)), X, outputs=[1], backend="numpy")


@pytest.mark.parametrize(
    ("f", "outputs"),
    [(waves, [0]), (right_and_wrong, [3]), (right_and_wrong, []), (right_and_wrong, [2])],
)
def test_bad_outputs_are_named(f, outputs):
    with pytest.raises(ValueError, match="outputs"):
        check_jacobian(f, X, outputs=outputs, backend="numpy")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_jacobian_names_an_error_that_the_gradient_hides(dtype):
    def f(x):
        error = 0.01 * (x[2] - stop_gradient(x[2]))
        return x, np.array([x[0] * x[2] + error, x[1] * x[2] - error])

    assert check_grad(f, X.astype(dtype), backend="numpy").failed == 0
    with pytest.raises(AssertionError, match=r"2 of 15 entries\n.*d out\[1\]\[0\] / d x\[2\]"):
        check_jacobian(f, X.astype(dtype), backend="numpy")


def test_jacobian_of_containers_in_both_modes():
    def f(n, model, x):
        x[0] *= model["layer"].bias
        return Pair(model["layer"].weights * x**n, [np.sum(x), n]), "label"

    model = {"layer": Layer(X + 2, 1.5), "name": "first"}
    report = check_jacobian(f, 2, model, X, argnums=("x", "model"), backend="numpy")
    assert (report.checked, report.total, report.modes) == (28, 28, ("reverse", "forward"))


def test_sample_of_a_large_sparse_jacobian_meets_its_nonzeros():
    def f(x, leak):
        return np.sin(x[::-1]) + leak * stop_gradient(x[::-1])

    x = np.linspace(0.0, 1.0, 5000)
    report = check_jacobian(f, x, 0.0, samples=4, backend="numpy")
    assert (report.checked, report.total) == (16, 5000**2)
    with pytest.raises(AssertionError):
        check_jacobian(f, x, 1e-3, samples=4, backend="numpy")


def test_residuals_that_vanish_and_outputs_of_unlike_sizes():
    t = np.linspace(0.0, 30.0, 40)

    def f(p, y, leak):
        return p[0] * np.exp(-p[1] * t) + p[2] - y, 1e20 * p, p * p + leak * stop_gradient(p)

    p = np.array([2.0, 1.0, 5.0])
    y = f(p, 0.0, 0.0)[0]
    assert check_jacobian(f, p, y, 0.0, backend="numpy").failed == 0
    with pytest.raises(AssertionError, match=r"d out\[2\]"):
        check_jacobian(f, p, y, 1e-3, backend="numpy")


def test_wrong_forward_mode_is_caught(monkeypatch):
    monkeypatch.setattr(checks, "jvp", lambda f, x, v, **_: (None, 2.01 * x[0] * v[0]))
    with pytest.raises(AssertionError, match=r"mode: +forward"):
        check_jacobian(lambda x: x * x, X, backend="numpy")


def test_reverse_mode_is_checked_where_forward_mode_is_refused(monkeypatch):
    def refuse(*_, **__):
        raise UnsupportedError("no forward rule")

    monkeypatch.setattr(checks, "jvp", refuse)
    assert check_jacobian(waves, X, backend="numpy").modes == ("reverse",)
    with pytest.raises(AssertionError, match=r"mode: +reverse"):
        check_jacobian(right_and_wrong, X, backend="numpy")
