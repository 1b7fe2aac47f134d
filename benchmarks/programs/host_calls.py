"""A long scalar recurrence, with and without a look at the clock on every thousandth step."""

import time

import numpy as np

ARGNUMS = (0,)


def inputs(scale: float = 1) -> tuple:
    return np.array([0.9, 0.3]), round(1_000_000 * scale)


def objective(params, steps):
    decay, drive = params
    x = total = 0.0
    for _ in range(steps):
        x = decay * x + drive / (1.0 + x * x)
        total += x
    return total / steps


def timed_objective(params, steps):
    decay, drive = params
    x = total = 0.0
    deadline = time.perf_counter() + 3600.0
    for step in range(steps):
        x = decay * x + drive / (1.0 + x * x)
        total += x
        if step % 1000 == 0 and time.perf_counter() > deadline:
            raise TimeoutError
    return total / steps
