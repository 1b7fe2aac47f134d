"""Which operations may act differently if the inputs move: by their operands, or by control.

    if x > 0:
        n = n + 1
    y = a[n]      # depends on x, through the branch
    z = a[0]      # does not

This is a forward slice of the graph of Ferrante, Ottenstein and Warren, "The program dependence
graph and its use in optimization" (TOPLAS, 1987).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

from s2sad.ir.aliases import Aliases, flows
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Axis, Block, Function, Op, Value


def conditions(region: Op) -> list[Value]:
    """The values that decide whether, and how often, the blocks of `region` run."""
    if not region.is_loop:
        return region.args[:1] if region.blocks else []
    until = region.attrs["until"]
    tests = region.limits or region.blocks[0].results
    return [*tests, *([] if until is None else [region.carried[until]])]


class Dependence:
    """A variable stands for its number or its shape, and an alias class for what arrays hold."""

    def __init__(self, entry: Function, aliases: Aliases) -> None:
        self.aliases = aliases
        self._onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for function in entry.reachable():
            self._visit(function.body, function)

    def of(self, values: Iterable[Value]) -> set[Hashable]:
        return reached(map(self.aliases.node, values), self._onward.__getitem__)

    def _link(self, sources: Iterable[Hashable], targets: list[Hashable]) -> None:
        for source in sources:
            self._onward[source] += targets

    def _visit(self, block: Block, owner: Hashable) -> None:
        node = self.aliases.node
        for op in block.ops:
            self._link([owner], [op])
            if op.is_region:
                self._link(conditions(op), [op])
                self._link([op], [op.callee] if op.is_call else [])
                for flow in flows(op):
                    self._link([op, flow.source], [flow.target, node(flow.target)])
                    self._link([node(flow.source)], [node(flow.target)])
                self._link([op], [*op.indexes])
                for inner in op.blocks:
                    self._visit(inner, op)
                continue
            self._link([*op.args, *self.aliases.reached_from(op.prim.reads(op))], [op])
            self._link([op], [*self.aliases.reached_from(op.prim.written(op))])
            for result in op.results:
                sizes = [arg for arg in op.args if arg.type.is_array or arg.type.kind in "iu"]
                is_unforeseen = any(isinstance(n, Axis) and n.array is result for n in result.shape)
                self._link([op] if is_unforeseen else sizes, [result])
                self._link([] if op.prim.is_view(op) else [op], [node(result)])
