"""What tuples, lists and ranges have in common."""

from __future__ import annotations

from s2sad.frontend.arrays.numeric import takes_as_array
from s2sad.frontend.core import control, demands, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.kinds import Kind, is_sequence
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.primitives import effects
from s2sad.primitives.functions import where


class Indexed(Kind):
    """Its items have positions."""

    counts_from_end = False  # its `indexable` takes a negative position too

    def is_array_like(self) -> bool:
        return True

    def item(self, cx: Context, index: PyValue) -> PyValue:
        if isinstance(index, slice):
            return self.sliced(cx, index)
        source = self.indexable(cx)
        position = demands.integer(cx, index, TypeError("indices must be integers or slices"))
        if source.fixed is not None and isinstance(position, int):
            require(-source.fixed <= position < source.fixed, IndexError, "index out of range")
            return source.item(position)
        position = self.checked_position(cx, position)
        if not self.counts_from_end:
            length = b.as_value(source.length)
            position = where(b.as_value(position) < 0, position + length, position)
        return iteration.item_at(cx, source, position)

    def checked_position(self, cx: Context, index: PyValue) -> PyValue:
        position = demands.integer(cx, index, TypeError("list indices must be integers or slices"))
        effects.check_index(position, self.length(cx), native=None)
        return position

    def sliced(self, cx: Context, index: slice) -> PyValue:
        raise NotImplementedError


class Sequence(Indexed):
    is_sequence = True

    def joined(self, cx: Context, other: PyValue) -> PyValue:
        raise NotImplementedError

    def repeated(self, cx: Context, count: PyValue) -> PyValue:
        raise NotImplementedError

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        other = right if left is self.value else left
        if not is_sequence(other):
            if name != "mul" or takes_as_array(cx, name, other, self.value):
                return NotImplemented
            error = TypeError("can't multiply sequence by non-int")
            return self.repeated(cx, demands.integer(cx, other, error))
        are_alike = issubclass(self.python_type(), tuple) == issubclass(cx.type_of(other), tuple)
        if name == "add" and are_alike:
            return self.joined(cx, right)
        if name not in operations.MIRRORED or not are_alike:
            return NotImplemented
        first, second = iteration.items(cx, left), iteration.items(cx, right)
        if name in ("eq", "ne"):
            return operations.equality(name, _are_equal(cx, first, second))
        return _in_order(cx, name, first, second)


def _compare(cx: Context, name: str, first: PyValue, second: PyValue) -> PyValue:
    return operations.truth(cx, operations.binary(cx, name, first, second))


def _are_equal(cx: Context, first: list[PyValue], second: list[PyValue]) -> PyValue:
    equal = b.as_value(len(first) == len(second))
    for mine, other in zip(first, second, strict=False):
        if mine is not other or v.is_number(mine):
            equal = equal & _compare(cx, "eq", mine, other)
    return equal


def _in_order(cx: Context, name: str, first: list[PyValue], second: list[PyValue]) -> PyValue:
    """Sequences are ordered by the first items in which they differ."""
    if not (first and second):
        return operations.python_operator(name)(len(first), len(second))
    return control.branch(
        cx,
        _compare(cx, "eq", first[0], second[0]),
        lambda: _in_order(cx, name, first[1:], second[1:]),
        lambda: _compare(cx, name, first[0], second[0]),
    )
