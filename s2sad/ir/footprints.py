"""What an operation does to memory and to the world, with all that it contains or calls."""

from __future__ import annotations

from dataclasses import dataclass, field

from s2sad.ir.aliases import AliasClass, Aliases
from s2sad.ir.nodes import Function, Op, Value


@dataclass
class Footprint:
    reads: set[AliasClass] = field(default_factory=set)
    adds: set[AliasClass] = field(default_factory=set)  # in an order that does not matter
    writes: set[AliasClass] = field(default_factory=set)
    can_fail: bool = False
    acts: bool = False  # it prints, draws, or calls outside code
    is_seen: bool = False  # it acts, or changes what the caller has
    calls: bool = False
    needs_gil: bool = False

    def include(self, other: Footprint) -> None:
        self.reads |= other.reads
        self.adds |= other.adds
        self.writes |= other.writes
        self.can_fail |= other.can_fail
        self.acts |= other.acts
        self.is_seen |= other.is_seen
        self.calls |= other.calls
        self.needs_gil |= other.needs_gil

    def _disturbs(self, other: Footprint) -> bool:
        if self.is_seen and (other.is_seen or other.can_fail):
            return True
        touched = (other.reads, other.adds, other.writes)
        return not (all(map(self.writes.isdisjoint, touched)) and self.adds.isdisjoint(other.reads))

    def conflicts(self, other: Footprint) -> bool:
        """Whether the two must keep their order. Two checks need not."""
        return self._disturbs(other) or other._disturbs(self)


class Footprints:
    """Each is worked out when it is first asked for, and then remembered."""

    def __init__(self, entry: Function, aliases: Aliases | None = None) -> None:
        self.aliases = aliases or Aliases(entry)
        self._visible = {self.aliases.of(p) for p in entry.params if p.type.in_memory}
        self._known: dict[Op | Function, Footprint] = {}

    def reachable(self, values: list[Value]) -> set[AliasClass]:
        return set(self.aliases.reached_from(values))

    def forget(self, op: Op) -> None:
        self._known.pop(op, None)

    def of(self, op: Op) -> Footprint:
        if op not in self._known:
            whole = self._known[op] = self._own(op)
            for block in op.blocks:
                for inner in block.ops:
                    whole.include(self.of(inner))
            if op.is_call:
                whole.include(self._of_function(op.callee))
        return self._known[op]

    def _of_function(self, function: Function) -> Footprint:
        if function not in self._known:
            whole = self._known[function] = Footprint(can_fail=function.is_recursive())
            for op in function.all_ops():
                whole.include(self._own(op))
        return self._known[function]

    def _own(self, op: Op) -> Footprint:
        if op.is_region:
            return Footprint(calls=op.is_call)
        own = Footprint(reads=set(map(self.aliases.of, op.prim.reads(op))))
        changed = set(map(self.aliases.of, op.prim.written(op)))
        (own.adds if op.attrs.get("add") else own.writes).update(changed)
        own.can_fail, own.acts, own.needs_gil = op.prim.can_fail, op.prim.acts, op.prim.needs_gil
        own.is_seen = own.acts or not changed.isdisjoint(self._visible)
        return own
