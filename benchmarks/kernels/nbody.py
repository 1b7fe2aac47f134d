"""Leapfrog steps of bodies under softened gravity: a loop over pairs, on rows of three numbers."""

import numpy as np

ARGNUMS = (0, 1, 2)
G = 1.0
SOFTENING = 0.2


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(24)
    n = round(64 * scale**0.5)
    position, velocity = rng.standard_normal((n, 3)), 0.3 * rng.standard_normal((n, 3))
    return position, velocity, rng.uniform(0.5, 1.5, n) / n, 0.01, 100


def accelerations(pos, mass):
    n = len(mass)
    acc = np.zeros_like(pos)
    for i in range(n):
        for j in range(i + 1, n):
            d = pos[j] - pos[i]
            r2 = np.dot(d, d) + SOFTENING**2
            f = G * d / (r2 * np.sqrt(r2))
            acc[i] += mass[j] * f
            acc[j] -= mass[i] * f
    return acc


def objective(pos0, vel0, mass, dt, steps):
    pos = pos0.copy()
    vel = vel0.copy()
    acc = accelerations(pos, mass)
    for _ in range(steps):
        vel += 0.5 * dt * acc
        pos += dt * vel
        acc = accelerations(pos, mass)
        vel += 0.5 * dt * acc
    return np.sum(mass * np.sum(pos**2, axis=1))
