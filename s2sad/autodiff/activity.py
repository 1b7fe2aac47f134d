"""Which values carry a derivative, and where the chain rule must let zero win."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from s2sad.errors import UnsupportedError
from s2sad.ir.aliases import Memory, flows, list_entries
from s2sad.ir.nodes import Block, Derivation, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter

Graph = dict[Hashable, list[Hashable]]


def reachable(starts: Iterable[Hashable], graph: Graph) -> set[Hashable]:
    found: set[Hashable] = set()
    waiting = list(starts)
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting += graph.get(node, ())
    return found


class Activity:
    """A value is active if it varies with the chosen inputs and the outputs vary with it.

    Arrays are judged by alias class, and functions once for all their callers.
    """

    def __init__(
        self, entry: Function, derivation: Derivation, sources: Iterable[Value] | None = None
    ) -> None:
        """Any `sources` take the place of the chosen inputs."""
        self.entry, self.derivation = entry, derivation
        self.memory = Memory(entry)
        self.outputs = [entry.body.results[k] for k in derivation.outputs]
        self._onward: Graph = defaultdict(list)
        self._backward: Graph = defaultdict(list)
        for op in entry.all_ops():
            for source, target in self._edges(op):
                self._onward[source].append(target)
                self._backward[target].append(source)
        sources = [entry.params[k] for k in derivation.wrt] if sources is None else sources
        self._varied = reachable(map(self.memory.node, sources), self._onward)
        self._active = self._varied & self._reaching(self.outputs)
        self._refuse_escapes()
        self._busy: dict[Op, bool] = {}

    def _edges(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        for flow in flows(op):
            if flow.target.type.is_inexact:
                yield self.memory.node(flow.source), self.memory.node(flow.target)
        for position, entry in enumerate(list_entries(op)):
            if entry.type.is_scalar and entry.type.is_inexact:
                slot = self.memory.field(op.args[0], position)
                yield (slot, entry) if op.results else (entry, slot)
        if self.is_stopped(op):
            return
        for position in op.prim.differentiable(op):
            for target in op.args[:1] if op.prim.writes else op.results:
                if op.args[position].type.is_inexact and target.type.is_inexact:
                    yield self.memory.node(op.args[position]), self.memory.node(target)

    def is_stopped(self, op: Op) -> bool:
        if op.name != "stop_gradient":
            return False
        return op.attrs["only"] is None or self.derivation.label in op.attrs["only"]

    def _is_in(self, value: Value, nodes: set[Hashable]) -> bool:
        if not value.type.is_list:
            return value.type.is_inexact and self.memory.node(value) in nodes
        return not nodes.isdisjoint(self.memory.reached_from([value]))

    def _reaching(self, values: Iterable[Value]) -> set[Hashable]:
        return reachable(map(self.memory.node, values), self._backward)

    @functools.cached_property
    def _useful(self) -> set[Hashable]:
        is_nested = self.derivation.is_nested  # an outer derivative may want any result
        return self._reaching(self.entry.body.results if is_nested else self.outputs)

    def feeds_back(self, op: Op) -> bool:
        """Whether the result of `op` reaches its own first operand, by a loop or through memory."""
        return self.memory.node(op.result) in self._reaching(op.args[:1])

    def is_useful(self, value: Value) -> bool:
        return self._is_in(value, self._useful)

    def is_varied(self, value: Value) -> bool:
        return self._is_in(value, self._varied)

    def is_active(self, value: Value) -> bool:
        return self._is_in(value, self._active)

    def is_busy(self, op: Op) -> bool:
        """Whether the derivative has work to do at `op`."""
        if op not in self._busy:
            touched: list[Value] = [*op.results]
            if op.name == "call":
                touched += filter(self.memory.is_written, op.args)
            elif op.prim.writes:
                touched.append(op.args[0])
            inner = (nested for block in op.blocks for nested in block.ops)
            self._busy[op] = any(map(self.is_active, touched)) or any(map(self.is_busy, inner))
        return self._busy[op]

    def _refuse_escapes(self) -> None:
        """Code that we cannot see may read its arguments, and any array that is not ours alone."""
        params = self.entry.params
        shared = [p for k, p in enumerate(params) if k not in self.derivation.private]
        exposed = [
            param
            for param in shared
            if self.memory.is_written(param) and self._is_in(param, self._varied)
        ]
        for op in self.entry.all_ops():
            if "unwritten" in op.attrs and op.result.type.is_array:
                if any(write.name != "opaque" for write in self.memory.of(op.result).writes):
                    raise op.attrs["unwritten"]
            elif op.name in ("opaque", "keep_constant"):
                if any(self._is_in(arg, self._varied) for arg in op.args):
                    raise op.attrs["refusal"]
                if exposed and op.name == "opaque":
                    raise UnsupportedError(
                        f"this call may read `{exposed[0].name}`, which is differentiated",
                        op.loc,
                        "keep them in a local array instead",
                    )

    def split_off_idle_calls(self) -> dict[Function, list[Op]]:
        """Point calls without derivatives at untouched copies. Returns the others, by callee."""
        copier = Rewriter()
        calls: dict[Function, list[Op]] = {self.entry: []}
        functions = [self.entry]
        idle = []
        for function in functions:
            for op in function.body.walk():
                if op.name == "call" and not self.is_busy(op):
                    idle.append((op, copier.run(op.callee)))
                elif op.name == "call":
                    if op.callee not in calls:
                        functions.append(op.callee)
                    calls.setdefault(op.callee, []).append(op)
        for op, copy in idle:
            op.attrs = {"function": copy}
        return calls

    def tangents_at_risk(self) -> set[Op]:
        """The operations that an infinite tangent may reach."""
        ops = list(self.entry.all_ops())
        steep = (self.memory.node(op.result) for op in ops if op.prim.is_steep(op))
        nodes = reachable(steep, self._onward)
        return {op for op in ops if any(self.memory.node(arg) in nodes for arg in op.args)}

    def cotangents_at_risk(self) -> set[Op]:
        """The operations whose cotangent may be infinite, or zero because of a selection."""
        ops = [op for op in self.entry.all_ops() if self.is_busy(op)]
        singular = (
            self.memory.node(arg) for op in ops if op.prim.is_singular(op) for arg in op.args
        )
        infinite, used = reachable(singular, self._backward), self._surely_used()
        return {
            op
            for op in ops
            if any(v not in used or self.memory.node(v) in infinite for v in op.results)
        }

    def _surely_used(self) -> set[Value]:
        """Values of which every entry reaches the output, whenever they are computed."""
        reasons: dict[Value, list[list[Var]]] = defaultdict(list)
        if self.derivation.mode == "gradient":
            for output in self.outputs:
                reasons[output].append([])
        for block in self.entry.body.blocks():
            self._collect_reasons(block, reasons)
        used = {v for v in reasons if self.is_active(v) and not self.memory.is_written(v)}
        order = sorted(used, key=lambda v: -getattr(v, "serial", 0))
        shrinking = True
        while shrinking:
            shrinking = False
            for value in order:
                if value in used and not any(used.issuperset(need) for need in reasons[value]):
                    used.remove(value)
                    shrinking = True
        return used

    def _collect_reasons(self, block: Block, reasons: dict[Value, list[list[Var]]]) -> None:
        local = set(block.defined())
        for op in block.ops:
            if op.is_loop:
                inside = set(op.body.defined())
                rows = zip(op.inits, op.carried, op.body.results, op.results, strict=True)
                for init, param, update, result in rows:
                    for value, home in ((init, local), (update, inside)):
                        if value in home:
                            reasons[value].append([param, result])
            elif op.name == "if":
                for side in op.blocks:
                    inside = set(side.defined())
                    for value, result in zip(side.results, op.results, strict=True):
                        if value in inside:
                            reasons[value].append([result])
            elif not op.prim.selects and not self.is_stopped(op):
                for position in op.prim.differentiable(op):
                    if op.args[position] in local:
                        reasons[op.args[position]].append(op.results)
