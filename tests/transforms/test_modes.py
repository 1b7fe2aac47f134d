"""Forward mode, pullbacks, and derivatives of derivatives."""

import dataclasses

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

from s2sad import grad, jvp, vjp

X = np.array([1.3, 0.7, 0.8, 1.9, 1.2])


def rosenbrock(x):
    total = 0.0
    i = 0
    while i < len(x) - 1:
        total += 100.0 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
        i += 1
    return total


def power(x, n):
    return 1.0 if n == 0 else x * power(x, n - 1)


def running_product(x):
    y = x.copy()
    for i in range(1, len(y)):
        y[i] *= y[i - 1]
    return y


def test_jvp_through_mutation(backend):
    v = np.arange(5.0)
    out, tangent = jvp(running_product, (X,), (v,), backend=backend)
    assert_allclose(out, np.cumprod(X))
    assert_allclose(tangent, np.cumprod(X) * np.cumsum(v / X))
    assert jvp(power, (2.0, 5), (1.0, None), backend=backend) == (32.0, 80.0)


def test_reverse_over_reverse_through_a_while_loop(backend):
    slope = grad(rosenbrock)

    def slope_norm(x):
        return 0.5 * np.sum(slope(x) ** 2)

    want = scipy.optimize.rosen_hess(X) @ scipy.optimize.rosen_der(X)
    assert_allclose(grad(slope_norm, backend=backend)(X), want)


def test_third_derivative_of_recursion(backend):
    assert grad(grad(grad(power)), backend=backend)(2.0, 5) == 240.0


def test_pullback_ignores_later_writes(backend):
    def f(x):
        return np.exp(x * x)

    x = X.copy()
    out, pullback = vjp(f, x, backend=backend)
    x[:] = out[:] = 0.0
    assert_allclose(pullback(np.ones(5))[0], 2 * X * np.exp(X * X))


def writes_through_a_chosen_array(x, m):
    for k in range(len(x)):
        (m[::-1] if k == 1 else np.exp(x))[:] = x**2
    return np.sum(np.sin(m))


def test_forward_over_reverse_through_a_chosen_array():
    x, v = np.array([0.3, -0.7, 1.1]), np.array([1.0, 2.0, -1.0])
    slope = grad(writes_through_a_chosen_array)
    curvature = 2 * np.cos(x**2) - 4 * x**2 * np.sin(x**2)
    got = jvp(slope, (x, np.ones(3)), (v, None), backend="numpy")[1]
    assert_allclose(got, curvature * v)


@dataclasses.dataclass(frozen=True)
class Scaling:
    name: str
    factor: float = dataclasses.field(compare=False)

    def __call__(self, x):
        return self.factor * x


def test_equal_callables_have_their_own_derivatives():
    # The last has a `__hash__`, but one that raises.
    for f in (Scaling("a", 2.0), Scaling("a", 3.0), Scaling(["a"], 4.0)):
        assert vjp(f, 1.0, backend="numpy")[1](1.0) == (f.factor,)
        assert jvp(f, (1.0,), (1.0,), backend="numpy")[1] == f.factor


@pytest.mark.parametrize("container", [list, tuple])
def test_pullback_ignores_later_writes_to_the_rows_of_a_long_list(container):
    rows = container([1.0] * 20 for _ in range(10))
    _, pullback = vjp(lambda x, r: x * np.sum(r), 2.0, rows, argnums=0, backend="numpy")
    rows[0][0] = 101.0
    assert pullback(1.0) == (200.0,)


def test_nested_vjp_takes_names_beside_positions():
    def f(x):
        d_a, d_b = vjp(lambda a, b: a * b * b, x, 3.0, argnums=("a", 1))[1](1.0)
        return d_a + d_b

    assert grad(f, backend="numpy")(2.0) == 6.0


def test_zero_wins_inside_a_recurrence(backend):
    def relax(x):
        level = x[0]
        for k in range(1, len(x)):
            level = np.sqrt(level) * x[k]
        return level

    df = grad(relax, backend=backend)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(df(np.array([0.0, 0.0, 0.0])), [0, 0, 0])
        np.testing.assert_array_equal(df(np.array([0.0, 2.0])), [np.inf, 0])
        assert np.isnan(df(np.array([-1.0, 2.0]))).all()
    assert_allclose(df(np.array([4.0, 2.0, 3.0])), [0.375, 1.5, 2])
    assert "serial_chain(" in df.source(backend="numba")
