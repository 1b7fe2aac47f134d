"""A large function is compiled in parts, each of which may fail and must then return something."""

import numpy as np
import pytest

import s2sad
from s2sad.lowering import splitting


def one_matrix_in_two_routines(x, k):
    a = x * x[k, 0]
    first = np.cumsum(a, axis=1)[k, 0] * x[k + 1, k]
    return first * np.argmax(a, axis=1)[k]


def test_a_part_that_can_fail_may_return_a_matrix(monkeypatch):
    monkeypatch.setattr(splitting, "_MOST_BRANCHES", 2)
    monkeypatch.setattr(splitting, "_BRANCHES_IN_A_PART", 3)
    f, x = one_matrix_in_two_routines, np.arange(1.0, 7.0).reshape(2, 3)
    compiled = s2sad.jit(f, backend="numba")
    assert compiled(x, 0) == f(x, 0)
    with pytest.raises(IndexError):
        compiled(x, 2)
