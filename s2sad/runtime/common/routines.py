"""Routines that only NumPy can run, so that compiled code calls Python for them too."""

from typing import Any

import numpy as np


def copy_of(generator: Any) -> Any:
    """A generator that will draw what this one is about to."""
    bits = type(generator.bit_generator)(0)
    bits.state = generator.bit_generator.state
    return np.random.Generator(bits)


def partition_order(a: Any, pivots: Any, by_value: bool) -> Any:
    """np.argpartition of rows, or with `by_value` the places that np.partition takes from."""
    if not by_value:
        return np.ascontiguousarray(np.argpartition(a, pivots, 1), np.int64)
    order, ranked = np.empty(a.shape, np.int64), np.argsort(np.partition(a, pivots, 1), 1, "stable")
    np.put_along_axis(order, ranked, np.argsort(a, 1, "stable"), 1)
    return order
