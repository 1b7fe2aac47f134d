"""A stiff network of 50 reactions among 20 species, under `solve_ivp`'s BDF."""

import numpy as np
from scipy.integrate import solve_ivp

ARGNUMS = (0,)
TOLERANCES = (1e-8, 1e-2, 1e-3)
SPECIES, REACTIONS = 20, 50
FIRST, SECOND, PRODUCT = np.random.default_rng(1).integers(SPECIES, size=(3, REACTIONS))
CHANGES = (2 * np.eye(SPECIES)[PRODUCT] - np.eye(SPECIES)[FIRST] - np.eye(SPECIES)[SECOND]).T


def inputs(scale: float = 1) -> tuple:
    return np.linspace(-2.0, 9.0, REACTIONS), np.linspace(0.0, 10.0 * scale, 21)


def objective(log_rates, times):
    constants = np.exp(log_rates)

    def rates(t, y):
        return CHANGES @ (constants * y[FIRST] * y[SECOND]) + 0.1 * (1 - y)

    span = 0, times[-1]
    path = solve_ivp(rates, span, np.ones(SPECIES), "BDF", t_eval=times, rtol=1e-6, atol=1e-9)
    return np.sum(path.y**2)
