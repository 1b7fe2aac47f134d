"""Helpers for NumPy source."""

from typing import Any

import numpy as np

from s2sad.runtime.shared import UnsupportedError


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


def stretch(*lengths: int) -> int:
    return next((n for n in lengths if n != 1), 1)


def check_index(index: Any, length: int) -> None:
    wrong = np.extract((index < -length) | (index >= length), index)
    if wrong.size:
        raise IndexError(f"index {wrong[0]} is out of bounds for an axis with size {length}")


def outside(site: int | None, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call code that has no derivative; nothing that it is given has one either."""
    return function(*args, **keywords)


def holding(container: Any, *arrays: Any) -> Any:
    """An argument for outside code, which can reach `arrays` through it."""
    return container


def call_method(owner: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(owner, name)(*args, **keywords)


class UnexpectedResult(TypeError):  # noqa: N818
    """A call to outside code returned another kind of thing than this source was written for."""


def form_of(value: Any, leaves: list[Any]) -> Any:
    if type(value) is tuple:
        return ("tuple", *(form_of(item, leaves) for item in value))
    if value is None:
        return "None"
    leaves.append(value)
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return ("array", value.dtype.name, value.ndim)
    if isinstance(value, np.number | np.bool_):
        return ("scalar", value.dtype.name)
    return type(value).__name__ if type(value) in (bool, int, float, complex) else "object"


def refuse_views(arrays: Any, given: Any) -> None:
    if any(np.may_share_memory(array, other) for array in arrays for other in given):
        raise UnsupportedError("this call returns a view of an array, and one of them is written")


def expect(value: Any, form: Any, site: int, *given: Any) -> list[Any]:
    """The numbers and arrays in `value`, which must not be views of the arrays `given`."""
    leaves: list[Any] = []
    if (found := form_of(value, leaves)) != form:
        raise UnexpectedResult(f"expected {form}, got {found}", site, found)
    if given:
        refuse_views([leaf for leaf in leaves if type(leaf) is np.ndarray], given)
    return [leaf.copy() if type(leaf) is np.ndarray else leaf for leaf in leaves]
