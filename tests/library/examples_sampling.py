"""Seeded random generators."""

import numpy as np

from tests.library.example import draw, example


def normal_draws(mean, scale):
    rng = np.random.default_rng(1)
    return rng.normal(mean, scale) ** 2 * rng.standard_normal(2) + rng.lognormal(mean, scale)


def other_draws(low, scale):
    rng = np.random.default_rng(2)
    weight = rng.random() + rng.standard_exponential() + rng.integers(5)
    return weight * rng.uniform(low, 2.0) * rng.exponential(scale)


EXAMPLES = [example(normal_draws, draw(), 0.5), example(other_draws, draw(), 0.5)]
