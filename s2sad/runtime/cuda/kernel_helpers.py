"""Helpers that run in kernels. None of them brings a float64 into float32 code."""

import cmath
import math
from typing import Any

import numpy as np
import scipy.special
from numba import config, cuda, uint64  # noqa: F401

from s2sad.runtime.common.integers import power_by_squaring

SIMULATED = bool(config.ENABLE_CUDASIM)
BLOCK = 4 if SIMULATED else 256  # the simulator makes a thread of Python's for each


class QuietMath:
    """Python's `math` raises where the GPU's gives NaN, so the simulator is given NumPy's."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name, None) or getattr(scipy.special, name.replace("lgamma", "gammaln"))


gpu_math = QuietMath() if SIMULATED else math
gpu_cmath = QuietMath() if SIMULATED else cmath
unfused_add32 = np.add if SIMULATED else cuda.libdevice.fadd_rn
unfused_add64 = np.add if SIMULATED else cuda.libdevice.dadd_rn
integer_power = cuda.jit(device=True)(power_by_squaring)


@cuda.jit(device=True)
def chain(a: Any, b: Any) -> Any:
    """a * b, but 0 if either is 0, even if the other is infinite or NaN."""
    return a if not a else b if not b else a * b


@cuda.jit(device=True)
def maximum(a: Any, b: Any) -> Any:
    return a if a >= b or a != a else b


@cuda.jit(device=True)
def minimum(a: Any, b: Any) -> Any:
    return a if a <= b or a != a else b


@cuda.jit(device=True)
def add_overflows(a: int, b: int) -> bool:
    return a > 2**63 - 1 - b if b > 0 else a < -(2**63 - 1) - 1 - b


@cuda.jit(device=True)
def subtract_overflows(a: int, b: int) -> bool:
    return a > 2**63 - 1 + b if b < 0 else a < -(2**63 - 1) - 1 + b


@cuda.jit(device=True)
def multiply_overflows(a: int, b: int) -> bool:
    is_small = (abs(a) | abs(b)) >> 31 == 0
    return not is_small and b != 0 and abs(a) > (2**63 - 1) // abs(b)


@cuda.jit(device=True)
def power_overflows(base: int, exponent: int) -> bool:
    power = 1
    for _ in range(min(exponent, 64)):
        if multiply_overflows(power, base):
            return True
        power *= base
    return False


@cuda.jit(device=True)
def report(failure: Any, facts: Any) -> None:
    """The first thread to fail leaves the number of its check, and what the message shows."""
    if cuda.atomic.compare_and_swap(failure, 0, facts[0]) == 0:
        for k in range(1, len(facts)):
            failure[k] = facts[k]


@cuda.jit(device=True)
def atomic_max(buffer: Any, position: int, value: Any) -> None:
    if value != value:  # CUDA's own would skip a NaN
        cuda.atomic.add(buffer, position, value - value)
    cuda.atomic.max(buffer, position, value)


@cuda.jit(device=True)
def atomic_min(buffer: Any, position: int, value: Any) -> None:
    if value != value:
        cuda.atomic.add(buffer, position, value - value)
    cuda.atomic.min(buffer, position, value)


@cuda.jit(device=True)
def atomic_complex(buffer: Any, value: Any, position: int) -> None:
    cuda.atomic.add(buffer.real, position, value.real)
    cuda.atomic.add(buffer.imag, position, value.imag)


@cuda.jit(device=True)
def block_reduce(how: int, value: Any, shares: Any) -> bool:
    """Adds up a block's values in a tree, or takes their largest (1) or smallest (-1).

    Returns whether this is the one thread that is to pass on the result, `shares[0]`.
    """
    own, span = cuda.threadIdx.x, BLOCK // 2
    shares[own] = value
    if cuda.syncthreads_count(1) < BLOCK:  # a thread has failed, and left rubbish for its share
        return False
    while span:
        if own < span:
            a, b = shares[own], shares[own + span]
            if how == 0:
                shares[own] = a + b
            else:
                shares[own] = maximum(a, b) if how > 0 else minimum(a, b)
        cuda.syncthreads()
        span //= 2
    return bool(own == 0)


@cuda.jit(device=True)
def block_join(how: int, buffer: Any, value: Any, position: int, neutral: Any, shares: Any) -> None:
    # With a neutral result, `position` may be one that no iteration reached.
    if block_reduce(how, value, shares) and shares[0] != neutral:
        if how == 0:
            cuda.atomic.add(buffer, position, shares[0])
        elif how > 0:
            atomic_max(buffer, position, shares[0])
        else:
            atomic_min(buffer, position, shares[0])


@cuda.jit(device=True)
def block_complex(buffer: Any, value: Any, position: int, zero: Any, shares: Any) -> None:
    block_join(0, buffer.real, value.real, position, zero.real, shares.real)
    block_join(0, buffer.imag, value.imag, position, zero.imag, shares.imag)


@cuda.jit(device=True)
def clear_shared(buffer: Any) -> None:
    """Each thread of the block does its part."""
    own, block = cuda.threadIdx, cuda.blockDim
    first = own.x + block.x * (own.y + block.y * own.z)
    for k in range(first, buffer.size, block.x * block.y * block.z):
        buffer[k] = False


@cuda.jit
def fill_entries(buffer: Any, value: Any) -> None:
    for k in range(cuda.grid(1), buffer.size, cuda.gridsize(1)):
        buffer[k] = value


@cuda.jit
def copy_entries(target: Any, source: Any) -> None:
    for k in range(cuda.grid(1), source.size, cuda.gridsize(1)):
        target.flat[k] = source.flat[k]
