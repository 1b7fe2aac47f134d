"""A loop that would pass the memory limit checkpoints itself."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad

U, STEPS = np.linspace(0.1, 1.0, 2000), 400


@pytest.fixture
def limit(monkeypatch):
    """In states of the size of `U`."""
    return lambda states: monkeypatch.setenv("S2SAD_MEMORY_LIMIT", str(states * U.nbytes))


def diffuse(u, steps):
    for t in range(2 * steps, 0, -2):
        u = u + 0.001 * np.sin(u + t)
    return np.sum(u * u)


def in_stages(u, steps):
    stage = 0
    while stage < 2:
        for _ in range(len(u) // 1000):
            u = np.full(len(u), diffuse(u, steps // 4) / len(u)) + np.sin(u)
        stage += 1
    return u[3]


def few_snapshots(u, steps):
    for _ in s2sad.checkpointed(range(steps), snapshots=6):
        u = u + 0.001 * np.sin(u)
    return np.sum(u * u)


@pytest.mark.parametrize(
    ("f", "states", "chosen"),
    [
        (diffuse, 80, "one level"),
        (diffuse, 16, "binomial"),
        (in_stages, 80, "one level"),
        (few_snapshots, 32, "binomial"),
    ],
)
def test_it_stays_within_the_limit(f, states, chosen, limit):
    df = s2sad.grad(f, backend="numpy")
    wanted = df(U, STEPS)
    assert chosen not in df.saved() or f is few_snapshots
    limit(states)
    df(U, STEPS)
    tracemalloc.start()
    try:
        assert_allclose(df(U, STEPS), wanted, rtol=1e-12)
        assert tracemalloc.get_traced_memory()[1] < (states + 45) * U.nbytes
    finally:
        tracemalloc.stop()
    assert chosen in df.saved() and chosen in df.saved(U, STEPS)


def test_no_effect_is_repeated(backend, limit, capsys):
    class Tally:
        def __init__(self):
            self.visits, self.generator = np.zeros(1), np.random.default_rng(0)

        def __call__(self, u):
            print("start")
            for t in range(STEPS):
                self.visits[0] += 1
                u = u + 0.001 * np.sin(u * self.generator.random())
                if t % 100 == 0:
                    print(t)
            return np.sum(u)

    def run():
        tally = Tally()
        slope = s2sad.grad(tally, backend=backend)(U)
        return slope, (tally.visits[0], tally.generator.random(), capsys.readouterr().out)

    limit(80)
    got, effects = run()
    backend = "numpy"
    limit(10_000)
    wanted, plain_effects = run()
    assert_allclose(got, wanted)
    assert effects == plain_effects == (STEPS, effects[1], "start\n0\n100\n200\n300\n")


@pytest.mark.parametrize("states", [80, 16])
def test_a_pullback_does_so_too(states, limit):
    wanted = s2sad.grad(diffuse, backend="numpy")(U, STEPS)
    limit(states)
    _, pullback = s2sad.vjp(lambda u: diffuse(u, STEPS), U, backend="numpy")
    assert_allclose([pullback(1.0)[0], pullback(2.0)[0] / 2], [wanted, wanted])


def test_what_cannot_be_helped_is_a_memory_error(limit):
    def endless(u):
        while u[0] > 0:
            u = u + 0.001 * np.sin(u)
        return u[0]

    def reads_its_history(u):
        seen = [u]
        for _ in range(STEPS):
            seen.append(np.sin(np.cos(seen[-1] @ u) * seen[-1]))
        return seen[-1][0]

    limit(80)
    with pytest.raises(MemoryError, match=r"test_checkpointing.py:\d+ saves more"):
        s2sad.grad(endless, backend="numpy")(U)
    with pytest.raises(MemoryError) as caught:
        s2sad.grad(reads_its_history, backend="numpy")(U)
    assert "a list that it reads" in caught.value.__notes__[0]
