"""Where the sides of a test for equality meet, the one taken all around has the slope."""

import math

import numpy as np
import pytest

import s2sad
from tests.support.oracle import slope

MASK = np.array([0.0, 1.0, 0.0])


def clamped_or_itself(x):
    t = x[0]
    return max(t - 0.3, 0.0) or t


def by_its_whole_part(x):
    return x[0] if np.floor(x[0] + 0.5) == 0 else 2 * math.sin(x[0])


def leaves_out_what_is_masked(x):
    total = 0.0
    for j in (0, 2):
        if x[j] * MASK[j] != 0:
            total += x[j]
    return total + x[1]


def in_the_dead_zone(x):
    return np.sum(np.where(np.maximum(x - 1.0, 0.0) == 0, x, 3 * x))


def within_its_bounds(x):
    t = x[0]
    return t if t == np.clip(t, -1.0, 1.0) else 0.5 * t


def skips_products_that_are_zero(x):
    total = 0.0
    for j in range(len(x)):
        if x[j] * MASK[j] != 0:
            total += x[j] * MASK[j]
    return total


def off_the_origin(x):
    return x[0] * MASK[0] if x[0] ** 2 + MASK[0] ** 2 > 0 else np.sin(x[0])


@pytest.mark.parametrize(
    "f",
    [
        clamped_or_itself,
        by_its_whole_part,
        leaves_out_what_is_masked,
        in_the_dead_zone,
        within_its_bounds,
        skips_products_that_are_zero,
        off_the_origin,
    ],
)
def test_sides_that_meet_at_zero(f):
    x = np.zeros(3)
    np.testing.assert_allclose(s2sad.grad(f, backend="numpy")(x), slope(f, x), atol=1e-7)
