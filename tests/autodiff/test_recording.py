"""Code that runs twice draws its numbers and makes its host calls once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from tests.generated.interpreted import interpret_kernels
from tests.support.matrices import differences

X = np.array([0.3, -0.7, 1.1])


def noisy(x, generator, legacy, steps):
    order = np.arange(3)
    for _ in steps:
        legacy.shuffle(order)
        x = np.sin(x[order] * legacy.rand(3)) + x * generator.normal()
        if legacy.rand() < 0.5:
            x = x * generator.random(len(x))
    return x


def plain(x, generator, legacy):
    return noisy(x, generator, legacy, range(2 * len(x)))


def in_segments(x, generator, legacy):
    return noisy(x, generator, legacy, s2sad.checkpointed(range(2 * len(x))))


def rows_by_vjp(x, generator, legacy):
    _, pullback = s2sad.vjp(lambda x: plain(x, generator, legacy), x)
    return np.array([pullback(row)[0] for row in np.eye(len(x))])


def sources():
    return np.random.default_rng(1), np.random.RandomState(2)


def rows_by_pullback(x, *given, backend):
    _, pullback = s2sad.vjp(in_segments, x, *given, argnums=0, backend=backend)
    return [pullback(row)[0] for row in np.eye(3)]


WAYS = {
    "jacobian": lambda *args, backend: s2sad.jacobian(plain, mode="reverse", backend=backend)(
        *args
    ),
    "nested vjp": lambda *args, backend: s2sad.jit(rows_by_vjp, backend=backend)(*args),
    "checkpoints": rows_by_pullback,
    "both": lambda *args, backend: s2sad.jacobian(in_segments, mode="reverse", backend=backend)(
        *args
    ),
}


@pytest.mark.one_in(2)
@pytest.mark.parametrize("way", WAYS)
def test_the_second_run_sees_what_the_first_did(way, backend, monkeypatch):
    if way != "jacobian":
        interpret_kernels(monkeypatch.setattr)
    given, twins = sources(), sources()
    got = WAYS[way](X, *given, backend=backend)
    assert_allclose(got, differences(lambda x: plain(x, *sources()), X), atol=1e-8)
    plain(X, *twins)
    assert [source.random() for source in given] == [source.random() for source in twins]


@pytest.mark.exhaustive
def test_it_can_be_differentiated_again():
    def size(x, *given):
        return np.sum(rows_by_vjp(x, *given) ** 2)

    wanted = differences(lambda x: s2sad.jit(size, backend="numpy")(x, *sources()), X)
    assert_allclose(s2sad.grad(size, backend="numpy")(X, *sources()), wanted, rtol=1e-6)
