"""Operations on arrays that NumPy has no function for: the chain rule's, above all."""

from typing import Any

import numpy as np


def chain(a: Any, b: Any) -> Any:
    """a * b, but 0 wherever either is 0, even if the other is infinite or NaN."""
    product = a * b
    if np.isnan(product).any():
        return np.where((a == 0) | (b == 0), 0, product)[()]
    return product


def chain_matmul(a: Any, b: Any) -> Any:
    """a @ b, where zero times anything is zero."""
    product = a @ b
    if not np.isnan(product).any():
        return product
    if b.ndim == 1:
        return chain(a, b).sum(axis=-1)
    rows = [chain(row[..., None], b).sum(axis=-2) for row in np.moveaxis(np.atleast_2d(a), -2, 0)]
    return np.stack(rows, axis=-2).reshape(product.shape)


def sum_to(a: Any, shape: tuple[int, ...]) -> Any:
    """Undo broadcasting: sum over the axes along which `shape` was stretched."""
    axes = tuple(k for k, n in enumerate(shape) if n != a.shape[k])
    return a.sum(axes, np.result_type(a, float), keepdims=True).astype(a.dtype) if axes else a


def wide_matmul(a: Any, b: Any, product: Any = np.matmul) -> Any:
    """a @ b. A long sum is cut into blocks, which are added up in double precision."""
    if a.shape[-1] <= 4096:
        return product(a, b)
    ends = range(4096, a.shape[-1], 4096)
    blocks = zip(np.split(a, ends, -1), np.split(b, ends, max(b.ndim - 2, 0)), strict=True)
    return sum((product(*pair) for pair in blocks), np.float64(0)).astype(a.dtype)


def wide_add_at(a: Any, index: Any, terms: Any) -> None:
    """np.add.at, with the terms of each entry added up in double precision."""
    totals = np.empty(a.shape, np.result_type(a, float))
    totals[index] = a[index]
    np.add.at(totals, index, np.asarray(terms, totals.dtype))
    a[index] = totals[index]


def placement(first: Any, second: Any) -> tuple[int, ...]:
    """How far the second vector starts from the first, and their strides, all in entries."""
    gap = second.ctypes.data - first.ctypes.data
    return tuple(size // first.itemsize for size in (gap, *first.strides, *second.strides))


def imaginary_part(z: Any) -> Any:
    """z.imag, but not as a view."""
    return +z.imag


def from_parts(real: Any, imag: Any) -> Any:
    """real + 1j * imag, but with infinities and the signs of zeros as they are."""
    z = np.empty(np.broadcast(real, imag).shape, np.result_type(real, imag, 1j))
    z.real, z.imag = real, imag
    return z[()]


def stretch(*lengths: int) -> int:
    """What these lengths of an axis broadcast to."""
    return next((n for n in lengths if n != 1), 1)


def check_index(index: Any, length: int) -> None:
    """Raise as the indexing would have, whose result the derivative does not need."""
    wrong = np.extract((index < -length) | (index >= length), index)
    if wrong.size:
        raise IndexError(f"index {wrong[0]} is out of bounds for an axis with size {length}")
