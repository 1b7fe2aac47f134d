"""Sums of float32 terms on a GPU. A pair has the sum in its low 32 bits, and the rest above them.

The host calls the first three as plain Python, so they call nothing of ours.
"""

from typing import Any

import numpy as np
from numba import cuda

from s2sad.runtime.cuda.kernel_helpers import block_reduce


@cuda.jit(device=True)
def to_pair(x: Any) -> Any:
    return np.int64(np.float32(x).view(np.uint32))


@cuda.jit(device=True)
def from_pair(p: Any) -> Any:
    return np.uint32(p & 0xFFFFFFFF).view(np.float32) + np.int32(p >> 32).view(np.float32)


@cuda.jit(device=True)
def add_pairs(p: Any, q: Any) -> Any:
    a, b = np.uint32(p & 0xFFFFFFFF).view(np.float32), np.uint32(q & 0xFFFFFFFF).view(np.float32)
    rough = a + b
    kept = rough - a
    rest = (a - (rough - kept)) + (b - kept)
    rest += np.int32(p >> 32).view(np.float32) + np.int32(q >> 32).view(np.float32)
    total = rough + rest
    rest -= total - rough
    if rest != rest:  # the sum is not finite
        total, rest = rough, np.float32(0)
    high, low = np.float32(rest).view(np.int32), np.float32(total).view(np.uint32)
    return np.int64(high) << 32 | np.int64(low)


@cuda.jit(device=True)
def atomic_pair(buffer: Any, position: int, p: Any) -> None:
    """The rest gathers each rounding error, and is moved into the sum before it loses digits."""
    halves, term = buffer.view(np.float32), from_pair(p)
    for turn in range(2):
        old = cuda.atomic.add(halves, 2 * position, term)
        total = old + term
        kept = total - old
        error = (old - (total - kept)) + (term - kept)
        if not abs(error) > np.float32(0):
            return
        rest = cuda.atomic.add(halves, 2 * position + 1, error)
        if turn or abs(rest) <= np.float32(2.0**-18) * abs(total):
            return
        bits = cuda.atomic.exch(buffer.view(np.int32), 2 * position + 1, np.int32(0))
        term = np.int32(bits).view(np.float32)


@cuda.jit(device=True)
def block_pair(buffer: Any, value: Any, position: int, neutral: Any, shares: Any) -> None:
    """As `block_join`, of float32s into a pair."""
    if block_reduce(0, value, shares) and shares[0] != neutral:
        atomic_pair(buffer, position, to_pair(shares[0]))
