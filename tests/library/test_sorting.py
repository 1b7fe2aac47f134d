"""Equal entries, and those beside a pivot, come in the order that NumPy gives them."""

import numpy as np
import pytest

import s2sad

rng = np.random.default_rng(0)
TIED = rng.integers(1, 4, (3, 100)).astype(float)
TIED[1, ::7] = np.nan


def orders(a):
    return (
        np.argsort(-a),
        a[0, :40].argsort(),
        np.argsort(a[0, :40] + np.arange(40) / 100),
        np.argsort(a.T, 0, "heapsort"),
        np.argsort(a, None, stable=True),
        np.argpartition(a, [5, -5]),
        np.partition(a.T * (np.arange(100) % 17)[:, None], 30, axis=0),
        np.unique(a[0], return_index=True)[1],
    )


def test_orders_are_numpys(backend):
    for got, want in zip(s2sad.jit(orders, backend=backend)(TIED), orders(TIED), strict=True):
        np.testing.assert_array_equal(got, want)


def test_slope_follows_the_entry_that_numpy_chose():
    weights, x = rng.normal(size=100), TIED[0].astype(np.float32)
    slope = s2sad.grad(lambda x: x[np.argsort(x)] @ weights, backend="numpy")(x)
    np.testing.assert_allclose(slope[np.argsort(x)], weights, rtol=1e-6)


def test_slope_of_a_partition_goes_where_its_values_came_from():
    weights, x = rng.normal(size=100), rng.normal(size=100)
    slope = s2sad.grad(lambda x: np.partition(x, 30) @ weights, backend="numpy")(x)
    places = [np.flatnonzero(x == value)[0] for value in np.partition(x, 30)]
    np.testing.assert_array_equal(slope[places], weights)


def test_loop_that_asks_numpy_stays_on_the_callers_thread():
    def nearest(x, kind):
        total = 0.0
        for i in range(len(x)):
            total += np.sin(x[np.argsort(np.abs(x - x[i]), kind=kind)[1]])
        return total

    def shares_the_outer_loop(kind):
        source = s2sad.jit(nearest).source(TIED[0], kind, backend="numba")
        return "_argsort(" not in source[source.index("def kernel") :]

    assert shares_the_outer_loop("stable") and not shares_the_outer_loop("quicksort")


@pytest.mark.parametrize("order", [lambda x: np.argsort(x), lambda x: np.argpartition(x, 1)])
def test_gpu_refuses_only_ties(order, quick_turns):
    slope = s2sad.grad(lambda x: x[order(x)[1]], backend="cuda")
    np.testing.assert_array_equal(slope(np.array([3.0, 1.0, 2.0])), [0, 0, 1])
    with pytest.raises(s2sad.UnsupportedError, match="equal entries"):
        slope(np.array([2.0, 1.0, 2.0]))
