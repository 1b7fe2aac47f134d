"""How long each array of one block stays in use."""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.ir.aliases import Memory, root
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Op, Value


def possible_roots(value: Value) -> Iterator[Value]:
    """The arrays that `value` may be, or be a window on."""
    yield (value := root(value))
    if value.op is not None and value.op.prim.may_alias(value.op):
        yield from possible_roots(value.op.args[0])


class Lifetimes:
    def __init__(self, block: Block, memory: Memory) -> None:
        self.block, self.memory = block, memory
        self.positions = {op: position for position, op in enumerate(block.ops)}
        self.last_use: dict[Value, int] = {}
        self.escapes: set[Value] = set()  # those that go on under another name
        self.written: set[Value] = set()
        self._note(block.results, len(block.ops), escaping=True)
        for position, top in reversed(list(enumerate(block.ops))):
            for op in top.walk():
                self._note(op.args, position, escaping=op.is_region or op.family is Family.LIST)
                self._note([v for inner in op.blocks for v in inner.results], position, True)
                self.written.update(map(root, op.prim.written(op)))

    def _note(self, values: list[Value], position: int, escaping: bool) -> None:
        for value in values:
            for base in possible_roots(value) if value.type.is_array else ():
                self.last_use.setdefault(base, position)
                if escaping:
                    self.escapes.add(base)

    def outlives_change(self, op: Op, by_last_use: bool) -> bool:
        """Whether a write could tell the result of `op` from a view of its operand.

        With `by_last_use`, a write by the very operation that last reads the result counts too.
        """
        result = op.result
        if result in self.written or result in self.escapes:
            return True
        last = self.last_use.get(result, 0)
        is_plain = not self.block.ops[last].blocks
        end = max(self.positions[op], last - (is_plain and not by_last_use))
        return self.memory.written_between(op.args[0], op, self.block.ops[end])
