"""A program that compiles kernels with NVVM, which the simulator's process cannot."""

import math
import types
from unittest import mock

import numpy as np
from numba import boolean, cuda, float32, int32, int64
from numba.types import UniTuple

import s2sad
from s2sad.runtime.cuda import kernel_helpers, products

TABLE = np.array([[1.0, 2.0]], np.float32)


def settled(x, weights, steps):
    for _ in range(steps):
        x = math.tanh(x) * weights[0, 1] + TABLE[0, steps % 2] + x // 2 + x % 3 + np.rint(x)
    return x


slope = s2sad.grad(settled).compile(np.float32(1), TABLE, 1, backend="cuda")


def slopes(x, weights, out):
    out[cuda.grid(1)] = slope(x[cuda.grid(1)], weights, 3)


if __name__ == "__main__":
    matrix = float32[::1], UniTuple(int64, 3)
    product = *matrix * 3, UniTuple(int64, 3), UniTuple(boolean, 2), float32[::1]
    gpu = types.SimpleNamespace(compute_capability=(9, 0))
    with mock.patch("numba.cuda.dispatcher.get_current_device", lambda: gpu):
        for kernel, signature in [
            (slopes, (float32[::1], float32[:, ::1], float32[::1])),
            (products.finish_product.py_func, product),
            (kernel_helpers.copy_entries.py_func, (float32[::1], int32[:, :])),
            (kernel_helpers.copy_entries.py_func, (float32[:, :], float32[::1])),
        ]:
            ptx, _ = cuda.compile_ptx(kernel, signature, cc=(9, 0))
            assert ".entry" in ptx and ".f64" not in ptx, kernel
