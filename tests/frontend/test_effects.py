"""Printing, and calls that the compiler cannot look into."""

import contextlib
import io
import warnings

import pytest
import scipy.optimize
import scipy.stats
from numpy.testing import assert_allclose

import s2sad
from s2sad import grad
from tests.support.checks import unless_refused


def test_print_happens_once(backend):
    def f(x):
        for i in range(2):
            print("step", i)
            x = x * x
        return x

    with contextlib.redirect_stdout(io.StringIO()) as said:
        assert grad(f, backend=backend)(2.0) == 32.0
    assert said.getvalue() == "step 0\nstep 1\n", said.getvalue()


def test_unknown_call_on_constants_is_allowed():
    def f(x, level):
        while x < 10.0:
            x = x * scipy.stats.norm.ppf(level + 1e-3 * int(x))
        return x

    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        df = grad(f)
        assert_allclose([df(1.5, 0.95), df(1.5, 0.95)], f(1.5, 0.95) / 1.5)
    fallbacks = [str(w.message) for w in heard if issubclass(w.category, s2sad.FallbackWarning)]
    assert len(fallbacks) <= 1, fallbacks
    if fallbacks:
        assert "test_effects.py:" in fallbacks[0]
        with pytest.raises(s2sad.UnsupportedError, match="needs the Python interpreter"):
            grad(f, backend="numba")(1.5, 0.95)


def test_unknown_call_on_a_captured_variable_is_right_or_refused():
    def f(a):
        return a * scipy.optimize.brentq(lambda x: x**3 - a, 0.0, 10.0, xtol=1e-14)

    with unless_refused("is given a function"):
        assert_allclose(grad(f)(8.0), 8 / 3)
