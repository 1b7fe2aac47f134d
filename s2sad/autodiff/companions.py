"""Gives some values a companion that travels with them through branches, loops, calls and lists.

    for i in range(n):             for i in range(n):
        x = f(x)            ->         x, d_x = f(x, d_x)
        items.append(x)                items.append(x); d_items.append(d_x)

Forward mode uses it for tangents, and reverse mode for shadows that must follow their arrays.
These are the duplicated values of Enzyme (Moses and Churavy, NeurIPS 2020).
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.autodiff.activity import Activity
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.types import Type, list_of
from s2sad.primitives import arrays, lists


def derivative_name(value: Value) -> str | None:
    return value.name and f"d_{value.name}"


def shared_type(of: Type) -> Type:
    """The type of a derivative's own memory. That is made in C order, whatever its array's is."""
    if of.fields is not None:
        return list_of(map(shared_type, of.fields))
    return of if of.layout == "C" else of.with_layout("A")


def _companion_type(of: Type, is_shared: bool) -> Type:
    return shared_type(of if is_shared else of.with_layout("A"))


class Companions:
    def __init__(self, activity: Activity, calls: dict[Function, list[Op]]) -> None:
        self.activity, self.memory, self.calls = activity, activity.memory, calls
        self.companions: dict[Value, Value] = {}
        callees = list(calls)[1:]
        self._params = {f: self._chosen(f.params) for f in callees}
        self._results = {
            f: sorted({k for op in calls[f] for k in self._chosen(op.results)}) for f in callees
        }

    def has_companion(self, value: Value) -> bool:
        raise NotImplementedError

    def follow(self, op: Op) -> None:
        """Append `op`, a plain operation, and whatever it does to companions."""
        raise NotImplementedError

    def _chosen(self, values: Sequence[Value]) -> list[int]:
        return [k for k, value in enumerate(values) if self.has_companion(value)]

    def base_type(self, value: Value) -> Type:
        """The type of a companion, but for its layout."""
        return value.type

    def companion_type(self, value: Value) -> Type:
        return _companion_type(self.base_type(value), self.memory.is_shared(value))

    def companion(self, value: Value) -> Value:
        return self.companions.get(value) or arrays.zeros_like(value)

    def _declare(self, value: Value) -> Var:
        var = self.companions[value] = Var(self.companion_type(value), derivative_name(value))
        return var

    def _add_results(self, op: Op, positions: Sequence[int], types: Sequence[Type]) -> None:
        for position, result_type in zip(positions, types, strict=True):
            primal = op.results[position]
            var = op.add_result(result_type, derivative_name(primal))
            if self.has_companion(primal):
                self.companions[primal] = var

    def _result_types(self, function: Function) -> list[Type]:
        sites, results = self.calls[function], function.body.results
        return [
            _companion_type(
                self.base_type(results[k]).with_layout(function.result_types[k].layout),
                any(self.memory.is_shared(op.results[k]) for op in sites),
            )
            for k in self._results[function]
        ]

    def run(self, prologue: Block) -> None:
        """`prologue` sets up the companions of the entry's parameters."""
        entry, *callees = self.calls
        self._block(entry.body, [])
        entry.body.ops[:0] = prologue.ops
        for function in callees:
            function.params.extend(
                [self._declare(function.params[k]) for k in self._params[function]]
            )
            self._block(function.body, self._results[function])
            function.result_types += self._result_types(function)

    def _block(self, block: Block, yielded: Sequence[int]) -> None:
        ops, block.ops = block.ops, []
        with b.extending(block):
            for op in ops:
                with b.located(op.loc):
                    self._op(op)
            block.results += [self.companion(block.results[k]) for k in yielded]

    def _op(self, op: Op) -> None:
        if op.blocks:
            self._region(op)
        elif not self.activity.is_active_op(op):
            b.append(op)
        elif op.is_call:
            op.args += [self.companion(op.args[k]) for k in self._params[op.callee]]
            self._add_results(op, self._results[op.callee], self._result_types(op.callee))
            b.append(op)
        elif op.family is Family.LIST:
            self.follow_list(op)
        else:
            self.follow(op)

    def _region(self, op: Op) -> None:
        primals = list(op.carried if op.is_loop else op.results)
        chosen = self._chosen(primals)
        types = [self.companion_type(primals[k]) for k in chosen]
        if op.is_loop:
            op.args += [self.companion(op.inits[k]) for k in chosen]
            op.body.params += [self._declare(primals[k]) for k in chosen]
        for block in [op.body] if op.is_loop else op.blocks:
            self._block(block, chosen)
        self._add_results(op, chosen, types)
        b.append(op)

    def follow_list(self, op: Op) -> None:
        """The companion has the same fields; those without a derivative repeat the primal's."""
        b.append(op)
        if op.prim is lists.new:
            made = lists.new(**{**op.attrs, "fields": self.companion_type(op.result).fields})
            self.companions[op.result] = b.named(made, derivative_name(op.result))
            return
        entries = [] if op.results else op.prim.record(op)
        fields = self.companions[op.args[0]].type.fields or ()
        record = [
            b.convert(self.companion(v), field)
            if self.has_companion(v) or (v.type.is_scalar and v.type.is_inexact)
            else v
            for v, field in zip(entries, fields, strict=False)
        ]
        index = op.args[1 : len(op.args) - len(entries)]
        fetched = b.emit(op.prim, [self.companions[op.args[0]], *index, *record])
        for primal, var in zip(op.results, fetched, strict=True):
            if self.has_companion(primal):
                self.companions[primal] = b.named(var, derivative_name(primal))
