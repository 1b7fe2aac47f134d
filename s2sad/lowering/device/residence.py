"""Decides which control flow the host runs, and keeps numbers from the device on the device.

Design note (resident numbers). A number read from a buffer is resident, and so is all that is
computed from it. Where one passes through a branch, a loop or a list of the host, it travels in
a buffer of one entry. The host thus waits for the device only where a resident number decides
a path, a length or a result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases, flows
from s2sad.ir.families import Family
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.types import array
from s2sad.lowering.device.nests import new_cell, outcome
from s2sad.primitives import arrays, effects
from s2sad.primitives.device import is_kernel
from s2sad.primitives.elementwise import Elementwise

_MEMORY = object()  # where every resident number comes from in the end


def runs_on_host(region: Op) -> bool:
    """Whether only the host can run a branch or a loop, which is not itself a kernel."""
    if not region.blocks or is_kernel(region):
        return False
    has_host_work = any(op.prim.host_only or is_kernel(op) for op in region.walk())
    return has_host_work or any(var.type.in_memory for var in region.results)


def touches_memory(op: Op) -> bool:
    return any(inner.prim.accesses_entry for inner in op.walk())


def host_blocks(block: Block) -> Iterator[Block]:
    yield block
    for op in block.ops:
        for inner in op.blocks if runs_on_host(op) else ():
            yield from host_blocks(inner)


def lift_invariants(entry: Function) -> None:
    """Arithmetic that is the same for every thread and every iteration is left to the host."""
    for block in list(host_blocks(entry.body)):
        block.ops = [op for region in block.ops for op in (*_lifted_from(region), region)]


def _lifted_from(region: Op) -> Iterator[Op]:
    if not region.blocks or runs_on_host(region) or not touches_memory(region):
        return
    local = {var for top in region.blocks for var in top.all_defined()}
    for block in [block for top in region.blocks for block in top.blocks()]:
        for op in block.ops:
            is_arithmetic = isinstance(op.prim, Elementwise) or op.prim is effects.overflows
            if is_arithmetic and local.isdisjoint(op.args) and op.prim.can_speculate(op):
                local.remove(op.result)
                yield op
        block.ops = [op for op in block.ops if local.issuperset(op.results)]


class _Residents:
    def __init__(self, entry: Function) -> None:
        self.aliases = Aliases(entry)
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in (op for block in host_blocks(entry.body) for op in block.ops):
            for sources, target in self._links(op):
                for source in sources:
                    onward[source].append(target)
        self.found = reached(onward[_MEMORY], onward.__getitem__)

    def slot(self, op: Op, position: int) -> Hashable:
        return self.aliases.field(op.args[0], position)

    def _links(self, op: Op) -> Iterator[tuple[list[Hashable], Hashable]]:
        """What makes each thing resident."""
        if runs_on_host(op):
            until = op.attrs.get("until")
            flag = None if until is None else op.carried[until]  # the host must see that one
            for flow in flows(op):
                if flow.target.type.is_scalar and flow.target is not flag:
                    yield [flow.source], flow.target
        elif op.family is Family.LIST:
            for position, value in enumerate(op.prim.record(op)):
                if value.type.is_scalar:
                    slot = self.slot(op, position)
                    yield ([slot], value) if op.results else ([value], slot)
        elif not op.prim.host_only:
            sources = list[Hashable]([_MEMORY] if touches_memory(op) else op.free_variables())
            yield from ((sources, var) for var in op.results)


def _boxed(value: Value) -> Value:
    inner = value.op.args[0] if value.op and value.op.prim.is_relabelling(value.op) else value
    if (load := inner.made_by(arrays.load)) and load.attrs.get("is_final"):
        return load.args[0]
    return new_cell(value, value.name, is_joined=False)


class _Boxer:
    def __init__(self, residents: _Residents) -> None:
        self.residents, self.found = residents, residents.found
        self.numbers: dict[Var, Value] = {}

    def _unbox(self, variables: list[Var]) -> None:
        """Turns the resident ones into cells, and reads each."""
        for position, var in enumerate(variables):
            if var in self.found:
                cell = variables[position] = Var(array(var.type.dtype, 1), var.name)
                cell.op = var.op
                self.numbers[var] = b.named(outcome(cell, var.type), var.name)

    def _box(self, values: list[Value], are_resident: list[bool]) -> list[Value]:
        rows = zip(values, are_resident, strict=True)
        return [
            _boxed(self.numbers.get(v, v) if isinstance(v, Var) else v) if is_resident else v
            for v, is_resident in rows
        ]

    def block(self, block: Block, yields: list[bool]) -> None:
        ops, block.ops = block.ops, []
        with b.at(b.Scope(block)):
            self._unbox(block.params)
            for op in ops:
                with b.located(op.loc):
                    self._op(op)
            block.results = self._box(block.results, yields)

    def _op(self, op: Op) -> None:
        if runs_on_host(op):
            self._region(op)
        elif entries := op.prim.record(op):
            if not op.results:
                held = [self.residents.slot(op, k) in self.found for k in range(len(entries))]
                op.args[-len(entries) :] = self._box(entries, held)
        else:
            b.append(op)
            return
        b.append(op)
        self._unbox(op.results)

    def _region(self, op: Op) -> None:
        are_resident = [var in self.found for var in op.results]
        if not op.is_loop:
            for side in op.blocks:
                self.block(side, are_resident)
            return
        op.args[len(op.args) - len(op.inits) :] = self._box(op.inits, are_resident)
        carried = list(op.carried)
        self.block(op.body, are_resident)
        if op.is_while:
            test, pairs = op.blocks[0], zip(carried, op.carried, strict=True)
            with b.detached() as reading:
                own = {old: outcome(new, old.type) for old, new in pairs if old is not new}
            test.substitute(own)
            self.block(test, [False])
            test.ops[:0] = reading.ops


def box_residents(entry: Function) -> None:
    """The types of lists are left as they were: from here on they are Python's own."""
    boxer = _Boxer(_Residents(entry))
    boxer.block(entry.body, [False] * len(entry.body.results))
    entry.body.substitute(boxer.numbers)
