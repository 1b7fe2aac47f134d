"""Sums of float32 terms on a GPU. A pair has the sum in its low 32 bits, and the rest above."""

import types
from typing import Any

import numpy as np
from numba import cuda

from s2sad.runtime.cuda.kernel_helpers import SIMULATED, block_reduce


def bits_on_host(x: Any) -> Any:
    return np.float32(x).view(np.int32)


def float_on_host(bits: Any) -> Any:
    return np.int32(bits).view(np.float32)


def wide_bits_on_host(x: Any) -> Any:
    return np.float64(x).view(np.int64)


# numba-cuda's successor has no `view` of a number.
bits_of = bits_on_host if SIMULATED else cuda.libdevice.float_as_int
wide_bits_of = wide_bits_on_host if SIMULATED else cuda.libdevice.double_as_longlong
float_of = float_on_host if SIMULATED else cuda.libdevice.int_as_float


def on_host(function: Any) -> Any:
    """One of the next three, as plain Python."""
    names = {"np": np, "bits_of": bits_on_host, "float_of": float_on_host}
    return types.FunctionType(function.py_func.__code__, names)


@cuda.jit(device=True)
def to_pair(x: Any) -> Any:
    return np.int64(bits_of(np.float32(x))) & 0xFFFFFFFF


@cuda.jit(device=True)
def from_pair(p: Any) -> Any:
    return float_of(np.int32(np.int64(p))) + float_of(np.int32(p >> 32))


@cuda.jit(device=True)
def add_pairs(p: Any, q: Any) -> Any:
    a, b = float_of(np.int32(np.int64(p))), float_of(np.int32(np.int64(q)))
    rough = a + b
    kept = rough - a
    rest = (a - (rough - kept)) + (b - kept)
    rest += float_of(np.int32(p >> 32)) + float_of(np.int32(q >> 32))
    total = rough + rest
    rest -= total - rough
    if rest != rest:  # the sum is not finite
        total, rest = rough, np.float32(0)
    return np.int64(bits_of(rest)) << 32 | np.int64(bits_of(total)) & 0xFFFFFFFF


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
        term = float_of(np.int32(bits))


@cuda.jit(device=True)
def block_pair(buffer: Any, value: Any, position: int, neutral: Any, shares: Any) -> None:
    """As `block_join`, of float32s into a pair."""
    if block_reduce(0, value, shares) and shares[0] != neutral:
        atomic_pair(buffer, position, to_pair(shares[0]))
