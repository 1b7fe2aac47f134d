"""Shadows that the forward sweep must make.

    a = zeros(n)                  a = zeros(n); d_a = zeros(n)
    for t in range(steps):   ->   for t in range(steps):
        a, b = b, a                   a, b = b, a; d_a, d_b = d_b, d_a

Most shadows are made by the reverse sweep, when it first needs them. Where written arrays are
swapped, chosen at run time or kept in lists, only the forward sweep knows which array is which, so
each gets a shadow that goes wherever it goes, as in Enzyme (Moses and Churavy, NeurIPS 2020).
"""

from __future__ import annotations

from s2sad.autodiff.accumulation import Accumulation
from s2sad.autodiff.companions import Companions, derivative_name
from s2sad.ir import builder as b
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.primitive import Adjoint
from s2sad.ir.types import Type
from s2sad.primitives import arrays, lists


class ForwardShadows(Companions):
    def __init__(
        self, accumulation: Accumulation, calls: dict[Function, list[Op]], given: dict[Value, Value]
    ) -> None:
        """`given` has the shadows that the caller brings."""
        self.accumulation, activity = accumulation, accumulation.activity
        super().__init__(activity, calls)
        self.companions.update((k, v) for k, v in given.items() if self.has_companion(k))
        self._displaced: dict[Op, list[Value]] = {}
        with b.detached(activity.entry.loc) as prologue:
            for param in activity.entry.params:
                self._start(param)
        self.run(prologue)

    def has_companion(self, value: Value) -> bool:
        if not value.type.in_memory or not self.activity.is_active(value):
            return False
        return value.type.is_list or self.memory.of(value).is_aliased

    def base_type(self, value: Value) -> Type:
        return self.accumulation.type_of(value)

    def new_shadow(self, array: Value) -> Value:
        dtype = self.base_type(array).dtype
        zeros = arrays.allocate(*b.dims(array), dtype=dtype, zeroed=True, is_shadow=True)
        return b.named(zeros, derivative_name(array))

    def _start(self, root: Value) -> None:
        if self.has_companion(root) and root not in self.companions:
            self.companions[root] = self.new_shadow(root)

    def follow(self, op: Op) -> None:
        b.append(op)
        if not op.prim.is_view(op):
            for result in op.results:
                self._start(result)
        elif self.has_companion(op.result):
            operands = [self.companions[op.args[0]], *op.args[1:]]
            self.companions[op.result] = b.emit(op.prim, operands, op.attrs)[0]

    def follow_list(self, op: Op) -> None:
        if op.prim is lists.put:
            self._displaced[op] = b.emit(lists.get, [self.companions[op.args[0]], op.args[1]])
        first = len(b.cursor.scope.block.ops)
        super().follow_list(op)
        if op.prim is lists.pop:
            self._displaced[op] = list(b.cursor.scope.block.ops[first + 1].results)

    def reverse_list(self, op: Op, cotangents: list[Value | None], adjoint: Adjoint) -> None:
        """Undo on the shadow list what `op` did, moving the cotangents of its numbers."""
        if op.prim is lists.new:
            return
        shadow = adjoint.shadow(op.args[0])
        if op.prim is lists.push:
            record = b.emit(lists.pop, [shadow])
        else:
            record = (
                self._displaced[op]
                if op.prim is lists.pop
                else b.emit(lists.get, [shadow, op.args[1]])
            )
        if op.results:
            added = [v if g is None else v + g for v, g in zip(record, cotangents, strict=True)]
            b.emit(
                lists.push if op.prim is lists.pop else lists.put, [shadow, *op.args[1:], *added]
            )
            return
        if op.prim is lists.put:
            b.emit(lists.put, [shadow, op.args[1], *self._displaced[op]])
        for entry, cotangent in zip(op.prim.record(op), record, strict=True):
            if entry.type.is_scalar:
                adjoint.add(entry, cotangent)
