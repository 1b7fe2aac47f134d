"""NumPy source has no arithmetic that does nothing, and no long constants; results stay exact."""

import ast
import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import s2sad
from s2sad.ir.constants import short_spelling

X = np.array([0.5, -1.5, 2.0])


def code_of(function, *args):
    """Without the comments, which quote the user's lines."""
    return ast.unparse(ast.parse(function.source(*args)))


def stepped(y, steps):
    for _ in range(steps):
        y = y + 0.5 * np.sin(y)
        y = y - y[0]
    return np.sum(y * y)


def test_a_cotangent_that_is_passed_on_is_not_multiplied_by_one():
    derivative = s2sad.grad(stepped, backend="numpy")
    assert not re.search(r"(?<![\w.])1\.0 \*|\* 1\.0\b|\+ -", code_of(derivative, X, 3))
    steps = 1e-6 * np.eye(3)
    wanted = [(stepped(X + h, 3) - stepped(X - h, 3)) / 2e-6 for h in steps]
    assert_allclose(derivative(X, 3), wanted, rtol=1e-6)


def copies_by_multiplying(x):
    kept = x * 1.0
    x[0] = 7.0
    return kept + 10.0 * x


def promotes_by_multiplying(x):
    return 1.0 * (x > 0) + 1.0 * np.arange(3)


def negates_before_a_write(x):
    y = x.copy()
    return -y + -2.0 * y + (-y + cleared(y))


def cleared(y):
    y[:] = 0.0
    return y


def subtracts_what_is_then_cleared(x):
    y = x.copy()
    return x - -y * cleared(y)[0] - -(y + 1.0)


def adds_zero_to_a_negative_zero(x):
    y, total = -0.0 * np.abs(x), np.zeros(x.shape)
    total += y
    z = y + 0.0
    y[0] = 1.0
    return np.copysign(1.0, z) + np.copysign(2.0, total) + y


def adds_and_drops_axes(x):
    return x[:, None][:, 0][None][:, :, None] * x[None][0]


@pytest.mark.parametrize(
    "function",
    [
        copies_by_multiplying,
        promotes_by_multiplying,
        negates_before_a_write,
        subtracts_what_is_then_cleared,
        adds_zero_to_a_negative_zero,
        adds_and_drops_axes,
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_are_numpys(function, dtype):
    compiled = s2sad.jit(function, backend="numpy")
    assert_array_equal(compiled(X.astype(dtype)), function(X.astype(dtype)), strict=True)
    assert not re.search(r"(?<![\w.])1\.0 \*|\* 1\.0\b", code_of(compiled, X.astype(dtype)))


def reads_the_sign_of_a_zero(x):
    total = 0.0
    total += x[0]
    poles = 1 / np.sin(2 * x + 0.0) + (0.0 + 3 * x) ** -1 + np.divide(1, float(x[0]) + 0.0)
    signs = np.arctan2(x + 0.0, -1.0) + np.copysign(1.0, total) + np.signbit(0.0 + x[::-1])
    return signs + np.tanh(poles)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_adding_zero_clears_the_sign_of_a_zero_where_that_is_read(backend):
    x = np.array([-0.0, 0.0, -2.0])
    compiled = s2sad.jit(reads_the_sign_of_a_zero, backend=backend)
    with np.errstate(divide="ignore"):
        assert_allclose(compiled(x), reads_the_sign_of_a_zero(x))


def test_a_zero_term_goes_where_no_division_can_tell():
    def function(x):
        return (x + 0.0) / 2 + 1 / (0.0 + x * x) + 1 / np.exp(0.0 + 2 * x) + (3 * x + 0.0) / x

    assert "0.0" not in code_of(s2sad.jit(function, backend="numpy"), X)


def with_constants(x):
    dt = 0.1
    return np.sin(dt / 6 * x) + np.cos(2 * np.pi * x) + np.tan(x / math.sqrt(2)) + 0.05**2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_constants_are_spelled_as_they_were_written(dtype):
    compiled, x = s2sad.jit(with_constants, backend="numpy"), X.astype(dtype)
    code = code_of(compiled, x)
    assert all(text in code for text in ("0.1 / 6", "2 * np.pi", "math.sqrt(2", "0.05 ** 2"))
    assert_array_equal(compiled(x), with_constants(x), strict=True)


def test_a_spelling_gives_the_very_number():
    rng = np.random.default_rng(0)
    bases = [1.0, np.pi, 1 / np.pi, math.log(2), math.sqrt(3), rng.random()]
    numbers = [p * base / q for base in bases for p, q in rng.integers(-30, 30, (30, 2)) if q]
    spelled = {number: text for number in numbers if (text := short_spelling(number))}
    assert len(spelled) > 50
    for number, text in spelled.items():
        value = eval(text, {"np": np, "math": math})
        assert type(value) is float and value == number
