"""For compiled code: a recurrence over a table runs several rows at once, each a little behind.

Along one row each cell waits for the last. The cells on a slanted front wait for none of each
other, so their work overlaps or shares vector instructions. Every cell computes what it did.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.optimize.accesses import Access, changed_outside
from s2sad.primitives import arrays, extents
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import maximum, minimum

_FEWEST_LANES, _MOST_LANES, _MOST_LAG = 8, 32, 4


def _is_plain(loop: Op) -> bool:
    is_counted = loop.is_for and loop.step == 1
    return is_counted and not loop.results and loop.mark != "lanes"


def _is_on_numbers(op: Op) -> bool:
    if op.prim.accesses_entry or op.prim is arrays.view or op.family is Family.LENGTH:
        return True
    is_arithmetic = op.is_if or isinstance(op.prim, Elementwise)
    return is_arithmetic and all(v.type.is_scalar for v in op.results)


def _distances(
    first: Access, second: Access, loops: Sequence[Op], local: set[Var]
) -> list[int | None] | None:
    """In each loop, how many iterations later `second` meets the entry of `first`; None for any."""
    if first.base is not second.base or first.base in local or not first.op.prim.accesses_entry:
        return None
    found: list[int | None] = [None, None]
    for mine, theirs in zip(first.subscripts, second.subscripts, strict=True):
        for k, loop in enumerate(loops):
            index = loop.index
            if not (mine and theirs and mine[0] == theirs[0] and mine[0].get(index) in (1, -1)):
                continue
            if local.isdisjoint(mine[0].keys() - {index}):
                direction = mine[0][index] * (-1 if loop.attrs["reverse"] else 1)
                found[k] = (mine[1] - theirs[1]) * direction
    return found


def _lag(outer: Op, footprints: Footprints) -> int | None:
    """How far each row must stay behind the one before, if a front is possible and of use."""
    inner = outer.body.ops[-1] if outer.body.ops else outer
    if not (_is_plain(outer) and _is_plain(inner)) or inner is outer:
        return None
    local = outer.body.all_defined()
    others = [op for op in outer.body.walk() if op is not inner]
    if not local.isdisjoint(inner.args) or not all(map(_is_on_numbers, others)):
        return None
    inside = set(inner.walk())
    lag, waits = 1, False
    for accesses in changed_outside(outer, footprints).values():
        for first, second in itertools.product(accesses, repeat=2):
            distances = _distances(first, second, (outer, inner), local)
            if distances is None or first.op not in inside:
                return None
            down, across = distances
            if not (first.writes or second.writes):
                continue
            if down == 0:
                waits |= bool(across)
            elif across is None:
                return None
            elif down is None or down > 0:
                lag = max(lag, -across // (down or 1) + 1)
    return lag if waits and lag <= _MOST_LAG else None


class _Slanter(Rewriter):
    def __init__(self, lags: dict[Op, int]) -> None:
        super().__init__()
        self.lags = lags

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op not in self.lags:
            return super().rewrite(op)
        *before, inner = op.body.ops
        lag = self.lags[op]
        is_light = all(o.prim.writes or o.blocks or o.prim.is_cheap(o) for o in inner.walk())
        lanes = _FEWEST_LANES if is_light else _MOST_LANES
        rows, columns = (self.get(loop.args[1]) - self.get(loop.args[0]) for loop in (op, inner))

        def index(loop: Op, iteration: Value) -> Value:
            start, stop = self.get_all(loop.limits)
            value = stop - 1 - iteration if loop.attrs["reverse"] else start + iteration
            return extents.bounded(value, bounds=b.loop_index(start, stop, 1).bounds)

        def band(number: Value, _: list[Value]) -> list[Value]:
            top = b.named(number * lanes, "top")
            height = b.named(minimum(rows - top, lanes), "height")

            def front(step: Value, _: list[Value]) -> list[Value]:
                def cell(lane: Value, _: list[Value]) -> list[Value]:
                    self.inline(Block(op.body.params, before), [index(op, top + lane)])
                    return self.inline(inner.body, [index(inner, step - lag * lane)])

                first = maximum(step - columns + lag, 0) // lag
                end = minimum(step // lag + 1, height)
                return b.for_range(first, end, [], cell, "lane", mark="lanes")

            return b.for_range(0, columns + lag * (lanes - 1), [], front, "front")

        return b.for_range(0, (rows + (lanes - 1)) // lanes, [], band, "band")


def slant_recurrences(entry: Function) -> Function:
    footprints = Footprints(entry)
    lags = {op: lag for op in entry.all_ops() if op.is_loop and (lag := _lag(op, footprints))}
    return _Slanter(lags).run(entry) if lags else entry
