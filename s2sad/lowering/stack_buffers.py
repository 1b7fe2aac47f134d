"""Puts small buffers on the stack, where they need no owner and LLVM can make registers of them."""

from __future__ import annotations

from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Function, constant
from s2sad.primitives import arrays, effects
from s2sad.primitives.routines import Routine

_MOST_ENTRIES, _MOST_IN_A_FUNCTION = 128, 4096


def use_the_stack(entry: Function) -> None:
    """For those that nothing holds beyond their own block."""
    aliases = Aliases(entry)
    ops = entry.all_ops()
    handing = (op for op in ops if op.prim is effects.call_host or isinstance(op.prim, Routine))
    handed = [*entry.body.results, *(arg for op in handing for arg in op.args)]
    kept = {aliases.of(value) for value in handed if value.type.is_array}
    for function in entry.reachable():
        room = _MOST_IN_A_FUNCTION
        for op in function.body.walk():
            count = constant(op.args[0]) if op.prim is arrays.allocate else None
            if count is not None and 0 < count <= min(room, _MOST_ENTRIES):
                group = aliases.of(op.result)
                if not (group.is_aliased or group in kept):
                    op.amend(on_stack=True)
                    room -= count
