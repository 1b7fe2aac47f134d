"""Makes each loop that adds to a tape check the memory limit, so that none can run away."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.ir.types import FLOAT
from s2sad.primitives import effects, lists


def _outside_loops(block: Block) -> Iterator[Op]:
    for op in block.ops:
        yield op
        for inner in () if op.is_loop else op.blocks:
            yield from _outside_loops(inner)


def _bytes_per_iteration(loop: Op, pushes: list[Op]) -> int:
    """Zero unless all that `loop` will save is known before it starts."""
    is_counted = loop.is_counted
    if not is_counted or not all(op.prim is lists.push and op in loop.body.ops for op in pushes):
        return 0
    fields = [value.type for op in pushes for value in op.args[1:]]
    return 0 if any(of.in_memory for of in fields) else sum(of.dtype.itemsize for of in fields)


def limit_tapes(entry: Function, compiled: bool) -> None:
    """Compiled code keeps one account of all tapes. NumPy source is shown those in question."""
    aliases = Aliases(entry)
    made = (op for op in entry.all_ops() if op.prim is lists.new and op.attrs.get("saved"))
    tapes = {aliases.of(op.result) for op in made}

    def grown(op: Op) -> list[Value]:
        steps = op.callee.all_ops() if op.is_call else [op]
        pushed = {aliases.of(step.args[0]) for step in steps if step.prim is lists.push} & tapes
        return [arg for arg in op.args if arg.type.is_list and aliases.of(arg) in pushed]

    def guard(loop: Op) -> None:
        outer = set(loop.free_variables())
        pushes = [op for op in _outside_loops(loop.body) if outer.intersection(grown(op))]
        if compiled and pushes and (size := _bytes_per_iteration(loop, pushes)):
            iterations = b.convert(loop.args[1] - loop.args[0], FLOAT)
            effects.limit_memory(size / loop.step * iterations)
        elif pushes:
            growing = dict.fromkeys(tape for op in pushes for tape in grown(op) if tape in outer)
            # A place without a span is not quoted again in the source.
            with b.extending(loop.body, loop.loc and replace(loop.loc, end_column=0)):
                effects.limit_memory(*([0.0] if compiled else growing))

    for block in entry.all_blocks() if tapes else ():
        ops, block.ops = block.ops, []
        with b.at(b.Scope(block)):
            for op in ops:
                if op.is_loop and op.loc:
                    with b.located(op.loc):
                        guard(op)
                b.append(op)
