"""Writes out as loops the routines that a GPU can run, and refuses those that CuPy lacks too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.primitive import Primitive
from s2sad.ir.rewriter import replace_ops
from s2sad.ir.types import INT
from s2sad.lowering.device.libraries import BY_CUPY
from s2sad.lowering.strided import for_each_index
from s2sad.primitives import arrays, effects, extents, reductions, routines, writes
from s2sad.primitives import functions as f
from s2sad.primitives.device import no_kernel_for
from s2sad.primitives.routines import Routine

_INDEX = np.dtype(np.int64)
_RUN = 32  # entries of a running sum that one thread adds up
_load = arrays.load


def _new(*lengths: Value, dtype: Any = _INDEX) -> Value:
    return arrays.allocate(*lengths, dtype=dtype, zeroed=False)


def _put(array: Value, value: Value, *index: Value) -> None:
    writes.store(array, b.convert(value, array.type), *index, add=False)


def _tabulate(entry: Callable[..., Value], *lengths: Value, dtype: Any = _INDEX) -> Value:
    table = _new(*lengths, dtype=dtype)
    for_each_index(lengths, lambda index: _put(table, entry(*index), *index))
    return table


def _sorts_before(p: Value, q: Value) -> Value:
    return (p < q) | (q.ne(q) & p.eq(p))


def _in_rounds(table: Value, step: Callable[[Value, Value, Value], None]) -> Value:
    """Runs `step(old, new, span)` for spans of 1, 2, 4... along the rows. Gives the last table."""
    both, span, side = _new(Const(2), *b.dims(table), dtype=table.type.dtype), Var(INT), Var(INT)
    span.name, span.bounds, side.bounds = "span", (1, 2 * extents.LONGEST), (0, 1)

    def half(position: Value) -> Value:
        return arrays.view(both, [position])

    writes.assign(half(Const(0)), table, add=False)
    with b.nested() as test:
        test.results = [span < b.dims(table)[1]]
    with b.nested([span, side]) as body:
        step(half(side), half(1 - side), span)
        body.results = [2 * span, 1 - side]
    return half(b.finish_while([Const(1), Const(0)], test, body)[1])


def _cumsum(a: Value) -> Value:
    """Each thread scans a short run, and their totals are scanned as by Hillis and Steele."""
    (rows, columns), zero = b.dims(a), b.placeholder(a.type.element)
    sums = _new(rows, columns, dtype=a.type.dtype)

    def scan_run(i: Value, run: Value) -> Value:
        def step(j: Value, total: list[Value]) -> list[Value]:
            _put(sums, so_far := total[0] + _load(a, i, j), i, j)
            return [so_far]

        return b.for_range(run * _RUN, f.minimum((run + 1) * _RUN, columns), [zero], step, "j")[0]

    def double(old: Value, new: Value, span: Value) -> None:
        def entry(at: Sequence[Value]) -> None:
            earlier = f.where(at[1] >= span, _load(old, at[0], f.maximum(at[1] - span, 0)), zero)
            _put(new, earlier + _load(old, *at), *at)

        for_each_index(b.dims(old), entry)

    def finish(at: Sequence[Value]) -> None:
        i, j = at[0], at[1] + _RUN
        _put(sums, _load(totals, i, at[1] // _RUN) + _load(sums, i, j), i, j)

    runs = _tabulate(scan_run, rows, (columns + _RUN - 1) // _RUN, dtype=a.type.dtype)
    totals = _in_rounds(runs, double)
    for_each_index([rows, f.maximum(columns - _RUN, 0)], finish)
    return sums


def _first_where_not(low: Value, high: Value, holds: Callable[[Value], Value]) -> Value:
    """By bisection."""
    start, stop = Var(INT, "low"), Var(INT, "high")
    with b.nested() as test:
        test.results = [start < stop]
    with b.nested([start, stop]) as body:
        is_later = holds(middle := b.named((start + stop) // 2, "middle"))
        body.results = [f.where(is_later, middle + 1, start), f.where(is_later, stop, middle)]
    return b.finish_while([low, high], test, body)[0]


def _argsort(a: Value) -> Value:
    """A stable merge sort, in which each entry searches the other run for its own place."""
    columns = b.dims(a)[1]

    def merge(old: Value, new: Value, span: Value) -> None:
        def place(at: Sequence[Value]) -> None:
            (i, j), own = at, _load(a, at[0], position := _load(old, *at))
            is_second = ((run := j // span) % 2).eq(1)
            first = f.minimum(f.where(is_second, run - 1, run + 1) * span, columns)

            def is_ahead(k: Value) -> Value:
                other = _load(a, i, _load(old, i, k))
                return _sorts_before(other, own) | (is_second & ~_sorts_before(own, other))

            ahead = _first_where_not(first, f.minimum(first + span, columns), is_ahead) - first
            _put(new, position, i, j - f.where(is_second, span, 0) + ahead)

        for_each_index(b.dims(a), place)

    return arrays.copy(_in_rounds(_tabulate(lambda _, j: j, *b.dims(a)), merge))


def _refuse_tie(a: Value, order: Value, row: Value, first: Value, second: Value) -> None:
    """NumPy's order for equal entries depends on the processor's own sort."""
    p, q = (_load(a, row, _load(order, row, k)) for k in (first, second))
    reason = "a GPU cannot put equal entries in the order that NumPy gives them"
    message = UnsupportedError(reason, b.cursor.loc, 'use argsort with kind="stable"').for_a_check()
    is_clear = first.eq(second) | _sorts_before(p, q)
    effects.require(is_clear, UnsupportedError, message)


def _unstable_argsort(a: Value, heap: bool) -> Value:
    order = _argsort(a)
    for_each_index(
        b.dims(a), lambda at: _refuse_tie(a, order, at[0], f.maximum(at[1] - 1, 0), at[1])
    )
    return order


def _argpartition(a: Value, pivots: Value, by_value: bool) -> Value:
    """NumPy leaves the order on each side of a pivot undefined, so a sort is a partition."""
    order, (rows, columns) = _argsort(a), b.dims(a)

    def check(at: Sequence[Value]) -> None:
        k = b.convert(_load(pivots, at[1]), INT) % columns
        _refuse_tie(a, order, at[0], f.maximum(k - 1, 0), k)
        _refuse_tie(a, order, at[0], k, f.minimum(k + 1, columns - 1))

    if not by_value:
        for_each_index([f.where(columns > 0, rows, 0), *b.dims(pivots)], check)
    return order


def _best(a: Value, stays: Callable[[Value, Value], Value]) -> Value:
    def of_row(i: Value) -> Value:
        def step(j: Value, so_far: list[Value]) -> list[Value]:
            (place, best), entry = so_far, _load(a, i, j)
            is_kept = best.ne(best) | stays(best, entry)
            return [b.convert(f.where(is_kept, place, j), INT), f.where(is_kept, best, entry)]

        return b.for_range(1, b.dims(a)[1], [Const(0), _load(a, i, 0)], step, "j")[0]

    return _tabulate(of_row, b.dims(a)[0])


def _flatnonzero(mask: Value) -> Value:
    count = b.convert(reductions.total(b.convert(mask, INT), axes=(0,)), INT)
    positions = _new(b.named(count, "count"))
    ranks = _cumsum(_tabulate(lambda _, i: _load(mask, i).ne(0), Const(1), *b.dims(mask)))

    def note(at: Sequence[Value]) -> None:
        with b.nested() as noting:
            _put(positions, at[0], _load(ranks, 0, *at) - 1)
        b.finish_if(_load(mask, *at).ne(0), noting, Block())

    for_each_index(b.dims(mask), note)
    return positions


def _sorted_place(a: Value, value: Value, right: bool) -> Value:
    def is_ahead(k: Value) -> Value:
        return ~_sorts_before(value, _load(a, k)) if right else _sorts_before(_load(a, k), value)

    return _first_where_not(Const(0), b.dims(a)[0], is_ahead)


def _searchsorted(a: Value, values: Value, right: bool) -> Value:
    return _tabulate(lambda k: _sorted_place(a, _load(values, k), right), *b.dims(values))


def _correlation(a: Value, v: Value, offset: Value, count: Value, careful: bool) -> Value:
    times, offset = f.chain if careful else f.multiply, b.convert(offset, INT)

    def entry(k: Value) -> Value:
        def term(j: Value, total: list[Value]) -> list[Value]:
            return [total[0] + times(_load(a, k + j + offset), _load(v, j))]

        first = f.maximum(-k - offset, 0)
        end = f.minimum(b.dims(v)[0], b.dims(a)[0] - k - offset)
        return b.for_range(first, end, [b.placeholder(a.type.element)], term, "j")[0]

    return _tabulate(entry, b.convert(count, INT), dtype=a.type.dtype)


_LOOPS: dict[Primitive, Callable[..., Value]] = {
    routines.cumsum: _cumsum,
    routines.argsort: _argsort,
    routines.unstable_argsort: _unstable_argsort,
    routines.argpartition: _argpartition,
    routines.argmax: lambda a: _best(a, f.greater_equal),
    routines.argmin: lambda a: _best(a, f.less_equal),
    routines.flatnonzero: _flatnonzero,
    routines.place: _sorted_place,
    routines.searchsorted: _searchsorted,
    routines.correlation: _correlation,
}


def refuse_host_only(entry: Function) -> None:
    for op in entry.all_ops():
        if isinstance(op.prim, Routine) and op.prim not in _LOOPS and op.prim not in BY_CUPY:
            raise no_kernel_for(op, f"there is no kernel for {op.name}")
        if op.prim is effects.show and any(arg.type.is_array for arg in op.args):
            raise no_kernel_for(op, "an array on the device cannot be printed")


def expand_routines(entry: Function) -> Function:
    def as_loops(op: Op, args: list[Value]) -> list[Value]:
        return [b.convert(_LOOPS[op.prim](*args, **op.attrs), op.result.type)]

    return replace_ops(entry, lambda op: op.prim in _LOOPS, as_loops)
