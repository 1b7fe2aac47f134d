"""Finds the stretches of a block that do the same thing over and over, to other operands."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.families import Family
from s2sad.ir.nodes import Axis, Block, Op, Value, Var
from s2sad.primitives import extents
from s2sad.primitives.elementwise import Elementwise

_FEWEST_ROUNDS, _MOST_PERIODS_TRIED, _PATIENCE = 4, 200, 20
_ARRAY_WEIGHT = 12  # what a loop costs to compile, beside an operation on numbers
_SMOOTH = {Family.OTHER, Family.SUM, Family.PRODUCT, Family.POWER, Family.LENGTH}
_SMOOTH |= {Family.COPY, Family.REARRANGEMENT, Family.REDUCTION}


class Inner(NamedTuple):
    """An operand that the round before has made, if `is_earlier`, or else this one."""

    position: int  # among what a round defines
    is_earlier: bool


@dataclass
class Run:
    rounds: list[list[Op]]
    sources: list[Inner | None]  # for each of a round's `operands`; None if it is from outside


def operands(ops: list[Op]) -> list[Value]:
    return list(Block([], ops).operands())


def defined(ops: list[Op]) -> list[Var]:
    return [var for block in Block([], ops).blocks() for var in block.defined()]


def weight(ops: list[Op]) -> int:
    return sum(map(_weight, Block([], ops).walk()))


def _weight(op: Op) -> int:
    shape = shapes.static_shape(op.result) if op.results else ()
    if op.is_region or op.prim.is_view(op):
        return 4
    return _ARRAY_WEIGHT if shape is None else min(math.prod(shape), _ARRAY_WEIGHT)


def _lines(op: Op) -> Hashable:
    """An operation that an error or a refusal may point to must stay on its own line."""
    is_plain = op.family in _SMOOTH and not op.prim.effect and not op.prim.is_singular(op)
    if is_plain and (op.family is not Family.OTHER or isinstance(op.prim, Elementwise)):
        return None
    return op.loc and tuple((place.file, place.line) for place in op.loc.stack())


def _form(op: Op) -> Hashable:
    """Equal for operations that differ only in their operands."""
    types = tuple(value.type for value in (*op.args, *op.results))
    if any(of.is_object for of in types[len(op.args) :]) or (op.prim.acts and not op.is_region):
        return op  # which is like no other
    inner = tuple(
        (
            tuple((var.type, var.bounds) for var in block.params),
            tuple(map(_form, block.ops)),
            tuple(value.type for value in block.results),
        )
        for block in op.blocks
    )
    steady = b.steady_axes(op) if op.is_loop else {}
    pairs = zip(op.carried, op.inits, strict=True) if op.is_loop else ()
    lengths = tuple(
        Axis(var, k) in steady or n == init.shape[k]
        for var, init in pairs
        for k, n in enumerate(var.shape)
    )
    attrs = (
        tuple(op.attrs.items()) if all(isinstance(x, Hashable) for x in op.attrs.values()) else op
    )
    return op.prim, attrs, types, inner, lengths, _lines(op)


def _shorten_stretches(block: Block) -> None:
    """A length that is broadcast with one more in each round is written in terms of the last."""
    earlier: list[tuple[set[Value], Var]] = []
    for op in (op for op in block.ops if op.prim is extents.stretch):
        parts = set(op.args)
        if within := [pair for pair in earlier[-8:] if pair[0] < parts]:
            known, length = max(within, key=lambda pair: len(pair[0]))
            op.args = [length, *(arg for arg in op.args if arg not in known)]
        earlier.append((parts, op.result))


class _Search:
    def __init__(self, block: Block) -> None:
        self.ops = block.ops
        numbers: dict[Hashable, int] = {}
        self.forms = [numbers.setdefault(_form(op), len(numbers)) for op in self.ops]
        self.places: dict[int, list[int]] = defaultdict(list)
        for position, form in enumerate(self.forms):
            self.places[form].append(position)
        self.steps_left = _PATIENCE * len(self.ops)  # for the attempts that fail

    def periods(self, start: int) -> Iterator[int]:
        forms, others = self.forms, self.places[self.forms[start]]
        first = bisect.bisect_right(others, start)
        for period in (place - start for place in others[first : first + _MOST_PERIODS_TRIED]):
            end = start + _FEWEST_ROUNDS * period
            if end > len(forms):
                return
            pairs = zip(range(start, end - period), range(start + period, end), strict=True)
            if all(forms[here] == forms[there] for here, there in pairs):
                yield period

    def run(self, start: int, period: int) -> Run:
        """As many rounds as take their operands from the same places."""
        run, made = Run([], []), dict[Value, tuple[int, int]]()
        for at in range(start, len(self.ops), period):
            if self.forms[at : at + period] != self.forms[start : start + period]:
                break
            ops, count = self.ops[at : at + period], len(run.rounds)
            made.update((var, (count, k)) for k, var in enumerate(defined(ops)))
            origins = [made.get(value) for value in operands(ops)]
            if any(origin and origin[0] < count - 1 for origin in origins):
                break
            sources = [origin and Inner(origin[1], origin[0] < count) for origin in origins]
            # The first round takes from outside what the others take from the one before.
            own = [None if x and x.is_earlier and count == 1 else x for x in sources]
            if count and (
                own != run.sources or not self._are_listable(run.rounds[0], ops, sources)
            ):
                break
            run.rounds.append(ops)
            run.sources = sources
        return run

    def _are_listable(self, first: list[Op], ops: list[Op], sources: list[Inner | None]) -> bool:
        """Whether the operands from outside that differ are all numbers and arrays."""
        rows = zip(operands(first), operands(ops), sources, strict=True)
        differing = (mine for other, mine, x in rows if x is None and other.key != mine.key)
        return all(value.type.is_scalar or value.type.is_array for value in differing)

    def longest(self, start: int, least: int) -> Run | None:
        for period in self.periods(start) if self.steps_left > 0 else ():
            run = self.run(start, period)
            count = len(run.rounds)
            if count >= _FEWEST_ROUNDS and (count - 1) * weight(run.rounds[0]) >= least:
                return run
            self.steps_left -= period * (count + 1)
        return None


def runs_in(block: Block, least: int) -> Iterator[Run]:
    """Those whose loop would save the compiler at least this `weight`."""
    if len(block.ops) < _FEWEST_ROUNDS or weight(block.ops) <= least:
        return
    _shorten_stretches(block)
    search, start = _Search(block), 0
    while start < len(block.ops):
        if run := search.longest(start, least):
            yield run
        start += len(run.rounds) * len(run.rounds[0]) if run else 1
