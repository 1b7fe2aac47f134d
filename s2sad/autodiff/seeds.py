"""The base of the transforms that give another form to all that depends on a derivative's seeds.

    c = cos(x)            stays as it is
    d_y = c * d_x         marked, since d_x is a seed: a subclass rewrites it

A derivative is linear in its seeds, so they decide no path and no index. On that split into a
linear and a non-linear part, see Radul et al., "You only linearize once" (2023).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, Memory, flows
from s2sad.ir.families import Family
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import Type, list_of
from s2sad.primitives import arrays, extents, lists, writes


def calls_rule(op: Op) -> bool:
    return op.is_call and op.callee.is_rule


class SeedFollower(Rewriter):
    def __init__(self, entry: Function, seeds: Sequence[Var]) -> None:
        super().__init__()
        self.memory = Memory(entry)
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in entry.all_ops():
            for source, target in self._edges(op):
                onward[source].append(target)
        self._marked = reached(map(self.memory.node, seeds), onward.__getitem__)

    def new_type(self, of: Type) -> Type:
        raise NotImplementedError

    def lift(self, value: Value, like: Type) -> Value:
        """A value that does not depend on the seeds, as new memory in the form of one that does."""
        raise NotImplementedError

    def follow(self, op: Op) -> Sequence[Value]:
        """What becomes of a plain operation on marked values, or of the call of a rule."""
        raise NotImplementedError

    def cell(self, var: Var) -> Value | None:
        """Memory through which `var` passes a branch or goes round a loop, if it should."""
        return None

    def received(self, old: Var, new: Value) -> Value:
        """What stands for `old`, which has come in as `new` from a list or a call."""
        return new

    def transform(self, entry: Function, outputs: int) -> Function:
        """The last `outputs` results are derivatives, even if they prove to be zero."""
        new = self.run(entry)
        with b.extending(new.body, entry.loc):
            for k in range(len(new.result_types) - outputs, len(new.result_types)):
                if not self.is_marked(old := entry.body.results[k]):
                    new.body.results[k] = self.lift(new.body.results[k], old.type)
                    new.result_types[k] = self.new_type(old.type)
        return new

    def _edges(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        if op.family is Family.LIST:
            for position, entry in enumerate(op.prim.record(op)):
                slot, node = self.memory.field(op.args[0], position), self.memory.node(entry)
                yield (slot, node) if op.results else (node, slot)
        elif op.blocks or (op.is_call and not calls_rule(op)):
            yield from ((self.memory.node(f.source), self.memory.node(f.target)) for f in flows(op))
        else:
            targets = op.args[:1] if op.prim.writes else op.results
            sources = [v for v in op.args if v.type.is_scalar or v in op.prim.reads(op)]
            yield from (
                (self.memory.node(v), self.memory.node(t)) for v in sources for t in targets
            )

    def is_marked(self, value: Value) -> bool:
        return not value.type.is_list and self.memory.node(value) in self._marked

    def _list_type(self, of: Type, group: AliasClass) -> Type:
        fields = []
        for position, field in enumerate(of.fields or ()):
            inner = self.memory.field_of(group, position)
            is_marked = inner in self._marked
            fields.append(
                self._list_type(field, inner)
                if field.is_list
                else self.new_type(field)
                if is_marked
                else field
            )
        return list_of(fields)

    def type_of(self, var: Value) -> Type:
        if var.type.is_list:
            return self._list_type(var.type, self.memory.of(var))
        return self.new_type(var.type) if self.is_marked(var) else var.type

    def marked(self, value: Value) -> Value:
        new = self.get(value)
        return new if self.is_marked(value) else self.lift(new, value.type)

    def passed(self, value: Value, wanted: Type, is_marked: bool) -> Value:
        """`value` for a variable or a field of the type `wanted`."""
        if not is_marked:
            return self.get(value)
        new = self.marked(value)
        # A number's directions may be in a cell, which will change.
        needs_copy = value.type.is_scalar or wanted.layout == "C" != new.type.layout
        return arrays.copy(new) if new.type.is_array and needs_copy else b.convert(new, wanted)

    def _all_passed(self, values: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        pairs = zip(values, targets, strict=True)
        return [self.passed(v, self.type_of(t), self.is_marked(t)) for v, t in pairs]

    def _variable(self, old: Var) -> Var:
        var = Var(self.type_of(old), old.name)
        var.bounds = old.bounds
        return var

    def declare(self, old: Function) -> Function:
        types = list(map(self.type_of, old.body.results))
        types = [
            new if new != v.type else of
            for new, v, of in zip(types, old.body.results, old.result_types, strict=True)
        ]
        body = Block(list(map(self._variable, old.params)))
        return replace(old, body=body, result_types=types, is_rule=False)

    def fill(self, old: Function, new: Function) -> None:
        self.inline(
            old.body, [self.received(*pair) for pair in zip(old.params, new.params, strict=True)]
        )
        new.body.results = self._all_passed(old.body.results, old.body.results)

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.is_if:
            return self._branch(op)
        if op.is_loop:
            return self.loop(op)
        if op.family is Family.LIST:
            return self._received(op, self._on_list(op))
        if op.is_call and not calls_rule(op):
            results = b.call(self.function(op.callee), self._all_passed(op.args, op.callee.params))
            rows = zip(op.results, results, op.callee.body.results, strict=True)
            return self._received(
                op,
                [
                    self.lift(new, old.type)
                    if self.is_marked(old) and not self.is_marked(given)
                    else new
                    for old, new, given in rows
                ],
            )
        if op.prim is not extents.dim and (
            any(map(self.is_marked, op.args))
            or (op.prim is arrays.allocate and self.is_marked(op.result))
        ):
            return self.follow(op)
        pairs = zip(op.results, super().rewrite(op), strict=True)
        return [self.lift(new, old.type) if self.is_marked(old) else new for old, new in pairs]

    def _received(self, op: Op, results: Sequence[Value]) -> list[Value]:
        return [self.received(old, new) for old, new in zip(op.results, results, strict=True)]

    def _on_list(self, op: Op) -> list[Value]:
        if op.prim is lists.new:
            return b.emit(op.prim, [], {**op.attrs, "fields": self.type_of(op.result).fields})
        entries = [] if op.results else op.prim.record(op)
        leading = self.get_all(op.args[: len(op.args) - len(entries)])
        record = [
            self.passed(
                entry,
                wanted,
                self.memory.field(op.args[0], k) in self._marked and not wanted.is_list,
            )
            for k, (entry, wanted) in enumerate(
                zip(entries, leading[0].type.fields or (), strict=False)
            )
        ]
        return b.emit(op.prim, [*leading, *record])

    def _cells(self, variables: Sequence[Var]) -> dict[int, Value]:
        return {
            k: cell for k, v in enumerate(variables) if self.is_marked(v) and (cell := self.cell(v))
        }

    def _yielded(
        self, values: Sequence[Value], targets: Sequence[Var], cells: dict[int, Value]
    ) -> list[Value]:
        """Fills the cells, all at once, and returns the other values."""
        new = self._all_passed(values, targets)
        for position, cell in cells.items():
            writes.assign(cell, new[position], add=False)
        return [value for k, value in enumerate(new) if k not in cells]

    def _branch(self, op: Op) -> list[Value]:
        cells = self._cells(op.results)

        def side(block: Block) -> list[Value]:
            self.inline(block)
            return self._yielded(block.results, op.results, cells)

        rest = iter(
            b.branch(self.get(op.args[0]), lambda: side(op.blocks[0]), lambda: side(op.blocks[1]))
        )
        return [cells.get(k) or next(rest) for k in range(len(op.results))]

    def loop(self, op: Op) -> list[Value]:
        cells = self._cells(op.carried)
        inits = self._yielded(op.inits, op.carried, cells)
        moving = [k for k in range(len(op.carried)) if k not in cells]
        carried = [self._variable(op.carried[k]) for k in moving]
        rest = iter(carried)
        self.bind(op.carried, [cells.get(k) or next(rest) for k in range(len(op.carried))])
        until = op.until
        attrs = {**op.attrs, "until": None if until is None else moving.index(until)}
        finals = iter(
            self._rebuild_loop(
                Op(op.prim, op.args, {**attrs, "cells": cells}, blocks=op.blocks), inits, carried
            )
        )
        return [cells.get(k) or next(finals) for k in range(len(op.carried))]

    def _loop_body(self, op: Op) -> list[Value]:
        super()._loop_body(op)
        return self._yielded(op.body.results, op.carried, op.attrs["cells"])

    def unmarked_run(self, op: Op, operands: Sequence[Value]) -> list[Value]:
        """`op` itself, on operands of its own types."""
        if not op.is_call:
            return b.emit(op.prim, operands, op.attrs)
        pairs = zip(operands, op.callee.params, strict=True)
        return b.call(self.function(op.callee), [b.convert(v, p.type) for v, p in pairs])
