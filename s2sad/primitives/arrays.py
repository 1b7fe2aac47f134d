"""Making arrays, viewing them and reading from them. All of these are linear.

Indexes may be negative, as in Python; the front end has checked their range.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Extent, Op, Value, constant
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.shapes import Shape, extent_of
from s2sad.ir.types import Layout, Type, array, array_or_scalar

# One subscript of a view: an integer, a slice's (start, stop, step), or None for a new axis.
Subscript = Value | tuple[Value, Value, Value] | None
WHOLE = (Const(None), Const(None), Const(None))


def zeros_like(value: Value) -> Value:
    """Zero in the type and shape of `value`, which must not be written."""
    zero = b.placeholder(value.type.element)
    return broadcast(zero, *b.dims(value)) if value.type.is_array else zero


def new(lengths: Sequence[Any], dtype: Any, name: str | None, zeroed: bool = False) -> Value:
    return b.named(allocate(*lengths, dtype=dtype, zeroed=zeroed), name)


def new_zeros_like(value: Value) -> Value:
    return allocate(*b.dims(value), dtype=value.type.dtype, zeroed=True)


class Linear(Primitive):
    """Linear in its first operand, unless `differentiable` says otherwise."""

    linear = True

    def differentiable(self, op: Op) -> Sequence[int]:
        return (0,)

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        args = list(op.args)
        for position in self.differentiable(op):
            given = tangents[position]
            args[position] = zeros_like(args[position]) if given is None else given
        return b.emit(self, args, op.attrs)


class Shaped(Linear):
    """The lengths of the result follow the first operand."""

    family, takes_lengths = Family.COPY, True

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [tuple(map(extent_of, op.args[1:]))]


class _Allocate(Primitive):
    """If it is `tentative` and finds no room, it has no entries. `is_shadow` is for cotangents."""

    takes_lengths = host_only = True

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.attrs["dtype"], len(op.args))]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [] if op.attrs.get("tentative") else [tuple(map(extent_of, op.args))]

    def written(self, op: Op) -> list[Value]:
        """A shadow that is handed on to another program will be written there."""
        return list(op.results) if op.attrs.get("is_handed_on") else []


class _Copy(Linear):
    """A new C-contiguous array; a scalar becomes an array without axes."""

    cheap = True
    family = Family.COPY

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.args[0].type.dtype, op.args[0].type.rank)]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [op.args[0].shape]

    def fold(self, op: Op) -> Value | None:
        return op.args[0] if op.args[0].type.is_array else None

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], cotangent if op.args[0].type.is_array else load(cotangent))


class _Contiguous(_Copy):
    """Its operand if that is C-contiguous, and otherwise a copy."""

    def __call__(self, value: Value) -> Value:
        return value if value.type.layout == "C" else super().__call__(value)

    def may_alias(self, op: Op) -> bool:
        return True


class _Pack(Linear):
    """An array of the given `shape` and `dtype` from its entries."""

    cheap = True

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.attrs["dtype"], len(op.attrs["shape"]))]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [op.attrs["shape"]]

    def differentiable(self, op: Op) -> Sequence[int]:
        return range(len(op.args))

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        for index, entry in zip(np.ndindex(*op.attrs["shape"]), op.args, strict=True):
            if adjoint.wants(entry):
                adjoint.add(entry, load(cotangent, *index))


class _Broadcast(Shaped):
    """The first operand, read-only, stretched to the lengths that follow."""

    cheap = True

    def infer(self, op: Op) -> Sequence[Type]:
        layout: Layout = "A" if op.args[0].type.rank else "R"
        return [array(op.args[0].type.dtype, len(op.args) - 1, layout)]

    def may_alias(self, op: Op) -> bool:
        return op.args[0].type.is_array

    def allocates(self, op: Op) -> bool:
        return False

    def fold(self, op: Op) -> Value | None:
        source = op.args[0]
        if inner := source.made_by(broadcast):
            return broadcast(inner.args[0], *op.args[1:])
        if source.type.weak:
            return broadcast(b.convert(source, Type(source.type.dtype)), *op.args[1:])
        return source if source.type.is_array else None

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], cotangent, like=op.result)


class _Stretched(Shaped):
    """A copy of the first operand with the lengths that follow; an axis of length 1 repeats."""

    cheap = True

    def infer(self, op: Op) -> Sequence[Type]:
        return [array(op.args[0].type.dtype, len(op.args) - 1)]

    def fold(self, op: Op) -> Value | None:
        return op.args[0] if op.args[0].shape == op.result.shape else _spread_scalar(op)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], cotangent, like=op.result)


class _Sized(Shaped):
    """Its first operand, whose lengths are known to be those that follow."""

    views = True

    def infer(self, op: Op) -> Sequence[Type]:
        return [op.args[0].type]

    def fold(self, op: Op) -> Value | None:
        return op.args[0] if op.args[0].shape == op.result.shape else None

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], sized(cotangent, *b.dims(op.args[0])))


def _spread_scalar(op: Op) -> Value | None:
    """Any rearrangement of a broadcast scalar is that scalar, broadcast."""
    spread = op.args[0].made_by(broadcast)
    if spread is None or spread.args[0].type.is_array:
        return None
    if not op.result.type.is_array:
        return spread.args[0]
    return broadcast(spread.args[0], *b.dims(op.result))


class _View(Linear):
    """Basic indexing. `pattern` has a letter per subscript: integer, slice or new axis."""

    views = True
    family, selects = Family.REARRANGEMENT, True

    def __call__(self, source: Value, entries: Sequence[Subscript]) -> Value:
        """`source[entries]`, an array even if it has no axes. Missing entries are whole slices."""
        entries = [*entries, *[WHOLE] * (source.type.rank - sum(s is not None for s in entries))]
        letters = ("n" if s is None else "s" if isinstance(s, tuple) else "i" for s in entries)
        parts = (s if isinstance(s, tuple) else (s,) for s in entries if s is not None)
        return super().__call__(source, *itertools.chain(*parts), pattern="".join(letters))

    def can_speculate(self, op: Op) -> bool:
        return "i" not in op.attrs["pattern"] and all(isinstance(v, Const) for v in op.args[3::3])

    def infer(self, op: Op) -> Sequence[Type]:
        source, pattern = op.args[0].type, op.attrs["pattern"]
        layout: Layout = "R" if source.layout in "CR" else "G" if source.layout in "FG" else "A"
        rest = [s for s in subscripts(op) if s is not None]
        while rest and isinstance(rest[0], Value):
            rest.pop(0)
        if rest and isinstance(rest[0], tuple) and rest[0][2].key in (WHOLE[2].key, Const(1).key):
            rest.pop(0)
        if source.layout == "C" and all(map(is_whole, rest)):
            layout = "C"
        return [array(source.dtype, len(pattern) - pattern.count("i"), layout)]

    def shapes(self, op: Op) -> Sequence[Shape]:
        lengths = iter(op.args[0].shape)
        shape: list[Extent] = []
        for subscript in subscripts(op):
            whole = 1 if subscript is None else next(lengths)
            if isinstance(subscript, tuple):
                shape.append(shapes.sliced(whole, *map(shapes.bound_of, subscript)))
            elif subscript is None:
                shape.append(1)
        return [tuple(shape)]

    def fold(self, op: Op) -> Value | None:
        return op.args[0] if all(map(is_whole, subscripts(op))) else _spread_scalar(op)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        entries = list(subscripts(op))
        if all(s is None or is_whole(s) for s in entries):
            adjoint.add(op.args[0], view(cotangent, [WHOLE if s else Const(0) for s in entries]))
        else:
            b.apply("assign", view(adjoint.shadow(op.args[0]), entries), cotangent, add=True)


def is_whole(subscript: Subscript) -> bool:
    return isinstance(subscript, tuple) and all(v.key == WHOLE[0].key for v in subscript)


def subscripts(op: Op) -> Iterator[Subscript]:
    operands = iter(op.args[1:])
    for letter in op.attrs["pattern"]:
        if letter == "s":
            yield next(operands), next(operands), next(operands)
        else:
            yield next(operands) if letter == "i" else None


def spacing(vector: Value) -> Hashable:
    """Equal for vectors that are known to have the same stride."""
    if vector.type.layout == "C":
        return 1
    if window := vector.made_by(view):
        for axis, subscript in enumerate(s for s in subscripts(window) if s is not None):
            if isinstance(subscript, tuple):
                whole = window.args[0]
                is_last = whole.type.layout == "C" and axis == whole.type.rank - 1
                return None if is_last else whole, axis - whole.type.rank, subscript[2].key
    return vector


def expand(value: Value, axes: Sequence[int]) -> Value:
    """`value` with new axes at the given positions of the result; a scalar stays one."""
    if not value.type.is_array:
        return value
    return view(value, [None if k in axes else WHOLE for k in range(value.type.rank + len(axes))])


class _Transpose(Linear):
    total = views = True
    family = Family.REARRANGEMENT

    def infer(self, op: Op) -> Sequence[Type]:
        source, axes = op.args[0].type, list(op.attrs["axes"])
        flipped: dict[Layout, Layout] = {"C": "F", "R": "G", "F": "R", "G": "R"}
        layout = flipped.get(source.layout, "A") if axes == sorted(axes)[::-1] else "A"
        return [source if axes == sorted(axes) else source.with_layout(layout)]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [tuple(op.args[0].shape[axis] for axis in op.attrs["axes"])]

    def fold(self, op: Op) -> Value | None:
        axes = op.attrs["axes"]
        if list(axes) == sorted(axes):
            return op.args[0]
        if inner := op.args[0].made_by(transpose):
            return transpose(inner.args[0], axes=tuple(inner.attrs["axes"][k] for k in axes))
        return None

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        inverse = tuple(map(int, np.argsort(op.attrs["axes"])))
        adjoint.add(op.args[0], transpose(cotangent, axes=inverse))


def swap_last_axes(value: Value) -> Value:
    rank = value.type.rank
    return transpose(value, axes=(*range(rank - 2), rank - 1, rank - 2))


class _Reshape(Shaped):
    """A view of a vector or a C-contiguous array; of any other, a view or a copy.

    The last `kept` axes, if there are any, stay as they are, and do not count.
    """

    family = Family.REARRANGEMENT

    def is_view(self, op: Op) -> bool:
        source = op.args[0].type
        return source.layout == "C" or source.rank - op.attrs.get("kept", 0) <= 1

    def may_alias(self, op: Op) -> bool:
        return not self.is_view(op)

    def infer(self, op: Op) -> Sequence[Type]:
        source = op.args[0].type
        layout: Layout = "A" if source.layout in "FGA" else source.layout
        return [array(source.dtype, len(op.args) - 1, layout)]

    def fold(self, op: Op) -> Value | None:
        return op.args[0] if op.args[0].shape == op.result.shape else _spread_scalar(op)

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        adjoint.add(op.args[0], reshape(cotangent, *b.dims(op.args[0]), **op.attrs))


class _Load(Linear):
    cheap = True
    family, selects, accesses_entry = Family.REARRANGEMENT, True, True

    def infer(self, op: Op) -> Sequence[Type]:
        return [op.args[0].type.element]

    def fold(self, op: Op) -> Value | None:
        packed, index = op.args[0].made_by(pack), [constant(v) for v in op.args[1:]]
        if packed is None or None in index:
            return _spread_scalar(op)
        shape = packed.attrs["shape"]
        if not all(-n <= i < n for i, n in zip(index, shape, strict=True)):
            return None
        return packed.args[np.ravel_multi_index(index, shape, mode="wrap") if shape else 0]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        b.apply("store", adjoint.shadow(op.args[0]), cotangent, *op.args[1:], add=True)


def gathered_shape(source: Value, indexes: Sequence[Value]) -> Shape:
    return shapes.broadcast_shapes([v.shape for v in indexes]) + source.shape[len(indexes) :]


class _Take(Linear):
    """`source[i, j, ...]`: index arrays, broadcast together, on the leading axes."""

    family, selects = Family.REARRANGEMENT, True

    def infer(self, op: Op) -> Sequence[Type]:
        rank = len(gathered_shape(op.args[0], op.args[1:]))
        ordered = rank == 1 or all(v.type.layout in "CR" for v in op.args)
        return [array_or_scalar(op.args[0].type.dtype, rank, "C" if ordered else "A")]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [gathered_shape(op.args[0], op.args[1:])]

    def transpose(self, op: Op, cotangent: Value, adjoint: Adjoint) -> None:
        indexes = map(adjoint.primal, op.args[1:])
        shadow = adjoint.shadow(op.args[0])
        b.apply("scatter", shadow, cotangent, *indexes, add=True, wide=True, **op.attrs)


class _Arange(Primitive):
    """The integers from 0 up to the operand."""

    cheap, gives = True, (array(np.int64, 1),)

    def shapes(self, op: Op) -> Sequence[Sequence[Any]]:
        return [(extent_of(op.args[0]),)]


allocate, pack, arange = _Allocate("allocate"), _Pack("pack"), _Arange("arange", per_entry=True)
copy, contiguous = _Copy("copy", per_entry=True), _Contiguous("contiguous")
broadcast, stretched = _Broadcast("broadcast"), _Stretched("stretched", per_entry=True)
sized, reshape, transpose = _Sized("sized"), _Reshape("reshape"), _Transpose("transpose")
view, load, take = _View("view", host_only=True), _Load("load"), _Take("take", per_entry=True)


def copy_in_order(value: Value) -> Value:
    """A copy that can stand for `value`: its order decides which later reshapes are views."""
    return b.turned(copy(b.turned(value, value.type)), value.type)
