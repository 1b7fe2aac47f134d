"""Fourier transforms for NumPy source."""

from typing import Any

import numpy as np


def fourier_sums(a: Any, axis: int, inverse: bool) -> Any:
    """Without the factor 1 / n, in either direction."""
    sums = np.fft.ifft(a, axis=axis, norm="forward") if inverse else np.fft.fft(a, axis=axis)
    return np.ascontiguousarray(sums)
