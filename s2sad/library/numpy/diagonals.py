"""Diagonals and triangles of matrices."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements, method
from s2sad.library.intrinsics import integer, is_known
from s2sad.library.numpy._arguments import some_axes
from s2sad.library.numpy._memory import entries, may_share, regrouped
from s2sad.library.numpy.indexing import put_in_turn


def _planes(a: Any, axis1: Any, axis2: Any) -> Any:
    """`a` with the two axes last."""
    if np.ndim(a) < 2:
        raise ValueError("a diagonal needs an array with at least two axes")
    return np.moveaxis(a, some_axes((axis1, axis2), np.ndim(a)), (-2, -1))


def _diagonal_slice(rows: Any, columns: Any, offset: Any) -> slice:
    """Where a diagonal lies among the entries of a matrix."""
    top, left = max(-integer(offset), 0), max(integer(offset), 0)
    start, length = top * columns + left, max(min(rows - top, columns - left), 0)
    return slice(start, start + length * (columns + 1), columns + 1)


@method(np.ndarray, "diagonal")
@implements(np.diagonal)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    # As in NumPy this is a view. Where reshaping might copy, a write that could tell is refused.
    planes = _planes(a, axis1, axis2)
    *stack, rows, columns = planes.shape
    return planes.reshape((*stack, rows * columns))[..., _diagonal_slice(rows, columns, offset)]


@method(np.ndarray, "trace")
@implements(np.trace)
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    planes = _planes(a, axis1, axis2)
    *stack, rows, columns = planes.shape
    if not stack and is_known((rows, columns, offset)) and 0 < rows == columns <= 4 and not offset:
        return np.sum(np.array([planes[k, k] for k in range(rows)]), dtype=dtype)
    flat = regrouped(planes, (*stack, rows * columns))
    return np.sum(flat[..., _diagonal_slice(rows, columns, offset)], -1, dtype)


@implements(np.diagflat)
def diagflat(v: Any, k: Any = 0) -> Any:
    values = entries(v)
    size = len(values) + abs(integer(k))
    if is_known((size, k)) and 0 < size <= 4 and not k:
        rows = [[values[i] if i == j else False for j in range(size)] for i in range(size)]
        return np.array(rows, values.dtype)
    made = np.zeros((size, size), values.dtype)
    made.reshape(size * size)[_diagonal_slice(size, size, k)] = values
    return made


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> Any:
    if np.ndim(v) not in (1, 2):
        raise ValueError("np.diag needs a vector or a matrix")
    return diagflat(v, k) if np.ndim(v) == 1 else diagonal(v, k)


def _cube_side(a: Any) -> Any:
    if a.ndim < 2:
        raise ValueError("a diagonal needs an array with at least two axes")
    if a.shape != (len(a),) * a.ndim:
        raise ValueError("all the axes must have the same length")
    return len(a)


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: Any = False) -> None:
    if a.ndim != 2:
        index = diag_indices(_cube_side(a), a.ndim)
    elif wrap:
        places = np.arange(0, a.size, a.shape[1] + 1)
        index = (places // a.shape[1], places % a.shape[1])
    else:
        index = diag_indices(min(a.shape))
    if np.ndim(val) == 0:
        a[index] = val
    elif may_share(a, val):
        put_in_turn(a, np.ravel_multi_index(index, a.shape), val)
    elif np.size(val):
        a[index] = np.resize(val, len(index[0]))


@implements(np.diag_indices)
def diag_indices(n: Any, ndim: Any = 2) -> Any:
    return (np.arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> Any:
    return diag_indices(_cube_side(arr), arr.ndim)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (np.arange(N)[:, None] + k >= np.arange(N if M is None else M)).astype(dtype)


def _lower_mask(m: Any, k: Any) -> Any:
    """A vector stands for a square matrix whose rows are all alike."""
    if m.ndim == 0:
        raise TypeError("a triangle needs an array with at least one axis")
    return np.tri(m.shape[-min(m.ndim, 2)], m.shape[-1], k, bool)


@implements(np.tril)
def tril(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return np.where(_lower_mask(m, k), m, m.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return np.where(_lower_mask(m, k - 1), m.dtype.type(0), m)


@implements(np.tril_indices)
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(np.tri(n, m, k, bool))


@implements(np.triu_indices)
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(~np.tri(n, m, k - 1, bool))


@implements(np.tril_indices_from)
def tril_indices_from(arr: Any, k: Any = 0) -> Any:
    rows, columns = arr.shape
    return tril_indices(rows, k, columns)


@implements(np.triu_indices_from)
def triu_indices_from(arr: Any, k: Any = 0) -> Any:
    rows, columns = arr.shape
    return triu_indices(rows, k, columns)


@implements(np.mask_indices)
def mask_indices(n: Any, mask_func: Any, k: Any = 0) -> Any:
    return np.nonzero(mask_func(np.ones((n, n), int), k))
