"""Brings matrices to the form that the linear algebra primitives take, and back."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, require
from s2sad.frontend.core.registry import native
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.library.numpy._arguments import as_array
from s2sad.primitives import arrays, extents


@native
def matrices(cx: Context, a: Any) -> Any:
    found = as_array(cx, a)
    if found.type.rank < 2:
        fail(LinAlgError(f"expected a matrix, but the array has {found.type.rank} dimensions"))
    return found


@native
def square_matrices(cx: Context, a: Any, error: Any = LinAlgError) -> Any:
    found = matrices.run(cx, a)
    m, n = b.dims(found)[-2:]
    require(m.eq(n), error, "expected a square matrix, but it is {} by {}", m, n)
    return found


@native
def inexact_type(cx: Context, *operands: Any) -> Any:
    """The dtype of NumPy's results. It computes them all in double precision."""
    dtypes = [x.type.dtype if x.type.is_inexact else np.dtype(float) for x in operands]
    for dtype in dtypes:
        if dtype.char not in "fdFD":
            fail(TypeError(f"array type {dtype} is unsupported in linalg"))
    return np.result_type(*dtypes)


@native
def layers(cx: Context, a: Any, dtype: Any, shape: Any = None) -> Any:
    """`a`, broadcast to `shape`, on three axes and in double precision."""
    *stack, m, n = b.dims(a) if shape is None else list(map(b.as_value, shape))
    wide = b.convert(a, types.scalar(np.promote_types(dtype, np.float64)))
    whole = wide if shape is None or not stack else arrays.broadcast(wide, *stack, *b.dims(a)[-2:])
    return arrays.reshape(arrays.copy(whole), extents.product(stack), m, n)


def square_layers(a: Any, dtype: Any) -> Any:
    # Naming one length twice tells later passes that the two are equal.
    return layers(a, dtype, (*a.shape[:-1], a.shape[-2]))


@native
def unstacked(cx: Context, result: Any, stack: Any, dtype: Any) -> Any:
    """Undoes `layers`. A number for each matrix becomes a scalar if there was only one."""
    lengths = [*map(b.as_value, stack), *b.dims(result)[1:]]
    if not lengths:
        return b.convert(arrays.load(result, 0), types.scalar(dtype))
    whole = result if result.type.layout == "C" else arrays.copy(result)
    return b.convert(arrays.reshape(whole, *lengths), types.scalar(dtype))


def solution(solver: Any, a: Any, b: Any, dtype: Any) -> Any:
    """For a square `a`, and a vector or columns `b`. `solver` works on layers."""
    n, columns = a.shape[-1], b[:, None] if b.ndim == 1 else b
    if columns.shape[-2] != n:
        raise ValueError("the matrix and the right-hand side have different numbers of rows")
    stacks = a.shape[:-2], b.shape[:-2]
    stack = np.broadcast_shapes(*stacks) if min(a.ndim, b.ndim) > 2 else stacks[0] + stacks[1]
    left = layers(a, dtype, (*stack, n, n))
    right = layers(columns, dtype, (*stack, n, columns.shape[-1]))
    x = unstacked(solver(left, right), stack, dtype)
    return x.reshape(x.shape[:-1]) if b.ndim == 1 else x


def adjoint(a: Any) -> Any:
    return a.conj().mT


def mirrored(a: Any, lower: Any, mirror: Any = adjoint) -> Any:
    """One triangle of `a`, with the rest taken from `mirror(a)`."""
    below = np.arange(a.shape[-1])[:, None] >= np.arange(a.shape[-1])
    whole = np.where(below if lower else below.T, a, mirror(a))
    is_hermitian = mirror is adjoint and a.dtype.kind == "c"
    return np.where(below & below.T, a.real, whole) if is_hermitian else whole


def identities(a: Any) -> Any:
    n = a.shape[-1]
    return np.broadcast_to((np.arange(n)[:, None] == np.arange(n)).astype(a.dtype), a.shape)
