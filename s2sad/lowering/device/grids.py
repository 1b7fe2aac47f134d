"""Makes one loop, and so one kernel, of each nest over entries; inside a kernel, plain loops."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Op, Value
from s2sad.lowering.device.nests import unravel
from s2sad.lowering.strided import Strided, for_each_index
from s2sad.primitives import effects, extents, functions, reductions, writes
from s2sad.primitives.device import is_kernel


def form_grids(block: Block, in_thread: bool) -> None:
    ops, block.ops = block.ops, []
    with b.at(b.Scope(block)):
        for op in ops:
            with b.located(op.loc):
                if op.prim is effects.limit_memory:  # the device's allocator has the say
                    continue
                if in_thread and op.prim is writes.assign:
                    buffer = op.args[0]
                    Strided.contiguous(buffer, b.dims(buffer)).fill(op.args[1])
                elif in_thread and op.prim is reductions.matrix_product:
                    _multiply(op)
                else:
                    if in_thread and op.attrs.get("mark"):
                        op.amend(mark=None)
                    elif op.attrs.get("mark") == "entries":
                        _collapse(op)
                    for inner in op.blocks:
                        form_grids(inner, in_thread or is_kernel(op))
                    b.append(op)


def _collapse(loop: Op) -> None:
    """The last axis changes fastest, so that neighbouring threads touch neighbouring entries."""
    nest = [loop]
    while len(ops := nest[-1].body.ops) == 1 and ops[0].attrs.get("mark") == "entries":
        nest.append(ops[0])
    loop.amend(mark="kernel")
    if len(nest) == 1:
        return
    lengths = [each.args[1] for each in nest]
    count = extents.product(lengths)
    position = b.loop_index(Const(0), count, 1, "entry")
    with b.at(b.Scope(Block([position]))) as body:
        index = list(map(b.named, unravel(position, lengths), itertools.cycle("ijklmn")))
    body.ops += nest[-1].body.ops
    body.substitute({each.index: i for each, i in zip(nest, index, strict=True)})
    loop.args, loop.blocks = [Const(0), count], [body]


def _multiply(op: Op) -> None:
    rows, inner, columns = op.args[-3:]
    target, left, right = (
        Strided(op.args[k], op.args[k + 1], [], op.args[k + 2 : k + 4]) for k in (0, 4, 8)
    )
    times = functions.chain if op.attrs["careful"] else functions.multiply

    def entry(index: Sequence[Value]) -> None:
        def term(k: Value, total: list[Value]) -> list[Value]:
            return [total[0] + times(left.load([index[0], k]), right.load([k, index[1]]))]

        zero = b.placeholder(target.buffer.type.element)
        target.store(index, b.for_range(0, inner, [zero], term, "k")[0], op.attrs["add"])

    for_each_index([rows, columns], entry, mark=None)
