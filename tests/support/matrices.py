"""Functions from one array to another, and their Jacobians by finite differences."""

import numpy as np
import scipy.linalg

POINT = np.array([0.3, -0.7, 1.1, 0.5, 0.9, -0.2])
WEIGHTS = np.random.default_rng(0).normal(size=(2, 3, 3))


def differences(f, x, step=1e-6):
    columns = []
    for nudge in step * np.eye(np.size(x)):
        nudge = nudge.reshape(np.shape(x))
        columns.append((np.asarray(f(x + nudge)) - f(x - nudge)) / (2 * step))
    return np.stack(columns, axis=-1).reshape(np.shape(columns[0]) + np.shape(x))


def swapped_buffers(x):
    now, after = x.copy(), np.zeros_like(x)
    for _ in range(3):
        for i in range(1, len(x) - 1):
            after[i] = now[i] + 0.1 * np.sin(now[i - 1] - now[i + 1])
        now, after = after, now
    return now


def swapped_numbers(x):
    a, b, c = x[0], x[1], 1.0
    while abs(c) < 20:
        a, b, c = b, a, 2 * c + a * a
        if a > 0:
            a, b = b * 0.9, a
    return np.array([a, b, c])


def recursive(x, depth=3):
    if depth == 0:
        return x
    return np.sin(recursive(x[::-1], depth - 1)) * x[depth]


def listed(x):
    found = [x[0]]
    for value in x:
        if value > 0:
            found.append(found[-1] * value)
    return np.array(found)


def products(x):
    a = x.reshape(2, 3)
    parts = a @ a.T, a @ x[:3], x[:2] @ a, WEIGHTS @ a.T, a @ WEIGHTS, WEIGHTS @ x[3:]
    batched = (WEIGHTS * x[0]) @ (WEIGHTS * x[3:])
    return np.concatenate([part.ravel() for part in (*parts, batched)]) + x[:2] @ x[4:]


def linear_algebra(x):
    a = np.outer(x[:3], x[3:]) + 3 * np.eye(3)
    positive = a @ a.T
    solved = np.linalg.solve(a, x[:3]) * np.linalg.det(a) + np.linalg.eigvalsh(positive)
    return scipy.linalg.solve_triangular(np.linalg.cholesky(positive), solved, lower=True)


def routines(x):
    return np.cumsum(x) * np.convolve(x, x[:3], "same") + np.sort(x) * np.max(x) + np.cumprod(x)


def gathered(x):
    index, out = np.array([0, 2, 2, 5]), np.zeros(6)
    np.add.at(out, index, x[index] * x[:4])
    out[np.array([1, 3])] = x[4:] ** 2
    out[x < 0] *= x[0]
    return np.where(x > 0.4, out, out * np.roll(x, 1))


def overwritten(x):
    grid = np.outer(x[:2], x[2:])
    grid[:, 1:] += grid[:, :-1] ** 2
    grid[0] = grid.sum(axis=0)
    grid.T[2] = 1.0
    return grid


FUNCTIONS = [
    swapped_buffers,
    swapped_numbers,
    recursive,
    listed,
    products,
    linear_algebra,
    routines,
    gathered,
    overwritten,
]
