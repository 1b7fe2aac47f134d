"""Kernels as users write them, each with its launch and its arguments."""

import math

import numba
import numpy as np
from numba import cuda

KERNELS = {}
rng = np.random.default_rng(3)


def draw(*shape):
    return rng.uniform(0.3, 0.9, shape)


def launched(grid, argnums, *args):
    def register(kernel):
        KERNELS[kernel.py_func.__name__] = kernel, grid, argnums, args
        return kernel

    return register


@launched((2, 2), (0, 1), draw(3), draw(1))
@cuda.jit
def running_product(x, out):
    if cuda.grid(1) == 0:
        p = 1.0
        for i in range(x.size):
            p *= x[i]
        out[0] *= p


@launched((2, 2), (0, 1), draw(3), draw(3))
@cuda.jit
def overwrites(x, out):
    i = cuda.threadIdx.x + cuda.blockIdx.x * cuda.blockDim.x
    if i >= x.size:
        return
    out[i] = x[i] * x[i]
    x[i] = math.sin(x[i])
    out[i] *= out[i] * x[i]


@launched((1, 3), (0, 1), draw(3), draw(3))
@cuda.jit
def loop_on_what_it_writes(x, out):
    i = cuda.grid(1)
    while x[i] < 2 + i:
        x[i] += 0.01 * x[i] ** 2
    out[i] = math.log(x[i])


@launched((1, 2), (0, 2, 3), draw(4), np.array([0, 2, 2, 3, 2], np.int32), 0.7, draw(4))
@cuda.jit
def histogram(x, bins, scale, out):
    for i in range(cuda.grid(1), bins.size, cuda.gridsize(1)):
        cuda.atomic.add(out, bins[i], math.sin(scale * x[bins[i]]))
        cuda.atomic.sub(out, 1, x[0] * scale)


@launched(((2, 1), (2, 3)), (0, 1), draw(4, 3), draw(4, 3))
@cuda.jit
def stencil(u, out):
    i, j = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and j < u.shape[1]:
        out[i, j] = u[i - 1, j] * u[i + 1, j] - u[i, 0] ** 2


@cuda.jit(device=True)
def rotate(v, angle):
    v[0], v[1] = math.cos(angle) * v[0] - v[1], math.sin(angle) * v[0] + v[1]
    return v[0] * v[1], angle / 2


@launched((1, 3), (0, 2), draw(3, 2), np.zeros(3), draw(3))
@cuda.jit
def local_arrays_and_scratch(x, work, out):
    i = cuda.grid(1)
    v = cuda.local.array(2, x.dtype)
    for k in range(2):
        v[k] = x[i, k]
    angle = numba.float32(i) + x[i, 0]
    for _ in range(20):
        work[i], angle = rotate(v, angle)
        if angle < 0.1:
            break
    out[i] = work[i] * v[1]


COEFFICIENTS = draw(4)


@launched((1, 3), (0, 1), draw(3), draw(3))
@cuda.jit
def constant_memory(x, out):
    i, table = cuda.grid(1), cuda.const.array_like(COEFFICIENTS)
    for k in range(table.size):
        out[i] = cuda.fma(out[i], x[i], table[k])


@cuda.jit(device=True)
def power_tower(x, depth):
    if depth == 0:
        return x
    return math.sin(x * power_tower(x, depth - 1)) + x


@launched((1, 2), (0, 1), draw(2), draw(2))
@cuda.jit
def recursion(x, out):
    i = cuda.grid(1)
    out[i] = power_tower(x[i], 3 + 37 * i)
