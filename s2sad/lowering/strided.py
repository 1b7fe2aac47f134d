"""An array as compiled code has it: a flat buffer, and integers that say where each entry is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Value, constant
from s2sad.ir.types import INT, DType
from s2sad.primitives import arrays, extents, writes
from s2sad.primitives.functions import maximum, minimum, where


@dataclass(frozen=True)
class Strided:
    buffer: Value
    offset: Value
    shape: Sequence[Value]
    strides: Sequence[Value]  # in entries
    is_whole: bool = False  # the buffer holds this array and nothing else

    @staticmethod
    def contiguous(buffer: Value, shape: Sequence[Value], offset: Value | None = None) -> Strided:
        strides = [extents.product(shape[axis + 1 :]) for axis in range(len(shape))]
        return Strided(buffer, offset or Const(0), shape, strides, is_whole=offset is None)

    @staticmethod
    def new(
        shape: Sequence[Value], dtype: DType, name: str | None, zeroed: bool = False
    ) -> Strided:
        buffer = arrays.new([extents.product(shape)], dtype, name)
        if zeroed:
            writes.assign(buffer, 0, add=False)
        return Strided.contiguous(buffer, shape)

    def is_contiguous(self) -> bool:
        packed = Strided.contiguous(self.buffer, self.shape).strides
        rows = zip(self.shape, self.strides, packed, strict=True)
        return all(constant(n) == 1 or mine.key == wanted.key for n, mine, wanted in rows)

    def is_packed_from(self, axis: int) -> bool:
        packed = Strided.contiguous(self.buffer, self.shape).strides
        return [v.key for v in self.strides[axis:]] == [v.key for v in packed[axis:]]

    def position(self, index: Sequence[Value]) -> Value:
        total = self.offset
        for step, stride in zip(index, self.strides, strict=True):
            total = total + step * stride
        return total

    def load(self, index: Sequence[Value]) -> Value:
        return arrays.load(self.buffer, self.position(index))

    def store(self, index: Sequence[Value], value: Value, add: bool = False) -> None:
        entry = b.convert(value, self.buffer.type)
        writes.store(self.buffer, entry, self.position(index), add=add)

    def fill(self, value: Value) -> None:
        for_each_index(self.shape, lambda index: self.store(index, value))

    def wrapped(self, index: Sequence[Value]) -> list[Value]:
        return [wrap(i, n) for i, n in zip(index, self.shape, strict=False)]

    def transposed(self, axes: Sequence[int]) -> Strided:
        shape, strides = ([values[k] for k in axes] for values in (self.shape, self.strides))
        return Strided(self.buffer, self.offset, shape, strides)

    def viewed(self, subscripts: Sequence[arrays.Subscript], shape: Sequence[Value]) -> Strided:
        offset, strides = self.offset, []
        axes = iter(zip(self.shape, self.strides, strict=True))
        for subscript in subscripts:
            if subscript is None:
                strides.append(b.as_value(0))
                continue
            length, stride = next(axes)
            if isinstance(subscript, tuple):
                offset = offset + _first_entry(length, subscript[0], subscript[2]) * stride
                strides.append(_step(subscript[2]) * stride)
            else:
                offset = offset + wrap(subscript, length) * stride
        return Strided(self.buffer, offset, shape, strides)

    def flat(self) -> Value:
        """The entries of a contiguous array, as a buffer."""
        if self.is_whole:
            return self.buffer
        end = self.offset + extents.product(self.shape)
        return arrays.view(self.buffer, [(self.offset, end, Const(None))])


def for_each_index(
    shape: Sequence[Value], visit: Callable[[Sequence[Value]], None], mark: str | None = "entries"
) -> None:
    def nest(index: list[Value]) -> list[Value]:
        if len(index) == len(shape):
            visit(index)
        else:
            b.for_range(0, shape[len(index)], [], lambda i, _: nest([*index, i]), "i", mark=mark)
        return []

    nest([])


def wrap(index: Value, length: Value) -> Value:
    index = b.convert(index, INT)
    negative = index < 0
    if isinstance(negative, Const):
        return index + length if negative.value else index
    return where(negative, index + length, index)


def unless_stretched(length: Value) -> Value:
    """The factor for an index along an axis that is broadcast if its length is 1."""
    return b.convert(length.ne(1), INT)


def _step(step: Value) -> Value:
    return Const(1) if step.type.is_object else step


def _bound(length: Value, given: Value, step: Value, is_start: bool) -> Value:
    """A slice's start or stop, as `slice.indices` gives it."""
    forwards = _step(step) > 0
    low, high = where(forwards, 0, -1), where(forwards, length, length - 1)
    if given.type.is_object:
        return where(forwards, low, high) if is_start else where(forwards, high, low)
    return where(given < 0, maximum(given + length, low), minimum(given, high))


def _first_entry(length: Value, start: Value, step: Value) -> Value:
    if _step(step).bounds[0] > 0 and start.bounds[0] >= 0 and start.bounds[1] <= extents.LONGEST:
        return start  # past the end only if the slice is empty
    return _bound(length, start, step, is_start=True)


def slice_length(length: Value, start: Value, stop: Value, step: Value) -> Value:
    stride = _step(step)
    if constant(stride) == 1 and stop.type.is_object and start.bounds[0] >= 0:
        return maximum(length - start, 0)
    span = _bound(length, stop, step, is_start=False) - _bound(length, start, step, is_start=True)
    span, stride = where(stride > 0, span, -span), where(stride > 0, stride, -stride)
    return maximum((span + (stride - 1)) // stride, 0)
