"""Chooses the statements of readable source, so that few values are left in need of a name."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict

from s2sad.emit.dialect import operator_of
from s2sad.emit.numpy_dialect import NumPyDialect
from s2sad.emit.readable.rewrites import (
    is_derivative,
    measure_named_arrays,
    name_partial_sums,
    sink_numbers,
)
from s2sad.emit.schedule import Schedule, Tree, line_of
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var, users_in
from s2sad.primitives import arrays, extents, lists
from s2sad.primitives.elementwise import Elementwise

_WIDEST = 84
_LARGEST_REPEATED = 2  # as in `x[i + 1]` and `len(x) == 0`, which are no longer than their names


class ReadableSchedule(Schedule):
    dialect: NumPyDialect

    def __init__(self, function: Function, dialect: NumPyDialect) -> None:
        measure_named_arrays(function.body, {})
        super().__init__(function, dialect)

    def _fold(self) -> None:
        for block, kept in self.statements.items():
            block.ops = kept
        sink_numbers(self.body, self._is_fragile)
        self.users = users_in(self.statements)
        self._positions: dict[Op | Block, int] = {}
        self._replaced_at: dict[Value, float] = defaultdict(lambda: math.inf)  # by one of its name
        self._number(self.body, {})
        self._sizes: dict[Value, int] = {}  # of the expressions that can be repeated
        ops = [op for op in self._positions if isinstance(op, Op)]
        name_partial_sums(ops, self.used)
        for op in ops:
            if len(op.results) == 1 and op.result.name is None:
                self._consider_repeating(op)
        super()._fold()
        for statements in self.statements.values():
            for following, op in itertools.pairwise(reversed(statements)):
                if op.prim is arrays.allocate and is_derivative(op.result.name):
                    op.loc = following.loc  # and not the line that happens to need it first
        for loop in (op for op in ops if op.is_loop):
            for param, update in zip(loop.carried, loop.body.results, strict=True):
                self._delay(self.behind(update).op, param, self.statements[loop.body])

    def has_effects(self, op: Op) -> bool:
        return super().has_effects(op) and not (op.is_call and op in self.dialect.raises)

    def _number(self, block: Block, holders: dict[str | None, Var]) -> None:
        def define(variables: list[Var]) -> None:
            for var in variables:
                if var.name and not (var.op and self.dialect.is_transparent(var.op)):
                    if var.name in holders:
                        self._replaced_at[holders[var.name]] = len(self._positions)
                    holders[var.name] = var

        define(block.params)
        for op in self.statements[block]:
            self._positions[op] = len(self._positions)
            for inner in op.blocks:
                self._number(inner, holders)
            define(op.results)
        self._positions[block] = len(self._positions)

    def _consider_repeating(self, op: Op) -> None:
        """An entry, a view, a length, a test or `2 * x`, while its operands keep their names."""
        result = op.result
        is_number = isinstance(op.prim, Elementwise) and result.type.is_scalar
        has_one_variable = operator_of(op.prim) and sum(isinstance(x, Var) for x in op.args) == 1
        is_slight = (
            (op.prim.is_view(op) and not op.prim.takes_lengths)
            or op.family is Family.LENGTH
            or op.prim is arrays.load
            or (is_number and (result.type.kind != "f" or has_one_variable))
        )
        if not is_slight or self._may_change(op) or self.dialect.is_transparent(op):
            return
        last = max(map(self._positions.__getitem__, self.users[result]), default=0)
        size = 0 if op.prim is extents.dim else 1
        for arg in op.args:
            while arg.op and self.dialect.is_transparent(arg.op):
                arg = arg.op.args[0]
            if self._is_folded(arg) or last >= self._replaced_at[arg]:
                return
            size += self._sizes.get(arg, 0)
        is_shared = self.used[result] > 1 and not op.prim.is_view(op)
        if size <= (_LARGEST_REPEATED if is_shared else 3 * _LARGEST_REPEATED):
            self._sizes[result] = size
            self._replaced_at[result] = min(self._replaced_at[arg] for arg in op.args)

    def _is_repeated(self, op: Op, block: Block) -> bool:
        if self.dialect.is_transparent(op):
            is_passed_on = self.users[op.result] == [self.body] and not op.result.name
            is_alias = super()._is_repeated(op, block) and not is_passed_on
            return is_alias or not self._is_folded(op.args[0])
        return bool(op.results) and op.result in self._sizes and op not in self.dialect.raises

    def _foldable_operands(self, op: Op) -> list[Value]:
        return op.args

    def _tree(self, op: Op | None) -> Tree:
        """Its size is in characters, roughly."""
        if op is None:
            return Tree(0, 0, 0)
        return Tree(self._width(op), self._may_change(op), op in self.dialect.raises)

    def _fits(self, user: Op | None, whole: Tree, op: Op, part: Tree) -> bool:
        """A statement reads well if it is wrapped between its operands, or its terms, only."""
        is_term = (
            user is not None and (user.prim.signs[1:] or user.prim.writes) and op.prim.signs[1:]
        )
        return part.size <= _WIDEST * (3 if is_term or user is None else 1)

    def _is_pinned(self, tree: Tree) -> bool:
        """An error must be blamed on the right line."""
        return tree.raises > 0

    def _may_pass(self, tree: Tree, effect: Op) -> bool:
        return not tree.raises and (not tree.reads or effect.prim.can_fail)

    def _width(self, op: Op) -> int:
        """That of `op` and its operands, but for those that are folded into it."""
        is_terse = operator_of(op.prim) or op.family is Family.REARRANGEMENT
        width = 0 if self.dialect.is_transparent(op) else 3 if is_terse else len(op.name) + 5
        for arg in op.args:
            if arg.op and arg in self.inlined:
                width += self._width(arg.op)
            elif not (arg.type.is_object or self._is_folded(arg)):
                width += (
                    len(repr(arg)) if isinstance(arg, Const) else len(arg.name or "a_temporary")
                )
        return width

    def _is_folded(self, value: Value) -> bool:
        """Whether it is to be written at its one use, if there is room."""
        is_movable = value.op is not None and not self.has_effects(value.op)
        return is_movable and not value.name and self.used[value] == 1 and value not in self._sizes

    def _can_move(self, op: Op) -> bool:
        """What may raise moves only to its first use, and is then repeated at the others."""
        result, user = op.result, (self.users[op.result] or [self.body])[0]
        # A copy for the caller has no line, and keeps the name of its original.
        is_copied = isinstance(user, Op) and user.prim is arrays.copy and user.loc is None
        is_alone = self.used[result] == 1 and (is_copied or not result.name)
        return (is_alone and op.prim is not lists.new) or result in self._sizes

    def _may_change(self, op: Op) -> bool:
        return any(map(self.dialect.aliases.is_written, op.prim.reads(op)))

    def _delay(self, update: Op | None, param: Var, statements: list[Op]) -> None:
        """Move the `update` of a loop's variable below the last uses of its old value."""
        if update is None or self.has_effects(update) or update not in statements:
            return
        start = end = statements.index(update)
        for position, op in enumerate(statements[start + 1 :], start + 1):
            read = set(self.leaves(op.args))
            is_apart = op.blocks or line_of(op) not in (None, line_of(update))
            is_barrier = self.has_effects(op) and self._is_fragile(update)
            if is_apart or is_barrier or not read.isdisjoint(update.results):
                break
            end = position if param in read else end
        statements.insert(end, statements.pop(start))

    def _is_fragile(self, op: Op) -> bool:
        inner = (arg.op for arg in op.args if arg.op and arg in self.inlined)
        return (
            op in self.dialect.raises or self._may_change(op) or any(map(self._is_fragile, inner))
        )
