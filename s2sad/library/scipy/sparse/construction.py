"""The classes of sparse matrices, and the functions that build matrices or test for them."""

import functools
import sys
from typing import Any

import numpy as np

from s2sad.frontend.core import host, iteration, operations, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.kinds import Args, Keywords, is_sequence
from s2sad.frontend.core.registry import implements, native, takes_objects
from s2sad.frontend.core.results import class_of
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.library.intrinsics import integer, primitive, static
from s2sad.library.scipy._solving import scipys
from s2sad.library.scipy.sparse import algebra, limits, members
from s2sad.library.scipy.sparse import matrix as m
from s2sad.library.scipy.sparse import triplets as t
from s2sad.library.scipy.sparse.triplets import FILL, FORMAT, LOOSE, ORDER, ZEROS, Triplets
from s2sad.primitives import sparse

_COMMON_TYPE = "that of np.common_type"


def _define_test(name: str, *bases: str) -> None:
    @implements(f"scipy.sparse.{name}")
    @native
    def test(cx: Context, x: Any) -> Any:
        classes = tuple(getattr(sys.modules["scipy.sparse"], base) for base in bases)
        return operations.call(cx, isinstance, [x, classes])


_define_test("issparse", "sparray", "spmatrix")
_define_test("isspmatrix", "spmatrix")


def _build(name: str, make: Any, cx: Context, /, *args: Any, **keywords: Any) -> Any:
    """Constants are the host's if it has any of them, until they prove to be needed here."""
    real, site = scipys.run(cx, f"sparse.{name}"), cx.here("sparse", name)
    given = *args, *keywords.values()
    objects = [x for x in cx.parts_of(given) if v.is_host_object(x)]
    is_varied = variation.may_vary(cx, *given) and not (cx.is_repeating and limits.is_on_host(cx))
    if (objects or limits.is_on_host(cx)) and not is_varied and site not in cx.facts.must_read:
        retry = functools.partial(ensure, cx.facts.must_read, site)
        return host.call(cx, real, args, keywords, retry=retry)
    is_readable = all(m.is_sparse(class_of(cx, x)) for x in objects)
    found = make(cx, real, args, keywords) if is_readable else NotImplemented
    return host.call(cx, real, args, keywords) if found is NotImplemented else found


def _register(make: Any, *names: str) -> None:
    for name in names:
        own = native(functools.partial(_build, name, make))
        implements(f"scipy.sparse.{name}")(takes_objects(own))


def _fits(overlay: Any, args: Args, keywords: Keywords) -> bool:
    return m.fits(overlay, [None] * len(args), dict.fromkeys(keywords))


def _typed(a: Triplets, dtype: Any) -> Triplets:
    return a if dtype is None else t.with_data(a, a.data.astype(dtype, copy=False))


def _checked(index: Any, count: Any, data: Any) -> Any:
    """A copy, and the length of its axis."""
    index = np.asarray(index).astype(np.int64)
    if index.ndim != 1 or len(index) != len(data):
        raise ValueError("all index and data arrays must have the same length")
    if count is None and len(index) == 0:
        raise ValueError("cannot infer dimensions from zero sized index arrays")
    count = int(np.max(index)) + 1 if count is None else count
    if np.any((index < 0) | (index >= count)):
        raise ValueError("an index is negative, or exceeds the matrix's dimension")
    return t.as_long(index, data), count


def _from_triplets(data: Any, index: Any, shape: Any, format: str) -> Triplets:
    (row, col), wanted = index, (None, None) if shape is None else t.sizes(shape)
    row, height = _checked(row, wanted[0], data)
    col, width = _checked(col, wanted[1], data)
    return Triplets(data, row, col, (height, width))


def _from_compressed(data: Any, indices: Any, pointers: Any, shape: Any) -> Triplets:
    pointers = np.asarray(pointers).astype(np.int64)
    wanted = (None, None) if shape is None else t.sizes(shape)
    if len(pointers) == 0 or shape is not None and len(pointers) != shape[0] + 1:
        raise ValueError("the index pointer has the wrong size")
    if len(indices) != len(data):
        raise ValueError("indices and data should have the same size")
    if pointers[0] != 0 or pointers[-1] > len(data) or np.any(pointers[1:] < pointers[:-1]):
        raise ValueError("the index pointer must rise from 0 to at most the number of entries")
    data = data[: pointers[-1]]
    col, width = _checked(np.asarray(indices)[: pointers[-1]], wanted[1], data)
    row = primitive(sparse.rows, pointers, len(data))
    return Triplets(data, row, col, (len(pointers) - 1, width), LOOSE, "csr")


def _from_blocks(data: Any, indices: Any, pointers: Any, shape: Any) -> Triplets:
    _, height, width = data.shape
    if shape is not None and (shape[0] % height or shape[1] % width):
        raise ValueError("the shape must be a multiple of the block size")
    grid = shape and (shape[0] // height, shape[1] // width)
    blocks = _from_compressed(np.arange(len(data)), indices, pointers, grid)
    flat = data[: len(blocks.data)].reshape(-1)
    block, place = np.divmod(np.arange(len(flat)), height * width)
    row = t.picked(blocks.row, block) * height + place // width
    col = t.picked(blocks.col, block) * width + place % width
    return Triplets(flat, row, col, (blocks.shape[0] * height, blocks.shape[1] * width))


def _from_bands(data: Any, offsets: Any, shape: Any) -> Triplets:
    data, offsets = np.atleast_2d(data), np.atleast_1d(offsets).astype(np.int64)
    if shape is None or len(offsets) != len(data):
        raise ValueError("a shape is needed, and one offset for each diagonal")
    _require_distinct(offsets)
    flat, shape = data.flatten(), t.sizes(shape)
    band, col = np.divmod(np.arange(len(flat)), max(data.shape[1], 1))
    row = col - t.picked(offsets, band)
    a = Triplets(flat, row, col, shape, LOOSE | ZEROS, "dia")
    return t.where(a, (row >= 0) & (row < shape[0]) & (col < shape[1]))


def _require_distinct(offsets: Any) -> None:
    if np.sum(offsets[:, None] == offsets) > len(offsets):
        raise ValueError("offset array contains duplicates")


def _contents(
    format: str, arg1: Any, shape: Any = None, dtype: Any = None, copy: Any = False
) -> Any:
    if not isinstance(arg1, tuple):
        if np.ndim(arg1) != 2 and format.endswith("array"):
            return NotImplemented
        a = t.from_dense(np.asarray(arg1, dtype))
        if shape is not None and tuple(shape) != a.shape:
            raise ValueError("inconsistent shapes")
        return a
    format = format[:3]
    if len(arg1) == 2 and isinstance(arg1[0], (int, np.integer)):
        none = np.zeros(0, np.int64)
        data = np.zeros(0, float if dtype is None else dtype)
        return Triplets(data, none, none, t.sizes(arg1), 0, format)
    if len(arg1) < 2 or format in ("lil", "dok") or shape is not None and len(shape) != 2:
        return NotImplemented
    data = np.array(arg1[0], dtype) if copy else np.asarray(arg1[0], dtype)
    if format == "dia":
        return _from_bands(data, arg1[1], shape)
    if format == "bsr" and len(arg1) == 3 and data.ndim == 3:
        return _from_blocks(data, arg1[1], arg1[2], shape)
    if data.ndim != 1:
        raise ValueError("data must have one axis")
    if len(arg1) == 2:
        is_pair = isinstance(arg1[1], np.ndarray) or len(arg1[1]) == 2
        return _from_triplets(data, arg1[1], shape, format) if is_pair else NotImplemented
    if format == "csc":
        return t.transposed(_from_compressed(data, arg1[1], arg1[2], shape and shape[::-1]))
    return _from_compressed(data, arg1[1], arg1[2], shape) if format == "csr" else NotImplemented


def _instance(cx: Context, cls: Any, args: Args, keywords: Keywords) -> Any:
    if cls.__name__.startswith("bsr") and "blocksize" in keywords:
        made = _instance(cx, cls, args, {k: x for k, x in keywords.items() if k != "blocksize"})
        size = keywords["blocksize"]
        return made if made is NotImplemented else members.in_blocks.run(cx, made, size)
    if not _fits(_contents, [None, *args], keywords):
        return NotImplemented
    given = dict(zip(("arg1", "shape", "dtype", "copy"), args, strict=False)) | keywords
    if type(source := given["arg1"]) is not tuple:
        source = given["arg1"] = m.as_operand(cx, source)
    if not isinstance(source, m.Matrix):
        found = call_overlay(cx, _contents, [cls.__name__], given)
        return found if found is NotImplemented else m.Matrix.new(cx, cls, found)
    if given.get("shape") is not None or len(source.entries(cx).shape) != 2:
        return NotImplemented
    made = members.converted(cx, source, cls, bool(static.run(cx, given.get("copy", False))))
    return made if given.get("dtype") is None else _cast(cx, made, given["dtype"])


def _cast(cx: Context, made: m.Matrix, dtype: Any) -> Any:
    return m.Matrix.new(cx, made.cls, call_overlay(cx, _typed, [made.triplets(cx), dtype], {}))


_register(_instance, *(f"{x}_{kind}" for x in m.FORMATS for kind in ("array", "matrix")))


def _banded(overlay: Any, cx: Context, real: Any, args: Args, keywords: Keywords) -> Any:
    if not _fits(overlay, args, keywords):
        return NotImplemented
    a, format = call_overlay(cx, overlay, args, keywords)
    kind = "array" if real.__name__.endswith("array") else "matrix"
    if (format := static.run(cx, format) or "dia") not in m.FORMATS:
        return NotImplemented
    return m.Matrix.new(cx, scipys.run(cx, f"sparse.{format}_{kind}"), a)


def _band(values: Any, offset: Any, shape: Any) -> Any:
    count = min(shape[0] + offset, shape[1] - offset, *shape)
    if count < 0:
        raise ValueError("an offset is out of bounds")
    if len(values) < count and len(values) != 1:
        raise ValueError("a diagonal's length does not agree with the array's size")
    steps = np.arange(count)
    data = t.picked(values, np.minimum(steps, len(values) - 1))
    return Triplets(data, steps, steps, shape), (max(-offset, 0), max(offset, 0))


def _diags(
    diagonals: Any,
    offsets: Any = 0,
    shape: Any = None,
    format: Any = None,
    dtype: Any = _COMMON_TYPE,
) -> Any:
    if np.ndim(offsets) == 0:
        if np.ndim(diagonals) != 1:
            raise ValueError("Different number of diagonals and offsets.")
        diagonals, offsets = (diagonals,), (offsets,)
    if len(diagonals) != len(offsets):
        raise ValueError("Different number of diagonals and offsets.")
    bands = [np.atleast_1d(diagonals[k]) for k, _ in enumerate((None,) * static(len(diagonals)))]
    if len(bands) > 1:
        _require_distinct(np.asarray(offsets))
    size = len(bands[0]) + abs(integer(offsets[0]))
    shape = (size, size) if shape is None else t.sizes(shape)
    if isinstance(dtype, str) and dtype == _COMMON_TYPE:
        bands = [band if band.dtype.kind in "fc" else band.astype(float) for band in bands]
        dtype = None
    a = t.joined([_band(band, integer(offsets[k]), shape) for k, band in enumerate(bands)], shape)
    doubts = ZEROS | ORDER | (LOOSE if len(bands) > 1 else 0)
    return _typed(Triplets(*a[:4], doubts, "dia"), dtype), format


def _spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Any:
    shape = (len(data[0]),) * 2 if m is None else m if n is None else (m, n)
    return _from_bands(data, diags, shape), format


def _eye(m: Any, n: Any = None, k: Any = 0, dtype: Any = float, format: Any = None) -> Any:
    shape = t.sizes((m, m if n is None else n))
    steps = np.arange(max(min(shape[0] + k, shape[1] - k, *shape), 0))
    data = np.ones(len(steps), dtype)
    return Triplets(data, steps + max(-k, 0), steps + max(k, 0), shape, 0), format


def _identity(n: Any, dtype: Any = float, format: Any = None) -> Any:
    return _eye(n, n, 0, dtype, format)


_register(functools.partial(_banded, _diags), "diags", "diags_array")
_register(functools.partial(_banded, _spdiags), "spdiags")
_register(functools.partial(_banded, _eye), "eye", "eye_array")
_register(functools.partial(_banded, _identity), "identity")


def _combined(overlay: Any, depth: int, cx: Context, real: Any, args: Args, keywords: Any) -> Any:
    """Its first argument holds matrices, in sequences that are nested to this depth."""

    def opened(value: Any, depth: int) -> Any:
        if depth and is_sequence(value):
            return tuple(opened(x, depth - 1) for x in iteration.items(cx, value))
        return m.as_operand(cx, value)

    given = [opened(x, depth * (k == 0)) for k, x in enumerate(args)]
    matrices = (x for x in cx.parts_of(tuple(given)) if isinstance(x, m.Matrix))
    if not m.fits(overlay, given, keywords) or any(len(x.entries(cx).shape) < 2 for x in matrices):
        return NotImplemented
    if depth and not (given and type(given[0]) is tuple):
        return NotImplemented
    # Without blocks of other sizes than the examples', which would not fit.
    models = [_squared(cx, x) if k == 0 else x for k, x in enumerate(given)]
    model = m.like_scipys(cx, real, models, keywords)
    return m.dressed(cx, call_overlay(cx, overlay, m.plainly(cx, tuple(given)), keywords), model)


def _squared(cx: Context, value: Any) -> Any:
    if type(value) is tuple:
        return tuple(_squared(cx, x) for x in value)
    return np.eye(3) if v.is_numeric(value) else value


def _kron(A: Any, B: Any, format: Any = None) -> Any:  # noqa: N803
    a, b = t.pruned(t.from_dense(A)), t.pruned(t.from_dense(B))
    data = (a.data[:, None] * b.data).ravel()
    row = (a.row[:, None] * b.shape[0] + b.row).ravel()
    col = (a.col[:, None] * b.shape[1] + b.col).ravel()
    doubts = (a.doubts | b.doubts) & (ZEROS | FILL) | LOOSE | ORDER
    shape = a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]
    doubts |= FILL | FORMAT if format is None else 0
    return Triplets(data, t.as_long(row, data), t.as_long(col, data), shape, doubts)


def _kronsum(A: Any, B: Any, format: Any = None) -> Any:  # noqa: N803
    a, b = t.from_dense(A), t.from_dense(B)
    if a.shape[0] != a.shape[1] or b.shape[0] != b.shape[1]:
        raise ValueError("both matrices must be square")
    first, second = _identity(b.shape[0], a.data.dtype)[0], _identity(a.shape[0], b.data.dtype)[0]
    return algebra.add(_kron(first, a, "coo"), _kron(b, second, "coo"))


def _common_length(blocks: Any, axis: int) -> Any:
    lengths = [block.shape[axis] for block in blocks if block is not None]
    for length in lengths[1:]:
        if length != lengths[0]:
            raise ValueError("the blocks have incompatible dimensions")
    return lengths[0] if lengths else 0


def _bmat(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    grid = [[x if x is None else t.pruned(t.from_dense(x)) for x in row] for row in blocks]
    widths = [_common_length(column, 1) for column in zip(*grid, strict=True)]
    parts, top = [], 0
    for row in grid:
        left = 0
        for block, width in zip(row, widths, strict=True):
            if block is not None:
                parts.append((block, (top, left)))
            left += width
        top += _common_length(row, 0)
    return _typed(t.joined(parts, (top, sum(widths)), ORDER), dtype)


def _hstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _bmat((blocks,), format, dtype)


def _vstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _bmat([(block,) for block in blocks], format, dtype)


def _block_diag(mats: Any, format: Any = None, dtype: Any = None) -> Any:
    parts, corner, doubts = [], (0, 0), ORDER
    for given in mats:
        block = t.pruned(t.from_dense(given))
        parts.append((block, corner))
        corner = corner[0] + block.shape[0], corner[1] + block.shape[1]
        doubts |= 0 if isinstance(given, Triplets) else FILL
    return _typed(t.joined(parts, corner, doubts), dtype)


def _tril(A: Any, k: Any = 0, format: Any = None) -> Any:  # noqa: N803
    a = t.from_dense(A)
    return t.where(a, a.col - a.row <= k)


def _triu(A: Any, k: Any = 0, format: Any = None) -> Any:  # noqa: N803
    a = t.from_dense(A)
    return t.where(a, a.col - a.row >= k)


for _overlay in (_kron, _kronsum, _tril, _triu):
    _register(functools.partial(_combined, _overlay, 0), _overlay.__name__[1:])
for _overlay in (_hstack, _vstack, _block_diag):  # type: ignore[assignment]
    _register(functools.partial(_combined, _overlay, 1), _overlay.__name__[1:])
_register(functools.partial(_combined, _bmat, 2), "bmat", "block_array")
