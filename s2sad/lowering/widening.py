"""Spells out the sums of narrow floats that must gather in double precision."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.nodes import Const, Function, Op, Value
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives import arrays, extents, functions, reductions, writes
from s2sad.primitives.routines import Routine

# Of a buffer seen as (outer, length, inner): the sum along the middle axis, unless `own` keeps it.
_sum_along = Routine(
    "sum_along",
    lambda a, *_: [(a.type.dtype, [None])],
    "sum_to(_0.reshape(_1, _2, _3), (_1, _4, _3)).ravel()",
    "sum_along(_0, np.int64(_1), np.int64(_2), np.int64(_3), np.int64(_4))",
)


def _is_narrow_sum(op: Op) -> bool:
    if op.prim is reductions.sum_to:
        return sums.is_narrow(op.result.type)
    return op.prim is writes.scatter and writes.scatter.must_widen(op)


def _wide_anyway(op: Op) -> Value | None:
    """The narrow terms, if `op` narrows a widened sum that a nest would gather in a variable."""
    total = op.args[0].made_by(reductions.total, pure=True) if op.prim is functions.cast else None
    widening = total and total.args[0].made_by(functions.cast, pure=True)
    if not total or not widening or widening.args[0].type.dtype != op.result.type.dtype:
        return None
    terms = widening.args[0]
    is_last = total.attrs["axes"][0] == total.result.type.rank
    return terms if is_last and total.args[0].type.dtype == sums.widened(terms.type).dtype else None


def _summed_by_axes(source: Value, lengths: list[Value]) -> Value:
    """Through one helper for all the places that need it, since each loop takes time to compile."""
    shape = b.dims(source)
    flat = arrays.reshape(source, extents.product(shape))
    for axis, own in enumerate(lengths):
        if own.key != shape[axis].key:
            outer, inner = extents.product(shape[:axis]), extents.product(shape[axis + 1 :])
            flat, shape[axis] = _sum_along(flat, outer, shape[axis], inner, own), own
    return arrays.reshape(flat, *lengths)


def _sum_to(source: Value, lengths: list[Value], on_cpu: bool) -> Value:
    """Mostly there is nothing to add up, which must then cost nothing."""
    source = source if source.type.layout == "C" else arrays.copy(source)
    is_same = b.as_value(True)
    for whole, own in zip(b.dims(source), lengths, strict=True):
        is_same &= whole.eq(own)

    def summed() -> list[Value]:
        if on_cpu:
            return [_summed_by_axes(source, lengths)]
        wide = reductions.sum_to(b.convert(source, sums.widened(source.type)), *lengths)
        return [arrays.copy(b.convert(wide, source.type))]

    return b.branch(is_same, lambda: [arrays.sized(source, *lengths)], summed)[0]


def _scatter(target: Value, source: Value, index: Sequence[Value], on_cpu: bool) -> None:
    """Of a table with more rows than there are indexes, only those rows need go there and back.

    Not so on a GPU, where writes that may name an entry twice are left to one thread.
    """
    wide = arrays.allocate(*b.dims(target), dtype=sums.widened(target.type).dtype, zeroed=False)
    count = extents.product(list(map(b.measure, arrays.gathered_shape(target, index))))
    is_sparse = count < extents.product(b.dims(target)) if on_cpu else Const(False)

    def move(to: Value, origin: Value) -> None:
        def named_rows() -> list[Value]:
            rows = arrays.take(origin, *index, unique=False)
            return b.emit(writes.scatter, [to, rows, *index], {"add": False, "unique": False})

        b.branch(is_sparse, named_rows, lambda: b.emit(writes.assign, [to, origin], {"add": False}))

    move(b.named(wide, "totals"), target)
    writes.scatter(wide, source, *index, add=True, unique=False)
    move(target, wide)


class _Widener(Rewriter):
    def __init__(self, entry: Function, on_cpu: bool) -> None:
        super().__init__()
        self.on_cpu, self.results = on_cpu, entry.body.results

    def rewrite(self, op: Op) -> Sequence[Value]:
        if self.on_cpu and (terms := _wide_anyway(op)):
            axes = tuple(range(op.result.type.rank, terms.type.rank))
            return [reductions.total(self.get(terms), axes=axes)]
        if op.prim is arrays.copy and op.result in self.results:
            inner = op.args[0].made_by(reductions.sum_to)
            if inner and _is_narrow_sum(inner):  # `own_results` copies it if it must
                return [self.get(op.args[0])]
        if not _is_narrow_sum(op):
            return super().rewrite(op)
        first, *rest = self.get_all(op.args)
        if op.prim is reductions.sum_to:
            return [_sum_to(first, rest, self.on_cpu)]
        _scatter(first, rest[0], rest[1:], self.on_cpu)
        return []


def widen_sums(entry: Function, on_cpu: bool = True) -> Function:
    is_needed = any(_is_narrow_sum(op) or _wide_anyway(op) for op in entry.all_ops())
    return _Widener(entry, on_cpu).run(entry) if is_needed else entry
