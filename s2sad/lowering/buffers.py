"""Allocates a loop's scratch buffers once, before the loop."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Function
from s2sad.primitives.functions import maximum


def hoist_buffers(entry: Function) -> None:
    aliases = Aliases(entry)
    for block in [block for function in entry.reachable() for block in function.body.blocks()][
        ::-1
    ]:
        ops, block.ops = block.ops, []
        for loop in ops:
            if loop.is_loop:
                varying = {var for inner in loop.body.blocks() for var in inner.defined()}
                for inner in list(loop.body.blocks()):
                    scratch = [
                        op
                        for op in inner.ops
                        if op.name == "allocate"
                        and varying.isdisjoint(op.args)
                        and not aliases.of(op.result).tangled
                    ]
                    inner.ops = [op for op in inner.ops if op not in scratch]
                    for op in scratch:
                        with b.at(b.Scope(block)), b.located(op.loc):
                            op.args = [maximum(op.args[0], 0)]  # its check stays behind
                        block.ops.append(op)
            block.ops.append(loop)
