"""A checkpointed loop has the derivative, and the effects, of the plain loop."""

import functools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import checkpointed
from s2sad.frontend.core.loops import Loop
from tests.support.matrices import differences

grad = functools.partial(s2sad.grad, backend="numpy")
X = np.array([0.3, -0.7, 1.1, 0.5])


def rebinding(x, n):
    for t in checkpointed(range(2, 2 * n, 2), snapshots=3):
        x = np.sin(x) + x[::-1] / t
    return np.sum(x * x)


def leaving(x, n):
    total = 0.0
    for t in checkpointed(range(n)):
        if t % 3 == 1:
            continue
        x = x + 0.2 * np.cos(x)
        total += x[0] * x[1]
        if t == 8:
            break
        if n > 12 and t == 5:
            return total * x[2]
    else:
        total *= x[3]
    return total


def swapping(x, n):
    now, after = x.copy(), x * 0.5
    for _ in checkpointed(range(n)):
        for i in range(1, len(x) - 1):
            after[i] = now[i] + 0.3 * np.sin(now[i - 1] * now[i + 1])
        now, after = after, now
    return np.sum(now * now * after)


def made_and_written(x, n):
    u, old = x.copy(), x
    for _ in checkpointed(range(n)):
        new = np.zeros(4)
        new[1:] = np.sin(u[:-1]) + 0.5 * old[1:]
        u[0] *= new[2]
        old, u = u, new
    u[1] *= old[0]
    return np.sum(u * u + old)


def history(x, n):
    rows, peaks = np.zeros((n, 4)), []
    for t in checkpointed(range(n)):
        x = np.sin(x) * 1.2
        rows[t] = x
        peaks.append(x.max())
    return np.sum(rows**2) + np.sum(np.array(peaks) ** 2)


def reading_history(x, n):
    rows = np.zeros((n + 1, 4))
    rows[0] = x
    for t in checkpointed(range(n)):
        rows[t + 1] = np.sin(rows[t]) + rows[t // 2] * 0.1
    return np.sum(rows**2)


def kick(u, depth):
    if depth:
        u[depth] += 0.3 * np.sin(u[depth - 1])
        kick(u, depth - 1)


def calling(x, n):
    u = x.copy()
    kick(u, 2)
    for _ in checkpointed(range(n)):
        kick(u, 3)
    kick(u, 1)
    return np.sum(u * u)


def nested(x, n):
    u = x.copy()
    for _ in range(2):
        for t in checkpointed(range(n)):
            for _ in checkpointed(range(t), 2):
                u[1:] += 0.1 * np.cos(u[:-1])
            u *= 0.9
    return np.sum(u * u)


def wrapped(x, n):
    total, times = 1.0, np.linspace(0, 1, n) * x[0]
    for k, (t, step) in enumerate(checkpointed(zip(times, reversed(range(n)), strict=True))):
        total = np.sin(total + t * k) + x[step % 4]
    for t in reversed(checkpointed(times)):
        total = np.cos(total * t)
    return total


def changed_afterwards(x, n):
    rates, scale, u = x * 0.5, np.ones(4), x
    for _ in checkpointed(range(n)):
        u = np.sin(u * rates * scale) + 0.5
        u = u * np.broadcast_to(scale[:1], (4,))
    rates *= u
    scale[:] = 3.0
    return np.sum(rates * scale)


def viewed(x, n):
    u = x.copy()
    inner, steps = u[1:3], np.zeros(1)
    before = np.sum(u * u)
    for _ in checkpointed(range(n)):
        steps[0] += 1
        inner += np.sin(u[:2] * steps[0]) * 0.2
        u[0] = np.cos(inner[1])
    return np.sum(u**3) * before


def shrinking(x, n):
    u = np.concatenate((x, x, x, x))
    for _ in checkpointed(range(n)):
        u = np.sin(u[1:]) + u[:-1] * 0.5
    return np.sum(u * u)


def sliding(x, n):
    whole = np.concatenate((x, x, x, x))
    u = whole
    for _ in checkpointed(range(n)):
        u[1] += np.sin(u[0])
        u = u[1:]
    return np.sum(whole**2) + u[0]


def in_a_branch(x, n):
    state = {"u": x.copy(), "best": None}
    if x[0] > 0:
        for _ in checkpointed(range(n)):
            while state["u"][0] < 1:
                state["u"] += 0.4 * np.cos(state["u"] * 0.1)
            state["u"] *= 0.6
            if state["best"] is None or state["u"][1] > state["best"]:
                state["best"] = state["u"][1]
    return np.sum(state["u"] ** 2) * (1.0 if state["best"] is None else state["best"])


def trajectory(x, n):
    first, seen = x * 2, []
    x = x.copy()
    for t in checkpointed(range(n)):
        y = np.sin(x) + 0.1 * first
        if t % 2:
            seen.append((y, first, x[0]))
        y[1:] *= np.cos(y[:-1])
        x = y if t % 3 else 1.1 * y
    return sum(np.sum(a * a * b) * c for a, b, c in seen) + x[0]


LOOPS = [
    *(rebinding, leaving, swapping, made_and_written, history, reading_history, calling, nested),
    *(wrapped, changed_afterwards, viewed, shrinking, sliding, in_a_branch, trajectory),
]


@pytest.mark.parametrize("f", LOOPS)
def test_gradient(f):
    df = s2sad.value_and_grad(f, backend="numpy")
    for n in 0, 1, 7, 10, 13:
        value, gradient = df(X, n)
        assert_allclose(value, f(X, n))
        assert_allclose(gradient, differences(functools.partial(f, n=n), X), rtol=1e-5, atol=1e-6)


@pytest.mark.one_in(2)
@pytest.mark.parametrize("f", LOOPS)
def test_binomial_levels(f, monkeypatch):
    monkeypatch.setattr(Loop, "_levels", lambda self, mark: 3 * (mark == "checkpointed"))
    df = grad(f)
    for n in 0, 2, 13:
        assert_allclose(df(X, n), differences(functools.partial(f, n=n), X), rtol=1e-5, atol=1e-6)


def test_compiled():
    found = s2sad.grad(reading_history, backend="numba")(X, 7)
    assert_allclose(found, differences(lambda x: reading_history(x, 7), X), rtol=1e-6)


@pytest.mark.parametrize("f", [rebinding, made_and_written])
def test_higher_derivatives(f):
    df = grad(f)
    wanted = differences(lambda x: df(x, 7), X)
    assert_allclose(s2sad.hvp(f, backend="numpy")(X, X.copy(), 7), wanted @ X, atol=1e-6)
    assert_allclose(s2sad.jacobian(df, mode="reverse", backend="numpy")(X, 7), wanted, atol=1e-6)
    assert_allclose(s2sad.jacobian(f, mode="reverse", backend="numpy")(X, 7), df(X, 7))


def test_effects_happen_once(capsys):
    class Tally:
        def __init__(self):
            self.count, self.visits, self.log = 0, np.zeros(2), []

    def f(x, rng, tally, n):
        for t in checkpointed(range(n)):
            print(t)
            tally.count += 1
            tally.visits[t % 2] += 1
            tally.log.append(t)
            x = np.sin(x * rng.normal()) + tally.count * tally.visits[0] * x * 0.01
        return np.sum(x) * rng.random()

    rng, twin, tally = np.random.default_rng(0), np.random.default_rng(0), Tally()
    found = grad(f)(X, rng, tally, 7)
    assert capsys.readouterr().out.split() == list("0123456")
    assert (tally.count, list(tally.visits), tally.log) == (7, [4, 3], list(range(7)))
    f(X, twin, Tally(), 7)
    assert rng.random() == twin.random()
    wanted = differences(lambda x: f(x, np.random.default_rng(0), Tally(), 7), X)
    assert_allclose(found, wanted, rtol=1e-5, atol=1e-9)


def test_hooks_and_rules(capsys):
    triple = s2sad.custom_vjp(lambda x: x * x, lambda g, out, x: (3 * g,))

    def shown(g):
        print(g)
        return g

    def f(x, n):
        for _ in checkpointed(range(n)):
            x = s2sad.on_gradient(triple(x), shown)
        return x

    assert grad(f)(1.0, 5) == 243
    assert capsys.readouterr().out.split() == ["1.0", "3.0", "9.0", "27.0", "81.0"]


def test_memory_is_bounded():
    def f(x, n):
        for _ in checkpointed(range(n)):
            x = np.sin(x)
        return x

    df, x = grad(f), np.ones(1000)
    df(x, 1)
    tracemalloc.start()
    try:
        df(x, 900)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 90 * x.nbytes


def test_refusals():
    def stack(x, n):
        seen = [x]
        for _ in checkpointed(range(n)):
            seen.append(np.sin(seen[-1]))
        return seen[-1]

    def listed(x, n):
        rows = [np.ones(2) * x for _ in range(n)]
        for t in checkpointed(range(n)):
            rows[t][0] *= rows[t][1]
        return rows[1][0]

    for f in stack, listed:
        with pytest.raises(s2sad.UnsupportedError, match=r"checkpoints.py:\d+: a checkpointed"):
            grad(f)(0.5, 20)
    with pytest.raises(ValueError, match="snapshots"):
        grad(lambda x, k: sum(x * t for t in checkpointed(range(50), k)))(1.0, 0)
