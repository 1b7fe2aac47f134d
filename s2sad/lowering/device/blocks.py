"""Where all threads join values to one entry, each block does so once."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.ir.types import DType
from s2sad.lowering.device.storage import local_array
from s2sad.lowering.nests import JOINS, neutral
from s2sad.primitives import arrays, device, writes

_MOST_TOTALS = 24  # each takes a register
_JOINS = {**JOINS, "pair": device.add_pairs}


def reduce_by_block(kernel: Function) -> None:
    """`kernel` is one loop over its grid. A thread gathers its own iterations in a local total."""
    aliases = Aliases(kernel)
    (loop,) = filter(device.is_kernel, kernel.body.ops)
    local = loop.body.all_defined()
    plain = {aliases.of(op.args[0]) for op in loop.walk() if op.prim in (arrays.load, writes.store)}
    totals: dict[object, Value] = {}
    shares: dict[DType, Value] = {}
    before, after = Block(), Block()

    def total_for(op: Op) -> Value | None:
        (buffer, _, position), how = op.args, op.attrs["how"]
        if not local.isdisjoint((buffer, position)) or aliases.of(buffer) in plain:
            return None
        key, of = (buffer, position.key, how), buffer.type.element
        if key not in totals and len(totals) < _MOST_TOTALS:
            with b.extending(before, None):
                totals[key] = local_array(1, of.dtype, f"own_{buffer.name or how}")
                writes.store(totals[key], neutral(how, of), 0, add=False)
            with b.extending(after, op.loc):
                own = arrays.load(totals[key], 0)
                own = device.from_pair(own) if how == "pair" else own
                if (dtype := own.type.dtype) not in shares:
                    with b.extending(before, None):
                        shares[dtype] = local_array(0, dtype, "shares", space="shared")
                rest = position, neutral(how, own.type), shares[dtype]
                device.block_atomic(buffer, own, *rest, how=how)
        return totals.get(key)

    for block in list(loop.body.blocks()):
        ops, block.ops = block.ops, []
        for op in ops:
            if op.prim is device.atomic and (total := total_for(op)) is not None:
                with b.extending(block, op.loc):
                    joined = _JOINS[op.attrs["how"]](arrays.load(total, 0), op.args[1])
                    writes.store(total, joined, 0, add=False)
            else:
                block.ops.append(op)
    kernel.body.ops = [*before.ops, *kernel.body.ops, *after.ops]
