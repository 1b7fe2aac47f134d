"""Where plain Python raises, the derivative raises the same type, and works afterwards."""

import contextlib
import math
import traceback

import numpy as np
import pytest

from s2sad import grad, jvp
from tests.support.case import Case
from tests.support.checks import assert_gradient_is_right

X = np.array([0.3, 0.7, -0.4])
X.flags.writeable = False


def assert_raises_exactly(kind, call, *args, **options):
    with pytest.raises(kind) as caught:
        call(*args, **options)
    assert caught.type is kind


def assert_fails_like_python(backend, kind, fn, good, *bad):
    """Each of `bad` raises `kind`, in both modes, and leaves the derivative fit for `good`."""
    derivative = grad(fn, backend=backend)
    for args in bad:
        assert_raises_exactly(kind, fn, *Case(fn, args).fresh_args())
        assert_raises_exactly(kind, derivative, *Case(fn, args).fresh_args())
        assert_gradient_is_right(derivative, fn, good)
    first, *rest = Case(fn, bad[0]).fresh_args()
    tangents = (first, *[None] * len(rest))
    assert_raises_exactly(kind, jvp, fn, (first, *rest), tangents, backend=backend)


def read_at(x, i):
    return x[i] * x[0]


def write_at(x, i):
    y = x * x
    y[i] = x[0]
    return np.sum(y)


def read_cell(m, i, j):
    return m[i, j] * m[0, 0]


def gather(x, index):
    return np.sum(x[index] ** 2)


def unused_read(x, i):
    unused = x[i]  # noqa: F841
    return x[0] * x[1]


@pytest.mark.parametrize("fn", [read_at, write_at, unused_read])
def test_index_out_of_range(fn, backend):
    bad = (X, 3), (X, -4), (X, 10**12), (X[:0], 0)
    assert_fails_like_python(backend, IndexError, fn, (X, -3), *bad)


def test_index_out_of_range_on_either_axis(backend):
    m = np.outer(X, X)
    bad = (m, 0, 3), (m, 1, -4), (m, 3, 0)
    assert_fails_like_python(backend, IndexError, read_cell, (m, 1, 2), *bad)


def test_index_array_out_of_range(backend):
    good, bad = (X, np.array([0, -1, 0])), (X, np.array([0, 3]))
    assert_fails_like_python(backend, IndexError, gather, good, bad)


def ratio(a, b):
    return a / b


def floor_steps(a, n):
    return a * (7 // n)


def wrap_steps(a, n):
    return a * (7 % n)


def test_zero_division(backend):
    assert_fails_like_python(backend, ZeroDivisionError, ratio, (1.5, 2.0), (1.5, 0.0), (0.0, -0.0))
    assert_fails_like_python(backend, ZeroDivisionError, floor_steps, (1.5, 2), (1.5, 0))
    assert_fails_like_python(backend, ZeroDivisionError, wrap_steps, (1.5, 4), (1.5, 0))


class Diverged(Exception):
    pass


def guarded_step(s, limit):
    if s > limit:
        raise Diverged(f"{s} is past {limit}")
    return s * 1.5


def iterate(a, limit):
    for _ in range(6):
        a = guarded_step(a, limit)
    return a * a


def insist(a, n):
    assert n > 0, "n must be positive"
    return a * a * n


def test_own_raise_and_assert(backend):
    assert_fails_like_python(backend, Diverged, iterate, (0.5, 100.0), (0.5, 2.0), (0.5, 0.0))
    assert_fails_like_python(backend, AssertionError, insist, (0.5, 2), (0.5, 0))


def test_math_domain_error_shows_the_users_line(backend):
    def f(x):
        return math.sqrt(x - 5.0)

    with pytest.raises(ValueError) as caught:
        grad(f, backend=backend)(1.0)
    assert "math.sqrt(x - 5.0)" in "".join(traceback.format_exception(caught.value))


def test_large_integers_are_right_or_overflow():
    def f(x, n):
        k = 1
        for _ in range(n):
            k = k * 1000
        return x * k

    assert grad(f, backend="numba")(1.0, 6) == 1e18
    with contextlib.suppress(OverflowError):
        assert grad(f, backend="numba")(1.0, 7) == 1e21


def test_an_array_too_big_to_count_is_an_error():
    def f(x, n):
        table = np.zeros((n, n))
        table[5, 5] = x
        return table[5, 5]

    with pytest.raises(ValueError, match="too big"):
        grad(f, backend="numba")(1.0, 2**32)
