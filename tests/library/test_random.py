"""Seeded generators give NumPy's draws, once, on both backends."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad

BACKENDS = ("numpy", "numba")
X = np.array([0.4, 1.3, 0.8])


def walk(x, rng):
    total = np.sum(rng.normal(x, x[0]) ** 2) + rng.uniform(0.0, x[1]) * rng.exponential(x[2])
    while rng.random() < 0.7:
        total += x[rng.integers(3)] * rng.standard_normal()
    noise = rng.lognormal(0.0, x[0], size=(2, 3)) * rng.standard_exponential(3)
    return total * noise + x[rng.integers(0, 3, size=3)]


def seeded_walk(x, seed):
    return walk(x, np.random.default_rng(seed))


def slopes(weights, seed):
    def total(x):
        return np.sum(weights * seeded_walk(x, seed))

    return [(total(X + step) - total(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_generator_made_inside(backend):
    derivative = s2sad.value_and_grad(seeded_walk, backend=backend)
    for seed in (1, 4):
        value, gradient = derivative(X, seed)
        assert_allclose(value, seeded_walk(X, seed), rtol=1e-13)
        assert_allclose(gradient, slopes(1.0, seed), rtol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_callers_generator_advances_once_and_pullback_sees_the_same_draws(backend):
    ours, theirs = np.random.default_rng(4), np.random.default_rng(4)
    value, pullback = s2sad.vjp(walk, X, ours, argnums=0, backend=backend)
    assert_allclose(value, walk(X, theirs), rtol=1e-13)
    weights = np.arange(6.0).reshape(2, 3)
    for _ in range(2):
        assert_allclose(pullback(weights)[0], slopes(weights, 4), rtol=1e-6)
    assert ours.random() == theirs.random()


def test_other_distributions_share_the_stream():
    def f(x, rng):
        return x * rng.random() * rng.poisson(9.0) * rng.standard_normal() * rng.gamma(2.0)

    ours, theirs = np.random.default_rng(2), np.random.default_rng(2)
    assert_allclose(s2sad.grad(f, backend="numpy")(1.0, ours), f(1.0, theirs))
    assert ours.random() == theirs.random()
