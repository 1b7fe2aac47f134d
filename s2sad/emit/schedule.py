"""Decides which operations of a function become statements, and when each variable dies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from s2sad.emit.dialect import Dialect
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.primitives import effects, functions, lists

_REPEAT_OPERANDS = (effects.check_index, effects.checks, effects.expect)
_MAY_SKIP_OPERANDS = (functions.where, functions.logical_and, functions.logical_or)


def line_of(op: Op) -> tuple[str, int] | None:
    return (op.loc.file, op.loc.line) if op.loc else None


def has_effects(op: Op) -> bool:
    return op.is_region or op.prim.effect or op.prim.writes


class Schedule:
    """A value that is `inlined` is written out as an expression wherever it is used."""

    def __init__(self, function: Function, dialect: Dialect) -> None:
        self.body, self.dialect = function.body, dialect
        self.inlined: set[Value] = set()
        self.statements: dict[Block, list[Op]] = {}
        self.dying: dict[Op, set[Var]] = {}
        self.live_in: dict[Block, set[Var]] = {}
        self.used = Counter[Value]()
        self._keep(self.body)
        self._fold()
        self._find_deaths(self.body, set())

    def _keep(self, block: Block) -> None:
        """Drop omitted checks, and the arithmetic that only they needed."""
        self.used.update(block.results)
        kept = []
        for op in reversed(block.ops):
            must_run = has_effects(op) or op in self.dialect.raises
            if op not in self.dialect.omitted and (must_run or any(map(self.used.get, op.results))):
                for inner in reversed(op.blocks):
                    self._keep(inner)
                self.used.update(op.args)
                kept.append(op)
        self.statements[block] = kept[::-1]

    def _fold(self) -> None:
        tests = {op.blocks[0] for op in self.body.regions() if op.is_while}
        for block in self.statements:
            self._inline(block, block in tests)

    def _inline(self, block: Block, is_test: bool) -> None:
        # Results that could still move to their use: their size, and whether order matters.
        waiting: dict[Value, tuple[int, bool]] = {}
        raises = self.dialect.raises

        def absorb(args: list[Value], line: object, size: int, room: int) -> tuple[int, bool]:
            ordered = False
            for arg in args:
                if arg in waiting and arg.op:
                    inner, fixed = waiting.pop(arg)
                    if size + inner <= room and (not fixed or line in (None, line_of(arg.op))):
                        self.inlined.add(arg)
                        size, ordered = size + inner, ordered or fixed
            return size, ordered

        for op in self.statements[block]:
            if self._is_repeated(op, block):
                self.inlined.add(op.result)
                continue
            line = object() if op.prim in _MAY_SKIP_OPERANDS and raises else line_of(op)
            operands = [] if op.prim in _REPEAT_OPERANDS else self._foldable_operands(op)
            size, ordered = absorb(operands, line, *self._size_and_room(op))
            if has_effects(op):
                waiting = {v: state for v, state in waiting.items() if not state[1]}
            elif len(op.results) == 1 and self._can_move(op):
                waiting[op.result] = size, ordered or op in raises or self._may_change(op)
        if is_test or block is self.body:
            raising = not is_test and any(op in raises for op in self.statements[block])
            absorb(block.results, object() if raising else None, *self._size_and_room(None))
        self.statements[block] = [
            op for op in self.statements[block] if not (op.results and op.result in self.inlined)
        ]

    def _is_repeated(self, op: Op, block: Block) -> bool:
        """Whether to write `op` out wherever its result is used."""
        return self.dialect.is_transparent(op) and bool(
            op.result.name or self.used[op.result] > 1 or op.result in block.results
        )

    def _foldable_operands(self, op: Op) -> list[Value]:
        return op.limits or op.args

    def _size_and_room(self, op: Op | None) -> tuple[int, int]:
        """What `op`, or a block's end, adds to an expression, and how large that may grow."""
        return 1, 9

    def _can_move(self, op: Op) -> bool:
        is_record = op.prim in (lists.new, lists.get)
        return op.result.name is None and self.used[op.result] == 1 and not is_record

    def _may_change(self, op: Op) -> bool:
        """Whether `op` might give another result after a write."""
        return bool(op.prim.reads(op))

    def behind(self, value: Value) -> Value:
        """The variable that `value` is merely another view of, or else itself."""
        while value.op and value in self.inlined and self.dialect.is_transparent(value.op):
            value = value.op.args[0]
        return value

    def leaves(self, values: Iterable[Value]) -> Iterator[Var]:
        """The named variables that the expressions for `values` mention."""
        for value in values:
            if isinstance(value, Var):
                yield from (
                    self.leaves(value.op.args) if value.op and value in self.inlined else (value,)
                )

    def _find_deaths(self, block: Block, live_out: set[Var]) -> set[Var]:
        live = live_out | set(self.leaves(block.results))
        for op in reversed(self.statements[block]):
            unused = {var for var in op.results if var not in live}
            live.difference_update(op.results)
            needed = set(self.leaves(op.args))
            if op.is_loop:
                inside = set().union(*(self._outer_uses(inner) for inner in op.blocks))
                inside.difference_update(op.body.params)
                self._find_deaths(op.body, live | inside)
                if op.is_while:
                    self._find_deaths(op.blocks[0], live | inside | set(op.carried))
                needed |= inside
            else:
                for inner in op.blocks:
                    needed |= self._find_deaths(inner, live)
            self.dying[op] = (needed - live) | unused
            live |= needed
        self.live_in[block] = live
        return live

    def _outer_uses(self, block: Block) -> set[Var]:
        used = set(self.leaves(block.results))
        for op in self.statements[block]:
            used.update(self.leaves(op.args), *map(self._outer_uses, op.blocks))
        return used.difference(block.defined())
