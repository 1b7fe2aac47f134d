"""Special functions for NumPy source."""

from typing import Any

import numpy as np
import scipy


def on_numbers(function: Any) -> Any:
    """Under Numba this compiles it."""
    return function


def for_each_entry(function: Any) -> Any:
    each = np.vectorize(lambda *numbers: function(*map(np.float64, numbers)), [np.float64])

    def over_arrays(*operands: Any) -> Any:
        with np.errstate(all="ignore"):
            return each(*operands)[()]

    return over_arrays


def output_of(name: str, position: int) -> Any:
    return lambda *operands: getattr(scipy.special, name)(*operands)[position]


airy_0 = output_of("airy", 0)
airy_1 = output_of("airy", 1)
airy_2 = output_of("airy", 2)
airy_3 = output_of("airy", 3)
sici_0 = output_of("sici", 0)
sici_1 = output_of("sici", 1)
shichi_0 = output_of("shichi", 0)
shichi_1 = output_of("shichi", 1)
fresnel_0 = output_of("fresnel", 0)
fresnel_1 = output_of("fresnel", 1)
ellipj_3 = output_of("ellipj", 3)
