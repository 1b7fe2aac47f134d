"""Every kind of derivative survives pickling, and so do the errors."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad

X = np.array([1.0, 2.0])


def cubes(x):
    return np.sum(x**3)


@s2sad.grad(backend="numpy")
def decorated(x):
    return np.sum(x**3)


class Model:
    def __init__(self):
        self.power = 3

    def loss(self, x):
        return np.sum(x**self.power)

    slope = s2sad.grad(loss, backend="numpy")
    curvature = s2sad.hessian(loss, sparse=True, backend="numpy")


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize(
    "df",
    [
        s2sad.grad(cubes, "x", backend="numpy"),
        s2sad.jacobian(cubes, backend="numpy"),
        s2sad.grad(Model().loss, backend="numpy"),
        decorated,
        Model().slope,
    ],
    ids=["function", "jacobian", "of a method", "decorated", "bound"],
)
def test_before_and_after_a_call(df):
    for _ in range(2):
        assert_allclose(copied(df)(X), 3 * X**2)
        df(X)


def test_bound_sparse_derivative():
    assert_allclose(copied(Model().curvature)(X).toarray(), np.diag(6 * X))


def test_a_refusal_keeps_its_line():
    with pytest.raises(s2sad.UnsupportedError, match="test_pickling.py") as caught:
        s2sad.grad(lambda x: eval("x"))(1.0)
    assert str(copied(caught.value)) == str(caught.value)
