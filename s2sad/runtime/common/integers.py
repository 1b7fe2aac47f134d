"""Integer arithmetic that each backend compiles in its own way."""

from typing import Any

import numpy as np


def power_by_squaring(base: int, exponent: int) -> Any:
    """It wraps as NumPy's does. Numba's own goes through float64."""
    power, factor, left = np.uint64(1), np.uint64(base), np.uint64(exponent)
    while left:
        power = power * factor if left & np.uint64(1) else power
        left >>= np.uint64(1)
        factor = factor * factor if left else factor
    return np.int64(power)
