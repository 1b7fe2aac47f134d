"""Writes a group of array statements as one nest of loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.nodes import Const, Extent, Op, Value, constant
from s2sad.ir.shapes import Shape
from s2sad.ir.types import Type
from s2sad.lowering.fusion import Fusion, Nest, Statement, is_producer, streamed
from s2sad.lowering.operands import Operands, Uniform
from s2sad.lowering.strided import Strided, for_each_index, unless_stretched
from s2sad.lowering.threads import Sharing
from s2sad.primitives import arrays, effects, extents, functions, reductions, writes
from s2sad.primitives.functions import accumulate, running_max, running_min

# A loop counter for each axis, with the extent that it runs over.
Point = tuple[tuple[Value, Extent], ...]
JOINS = {"add": functions.add, "max": functions.maximum, "min": functions.minimum}
_ON_FLOATS = {"add": accumulate, "max": running_max, "min": running_min}


@dataclass(eq=False)
class Reduction:
    op: Op
    how: str
    depth: int  # the loops from here inwards all reduce, so they gather in a variable
    output: Strided | None
    is_final: bool  # no loop further out reduces
    type: Type  # of that variable

    def combine(self, total: Value, entry: Value) -> Value:
        is_free = self.type.kind == "f" or (self.type.kind == "c" and self.how == "add")
        join = (_ON_FLOATS if is_free else JOINS)[self.how]
        return join(total, b.convert(entry, self.type))


def neutral(how: str, of: Type) -> Value:
    if how not in ("max", "min"):
        return b.placeholder(of)
    if of.kind in "bfc":
        far = complex(np.inf, np.inf) if of.kind == "c" else np.inf
        low, high = (False, True) if of.kind == "b" else (-far, far)
    else:
        low, high = np.iinfo(of.dtype).min, np.iinfo(of.dtype).max
    return Const(of.dtype.type(low if how == "max" else high))


class NestWriter:
    def __init__(self, operands: Operands, fusion: Fusion, nest: Nest) -> None:
        self.operands, self.fusion, self.statements = operands, fusion, nest.statements
        self.domain = nest.statements[0].domain
        self.reductions: dict[Op, Reduction] = {}
        self.kept: set[Value] = set()  # results that only this nest needs
        self.entries: dict[tuple[Value, Point], Value] = {}
        self.lengths: list[Value] = []  # of the loops; an axis that joined the next has 1
        self.starts: dict[Op, Value] = {}  # whether an addition is the first for every entry
        self.staged: dict[Value, Strided] = {}

    def write(self) -> Sharing | None:
        """Returns how threads could share the outermost loop, if they could."""
        self._prepare_all()
        with b.located(self.statements[0].op.loc):
            self._merge_axes()
            sharing, before = self._sharing(), len(b.cursor.scope.block.ops)
            self._loops((), {})
        loops = [op for op in b.cursor.scope.block.ops[before:] if op.is_loop]
        return Sharing(loops[0], *sharing) if sharing and len(loops) == 1 else None

    def _prepare_all(self) -> None:
        members = {statement.op for statement in self.statements}
        for statement in self.statements:
            with b.located(statement.op.loc):
                self._prepare(statement, members)

    def _merge_axes(self) -> None:
        self.lengths, first = list(map(self.operands.extent, self.domain)), 0
        for axis in range(len(self.domain) - 1):
            if self._can_merge(range(first, axis + 2)):
                self.lengths[axis + 1] = extents.product(self.lengths[axis : axis + 2])
                self.lengths[axis] = Const(1)
            else:
                first = axis + 1

    def _can_merge(self, run: range) -> bool:
        """Whether one counter can go over this run of axes, for every array."""
        if any(s.overlaps or s.op.prim is writes.scatter or s.is_indexed for s in self.statements):
            return False
        arrays: list[tuple[Value, Shape]] = []
        for statement in self.statements:
            op, axes = statement.op, statement.op.attrs.get("axes", ())
            arrays += [(read.array, read.array.shape) for read in statement.reads]
            if len({axis in axes for axis in run}) > 1:
                return False
            if op.prim.writes or (op.results and not axes):
                target = op.args[0] if op.prim.writes else op.result
                arrays.append((target, target.shape))
        for array, shape in arrays:
            own = run.start + len(shape) - len(self.domain)
            extent = tuple(shape[k] if k >= 0 else 1 for k in range(own, own + len(run)))
            stored = self.operands.values.get(array)
            # An axis of 1 that matches the domain's would be indexed by the merged counter.
            is_repeated = set(extent) == {1} and self.domain[run[-1]] != 1
            if is_repeated or isinstance(stored, Uniform):
                continue
            if own < 0 or extent != self.domain[run.start : run.stop]:
                return False
            if isinstance(stored, Strided) and not stored.is_packed_from(own):
                return False
        return True

    def _sharing(self) -> tuple[list[Value], Value] | None:
        """The buffers that all iterations add into, and when they share no other entry."""
        unmerged = map(self.operands.extent, self.domain)
        axis = next((k for k, n in enumerate(unmerged) if constant(n) != 1), None)
        summed, is_apart = [], b.as_value(True)
        for statement in self.statements if axis is not None else ():
            op = statement.op
            target = op.args[0] if op.prim.writes else op.results[0] if op.results else None
            if target is None or not target.type.is_array or is_producer(op):
                continue
            assert axis is not None
            own = axis + target.type.rank - len(self.domain)
            if op.prim is writes.scatter or "axes" in op.attrs:
                varies = op.prim is not writes.scatter and axis not in op.attrs["axes"]
            else:
                varies = own >= 0 and target.shape[own] != 1
                if varies and target.shape[own] != self.domain[axis]:
                    is_apart &= self.operands.extent(target.shape[own]).ne(1)
            if not varies:
                adds = op.attrs.get("add") or op.prim in (reductions.total, reductions.sum_to)
                if not adds or not target.type.is_inexact:
                    return None
                summed.append(target)
                is_apart &= ~self.starts.get(op, Const(False))
        buffers = [self.operands.array(target).buffer for target in summed]
        groups = set(map(self.fusion.memory.of, summed))
        others = [read.array for s in self.statements for read in s.reads]
        targets = (s.target.array for s in self.statements if s.target)
        others += [target for target in targets if target not in summed]
        if any(a.type.is_array and self.fusion.memory.of(a) in groups for a in others):
            return None
        return None if axis is None else (buffers, is_apart)

    def _prepare(self, statement: Statement, members: set[Op]) -> None:
        op = statement.op
        if op.prim is writes.assign and self.fusion.first_additions.get(op.args[0]) is op:
            self._start_sum(op, op.args[0])
        if statement.overlaps:
            summed = self.fusion.summed_source(op) if op.prim is writes.assign else None
            for source in [summed] if summed else streamed(op):
                self.staged[source] = self._stage(source)
        elif isinstance(op.prim, reductions.Reduction):
            self._prepare_reduction(op, op.prim.how)
        elif is_producer(op):
            is_private = self.fusion.consumers[op.result] <= members
            if is_private and not self.fusion.memory.is_written(op.result):
                self.kept.add(op.result)
            else:
                self.operands.allocate(op.result)

    def _start_sum(self, op: Op, target: Value) -> None:
        """`target` is new. If each entry is met only once, it need not be cleared first."""
        is_once = self.starts[op] = self._is_met_once(target)

        def clear() -> list[Value]:
            writes.assign(self.operands.array(target).buffer, 0, add=False)
            return []

        b.branch(is_once, list, clear)

    def _is_met_once(self, target: Value) -> Value:
        is_once = b.as_value(True)
        for own, whole in zip(target.shape, self.domain, strict=True):
            is_once &= own == whole or self.operands.extent(own).eq(self.operands.extent(whole))
        return is_once

    def _store(
        self, op: Op, target: Value, index: Sequence[Value], entry: Value, add: bool
    ) -> None:
        array, is_first = self.operands.array(target), self.starts.get(op, Const(False))
        if add and not isinstance(is_first, Const):
            zero = b.placeholder(target.type.element)
            so_far = functions.where(is_first, zero, array.load(index))
            array.store(index, so_far + b.convert(entry, target.type))
        else:
            array.store(index, entry, add and not constant(is_first))

    def _stage(self, source: Value) -> Strided:
        """A copy of `source`, taken before anything is written."""
        copy = Strided.new(self.operands.shape(source), source.type.dtype, "staged")

        def fill(index: Sequence[Value]) -> None:
            copy.store(index, self._entry(source, tuple(zip(index, source.shape, strict=True))))

        for_each_index(copy.shape, fill)
        return copy

    def _prepare_reduction(self, op: Op, how: str) -> None:
        axes, depth = op.attrs.get("axes", ()), len(self.domain)
        while depth - 1 in axes:
            depth -= 1
        is_final = op.prim is not reductions.sum_to and len(axes) == len(self.domain) - depth
        output = None
        if op.result.type.is_array:
            is_cleared = not is_final and op.prim is reductions.total
            output = self.operands.allocate(op.result, is_cleared)
            if op.prim is reductions.sum_to:
                self._start_sum(op, op.result)
            if not is_final and how != "add":
                output.fill(neutral(how, op.result.type.element))
        self.reductions[op] = Reduction(op, how, depth, output, is_final, self._gathering_type(op))

    def _gathering_type(self, op: Op) -> Type:
        """Sums of floats gather in double precision, which is as accurate as NumPy's pairs."""
        own = op.result.type.element
        return sums.widened(own) if op.prim is reductions.total else own

    def _loops(self, point: Point, totals: dict[Op, Value]) -> dict[Op, Value]:
        depth = len(point)
        if depth == len(self.domain):
            return self._body(point, totals)
        starting = [r for r in self.reductions.values() if r.depth == depth]
        totals = totals | {r.op: neutral(r.how, r.type) for r in starting}

        def iteration(counter: Value, carried: list[Value]) -> Sequence[Value]:
            deeper = (*point, (counter, self.domain[depth]))
            inner = self._loops(deeper, dict(zip(totals, carried, strict=True)))
            return [inner[op] for op in totals]

        name = "ijklmn"[min(sum(not isinstance(i, Const) for i, _ in point), 5)]
        finals = b.for_range(0, self.lengths[depth], list(totals.values()), iteration, name)
        totals = {
            op: b.named(v, op.result.name or "total") for op, v in zip(totals, finals, strict=True)
        }
        for reduction in starting:
            self._deliver(reduction, point, totals.pop(reduction.op))
        return totals

    def _deliver(self, reduction: Reduction, point: Point, value: Value) -> None:
        op, output = reduction.op, reduction.output
        if output is None:
            self.operands.values[op.result] = b.convert(value, op.result.type)
            return
        point = tuple(step for k, step in enumerate(point) if k not in op.attrs.get("axes", ()))
        index = self._index(op.result, point)
        if reduction.how != "add" and not reduction.is_final:
            output.store(index, reduction.combine(output.load(index), value))
        else:
            self._store(op, op.result, index, value, add=not reduction.is_final)

    def _body(self, point: Point, totals: dict[Op, Value]) -> dict[Op, Value]:
        totals = dict(totals)
        for statement in self.statements:
            op = statement.op
            with b.located(op.loc):
                if op in totals:
                    entry = self._entry(op.args[0], point)
                    totals[op] = self.reductions[op].combine(totals[op], entry)
                elif op in self.reductions:
                    self._deliver(self.reductions[op], point, self._entry(op.args[0], point))
                else:
                    self._run(op, point)
        return totals

    def _run(self, op: Op, point: Point) -> None:
        array = self.operands.array
        if op.prim is effects.check_index:
            index, length = self._entry(op.args[0], point), self.operands.scalar(op.args[1])
            b.emit(effects.check_index, [index, length], op.attrs)
        elif op.prim is writes.assign:
            entry = self._entry(self.fusion.summed_source(op) or op.args[1], point)
            self._store(op, op.args[0], self._index(op.args[0], point), entry, op.attrs["add"])
        elif op.prim is writes.scatter:
            chosen = self._gather_index(op.args[0], op.args[2:], point)
            array(op.args[0]).store(chosen, self._entry(op.args[1], point), op.attrs["add"])
        else:
            entry = self._compute(op, point)
            if op.result not in self.kept:
                array(op.result).store([i for i, _ in point], entry)
            if not self.fusion.memory.is_written(op.result):
                self.entries[op.result, point] = entry

    def _index(self, array: Value, point: Point) -> list[Value]:
        """Where `array` is read at `point`, if it broadcasts."""
        index: list[Value] = []
        trailing = point[len(point) - array.type.rank :]
        for own, (counter, whole) in zip(array.shape, trailing, strict=True):
            if own == whole or (isinstance(own, int) and own != 1):
                index.append(counter)
            else:
                index.append(counter * unless_stretched(self.operands.extent(own)))
        return index

    def _gather_index(self, array: Value, indexes: Sequence[Value], point: Point) -> list[Value]:
        leading = len(point) - (array.type.rank - len(indexes))
        chosen = [self._entry(index, point[:leading]) for index in indexes]
        rest = self._index(array, ((Const(0), 1),) * len(indexes) + point[leading:])[len(indexes) :]
        return [*self.operands.array(array).wrapped(chosen), *rest]

    def _entry(self, value: Value, point: Point) -> Value:
        if not value.type.is_array:
            return self.operands.scalar(value)
        if (value, point) in self.entries:
            return self.entries[value, point]
        if value in self.fusion.inlined and value not in self.staged and value.op:
            with b.located(value.op.loc):
                return self._compute(value.op, point)
        stored = self.staged.get(value) or self.operands.values[value]
        if isinstance(stored, Uniform):
            return stored.value
        assert isinstance(stored, Strided)
        return stored.load(self._index(value, point))

    def _compute(self, op: Op, point: Point) -> Value:
        if op.prim in (arrays.copy, arrays.stretched):
            entry = self._entry(op.args[0], point)
        elif op.prim is arrays.arange:
            entry = self._index(op.result, point)[0]
        elif op.prim is arrays.take:
            index = self._gather_index(op.args[0], op.args[1:], point)
            entry = self.operands.array(op.args[0]).load(index)
        else:
            entry = b.emit(op.prim, [self._entry(arg, point) for arg in op.args], op.attrs)[0]
            b.named(entry, op.result.name)
        return b.convert(entry, op.result.type)
