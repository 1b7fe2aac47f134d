"""A Python integer never wraps. Past 64 bits, "auto" makes the call again without Numba."""

import math
import types
import warnings

import numpy as np
import pytest

import s2sad
from s2sad.driver import overflow


def series(x, terms, first=1):
    total, factorial = 0.0, first
    for k in range(1, terms):
        factorial *= k
        total += x**k / factorial
    return total


def test_only_the_calls_that_overflow_run_uncompiled():
    slope = s2sad.grad(series)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert slope(0.7, 19) == pytest.approx(math.exp(0.7)) and not caught
        for first in (1, 1, 2**63, -(2**70)):
            assert slope(0.7, 30, first) * first == pytest.approx(math.exp(0.7))
    (warning,) = caught
    assert warning.category is s2sad.FallbackWarning and warning.filename == __file__
    assert "factorial *= k" in str(warning.message)
    with pytest.raises(OverflowError, match="64 bits"):
        s2sad.grad(series, backend="numba")(0.7, 30)


@pytest.mark.filterwarnings("ignore::s2sad.FallbackWarning")
def test_a_pullback():
    value, pullback = s2sad.vjp(series, 0.7, 30, argnums=0)
    assert (value, *pullback(1.0)) == pytest.approx((math.expm1(0.7), math.exp(0.7)))


@pytest.mark.filterwarnings("ignore::s2sad.FallbackWarning")
def test_effects_happen_once(capsys):
    def f(x, state, iterations):
        a, b = 0, 1
        state.calls += 1
        for iteration in range(iterations):
            a, b = b, a + b
            state.sums[0] += state.rng.random()
            if iteration % 40 == 0:
                print(iteration)
                state.log.append(iteration)
        return x * a * state.sums[0]

    def observed(function):
        rng = np.random.default_rng(0)
        state = types.SimpleNamespace(calls=0, sums=np.zeros(1), rng=rng, log=[])
        results = [function(1.0, state, iterations) for iterations in (3, 130, 130, 3)]
        return results, state.calls, state.log, rng.random(), capsys.readouterr().out

    (slopes, *effects), (values, *plain_effects) = observed(s2sad.grad(f)), observed(f)
    assert slopes == pytest.approx(values) and effects == plain_effects


@pytest.mark.filterwarnings("ignore::s2sad.FallbackWarning")
def test_a_large_argument_of_a_function_that_writes():
    def f(a, n):
        a[0] += 1.0
        return a[0] * (n * n * n)

    jitted, a = s2sad.jit(f), np.zeros(1)
    assert [jitted(a, n) for n in (2, 2, 2**30)] == [8.0, 16.0, 3.0 * 2**90]


@pytest.mark.filterwarnings("ignore::s2sad.FallbackWarning")
def test_conversions_and_shifts():
    def f(x, n):
        return x * (int(x) >> n)

    jitted = s2sad.jit(f)
    for given in [(100.0, 2), (100.0, 65), (-100.0, 64), (1e30, 70)]:
        assert jitted(*given) == f(*given)
    with pytest.raises(OverflowError, match="infinity"):
        jitted(math.inf, 1)


def indexes(a, n, m):
    count = 0
    for i in range(n):
        for j in range(m):
            a[(i * m + j) * 2] += count
            count += j


def doubles(a, n, m):
    for _ in range(n):
        m = m * 2 if a[0] > 0 else m + 1
    a[0] = m


def doubles_in_a_list(a, n, m):
    found = [m]
    for _ in range(n):
        found.append(found[-1] * 2)
    a[0] = found[-1]


def shifts(a, n, m):
    a[0] = 1 << n


@pytest.mark.parametrize("f", [indexes, doubles, doubles_in_a_list, shifts])
def test_state_is_saved_only_where_integers_may_grow(f):
    jitted = s2sad.jit(f)
    program = jitted._specialiser.lower(jitted._call_like((np.ones(8), 2, 2), {}), "numpy")
    assert (overflow.safe_inputs(program.entry) is None) == (f is not indexes)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, n: x * int(x * 1e30) / 10**n,
        lambda x, n: np.sum(np.array([x, x]) / 7**n),
        lambda x, n: x * (3**n % 1000) + x * (3**n // 3 ** (n - 2)),
        lambda x, n: x * math.log(10**n) + x * math.sqrt(10**n) + x * float(-(10**n)) / 1e30,
        lambda x, n: x * ((1 << 3 * n) >> 3 * n - 2) + x * ((1 << 3 * n) >> 65),
        lambda x, n: x * (max(1 << 3 * n, 5) > 1e26) + x * abs(-(1 << 3 * n)) / 1e27,
        lambda x, n: x * math.prod(range(1, n)) / 1e30 + x * round(x * 1e20) / 1e20,
        lambda x, n: x * math.floor(x * 1e25) / 1e25 + x * (~(1 << 3 * n) & 7),
        lambda x, n: np.float32(x) * 10**n / 1e30 + x ** (1 / 10**n),
        lambda x, n: x * (10**400 / 10 ** (370 + n)),
    ],
)
def test_numpy_source_computes_with_pythons_integers(f):
    value = s2sad.value_and_grad(f, backend="numpy")(1.5, 30)[0]
    assert value == pytest.approx(f(1.5, 30), rel=1e-7, abs=0)
