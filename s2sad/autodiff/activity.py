"""Activity analysis: which values carry a derivative.

    s = n * 2.0       not varied
    u = exp(x)        varied, but not useful
    y = s * x         varied and useful, so active
    return y

See Hascoët, Naumann and Pascual, "'To be recorded' analysis in reverse-mode automatic
differentiation" (2005).
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from s2sad.errors import UnsupportedError
from s2sad.ir.aliases import Memory, flows
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Derivation, Function, Op, Value
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives import device, effects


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
        self._onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._backward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in entry.all_ops():
            for source, target in self._edges(op):
                self._onward[source].append(target)
                self._backward[target].append(source)
        sources = [entry.params[k] for k in derivation.wrt] if sources is None else sources
        self._varied = self.reached_from(sources)
        self._active = self._varied & self.reaching(self.outputs)
        self._refuse_escapes()
        self._active_ops: dict[Op, bool] = {}

    def _edges(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        for flow in flows(op):
            if flow.target.type.is_inexact:
                yield self.memory.node(flow.source), self.memory.node(flow.target)
        for position, entry in enumerate(op.prim.record(op)):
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
        if op.prim is not effects.stop_gradient:
            return False
        return op.attrs["only"] is None or self.derivation.label in op.attrs["only"]

    def _is_in(self, value: Value, nodes: set[Hashable]) -> bool:
        if not value.type.is_list:
            return value.type.is_inexact and self.memory.node(value) in nodes
        return not nodes.isdisjoint(self.memory.reached_from([value]))

    def reached_from(self, values: Iterable[Value]) -> set[Hashable]:
        return reached(map(self.memory.node, values), self._onward.__getitem__)

    def reaching(self, values: Iterable[Value]) -> set[Hashable]:
        return reached(map(self.memory.node, values), self._backward.__getitem__)

    @functools.cached_property
    def _useful(self) -> set[Hashable]:
        is_nested = self.derivation.is_nested  # an outer derivative may want any result
        return self.reaching(self.entry.body.results if is_nested else self.outputs)

    def feeds_back(self, op: Op) -> bool:
        """Whether the result of `op` reaches its own first operand, by a loop or through memory."""
        return self.memory.node(op.result) in self.reaching(op.args[:1])

    def is_useful(self, value: Value) -> bool:
        return self._is_in(value, self._useful)

    def is_varied(self, value: Value) -> bool:
        return self._is_in(value, self._varied)

    def is_active(self, value: Value) -> bool:
        return self._is_in(value, self._active)

    def is_active_op(self, op: Op) -> bool:
        """Whether the derivative has work to do at `op`."""
        if op not in self._active_ops:
            touched: list[Value] = [*op.results]
            if op.is_call:
                touched += filter(self.memory.is_written, op.args)
            elif op.prim.writes:
                touched.append(op.args[0])
            elif op.prim is device.barrier:
                return self.derivation.mode == "reverse"
            inner = (nested for block in op.blocks for nested in block.ops)
            self._active_ops[op] = any(map(self.is_active, touched)) or any(
                map(self.is_active_op, inner)
            )
        return self._active_ops[op]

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
                if any(
                    write.prim is not effects.opaque for write in self.memory.of(op.result).writes
                ):
                    raise op.attrs["unwritten"]
            elif op.prim in (effects.opaque, effects.keep_constant):
                if any(self._is_in(arg, self._varied) for arg in op.args):
                    raise op.attrs["refusal"]
                if exposed and op.prim is effects.opaque:
                    raise UnsupportedError(
                        f"this call may read `{exposed[0].name}`, which is differentiated",
                        op.loc,
                        "keep them in a local array instead",
                    )

    def split_off_passive_calls(self) -> dict[Function, list[Op]]:
        """Point calls without derivatives at untouched copies. Returns the others, by callee."""
        copier = Rewriter()
        calls: dict[Function, list[Op]] = {self.entry: []}
        functions = [self.entry]
        passive = []
        for function in functions:
            for op in function.body.walk():
                if op.is_call and not self.is_active_op(op):
                    passive.append((op, copier.run(op.callee)))
                elif op.is_call:
                    if op.callee not in calls:
                        functions.append(op.callee)
                    calls.setdefault(op.callee, []).append(op)
        for op, copy in passive:
            op.attrs = {"function": copy}
        return calls
