"""Where the answers to packages' questions end: what is refused, raised, or left to the host."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import s2sad

X = np.array([0.5, 2.0, -1.25])


def gradient(f, *args):
    return s2sad.grad(f, backend="numpy")(X, *args)


def holds_a_parameter(x):
    cells = np.empty(2, dtype=object)
    cells[0] = x
    return cells[0].sum()


def asks_after_freezing(x):
    y = x * 2
    y.setflags(write=False)
    return y.sum() * y.flags.writeable


def advances_inside_its_loop(x):
    items = iter(x)
    return sum(item * next(items, 1.0) for item in items)


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (lambda x: x.sum() * len(np.seterr(divide="raise")), "'raise'"),
        (lambda x: x.sum() * (np.geterr()["divide"] == "warn"), "floating-point errors"),
        (lambda x: np.emath.sqrt(x).real.sum(), "complex numbers for real"),
        (lambda x: x.sum() * np.shares_memory(x[:1], x[1:]), "share memory"),
        (lambda x: x.sum() * np.shares_memory(z := x * 1j, z.imag), "share memory"),
        (lambda x: x.sum() * x[::2][::2].flags.c_contiguous, "c_contiguous"),
        (lambda x: sum(np.nditer(x[::-1])), "order"),
        (lambda x: sum(np.nditer(x, ["external_loop"])).sum(), "external_loop"),
        (holds_a_parameter, "cannot be written"),
        (asks_after_freezing, "writeable"),
        (advances_inside_its_loop, "second time"),
    ],
)
def test_refusals(f, reason):
    with pytest.raises(s2sad.UnsupportedError, match=rf"test_packages.py:\d+: .*{reason}"):
        gradient(f)


def test_an_array_of_objects_can_be_read_and_returned():
    def f(x):
        names, cells = np.array(["a", "b", "a"]), np.array([None] * 2)
        return (x * (names == "a")).sum() * len(np.unique(names)) * (cells[0] is None), cells

    derivative = s2sad.grad(f, has_aux=True, backend="numpy")
    for _ in range(2):
        slopes, cells = derivative(X)
        assert_allclose(slopes, [2, 0, 2])
        assert cells.tolist() == [None, None]
        cells[0] = 1


def test_an_assertion_that_fails_is_raised():
    def f(x):
        np.testing.assert_array_less(0, x, err_msg="negative mass")
        return x.sum()

    with pytest.raises(AssertionError, match="negative mass"):
        gradient(f)


def test_answers_follow_the_arguments():
    def f(x, other):
        return x.sum() * (1 + np.shares_memory(x, other) + 2 * other.flags.writeable)

    derivative, frozen = s2sad.grad(f, backend="numpy"), np.broadcast_to(X.copy(), 3)
    assert [derivative(X, other)[0] for other in (X.copy(), X[:], frozen)] == [3, 4, 1]


@pytest.mark.parametrize("other", [scipy.sparse.eye(2), np.ma.array([1.0], mask=True)])
def test_the_host_answers_for_its_own_objects(other):
    def f(x, other):
        return x.sum() * (scipy.sparse.issparse(other) + 2 * np.ma.is_masked(other))

    assert gradient(f, other)[0] == f(np.ones(1), other)
