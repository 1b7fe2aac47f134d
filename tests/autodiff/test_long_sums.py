"""Sums in a derivative keep their digits, however many narrow terms they have.

Every term is the same, which is the worst case: added up in float32, 300,000 of them are wrong
in the third digit. The oracle is the same program in float64.
"""

import numpy as np
import pytest
from numba import cuda, prange
from numpy.testing import assert_allclose

import s2sad
import s2sad.cuda
from tests.generated.interpreted import interpret_kernels

TERM = np.float32(0.1)
W = np.array([[0.5, 0.25], [0.75, 1.0]], np.float32)


def bias(w, rows):
    return np.sum((rows + w[0]) * TERM)


def bias_with_an_axis_of_one(w, rows):
    return np.sum((rows + w[: len(w) - 1]) * TERM)


def lookups(w, rows):
    return np.sum(w[rows[:, 0].astype(np.int64)] * TERM)


def few_rows_of_a_large_table(w, rows):
    table = np.zeros((3 * len(rows), 2), w.dtype)
    table[:2] = w
    return np.sum(table[rows[:, 0].astype(np.int64)] * TERM)


def matrix(w, rows):
    return np.sum((rows @ w) * TERM)


def vector(w, rows):
    return np.sum((rows @ w[0]) * TERM)


def running(w, rows):
    return np.sum(np.cumsum(np.concatenate([w[0], rows[:, 0]])) * TERM)


def filtered(w, rows):
    return np.sum(np.convolve(rows[:, 0], w[0], "valid") * TERM)


def number_in_a_loop(w, rows):
    a, total = w[0, 0], 0.0
    for i in prange(len(rows)):
        total += a * rows[i, 0] * TERM
    return total


def entries_in_a_loop(w, rows):
    total = 0.0
    for i in prange(len(rows)):
        if rows[i, 0] > 0:
            total += w[0, i % 2] * TERM + w[1, 1] * TERM
    return total


def array_in_a_loop(w, rows):
    total = 0.0
    for i in range(len(rows)):
        total += np.sum(w * rows[i] * TERM)
    return total


def products_in_a_loop(w, rows):
    total = 0.0
    for i in range(len(rows) - 1):
        total += np.sum(rows[i : i + 2] @ w * TERM) + np.sum(w @ rows[i] * TERM)
    return total


def recurrent(w, rows):
    state, total = np.zeros((1, 2), w.dtype), 0.0
    for i in range(len(rows)):
        state = np.tanh(rows[i : i + 1] + state @ w.T * TERM)
        total += np.sum(state)
    return total


def entry_of_the_state(w, rows):
    state = np.zeros(len(rows) + 1, w.dtype)
    state[0] = w[0, 0]
    for i in range(1, len(rows) + 1):
        state[i] = state[0] * TERM
    return np.sum(state)


def rarely_changed(w, rows):
    a, v, total = w[0, 0], w[1], 0.0
    for i in range(len(rows)):
        if i == 3:
            a, v = np.sin(a), np.cos(v)
        total += a * TERM + v[0] * TERM
    return total


def from_lists(w, rows):
    numbers, vectors, total = [], [], 0.0
    for k in range(len(w)):
        numbers.append(w[k, 0] * w[k, 1])
        vectors.append(w[k] * w[k])
    for i in range(len(rows)):
        total += numbers[i % 2] * TERM + vectors[i % 2][0] * TERM
    return total


def halves(w, rows):
    if len(rows) <= 1:
        return w[0, 0] * TERM
    return halves(w, rows[: len(rows) // 2]) + halves(w, rows[len(rows) // 2 :])


WHOLE = [bias, bias_with_an_axis_of_one, lookups, few_rows_of_a_large_table]
WHOLE += [matrix, vector, running, filtered]
LOOPS = [number_in_a_loop, entries_in_a_loop, array_in_a_loop, products_in_a_loop]
LOOPS += [recurrent, entry_of_the_state, rarely_changed, from_lists, halves]


def assert_keeps_its_digits(f, count, backend, rtol):
    rows = np.ones((count, 2), np.float32)
    found = s2sad.grad(f, backend=backend)(W, rows)
    assert found.dtype == np.float32
    assert_allclose(
        found, s2sad.grad(f, backend="numpy")(W.astype(float), rows.astype(float)), rtol
    )


@pytest.mark.parametrize("f", WHOLE)
def test_sums_over_whole_arrays(f):
    assert_keeps_its_digits(f, 300_000, "numpy", 5e-5)


@pytest.mark.parametrize("f", LOOPS)
def test_sums_over_trips(f):
    assert_keeps_its_digits(f, 2000, "numpy", 5e-7)


@pytest.mark.parametrize("f", [*WHOLE, *LOOPS])
def test_lowered_sums(f, monkeypatch):
    interpret_kernels(monkeypatch.setattr)
    assert_keeps_its_digits(f, 2000, "numba", {matrix: 1e-4, recurrent: 5e-6}.get(f, 2e-6))


@pytest.mark.parametrize("f", [matrix, bias_with_an_axis_of_one])
def test_compiled_sums(f):
    assert_keeps_its_digits(f, 3_000_000, "numba", 2e-5)


@pytest.mark.parametrize("f", [bias, lookups, matrix, *LOOPS[:2]])
def test_sums_on_the_device(f, quick_turns):
    assert_keeps_its_digits(f, 400, "cuda", 1e-6)


@pytest.mark.parametrize("f", [lookups, rarely_changed, from_lists])
def test_second_derivatives(f):
    def squared(w, rows):
        return f(w, rows) ** 2

    rows = np.ones((40, 2), np.float32)
    want = s2sad.hessian(squared, backend="numpy")(W.astype(float), rows.astype(float))
    assert_allclose(s2sad.hessian(squared, backend="numpy")(W, rows), want, 1e-5)
    twice = s2sad.grad(s2sad.grad(squared), backend="numpy")(W, rows)
    assert_allclose(twice, want.sum((0, 1)), 1e-5)


@cuda.jit
def scaled_lookups(table, scale, bins, out):
    for i in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        out[i] = table[bins[i]] + scale * table[1]


def test_sums_over_the_threads_of_a_kernel(quick_turns):
    """A float32 that holds 2**24 does not change when 1 is added to it."""
    table, out = np.ones(2, np.float32), np.zeros(64, np.float32)
    shadows = np.full(2, 2.0**24, np.float32), np.full(1, 2.0**24, np.float32), out + 1
    adjoint = s2sad.cuda.adjoint(scaled_lookups, (0, 1, 3))
    adjoint[8, 8](table, np.float32(1), np.zeros(64, np.int64), out, *shadows)
    assert list(np.concatenate(shadows[:2])) == [2**24 + 64] * 3


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_pairs_keep_what_rounding_loses(quick_turns):
    def weighted(table, bins, weights):
        return np.sum(table[bins] * weights)

    weights = np.array([2.0**24, *[1.0] * 300, np.inf, 1.0], np.float32)
    bins = np.array([0] * 301 + [1, 1])
    found = s2sad.grad(weighted, backend="cuda")(W[0], bins, weights)
    assert list(found) == [2**24 + 300, np.inf]


def test_tangents_of_a_long_sum():
    rows = np.zeros((300_000, 2), np.float32)
    _, found = s2sad.jvp(lambda x: x.sum(axis=0), (rows,), (rows + TERM,), backend="numpy")
    assert_allclose(found, 30_000, 1e-6)


@pytest.mark.parametrize("extreme", [np.max, np.min])
def test_more_ties_than_a_float16_can_count(extreme):
    def level(x):
        return extreme(x + np.zeros(80_000, np.float16))

    x = np.ones(1, np.float16)
    assert_allclose(s2sad.grad(level, backend="numpy")(x), 1, 1e-2)
    assert s2sad.jvp(level, (x,), (x,), backend="numpy")[1] == 1
