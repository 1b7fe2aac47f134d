"""Which object an array is: `is`, and a shape that is set in place."""

import numpy as np
import pytest

import s2sad
from tests.support.case import Case
from tests.support.checks import assert_case_is_right

pytestmark = pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")

X = np.array([0.3, 1.1, 0.7, 1.4, 0.5, 0.9])


def test_is_tells_a_view_from_its_base():
    def f(x):
        alias, tail = x, x[1:]
        views = x[:], x[...], x.reshape(-1), x.ravel(), x.T, np.broadcast_to(x, x.shape), x[None]
        same = alias, np.asarray(x), x.astype(float, copy=False), np.atleast_1d(x), x.squeeze()
        return [other is x for other in (*views, *same)], tail is x[1:], tail is tail

    assert s2sad.jit(f, backend="numpy")(X) == f(X)


def test_is_is_refused_where_the_path_decides():
    def f(x):
        return (x[:] if x[0] > 0 else x) is x

    with pytest.raises(s2sad.UnsupportedError, match="`is` between these arrays"):
        s2sad.jit(f, backend="numpy")(X)


def every_name(x):
    y = x * x
    held, whole = {"y": [y]}, y[:]
    y.shape = (2, -1)
    y[0, 1] = whole[5]
    return np.sum(held["y"][0][0]) * whole[1]


def fold(a):
    a.shape = (3, 2)


def in_a_helper(x):
    y = np.sin(x) if x[0] > 0 else 2 * x
    fold(y)
    return y[1] @ x[:2]


def in_a_loop(x):
    y = x * x
    for _ in range(int(x[1] * 2)):
        y.shape = (2, 3)
        y = np.sin(y.T.copy())
        y.shape = -1
    return y @ x


def on_one_path(x):
    y = x * x
    if x[0] > 0:
        y.shape = (2, 3)
    return np.sum(y[1])


def of_the_argument(x):
    x = x if isinstance(x, np.ndarray) else np.array(x)
    x.shape = (2, 3)
    return x[1, 0] * x[0, 2]


@pytest.mark.parametrize(
    ("f", "on"),
    [
        *((f, "numpy") for f in (every_name, in_a_helper, in_a_loop, on_one_path)),
        (every_name, "numba"),
    ],
)
def test_shape_is_set_for_every_name(f, on):
    assert_case_is_right(Case(f, (X,)), on)


def test_derivative_leaves_the_shape_of_its_argument_alone():
    x = X.copy()
    gradient = s2sad.grad(of_the_argument, backend="numpy")(x)
    np.testing.assert_array_equal(gradient, [0, 0, X[3], X[2], 0, 0])
    assert x.shape == (6,)


def perhaps_another_name(x):
    y = x * x
    z = y if x[0] > 0 else 2 * x
    y.shape = (2, 3)
    return np.sum(z[1])


def handed_to_the_next_trip(x):
    y, z = x * x, 2 * x
    for _ in range(int(x[1] * 2)):
        y.shape = (6, 1)
        y = z
    return z[1] * x


def already_in_a_list(x):
    y = x * x
    kept = [y for _ in range(int(x[1] * 2))]
    y.shape = (2, 3)
    return np.sum(kept[0][1])


def already_an_operand(x):
    y = x * x
    return np.sum((y, fold(y))[0][1])


@pytest.mark.parametrize(
    "f", [perhaps_another_name, handed_to_the_next_trip, already_in_a_list, already_an_operand]
)
def test_shape_is_refused_if_a_name_could_miss_it(f):
    with pytest.raises(s2sad.UnsupportedError, match="another name may stand for"):
        s2sad.grad(f, backend="numpy")(X)


def test_shape_of_the_callers_array_is_refused():
    with pytest.raises(s2sad.UnsupportedError, match="another name may stand for"):
        s2sad.jit(of_the_argument, backend="numpy")(X.copy())


def test_jit_returns_fortran_order_where_numpy_does(backend):
    def f(m):
        return m.T * 2.0, m.copy(order="F"), m + 1.0

    m = X.reshape(2, 3)
    for got, want in zip(s2sad.jit(f, backend=backend)(m), f(m), strict=True):
        np.testing.assert_array_equal(got.ravel("K"), want.ravel("K"))
