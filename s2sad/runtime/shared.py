"""Helpers for the plain Python of both backends."""

from typing import Any

import numpy as np


class UnsupportedError(Exception):
    """These arguments would make this source give a wrong answer."""


def rebuild(cls: Any, attributes: dict[str, Any]) -> Any:
    """An instance with these attributes, made without running its constructor again."""
    instance = object.__new__(cls)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


def overlap(first: Any, second: Any) -> bool:
    return np.may_share_memory(first, second) and np.shares_memory(first, second)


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
