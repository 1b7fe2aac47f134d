"""What each value of the array program has become, and its form as plain operands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.nodes import Axis, Const, Extent, Sliced, Stretch, Value, Var
from s2sad.ir.types import INT, OBJECT, Type, array, list_of
from s2sad.lowering.strided import Strided, for_each_index, slice_length
from s2sad.primitives import arrays, extents
from s2sad.primitives.functions import where


@dataclass(frozen=True)
class Uniform:
    """An array whose entries are all one number, and which needs no memory yet."""

    value: Value


def flat_types(of: Type) -> list[Type]:
    """An array travels as buffer, offset, lengths and, unless it is contiguous, strides."""
    if of.fields is not None:
        return [list_of(part for field in of.fields for part in flat_types(field))]
    if not of.is_array:
        return [INT if of == OBJECT else of]
    return [array(of.dtype, 1), *[INT] * (1 + of.rank * (1 if of.layout == "C" else 2))]


class Operands:
    def __init__(self) -> None:
        self.values: dict[Value, Value | Strided | Uniform] = {}

    def scalar(self, value: Value) -> Value:
        lowered = self.values[value] if isinstance(value, Var) else value
        assert isinstance(lowered, Value)
        return b.known(lowered)

    def array(self, value: Value) -> Strided:
        lowered = self.values[value]
        if isinstance(lowered, Uniform):
            cell = Strided.new([], value.type.dtype, None)
            cell.store([], lowered.value)
            return Strided(
                cell.buffer, cell.offset, self.shape(value), [Const(0)] * value.type.rank
            )
        assert isinstance(lowered, Strided)
        return lowered

    def extent(self, extent: Extent | None) -> Value:
        match extent:
            case Var():
                return self.scalar(extent)
            case Axis(owner, axis):
                return self.array(owner).shape[axis]
            case Stretch(parts):
                return stretched([self.extent(part) for part in parts])
            case Sliced(whole, start, stop, step):
                return slice_length(*map(self.extent, (whole, start, stop, step)))
        return b.as_value(extent)

    def shape(self, value: Value) -> list[Value]:
        return [self.extent(extent) for extent in value.shape]

    def allocate(self, var: Var, zeroed: bool = False) -> Strided:
        made = self.values[var] = Strided.new(self.shape(var), var.type.dtype, var.name, zeroed)
        return made

    def contiguous(self, value: Value) -> Strided:
        source = self.array(value)
        if value.type.layout == "C" or source.is_contiguous():
            return source
        copy = Strided.new(source.shape, value.type.dtype, "packed")
        for_each_index(copy.shape, lambda index: copy.store(index, source.load(index)))
        return copy

    def shaped(self, value: Value) -> Value:
        """`value` as an operand for a library routine."""
        if not value.type.is_array:
            return self.scalar(value)
        packed = self.contiguous(value)
        flat = packed.flat()
        return arrays.reshape(flat, *packed.shape) if value.type.rank > 1 else flat

    def flatten(self, values: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        flat: list[Value] = []
        for value, as_type in zip(values, types, strict=True):
            if as_type.is_array:
                lowered = self.array(value)
                strides = () if as_type.layout == "C" else lowered.strides
                flat += [lowered.buffer, lowered.offset, *lowered.shape, *strides]
            else:
                is_none = as_type == OBJECT and isinstance(value, Const)
                flat.append(Const(0) if is_none else self.scalar(value))
        return flat

    def bind(self, variables: Sequence[Var], flat: Sequence[Value]) -> None:
        """The inverse of `flatten`."""
        remaining = iter(flat)
        for var in variables:
            first = b.named(next(remaining), var.name)
            self.values[var] = self._regroup(var, first, remaining) if var.type.is_array else first

    def _regroup(self, var: Var, buffer: Value, remaining: Iterator[Value]) -> Strided:
        stem = var.name or "array"
        offset = b.named(next(remaining), f"{stem}_start")
        shape = []
        for axis, extent in enumerate(var.shape):
            length = length_named(next(remaining), stem, axis)
            shape.append(length if extent == Axis(var, axis) else self.extent(extent))
        if var.type.layout == "C":
            return Strided.contiguous(buffer, shape, offset)
        strides = [b.named(next(remaining), f"{stem}_stride{axis}") for axis in range(len(shape))]
        return Strided(buffer, offset, shape, strides)


def length_named(length: Value, stem: str, axis: int) -> Value:
    if isinstance(length, Var):
        length.bounds = max(length.bounds[0], 0), min(length.bounds[1], extents.LONGEST)
    return b.named(length, f"{stem}_len{axis}")


def stretched(lengths: Sequence[Value]) -> Value:
    result = lengths[0]
    for length in lengths[1:]:
        result = where(result.eq(1), length, result)
    return result
