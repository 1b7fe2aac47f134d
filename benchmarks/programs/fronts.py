"""10,000 steps of a reaction-diffusion equation, with checkpoints and without."""

import numpy as np

import s2sad

ARGNUMS = (0,)
DIFFUSION = 0.2
REACTION = 1e-3


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(32)
    n = max(3, round(4000 * scale))
    return 0.1 * rng.standard_normal(n), np.sin(np.linspace(0.0, 20.0, n)), 10_000


def saved_bytes(u0, observed, steps):
    return steps * u0.nbytes


def step(u):
    inner = u[1:-1]
    u[1:-1] += DIFFUSION * (u[2:] - 2.0 * inner + u[:-2]) + REACTION * inner * (1.0 - inner**2)


def objective(u0, observed, steps):
    u = u0.copy()
    for _ in range(steps):
        step(u)
    return 0.5 * np.sum((u - observed) ** 2)


def checkpointed_objective(u0, observed, steps):
    u = u0.copy()
    for _ in s2sad.checkpointed(range(steps)):
        step(u)
    return 0.5 * np.sum((u - observed) ** 2)
