"""A Student-t likelihood on 100,000 points, by its degrees of freedom, location and scale."""

import numpy as np
from scipy import stats

ARGNUMS = (0,)
POINTS = 100_000


def inputs(scale: float = 1, points: int = POINTS) -> tuple:
    data = 1.0 + 2.0 * np.random.default_rng(3).standard_t(4.0, round(points * scale))
    return np.array([5.0, 0.8, 2.3]), data


def objective(p, data):
    return -np.sum(stats.t.logpdf(data, p[0], loc=p[1], scale=p[2]))


def jax_objective(p, data):
    import jax.scipy.stats

    return -jax.scipy.stats.t.logpdf(data, p[0], loc=p[1], scale=p[2]).sum()
