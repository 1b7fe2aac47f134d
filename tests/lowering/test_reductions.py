"""Loops that look like reductions, with every loop that threads could share shared."""

import numpy as np
import pytest

import s2sad
from tests.generated.interpreted import interpret_kernels

Z = np.random.default_rng(3).uniform(0.5, 2.0, (9, 4)) * np.arange(9.0, 0.0, -1.0)[:, None]


def last_maximum(w, z):
    peak = 0.0
    for i in range(len(z)):
        peak = np.max(np.log(z[i]))
    return w * peak


def last_minimum_of_a_nest(w, z):
    low = 0.0
    for i in range(len(z)):
        for j in range(1, z.shape[1]):
            low = np.min(-z[i, :j])
    return w * low


def previous_maximum_is_read(w, z):
    peak, out = 0.0, np.zeros(len(z))
    for i in range(len(z)):
        out[i] = peak
        peak = np.max(z[i])
    return w * np.sum(out * np.arange(len(z)))


def maximum_with_what_is_carried(w, z):
    peak = 0.0
    for i in range(len(z)):
        peak = np.max(z[i] - 0.5 * peak)
    return w * peak


def last_sum(w, z):
    total = 0.0
    for i in range(len(z)):
        total = np.sum(w * z[i])
    return total


def last_that_passes(w, z):
    peak = 0.0
    for i in range(len(z)):
        if z[i, 0] > 3.0:
            peak = np.max(w * z[i])
    return peak


def sum_that_is_reset(w, z):
    total = 0.0
    for i in range(len(z)):
        total = 0.0 if i == 4 else total + np.sum(w * z[i])
    return total


def sum_beside_a_last_maximum(w, z):
    total, peak = 0.0, 0.0
    for i in range(len(z)):
        peak = np.max(z[i])
        total += w * peak
    return total * peak


def sum_that_alternates(w, z):
    total = 0.0
    for i in range(len(z)):
        total = np.sum(w * z[i]) - total
    return total


def sums_that_swap(w, z):
    even, odd = 0.0, 0.0
    for i in range(len(z)):
        even, odd = odd + np.sum(w * z[i]), even
    return even - 2.0 * odd


def extremes_of_a_whole_table(w, z):
    return w * (np.max(np.log(z[:, 1:])) + np.min(np.exp(z[:, 1:])))


LINEAR_IN_W = [
    last_maximum,
    last_minimum_of_a_nest,
    previous_maximum_is_read,
    maximum_with_what_is_carried,
    last_sum,
    last_that_passes,
    sum_that_is_reset,
    sum_beside_a_last_maximum,
    sum_that_alternates,
    sums_that_swap,
    extremes_of_a_whole_table,
]


@pytest.fixture(autouse=True)
def every_loop_is_shared(monkeypatch):
    interpret_kernels(monkeypatch.setattr)


@pytest.mark.parametrize("f", LINEAR_IN_W)
def test_threads_join_only_what_the_loop_gathers(f):
    got = s2sad.value_and_grad(f, backend="numba")(2.0, Z)
    np.testing.assert_allclose(got, (f(2.0, Z), f(1.0, Z)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("row", [0, 4, 8])
@pytest.mark.parametrize("f", [last_maximum, extremes_of_a_whole_table])
def test_a_nan_counts_in_the_iterations_that_count(f, row):
    z = Z.copy()
    z[row, 2] = np.nan
    np.testing.assert_allclose(s2sad.jit(f, backend="numba")(2.0, z), f(2.0, z))


EXTREMES = {
    "max": np.max,
    "min": np.min,
    "columns": lambda a: np.sum(a.max(axis=0)),
    "initial": lambda a: np.min(a, initial=0.0),
    "range": np.ptp,
    "norm": lambda a: np.linalg.norm(a.ravel(), np.inf),
    "reduce": lambda a: np.sum(np.maximum.reduce(a, axis=0)),
    "accumulate": lambda a: np.maximum.accumulate(a.ravel())[-1],
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", EXTREMES)
def test_a_nan_that_an_extreme_hands_on_shows_in_the_derivative(name):
    backend = "numba" if name in ("max", "columns") else "numpy"
    extreme, data = EXTREMES[name], np.array([[1.0, np.nan]])

    def f(x):
        return extreme(np.concatenate([x, data]))

    assert np.isnan(s2sad.grad(f, backend=backend)(Z[:2, :2])).any()
    assert np.isnan(s2sad.jvp(f, (Z[:2, :2],), (Z[:2, :2],), backend=backend)[1])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_nan_stays_in_its_own_row(mode, backend):
    z = np.array([[np.inf, 1.0], [np.nan, 2.0], [3.0, 3.0]])
    found = s2sad.jacobian(lambda a: a.max(axis=1), mode=mode, backend=backend)(z)
    want = np.zeros((3, 3, 2))
    want[0, 0, 0], want[1, 1], want[2, 2] = 1.0, np.nan, 0.5
    np.testing.assert_array_equal(found, want)


@pytest.mark.parametrize("f", [last_maximum, sum_beside_a_last_maximum])
def test_kernels_join_only_what_the_loop_gathers(f, quick_turns):
    got = s2sad.value_and_grad(f, backend="cuda")(2.0, Z)
    np.testing.assert_allclose(got, (f(2.0, Z), f(1.0, Z)))


@pytest.mark.parametrize("backend", ["numba", "cuda"])
def test_one_entry_spreads_down_a_column(backend):
    def columns(s):
        return s * np.indices((3, 1))

    np.testing.assert_array_equal(s2sad.jit(columns, backend=backend)(0.5), columns(0.5))


def test_cotangents_without_axes_are_added():
    def twice(s):
        return np.atleast_1d(s), np.atleast_2d(s)

    result, pullback = s2sad.vjp(twice, 0.3, backend="numba")
    assert pullback(result) == (0.6,)
