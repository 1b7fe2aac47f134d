"""Lowers arrays to flat buffers, with a mark on each loop that is to be a kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.lowering.device import libraries, nests
from s2sad.lowering.device.grids import form_grids
from s2sad.lowering.fusion import Nest
from s2sad.lowering.loops import Lowerer
from s2sad.lowering.strided import Strided
from s2sad.optimize import independence
from s2sad.primitives import device, draws, effects, extents, writes

_SAME_MEMORY = "the iterations of this loop would race: two of its arrays are the same memory"


def lower_for_device(entry: Function, in_thread: bool = False) -> Function:
    """With `in_thread`, all of it is for one thread to run."""
    libraries.keep_out_of_kernels(entry, in_thread)
    lowerer = _DeviceLowerer(entry, in_thread)
    lowered = lowerer.entry()
    threads_own = {lowerer.functions[old] for old in lowerer.threads_own if old is not entry}
    for function in lowered.reachable():
        form_grids(function.body, in_thread or function in threads_own)
    aliases = Aliases(lowered)
    for sharing in lowerer.sharings:
        shared = set(map(aliases.of, sharing.summed))
        for block in _blocks_run_by(sharing.loop):
            for op in block.ops:
                if op.prim is writes.store and op.attrs["add"] and aliases.of(op.args[0]) in shared:
                    op.prim, op.attrs = device.atomic, {"how": "add"}
    return lowered


def _called_by(loop: Op) -> set[Function]:
    return {f for op in loop.walk() if op.is_call for f in op.callee.reachable()}


def _blocks_run_by(loop: Op) -> list[Block]:
    bodies = [loop.body, *(function.body for function in _called_by(loop))]
    return [block for body in bodies for block in body.blocks()]


class _DeviceLowerer(Lowerer):
    def __init__(self, entry: Function, in_thread: bool) -> None:
        super().__init__(entry, nests.GridFusion(entry))
        self.in_thread = in_thread
        kernels = filter(device.is_kernel, entry.all_ops())
        called = set[Function]().union(*map(_called_by, kernels))
        self.threads_own = set(entry.reachable()) if in_thread else called

    def _callee(self, callee: Function, lowered: Function) -> None:
        outer, self.in_thread = self.in_thread, callee in self.threads_own
        super()._callee(callee, lowered)
        self.in_thread = outer

    def _nest(self, nest: Nest) -> None:
        is_serial = self.in_thread or any(map(nests.needs_order, nest.statements))
        writer = nests.ThreadNestWriter if is_serial else nests.GridNestWriter
        writer(self.operands, self.fusion, nest).write()

    def _op(self, op: Op) -> None:
        if op.prim is device.barrier:
            device.barrier(*(self.operands.array(x).buffer for x in op.args))
        elif op.prim is device.shared_array:
            shape, dtype = op.attrs["shape"], op.attrs["dtype"]
            buffer = b.named(op.prim(shape=(math.prod(shape),), dtype=dtype), op.result.name)
            self.operands.values[op.result] = Strided.contiguous(
                buffer, list(map(b.as_value, shape))
            )
        elif op.prim in libraries.BY_CUPY:
            libraries.lower_library_call(op, self.operands)
        elif op.prim is draws.draw and op.attrs["sized"]:
            args = list(map(self.operands.scalar, op.args))
            buffer = b.named(op.prim(*args, **op.attrs), op.result.name)
            self.operands.values[op.result] = Strided.contiguous(buffer, args[-1:])
        else:
            super()._op(op)

    def _on_host(self, op: Op) -> None:
        b.emit(op.prim, list(map(self.operands.shaped, op.args)), op.attrs)

    def _summed_arrays(self, loop: Op) -> None:
        return None

    def _loop(self, op: Op) -> list[Value]:
        if self.in_thread or not device.is_kernel(op):
            return super()._loop(op)
        if (axes := device.launch_axes(op)) is not None:
            return self._kernel(op, self._contested(op, axes))
        for first, second in independence.assumed_distinct(op, self.footprints):
            effects.require(self._are_apart(first, second), UnsupportedError, _SAME_MEMORY)
        summed = independence.atomic_arrays(op, self.footprints)
        if summed is None:
            op.amend(mark="prange")
            return super()._loop(op)
        return self._kernel(op, summed)

    def _contested(self, loop: Op, axes: Sequence[int]) -> list[Value]:
        asked = [op for op in loop.body.ops if op.prim is device.thread_index]
        grid = {op.attrs["axis"]: op.result for op in asked if op.attrs["of"] == "grid"}
        indexes = [grid.get(axis) or loop.index for axis in axes]
        return independence.contested_arrays(loop, indexes, self.footprints)

    def _are_apart(self, first: Value, second: Value) -> Value:
        one, other = map(self.operands.array, (first, second))
        is_apart = device.are_distinct(one.buffer, other.buffer)
        if first.type.layout == second.type.layout == "C":
            for low, high in ((one, other), (other, one)):
                is_apart |= low.offset + extents.product(low.shape) <= high.offset
        return is_apart

    def _kernel(self, op: Op, summed: list[Value]) -> list[Value]:
        """Each iteration starts its sums from zero, and adds them to cells."""
        operands, step = self.operands, op.step
        totals: Sequence[Var] = op.carried
        pairs = zip(op.inits, totals, strict=True)
        cells = [nests.new_cell(operands.scalar(init), total.name) for init, total in pairs]
        start, stop = map(operands.scalar, op.limits)
        index = b.loop_index(start, stop, step)
        self.in_thread = True
        with b.nested([index]) as body:
            operands.bind(op.body.params, [index, *(b.placeholder(v.type) for v in totals)])
            terms = self._block(op.body, [total.type for total in totals])
            for cell, term in zip(cells, terms, strict=True):
                device.atomic(cell, b.convert(term, cell.type), 0, how="add")
        self.in_thread = False
        b.finish_for(start, stop, [], body, step, mark=op.mark)
        self._note_sharing(summed)
        return [nests.outcome(cell, total.type) for cell, total in zip(cells, totals, strict=True)]
