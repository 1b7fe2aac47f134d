"""Lets a recurrence add to a wide matrix in its own precision, for a block of iterations at a time.

That is how a recurrent network gathers the cotangent of its weights. BLAS can add in place only
in the dtype of the factors, and a wide matrix is twice the traffic on every iteration.
"""

from __future__ import annotations

from collections import defaultdict

from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.rewriter import clone
from s2sad.optimize.independence import summed_arrays
from s2sad.primitives import arrays, writes
from s2sad.primitives.functions import minimum

_ITERATIONS = 256


def _additions(loop: Op, footprints: Footprints) -> dict[Value, list[Op]]:
    """For each wide matrix that the loop only adds to, where each iteration adds a narrow one."""
    found: dict[Value, list[Op]] = defaultdict(list)
    for op in loop.body.ops:
        if op.prim is writes.assign and "wide" in op.attrs and op.args[0].type.rank > 1:
            target, source = op.args
            if sums.is_narrow(source.type) and not sums.is_narrow(target.type):
                found[target].append(op)
    if not found or loop.step != 1 or loop.until is not None:
        return {}
    carries_arrays = any(param.type.in_memory for param in loop.carried)
    if loop.mark or not (carries_arrays or summed_arrays(loop, footprints) is None):
        return {}  # threads share this one
    touched, local = footprints.of(loop), loop.body.all_defined()
    used = touched.reads | touched.writes
    return {
        x: ops
        for x, ops in found.items()
        if x not in local and footprints.aliases.of(x) not in used
    }


def _in_blocks(loop: Op, additions: dict[Value, list[Op]]) -> None:
    start, stop = loop.limits
    count = (stop - start + (_ITERATIONS - 1)) // _ITERATIONS
    number = b.loop_index(b.as_value(0), count, 1, "block")
    state = [param.clone() for param in loop.carried]
    for own, init, result in zip(state, loop.inits, loop.results, strict=True):
        rows = zip(own.shape, init.shape, result.shape, strict=True)
        own.shape = tuple(first if first == last else mine for mine, first, last in rows)
    with b.nested([number, *state]) as body:
        parts = {}
        for target, ops in additions.items():
            lengths = b.dims(b.turned(target, target.type))
            zeros = arrays.allocate(*lengths, dtype=ops[0].args[1].type.dtype, zeroed=True)
            parts[target] = b.turned(b.named(zeros, "part"), target.type)
            for op in ops:
                op.args[0] = parts[target]
        first = b.named(start + number * _ITERATIONS, "first")
        end = minimum(first + _ITERATIONS, stop)
        body.results = b.finish_for(first, end, state, loop.body, **loop.attrs)
        for target, part in parts.items():
            writes.assign(target, part, add=True)
    loop.args[:2], loop.blocks = [b.as_value(0), count], [body]


def add_in_blocks(entry: Function) -> Function:
    footprints = Footprints(entry)
    loops = (op for op in entry.all_ops() if op.is_for)
    chosen = {op: found for op in loops if (found := _additions(op, footprints))}
    for block in entry.all_blocks() if chosen else ():
        ops, block.ops = block.ops, []
        for op in ops:
            if op in chosen:
                with b.extending(block, op.loc):
                    _in_blocks(op, chosen[op])
            block.ops.append(op)
    return clone(entry) if chosen else entry
