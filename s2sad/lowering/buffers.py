"""Allocates a loop's scratch buffers once, before the loop.

The place that a buffer comes from may never be reached. So the buffer is left empty if that is
known beforehand, or if there is no room for it, and it is that place which then raises.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.optimize.hoist import has_iterations
from s2sad.primitives import arrays, effects, lists
from s2sad.primitives.functions import maximum, where

_FEW_ENTRIES = 4096


class _Region(NamedTuple):
    """A loop, or one side of a branch. `outside` is still open, just before it."""

    op: Op
    block: Block
    outside: b.Scope

    def is_entered(self, varying: set[Var]) -> Value:
        """False only if it is certain, without the values `varying`, that the block never runs."""
        if self.op.is_while or not varying.isdisjoint(self.op.limits or self.op.args):
            return b.as_value(True)
        if self.op.is_loop:
            return has_iterations(self.op)
        return self.op.args[0] if self.block is self.op.blocks[0] else ~self.op.args[0]


class _Hoister:
    def __init__(self, entry: Function) -> None:
        self.aliases = Aliases(entry)
        self.varying = functools.cache(lambda loop: loop.body.all_defined())
        self.moved: dict[Var, Value] = {}

    def within(self, block: Block, around: list[_Region]) -> None:
        # The block stays whole meanwhile, so that `varying` finds all that a loop defines.
        scope = b.Scope(Block())
        for op in block.ops:
            for inner in op.blocks:
                is_test = op.is_loop and inner is not op.body
                self.within(inner, [] if is_test else [*around, _Region(op, inner, scope)])
            with b.at(scope), b.located(op.loc):
                if left := self._left_by(op, around):
                    self._hoist(op, left)
                else:
                    b.append(op)
        block.ops = scope.block.ops

    def _left_by(self, op: Op, around: list[_Region]) -> list[_Region]:
        """The regions that `op` can move out of, from a loop inwards."""
        if op.prim not in (lists.new, arrays.allocate) or self.aliases.of(op.result).is_aliased:
            return []
        if any(write.prim is effects.call_host for write in self.aliases.of(op.result).writes):
            return []  # the host may keep it
        if op.attrs.get("tentative") or any(of.in_memory for of in op.attrs.get("fields", ())):
            return []
        for depth, region in enumerate(around):
            if region.op.is_loop and self.varying(region.op).isdisjoint(op.args):
                return around[depth:]
        return []

    def _hoist(self, op: Op, left: list[_Region]) -> None:
        if op.prim is lists.new:
            left[0].outside.block.ops.append(op)
            lists.rewind(op.result)
            return
        (count,), attrs = op.args, op.attrs
        is_large = count.bounds[1] > _FEW_ENTRIES
        with b.at(left[0].outside):
            wanted = maximum(count, 0)  # its check stays behind
            for region in left if is_large else ():
                wanted = where(region.is_entered(self.varying(left[0].op)), wanted, 0)
            made = arrays.allocate(wanted, **{**attrs, "tentative": is_large})
            self.moved[op.result] = b.named(made, op.result.name)
            has_room = b.dims(made)[0] >= count if is_large else b.as_value(True)
        effects.require(has_room, MemoryError, "there is not enough memory for an array")


def hoist_buffers(entry: Function) -> None:
    hoister = _Hoister(entry)
    for function in entry.reachable():
        hoister.within(function.body, [])
        function.body.substitute(hoister.moved)
