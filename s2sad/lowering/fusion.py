"""Decides which array operations share a loop nest.

First, a result that is used once, or is no dearer to compute than to fetch, is computed entry by
entry where it is used. What is left are statements. Each then joins the latest nest over the
same shape that it can reach, as long as no entry that one writes is touched by another at a
different index.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from s2sad.ir.aliases import AliasClass, Memory
from s2sad.ir.families import Family
from s2sad.ir.footprints import Footprint, Footprints
from s2sad.ir.nodes import Block, Function, Op, Value, users_in
from s2sad.ir.shapes import Shape, variables_in
from s2sad.primitives import arrays, effects, reductions, writes
from s2sad.primitives.elementwise import Elementwise

_MOST_ARRAYS = 20  # more streams than this outrun the registers and the prefetcher
_FURTHEST_MOVE = 48


def is_producer(op: Op) -> bool:
    """Whether each entry of the result can be computed by itself."""
    return op.prim.per_entry and op.result.type.is_array


def _is_trivial(op: Op) -> bool:
    """Whether computing an entry again reads no more memory than fetching it would."""
    is_light = isinstance(op.prim, Elementwise) and op.prim.is_cheap(op) and not op.prim.divides
    full = {arg for arg in op.args if arg.type.is_array and not _is_repeated(arg, op.result.shape)}
    return op.prim is arrays.stretched or (is_light and len(full) <= 1)


def _is_repeated(array: Value, domain: Shape) -> bool:
    pairs = zip(array.shape, domain, strict=False)
    return array.type.rank < len(domain) or any(mine == 1 != whole for mine, whole in pairs)


def is_statement(op: Op) -> bool:
    is_array_check = op.prim is effects.check_index and op.args[0].type.is_array
    is_write = op.prim in (writes.assign, writes.scatter)
    return is_producer(op) or op.family is Family.REDUCTION or is_write or is_array_check


def streamed(op: Op) -> list[Value]:
    """The operands that `op` reads entry by entry, in step with its own loops."""
    operands = op.args[1:] if op.prim.writes or op.prim is arrays.take else op.args
    return [arg for arg in operands if arg.type.is_array] if is_statement(op) else []


@dataclass(frozen=True)
class Access:
    array: Value
    in_step: bool  # the entry at the loop's own index, and no other


@dataclass(eq=False)
class Statement:
    op: Op
    domain: Shape
    reads: list[Access]
    target: Access | None
    operands: list[Value]  # all that must exist before it runs
    is_indexed: bool  # it needs the counter of each axis by itself
    overlaps: bool = False  # it must read all of its source before it writes


@dataclass(eq=False)
class Nest:
    statements: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class _Step:
    work: Op | Nest
    needs: set[Value]
    gives: set[Value]
    touches: Footprint

    def must_follow(self, other: _Step) -> bool:
        """A check may guard anything after it."""
        is_ordered = other.touches.can_fail or self.touches.conflicts(other.touches)
        return is_ordered or not self.needs.isdisjoint(other.gives)

    def include(self, other: _Step) -> None:
        self.needs |= other.needs
        self.gives |= other.gives
        self.touches.include(other.touches)


class Fusion:
    def __init__(self, entry: Function) -> None:
        self.memory = Memory(entry)
        self.inlined: set[Value] = set()
        self.consumers: dict[Value, set[Op | Block]] = defaultdict(set)
        self.footprints = Footprints(entry, self.memory)
        blocks = entry.all_blocks()
        self._users = users_in(blocks)
        self.first_additions: dict[Value, Op] = {}  # into new zeros, which need not be cleared
        for block in blocks:
            self._choose_inlined(block)
            self._find_first_additions(block)

    def _find_first_additions(self, block: Block) -> None:
        untouched: dict[AliasClass, Value] = {}
        for op in block.ops:
            if op.prim is arrays.allocate and op.attrs["zeroed"]:
                if not self.memory.of(op.result).is_aliased:
                    untouched[self.memory.of(op.result)] = op.result
            elif untouched:
                touched = self.footprints.of(op)
                for group in touched.reads | touched.adds | touched.writes:
                    zeros = untouched.pop(group, None)
                    is_whole = op.prim is writes.assign and op.args[0] is zeros
                    if zeros and is_whole and group not in touched.reads:
                        self.first_additions[zeros] = op

    def _choose_inlined(self, block: Block) -> None:
        positions: dict[Op | Block, int] = {op: k for k, op in enumerate(block.ops)}
        homes: dict[Op | Block, set[Op | Block]] = {}  # the statements that an inlined one runs in
        depths: dict[Op | Block, int] = {}  # of repeated work, which could otherwise multiply
        for op in reversed(block.ops):
            if not (op.results and op.result.type.is_array):
                continue
            users = self._users[op.result]
            consumers = {home for user in users for home in homes.get(user, (user,))}
            self.consumers[op.result] = consumers
            depth = max((depths.get(user, 0) for user in users), default=0)
            is_single = len(users) == 1 and len(consumers) == 1
            if not users or not (is_single or (_is_trivial(op) and depth < 3)):
                continue
            if all(isinstance(u, Op) and u in positions and self._fits(op, u) for u in users):
                before = block.ops[max(positions[home] for home in consumers) - 1]
                if not any(self.memory.written_between(v, op, before) for v in op.prim.reads(op)):
                    self.inlined.add(op.result)
                    homes[op], depths[op] = consumers, depth + (not is_single)

    def _fits(self, op: Op, user: Op) -> bool:
        result = op.result
        if self.memory.is_written(result) or result not in streamed(user):
            return False
        if user.prim is arrays.take and user.args[0] is result:
            return False
        if op.prim is reductions.sum_to:
            is_added = user.prim is writes.assign and user.attrs["add"]
            return is_added and user.args[0].shape == result.shape
        is_free = op.prim is arrays.stretched
        return is_producer(op) and (is_free or not _is_repeated(result, self._domain(user)))

    def _domain(self, op: Op) -> Shape:
        if op.prim is writes.scatter:
            return arrays.gathered_shape(op.args[0], op.args[2:])
        if op.prim is writes.assign and (inner := self.summed_source(op)) is not None:
            return inner.shape
        return op.result.shape if is_producer(op) else op.args[0].shape

    def summed_source(self, assign: Op) -> Value | None:
        """What is added, if `assign` absorbs the `sum_to` that made its source."""
        source = assign.args[1]
        if source in self.inlined and (summed := source.made_by(reductions.sum_to)):
            return summed.args[0]
        return None

    def _reads(self, op: Op, domain: Shape, in_step: bool) -> Iterator[Access]:
        if op.prim is arrays.take:
            yield Access(op.args[0], False)
        if op.prim in (arrays.take, writes.scatter):
            in_step = in_step and op.args[0].type.rank == len(op.args) - 1 - op.prim.writes
        for arg in streamed(op):
            if arg in self.inlined:
                assert arg.op is not None
                yield from self._reads(arg.op, domain, in_step)
            else:
                yield Access(arg, in_step and arg.shape == domain)

    def _statement(self, op: Op) -> Statement:
        domain = self._domain(op)
        target = None
        if op.prim.writes:
            target = Access(op.args[0], op.prim is writes.assign and op.args[0].shape == domain)
        elif op.results:
            target = Access(op.result, is_producer(op))
        reads = list(self._reads(op, domain, True))
        overlaps = op.prim.writes and any(self._clash(target, read) for read in reads)
        operands = list(self._operands(op))
        operands += variables_in(n for value in (*operands, *op.results) for n in value.shape)
        return Statement(op, domain, reads, target, operands, self._is_indexed(op), overlaps)

    def _is_indexed(self, op: Op) -> bool:
        inner = (arg.op for arg in op.args if arg in self.inlined and arg.op)
        return op.prim in (arrays.take, arrays.arange) or any(map(self._is_indexed, inner))

    def _clash(self, write: Access | None, other: Access | None) -> bool:
        if write is None or other is None or not write.array.type.is_array:
            return False
        if write.array is other.array:
            return not (write.in_step and other.in_step)
        memory = self.memory.of
        return other.array.type.is_array and memory(write.array) is memory(other.array)

    def _can_join(self, nest: Nest, new: Statement) -> bool:
        accesses = (access for s in (*nest.statements, new) for access in (*s.reads, s.target))
        arrays_used = {access.array for access in accesses if access}
        if len(arrays_used) > _MOST_ARRAYS or new.overlaps:
            return False
        scalars = {v for v in new.operands if not v.type.is_array}
        return not any(
            old.domain != new.domain
            or not scalars.isdisjoint(old.op.results)
            or old.overlaps
            or old.op.prim.effect
            or any(self._clash(old.target, access) for access in (*new.reads, new.target))
            or any(self._clash(new.target, access) for access in old.reads)
            for old in nest.statements
        )

    def _operands(self, op: Op) -> Iterator[Value]:
        for arg in op.args:
            if arg in self.inlined and arg.op:
                yield from self._operands(arg.op)
                yield from variables_in(arg.shape)
            else:
                yield arg

    def _step(self, op: Op) -> _Step:
        touches = Footprint()
        touches.include(self.footprints.of(op))
        if not is_statement(op):
            lengths = variables_in(n for value in op.results for n in value.shape)
            return _Step(op, {*op.free_variables(), *lengths}, set(op.results), touches)
        statement = self._statement(op)
        if op.prim.writes and self.first_additions.get(op.args[0]) is op:
            touches.writes |= touches.adds  # no other addition may pass it
        touches.reads.update(self.memory.of(read.array) for read in statement.reads)
        return _Step(Nest([statement]), set(statement.operands), set(op.results), touches)

    def _join_earlier(self, steps: list[_Step], new: _Step, statement: Statement) -> bool:
        """Move `new` up into a nest, with the checks and the cheap operations that it needs."""
        prerequisites: list[_Step] = []
        for position in range(len(steps) - 1, max(len(steps) - _FURTHEST_MOVE, -1), -1):
            step = steps[position]
            is_needed = any(other.must_follow(step) for other in prerequisites)
            if isinstance(step.work, Nest):
                keeps_order = not (step.touches.is_seen and new.touches.can_fail)
                if keeps_order and not is_needed and self._can_join(step.work, statement):
                    step.work.statements.append(statement)
                    step.include(new)
                    others = [s for s in steps[position:] if s not in prerequisites]
                    steps[position:] = prerequisites + others
                    return True
            if is_needed or new.must_follow(step):
                work = step.work
                if isinstance(work, Nest) or work.is_region:
                    return False
                if step.touches.is_seen or work.prim.writes or work.prim is reductions.matmul:
                    return False
                prerequisites.insert(0, step)
        return False

    def schedule(self, block: Block) -> list[Op | Nest]:
        steps: list[_Step] = []
        for op in block.ops:
            if not (op.results and op.result in self.inlined):
                step = self._step(op)
                nest = step.work
                is_joined = isinstance(nest, Nest) and self._join_earlier(
                    steps, step, *nest.statements
                )
                if not is_joined:
                    steps.append(step)
        return [step.work for step in steps]
