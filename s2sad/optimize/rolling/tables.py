"""Where a rolled loop finds the operands that differ by round, and leaves its results."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Value, constant
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays, extents, lists, writes


@dataclass(eq=False)
class Table:
    """Values of one type: numbers in a vector, and arrays in a list or joined at their `places`."""

    of: Type
    store: Value
    places: Value | None = None

    @staticmethod
    def empty(of: Type, count: int) -> Table:
        if of.is_array:
            return Table(of, lists.new(fields=(of,)))
        return Table(of, arrays.new([count], of.dtype, None))

    @staticmethod
    def holding(of: Type, values: Sequence[Value]) -> Table:
        if not of.is_array:
            return Table(of, arrays.pack(*values, shape=(len(values),), dtype=of.dtype))
        table = Table.empty(of, len(values))
        for position, value in enumerate(values):
            table.add(Const(position), value)
        return table

    def add(self, position: Value, value: Value) -> None:
        if self.of.is_array:
            lists.push(self.store, value)
        else:
            writes.store(self.store, value, position, add=False)

    def item(self, position: Value) -> Value:
        if not self.of.is_array:
            return b.convert(arrays.load(self.store, position), self.of)
        if self.places is None:
            return lists.get(self.store, position)
        row = (arrays.load(self.places, position, k) for k in range(1 + self.of.rank))
        start, *lengths = (within(b.convert(x, INT)) for x in row)
        return piece(self.store, start, lengths)


def piece(vector: Value, start: Value, lengths: Sequence[Value]) -> Value:
    entries = arrays.view(vector, [(start, start + extents.product(lengths), Const(None))])
    return arrays.reshape(entries, *lengths)


def within(value: Value, low: int = 0, high: int = extents.LONGEST) -> Value:
    return extents.bounded(value, bounds=(low, high))


class Column:
    """A constant for each round."""

    def __init__(self, constants: Sequence[Value]) -> None:
        self.numbers, of = list(map(constant, constants)), constants[0].type
        self.is_integer = of == INT
        pairs = itertools.pairwise(self.numbers if self.is_integer else ())
        steps = {second - first for first, second in pairs}
        self.step = steps.pop() if len(steps) == 1 else None
        self.table = Table.holding(of, constants) if self.step is None else None

    def item(self, index: Value) -> Value:
        value = self.table.item(index) if self.table else index * self.step + self.numbers[0]
        return within(value, min(self.numbers), max(self.numbers)) if self.is_integer else value
