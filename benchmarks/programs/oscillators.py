"""A ring of 100 coupled oscillators, stepped in scalar loops. Its Jacobian is dense."""

import math

import numpy as np
from workloads._support import load_jax

DT = 0.1
COUPLING = 3.0


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(31)
    return rng.uniform(-1.0, 1.0, 100), rng.uniform(-0.3, 0.3, 100), max(1, round(300 * scale))


def advance(phase, frequency, steps):
    n = len(phase)
    for _ in range(steps):
        new = np.empty(n)
        for i in range(n):
            pull = math.sin(phase[i - 1] - phase[i]) + math.sin(phase[(i + 1) % n] - phase[i])
            new[i] = phase[i] + DT * (frequency[i] + COUPLING * pull)
        phase = new
    return phase


def jax_advance(phase, frequency, steps):
    """Vectorised over the ring, and linearised before the tangents are pushed through.

    Left to itself, XLA fuses the cosines into the loop over tangents and computes them again for
    each one, which is some twenty times slower.
    """
    jax, jnp = load_jax()

    def step(phase, _):
        pull = jnp.sin(jnp.roll(phase, 1) - phase) + jnp.sin(jnp.roll(phase, -1) - phase)
        return phase + DT * (frequency + COUPLING * pull), None

    def run(phase):
        return jax.lax.scan(step, phase, length=steps)[0]

    def push_forward(primals, tangents):
        out, linear = jax.linearize(run, *primals)
        return out, linear(*tangents)

    tuned = jax.custom_jvp(run)
    tuned.defjvp(push_forward)
    return tuned(phase)
