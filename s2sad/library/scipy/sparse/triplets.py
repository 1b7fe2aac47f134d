"""A sparse matrix as lowered code has it, and the steps that its operations share.

SciPy drops an entry that comes out as zero. A differentiated one has a slope, so it stays here,
and the matrix's `doubts` say how its arrays may then differ from SciPy's.
"""

from typing import Any, NamedTuple

import numpy as np

from s2sad.library.intrinsics import integer, orders, primitive
from s2sad.library.scipy._solving import varies
from s2sad.primitives import arrays, lists, sparse, writes

LOOSE = 1  # entries may repeat, or be out of order: by column for CSC, and else by row
ZEROS = 2  # SciPy has dropped those that are zero
ORDER = 4  # it has them in another order
FILL = 8  # it may store more zeros
FORMAT = 16  # it chooses the format by the entries
ADD, SET, CLEAR_ROW, CLEAR_COLUMN = range(4)  # the kinds of assignment in a log


class Triplets(NamedTuple):
    data: Any
    row: Any
    col: Any
    shape: Any
    doubts: Any = LOOSE
    format: str = "coo"  # in whose order they are. Only "csr" and "csc" promise one


def picked(a: Any, places: Any) -> Any:
    return primitive(arrays.take, a, places, unique=False)


def summed(terms: Any, count: Any, *places: Any) -> Any:
    totals = np.zeros((*count, *terms.shape[1:]), terms.dtype)
    primitive(writes.scatter, totals, terms, *places, add=True, unique=False)
    return totals


def as_long(a: Any, other: Any) -> Any:
    """`a`, which is known to be as long as `other`."""
    return primitive(arrays.sized, a, len(other))


def indexes(given: Any, data: Any) -> Any:
    """A tuple holds the pointers of a compressed matrix."""
    if isinstance(given, tuple):
        return primitive(sparse.rows, given[0], len(data))
    return as_long(given.astype(np.int64, copy=False), data)


def are_alike(first: Any, second: Any) -> Any:
    """Whether two pairs of `indexes` name the same places, in one order."""
    mine, theirs = [
        (indexes(row, row), indexes(col, row))
        if isinstance(col, tuple)
        else (indexes(row, col), col)
        for row, col in (first, second)
    ]
    return np.array_equal(mine[0], theirs[0]) and np.array_equal(mine[1], theirs[1])


def pairs(first: Any, second: Any, limit: Any) -> Any:
    p, q = primitive(sparse.pairs, first, second, limit)
    return p, as_long(q, p)


def with_data(a: Triplets, data: Any, doubts: Any = 0) -> Triplets:
    return Triplets(data, a.row, a.col, a.shape, a.doubts | doubts, a.format)


def transposed(a: Triplets) -> Triplets:
    format = {"csr": "csc", "csc": "csr"}.get(a.format, "coo")
    doubts = a.doubts | (LOOSE if format == "coo" else 0) | (ORDER if a.format == "bsr" else 0)
    return Triplets(a.data, a.col, a.row, a.shape[::-1], doubts, format)


def where(a: Triplets, is_kept: Any) -> Triplets:
    kept = np.flatnonzero(is_kept)
    data, row, col = picked(a.data, kept), picked(a.row, kept), picked(a.col, kept)
    return Triplets(data, row, col, a.shape, a.doubts, a.format)


def is_constant(data: Any) -> Any:
    return not (orders() and data.dtype.kind in "fc" and varies(data))


def pruned(a: Triplets) -> Triplets:
    """Without the zeros that SciPy has dropped, if they have no slopes."""
    if not (a.doubts & ZEROS and is_constant(a.data)):
        return a
    a = where(a, a.data != 0)
    return Triplets(a.data, a.row, a.col, a.shape, a.doubts & ~ZEROS, a.format)


def distinct(row: Any, col: Any, shape: Any) -> Any:
    places, row, col = primitive(sparse.distinct, row, col, *shape)
    return places, row, as_long(col, row)


def merged(a: Triplets) -> Triplets:
    """In order by row, with the sum of the entries that share a place."""
    if not a.doubts & LOOSE and a.format != "csc":
        return Triplets(a.data.copy(), a.row, a.col, a.shape, a.doubts & ~ORDER, "csr")
    places, row, col = distinct(a.row, a.col, a.shape)
    data = summed(a.data, row.shape, places)
    return Triplets(data, row, col, a.shape, a.doubts & ~(LOOSE | ORDER), "csr")


def single(a: Triplets) -> Triplets:
    """With one entry for each place."""
    return merged(a) if a.doubts & LOOSE else a


def stored(a: Triplets, format: str) -> Triplets:
    """As a matrix of this format holds them."""
    doubts = a.doubts
    if format == a.format or format in ("coo", "bsr") and a.format != "csc":
        doubts |= ORDER if format == "bsr" else 0
    elif format in ("coo", "bsr"):
        doubts |= LOOSE | (ORDER if format == "bsr" else 0)
    else:
        a = transposed(merged(transposed(a))) if format == "csc" else merged(a)
        doubts = a.doubts | (ORDER if format == "dok" else 0)
    doubts |= {"dia": ZEROS, "bsr": FILL}.get(format, 0)
    a = Triplets(a.data, a.row, a.col, a.shape, doubts, format)
    return a if format == "dia" else pruned(a)


def joined(parts: Any, shape: Any, doubts: Any = 0) -> Triplets:
    """`parts` has pairs of a matrix and the place of its corner."""
    for part, _ in parts:
        doubts |= part.doubts & (ZEROS | FILL)
    data = np.concatenate([part.data for part, _ in parts])
    row = np.concatenate([part.row + corner[0] for part, corner in parts])
    col = np.concatenate([part.col + corner[1] for part, corner in parts])
    return Triplets(data, as_long(row, data), as_long(col, data), shape, doubts | LOOSE)


def from_dense(a: Any) -> Triplets:
    if isinstance(a, Triplets):
        return a
    a = np.atleast_2d(a)
    if a.ndim > 2:
        raise ValueError("a sparse matrix has two axes")
    flat = a.flatten()
    places = np.flatnonzero(flat) if is_constant(flat) else np.arange(len(flat))
    row, doubts = places // max(a.shape[1], 1), 0 if is_constant(flat) else ZEROS
    return Triplets(picked(flat, places), row, places - row * a.shape[1], a.shape, doubts)


def dense(a: Any) -> Any:
    return summed(a.data, a.shape, a.row, a.col) if isinstance(a, Triplets) else a


def times_dense(a: Triplets, x: Any) -> Any:
    if len(x) != a.shape[1]:
        raise ValueError("matmul: dimension mismatch")
    factors = a.data if x.ndim == 1 else a.data[:, None]
    return summed(factors * picked(x, a.col), a.shape[:1], a.row)


def sizes(shape: Any) -> Any:
    height, width = shape
    if height < 0 or width < 0:
        raise ValueError("'shape' elements cannot be negative")
    return integer(height), integer(width)


def replayed(a: Triplets, log: Any) -> Triplets:
    """After the assignments in `log`. Each entry counts unless a later one replaces it."""
    old, count = len(a.data), primitive(lists.length, log)
    row, col = np.empty(old + count, np.int64), np.empty(old + count, np.int64)
    data, kinds = np.empty(old + count, a.data.dtype), np.zeros(old + count, np.int64)
    row[:old], col[:old], data[:old] = a.row, a.col, a.data
    for k in range(count):
        row[old + k], col[old + k], data[old + k], kinds[old + k] = primitive(lists.get, log, k)
    places, rows, cols = distinct(row, col, a.shape)
    since = np.zeros(len(rows) + a.shape[0] + a.shape[1], np.int64)
    for k in range(old, old + count):
        line = row[k] if kinds[k] == CLEAR_ROW else a.shape[0] + col[k]
        if kinds[k] != ADD:
            since[places[k] if kinds[k] == SET else len(rows) + line] = k
    cleared = np.maximum(
        picked(since, len(rows) + row), picked(since, len(rows) + a.shape[0] + col)
    )
    counts = np.arange(old + count) >= np.maximum(picked(since, places), cleared)
    data = summed(np.where(counts, data, data.dtype.type(0)), rows.shape, places)
    return Triplets(data, rows, cols, a.shape, a.doubts & ~(LOOSE | ORDER), "csr")


def opened(data: Any, row: Any, col: Any, shape: Any, doubts: Any, log: Any, format: str) -> Any:
    shape = shape if len(shape) == 2 else (1, *shape)
    a = Triplets(data, indexes(row, data), indexes(col, data), shape, doubts, format)
    if log is None:
        return a
    a = replayed(a, log)
    return pruned(Triplets(*a[:4], a.doubts | ZEROS | (ORDER if format == "dok" else 0), format))
