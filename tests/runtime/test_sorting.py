"""Compiled sorts and searches against NumPy's, at sizes that take every path."""

import numpy as np
import pytest

from s2sad.runtime.numba import sorting
from s2sad.runtime.numba.routines import correlation

RNG = np.random.default_rng(0)
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 5e-324, 1.0]


def floats(count):
    """Of every magnitude, in clusters, with ties and special values."""
    kinds = [
        RNG.normal(size=count),
        RNG.normal(size=count) * 10.0 ** RNG.integers(-300, 300, count),
    ]
    kinds += [1 + RNG.integers(9, size=count) * 1e-15, RNG.choice(SPECIAL, count)]
    return np.stack([*kinds, np.choose(RNG.integers(4, size=count), kinds)])


def complex_numbers(count):
    made = np.empty((5, count), complex)
    made.real, made.imag = floats(count)[::-1].round(), floats(count)
    return made


MAKERS = {
    "float": floats,
    "complex": complex_numbers,
    "integer": lambda count: RNG.integers(-(2**63), 2**63, (3, count)) >> np.c_[[0, 40, 61]],
    "unsigned": lambda count: RNG.integers(2**64, size=(2, count), dtype=np.uint64),
    "truth": lambda count: RNG.random((2, count)) < 0.5,
}


@pytest.mark.parametrize("kind", MAKERS)
def test_stable_order_and_extremes(kind):
    for count in (0, 1, 24, 25, 300, 20_000):
        rows = MAKERS[kind](count)
        np.testing.assert_array_equal(sorting.row_argsort(rows), np.argsort(rows, 1, "stable"))
        for is_largest, find in ((True, np.argmax), (False, np.argmin)) if count else ():
            np.testing.assert_array_equal(sorting.row_best(rows, is_largest), find(rows, 1))


def test_guessed_places():
    even = np.linspace(-3, 3, 61)
    values = np.concatenate([RNG.normal(size=500), np.sort(RNG.normal(size=500)), even, SPECIAL])
    for table in (
        even,
        np.sort(floats(50)[4]),
        np.sort(RNG.normal(size=40)),
        np.ones(20),
        even[:2],
    ):
        for side in ("left", "right"):
            for start in (0, 500, 1000):
                found = sorting.sorted_places(table, values[start:], side == "right")
                np.testing.assert_array_equal(found, np.searchsorted(table, values[start:], side))


@pytest.mark.parametrize("width", [1, 5, 40])
def test_correlation(width):
    signal, kernel = RNG.normal(size=2500), RNG.normal(size=width)
    found = correlation(signal, kernel, 1 - width, len(signal) + width - 1, False)
    np.testing.assert_allclose(found, np.correlate(signal, kernel, "full"), atol=1e-12)
