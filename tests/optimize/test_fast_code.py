"""Programs that the passes for compiled code rearrange, at sizes that reach their edges.

The source runs as plain Python, with every loop that can be shared dealt out to three threads.
"""

import math

import numpy as np
import pytest
from numba import prange

import s2sad
from tests.generated.compare import compare_first_order
from tests.generated.interpreted import interpret_kernels
from tests.support.modules import imported

rng = np.random.default_rng(5)


def draw(*shape):
    return rng.uniform(0.2, 1.0, shape)


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    interpret_kernels(monkeypatch.setattr)


def soft_alignment(x, y):
    table = np.zeros((len(x) + 1, len(y) + 1))
    for i in range(1, len(x) + 1):
        for j in range(1, len(y) + 1):
            ways = (
                np.exp(-table[i - 1, j]) + np.exp(-table[i, j - 1]) + np.exp(-table[i - 1, j - 1])
            )
            table[i, j] = (x[i - 1] - y[j - 1]) ** 2 - np.log(ways / 3)
    return np.sum(np.sin(table))


def sweep_with_corners(u, source):
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 2):
            u[i, j] = np.tanh(u[i - 1, j + 2] * u[i, j - 1] + u[i + 1, j - 1]) + source[j]
    return u


def sweep_that_wraps(u, source):
    for i in range(u.shape[0]):
        for j in range(u.shape[1]):
            u[i, j] = np.tanh(u[i - 1, j] * u[i, j - 1]) + source[j]
    return u


def sweep_that_transposes(u, source):
    for i in range(1, u.shape[0]):
        for j in range(1, u.shape[0]):
            u[i, j] = np.tanh(u[j, i] * u[i, j - 1]) + source[j]
    return u


def diffusion(u, rate):
    for _ in range(5):
        change = (
            u[2:, 1:-1] + u[:-2, 1:-1] + rate[0] * u[1:-1, 2:] - u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        u[1:-1, 1:-1] += 0.1 * np.tanh(change)
    return np.sum(u**2)


def one_sided(u, weights):
    return np.sin(u[4:] - 3 * u[3:-1] + u[1:-3]) * weights


def likelihood(returns, weights):
    variance, total = weights[0], 0.0
    for t in range(len(returns)):
        total += np.log(variance) + np.sin(returns[t]) / variance
        variance = weights[1] * variance + returns[t] ** 2
    return total + variance


def recurrence_through_exp(x, weights):
    level = weights[0]
    for t in range(1, len(x)):
        level = np.exp(-level * x[t]) + np.log(x[t - 1] + 2)
        x[t] = level * weights[1]
    return x


def cholesky(a, shift):
    n = len(a)
    lower = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            rest = a[i, j] + (shift[0] + n) * (i == j)
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = math.sqrt(rest) if i == j else rest / lower[j, j]
    return np.sum(np.sin(lower))


def overwritten_after_use(x, y):
    u = x * y
    total = 0.0
    for i in range(len(u)):
        total += np.sum(u * u[i])
        u[i] = np.sin(total)
    return total + np.sum(u**2)


def two_sums(x, k):
    energy = k[0] ** 2
    for i in range(len(x) - 1):
        energy += k[0] * (x[i + 1] - x[i]) ** 2
    for i in range(len(x)):
        for j in range(i):
            if x[i] > x[j]:
                energy += k[1] * np.exp(x[j] - x[i])
    return energy / len(x) + np.sin(k[1])


def sum_then_root(x, k):
    total = 1.0
    for i in range(len(x)):
        total += np.exp(k[0] * x[i])
    return math.sqrt(total)


def sum_of_what_changes_later(x, k):
    total = 0.0
    for i in range(len(x)):
        total += np.sin(k[0] * x[i])
    x *= x
    return total + np.sum(x)


def newton_for_each(a, k):
    roots = np.empty_like(a)
    for i in prange(len(a)):
        x = a[i]
        while abs(x * x - a[i] * k[0]) > 1e-13:
            x = 0.5 * (x + a[i] * k[0] / x)
        roots[i] = x
    return roots


def prange_with_a_race(x, k):
    for i in prange(1, len(x)):
        x[i] = np.sin(x[i - 1] * k[0]) + x[i]
    return x


def histogram(x, weights):
    bins = np.zeros(3)
    for i in prange(len(x)):
        bins[i * i % 3] += np.exp(x[i] * weights[i % 2])
    return bins


def rows_of_cameras(cameras, points):
    total = 0.0
    for i in range(len(cameras)):
        camera = cameras[i]
        seen = np.cross(camera[0:3], points[i] - camera[3:6])
        total += np.sum((seen * camera[6]) ** 2)
    return total


def slices_that_may_be_short(cameras, points):
    total = 0.0
    for i in range(len(cameras)):
        total += np.sum(np.sin(cameras[i][0:3])) * points[i, 0] + cameras[i][1]
    return total


def softmax(x, w):
    z = w * np.tanh(x) + np.exp(w) - x**2
    return np.exp(z - np.max(z)) / np.sum(np.exp(z))


def layers(a, b):
    total = np.zeros((len(a), len(a)))
    for _ in range(5):
        total += np.tanh(total @ a) @ b + a @ b
    return total.T @ total


def additions_in_two_shapes(x, w):
    w -= w[::-1]
    x += w
    return x + np.sum(w)


def around_a_short_axis(x, w):
    cube = np.ones((len(x), 1, len(w))) * x[:, None, None].copy()
    return np.sin(cube * x.reshape(len(x), 1, 1).copy()) * w[0]


def powers(x, p):
    return np.sum(x**2.5 + (x + 1) ** p + x**-3)


CASES = [
    *((soft_alignment, draw(n), draw(m)) for n, m in ((35, 4), (3, 40), (0, 3), (3, 0))),
    (sweep_with_corners, draw(36, 7), draw(7)),
    (sweep_that_wraps, draw(5, 4), draw(4)),
    (sweep_that_transposes, draw(5, 5), draw(5)),
    *((diffusion, draw(*shape), draw(1)) for shape in ((5, 6), (3, 3), (2, 5), (1, 1))),
    *((one_sided, draw(n), draw(m)) for n, m in ((9, 5), (9, 1), (5, 3))),
    *((likelihood, draw(n), draw(2)) for n in (1, 128, 300)),
    (recurrence_through_exp, draw(140), draw(2)),
    (cholesky, draw(5, 5), draw(1)),
    (overwritten_after_use, draw(4), draw(4)),
    *((f, draw(9), draw(2)) for f in (two_sums, sum_then_root, sum_of_what_changes_later)),
    *((f, draw(30), draw(2)) for f in (newton_for_each, prange_with_a_race, histogram)),
    *((rows_of_cameras, draw(4, n), draw(4, m)) for n, m in ((7, 3), (9, 1))),
    *((slices_that_may_be_short, draw(4, n), draw(4, 1)) for n in (2, 5)),
    *((softmax, draw(*n), draw(*m)) for n, m in (((7,), (7,)), ((7,), (1,)), ((1,), (7,)))),
    *((softmax, draw(*n), draw(*m)) for n, m in (((4, 3), (4, 3)), ((4, 1), (1, 3)))),
    (layers, 0.3 * draw(3, 2), 0.3 * draw(2, 3)),
    (additions_in_two_shapes, draw(4), draw(4)),
    (around_a_short_axis, draw(4), draw(3)),
    (powers, draw(4), draw(4)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
@pytest.mark.one_in(2)
def test_agrees_with_python(case):
    compare_first_order(case[0], case[1:], (0, 1), "numba")


def test_a_short_row_is_still_an_error():
    with pytest.raises(IndexError):
        s2sad.grad(rows_of_cameras, backend="numba")(draw(4, 6), draw(4, 3))


def test_a_sum_that_decides_a_branch_keeps_its_order():
    def clock(steps, x):
        t = 0.0
        for i in prange(len(steps)):
            t += steps[i]
        return x * 2.0 if t >= 3.0 else x

    steps = np.full(30, 0.1)
    steps[-1] = 3.0 - sum(steps[:-1].tolist())
    for shift in (-4e-16, 0.0, 4e-16):
        nudged = steps + np.eye(30)[-1] * shift
        assert s2sad.grad(clock, 1, backend="numba")(nudged, 1.0) == clock(nudged, 1.0)


def test_a_slice_added_to_itself_in_every_lane():
    def doubled(x):
        x[1:-1] += x[1:-1]
        return np.sum(x)

    row = s2sad.jacobian(doubled, mode="reverse", backend="numba")(draw(5))
    np.testing.assert_array_equal(row, [1, 2, 2, 2, 1])


def test_the_slope_of_a_power_where_the_power_overflows():
    x = np.array([0.0, 1e-200, 1e130, 2.0])
    with np.errstate(all="ignore"):
        slope = s2sad.grad(lambda x: x**2.5, backend="numba")(x)
    np.testing.assert_allclose(slope, 2.5 * x**1.5)


def test_saved_values_are_listed_by_line():
    report = s2sad.grad(newton_for_each).saved(draw(3), draw(1))
    line = newton_for_each.__code__.co_firstlineno + 4
    assert f"test_fast_code.py:{line}: while abs" in report and "x: float64" in report
    assert "saves anything" in s2sad.grad(two_sums).saved(draw(3), draw(2))


def test_a_function_that_is_cut_into_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("s2sad.lowering.splitting._MOST_BRANCHES", 12)
    monkeypatch.setattr("s2sad.lowering.splitting._BRANCHES_IN_A_PART", 5)
    lines = ["import numpy as np", "def f(x, y):", "    a, b = x[0], y[0]"]
    for k in range(14):
        lines += [
            f"    if np.cos(a + {k}) > 0:",
            f"        a, b = b + 0.01 * np.sin(a * x[{k % 3}]), a",
        ]
    with imported("\n".join([*lines, "    return a * b", ""]), tmp_path / "large.py") as module:
        compare_first_order(module.f, (draw(3), draw(1)), (0, 1), "numba")


def test_a_part_that_only_starts_threads(monkeypatch):
    monkeypatch.setattr("s2sad.lowering.splitting._MOST_BRANCHES", 1)
    monkeypatch.setattr("s2sad.lowering.splitting._BRANCHES_IN_A_PART", 1)
    compare_first_order(softmax, (draw(7), draw(7)), (0, 1), "numba")


def test_threads_share_both_sweeps_of_a_prange_with_a_while():
    source = s2sad.value_and_grad(newton_for_each).source(draw(3), draw(1), backend="numba")
    kernel = source[source.index("def kernel") :]
    assert "while " in source and "\n        while " not in kernel and "new_tape" not in kernel
