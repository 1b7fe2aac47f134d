"""Really compiled code: its threads, its pool of buffers and its products."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import s2sad

rng = np.random.default_rng(6)
X, WEIGHTS, INDEX = rng.uniform(size=200_000), rng.uniform(size=50), rng.integers(50, size=200_000)


def gathered(weights, x, index):
    total = 0.0
    for i in numba.prange(len(x)):
        total += np.sin(weights[index[i]] * x[i])
    return total


slope = s2sad.grad(gathered, (0, 1), backend="numba")


def is_right(x=X):
    by_weights, by_x = slope(WEIGHTS, x, INDEX)
    inner = np.cos(WEIGHTS[INDEX] * x)
    return np.allclose(by_weights, np.bincount(INDEX, inner * x)) and np.allclose(
        by_x, inner * WEIGHTS[INDEX]
    )


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
    monkeypatch.setattr(numba, "get_num_threads", lambda: numba.config.NUMBA_NUM_THREADS)


def test_the_thread_count_is_respected_and_results_repeat(monkeypatch):
    assert is_right()
    first, second = (slope(WEIGHTS, X, INDEX)[0] for _ in range(2))
    assert np.array_equal(first, second)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    assert is_right()
    assert not np.array_equal(slope(WEIGHTS, X, INDEX)[0], first)  # sums round otherwise


@pytest.mark.parametrize("place", [10, 60_000, 199_999])
def test_a_failure_in_any_thread_is_raised(place):
    index = INDEX.copy()
    index[place] = 77
    with pytest.raises(IndexError, match="index 77"):
        slope(WEIGHTS, X, index)


def test_callers_threads():
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, [X * k for k in range(8)]))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_after_a_fork():
    assert is_right()
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not is_right()))
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_buffer_is_not_reused_while_a_view_of_it_lives():
    views = [slope(WEIGHTS, X * k, INDEX)[1][5:] for k in range(70)]
    for k, view in enumerate(views):
        assert np.allclose(view[:9], (np.cos(WEIGHTS[INDEX] * X * k) * WEIGHTS[INDEX])[5:14])


def test_products_let_zero_win_through_blas():
    def masked(w, x, keep):
        total = np.zeros((len(x), w.shape[1]))
        total += x @ w
        return np.sum(np.where(keep, total + x[:, ::-1] @ w, 0.0))

    w, x, keep = rng.normal(size=(12, 10)), rng.normal(size=(20, 12)), np.arange(20)[:, None] != 3
    df = s2sad.grad(masked, backend="numba")
    want = np.outer((x + x[:, ::-1])[keep[:, 0]].sum(axis=0), np.ones(10))
    np.testing.assert_allclose(df(w, x, keep), want)
    x[3, 4] = np.inf
    np.testing.assert_allclose(df(w, x, keep), want)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_products_at_the_edges_of_their_blocks(dtype):
    def products(a, b, c):
        c += a @ b
        return a @ b, (b.T @ a.T).T

    compiled = s2sad.jit(products, backend="numba")
    for shape in [(1, 600, 1), (7, 257, 12), (9, 256, 13), (4, 30, 24), (33, 5, 25), (50, 3, 7)]:
        a, b = (rng.normal(size=shape[k : k + 2]).astype(dtype) for k in (0, 1))
        c = np.ones((shape[0], shape[2]), dtype)
        for got in (*compiled(a, b, c), c - 1):
            np.testing.assert_allclose(got, a @ b, atol=2000 * np.finfo(dtype).eps)
