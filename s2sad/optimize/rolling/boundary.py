"""Leaves it to Python to join a program's many inputs, and to cut up its results.

A kernel with thousands of arguments would take LLVM minutes.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.emit.interface import Boundary
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Const, Function, Op, Value, Var, users_in
from s2sad.ir.rewriter import replace_ops
from s2sad.ir.types import INT
from s2sad.optimize.rolling.tables import piece, within
from s2sad.primitives import arrays, extents, tables, writes

_MOST_PACKED = 64


def move_boundary(entry: Function) -> Boundary:
    """Changes what `entry` takes and gives, in place."""
    boundary = Boundary.of(entry)
    ops = [op for op in entry.body.ops if _is_table(op) or len(op.args) > _MOST_PACKED]
    if not ops:
        return boundary
    aliases, users = Aliases(entry), users_in(entry.all_blocks())
    steady = {param for param in entry.params if not aliases.is_written(param)}
    for op in ops:
        is_split = op.prim is tables.split
        if not all(isinstance(x, Const) or x in steady for x in op.args[is_split:]):
            continue
        if is_split and all(set(users[var]) <= {entry.body} for var in op.results):
            boundary.after.append(op)
        elif op.prim in (tables.join, tables.places, arrays.pack):
            boundary.before.append(op)
    made = {op.result: Var(op.result.type, "table") for op in boundary.before}
    moved = {*boundary.before, *boundary.after}
    entry.body.ops = [op for op in entry.body.ops if op not in moved]
    pieces = {var for op in boundary.after for var in op.results}
    entry.body.results = [value for value in entry.body.results if value not in pieces]
    entry.body.results += [op.args[0] for op in boundary.after]
    boundary.given = list(entry.body.results)
    entry.body.substitute(dict(made))
    used = set(entry.body.operands())
    joined = {arg for op in moved for arg in op.args if arg not in used}
    boundary.taken = [*(param for param in entry.params if param not in joined), *made]
    entry.body.params = [made.get(var, var) for var in boundary.taken]
    entry.result_types = [value.type for value in entry.body.results]
    return boundary


def _is_table(op: Op) -> bool:
    return op.prim in (tables.join, tables.places, tables.split)


def _spelled_out(op: Op, given: list[Value]) -> Sequence[Value]:
    parts = given[op.prim is tables.split :]
    starts: list[Value] = [Const(0)]
    for part in parts:
        end = starts[-1] + extents.product(b.dims(part))
        starts.append(within(end) if part.type.is_array else end)
    rows = list(zip(parts, starts, strict=False))
    if op.prim is tables.places:
        entries = [x for part, start in rows for x in (start, *b.dims(part))]
        return [arrays.pack(*entries, shape=(len(rows), 1 + parts[0].type.rank), dtype=INT.dtype)]
    if op.prim is tables.split and parts[0].type.is_array:
        return [arrays.copy(piece(given[0], start, b.dims(part))) for part, start in rows]
    if op.prim is tables.split:
        return [b.convert(arrays.load(given[0], start), part.type) for part, start in rows]
    if not parts[0].type.is_array:
        return [arrays.pack(*parts, shape=(len(parts),), dtype=op.result.type.dtype)]
    vector = arrays.new([starts[-1]], op.result.type.dtype, "joined")
    for part, start in rows:
        writes.assign(piece(vector, start, b.dims(part)), part, add=False)
    return [vector]


def spell_out_tables(entry: Function) -> Function:
    """Those that are not at the boundary."""
    return replace_ops(entry, _is_table, _spelled_out)
