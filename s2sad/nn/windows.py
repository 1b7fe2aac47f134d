"""The geometry of a window that slides over the trailing axes of an array.

Convolution and pooling loop over the window's few entries, the taps. Each tap is one strided slice
of the whole input, which is quick in NumPy and compiles to plain loops.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.hints import setting

Size = int | Sequence[int]


def per_axis(given: Any, rank: int, name: str, least: int) -> Any:
    """An option that is one integer, or one for each spatial axis, as a tuple."""
    values = tuple(given) if isinstance(given, (tuple, list)) else (given,)
    if len(values) not in (1, rank):
        raise ValueError(f"{name} must be one integer or {rank}, not {len(values)}")
    values = setting(values * (rank // len(values)))
    for value in values:
        if value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
    return values


def spans(kernel: Any, dilation: Any) -> Any:
    """How far the window reaches along each axis."""
    return [d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True)]


def padded(x: Any, margins: Any, fill: Any) -> Any:
    """`margins` has a pair (before, after) for each spatial axis."""
    if sum([before + after for before, after in margins]) == 0:
        return x
    rank = len(margins)
    rows = list(zip(x.shape[-rank:], margins, strict=True))
    shape = (*x.shape[:-rank], *[before + length + after for length, (before, after) in rows])
    frame: Any = np.zeros(shape, x.dtype) if fill == 0 else np.full(shape, fill, x.dtype)
    frame[(..., *[slice(before, before + length) for length, (before, _) in rows])] = x
    return frame


def window_counts(x: Any, kernel: Any, stride: Any, dilation: Any) -> Any:
    """How many places the window has along each spatial axis of `x`, which is padded already."""
    rows = zip(x.shape[-len(kernel) :], spans(kernel, dilation), stride, strict=True)
    starts = [slice(0, max(length - span + 1, 0), step) for length, span, step in rows]
    return x[(..., *starts)].shape[-len(kernel) :]


def tap_position(tap: Any, kernel: Any) -> Any:
    """Where in the window its entry number `tap` is, counting in C order."""
    position = []
    for length in kernel[:0:-1]:
        position.append(tap % length)
        tap = tap // length
    return [tap, *position[::-1]]


def tap_slices(tap: Any, kernel: Any, stride: Any, dilation: Any, counts: Any) -> Any:
    """The subscript for what that entry meets as the window takes `counts` places."""
    rows = zip(tap_position(tap, kernel), stride, dilation, counts, strict=True)
    return (..., *[slice(k * d, k * d + n * s, s) for k, s, d, n in rows])
