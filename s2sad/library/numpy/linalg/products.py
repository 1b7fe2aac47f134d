"""Products of vectors, matrices and tensors."""

import functools
import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.errors import UnsupportedError
from s2sad.frontend.arrays.operands import check_broadcast
from s2sad.frontend.core import demands, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, require
from s2sad.frontend.core.registry import implements, method, native
from s2sad.ir import builder as b
from s2sad.ir import shapes, types
from s2sad.ir.nodes import Axis, Sliced, Stretch, Value
from s2sad.library.intrinsics import integer, is_known, static
from s2sad.library.numpy._arguments import as_strong, some_axes, with_rank
from s2sad.library.numpy._axes import other_axes
from s2sad.library.numpy._memory import entries, regrouped
from s2sad.library.numpy.linalg._stacks import identities, square_matrices
from s2sad.primitives import arrays, extents, reductions


@implements(np.matmul)
@native
def matmul(cx: Context, x1: Any, x2: Any, /) -> Any:
    left, right = as_strong(cx, x1), as_strong(cx, x2)
    if not (left.type.rank and right.type.rank):
        fail(ValueError("matmul: an operand has no dimensions"))
    element = types.scalar(types.promote(left.type, right.type))
    if element.kind == "b":
        return b.as_value(
            matmul.run(cx, b.convert(left, types.INT), b.convert(right, types.INT))
        ).ne(0)
    left, right = b.convert(left, element), b.convert(right, element)
    with b.one_step():
        m, n = b.dims(left)[-1], b.dims(right)[-min(2, right.type.rank)]
        message = "matmul: the inner dimensions differ: {} and {}"
        require(m.eq(n), ValueError, message, m, n, native="matmul")
        if max(left.type.rank, right.type.rank) <= 2:
            return reductions.matmul(left, right, careful=False)
    return _stacked_matmul(cx, left, right)


def _stacked_matmul(cx: Context, left: Value, right: Value) -> Any:
    if right.type.rank <= 2:
        *stack, inner = b.dims(left)
        rows = arrays.reshape(arrays.contiguous(left), extents.product(stack), inner)
        product = reductions.matmul(rows, right, careful=False)
        return arrays.reshape(product, *stack, *b.dims(right)[1:])
    if left.type.rank == 1:
        product = _stacked_matmul(cx, arrays.expand(left, [0]), right)
        return operations.item(cx, product, (..., 0, slice(None)))
    stacks = [arrays.broadcast(0, *b.dims(side)[:-2]) for side in (left, right)]
    check_broadcast(stacks)
    stack = [b.measure(n) for n in shapes.broadcast_shapes([side.shape for side in stacks])]

    def layers(side: Value) -> Value:
        matrix = b.dims(side)[-2:]
        whole = arrays.copy(arrays.broadcast(side, *stack, *matrix))
        return arrays.reshape(whole, extents.product(stack), *matrix)

    product = reductions.matmul(layers(left), layers(right), careful=False)
    return arrays.reshape(product, *stack, *b.dims(product)[1:])


def contracted(a: Any, b: Any, axes_a: tuple[int, ...], axes_b: tuple[int, ...]) -> Any:
    """The sum of products over paired axes, as one matrix product; a scalar if no axis is left."""
    paired = tuple([a.shape[k] for k in axes_a])
    if paired != tuple([b.shape[k] for k in axes_b]):
        raise ValueError("shape mismatch for a sum of products")
    free_a, free_b = other_axes(a, axes_a), other_axes(b, axes_b)
    rows, columns = tuple([a.shape[k] for k in free_a]), tuple([b.shape[k] for k in free_b])
    left, right = a.transpose(free_a + axes_a), b.transpose(axes_b + free_b)
    m, k, n = math.prod(rows), math.prod(paired), math.prod(columns)
    if len(rows) > 1 or len(paired) != 1:
        left = regrouped(left, (m, k) if rows else (k,))
    if len(columns) > 1 or len(paired) != 1:
        right = regrouped(right, (k, n) if columns else (k,))
    product = np.matmul(left, right)
    return regrouped(product, rows + columns) if max(len(rows), len(columns)) > 1 else product


@method(np.ndarray, "dot")
@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        product = np.multiply(a, b)
    elif b.ndim <= 2:
        product = np.matmul(a, b)
    else:
        product = contracted(a, b, (a.ndim - 1,), (b.ndim - 2,))
    if out is None:
        return product
    if out.shape != product.shape or out.dtype != product.dtype:
        raise ValueError("output array is not acceptable")
    out[...] = product
    return out


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    return contracted(a, b, (a.ndim - 1,), (b.ndim - 1,)) if a.ndim and b.ndim else a * b


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b, axes = np.asarray(a), np.asarray(b), static(axes, "the axes of a product")
    first, second = axes if isinstance(axes, tuple) else (range(-axes, 0), range(axes))
    first, second = [tuple(side) if isinstance(side, range) else side for side in (first, second)]
    return np.asarray(contracted(a, b, some_axes(first, a.ndim), some_axes(second, b.ndim)))


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return np.matmul(entries(a).conj(), entries(b))


@implements(np.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: Any = -1, keepdims: Any = False) -> Any:
    a, b = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("vecdot: the vectors differ in length")
    terms = a.conj() * b
    total = np.sum(terms, -1).astype(terms.dtype)
    return np.expand_dims(total, axis) if keepdims else total


@implements("numpy.matvec")
def matvec(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) < 2 or np.ndim(x2) < 1:
        raise ValueError("an operand has too few axes")
    return np.matmul(x1, x2) if np.ndim(x2) == 1 else np.matmul(x1, np.expand_dims(x2, -1))[..., 0]


@implements("numpy.vecmat")
def vecmat(x1: Any, x2: Any, /) -> Any:
    return matvec(np.matrix_transpose(x2), np.asarray(x1).conj())


@implements(np.outer)
def outer(a: Any, b: Any) -> Any:
    return entries(a)[:, None] * entries(b)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(np.asarray(a), np.asarray(b))
    a, b = with_rank(a, np.ndim(b)), with_rank(b, np.ndim(a))
    blocks = a[(slice(None), None) * a.ndim] * b[(None, slice(None)) * b.ndim]
    return regrouped(blocks, tuple([m * n for m, n in zip(a.shape, b.shape, strict=True)]))


@native
def _component_count(cx: Context, vectors: Any) -> Any:
    """The length of the last axis. If inputs alone decide it, they are specialised on."""
    extent, length = vectors.shape[-1], v.known(b.dims(vectors)[-1])
    if isinstance(extent, Sliced) and extent == Sliced(extent.whole, None, 2, 1):
        require(length.eq(2), ValueError, "a cross product needs vectors of length 2 or 3")
        return 2
    parts = extent.parts if isinstance(extent, Stretch) else (extent,)
    origins = cx.inputs.origins
    if all(isinstance(part, Axis) and part.array in origins for part in parts):
        return demands.static(cx, length, "the length of a vector")
    return length


def _components(vectors: Any, axis: Any) -> Any:
    if np.ndim(vectors) == 0:
        raise ValueError("a cross product needs vectors")
    vectors = np.moveaxis(vectors, axis, -1)
    count = _component_count(vectors)
    if count not in (2, 3):
        raise ValueError("a cross product needs vectors of length 2 or 3")
    if not is_known(count) and count == 2:
        # The rank of the result would depend on it.
        raise UnsupportedError("write out this cross product of plane vectors: x1 * y2 - y1 * x2")
    rest = (slice(None),) * (vectors.ndim - 1)
    return [vectors[(*rest, k)] for k in range(count if is_known(count) else 3)]


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    p, q = _components(a, axisa), _components(b, axisb)
    z = p[0] * q[1] - p[1] * q[0]
    if len(p) == len(q) == 2:
        return np.asarray(z)
    if len(p) == 2:
        x, y = p[1] * q[2], -p[0] * q[2]
    elif len(q) == 2:
        x, y = -p[2] * q[1], p[2] * q[0]
    else:
        x, y = p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2]
    return np.stack((x, y, z), axisc)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    a, n = square_matrices(a), integer(n)
    if a.dtype.kind not in "fc":
        n = static(n, "the power of an integer matrix")  # its sign decides the dtype
    if n == 1:  # NumPy gives the very array
        return a
    base = np.linalg.inv(a) if n < 0 else a.copy()
    power, remaining = identities(base).copy(), abs(n)
    is_first = True
    while remaining > 0:
        if remaining % 2 == 1:
            power = base.copy() if is_first else power @ base
            is_first = False
        remaining //= 2
        if remaining > 0:
            base = base @ base
    return power


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    factors = [np.asarray(a) for a in arrays]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    ranks = [a.ndim for a in factors]
    if len(ranks) > 2 and (min(ranks) < 1 or max(ranks) > 2 or min(ranks[1:-1]) < 2):
        raise LinAlgError("multi_dot takes matrices, and vectors only at either end")
    # Starting from a vector keeps every product a vector.
    if ranks[-1] == 1:
        return functools.reduce(lambda right, a: np.dot(a, right), factors[-2::-1], factors[-1])
    return functools.reduce(np.dot, factors[1:], factors[0])
