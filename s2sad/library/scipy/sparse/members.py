"""What depends on which matrix it is: assignments, conversions and the arrays that it stores."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.frontend.core import host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse_unless
from s2sad.frontend.core.registry import native
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.library.intrinsics import integer, is_known, primitive, static
from s2sad.library.scipy import _solving
from s2sad.library.scipy.sparse import algebra, limits
from s2sad.library.scipy.sparse import matrix as m
from s2sad.library.scipy.sparse import triplets as t
from s2sad.library.scipy.sparse.matrix import Matrix
from s2sad.library.scipy.sparse.triplets import FILL, FORMAT, LOOSE, ORDER, ZEROS, Triplets
from s2sad.primitives import effects, lists

_NOT_KEPT_IN_STEP = """resize prune check_format set_shape getrowview update pop popitem clear
    setdefault items values"""


def _member(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        m.MEMBERS.update(dict.fromkeys(names, own := native(function)))
        return own

    return register


def _note(log: Any, data: Any, shape: Any, index: Any, value: Any, kind: int) -> None:
    (i, j), zero = index, data.dtype.type(0)
    if not algebra.is_outer(i, j) and np.ndim(i) == np.ndim(j) == 0:
        i, j = algebra.position(integer(i), shape[0]), algebra.position(integer(j), shape[1])
        primitive(lists.push, log, i, j, data.dtype.type(np.reshape(t.dense(value), ())), kind)
    elif is_known(value) and value == 0 and algebra.is_whole(j):
        for k in algebra.positions(i, shape[0]):
            primitive(lists.push, log, int(k), 0, zero, t.CLEAR_ROW)
    elif is_known(value) and value == 0 and algebra.is_whole(i):
        for k in algebra.positions(j, shape[1]):
            primitive(lists.push, log, 0, int(k), zero, t.CLEAR_COLUMN)
    else:
        rows, cols = algebra.positions(i, shape[0]), algebra.positions(j, shape[1])
        rows, cols = np.broadcast_arrays(rows[:, None] if algebra.is_outer(i, j) else rows, cols)
        values = np.asarray(t.dense(value), data.dtype)
        if values.size != rows.size:
            values = np.broadcast_to(values, rows.shape).flatten()
        else:
            if values.ndim == rows.ndim == 2 and min(rows.shape) > 1 and values.shape != rows.shape:
                raise ValueError("shape mismatch in assignment")
            values = values.flatten()
        rows, cols = rows.flatten(), cols.flatten()
        if kind == t.ADD:
            codes = np.sort(rows * shape[1] + cols, kind="stable")
            reason = "this adds to one entry of a sparse matrix twice, so one term is lost"
            _solving.refuse_unless(np.all(codes[1:] != codes[:-1]), reason, "add them in turn")
        for k in range(len(rows)):
            primitive(lists.push, log, int(rows[k]), int(cols[k]), values[k], kind)


def _assign(cx: Context, own: Matrix, index: Any, value: Any, kind: int) -> None:
    """LIL and DOK keep a log, and the other formats replay theirs at once."""
    own.require_own(cx, "this assignment")
    entries, value = own.entries(cx), m.plainly(cx, m.as_operand(cx, value))
    is_plain = m.fits(algebra.getitem, [own, index], {}) and len(entries.shape) == 2
    if not (is_plain and call_overlay(cx, algebra.are_plain, [m.plainly(cx, index)], {})):
        m.unsupported(cx, own, "assignment with this subscript")
    if not (v.is_numeric(value) or isinstance(value, Triplets)):
        m.unsupported(cx, own, "assignment of this value")
    log = m.new_log(entries.array) if entries.log is None else entries.log
    call_overlay(cx, _note, [log, entries.array, entries.shape, index, value, kind], {})
    if entries.log is None:
        found = call_overlay(cx, t.replayed, [own.triplets(cx), log], {})
        own.hold(cx, call_overlay(cx, t.with_data, [found, found.data, FILL], {}))
        if own.format in ("csr", "csc", "coo"):
            call_overlay(cx, _require_unshared, [entries.array], {})


def _require_unshared(data: Any) -> None:
    """SciPy has written these, so a transpose or a user's array on them must not be read again."""
    written = np.empty(1, data.dtype)
    primitive(effects.copied_view, written, data, part=None)
    written[0] = 0


@_member("__setitem__")
def _set_item(cx: Context, own: Matrix, index: Any, value: Any, kind: int = t.SET) -> None:
    m.like_scipys(cx, operator.setitem, [own, (1, 1), 1.0], {})
    _assign(cx, own, index, value, kind)


def _along_diagonal(shape: Any, values: Any, k: Any) -> Any:
    if k > 0 and k >= shape[1] or k < 0 and -k >= shape[0]:
        raise ValueError("k exceeds array dimensions")
    count = min(shape[0] + min(k, 0), shape[1] - max(k, 0))
    steps = np.arange(min(count, len(values)) if np.ndim(values) else count)
    return (steps - min(k, 0), steps + max(k, 0)), values[:count] if np.ndim(values) else values


@_member("setdiag")
def _setdiag(cx: Context, own: Matrix, values: Any, k: Any = 0) -> None:
    given = own.entries(cx).shape, m.as_operand(cx, values), k
    index, entries = call_overlay(cx, _along_diagonal, given, {})
    _assign(cx, own, index, entries, t.SET)


@_member("in place")
def _in_place(cx: Context, own: Matrix, name: str, operand: Any) -> Any:
    has_data = own.format not in ("lil", "dok")
    if name in ("mul", "truediv") and v.is_number(operand) and has_data:
        if own.format not in ("coo", "csr", "csc") or own.site is not None:
            own.require_own(cx, "this operator")
        operations.in_place(cx, name, own.entries(cx).array, operand)
        return own
    if has_data:
        return NotImplemented
    own.require_own(cx, "this operator")
    if not (own.format == "lil" or v.is_number(operand)) or name in ("matmul", "pow"):
        m.unsupported(cx, own, "this operator")
    found = m.plainly(cx, m.as_operand(cx, operations.binary(cx, name, own, operand)))
    a, dtype = call_overlay(cx, t.from_dense, [found], {}), own.entries(cx).array.type.dtype
    own.hold(cx, call_overlay(cx, algebra.astype, [a, dtype], {}) if own.format == "lil" else a)
    return own


@_member("asformat")
def asformat(cx: Context, own: Matrix, format: Any, copy: Any = None) -> Any:
    if (format := static.run(cx, format)) is None:
        format = own.format
    model = m.like_scipys(cx, type(m.example(own.cls)).asformat, [own, format], {})
    if format == own.format and not copy:
        return m.settled(cx, own)
    if len(own.entries(cx).shape) == 1 or not m.is_sparse(type(model)):
        return host.call(cx, own, [format], method="asformat")
    return converted(cx, own, type(model), copy is not False or own.format == "lil")


def converted(cx: Context, own: Matrix, cls: type, copy: bool) -> Any:
    shares = not copy and {own.format, cls.__name__[:3]} <= {"coo", "csr", "csc"}
    return Matrix.new(cx, cls, call_overlay(cx, _leaving, [own.triplets(cx), shares], {}))


def _leaving(a: Triplets, shares: bool) -> Triplets:
    doubts = a.doubts & ~FORMAT | (ORDER if a.format == "dia" else 0)
    return Triplets(a.data if shares else a.data.copy(), a.row, a.col, a.shape, doubts, a.format)


def _define_conversion(format: str) -> None:
    @_member(f"to{format}")
    def convert(cx: Context, own: Matrix, copy: Any = None) -> Any:
        return asformat.run(cx, own, format, static.run(cx, copy))


for _name in m.FORMATS[:-1]:
    _define_conversion(_name)


def _require_blocks(shape: Any, blocksize: Any) -> Any:
    if min(blocksize) < 1 or shape[0] % blocksize[0] or shape[1] % blocksize[1]:
        raise ValueError("the shape must be a multiple of the block size")
    return t.sizes(blocksize)


@_member("tobsr")
def in_blocks(cx: Context, own: Matrix, blocksize: Any = None, copy: Any = None) -> Any:
    made = asformat.run(cx, own, "bsr", static.run(cx, copy) or blocksize is not None)
    if blocksize is not None:
        size = call_overlay(cx, _require_blocks, [own.entries(cx).shape, blocksize], {})
        m.replace_entries(cx, made, blocksize=size)
    return made


def _define_tidying(name: str, tidy: Any) -> None:
    @_member(name)
    def run(cx: Context, own: Matrix) -> None:
        a = own.triplets(cx)
        if name == "eliminate_zeros" or a.doubts not in (0, ZEROS):
            own.require_own(cx, f"`{name}`")
            own.hold(cx, call_overlay(cx, tidy, [a], {}))


def _sorted(a: Triplets) -> Triplets:
    return t.stored(Triplets(*a[:4], a.doubts | LOOSE), "csc" if a.format == "csc" else "csr")


def _without_zeros(a: Triplets) -> Triplets:
    return Triplets(*a[:4], a.doubts & ~FILL | ZEROS, a.format)


_define_tidying("sum_duplicates", _sorted)
_define_tidying("sort_indices", _sorted)
_define_tidying("eliminate_zeros", _without_zeros)


def _define_refusal(name: str) -> None:
    _member(name)(lambda cx, own, /, *_, **__: m.unsupported(cx, own, f"`{name}`"))


for _name in _NOT_KEPT_IN_STEP.split():
    _define_refusal(_name)

_member("shape", "get_shape")(lambda cx, own: own.entries(cx).shape)
_member("ndim")(lambda cx, own: len(own.entries(cx).shape))
_member("dtype")(lambda cx, own: own.entries(cx).array.type.dtype)


def _as_scipy_has(cx: Context, own: Matrix, name: str, doubts: int) -> Any:
    """Its triplets, if they do not differ from SciPy's in these ways."""
    a, reason = own.triplets(cx), f"`{name}` of this sparse matrix is not as SciPy has it"
    if own.site is not None or name not in ("nnz", "format") and own.format[0] != "c":
        m.unsupported(cx, own, f"`{name}` in this format", "convert it with tocsr or tocoo")
    if operations.binary(cx, "and", a.doubts, doubts) != 0:
        limits.leave_constants(cx, own)
    hints = {ORDER: "sum_duplicates()", FILL: "eliminate_zeros()", FORMAT: "tocsr()"}
    for doubt in (doubt for doubt in hints if doubt & doubts):
        is_clear = operations.binary(cx, "eq", operations.binary(cx, "and", a.doubts, doubt), 0)
        refuse_unless(is_clear, reason, f"call its {hints[doubt]} first")
    if doubts & ZEROS:
        reason = f"SciPy drops a zero from this matrix, so its `{name}` would lose a slope"
        refuse_unless(call_overlay(cx, _has_no_lost_zero, [a], {}), reason, "use its products")
    return a


def _has_no_lost_zero(a: Triplets) -> Any:
    return not a.doubts & ZEROS or bool(np.all(a.data != 0))


@_member("format", "getformat")
def _format(cx: Context, own: Matrix) -> Any:
    return _as_scipy_has(cx, own, "format", FORMAT).format


@_member("nnz", "size")
def _nnz(cx: Context, own: Matrix) -> Any:
    doubts = FILL | (0 if own.format == "dia" else ZEROS)
    return operations.length(cx, _as_scipy_has(cx, own, "nnz", doubts).data)


@_member("getnnz")
def _getnnz(cx: Context, own: Matrix, axis: Any = None) -> Any:
    if axis is None:
        return _nnz.run(cx, own)
    return call_overlay(cx, _counts, [_as_scipy_has(cx, own, "nnz", FILL | ZEROS), axis], {})


def _counts(a: Triplets, axis: Any) -> Any:
    return algebra.total(t.with_data(a, np.ones(len(a.data), np.int64)), axis).ravel()


@_member("data")
def _data(cx: Context, own: Matrix) -> Any:
    return _as_scipy_has(cx, own, "data", ZEROS | ORDER | FILL).data


@_member("__setattr__")
def _set_attribute(cx: Context, own: Matrix, name: str, value: Any) -> None:
    if name != "data":
        m.unsupported(cx, own, f"setting `{name}`", "make a new matrix")
    if value is not (old := _data.run(cx, own)):
        own.require_own(cx, "setting `data`")
        new, doubts = call_overlay(cx, _in_place_of, [value, old, own.entries(cx).doubts], {})
        m.replace_entries(cx, own, array=new, doubts=doubts)


def _in_place_of(new: Any, old: Any, doubts: Any) -> Any:
    if new.ndim != 1 or len(new) != len(old):
        raise ValueError("`data` must have one entry for each index")
    return new, doubts & ~ZEROS


def _index_array(a: Triplets, name: str) -> Any:
    a = t.transposed(a) if a.format == "csc" else a
    if name == "indptr":
        return np.searchsorted(a.row, np.arange(a.shape[0] + 1)).astype(np.int32), a.row
    source = a.row if name == "row" else a.col
    return source.astype(np.int32), source


def _define_indexes(name: str) -> None:
    @_member(name)
    def fetch(cx: Context, own: Matrix) -> Any:
        if (origin := own.first_original().origin) and own.format[0] == "c":
            return cx.take_attribute(cx.inputs.taken[origin.key], origin, name)
        a = _as_scipy_has(cx, own, name, ZEROS | FILL | (0 if name == "indptr" else ORDER))
        copy, source = call_overlay(cx, _index_array, [a, name], {})
        effects.copied_view(copy, source, part=None)
        return copy


for _name in ("row", "col", "indices", "indptr"):
    _define_indexes(_name)
_member("coords")(lambda cx, own: (own.attribute(cx, "row"), own.attribute(cx, "col")))
