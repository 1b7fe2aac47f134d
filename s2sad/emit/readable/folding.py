"""Chooses the statements of readable source, so that few values are left in need of a name."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict

from s2sad.emit.dialect import operator_of
from s2sad.emit.numpy_dialect import NumPyDialect
from s2sad.emit.schedule import Schedule, Tree, line_of
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var, free_in, users_in
from s2sad.ir.types import INT
from s2sad.primitives import arrays, extents, functions, lists, writes
from s2sad.primitives.elementwise import Elementwise

_WIDEST = 84
_LARGEST_REPEATED = 2  # as in `x[i + 1]` and `len(x) == 0`, which are no longer than their names


def is_derivative(name: str | None) -> bool:
    return name is not None and name.startswith("d_")


class ReadableSchedule(Schedule):
    dialect: NumPyDialect

    def __init__(self, function: Function, dialect: NumPyDialect) -> None:
        _measure_latest_arrays(function.body, {})
        super().__init__(function, dialect)

    def _fold(self) -> None:
        for block, kept in self.statements.items():
            block.ops = kept
        self._sink(self.body)
        self.users = users_in(self.statements)
        self._positions: dict[Op | Block, int] = {}
        self._replaced_at: dict[Value, float] = {}  # where another value takes over the name
        self._number(self.body, {})
        self._sizes: dict[Value, int] = {}  # of the expressions that can be repeated
        for op in self._positions:
            if isinstance(op, Op) and len(op.results) == 1 and op.result.name is None:
                self._consider_repeating(op)
        for op in reversed(self._positions):
            if isinstance(op, Op) and op.family is Family.SUM and is_derivative(op.result.name):
                self._name_partial_sum(op, op.result.name)
            elif isinstance(op, Op) and op.prim is writes.assign and op.attrs["add"]:
                total, term = op.args
                if is_derivative(total.name) and term.op and not term.name and self.used[term] == 1:
                    self._name_partial_sum(term.op, f"{total.name}_total")
        super()._fold()
        for statements in self.statements.values():
            for following, op in itertools.pairwise(reversed(statements)):
                if op.prim is arrays.allocate and is_derivative(op.result.name):
                    op.loc = following.loc  # and not the line that happens to need it first
        for loop in self._positions:
            if isinstance(loop, Op) and loop.is_loop:
                for param, update in zip(loop.carried, loop.body.results, strict=True):
                    self._delay(self.behind(update).op, param, self.statements[loop.body])

    def has_effects(self, op: Op) -> bool:
        return super().has_effects(op) and not (op.is_call and op in self.dialect.raises)

    def _sink(self, block: Block) -> None:
        """Put back into a loop or a branch the numbers that only it needs, as the user had them."""
        homes: dict[Value, set[Block]] = defaultdict(set)
        for value in block.results:
            homes[value].add(block)
        for op in reversed(block.ops.copy()):
            is_number = isinstance(op.prim, Elementwise) and op.result.type.is_scalar
            is_movable = is_number and not op.result.name and not self._is_fragile(op)
            home = (
                next(iter(homes[op.result])) if is_movable and len(homes[op.result]) == 1 else block
            )
            if home is not block:
                block.ops.remove(op)
                uses = (k for k, user in enumerate(home.ops) if op.result in user.free_variables())
                home.ops.insert(next(uses, len(home.ops)), op)
            for value in op.args:
                homes[value].add(home)
            for value, inner in ((x, side) for side in op.blocks for x in free_in(side)):
                homes[value].add(inner)
        for inner in (inner for op in block.ops for inner in op.blocks):
            self._sink(inner)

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
        """An entry, a view, a length or a test, as long as its operands keep their names."""
        result = op.result
        is_number = isinstance(op.prim, Elementwise) and result.type.is_scalar
        is_slight = (
            (op.prim.is_view(op) and not op.prim.takes_lengths)
            or op.family is Family.LENGTH
            or op.prim is arrays.load
            or (is_number and (result.type.kind != "f" or op.prim is functions.negative))
        )
        if not is_slight or self._may_change(op) or self.dialect.is_transparent(op):
            return
        last = max(map(self._positions.__getitem__, self.users[result]), default=0)
        size = 0 if op.prim is extents.dim else 1
        for arg in op.args:
            while arg.op and self.dialect.is_transparent(arg.op):
                arg = arg.op.args[0]
            if self._is_folded(arg) or last >= self._replaced_at.get(arg, math.inf):
                return
            size += self._sizes.get(arg, 0)
        is_shared = self.used[result] > 1 and not op.prim.is_view(op)
        if size <= (_LARGEST_REPEATED if is_shared else 3 * _LARGEST_REPEATED):
            self._sizes[result] = size
            ends = (self._replaced_at.get(arg, math.inf) for arg in op.args)
            self._replaced_at[result] = min(ends)

    def _name_partial_sum(self, op: Op, name: str | None) -> None:
        """What an earlier line has added to a derivative has that derivative's name."""
        while op.family is Family.SUM and len(op.args) == 2:
            terms = [
                arg.op
                for arg, sign in zip(op.args, op.prim.signs, strict=True)
                if sign > 0 and arg.op and len(arg.op.results) == 1 and not arg.name
                if self.used[arg] == 1 and arg.type.rank == op.result.type.rank
            ]
            earlier = [x for x in terms if x.loc and line_of(x) != line_of(op)]
            if earlier:
                earlier[0].result.name = name
                self._sizes.pop(earlier[0].result, None)
            if earlier or not terms:
                return
            op = terms[0]

    def _is_repeated(self, op: Op, block: Block) -> bool:
        is_free = bool(op.results) and op.result in self._sizes and op not in self.dialect.raises
        is_returned = block is self.body and op.results and self.users[op.result] == [block]
        return is_free or (
            super()._is_repeated(op, block) and not (is_returned and not op.result.name)
        )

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
        user, *others = self.users[op.result] or [self.body]
        if isinstance(user, Op) and not others and not self.has_effects(user) and user.results:
            is_step = user.loc is None and user.result.name == op.result.name
            if is_step and self.used[op.result] == 1:
                return True
        is_alone = not op.result.name and self.used[op.result] == 1 and op.prim is not lists.new
        return is_alone or op.result in self._sizes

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


def _measure_latest_arrays(block: Block, latest: dict[str | None, Var]) -> None:
    """Take each length from the array that has a name now, so that an older one need not be kept.

    The shape of a derivative is that of its own array, if that is still there.
    """

    def measured(array: Var, axis: int) -> Value:
        block.ops.append(Op(extents.dim, [array], {"axis": axis}))
        return block.ops[-1].add_result(INT)

    ops, block.ops = block.ops, []
    latest = latest | {param.name: param for param in block.params if param.name}
    for op in ops:
        for position, length in enumerate(op.args):
            if (dim := length.made_by(extents.dim)) and not length.name:
                old, axis = dim.args[0], dim.attrs["axis"]
                new = latest.get(old.name, old)
                if isinstance(new, Var) and new is not old and new.shape == old.shape:
                    op.args[position] = measured(new, axis)
        if op.prim.takes_lengths and is_derivative(name := op.result.name):
            primal = latest.get(str(name).removeprefix("d_"))
            if primal and primal.type.rank and primal.shape == op.result.shape:
                lengths = [measured(primal, axis) for axis in range(primal.type.rank)]
                op.args[-len(lengths) :] = lengths
        for inner in op.blocks:
            _measure_latest_arrays(inner, latest)
        block.ops.append(op)
        latest.update((var.name, var) for var in op.results if var.name)
