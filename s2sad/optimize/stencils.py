"""For compiled code: the adjoint of a stencil gathers, where it would add once for each offset.

`d_u[2:] += g; d_u[:-2] += g; d_u[1:-1] -= 2 * g` becomes one sum of three windows on a copy
of `g` that has zeros around it. A GPU's thread tests its place instead, and needs no copy.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Block, Const, Function, Op, Value, constant
from s2sad.ir.shapes import variables_in
from s2sad.optimize.hoist import has_iterations
from s2sad.primitives import arrays, functions, writes
from s2sad.primitives.device import stencil_sum

_FEWEST_TERMS, _WIDEST = 3, 8


@dataclass(frozen=True)
class _Term:
    """`base[starts : -ends] += factor * source`"""

    op: Op
    base: Value
    starts: list[int]
    trims: tuple[int, ...]  # starts + ends
    factor: Value
    source: Value


def _term(op: Op) -> _Term | None:
    window = op.prim is writes.assign and op.attrs["add"] and op.args[0].made_by(arrays.view)
    if not window or set(window.attrs["pattern"]) != {"s"} or op.args[0].type.kind != "f":
        return None
    is_fixed = all(isinstance(v, Const) for v in window.args[1:])
    if not is_fixed or op.args[0].shape != op.args[1].shape:
        return None
    starts, stops, steps = ([constant(v) for v in window.args[k::3]] for k in (1, 2, 3))
    starts = [start or 0 for start in starts]
    is_trim = min(starts) >= 0 and all(stop is None or stop < 0 for stop in stops)
    if not is_trim or set(steps) - {None, 1}:
        return None
    factor, source = b.as_value(1.0), op.args[1]
    if negated := source.made_by(functions.negative, pure=True):
        factor, source = b.as_value(-1.0), negated.args[0]
    elif product := source.made_by(functions.multiply, functions.chain, pure=True):
        number, array = sorted(product.args, key=lambda value: value.type.is_array)
        if number.type.is_scalar and array.type.dtype == source.type.dtype:
            factor, source = number, array
    trims = tuple(start - (stop or 0) for start, stop in zip(starts, stops, strict=True))
    term = _Term(op, window.args[0], starts, trims, factor, source)
    return term if max(trims) <= _WIDEST else None


def _groups(block: Block, footprints: Footprints) -> list[list[_Term]]:
    """Terms that can all wait for the last of them."""
    groups: list[list[_Term]] = []
    growing: dict[Hashable, list[_Term]] = {}
    for op in block.ops:
        touched = footprints.of(op)
        growing = {
            k: g for k, g in growing.items() if not touched.conflicts(footprints.of(g[0].op))
        }
        term = _term(op)
        if term and not footprints.aliases.is_written(term.source):
            key = term.base, term.source, term.trims
            if key not in growing:
                groups.append(growing.setdefault(key, []))
            growing[key].append(term)
    return [group for group in groups if len({tuple(t.starts) for t in group}) >= _FEWEST_TERMS]


def _less(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [p - q for p, q in zip(first, second, strict=True)]


def _trimmed(array: Value, starts: list[int], ends: list[int]) -> Value:
    bounds = zip(starts, ends, strict=True)
    cuts = [(Const(start or None), Const(-end or None), Const(None)) for start, end in bounds]
    return arrays.view(array, cuts)


def _gather(terms: list[_Term], home: b.Scope, loop: Op, on_cpu: bool) -> None:
    """The padded copy is made in `home`, before `loop`, since nothing writes to its border."""
    first = terms[0]
    along = list(zip(*(term.starts for term in terms), strict=True))
    lows, highs = list(map(min, along)), list(map(max, along))
    spans = _less(highs, lows)
    target = _trimmed(first.base, lows, _less(first.trims, highs))
    if not on_cpu:
        operands = first.source, *(term.factor for term in terms), *b.dims(target)
        shifts = tuple(tuple(_less(term.starts, lows)) for term in terms)
        writes.assign(target, stencil_sum(*operands, shifts=shifts), add=True)
        return
    with b.at(home):
        lengths = [n + span for n, span in zip(b.dims(target), spans, strict=True)]
        if loop.is_for:
            lengths[0] = functions.where(has_iterations(loop), lengths[0], 0)
        padded = arrays.new(lengths, first.source.type.dtype, "padded", zeroed=True)
    middle = arrays.sized(_trimmed(padded, spans, spans), *b.dims(first.source))
    writes.assign(middle, first.source, add=False)
    parts = []
    for term in terms:
        starts = _less(highs, term.starts)
        window = _trimmed(padded, starts, _less(spans, starts))
        parts.append(functions.chain(term.factor, arrays.sized(window, *b.dims(target))))
    writes.assign(target, functools.reduce(functions.add, parts), add=True)


def _gather_within(
    block: Block, loops: list[tuple[Block, Op]], footprints: Footprints, on_cpu: bool
) -> None:
    for terms in _groups(block, footprints):
        last = terms[-1].op
        outer, place = block, last
        for parent, loop in reversed(loops):
            if not set(loop.body.defined()).isdisjoint(variables_in(terms[0].base.shape)):
                break
            outer, place = parent, loop
        home = b.Scope(Block())
        with b.detached(last.loc) as gathering:
            _gather(terms, home, place, on_cpu)
        outer.ops[outer.ops.index(place) : outer.ops.index(place)] = home.block.ops
        position = block.ops.index(last)
        block.ops[position:position] = gathering.ops
        block.ops = [op for op in block.ops if all(op is not term.op for term in terms)]
    for op in list(block.ops):
        for inner in op.blocks:
            around = [*loops, (block, op)] if op.is_loop and inner is op.body else []
            _gather_within(inner, around, footprints, on_cpu)


def gather_stencils(entry: Function, on_cpu: bool = True) -> None:
    footprints = Footprints(entry)
    for function in entry.reachable():
        _gather_within(function.body, [], footprints, on_cpu)
