"""Shadows that the forward sweep must make.

Most shadows are made by the reverse sweep, when it first needs them. Where written arrays are
swapped, chosen at run time or kept in lists, only the forward sweep knows which array is
which, so each gets a twin that goes wherever it goes.
"""

from __future__ import annotations

from s2sad.autodiff.gathering import Gathering
from s2sad.autodiff.mirror import Mirror, derivative_name
from s2sad.ir import builder as b
from s2sad.ir.aliases import list_entries
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.ir.primitive import Adjoint
from s2sad.ir.types import Type
from s2sad.primitives import arrays, lists


class Twins(Mirror):
    def __init__(
        self, gathering: Gathering, calls: dict[Function, list[Op]], given: dict[Value, Value]
    ) -> None:
        """`given` has the shadows that the caller brings."""
        self.gathering, activity = gathering, gathering.activity
        super().__init__(activity, calls)
        self.companions.update((k, v) for k, v in given.items() if self.has_companion(k))
        self._displaced: dict[Op, list[Value]] = {}
        with b.at(b.Scope(Block())) as prologue, b.located(activity.entry.loc):
            for param in activity.entry.params:
                self._start(param)
        self.run(prologue)

    def has_companion(self, value: Value) -> bool:
        if not value.type.in_memory or not self.activity.is_active(value):
            return False
        return value.type.is_list or self.memory.of(value).is_aliased

    def base_type(self, value: Value) -> Type:
        return self.gathering.type_of(value)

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
        if op.name == "list_set":
            self._displaced[op] = b.emit(lists.get, [self.companions[op.args[0]], op.args[1]])
        first = len(b.cursor.scope.block.ops)
        super().follow_list(op)
        if op.name == "list_pop":
            self._displaced[op] = list(b.cursor.scope.block.ops[first + 1].results)

    def reverse_list(self, op: Op, cotangents: list[Value | None], adjoint: Adjoint) -> None:
        """Undo on the twin list what `op` did, moving the cotangents of its numbers."""
        if op.name == "list_new":
            return
        twin = adjoint.shadow(op.args[0])
        if op.name == "list_push":
            record = b.emit(lists.pop, [twin])
        else:
            record = (
                self._displaced[op]
                if op.name == "list_pop"
                else b.emit(lists.get, [twin, op.args[1]])
            )
        if op.results:
            added = [v if g is None else v + g for v, g in zip(record, cotangents, strict=True)]
            b.emit(lists.push if op.name == "list_pop" else lists.put, [twin, *op.args[1:], *added])
            return
        if op.name == "list_set":
            b.emit(lists.put, [twin, op.args[1], *self._displaced[op]])
        for entry, cotangent in zip(list_entries(op), record, strict=True):
            if entry.type.is_scalar:
                adjoint.add(entry, cotangent)
