"""An exit that the data may take, and then one that every other path takes."""

import numpy as np

from tests.support.case import Case

X = np.array([0.7, 1.3, 0.4, 1.9])


def doublings(u):
    for _ in range(len(u)):
        u[0] *= 2
        yield u


def loop_returns_on_a_known_trip(x):
    y = x[0]
    for k in (0, 1, 2):
        if y > 1:
            return y**3
        if k == 1:
            return y**2
        y = y * x[1]
    return y


def inner_loop_returns_on_a_known_trip(x):
    y = x[0]
    for j in (1, 2):
        for k in (0, 1, 2):
            if y > 1:
                return y**3
            if k == j:
                return y**2
            y = y * x[1]
        y = y + x[2]
    return y


def loop_breaks_or_returns(x):
    y = x[0]
    for k in (0, 1, 2):
        if y > 1:
            break
        if k == 1:
            return y**2
        y = y * x[1]
    return y**3


def block_returns_after_a_loop(x, is_squared=True):
    y = x[0]
    if len(x.shape) == 1:
        for entry in x:
            if entry * y > 2:
                return entry * y
        if is_squared:
            return y**2
    return y * x[1]


def tuple_ends_before_the_generator(x):
    total = 0.0
    for weight, u in zip((x[0], x[1]), doublings([x[2], 1.0, 2.0, 3.0]), strict=False):
        total += weight * u[0]
        if weight > 1:
            break
    return total


def tuple_follows_the_generator(x):
    total = 0.0
    for u, weight in zip(doublings([x[2], 1.0, 2.0, 3.0]), (x[0], x[1]), strict=False):
        total += weight * u[0]
        if weight > 1:
            break
    return total


CASES = [
    Case(function, (scale * X,), tag=str(scale))
    for function in (
        loop_returns_on_a_known_trip,
        inner_loop_returns_on_a_known_trip,
        loop_breaks_or_returns,
        block_returns_after_a_loop,
        tuple_ends_before_the_generator,
        tuple_follows_the_generator,
    )
    for scale in (0.5, 2.0)
]
