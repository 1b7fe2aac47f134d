"""custom_vjp, custom_jvp, on_gradient and stop_gradient."""

import functools
import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.special
from numpy.testing import assert_allclose

import s2sad
from s2sad import UnsupportedError, custom_jvp, custom_vjp, on_gradient, stop_gradient

grad, jacobian, hessian, vjp, jvp = (
    functools.partial(transform, backend="numpy")
    for transform in (s2sad.grad, s2sad.jacobian, s2sad.hessian, s2sad.vjp, s2sad.jvp)
)
X = np.array([0.5, -1.0, 2.0])
SEEN = []


def square(x):
    return x * x


# These rules are not the true derivatives, which shows that they are the ones used.
def square_backward(g, out, x):
    return (g * out,)


by_vjp = custom_vjp(square, square_backward)
by_jvp = custom_jvp(square, lambda tangents, out, x: tangents[0] * out)
either_rule = pytest.mark.parametrize("ruled", [by_vjp, by_jvp], ids=["vjp", "jvp"])


@either_rule
def test_a_rule_serves_both_modes_and_higher_orders(ruled):
    assert_allclose(ruled(X), X * X)
    assert_allclose(grad(ruled)(X), X * X)
    assert_allclose(jvp(ruled, (X,), (X,))[1], X**3)
    for mode in "forward", "reverse":
        assert_allclose(jacobian(ruled, mode=mode)(X), np.diag(X * X))
    assert_allclose(hessian(ruled)(X), np.diag(X * X))
    assert grad(grad(grad(ruled)))(3.0) == 9.0


@either_rule
def test_in_loops_with_writes(ruled):
    def f(x, n):
        y = x.copy()
        for _ in range(n):
            y[:] = ruled(y)
            y[0] = ruled(x=y[0])
        return y

    assert_allclose(grad(f)(X, 2), [0.5**30, 1, 64])


def test_compiled():
    def f(x, n):
        for _ in range(n):
            x = by_vjp(on_gradient(x, lambda g: np.minimum(g, 10.0)))
        return x

    assert_allclose(s2sad.grad(f, backend="numba")(X, 2), [0.5**6, 1, 10])


def test_rule_that_calls_its_own_function():
    wave = custom_jvp(lambda x: np.sin(x), lambda t, out, x: 2 * wave(x + np.pi / 2) * t[0])
    assert_allclose(grad(grad(grad(wave)))(0.3), -8 * np.cos(0.3))


def test_tuples_integers_defaults_and_none():
    def f(x, n, scale=2.0, label="none"):
        return x**n * scale, n, x + scale

    def backward(g, out, x, n, scale, label):
        return g[0] * n * scale + g[2], None, None, None

    ruled = custom_vjp(f, backward)
    assert grad(lambda x, s: ruled(x, 3, label="a", scale=s)[0], (0, 1))(2.0, 5.0) == (15, 0)
    assert grad(lambda x: ruled(x, 3)[2] + ruled(x, 2)[0])(2.0) == 5


def test_trees_of_arguments():
    ruled = custom_vjp(lambda p: p["a"] * p["b"], lambda g, out, p: ({"a": 7 * g, "b": None},))
    assert grad(ruled)({"a": 1.0, "b": 2.0}) == {"a": 7.0, "b": 0.0}


def test_methods_and_pickles():
    class Layer:
        gain = 4.0
        apply = custom_vjp(lambda self, x: x, lambda g, out, self, x: (None, self.gain * g))

    layer = Layer()
    assert grad(lambda x: layer.apply(x))(1.0) == grad(layer.apply)(1.0) == 4
    assert pickle.loads(pickle.dumps(grad(by_vjp)))(3.0) == 9


def test_solver_as_a_black_box():
    def root(k):
        return scipy.optimize.brentq(lambda y: y**3 - k, 0, 10)

    cube_root = custom_vjp(root, lambda g, y, k: (g / (3 * y * y),))
    assert_allclose(grad(lambda k: cube_root(k) ** 2)(8.0), 1 / 3)
    assert_allclose(grad(cube_root)(8.0), 1 / 12)
    assert_allclose(grad(grad(cube_root))(8.0), -2 / 9 / 32)
    assert_allclose(jacobian(lambda k: cube_root(k[0]) * k)(np.array([8.0])), [[8 / 3]])


def test_black_box_in_backward():
    matrix = scipy.linalg.toeplitz([4.0, 1.0, 0.5])
    inverse = np.linalg.inv(matrix)
    solve = custom_vjp(
        lambda b: scipy.linalg.lapack.dposv(matrix, b)[1],
        lambda g, out, b: (scipy.linalg.lapack.dposv(matrix, g)[1],),
    )
    assert_allclose(grad(solve)(X), inverse.sum(axis=0))
    pullback = vjp(solve, X)[1]
    for cotangent in X, X[::-1]:
        assert_allclose(pullback(cotangent)[0], inverse @ cotangent)
    with pytest.raises(UnsupportedError, match="custom_jvp"):
        jvp(solve, (X,), (X,))
    assert_allclose(jacobian(solve)(X), inverse)
    assert_allclose(jacobian(lambda b: solve(b)[:2] * 2, mode="reverse")(X), 2 * inverse[:2])


def test_black_box_coefficient_in_a_linear_rule():
    bessel = custom_jvp(
        lambda x: scipy.special.jv(2, x), lambda t, out, x: scipy.special.jvp(2, x) * t[0]
    )
    assert_allclose(grad(bessel)(X), scipy.special.jvp(2, X))
    assert_allclose(jacobian(bessel)(X), np.diag(scipy.special.jvp(2, X)))
    assert_allclose(hessian(lambda x: bessel(x).sum())(X), np.diag(scipy.special.jvp(2, X, 2)))


def test_pullback_sees_what_outside_code_first_returned():
    def f(x):
        a, _ = scipy.linalg.polar(np.eye(3))
        b = scipy.linalg.hilbert(3)
        a *= 2.0
        b *= 2.0
        return a @ b @ x

    pullback = vjp(f, X)[1]
    for _ in range(2):
        assert_allclose(pullback(X)[0], 4 * scipy.linalg.hilbert(3) @ X)


def test_captured_values():
    def f(x, k):
        return custom_vjp(lambda y: y * k, lambda g, out, y: (2 * g * k,))(x)

    assert grad(f)(1.0, 3.0) == 6
    for argnums in 1, (0, 1):
        with pytest.raises(UnsupportedError, match="not among its arguments"):
            grad(f, argnums)(1.0, 3.0)
    with pytest.raises(UnsupportedError, match="not among its arguments"):
        grad(lambda k: grad(f)(1.0, k) + f(1.0, k))(3.0)


def test_higher_order_by_what_only_the_rule_captures():
    def slope(k):
        return s2sad.grad(lambda x: on_gradient(x, lambda g: g * k * k) * 2)(1.0)

    assert grad(slope)(3.0) == 12


@pytest.mark.parametrize(
    "tangent",
    [
        lambda t, out, x: t[0] * t[0],
        lambda t, out, x: abs(t[0]),
        lambda t, out, x: 2 * x,
        lambda t, out, x: np.round(t[0]) * x,
        lambda t, out, x: t[0] if t[0] > 0 else 2 * t[0],
    ],
)
def test_nonlinear_rule_is_not_transposed(tangent):
    with pytest.raises(UnsupportedError, match="not linear"):
        grad(custom_jvp(square, tangent))(2.0)


def test_constant_term_is_refused_when_compiled():
    ruled = custom_jvp(square, lambda t, out, x: t[0] + x)
    with pytest.raises(UnsupportedError, match="not linear"):
        s2sad.grad(ruled, backend="numba")(X)


@pytest.mark.parametrize(
    ("backward", "error"),
    [(lambda g, out, x: g, TypeError), (lambda g, out, x: (g[:2],), ValueError)],
)
def test_malformed_rule(backward, error):
    with pytest.raises(error):
        grad(custom_vjp(square, backward))(X)


def test_writing_into_an_argument_is_refused():
    def double(x):
        x *= 2
        return x

    with pytest.raises(UnsupportedError, match="writes into its argument"):
        grad(custom_vjp(double, square_backward))(X)


def test_result_that_is_the_argument():
    same = custom_vjp(lambda x: x, lambda g, out, x: (-g,))

    def f(x):
        y = x * 1.0
        z = same(y)
        z[0] = 5.0
        return np.sum(y * z)

    assert s2sad.value_and_grad(f, backend="numpy")(X)[0] == f(X)


def noted(g):
    print("cotangent", g)
    SEEN.append(g)
    return g


def test_hooks_run_once_and_in_reverse(capsys):
    def f(x, n):
        for _ in range(n):
            x = 2 * on_gradient(x, noted)
        return x

    SEEN.clear()
    assert f(1.0, 3) == 8 and jvp(f, (1.0, 3), (1.0, None)) == (8, 8) and not SEEN
    assert grad(f)(1.0, 3) == 8 and SEEN == [2, 4, 8]
    pullback = vjp(f, 1.0, 2, argnums=0)[1]
    assert (pullback(1.0), pullback(3.0)) == ((4,), (12,)) and SEEN[3:] == [2, 4, 6, 12]
    assert capsys.readouterr().out == "".join(f"cotangent {g}\n" for g in SEEN)


def test_hook_writes_into_a_captured_array():
    norms = np.zeros(3)

    def f(x):
        for k in range(len(norms)):

            def record(g):
                norms[k] += np.sum(g)  # noqa: B023
                return g

            x = 2 * on_gradient(x, record)
        return x

    assert_allclose(grad(f)(X), 8)
    assert_allclose(norms, [24, 12, 6])
    pullback = vjp(f, X)[1]
    assert_allclose(pullback(np.ones(3))[0], 8)
    assert_allclose(norms, [48, 24, 12])
    assert_allclose(jacobian(f)(X), 8 * np.eye(3))
    assert_allclose(norms, [72, 36, 18])


def test_hook_may_not_write_what_the_function_reads():
    def f(x, scale):
        def spoil(g):
            scale[:] = 0.0
            return g

        return on_gradient(x * scale, spoil)

    with pytest.raises(UnsupportedError, match="array that the function reads"):
        grad(f)(X, np.ones(3))


def test_rerun_may_not_write_what_a_hook_does():
    last = np.zeros(3)

    def record(g):
        last[:] = g
        return g

    def f(x):
        last[0] = -1.0
        return on_gradient(x, record)

    grad(f)(X)
    assert_allclose(last, 1)
    with pytest.raises(UnsupportedError, match="a hook also writes"):
        jacobian(f)(X)


def test_hook_may_change_its_cotangent_in_place():
    def mask(g):
        g[0] = 0.0
        return g

    assert_allclose(grad(lambda x: np.sum((on_gradient(x, mask) + x) * X))(X), X * [1, 2, 2])


def test_hook_sees_the_whole_cotangent_and_each_row():
    def f(x):
        y = on_gradient(x, lambda g: np.clip(g, -1, 1))
        return 0.75 * y + 0.75 * y

    assert_allclose(grad(f)(X), 1)
    assert_allclose(jacobian(f)(X), np.eye(3))
    assert_allclose(jacobian(f, mode="forward")(X), 1.5 * np.eye(3))


def test_hook_must_return_something():
    with pytest.raises(TypeError, match="returns None"):
        grad(lambda x: on_gradient(x, print))(1.0)


def test_stop_gradient_by_name():
    def f(x):
        return x * stop_gradient({"x": x * x}, only=["inner"])["x"]

    assert grad(f)(2.0) == 12 and grad(f, name="inner")(2.0) == 4
    assert grad(grad(f, name="inner"))(2.0) == 4
    assert_allclose(hessian(lambda x: x * x * stop_gradient(x))(X), np.diag(2 * X))


def test_result_is_a_copy_where_no_rule_is_needed():
    same = s2sad.custom_vjp(lambda a: a, lambda g, out, a: (g,))
    table = np.array([1.0, 2.0])
    looked_up = s2sad.custom_vjp(lambda n: table, lambda g, out, n: (None,))

    def write_result(x):
        y = same(x)
        y[0] = 5.0
        return np.sum(x * y)

    def write_constant(x):
        y = looked_up(1)
        y[0] = 5.0
        return np.sum(x * y * table)

    x = np.array([2.0, 3.0])
    assert s2sad.jit(write_result, backend="numpy")(x.copy()) == write_result(x) == 19.0
    np.testing.assert_array_equal(s2sad.grad(write_constant, backend="numpy")(x), [5.0, 4.0])
    np.testing.assert_array_equal(table, [1.0, 2.0])
