"""Writes a group of array statements so that each entry can have a thread of its own."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Op, Value
from s2sad.ir.types import Type
from s2sad.lowering.device.traffic import FrugalFusion
from s2sad.lowering.fusion import Fusion, Nest, Statement
from s2sad.lowering.nests import NestWriter, Point, Reduction, neutral
from s2sad.lowering.operands import Operands
from s2sad.lowering.strided import Strided, for_each_index
from s2sad.primitives import arrays, extents, reductions, writes
from s2sad.primitives.device import atomic, has_atomics, stencil_sum
from s2sad.primitives.functions import chain, maximum, minimum

_NAMES = {"add": "total", "max": "largest", "min": "smallest"}
_FULL_OCCUPANCY = 2**17  # threads enough to fill a GPU
_FEWEST_TERMS = 8  # for each thread that has a part in one entry of a reduction


def _reduced_axes(statement: Statement) -> tuple[int, ...]:
    """Those of a reduction that leaves an array."""
    op = statement.op
    return tuple(op.attrs["axes"]) if "axes" in op.attrs and op.result.type.is_array else ()


def needs_order(statement: Statement) -> bool:
    op = statement.op
    if op.prim is writes.scatter and not op.attrs["unique"]:  # the last write to an entry must stay
        return not (op.attrs["add"] and has_atomics(op.args[0].type.dtype))
    # No atomic compares complex numbers.
    return op.prim in (reductions.largest, reductions.smallest) and op.result.type.kind == "c"


def unravel(position: Value, lengths: Sequence[Value]) -> list[Value]:
    index: list[Value] = []
    for length in lengths[:0:-1]:
        quotient = position // length
        index.insert(0, position - quotient * length)
        position = quotient
    return [position, *index]


def new_cell(value: Value, name: str | None, is_joined: bool = True) -> Value:
    """A buffer that holds one number, widened if threads could not otherwise join theirs to it."""
    is_widened = is_joined and not has_atomics(value.type.dtype)
    cell = Strided.new([], np.dtype(np.int64) if is_widened else value.type.dtype, name)
    if isinstance(value, Const):  # which needs no kernel of its own
        writes.assign(cell.buffer, value, add=False)
    else:
        cell.store([], value)
    return cell.buffer


def outcome(cell: Value, of: Type) -> Value:
    """The number in a cell that will not be written again."""
    return b.convert(arrays.load(cell, 0, is_final=True), of)


class GridFusion(FrugalFusion):
    def _can_join(self, nest: Nest, new: Statement) -> bool:
        group = (*nest.statements, new)
        is_regular = len(set(filter(None, map(_reduced_axes, group)))) <= 1
        return is_regular and not any(map(needs_order, group)) and super()._can_join(nest, new)


class ThreadNestWriter(NestWriter):
    """Plain loops, for one thread, in the precision of their arrays."""

    def __init__(self, operands: Operands, fusion: Fusion, nest: Nest) -> None:
        super().__init__(operands, fusion, nest)
        assert isinstance(fusion, FrugalFusion)
        self.recomputed = fusion.recomputed[nest]

    def _gathering_type(self, op: Op) -> Type:
        return op.result.type.element

    def _entry(self, value: Value, point: Point) -> Value:
        if value in self.recomputed and value.op and value not in self.staged:
            with b.located(value.op.loc):
                return self._compute(value.op, point)
        return super()._entry(value, point)

    def _compute(self, op: Op, point: Point) -> Value:
        if op.prim is not stencil_sum:
            return super()._compute(op, point)
        index, source = self._index(op.result, point), op.args[0]
        terms = (
            chain(self.operands.scalar(factor), self._entry_or_zero(source, index, shifts))
            for factor, shifts in zip(op.args[1:], op.attrs["shifts"], strict=False)
        )
        return b.convert(functools.reduce(operator.add, terms), op.result.type)

    def _entry_or_zero(self, source: Value, index: Sequence[Value], shifts: Sequence[int]) -> Value:
        moved = [i - shift for i, shift in zip(index, shifts, strict=True)]
        is_inside = b.as_value(True)
        for i, length in zip(moved, self.operands.shape(source), strict=True):
            is_inside &= (i >= 0) & (i < length)
        point = tuple(zip(moved, source.shape, strict=True))
        zero = b.placeholder(source.type.element)
        return b.branch(is_inside, lambda: [self._entry(source, point)], lambda: [zero])[0]


class GridNestWriter(ThreadNestWriter):
    def write(self) -> None:
        self._prepare_all()
        with b.located(self.statements[0].op.loc):
            if reduced := max(map(_reduced_axes, self.statements)):
                self._by_chunks(reduced)
            else:
                self._merge_axes()
                for_each_index(self.lengths, lambda index: self._visit(index, {}))
            for op, reduction in self.reductions.items():
                if reduction.output and not op.result.type.is_array:
                    cell = reduction.output.buffer
                    self.operands.values[op.result] = outcome(cell, op.result.type)

    def _visit(self, index: Sequence[Value], totals: dict[Op, Value]) -> None:
        totals.update(self._body(tuple(zip(index, self.domain, strict=True)), totals))

    def _prepare_reduction(self, op: Op, how: str) -> None:
        if op.prim is reductions.sum_to:
            return super()._prepare_reduction(op, how)
        of = op.result.type.element
        start = neutral(how, of)
        if not op.result.type.is_array:
            output = Strided.contiguous(new_cell(start, op.result.name or _NAMES[how]), [])
        else:
            output = self.operands.allocate(op.result)
            writes.assign(output.buffer, start, add=False)
        self.reductions[op] = Reduction(op, how, len(self.domain), output, False, of)

    def _by_chunks(self, reduced: tuple[int, ...]) -> None:
        """Each entry of the results gets a few threads, which take its terms in turn."""
        lengths = list(map(self.operands.extent, self.domain))
        kept = [k for k in range(len(lengths)) if k not in reduced]
        partial = [self.reductions[s.op] for s in self.statements if _reduced_axes(s)]
        terms, entries = (extents.product([lengths[k] for k in axes]) for axes in (reduced, kept))
        chunks: Value = Const(1)
        if all(has_atomics(reduction.type.dtype) for reduction in partial):
            spare = b.as_value(_FULL_OCCUPANCY) // maximum(entries, 1)
            chunks = b.named(maximum(minimum(spare, terms // _FEWEST_TERMS), 1), "chunks")
        # Neighbouring threads must read neighbouring entries.
        place = len(kept) if len(lengths) - 1 in reduced else 0
        grid = [lengths[k] for k in kept]
        grid.insert(place, chunks)

        def reduce(own: Sequence[Value]) -> None:
            chunk = own[place]
            index = dict(zip(kept, [*own[:place], *own[place + 1 :]], strict=True))

            def term(turn: Value, so_far: list[Value]) -> list[Value]:
                rest = unravel(chunk + turn * chunks, [lengths[k] for k in reduced])
                whole = index | dict(zip(reduced, rest, strict=True))
                totals = {each.op: value for each, value in zip(partial, so_far, strict=True)}
                self._visit([whole[k] for k in range(len(lengths))], totals)
                return list(totals.values())

            turns = (terms - chunk + (chunks - 1)) // chunks
            starts = [neutral(each.how, each.type) for each in partial]
            point = tuple((index.get(k, chunk), extent) for k, extent in enumerate(self.domain))
            totals = b.for_range(0, turns, starts, term, "turn")
            for each, total in zip(partial, totals, strict=True):
                self._deliver(each, point, b.named(total, each.op.result.name or "total"))

        for_each_index(grid, reduce)

    def _deliver(self, reduction: Reduction, point: Point, value: Value) -> None:
        op, output = reduction.op, reduction.output
        if op.prim is reductions.sum_to:
            return super()._deliver(reduction, point, value)
        assert output is not None
        index = [counter for k, (counter, _) in enumerate(point) if k not in op.attrs["axes"]]
        if has_atomics(output.buffer.type.dtype):
            _join(output, index, value, reduction.how)
        else:
            output.store(index, value)

    def _store(
        self, op: Op, target: Value, index: Sequence[Value], entry: Value, add: bool
    ) -> None:
        def alone() -> list[Value]:
            super(GridNestWriter, self)._store(op, target, index, entry, add)
            return []

        def with_others() -> list[Value]:
            _join(self.operands.array(target), index, entry, "add")
            return []

        is_summed = op.prim is reductions.sum_to or self.fusion.summed_source(op) is not None
        b.branch(self._is_met_once(target) if is_summed else Const(True), alone, with_others)

    def _run(self, op: Op, point: Point) -> None:
        if op.prim is not writes.scatter or op.attrs["unique"]:
            return super()._run(op, point)
        index = self._gather_index(op.args[0], op.args[2:], point)
        _join(self.operands.array(op.args[0]), index, self._entry(op.args[1], point), "add")


def _join(array: Strided, index: Sequence[Value], value: Value, how: str) -> None:
    atomic(array.buffer, b.convert(value, array.buffer.type), array.position(index), how=how)
