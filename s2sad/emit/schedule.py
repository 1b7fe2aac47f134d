"""Decides which operations of a function become statements, and when each variable dies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from s2sad.emit.dialect import Dialect
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.primitives import effects, functions, lists

_LARGEST_EXPRESSION = 9
_REPEAT_OPERANDS = (effects.check_index, effects.checks, effects.expect)
_MAY_SKIP_OPERANDS = (functions.where, functions.logical_and, functions.logical_or)


def line_of(op: Op) -> tuple[str, int] | None:
    return (op.loc.file, op.loc.line) if op.loc else None


class Tree(NamedTuple):
    """An expression: its size, its reads of memory that may change, and its steps that can fail."""

    size: int
    reads: int
    raises: int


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
            must_run = self.has_effects(op) or op in self.dialect.raises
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
        waiting: dict[Value, Tree] = {}  # the results that could still move to their use
        raises = self.dialect.raises

        def absorb(op: Op | None, args: list[Value], line: object) -> Tree:
            """What is pinned moves only within `line`, unless that is None."""
            whole = self._tree(op)
            for arg in args:
                if arg in waiting and arg.op:
                    part = waiting.pop(arg)
                    is_free = line in (None, line_of(arg.op)) or not self._is_pinned(part)
                    if is_free and self._fits(op, whole, arg.op, part):
                        self.inlined.add(arg)
                        whole = Tree(*map(sum, zip(whole, part, strict=True)))
            return whole

        for op in self.statements[block]:
            if self._is_repeated(op, block):
                self.inlined.add(op.result)
                continue
            is_apart = raises and (op.prim in _MAY_SKIP_OPERANDS or op.loc is None)
            line = object() if is_apart else line_of(op)
            tree = absorb(op, self._foldable_operands(op), line)
            if self.has_effects(op):
                waiting = {v: part for v, part in waiting.items() if self._may_pass(part, op)}
            elif len(op.results) == 1 and self._can_move(op):
                waiting[op.result] = tree
        if is_test or block is self.body:
            raising = not is_test and any(op in raises for op in self.statements[block])
            absorb(None, block.results, object() if raising else None)
        self.statements[block] = [
            op for op in self.statements[block] if not (op.results and op.result in self.inlined)
        ]

    def has_effects(self, op: Op) -> bool:
        return op.is_region or op.prim.effect or op.prim.writes

    def _is_repeated(self, op: Op, block: Block) -> bool:
        """Whether to write `op` out wherever its result is used."""
        return self.dialect.is_transparent(op) and bool(
            op.result.name or self.used[op.result] > 1 or op.result in block.results
        )

    def _foldable_operands(self, op: Op) -> list[Value]:
        return [] if op.prim in _REPEAT_OPERANDS else op.limits or op.args

    def _can_move(self, op: Op) -> bool:
        is_record = op.prim in (lists.new, lists.get)
        return op.result.name is None and self.used[op.result] == 1 and not is_record

    def _tree(self, op: Op | None) -> Tree:
        """Of `op` alone, or of the end of a block."""
        return Tree(1, len(op.prim.reads(op)) if op else 0, 0)

    def _fits(self, user: Op | None, whole: Tree, op: Op, part: Tree) -> bool:
        return whole.size + part.size <= _LARGEST_EXPRESSION

    def _is_pinned(self, tree: Tree) -> bool:
        return tree.reads > 0

    def _may_pass(self, tree: Tree, effect: Op) -> bool:
        return not tree.reads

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
                inside = self._outer_uses(op)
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

    def _outer_uses(self, region: Op) -> set[Var]:
        """What the blocks of `region` need from outside it."""
        used: set[Var] = set()
        for block in region.blocks:
            used.update(self.leaves(block.results))
            for op in self.statements[block]:
                used.update(self.leaves(op.args), self._outer_uses(op) if op.blocks else ())
        return used.difference(*(block.defined() for block in region.blocks))
