"""What runs rarely, or never, takes no memory for the times that it does not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from tests.generated.interpreted import interpret_kernels
from tests.support.checks import assert_gradient_is_right

X = np.array([0.3, -0.7, 1.1, 0.5, 0.9])


def rarely_replaced(u, steps, period):
    s = 0.0
    for t in range(steps):
        s = 0.5 * s + u[0]
        if t % period == 0:
            u = np.sin(u * s)
    return s + np.sum(u)


def replaced_in_an_inner_loop(u, steps, period):
    s = 0.0
    for t in range(steps):
        for k in range(t % 3):
            if t % period == 1:
                u = np.cos(u) * s
            elif t % period == 2:
                u = u * u if k else u
            s = 0.5 * s + u[k] * u[-1]
    return s + np.sum(u)


def rarely_swapped(u, steps, period):
    s, v, t = 0.0, np.cos(u), 0
    while t < steps:
        if t % period == 0:
            u, v = v, np.sin(u * s + v)
        if t % period == 2:
            v = u
        s, t = 0.5 * s + u[1] * v[0], t + 1
    return s * np.sum(u * v)


def rarely_looked_at(u, steps, period):
    s = 0.0
    for t in range(steps):
        u = 0.999 * u + 0.001
        if t % period == 0:
            s += np.sum(np.sin(u + 1.0))
    return s


def chosen_from_two(u, steps, period):
    s, v = 0.0, np.cos(u)
    for t in range(steps):
        s = np.sum(np.tanh(s + 0.01 * (u if t % period else v))) / len(u) + 0.1
    return s


def rarely_rescaled(u, steps, period):
    s = u[0]
    for t in range(steps):
        s += u[1]
        if t % period == 0:
            s = np.sin(s) * np.tanh(s) + np.cos(s * u[2])
    return s


RARE = [
    rarely_rescaled,
    rarely_replaced,
    replaced_in_an_inner_loop,
    rarely_swapped,
    rarely_looked_at,
]


@pytest.mark.parametrize("f", [*RARE, chosen_from_two])
def test_rare_branches_are_right(f, backend, monkeypatch):
    interpret_kernels(monkeypatch.setattr)
    df = s2sad.grad(f, backend=backend)
    for steps in (0, 11):
        assert_gradient_is_right(df, f, (X, steps, 4))


@pytest.mark.parametrize("f", [rarely_replaced, rarely_looked_at])
def test_rare_branches_to_second_order(f):
    want = s2sad.hessian(f, backend="numpy")(X, 7, 4).sum(0)
    assert_allclose(s2sad.grad(s2sad.grad(f), backend="numpy")(X, 7, 4), want, 1e-9)


@pytest.mark.parametrize(
    "f, size, steps", [(rarely_replaced, 10**6, 2000), (rarely_looked_at, 10**4, 2000)]
)
def test_a_rare_branch_saves_only_when_it_runs(f, size, steps, backend, monkeypatch):
    monkeypatch.setenv("S2SAD_MEMORY_LIMIT", "1e8")
    u = np.ones(size)
    want = s2sad.jvp(f, (u, steps, steps // 2), (u, None, None), backend="numpy")[1]
    assert_allclose(s2sad.grad(f, backend=backend)(u, steps, steps // 2).sum(), want)


def test_a_rare_branch_on_numbers_saves_only_when_it_runs(monkeypatch):
    monkeypatch.setenv("S2SAD_MEMORY_LIMIT", "1e5")
    want = s2sad.jvp(rarely_rescaled, (X, 10**5, 10**4), (X, None, None), backend="numpy")[1]
    assert_allclose(s2sad.grad(rarely_rescaled, backend="numba")(X, 10**5, 10**4) @ X, want)


def huge_in_a_loop(x, trips, flag, n):
    total, column = np.sum(x * x), x[:, None]
    for _ in range(trips):
        total += np.sum(np.sin(column * column.T))
    while total < 0:
        total += np.sum(np.cos(column - x))
    for t in range(len(x) // 1000 + 2):
        if t == flag:
            scratch = np.full((n, n), x[0])
            scratch[0, 0] = t
            total += np.sum(scratch * scratch)
    return total


def test_what_never_runs_allocates_nothing(backend):
    x, df = np.linspace(0, 1, 10**6), s2sad.grad(huge_in_a_loop, backend=backend)
    assert_allclose(df(x, 0, -1, 10**8), 2 * x)
    with pytest.raises(MemoryError):
        df(x, 0, 1, 10**8)
    assert_gradient_is_right(df, huge_in_a_loop, (X, 2, 1, 3))
