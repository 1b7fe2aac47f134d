"""`check_grad` must accept right derivatives, and reject ones that are made wrong on purpose."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

from s2sad import check_grad, grad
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
    "options", [{"order": 3}, {"samples": 0}, {"step": 0.0}, {"argnums": "y"}, {"argnums": 2}]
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
