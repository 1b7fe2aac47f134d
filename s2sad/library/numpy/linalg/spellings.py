"""The names in `np.linalg` for what other functions do. Most work on the last axes."""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import static
from s2sad.library.numpy._memory import entries, regrouped
from s2sad.library.numpy.linalg import products
from s2sad.library.numpy.shape import matrix_transpose

implements(np.linalg.matmul)(products.matmul)
implements(np.linalg.tensordot)(products.tensordot)
implements(np.linalg.vecdot)(products.vecdot)
implements(np.linalg.matrix_transpose)(matrix_transpose)


@implements(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@implements(np.linalg.trace)
def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


@implements(np.linalg.outer)
def outer(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return np.outer(x1, x2)


@implements(np.linalg.cross)
def cross(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    if np.shape(x1)[axis] != 3 or np.shape(x2)[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return np.cross(x1, x2, axis=axis)


def _as_square(a: Any, rank: Any) -> Any:
    """The matrix whose rows run over the first `rank` axes."""
    side = math.prod(a.shape[rank:])
    if a.size != side * side:
        raise LinAlgError("the leading and the trailing axes must have as many entries")
    return regrouped(a, (side, side))


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: Any = 2) -> Any:
    a, ind = np.asarray(a), static(ind, "the number of axes")
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    return regrouped(np.linalg.inv(_as_square(a, ind)), a.shape[ind:] + a.shape[:ind])


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, rank = np.asarray(a), np.ndim(b)
    if axes is not None:
        a = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    return regrouped(np.linalg.solve(_as_square(a, rank), entries(b)), a.shape[rank:])
