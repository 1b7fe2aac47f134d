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
def test_a_nan_counts_in_the_trips_that_count(f, row):
    z = Z.copy()
    z[row, 2] = np.nan
    np.testing.assert_allclose(s2sad.jit(f, backend="numba")(2.0, z), f(2.0, z))
