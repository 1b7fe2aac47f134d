"""For compiled code: the adjoint of a stencil gathers, where it would add once for each offset.

`d_u[2:] += g; d_u[:-2] += g; d_u[1:-1] -= 2 * g` becomes one sum of three windows on a copy
of `g` that has zeros around it.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Block, Const, Function, Op, Value, constant
from s2sad.ir.shapes import variables_in
from s2sad.optimize.hoist import has_trips
from s2sad.primitives import arrays, functions, writes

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
    window = (
        op.args[0].made_by(arrays.view) if op.prim is writes.assign and op.attrs["add"] else None
    )
    if window is None or set(window.attrs["pattern"]) != {"s"} or op.args[0].type.kind != "f":
        return None
    if (
        not all(isinstance(v, Const) for v in window.args[1:])
        or op.args[0].shape != op.args[1].shape
    ):
        return None
    starts, stops, steps = ([constant(v) for v in window.args[k::3]] for k in (1, 2, 3))
    starts = [start or 0 for start in starts]
    if (
        min(starts) < 0
        or any(stop is not None and stop >= 0 for stop in stops)
        or set(steps) - {None, 1}
    ):
        return None
    factor, source = b.as_value(1.0), op.args[1]
    if negated := source.made_by(functions.negative, pure=True):
        factor, source = b.as_value(-1.0), negated.args[0]
    elif product := source.made_by(functions.multiply, functions.chain, pure=True):
        number, array = sorted(product.args, key=lambda value: value.type.is_array)
        if number.type.is_scalar and array.type.dtype == source.type.dtype:
            factor, source = number, array
    trims = tuple(start - (stop or 0) for start, stop in zip(starts, stops, strict=True))
    return (
        _Term(op, window.args[0], starts, trims, factor, source) if max(trims) <= _WIDEST else None
    )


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


def _trimmed(array: Value, starts: list[int], ends: list[int]) -> Value:
    cuts = [
        (Const(start or None), Const(-end or None), Const(None))
        for start, end in zip(starts, ends, strict=True)
    ]
    return arrays.view(array, cuts)


def _gather(terms: list[_Term], home: b.Scope, loop: Op) -> None:
    """The padded copy is made in `home`, before `loop`, since nothing writes to its border."""
    first = terms[0]
    lows, highs = (
        [pick(axis) for axis in zip(*(t.starts for t in terms), strict=True)] for pick in (min, max)
    )
    spans = [high - low for low, high in zip(lows, highs, strict=True)]
    target = _trimmed(
        first.base, lows, [trim - high for trim, high in zip(first.trims, highs, strict=True)]
    )
    with b.at(home):
        lengths = [n + span for n, span in zip(b.dims(target), spans, strict=True)]
        if loop.is_for:
            lengths[0] = functions.where(has_trips(loop), lengths[0], 0)
        padded = b.named(
            arrays.allocate(*lengths, dtype=first.source.type.dtype, zeroed=True), "padded"
        )
    writes.assign(
        arrays.sized(_trimmed(padded, spans, spans), *b.dims(first.source)), first.source, add=False
    )
    parts = []
    for term in terms:
        starts = [high - start for high, start in zip(highs, term.starts, strict=True)]
        window = _trimmed(
            padded, starts, [span - start for span, start in zip(spans, starts, strict=True)]
        )
        parts.append(functions.chain(term.factor, arrays.sized(window, *b.dims(target))))
    writes.assign(target, functools.reduce(functions.add, parts), add=True)


def _gather_within(block: Block, loops: list[tuple[Block, Op]], footprints: Footprints) -> None:
    for terms in _groups(block, footprints):
        last = terms[-1].op
        outer, place = block, last
        for parent, loop in reversed(loops):
            if not set(loop.body.defined()).isdisjoint(variables_in(terms[0].base.shape)):
                break
            outer, place = parent, loop
        home = b.Scope(Block())
        with b.at(b.Scope(Block())) as gathering, b.located(last.loc):
            _gather(terms, home, place)
        outer.ops[outer.ops.index(place) : outer.ops.index(place)] = home.block.ops
        position = block.ops.index(last)
        block.ops[position:position] = gathering.ops
        block.ops = [op for op in block.ops if all(op is not term.op for term in terms)]
    for op in list(block.ops):
        for inner in op.blocks:
            _gather_within(
                inner, [*loops, (block, op)] if op.is_loop and inner is op.body else [], footprints
            )


def gather_stencils(entry: Function) -> None:
    footprints = Footprints(entry)
    for function in entry.reachable():
        _gather_within(function.body, [], footprints)
