"""The operators, subscripts and methods that compute something from sparse matrices."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from s2sad.library.intrinsics import integer, is_known, static
from s2sad.library.scipy.sparse import matrix as m
from s2sad.library.scipy.sparse import triplets as t
from s2sad.library.scipy.sparse.triplets import FILL, FORMAT, LOOSE, ORDER, ZEROS, Triplets

_Overlay = TypeVar("_Overlay", bound=Callable[..., Any])
_KEEP_ZERO = """abs sin tan sinh tanh arcsin arctan arcsinh arctanh expm1 log1p sqrt sign
    deg2rad rad2deg conj conjugate real imag"""


def _operation(*names: str) -> Callable[[_Overlay], _Overlay]:
    def register(overlay: _Overlay) -> _Overlay:
        m.OPERATIONS.update(dict.fromkeys(names or [overlay.__name__.strip("_")], overlay))
        return overlay

    return register


def _is_sparse(a: Any) -> bool:
    return isinstance(a, Triplets)


def _inherited(a: Triplets, b: Triplets) -> Any:
    """The doubts about the result of an element-wise operation, from which SciPy drops zeros."""
    doubts = ZEROS | (a.doubts & FORMAT) | (FILL if a.format == "bsr" else 0)
    for x in (a, b):
        doubts |= ORDER if x.format in ("csr", "csc") and x.doubts & (LOOSE | ORDER) else 0
    return doubts


def _in_order_of(a: Triplets, found: Triplets, doubts: Any) -> Triplets:
    found = t.stored(Triplets(*found[:4]), "csc" if a.format == "csc" else "csr")
    return t.with_data(found, found.data, doubts)


@_operation()
def _neg(a: Triplets) -> Any:
    return t.with_data(a, -a.data)


@_operation()
def add(a: Any, b: Any) -> Any:
    if _is_sparse(a) and _is_sparse(b):
        if a.shape != b.shape:
            raise ValueError("inconsistent shapes")
        return _in_order_of(a, t.joined([(a, (0, 0)), (b, (0, 0))], a.shape), _inherited(a, b))
    a, b = (a, b) if _is_sparse(a) else (b, a)
    if np.ndim(b):
        return t.dense(a) + np.broadcast_to(b, a.shape)
    if b != 0:
        raise NotImplementedError("adding a nonzero scalar to a sparse array is not supported")
    return _copy(a) if is_known(b) or t.is_constant(np.asarray(b)) else NotImplemented


@_operation()
def _sub(a: Any, b: Any) -> Any:
    return add(a, _neg(b) if _is_sparse(b) else -b)


@_operation("mul", "multiply")
def multiply(a: Any, b: Any) -> Any:
    a, b = (a, b) if _is_sparse(a) else (b, a)
    if _is_sparse(b):
        return _in_order_of(a, _entrywise(a, b), _inherited(a, b))
    if np.ndim(b) == 0:
        return t.with_data(a, a.data * b)
    b = np.atleast_2d(b)
    a = _stretched(a, np.broadcast_shapes(a.shape, b.shape))
    factors = np.broadcast_to(b, a.shape)[a.row, a.col]
    return t.with_data(a, a.data * t.as_long(factors, a.data), ORDER)


def _stretched(a: Triplets, shape: Any) -> Triplets:
    """Broadcast to `shape`."""
    down, across = shape[0] // max(a.shape[0], 1), shape[1] // max(a.shape[1], 1)
    places = np.arange(len(a.data) * down * across)
    own, copy = places // max(down * across, 1), places % max(down * across, 1)
    row, col = t.picked(a.row, own) + copy // max(across, 1), t.picked(a.col, own)
    return Triplets(
        t.picked(a.data, own), row, col + copy % max(across, 1), shape, a.doubts | LOOSE
    )


def _meeting(a: Triplets, row: Any, col: Any) -> Any:
    """The pairs of an entry of `a` and a position in `row` and `col` that have the same place."""
    rows, cols = np.concatenate([a.row, row]), np.concatenate([a.col, col])
    places, distinct, _ = t.distinct(rows, cols, a.shape)
    return t.pairs(places[: len(a.row)], places[len(a.row) :], len(distinct))


def _entrywise(a: Triplets, b: Triplets) -> Triplets:
    shape = np.broadcast_shapes(a.shape, b.shape)
    a, b = _stretched(a, shape), _stretched(b, shape)
    p, q = _meeting(a, b.row, b.col)
    data = t.picked(a.data, p) * t.picked(b.data, q)
    return Triplets(data, t.picked(a.row, p), t.picked(a.col, p), shape)


@_operation()
def _truediv(a: Any, b: Any) -> Any:
    if _is_sparse(b):
        return NotImplemented
    wide = np.result_type(a.data, np.float64) if np.ndim(b) == 0 else a.data.dtype
    return multiply(t.with_data(a, a.data.astype(wide)), np.divide(1, b))


@_operation()
def matmul(a: Any, b: Any) -> Any:
    if not _is_sparse(a):
        return t.times_dense(t.transposed(b), a.T).T if 0 < np.ndim(a) < 3 else NotImplemented
    if not _is_sparse(b):
        return t.times_dense(a, b) if 0 < np.ndim(b) < 3 else NotImplemented
    if a.shape[1] != b.shape[0]:
        raise ValueError("matmul: dimension mismatch")
    p, q = t.pairs(a.col, b.row, a.shape[1])
    data, shape = t.picked(a.data, p) * t.picked(b.data, q), (a.shape[0], b.shape[1])
    found = Triplets(data, t.picked(a.row, p), t.picked(b.col, q), shape)
    return _in_order_of(a, found, _inherited(a, b) | ORDER)


@_operation()
def _dot(a: Triplets, other: Any) -> Any:
    return matmul(a, other) if _is_sparse(other) or np.ndim(other) else multiply(a, other)


@_operation()
def _pow(a: Any, n: Any) -> Any:
    """That of the classes named `_matrix`."""
    if not (_is_sparse(a) and isinstance(n, int) and static(n) > 0):
        return NotImplemented
    found = _copy(a)
    for _ in (None,) * (static(n) - 1):
        found = matmul(found, a)
    return found


def _each(a: Triplets, function: Any) -> Triplets:
    a = t.stored(t.merged(a), a.format) if a.doubts & LOOSE else a
    return t.with_data(a, np.array(function(a.data)))


@_operation()
def _power(a: Any, n: Any) -> Any:
    if not _is_sparse(a) or _is_sparse(n) or np.ndim(n):
        return NotImplemented
    if n == 0:
        raise NotImplementedError("zero power is not supported as it would densify the matrix")
    if not a.doubts & ZEROS or a.format == "dia":
        return _each(a, lambda data: data**n)
    return _each(a, lambda data: np.where((data == 0) & (n < 0), np.inf, data) ** n)


def _define_function(name: str) -> None:
    function = getattr(np, name)
    m.OPERATIONS[name] = lambda a: _each(a, function)


for _name in _KEEP_ZERO.split():
    _define_function(_name)


@_operation()
def _copy(a: Triplets) -> Triplets:
    return t.with_data(a, a.data.copy())


@_operation()
def astype(a: Triplets, dtype: Any, copy: bool = True) -> Any:
    if a.data.dtype == np.dtype(dtype):
        return _copy(a) if copy else a
    return _each(t.with_data(a, a.data.astype(dtype)), lambda data: data)


@_operation("T", "transpose")
def _transpose(a: Triplets, axes: None = None, copy: bool = False) -> Any:
    is_shared = a.format in ("csr", "csc", "coo") and not copy
    return t.transposed(a if is_shared else _copy(a)) if axes is None else NotImplemented


@_operation("toarray", "todense")
def _toarray(a: Triplets) -> Any:
    return t.dense(t.transposed(a)).T if a.format == "csc" else t.dense(a)


@_operation("sum")
def total(a: Triplets, axis: Any = None) -> Any:
    data = a.data.astype(np.sum(a.data[:0]).dtype, copy=False)
    if axis is None:
        return np.sum(data)
    if static(axis) not in (-2, -1, 0, 1):
        return NotImplemented
    if static(axis) % 2:
        return t.summed(data, a.shape[:1], a.row)[:, None]
    return t.summed(data, a.shape[1:], a.col)[None]


@_operation()
def _mean(a: Triplets, axis: Any = None) -> Any:
    if (found := total(a, axis)) is NotImplemented:
        return found
    return found / (a.shape[0] * a.shape[1] if axis is None else a.shape[static(axis)])


def _define_extreme(name: str, function: Any) -> None:
    @_operation(name)
    def extreme(a: Triplets) -> Any:
        data = t.single(a).data
        has_gap = len(data) < a.shape[0] * a.shape[1]
        return function(np.concatenate([data, np.zeros(int(has_gap), data.dtype)]))


_define_extreme("max", np.max)
_define_extreme("min", np.min)


@_operation()
def _nonzero(a: Triplets) -> Any:
    a = t.merged(a) if a.format == "csc" else a
    is_sure = a.format in ("coo", "csr") and is_known(a.doubts) and not a.doubts & (ORDER | FORMAT)
    a = t.where(a, a.data != 0)
    return (a.row.astype(np.int32), a.col.astype(np.int32)) if is_sure else NotImplemented


@_operation()
def _count_nonzero(a: Triplets) -> Any:
    return np.count_nonzero(t.single(a).data)


@_operation()
def _diagonal(a: Triplets, k: Any = 0) -> Any:
    count = max(min(a.shape[0] + min(k, 0), a.shape[1] - max(k, 0)), 0)
    a = t.where(a, a.col - a.row == k)
    return t.summed(a.data, (count,), np.minimum(a.row, a.col))


@_operation()
def _trace(a: Triplets, offset: Any = 0) -> Any:
    return np.sum(_diagonal(a, offset))


def position(index: Any, count: Any) -> Any:
    if np.any((index < -count) | (index >= count)):
        raise IndexError("index out of range")
    return index + (index < 0) * count


def positions(index: Any, count: Any) -> Any:
    if isinstance(index, slice):
        return np.arange(count)[index].copy()
    if np.asarray(index).dtype.kind not in "iu":
        return np.arange(count)[index]
    return position(np.atleast_1d(index).astype(np.int64), count)


def is_outer(i: Any, j: Any) -> bool:
    return isinstance(i, slice) or isinstance(j, slice)


def are_plain(index: Any) -> bool:
    if len(index) != 2 or any(x is None or _is_sparse(x) for x in index):
        return False
    ranks = [1 if isinstance(x, slice) else np.ndim(x) for x in index]
    return max(ranks) <= (1 if is_outer(*index) else 2)


def is_whole(index: Any) -> bool:
    return isinstance(index, slice) and index.start is index.stop is index.step is None


def _rows(a: Triplets, index: Any) -> Triplets:
    if is_whole(index):
        return _copy(a)
    wanted = positions(index, a.shape[0]).ravel()
    p, q = t.pairs(wanted, a.row, a.shape[0])
    shape = len(wanted), a.shape[1]
    return Triplets(t.picked(a.data, q), p, t.picked(a.col, q), shape, a.doubts | LOOSE)


@_operation()
def getitem(a: Triplets, index: Any) -> Any:
    if not are_plain(index):
        return NotImplemented
    i, j = index
    if not is_outer(i, j) and np.ndim(i) == np.ndim(j) == 0:
        i, j = position(integer(i), a.shape[0]), position(integer(j), a.shape[1])
        terms = np.where((a.row == i) & (a.col == j), a.data, a.data.dtype.type(0))
        return np.sum(terms, dtype=a.data.dtype)
    if not is_outer(i, j) and max(np.ndim(i), np.ndim(j)) == 1:
        if a.format not in ("csr", "csc"):
            return NotImplemented
        i, j = np.broadcast_arrays(positions(i, a.shape[0]), positions(j, a.shape[1]))
        p, q = _meeting(a, i, j)
        return t.summed(t.picked(a.data, p), i.shape, q)[None]
    if not is_outer(i, j):
        if np.ndim(i) != 2 or not is_known(i.shape[1]) or i.shape[1] != 1:
            return NotImplemented
        if np.ndim(j) == 2 and not (is_known(len(j)) and len(j) == 1):
            return NotImplemented
    minor = i if a.format == "csc" else j
    keeps_order = isinstance(minor, slice) and minor.step is None
    found = t.transposed(_rows(t.transposed(_rows(a, i)), j))
    doubts = a.doubts & (ZEROS | FILL) | (0 if keeps_order and not a.doubts & ~ZEROS else ORDER)
    return _in_order_of(a, found, doubts)


m.OPERATIONS["getH"] = lambda a: t.transposed(_each(a, np.conj))
m.OPERATIONS["getrow"] = lambda a, i: getitem(a, (i, slice(None)))
m.OPERATIONS["getcol"] = lambda a, j: getitem(a, (slice(None), j))
