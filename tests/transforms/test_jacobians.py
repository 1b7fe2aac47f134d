"""Dense Jacobians, Hessians and Hessian-vector products."""

import functools
import pickle

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import s2sad
from tests.support.matrices import FUNCTIONS, POINT, differences, swapped_buffers, swapped_numbers
from tests.support.modules import imported

grad, jacobian, hessian, hvp = (
    functools.partial(transform, backend="numpy")
    for transform in (s2sad.grad, s2sad.jacobian, s2sad.hessian, s2sad.hvp)
)
both_modes = pytest.mark.parametrize("mode", ["forward", "reverse"])
X = np.array([0.5, -1.0, 2.0])


def scaled(x, k=2.0):
    return k * x * x


def rosenbrock(x, a=100.0):
    total = 0.0
    for i in range(len(x) - 1):
        total += a * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


@both_modes
@pytest.mark.parametrize("f", FUNCTIONS)
def test_agrees_with_differences(f, mode):
    assert_allclose(jacobian(f, mode=mode)(POINT), differences(f, POINT), rtol=1e-6, atol=1e-7)


def test_compiled():
    found = s2sad.jacobian(swapped_numbers, mode="forward", backend="numba")(POINT)
    assert_allclose(found, differences(swapped_numbers, POINT), rtol=1e-6, atol=1e-7)


def test_auto_serves_wide_and_tall():
    df = jacobian(lambda x, a: np.tanh(a @ x))
    for shape in (1, 6), (6, 2), (0, 3), (3, 0):
        a, x = np.full(shape, 0.3), POINT[: shape[1]]
        assert_allclose(df(x, a), a / np.cosh(a @ x)[:, None] ** 2, strict=True)


@both_modes
def test_trees(mode):
    def f(p, k):
        return {"y": p["w"] * k, "rest": (p["b"] * k, 3, "text", 1.5)}

    found = jacobian(f, (0, "k"), mode=mode)({"w": X, "b": 2.0, "name": "n"}, k=3.0)
    assert_allclose(found["y"][0]["w"], 3 * np.eye(3))
    assert_allclose(found["y"][0]["b"], np.zeros(3), strict=True)
    assert_allclose(found["y"][1], X)
    assert found["rest"][0][0]["b"] == 3 and found["rest"][0][1] == 2
    assert found["rest"][1:3] == (None, None) and found["y"][0]["name"] is None
    assert found["rest"][3][1] == 0


@both_modes
def test_kinds_of_argument(mode):
    df = jacobian(scaled, mode=mode)
    assert df(3) == 12.0
    assert_allclose(df(np.float32(X)), np.diag(np.float32(4 * X)), strict=True)
    grid = np.asfortranarray(POINT.reshape(2, 3))
    assert_allclose(df(grid, k=1.0), np.diag(2 * POINT).reshape(2, 3, 2, 3))


@both_modes
def test_lists_in_and_out(mode):
    found = jacobian(lambda x: [x[0] * x[1], x[1]], mode=mode)(np.array([2.0, 3.0]))
    assert_allclose(found, [[3, 2], [0, 1]])

    def grown(x):
        return [x[k] * x[k + 1] for k in range(len(x) - 1)]

    assert_allclose(jacobian(grown, mode=mode)(POINT), differences(grown, POINT), atol=1e-8)


@pytest.mark.parametrize("mode", ["forward", "reverse", "auto"])
def test_effects_happen_once(mode, capsys):
    class Model:
        def __init__(self):
            self.calls, self.gain = 0, np.ones(1)

        def f(self, x):
            print("called")
            self.calls += 1
            self.gain *= 2
            x *= self.gain * self.calls
            return x[:1] * x[1]

    model, x = Model(), X.copy()
    assert_allclose(jacobian(model.f, mode=mode)(x), [[-4, 2, 0]])
    assert (model.calls, model.gain[0], capsys.readouterr().out) == (1, 2, "called\n")
    assert_allclose(x, X)


def test_draws_happen_once():
    def f(x, rng):
        return np.sum(x * rng.normal(size=3))

    rng, replica = np.random.default_rng(1), np.random.default_rng(1)
    assert_allclose(jacobian(f)(X, rng), replica.normal(size=3))
    assert rng.random() == replica.random()
    assert_allclose(jacobian(f, mode="forward")(X, rng), replica.normal(size=3))


class Spring:
    stiffness = 3.0

    @s2sad.jacobian(backend="numpy")
    def slope(self, x):
        return self.stiffness * x * x

    @s2sad.hvp(backend="numpy")
    def curvature(self, x, k=1.0):
        return k * self.stiffness * np.sum(x**3)


def test_methods_and_pickles():
    spring = pickle.loads(pickle.dumps(Spring()))
    assert_allclose(spring.slope(X), np.diag(6 * X))
    assert_allclose(spring.curvature(X, X, k=2.0), 36 * X * X)
    assert_allclose(pickle.loads(pickle.dumps(jacobian(scaled, "k")))(X), X * X)


def test_source_stands_alone(tmp_path):
    for df, args in (jacobian(swapped_buffers), [POINT]), (hvp(rosenbrock), [X, X]):
        with imported(df.source(*args), tmp_path / f"{df.__name__}.py") as module:
            assert_allclose(getattr(module, df.__name__)(*args), df(*args))


def test_second_derivatives():
    assert_allclose(hessian(rosenbrock)(POINT), scipy.optimize.rosen_hess(POINT))
    assert_allclose(hvp(rosenbrock)(X, X + 1), scipy.optimize.rosen_hess_prod(X, X + 1))
    (xx, xk), (kx, kk) = hessian(scaled, (0, 1))(X)
    assert_allclose(np.vstack([xx, xk, kx]), [*(4 * np.eye(3)), 2 * X, 2 * X])
    assert kk == 0
    found = hvp(lambda p: p["a"] ** 2 * p["b"])({"a": 2.0, "b": 3.0}, {"a": 1.0, "b": 0.0})
    assert found == {"a": 6.0, "b": 4.0}
    with pytest.raises(ValueError, match="length"):
        hvp(rosenbrock)(X, np.ones(2))


def test_hessian_through_writes():
    def f(x):
        return np.sum(swapped_buffers(x) ** 3)

    assert_allclose(hessian(f)(POINT), differences(grad(f), POINT), atol=1e-7)


@both_modes
def test_jacobian_inside_differentiated_code(mode):
    def newton(k):
        def residual(y):
            return y**3 + y[::-1] - k

        y = np.ones(2)
        for _ in range(3):
            y = y - np.linalg.solve(jacobian(residual, mode=mode)(y), residual(y))
        return y[0]

    k = np.array([2.5, 3.0])
    assert_allclose(grad(newton)(k), differences(s2sad.jit(newton, backend="numpy"), k), rtol=1e-6)


@both_modes
def test_third_order(mode):
    third = jacobian(hessian(rosenbrock), mode=mode)(X)
    assert_allclose(third, differences(scipy.optimize.rosen_hess, X), atol=1e-5)


def test_hvp_inside_differentiated_code():
    found = grad(lambda x: x @ s2sad.hvp(lambda y: np.sum(y**3 * x))(x, x))(X)
    assert_allclose(found, 24 * X**3)


def test_scipy_takes_them():
    def residuals(p, t):
        return p[0] * np.exp(-p[1] * t) - 2 * np.exp(-0.5 * t)

    slopes, start, t = jacobian(residuals), np.ones(2), np.arange(5.0)
    assert_allclose(scipy.optimize.least_squares(residuals, start, slopes, args=(t,)).x, [2, 0.5])
    assert_allclose(scipy.optimize.root(residuals, start, (t[:2],), jac=slopes).x, [2, 0.5])
    options = {"args": (10.0,), "jac": grad(rosenbrock), "method": "trust-ncg", "tol": 1e-8}
    for second in {"hess": hessian(rosenbrock)}, {"hessp": hvp(rosenbrock)}:
        assert_allclose(scipy.optimize.minimize(rosenbrock, X, **options, **second).x, 1, 1e-6)


def test_the_direction_may_be_the_point_itself():
    def cubes(x):
        x *= x * x
        return np.sum(x)

    x = np.array([1.0, 2.0])
    assert s2sad.hvp(cubes, backend="numpy")(x, x).tolist() == [6.0, 24.0]
