"""Derivatives that the user's own kernels call."""

import traceback

import numpy as np
import pytest
from numba import cuda
from numpy.testing import assert_allclose

import s2sad

X, TABLE = np.array([0.3, 0.9, 1.4]), np.array([[0.0, 0.0], [1.0, 0.0]])


def settled(x, gain, table, steps):
    for _ in range(steps):
        x = np.sin(gain * x) * table[1, 0]
    return x


def launched(function, steps):
    @cuda.jit
    def slopes(x, table, steps, out):
        i = cuda.grid(1)
        out[i, 0], out[i, 1] = function(x[i], 1.0, table, steps[i])

    out = np.zeros((3, 2))
    slopes[1, 3](X, TABLE, np.array(steps), out)
    return out


def expected(steps):
    plain = s2sad.grad(settled, (0, 1), backend="numpy")
    return [plain(x, 1.0, TABLE, n) for x, n in zip(X, steps, strict=True)]


@pytest.mark.parametrize("transform", [s2sad.grad, s2sad.jacobian])
def test_a_loop_may_be_of_any_length(transform):
    options = {"mode": "forward"} if transform is s2sad.jacobian else {}
    function = transform(settled, (0, 1), **options).compile(1.0, 1.0, TABLE, 3, backend="cuda")
    assert_allclose(launched(function, [0, 5, 3000]), expected([0, 5, 3000]))
    assert function.explain(0.3, 1.0, TABLE, 5) is None


def test_a_hook_needs_a_tape_and_a_full_one_is_explained():
    def doubled(x, gain, table, steps):
        x, gain = (s2sad.on_gradient(value, lambda g: 2 * g) for value in (x, gain))
        return settled(x, gain, table, steps)

    function = s2sad.grad(doubled, (0, 1)).compile(1.0, 1.0, TABLE, 3, backend="cuda")
    want = 2 * np.array(expected([0, 5, 7])) * [[1], [1], [np.nan]]
    assert_allclose(launched(function, [0, 5, 3000]), want)
    with pytest.raises(MemoryError, match="room"):
        function.explain(0.3, 1.0, TABLE, 3000)


def test_an_error_is_explained_with_its_line():
    def looked_up(x, table, row=2):
        return x * table[row, 0]

    function = s2sad.grad(looked_up).compile(1.0, TABLE, 1, backend="cuda")
    with pytest.raises(IndexError, match="index 2 is out of bounds") as caught:
        function.explain(1.0, TABLE)
    shown = "".join(traceback.format_exception(caught.value))
    assert "return x * table[row, 0]" in shown
