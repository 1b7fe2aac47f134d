"""The front door: the decorator, its options, `jit` and `compile`."""

import inspect

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from tests.support.models import logistic_gradient, logistic_inputs, logistic_loss, square_until


def test_decorator():
    @s2sad.grad
    def cube(x):
        return x**3

    assert cube(2.0) == 12.0 and isinstance(cube(2.0), float)
    assert cube.primal(2.0) == 8.0
    assert list(inspect.signature(cube).parameters) == ["x"]


def test_decorator_with_options():
    @s2sad.grad(argnums=("x", "y"))
    def f(x, y, scale=2.0):
        return scale * x * y * y

    assert f(3.0, 5.0) == (50.0, 60.0)
    assert f(y=5.0, x=3.0, scale=1.0) == (25.0, 30.0)


@s2sad.grad
def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)


def test_decorated_function_recurses_into_its_primal():
    assert factorial(3) == 11.0
    assert factorial(4.0) == 50.0
    assert factorial.primal(3) == 6


def test_has_aux():
    def f(x):
        y = np.sin(x)
        return np.sum(y * y), y

    x = np.array([0.3, 0.9])
    gradient, aux = s2sad.grad(f, has_aux=True)(x)
    assert_allclose(gradient, np.sin(2 * x))
    assert_allclose(aux, np.sin(x))
    (value, aux), gradient = s2sad.value_and_grad(f, has_aux=True)(x)
    assert_allclose(value, np.sum(aux**2))


def test_jit_matches_python():
    def fill(out, x):
        for i in range(len(out)):
            out[i] = x**i
        return out.sum()

    out = np.zeros(4)
    assert s2sad.jit(fill)(out, 2.0) == 15.0
    assert out.tolist() == [1.0, 2.0, 4.0, 8.0]
    assert s2sad.jit(square_until)(2) == 256


def test_integer_used_as_a_bound_is_explained():
    def f(n, x):
        total = 0.0
        for _ in range(n):
            total += x
        return total

    with pytest.raises(s2sad.S2sadError, match="an integer is needed here") as caught:
        s2sad.grad(f)(3, 2.0)
    assert "range(n)" in str(caught.value)
    assert "argnums" in str(caught.value)


def test_callable_from_the_users_numba_code():
    slope = s2sad.grad(logistic_loss).compile(*logistic_inputs())

    @numba.njit
    def descend(w, features, labels):
        for _ in range(300):
            w = w - 0.1 * slope(w, features, labels)
        return w

    w, *data = logistic_inputs()
    assert_allclose(logistic_gradient(descend(w, *data), *data), 0.0, atol=1e-9)


def test_a_function_for_numba_takes_star_arguments():
    slope = s2sad.grad(lambda x, *rest, **unused: x * rest[0] * rest[1]).compile(1.0, 1.0, 1.0)
    assert slope(1.0, 3.0, 5.0) == 15.0


@pytest.mark.parametrize(
    "call",
    [
        lambda f: s2sad.grad(f)(1.0),
        lambda f: s2sad.vjp(f, 1.0),
        lambda f: s2sad.jvp(f, (1.0,), (1.0,)),
    ],
)
def test_a_fallback_is_blamed_on_the_callers_line(call):
    with pytest.warns(s2sad.FallbackWarning) as heard:
        call(lambda x: np.sin(np.float16(x)))
    assert [(w.filename, w.lineno) for w in heard] == [(__file__, call.__code__.co_firstlineno)]
