"""The chain rule has plain products where no zero can meet an infinity, and only there."""

import numpy as np
import pytest

import s2sad
from tests.support.checks import assert_gradient_is_right


def filled(x, w):
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = x[i] * w[i]
    return np.sum(out * out)


def accumulated(x, w):
    u = x * w
    u[1:] += w[0] * u[:-1] ** 2
    return np.sum(u * u)


def by_rows(x, w):
    total = 0.0
    for entry in x * w:
        total += entry * entry
    return total


def logistic(x, w):
    return np.sum(np.log1p(np.exp(-x * w)))


def joined(x, w):
    return np.sum(np.concatenate([x * w, x]) ** 2)


@pytest.mark.parametrize("function", [filled, accumulated, by_rows, logistic, joined])
def test_ordinary_code_needs_no_care(function):
    derivative = s2sad.grad(function, backend="numpy")
    args = np.array([0.3, -1.2, 0.8]), np.array([1.5, 0.4, -0.7])
    assert_gradient_is_right(derivative, function, args)
    assert "chain" not in derivative.source(*args) and "sum_to" not in derivative.source(*args)


def overwritten(x, w):
    out = np.empty(2)
    for i in range(3):
        out[i // 2] = x[i] * w[i]
    return np.sum(out)


def written_twice(x, w):
    out = np.zeros(2)
    out[0], out[1] = x[0] * w[0], x[1] * w[1]
    out[-2] = x[2] * w[2]
    return np.sum(out)


def added_too_late(x, w):
    out = x[1:] * w[1:]
    total = np.sum(out)
    out += x[0] * w[0]
    return total + 0.0 * out[:0].sum()


def all_but_one_row(x, w):
    products, total = x * w, 0.0
    for i in range(1, len(x)):
        total += products[i]
    return total


@pytest.mark.parametrize("function", [overwritten, written_twice, added_too_late, all_but_one_row])
def test_an_infinity_that_is_left_out_counts_for_nothing(function):
    gradient = s2sad.grad(function, backend="numpy")(np.ones(3), np.array([np.inf, 2.0, 3.0]))
    np.testing.assert_array_equal(gradient, [0.0, 2.0, 3.0])


def test_an_overflow_that_the_value_hides_has_a_slope():
    sigmoid = s2sad.grad(lambda x: np.sum(1 / (1 + np.exp(-x))), backend="numpy")
    np.testing.assert_array_equal(sigmoid(np.array([-1000.0, 0.0])), [0.0, 0.25])
