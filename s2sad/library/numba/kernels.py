"""What `numba.cuda` is inside a kernel that is being differentiated."""

from __future__ import annotations

import collections
import operator
from typing import Any

import numpy as np

from s2sad.frontend.arrays.indexing import add_at
from s2sad.frontend.core import demands, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.registry import module, native
from s2sad.primitives.device import barrier, shared_array, thread_index

Dim3 = collections.namedtuple("Dim3", "x y z")
_Local = collections.namedtuple("_Local", "array")
_Const = collections.namedtuple("_Const", "array_like")
_Atomic = collections.namedtuple(
    "_Atomic", "add sub max min nanmax nanmin and_ or_ xor inc dec exch cas compare_and_swap"
)
_TOGETHER = (
    "sync",
    "shfl",
    "vote",
    "ballot",
    "match",
    "cg",
    "threadfence",
    "all_",
    "any_",
)


def _along_axes(of: str) -> Any:
    @native
    def lengths(cx: Context, ndim: Any) -> Any:
        found = tuple(
            thread_index(of=of, axis=k) for k in range(demands.static(cx, ndim, "this number"))
        )
        return found[0] if len(found) == 1 else found

    return lengths


@native
def _local_array(cx: Context, shape: Any, dtype: Any, alignment: Any = None) -> Any:
    return operations.call(cx, np.zeros, [shape, dtype])


@native
def _shared_array(cx: Context, shape: Any, dtype: Any, alignment: Any = None) -> Any:
    like = operations.call(cx, np.empty, [demands.static(cx, shape, "this shape"), dtype])
    if 0 in like.shape:
        refuse("dynamic shared memory is not supported", "give the array its shape")
    return shared_array(shape=like.shape, dtype=like.type.dtype)


@native
def _barrier(cx: Context) -> None:
    barrier()


@native
def _constant_array(cx: Context, array: Any) -> Any:
    return array


@native
def _multiply_and_add(cx: Context, a: Any, b: Any, c: Any) -> Any:
    return operations.call(cx, operator.add, [operations.call(cx, operator.mul, [a, b]), c])


def _atomic(sign: Any) -> Any:
    @native
    def update(cx: Context, array: Any, index: Any, value: Any) -> Any:
        add_at(cx, array, index, operations.call(cx, sign, [value]))
        reason = "what an atomic returns depends on the order of the threads, which is not kept"
        return v.Poison(reason, "work out each thread's place in an earlier kernel")

    return update


@native
def _other_atomic(cx: Context, *args: Any) -> Any:
    refuse("of the atomics, only add and sub can be differentiated", "do this in another kernel")


_NAMES = {
    "grid": _along_axes("grid"),
    "gridsize": _along_axes("gridsize"),
    "warpsize": 32,
    "local": _Local(_local_array),
    "shared": _Local(_shared_array),
    "syncthreads": _barrier,
    "const": _Const(_constant_array),
    "fma": _multiply_and_add,
    "atomic": _Atomic._make([_other_atomic] * len(_Atomic._fields))._replace(
        add=_atomic(np.positive), sub=_atomic(np.negative)
    ),
}


@module("numba.cuda")
@native
def attribute(cx: Context, name: str) -> Any:
    if not cx.in_kernel:
        refuse(f"`cuda.{name}` is for kernels", "differentiate those with s2sad.cuda.adjoint")
    if name in ("threadIdx", "blockIdx", "blockDim", "gridDim"):
        return Dim3(*(thread_index(of=name, axis=axis) for axis in range(3)))
    if name not in _NAMES and name.startswith(_TOGETHER):
        refuse(
            f"threads that work together, as by `cuda.{name}`, cannot be differentiated",
            "use shared memory and cuda.syncthreads, or cuda.atomic.add",
        )
    if name not in _NAMES:
        refuse(f"`cuda.{name}` is not supported in a kernel that is differentiated")
    return _NAMES[name]
