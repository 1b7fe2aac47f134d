"""Allocates a loop's scratch buffers once, before the loop."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Function, Op, Var
from s2sad.primitives import lists
from s2sad.primitives.functions import maximum


def _is_scratch(op: Op, varying: set[Var], aliases: Aliases) -> bool:
    if op.name == "list_new":
        holds_numbers = not any(field.in_memory for field in op.attrs["fields"])
        return holds_numbers and not aliases.of(op.result).tangled
    return (
        op.name == "allocate" and varying.isdisjoint(op.args) and not aliases.of(op.result).tangled
    )


def _extract(loop: Op, aliases: Aliases) -> None:
    varying = loop.body.all_defined()
    for inner in list(loop.body.blocks()):
        kept = []
        for op in inner.ops:
            if not _is_scratch(op, varying, aliases):
                kept.append(op)
                continue
            if op.name == "list_new":
                kept.append(Op(lists.rewind, [op.result], loc=op.loc))
            with b.located(op.loc):
                op.args = [maximum(count, 0) for count in op.args]  # its check stays behind
            b.append(op)
        inner.ops = kept


def hoist_buffers(entry: Function) -> None:
    aliases = Aliases(entry)
    blocks = entry.all_blocks()
    for block in reversed(blocks):
        ops, block.ops = block.ops, []
        with b.at(b.Scope(block)):
            for op in ops:
                if op.is_loop:
                    _extract(op, aliases)
                b.append(op)
