"""Copying arrays, and seeing them as something else."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.frontend import containers
from s2sad.frontend.registry import attribute, implements, method, native
from s2sad.library.indexing import coordinates, put_in_turn, take
from s2sad.library.shaping import with_rank
from s2sad.library.support import integer, refuse


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return np.asarray(with_rank(a, 1), dtype, "C")


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return np.asarray(with_rank(a, 1), dtype, "F")


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    a = np.asarray(a, dtype, order)
    if np.sum(~np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, np.ndarray):
        raise TypeError("the destination of np.copyto must be an array")
    is_weak = type(src) in (int, float, complex)
    given = np.result_type(src, dst.dtype) if is_weak else np.asarray(src).dtype
    if not np.can_cast(given, dst.dtype, casting):
        raise TypeError("cannot cast the source to this dtype under the rule given by `casting`")
    if where is True:
        dst[...] = src if is_weak else np.asarray(src)
    elif np.asarray(where).dtype.kind != "b":
        raise TypeError("`where` must be boolean")
    else:
        dst[...] = np.where(where, np.asarray(src, dst.dtype), dst)


@method(np.ndarray, "view")
def view(a: Any, dtype: Any = None, type: Any = None) -> Any:
    keeps_dtype = dtype is None or dtype is np.ndarray or np.dtype(dtype) == a.dtype
    if not keeps_dtype or not (type is None or type is np.ndarray):
        refuse("viewing an array as another type is not supported", "convert it with astype")
    return a[...] if isinstance(a, np.ndarray) else a


@method(np.ndarray, "tolist")
def tolist(a: Any) -> Any:
    if a.ndim == 0:
        return a.item()
    if a.ndim == 1:
        return [entry.item() for entry in a]
    if a.ndim == 2:
        return [[entry.item() for entry in row] for row in a]
    return [tolist(part) for part in a]


@implements(np.iterable)
def iterable(y: Any) -> Any:
    if isinstance(y, np.ndarray):
        return y.ndim > 0
    return hasattr(type(y), "__iter__")


@attribute(np.ndarray, "nbytes")
def nbytes(a: Any) -> Any:
    return a.size * a.itemsize


class Flat:
    """`a.flat`: reading from it copies, and writing to it reaches `a` whatever its layout."""

    base: Any

    def __len__(self) -> Any:
        return self.base.size

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(self.base.size))

    def __array__(self) -> Any:
        return self.base.ravel()

    def __getattr__(self, name: str) -> Any:
        refuse("the attributes of `flat` are not supported", "use flatten() or ravel()")

    def __getitem__(self, index: Any) -> Any:
        a = with_rank(self.base, 1)
        if isinstance(index, slice) or index is ... or np.ndim(index):
            return take(a, _positions(a.size, index))
        return a[coordinates(integer(index), a.shape)]

    def __setitem__(self, index: Any, values: Any) -> None:
        a = with_rank(self.base, 1)
        if isinstance(index, slice) or index is ... or np.ndim(index):
            source = np.asarray(values) if isinstance(values, Flat) else values
            put_in_turn(a, _positions(a.size, index), source)
        else:
            a[coordinates(integer(index), a.shape)] = values


def _positions(size: Any, index: Any) -> Any:
    if isinstance(index, slice) or index is ... or np.asarray(index).dtype.kind == "b":
        return np.arange(size)[index]
    return index


@attribute(np.ndarray, "flat")
@native
def flat(a: Any) -> Any:
    return containers.new_dict({"base": a}, Flat)
