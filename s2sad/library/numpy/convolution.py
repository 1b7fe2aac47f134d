"""`convolve`, `correlate`, and the window functions."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import primitive
from s2sad.library.numpy._arguments import converted, with_rank
from s2sad.primitives import routines


def _signal(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim != 1:
        raise ValueError("the signals must have one axis")
    if len(a) == 0:
        raise ValueError("the signals cannot be empty")
    return a


def _correlated(a: Any, v: Any, mode: Any, rounds_up: Any) -> Any:
    """The middle of the full correlation; `rounds_up` says which way an uneven margin goes."""
    shorter, longer = min(len(a), len(v)), max(len(a), len(v))
    if mode == "full":
        skipped, count = 0, len(a) + len(v) - 1
    elif mode == "same":
        skipped, count = (shorter - 1 + int(rounds_up)) // 2, longer
    elif mode == "valid":
        skipped, count = shorter - 1, longer - shorter + 1
    else:
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    common = np.promote_types(a.dtype, v.dtype)
    a, v = converted(a, common), converted(v, common)
    return primitive(routines.correlation, a, v, skipped + 1 - len(v), count, careful=False)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = _signal(with_rank(a, 1)), _signal(with_rank(v, 1))
    return _correlated(a, v[::-1], mode, False)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = _signal(a), _signal(v)
    return _correlated(a, v.conj(), mode, len(v) > len(a))


def _define_window(original: Any, height: Any) -> None:
    """`height` is given points from -1 to 1; a single point is at 0."""

    @implements(original)
    def window(M: Any) -> Any:
        return height(np.arange(1 - M, M, 2) / np.float64(max(M - 1, 1)))


def _blackman(t: Any) -> Any:
    return 0.42 + 0.5 * np.cos(np.pi * t) + 0.08 * np.cos(2 * (np.pi * t))


_define_window(np.bartlett, lambda t: 1 - np.abs(t))
_define_window(np.hanning, lambda t: 0.5 + 0.5 * np.cos(np.pi * t))
_define_window(np.hamming, lambda t: 0.54 + 0.46 * np.cos(np.pi * t))
_define_window(np.blackman, _blackman)
