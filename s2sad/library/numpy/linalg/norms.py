"""Norms of vectors and matrices. Each has gradient 0 at 0, since zero wins in the chain rule."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import fixed, static
from s2sad.library.numpy._arguments import inexact, one_axis, some_axes
from s2sad.library.numpy._axes import reduced_shape
from s2sad.library.numpy.linalg._stacks import identities, matrices


def _euclidean(x: Any, axes: Any, keepdims: Any) -> Any:
    squares = x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
    return np.sqrt(np.sum(squares, axes, keepdims=keepdims))


def _of_vectors(x: Any, order: Any, axes: Any, keepdims: Any) -> Any:
    if isinstance(order, str):
        raise ValueError("Invalid norm order for vectors")
    if order is None or order == 2:
        return _euclidean(x, axes, keepdims)
    sizes = np.abs(x)
    if order == np.inf:
        return np.max(sizes, axes, keepdims=keepdims, initial=0)
    if order == -np.inf:
        return np.min(sizes, axes, keepdims=keepdims)
    if order == 0:
        return np.sum(sizes != 0, axes, sizes.dtype, keepdims=keepdims)
    return np.sum(sizes ** float(order), axes, keepdims=keepdims) ** (1 / float(order))


def _of_matrices(x: Any, order: Any, rows: Any, columns: Any, keepdims: Any) -> Any:
    if rows == columns:
        raise ValueError("Duplicate axes given.")
    if order in (None, "fro", "f"):
        return _euclidean(x, (rows, columns), keepdims)
    ordered = np.moveaxis(x, (rows, columns), (-2, -1))
    if order in (2, -2, "nuc"):
        sizes = np.linalg.svdvals(ordered)
    elif order in (1, -1, np.inf, -np.inf):
        sizes = np.sum(np.abs(ordered), -2 if order in (1, -1) else -1)
    else:
        raise ValueError("Invalid norm order for matrices.")
    if order == "nuc":
        found = np.sum(sizes, -1)
    else:
        found = np.max(sizes, -1, initial=0) if order > 0 else np.min(sizes, -1)
    return np.reshape(found, reduced_shape(x, (rows, columns), True)) if keepdims else found


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x, order, keepdims = inexact(x), static(ord, "the order of a norm"), static(keepdims)
    if axis is None and order is None:
        return _euclidean(x, None, keepdims)
    axis = tuple(range(x.ndim)) if axis is None else static(axis, "this axis")
    axes = [one_axis(k, x.ndim) for k in (axis if isinstance(axis, tuple) else (axis,))]
    if len(axes) == 1:
        return _of_vectors(x, order, axes[0], keepdims)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    return _of_matrices(x, order, axes[0], axes[1], keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    x = inexact(x)
    return _of_vectors(x, static(ord, "the order of a norm"), some_axes(axis, x.ndim), keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x, order = matrices(x), static(p, "the order of a norm")
    if min(x.shape[-2:]) == 0:
        raise LinAlgError("cond is not defined on empty arrays")
    if order not in (None, 2, -2):
        is_singular = np.asarray(~(np.linalg.slogdet(fixed(x))[1] > -np.inf))
        inverse = np.linalg.inv(np.where(is_singular[..., None, None], identities(x), x))
        product = matrix_norm(x, ord=order) * matrix_norm(inverse, ord=order)
        has_failed = (is_singular | np.isnan(product)) & ~np.any(np.isnan(x), (-2, -1))
        return np.where(has_failed, np.inf, product)[()]
    values = np.linalg.svdvals(np.where(np.any(np.isinf(x), (-2, -1), keepdims=True), 0, x))
    largest, smallest = values[..., 0], values[..., -1]
    ratio = smallest / largest if order == -2 else largest / smallest
    return np.where(np.isnan(ratio), np.inf, ratio)[()]


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: Any = False, *, rtol: Any = None) -> Any:
    a = np.asarray(A)
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if a.ndim < 2:
        return int(np.sum(a != 0) > 0)
    values = -np.sort(-np.abs(np.linalg.eigvalsh(a))) if hermitian else np.linalg.svdvals(a)
    if tol is not None:
        return np.sum(values > np.asarray(tol)[..., None], -1)
    if rtol is None:
        rtol = max(a.shape[-2:]) * np.finfo(values.dtype).eps
    return np.sum(values > values[..., :1] * np.asarray(rtol)[..., None], -1)
