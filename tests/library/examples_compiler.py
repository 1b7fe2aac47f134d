"""Primitives that no library function reaches: those of the compiler's own passes and rules."""

import numpy as np

import s2sad
from tests.library.example import draw, example

cube = s2sad.custom_jvp(lambda x: x**3, lambda tangents, out, x: 3 * x**2 * tangents[0])


def with_a_rule(x):
    return s2sad.on_gradient(cube(x), lambda g: g)


def with_checkpoints(x, steps):
    rng = np.random.default_rng(3)
    for _ in s2sad.checkpointed(range(steps)):
        x = np.sin(x) * rng.uniform(0.5, 1.5)
    return x


def recurrence(table):
    for i in range(1, table.shape[0]):
        for j in range(1, table.shape[1]):
            table[i, j] *= np.tanh(table[i - 1, j] + table[i, j - 1])
    return table[-1]


def stencil(u, weights):
    return weights * np.sin(u[2:] - 2 * u[1:-1] + u[:-2])


def sum_of_iterations(starts):
    total = 0.0
    for x in starts:
        while x > 0.3:
            x = 0.7 * x**1.5
        total += x
    return total


def through_exact_points(x):
    return np.sqrt(x) ** 2 * np.where(x == 1.0, 1.0, np.log(x) / (x - 1.0))


def every_other(u):
    source = u * u if u[0] > 0 else u
    target = source[:3] if u[1] > 0 else u[:3] * 2.0
    target[:] = source[::2]
    return target


EXAMPLES = [
    example(through_exact_points, draw(3, low=0.4)),
    example(every_other, draw(6)),
    example(with_a_rule, draw(3)),
    example(with_checkpoints, draw(3), 5),
    example(recurrence, draw(3, 3)),
    example(stencil, draw(5), draw(3)),
    example(lambda a, b: a * b, np.float32(draw(3)), np.float32(draw(1)), tag="narrow broadcast"),
    example(sum_of_iterations, draw(3, low=0.4)),
]
