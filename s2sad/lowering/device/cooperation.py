"""Prepares a user's kernel whose threads work together, through shared memory and barriers.

A shared array becomes a parameter that is written, so it has a shadow like any other, which is
shared too. The reverse of a barrier is a barrier: between two, no thread reads what another writes,
so the threads only ever add to the same cotangent, and do that atomically. See Moses et al.,
"Reverse-mode automatic differentiation and optimization of GPU kernels via Enzyme" (2021).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from s2sad.errors import UnsupportedError
from s2sad.ir.aliases import Aliases, flows
from s2sad.ir.closures import close_over
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Function, Op, Value, Var, parameter_like
from s2sad.optimize.inlining import inline_calls
from s2sad.primitives import device


def take_shared_arrays(thread: Function) -> int:
    """Adds a last parameter for each place that declares one, and says how many those are."""
    params: dict[Hashable, Var] = {}
    for function in thread.reachable():
        declared = [op for op in function.body.walk() if op.prim is device.shared_array]
        for op in declared:
            place = op.loc and (op.loc.file, op.loc.line, op.loc.column), *op.attrs.values()
            function.body.substitute(
                {op.result: params.setdefault(place, parameter_like(op.result))}
            )
        for block in function.body.blocks():
            block.ops = [op for op in block.ops if op not in declared]
    thread.params.extend(params.values())
    close_over(thread)
    return len(params)


def with_fences(thread: Function) -> Function:
    """Gives each barrier the arrays that may change there, so that no pass moves a read past it."""
    if not device.has_barriers(thread):
        return thread
    thread = inline_calls(thread)
    for op in (op for callee in thread.reachable()[1:] for op in callee.body.walk()):
        if op.prim is device.barrier:
            raise device.no_kernel_for(op, "a barrier in a recursive function has no derivative")
    aliases = Aliases(thread)
    written: list[Value] = [x for x in thread.params if aliases.is_written(x)]
    for op in thread.body.walk():
        op.args = list(written) if op.prim is device.barrier else op.args
    return thread


def _differing(thread: Function) -> set[Hashable]:
    """What may differ between the threads of a block. They agree on memory that they share."""
    aliases, onward = Aliases(thread), defaultdict[Hashable, list[Hashable]](list)
    common = set(map(aliases.node, thread.params))

    def visit(block: Block, around: list[Value]) -> None:
        for op in block.ops:
            made = [*op.results, *(x for inner in op.blocks for x in inner.params)]
            for source in _deciding(op) if op.blocks else op.args:
                onward[source] += made
            for flow in flows(op):
                onward[flow.source].append(flow.target)
            for array in op.prim.reads(op):
                onward[aliases.of(array)] += made
            given = op.args if op.is_call else op.prim.written(op)
            own = {aliases.of(x) for x in given if aliases.is_written(x)} - common
            for node in (*op.args, *around, *map(aliases.of, op.prim.reads(op))):
                onward[node] += own
            for inner in op.blocks:
                visit(inner, [*around, *_deciding(op)])

    visit(thread.body, [])
    asking = (op for op in thread.all_ops() if op.prim is device.thread_index)
    own = [op.result for op in asking if op.attrs["of"] in ("threadIdx", "grid")]
    own += (x for op in thread.body.walk() if op.is_call for x in op.results)
    return reached(own, onward.__getitem__)


def _deciding(op: Op) -> list[Value]:
    """What decides how often the blocks of `op` run."""
    if not op.is_loop:
        return op.args[: op.is_if]
    ending = [] if op.until is None else [op.carried[op.until]]
    return [*(op.limits or op.blocks[0].results), *ending]


def require_common_barriers(thread: Function) -> None:
    """A thread that skipped some would start its reverse sweep while the others wait for it.

    One that meets none at all holds nobody up, so a branch round all of them may differ.
    """

    def waiting(block: Block) -> list[Op]:
        return [op for op in block.ops if any(x.prim is device.barrier for x in op.walk())]

    if not device.has_barriers(thread):
        return
    block, differing = thread.body, _differing(thread)
    while len(ops := waiting(block)) == 1 and ops[0].is_if:
        sides = [side for side in ops[0].blocks if waiting(side)]
        if len(sides) > 1:
            break
        (block,) = sides
    for op in (op for inner in block.blocks() for op in waiting(inner)):
        if not differing.isdisjoint(_deciding(op)):
            place = next(x.loc for x in op.walk() if x.prim is device.barrier)
            reason = "some threads of a block may skip this barrier, having met another or this one"
            hint = "take it out of the branch or the loop that depends on the thread"
            raise UnsupportedError(reason, place, hint)
