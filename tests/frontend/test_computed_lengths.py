"""`2 ** n` is an integer or a float by the sign of `n`, and must still serve as a length."""

import numpy as np
import pytest

import s2sad
from tests.support.case import Case
from tests.support.checks import assert_case_is_right

X = np.linspace(0.1, 1.6, 16)
USES = {
    "reshape": lambda x, n: np.reshape(x, (2**n, 2 ** (4 - n)))[1],
    "method": lambda x, n: x.reshape(2**n, -1)[1],
    "list": lambda x, n: x.reshape([2**n // 2, -1])[0],
    "zeros": lambda x, n: np.zeros((2**n, 2**n + 1)) + x[0],
    "full": lambda x, n: np.full((3**n, 2), x[1]),
    "broadcast": lambda x, n: np.broadcast_to(x, (2**n, 16)),
    "slice": lambda x, n: x[2**n : 2 ** (n + 1)],
    "index": lambda x, n: x[2**n - 1],
    "range": lambda x, n: sum(x[k] for k in range(2**n + 1)),
    "scaled": lambda x, n: x[: 2**n + 1] * 2 ** (1 - n),
    "weights": lambda x, n: x[:2] * [2**n, 1],
    "step": lambda x, n: x[:: 2**n],
    "slices": lambda x, n: x.reshape(2, 8)[:, : 2**n],
    "tile": lambda x, n: np.tile(x, (2**n, 1)),
    "repeat": lambda x, n: np.repeat(x, 2**n),
    "pad": lambda x, n: np.pad(x, (2**n, 0)),
    "pads": lambda x, n: np.pad(x, ((2**n, 1),)),
    "roll": lambda x, n: np.roll(x, (2**n,), (0,))[:3],
    "resize": lambda x, n: np.resize(x, (2**n, 3)),
    "eye": lambda x, n: np.eye(2**n) * x[0],
    "linspace": lambda x, n: np.linspace(x[0], x[1], 2**n + 1),
    "split": lambda x, n: np.split(x, [2**n])[1],
    "indexes": lambda x, n: x[[2**n, 0]],
    "array": lambda x, n: np.array([2**n, 1]) * x[0],
    "shift": lambda x, n: x.reshape(1 << n, -1)[1],
    "pow": lambda x, n: x.reshape((pow(2, n), -1))[1],
    "sum": lambda x, n: np.ones((sum(2**k for k in range(n)), 2)) * x[0],
    "least": lambda x, n: np.ones((min(2**n, 3), 2)) * x[0],
}


@pytest.mark.parametrize("name", USES)
def test_a_power_of_a_counter_is_a_length(name):
    use = USES[name]

    def f(x, stages):
        total = 0.0
        for stage in range(stages):
            total += np.sum(np.sin(use(x, stages - stage)))
        return total

    assert_case_is_right(Case(f, (X, 3)), "numba" if name == "reshape" else "numpy")


def test_a_negative_power_is_no_length():
    def f(x, n):
        return np.sum(x.reshape((2**n, -1))[0])

    with pytest.raises(TypeError, match="'float' object cannot be interpreted as an integer"):
        s2sad.grad(f, backend="numpy")(X, -1)


def test_a_negative_power_is_no_bound_of_a_slice():
    def f(x, n):
        return np.sum(x[: 2**n + 1])

    with pytest.raises(TypeError, match="slice indices must be integers"):
        s2sad.grad(f, backend="numpy")(X, -1)
