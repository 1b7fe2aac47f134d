"""Sorts, running sums and masks take many threads, and give what NumPy does."""

import numpy as np
import pytest
from numba import config
from numpy.testing import assert_allclose, assert_array_equal

import s2sad

LONGEST = 70 if config.ENABLE_CUDASIM else 5000


def routines(a):
    return np.argsort(a, kind="stable"), np.cumsum(a > 0, axis=1), a[a > 0], np.cumsum(a[:, 1:], 1)


def test_they_are_numpys():
    compiled, rng = s2sad.jit(routines, backend="cuda"), np.random.default_rng(0)
    for shape in (2, 0), (1, 1), (2, 33), (1, LONGEST):
        a = rng.integers(-5, 9, shape) / 3
        a[:, :1] = np.nan
        for got, wanted in zip(compiled(a), routines(a), strict=True):
            assert got.dtype == wanted.dtype
            assert_allclose(got, wanted, 1e-12, 1e-12)
    assert "def in_order" not in compiled.source(backend="cuda")


@pytest.mark.filterwarnings("error::s2sad.errors.FallbackWarning")
def test_one_thread_can_run_them():
    def f(row):
        return np.argsort(np.cumsum(row), kind="stable")

    rows = np.random.default_rng(1).normal(size=(3, 37))
    assert_array_equal(s2sad.vmap(f, backend="cuda")(rows), list(map(f, rows)))
