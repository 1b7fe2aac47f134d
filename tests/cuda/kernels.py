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


TILE = 2


@launched(((2, 1), (TILE, TILE)), (0, 1, 2), draw(3, 3), draw(3, 2), draw(3, 2))
@cuda.jit
def tiled_product(a, b, out):
    left = cuda.shared.array(shape=(TILE, TILE), dtype=b.dtype)
    right = cuda.shared.array((TILE, TILE), a.dtype)
    (i, j), x, y = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y
    total = 0.0
    for start in range(0, a.shape[1], TILE):
        left[x, y] = a[i, start + y] if i < a.shape[0] and start + y < a.shape[1] else 0.0
        right[x, y] = b[start + x, j] if j < b.shape[1] and start + x < b.shape[0] else 0.0
        cuda.syncthreads()
        for k in range(TILE):
            total += left[x, k] * right[k, y]
        cuda.syncthreads()
    if i < out.shape[0] and j < out.shape[1]:
        out[i, j] = total


@launched((2, 4), (0, 1), draw(7), draw(1))
@cuda.jit
def block_reduction(x, out):
    shares, own, i = cuda.shared.array(4, x.dtype), cuda.threadIdx.x, cuda.grid(1)
    shares[own] = math.sin(x[i]) if i < x.size else 1.0
    cuda.syncthreads()
    span = cuda.blockDim.x // 2
    while span > 0:
        if own < span:
            shares[own] += shares[own] * shares[own + span]
        cuda.syncthreads()
        span //= 2
    if own == 0:
        cuda.atomic.add(out, 0, shares[0])


@cuda.jit(device=True)
def load_bodies(tile, places, first):
    for axis in range(2):
        tile[cuda.threadIdx.x, axis] = places[first + cuda.threadIdx.x, axis]
    cuda.syncthreads()


@launched((2, 2), (0, 1, 2), draw(4, 2), 0.3, draw(4))
@cuda.jit
def tiled_pairs(places, softening, energy):
    tile, i, total = cuda.shared.array((2, 2), places.dtype), cuda.grid(1), 0.0
    for block in range(cuda.gridDim.x):
        load_bodies(tile, places, block * 2)
        for k in range(2):
            squared = (tile[k, 0] - places[i, 0]) ** 2 + (tile[k, 1] - places[i, 1]) ** 2
            if block * 2 + k != i:
                total += 1 / math.sqrt(squared + softening)
        cuda.syncthreads()
    energy[i] = total


@launched((2, 3), (0, 1), draw(7), draw(5))
@cuda.jit
def stencil_with_a_halo(u, out):
    tile, own, i = cuda.shared.array(5, u.dtype), cuda.threadIdx.x, cuda.grid(1)
    if i < u.size:
        tile[own] = u[i]
    if own < 2 and i + 3 < u.size:
        tile[own + 3] = u[i + 3]
    cuda.syncthreads()
    if i >= out.size:
        return
    out[i] = tile[own] * tile[own + 1] - math.cos(tile[own + 2])


@launched((1, 4), (0,), draw(3))
@cuda.jit
def swapped_tiles(u):
    own = cuda.threadIdx.x
    if own >= u.size:
        return
    old = cuda.shared.array(3, u.dtype)
    new = cuda.shared.array(3, u.dtype)
    old[own] = u[own]
    for _ in range(u.size):
        cuda.syncthreads()
        new[own] = math.sin(old[(own + 1) % 3]) * old[own]
        old, new = new, old
    u[own] = old[own]


@launched((1, 3), (0,), draw(3))
@cuda.jit
def through_global_memory(u):
    own = cuda.threadIdx.x
    next_one = u[(own + 1) % 3]
    cuda.syncthreads()
    u[own] *= next_one
    cuda.syncthreads()
    if own == 0:
        u[0] = u[1] * u[2]
