"""Matrix products on a GPU. A matrix is its buffer, its first entry and its two strides."""

import contextlib
import functools
import importlib
from typing import Any

import numpy as np
from numba import cuda

from s2sad.runtime.cuda.device import MOST_BLOCKS, Device
from s2sad.runtime.cuda.kernel_helpers import SIMULATED, chain

TILE = 2 if SIMULATED else 16
TILE_SHAPE = TILE, TILE + 1  # padded, so that a column is spread over the memory banks
RUN = 32 * TILE  # terms are added up in runs, and so are the runs, so that no sum drifts


@cuda.jit(device=True)
def put_product(total: Any, i: int, j: int, matrices: Any, inner: int, options: Any) -> None:
    (c, at), (a, left), (b, right) = matrices
    add, careful = options
    if careful and total != total:  # zero wins in every term
        total = chain(a[left[0] + i * left[1]], b[right[0] + j * right[2]])
        for k in range(1, inner):
            p, q = a[left[0] + i * left[1] + k * left[2]], b[right[0] + k * right[1] + j * right[2]]
            total += chain(p, q)
    position = at[0] + i * at[1] + j * at[2]
    c[position] = c[position] + total if add else total


@cuda.jit(device=True)
def load_tile(
    tile: Any, buffer: Any, at: Any, top: int, left: int, rows: int, columns: int
) -> None:
    i, j = cuda.threadIdx.y, cuda.threadIdx.x
    if at[1] == 1:  # transposed: neighbouring threads still read neighbouring entries
        i, j = j, i
    tile[i, j] = False
    if top + i < rows and left + j < columns:
        tile[i, j] = buffer[at[0] + (top + i) * at[1] + (left + j) * at[2]]


@cuda.jit
def tiled_product(
    c: Any, at: Any, a: Any, left: Any, b: Any, right: Any, lengths: Any, options: Any
) -> None:
    rows, inner, columns = lengths
    a_tile = cuda.shared.array(TILE_SHAPE, c.dtype)
    b_tile = cuda.shared.array(TILE_SHAPE, c.dtype)
    total = cuda.local.array(3, c.dtype)  # of this run, of the latest runs, and of those before
    y, x, across = cuda.threadIdx.y, cuda.threadIdx.x, (columns + TILE - 1) // TILE
    for tile in range(cuda.blockIdx.x, (rows + TILE - 1) // TILE * across, cuda.gridDim.x):
        top, side = tile // across * TILE, tile % across * TILE
        total[0] = total[1] = total[2] = False
        for start in range(0, inner, TILE):
            load_tile(a_tile, a, left, top, start, rows, inner)
            load_tile(b_tile, b, right, start, side, inner, columns)
            cuda.syncthreads()
            for k in range(TILE):
                total[0] += a_tile[y, k] * b_tile[k, x]
            if (start + TILE) % RUN == 0:
                total[0], total[1] = False, total[1] + total[0]
            if (start + TILE) % (RUN * RUN) == 0:
                total[1], total[2] = False, total[2] + total[1]
            cuda.syncthreads()
        total[0] += total[1] + total[2]
        if top + y < rows and side + x < columns:
            put_product(
                total[0], top + y, side + x, ((c, at), (a, left), (b, right)), inner, options
            )


@cuda.jit
def finish_product(
    c: Any, at: Any, a: Any, left: Any, b: Any, right: Any, lengths: Any, options: Any, product: Any
) -> None:
    rows, inner, columns = lengths
    for k in range(cuda.grid(1), rows * columns, cuda.gridsize(1)):
        matrices = (c, at), (a, left), (b, right)
        put_product(product[k], k // columns, k % columns, matrices, inner, options)


@functools.cache
def installed_cupy() -> Any:
    with contextlib.suppress(ImportError):
        cupy = None if SIMULATED else importlib.import_module("cupy")
        return cupy if cupy and hasattr(cupy.cuda.Stream, "from_external") else None  # since 14
    return None


def matrix_product(device: Device, c: Any, a: Any, b: Any, lengths: Any, *options: bool) -> None:
    """c = a @ b. The options: whether to add to c instead, and whether zero must win."""
    rows, inner, columns = lengths = tuple(map(int, lengths))
    args = [part for m in (c, a, b) for part in (m[0], tuple(map(int, m[1:])))]
    cupy, dtype = installed_cupy(), c[0].data.dtype
    if cupy is None or dtype.kind not in "fc" or 0 in lengths:
        tiles = min(max(-(-rows // TILE) * -(-columns // TILE), 1), 16 * MOST_BLOCKS)
        device.launch(tiled_product, (tiles, (TILE, TILE)), *args, lengths, options)
        return

    def for_cupy(matrix: Any, shape: Any) -> Any:
        strides = tuple(int(stride) * np.dtype(dtype).itemsize for stride in matrix[2:])
        entries = cupy.asarray(matrix[0].data)[int(matrix[1]) :]
        return cupy.lib.stride_tricks.as_strided(entries, shape, strides)

    product = device.empty(rows * columns, dtype)
    with cupy.cuda.Stream.from_external(device):
        into = cupy.asarray(product.data).reshape(rows, columns)
        cupy.matmul(for_cupy(a, (rows, inner)), for_cupy(b, (inner, columns)), out=into)
    device.launch(finish_product, rows * columns, *args, lengths, options, product)
