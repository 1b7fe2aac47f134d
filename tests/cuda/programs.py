"""Array programs for the CUDA backend, each with a maker of its arguments."""

import numpy as np
from numba import prange

import s2sad

PROGRAMS = {}


def program(*shapes, argnums=None, extra=()):
    def register(f):
        def arguments(dtype=np.float64):
            rng = np.random.default_rng(len(f.__name__))
            return (*(rng.uniform(0.1, 0.9, shape).astype(dtype) for shape in shapes), *extra)

        PROGRAMS[f.__name__] = f, argnums or tuple(range(len(shapes))), arguments
        return f

    return register


@program((3, 5), (5, 2), (4, 3))
def two_layers(w1, w2, x):
    logits = np.tanh(x @ w1) @ w2
    top = logits.max(axis=1, keepdims=True)
    return np.mean(np.log(np.sum(np.exp(logits - top), axis=1)) + top[:, 0] - logits[:, 0])


@program((5, 4), (5, 4), extra=(3, 0.1))
def wave(u, speed, steps, dt):
    v, misfit = np.zeros_like(u), 0.0
    for _ in range(steps):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        v[1:-1, 1:-1] += dt * speed[1:-1, 1:-1] * (around - 4.0 * u[1:-1, 1:-1])
        u += dt * v
        misfit += np.sum(u * u)
    return misfit


@program((6,), (6,))
def adaptive_time_steps(u, rate):
    t = 0.0
    while t < 1.0:
        dt = 0.3 / np.max(u)
        u = u + dt * rate * np.sin(u) / np.sqrt(np.sum(u * u))
        t += dt
    return np.sum(u) * t if u[0] > u[1] else np.min(u)


@program((2, 19), (17, 2, 2))
def long_reductions(rows, block):
    by_rows = np.sum(np.exp(rows), axis=1) * np.max(rows, axis=1)
    mask = np.any(block > 0.8, axis=(0, 2))
    return np.sum(by_rows * np.sum(block**2, axis=(0, 2)) * mask) + block.min(axis=0).prod()


@program((4, 1), (1, 3), (4, 3))
def stretched_at_run_time(column, row, table):
    return np.sum(np.sin(column * row + table) * row)


@program((7,), extra=(np.array([0, 2, 2, -1, 5, 2]),))
def gathers_and_scatters(x, index):
    bins = np.zeros(7, x.dtype)
    np.add.at(bins, index, np.sin(x[index]))
    bins[index] = bins[index] * x[:6]
    return np.sum(bins**2) + np.sum(np.cumsum(np.sort(x[x > 0.3])) ** 2)


@program((7,))
def newton_roots(a):
    total = 0.0
    for i in prange(a.size):
        x = a[i]
        while abs(x * x - a[i]) > 1e-6:
            x = 0.5 * (x + a[i] / x)
        total += x
    return np.sin(total)


@program((5, 3), extra=(0.8,))
def pairs_within_reach(positions, reach):
    energy = 0.0
    for i in range(len(positions)):
        for j in range(i + 1, len(positions)):
            r2 = 0.0
            for k in range(positions.shape[1]):
                r2 += (positions[i, k] - positions[j, k]) ** 2
            if r2 < reach:
                energy += 1.0 / (0.1 + r2) ** 3
    return energy


@program((5, 3), (3, 3))
def arrays_in_each_trip(points, matrix):
    out = np.zeros(len(points), points.dtype)
    for i in prange(len(points)):
        v = points[i]
        while v @ v < 30.0:
            v = matrix @ v + np.cos(v)
        out[i] = np.sum(np.outer(v, v) @ matrix)
    return np.sum(np.sqrt(out))


@program((6,), (6,), extra=(3,))
def particles_in_place(x, v, steps):
    for _ in range(steps):
        for i in prange(len(x)):
            while v[i] > 0.5:
                v[i] *= 0.7 * np.cos(x[i])
            v[i] += 0.3 * x[i] * x[i]
            x[i] += 0.1 * v[i]
    return x * v


@program((6,), (2,), extra=(3,))
def swapped_buffers(u, k, steps):
    new = u.copy()
    for _ in range(steps):
        for i in prange(1, len(u) - 1):
            new[i] = u[i] + k[0] * u[i - 1] * u[i + 1] - k[1]
        u, new = new, u
    return np.sum(u * new)


def halving(x, depth):
    return np.sin(x) if depth == 0 else halving(0.5 * x, depth - 1) * halving(x, depth - 1) + x


@program((4,))
def recursion_in_each_trip(x):
    total = 0.0
    for i in prange(len(x)):
        total += halving(x[i], 2 * i)
    return total


@program((6,))
def recurrence_in_order(x):
    for i in range(1, len(x)):
        x[i] = x[i] * np.tanh(x[i - 1])
    return x[-1] + x[0] ** 2


@program((5,), extra=(5,))
def checkpointed_steps(x, steps):
    for _ in s2sad.checkpointed(range(steps), 2):
        x = x + 0.1 * np.sin(x * np.mean(x))
    return np.sum(x * x)
