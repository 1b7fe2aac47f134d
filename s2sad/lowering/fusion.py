"""Decides which array operations share a loop nest.

First, a result used once is computed entry by entry where it is used. What is left are
statements. Then neighbouring statements over the same shape are grouped, as long as no entry
that one writes is touched by another at a different index.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from s2sad.ir.aliases import Memory
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.shapes import Shape
from s2sad.primitives import arrays
from s2sad.primitives.elementwise import Elementwise

REDUCTIONS = ("sum", "max", "min", "sum_to")
_MOST_ARRAYS = 14  # beyond this, LLVM gives up on the overlap tests that vectorising needs


def is_producer(op: Op) -> bool:
    """Whether each entry of the result can be computed by itself."""
    per_entry = isinstance(op.prim, Elementwise) or op.name in (
        "copy",
        "take",
        "arange",
        "stop_gradient",
    )
    return per_entry and op.result.type.is_array


def is_statement(op: Op) -> bool:
    is_array_check = op.name == "check_index" and op.args[0].type.is_array
    return is_producer(op) or op.name in (*REDUCTIONS, "assign", "scatter") or is_array_check


def streamed(op: Op) -> list[Value]:
    """The operands that `op` reads entry by entry, in step with its own loops."""
    operands = op.args[1:] if op.prim.writes or op.name == "take" else op.args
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
    overlaps: bool = False  # it must read all of its source before it writes


@dataclass(eq=False)
class Nest:
    statements: list[Statement] = field(default_factory=list)

    @property
    def results(self) -> set[Var]:
        return {var for statement in self.statements for var in statement.op.results}


class Fusion:
    def __init__(self, entry: Function) -> None:
        self.memory = Memory(entry)
        self.inlined: set[Value] = set()
        self.consumers: dict[Value, set[Op | Block]] = defaultdict(set)
        self._visible = {self.memory.of(param) for param in entry.params if param.type.is_array}
        self._users: dict[Value, list[Op | Block]] = defaultdict(list)
        blocks = [block for function in entry.reachable() for block in function.body.blocks()]
        for block in blocks:
            for op in block.ops:
                for arg in dict.fromkeys(op.args):
                    self._users[arg].append(op)
            for value in block.results:
                self._users[value].append(block)
        for block in blocks:
            self._choose_inlined(block)

    def _choose_inlined(self, block: Block) -> None:
        positions = {op: k for k, op in enumerate(block.ops)}
        home: dict[Op | Block, Op] = {}  # the statement in which an inlined operation runs
        for op in reversed(block.ops):
            if op.results and op.result.type.is_array:
                users = self._users[op.result]
                self.consumers[op.result] = {home.get(user, user) for user in users}
                user = users[0] if len(users) == 1 else None
                if isinstance(user, Op) and user in positions and self._fits(op, user):
                    statement = home.get(user, user)
                    before = block.ops[positions[statement] - 1]
                    if not any(
                        self.memory.written_between(v, op, before) for v in op.prim.reads(op)
                    ):
                        self.inlined.add(op.result)
                        home[op] = statement

    def _fits(self, op: Op, user: Op) -> bool:
        result = op.result
        if self.memory.is_written(result) or result not in streamed(user):
            return False
        if user.name == "take" and user.args[0] is result:
            return False
        if op.name == "sum_to":
            return (
                user.name == "assign" and user.attrs["add"] and user.args[0].shape == result.shape
            )
        domain = self._domain(user)
        repeated = len(result.shape) < len(domain) or any(
            mine == 1 and whole != 1 for mine, whole in zip(result.shape, domain, strict=False)
        )
        return is_producer(op) and not repeated

    def _domain(self, op: Op) -> Shape:
        if op.name == "scatter":
            return arrays.gathered_shape(op.args[0], op.args[2:])
        if op.name == "assign" and (inner := self.summed_source(op)) is not None:
            return inner.shape
        return op.result.shape if is_producer(op) else op.args[0].shape

    def summed_source(self, assign: Op) -> Value | None:
        """What is added, if `assign` absorbs the `sum_to` that made its source."""
        source = assign.args[1]
        if (
            source in self.inlined
            and isinstance(source, Var)
            and source.op
            and source.op.name == "sum_to"
        ):
            return source.op.args[0]
        return None

    def _reads(self, op: Op, domain: Shape, in_step: bool) -> Iterator[Access]:
        if op.name == "take":
            yield Access(op.args[0], False)
        if op.name in ("take", "scatter"):
            in_step = in_step and op.args[0].type.rank == len(op.args) - 1 - op.prim.writes
        for arg in streamed(op):
            if arg in self.inlined:
                assert isinstance(arg, Var) and arg.op is not None
                yield from self._reads(arg.op, domain, in_step)
            else:
                yield Access(arg, in_step and arg.shape == domain)

    def _statement(self, op: Op) -> Statement:
        domain = self._domain(op)
        target = None
        if op.prim.writes:
            target = Access(op.args[0], op.name == "assign" and op.args[0].shape == domain)
        elif op.results:
            target = Access(op.result, is_producer(op))
        reads = list(self._reads(op, domain, True))
        overlaps = op.prim.writes and any(self._clash(target, read) for read in reads)
        return Statement(op, domain, reads, target, overlaps)

    def _clash(self, write: Access | None, other: Access | None) -> bool:
        if write is None or other is None or not write.array.type.is_array:
            return False
        if write.array is other.array:
            return not (write.in_step and other.in_step)
        return other.array.type.is_array and self.memory.of(write.array) is self.memory.of(
            other.array
        )

    def _can_join(self, nest: Nest, new: Statement) -> bool:
        arrays_used = {
            access.array
            for s in (*nest.statements, new)
            for access in (*s.reads, s.target)
            if access
        }
        if len(arrays_used) > _MOST_ARRAYS or new.overlaps:
            return False
        scalars = {v for v in self._operands(new.op) if not v.type.is_array}
        return scalars.isdisjoint(nest.results) and not any(
            old.domain != new.domain
            or old.overlaps
            or old.op.prim.effect
            or any(self._clash(old.target, access) for access in (*new.reads, new.target))
            or any(self._clash(new.target, access) for access in old.reads)
            for old in nest.statements
        )

    def _operands(self, op: Op) -> Iterator[Value]:
        for arg in op.args:
            if arg in self.inlined and isinstance(arg, Var) and arg.op:
                yield from self._operands(arg.op)
            else:
                yield arg

    def _can_precede(self, op: Op, nest: Nest) -> bool:
        """Whether `op`, which is no statement, may run before the nest that it follows."""
        if op.blocks or op.name == "call" or op.prim.writes or not nest.results.isdisjoint(op.args):
            return False
        changed = {self.memory.of(s.op.args[0]) for s in nest.statements if s.op.prim.writes}
        if op.prim.effect:
            quiet = changed.isdisjoint(self._visible) and not any(
                s.op.prim.effect for s in nest.statements
            )
            return quiet and op.name.startswith("check") and not op.prim.reads(op)
        return changed.isdisjoint(map(self.memory.of, op.prim.reads(op)))

    def schedule(self, block: Block) -> Iterator[Op | Nest]:
        nest = Nest()
        for op in block.ops:
            if op.results and op.result in self.inlined:
                continue
            statement = self._statement(op) if is_statement(op) else None
            stays = self._can_join(nest, statement) if statement else self._can_precede(op, nest)
            if nest.statements and not stays:
                yield nest
                nest = Nest()
            if statement:
                nest.statements.append(statement)
            else:
                yield op
        if nest.statements:
            yield nest
