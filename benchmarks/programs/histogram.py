"""A weighted histogram with equal bins, fitted to a target."""

import numpy as np
from workloads._support import kernel

ARGNUMS = (0,)


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(44)
    n = round(1_000_000 * scale)
    return rng.random(n), rng.normal(size=n), np.full(200, n / 400)


def objective(weights, values, target):
    totals, _ = np.histogram(values, len(target), (-4.0, 4.0), weights=weights)
    return np.mean((totals / target - 1.0) ** 2)


@kernel
def hand_gradient(weights, values, target):
    """Each bin is found by arithmetic and mended at the edges, as in NumPy, and is kept."""
    bins = len(target)
    edges, totals = np.linspace(-4.0, 4.0, bins + 1), np.zeros(bins + 1)
    places = np.empty(len(values), np.int32)
    for i, value in enumerate(values):
        place = bins
        if -4.0 <= value <= 4.0:
            place = min(int((value + 4.0) * (bins / 8.0)), bins - 1)
            place -= value < edges[place]
            place += value >= edges[place + 1] and place < bins - 1
        places[i] = place
        totals[place] += weights[i]
    misfit = totals[:bins] / target - 1.0
    totals[:bins], totals[bins] = 2.0 * misfit / target / bins, 0.0
    return np.mean(misfit**2), (totals[places],)
