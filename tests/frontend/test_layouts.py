"""An array's order decides whether a reshape is a view, so a second run must see the same order."""

import numpy as np
import pytest

import s2sad

X = np.array([0.7, 1.3])
STEP = 1e-6


def by_columns():
    return np.asfortranarray(np.arange(1.0, 7.0).reshape(2, 3) / 4)


def written_through_a_view(x, m):
    scaled = m.T * x[0]
    flat = scaled.reshape(-1)
    flat[1] = flat[2] * x[1]
    return scaled[0] ** 2


def written_into_a_copy(x, m):
    scaled = m * x[0]
    flat = scaled.reshape(-1)
    flat[1] = flat[2] * x[1]
    return scaled[0] ** 2 + flat[1]


def product(x, m, depth):
    row = written_through_a_view(x, m)
    return row * product(x, m, depth - 1) if depth else row


def recursive(x, m):
    return product(x, m, x.size)


def listed(x, m):
    scaled = [m * entry for entry in x]
    total = np.zeros(2)
    for matrix in scaled:
        total += written_through_a_view(x, matrix)
    return total


def checkpointed(x, m):
    total = np.zeros(2)
    for _ in s2sad.checkpointed(range(5)):
        m = np.sin(m * x[1])
        total = total + written_through_a_view(x, m)
    return total


def differences(function):
    moves = np.eye(X.size) * STEP
    columns = [function(X + h, by_columns()) - function(X - h, by_columns()) for h in moves]
    return np.stack(columns, axis=-1) / (2 * STEP)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("mode", ["forward", "reverse", "auto"])
@pytest.mark.parametrize(
    "function", [written_through_a_view, written_into_a_copy, recursive, listed, checkpointed]
)
@pytest.mark.one_in(2)
def test_jacobian_keeps_the_order_of_arguments(function, mode, sparse):
    found = s2sad.jacobian(function, mode=mode, sparse=sparse, backend="numpy")(X, by_columns())
    found = found.toarray() if sparse else found
    np.testing.assert_allclose(found, differences(function), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("on", ["numpy", "numba"])
def test_nested_jacobian_keeps_the_order_of_arguments(on):
    def total(x, m):
        return np.sum(s2sad.jacobian(written_through_a_view, mode="reverse")(x, m))

    def by_hand(x, m):
        return 2 * x[0] * (m[0, 0] ** 2 + m[0, 1] ** 2 * x[1] * (x[0] + x[1]))

    value, gradient = s2sad.value_and_grad(total, backend=on)(X, by_columns())
    np.testing.assert_allclose(value, by_hand(X, by_columns()))
    np.testing.assert_allclose(gradient, differences(by_hand), rtol=1e-6)


def descended(x, m, depth):
    m[0, 1] *= m[1, 2]
    return descended(x, m, depth - 1) if depth else written_through_a_view(x, m)


def through_recursion(x, m):
    return descended(x, m, x.size)


def through_a_branch(x, m):
    chosen = m if x[0] > 0 else m * 2.0
    chosen[0, 1] *= chosen[1, 2]
    return written_through_a_view(x, chosen)


def through_a_loop(x, m):
    total = np.zeros(2)
    for entry in x:
        m[0, 1] *= m[1, 2]
        total += written_through_a_view(x, m)
        m = m * entry
    return total


def through_a_list(x, m):
    scaled = [m * entry for entry in x]
    scaled[-1][0, 1] *= m[1, 2]
    return written_through_a_view(x, scaled[-1])


@pytest.mark.parametrize(
    "function", [through_recursion, through_a_branch, through_a_loop, through_a_list]
)
def test_derivative_may_differ_in_order_from_its_array(function):
    along = np.arange(1.0, 7.0).reshape(2, 3)

    def central(f):
        ahead, behind = (f(X, np.asfortranarray(by_columns() + h * along)) for h in (STEP, -STEP))
        return (ahead - behind) / (2 * STEP)

    def slope(f):
        return s2sad.jvp(f, (X, by_columns()), (None, along), backend="numpy")[1]

    gradient = s2sad.grad(function, 1, backend="numpy")
    np.testing.assert_allclose(slope(function), central(function), rtol=1e-6)
    np.testing.assert_allclose(np.sum(gradient(X, by_columns()) * along), np.sum(slope(function)))
    np.testing.assert_allclose(slope(gradient), central(gradient), rtol=1e-5, atol=1e-6)


def test_saved_array_comes_back_in_its_order():
    def stepped(x, m):
        for entry in x:
            m[:] += np.tanh(m * entry)
        return np.sum(m * np.arange(3.0))

    found = s2sad.grad(stepped, backend="numba")(X, by_columns())
    np.testing.assert_allclose(found, differences(stepped), rtol=1e-6)
