"""The generator that initialisation and dropout draw from, unless they are given one."""

from __future__ import annotations

import numpy as np

_default = np.random.default_rng()


def seed(n: int) -> None:
    """Reset the default generator to `np.random.default_rng(n)`."""
    global _default
    _default = np.random.default_rng(n)


def generator(rng: np.random.Generator | None) -> np.random.Generator:
    return _default if rng is None else rng
