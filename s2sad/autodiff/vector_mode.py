"""Carries many directions through one sweep: each tangent or cotangent gains a last axis.

    d_y = cos(x) * d_x     ->    d_y = cos(x)[..., None] * d_x
    d_a[i] = d_s                 d_a[i, :] = d_s

This is the vector mode of ADIFOR (Bischof et al., 1992).
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.autodiff.seeds import SeedFollower
from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import Const, Function, Op, Value, Var
from s2sad.ir.types import INT, Type, array
from s2sad.primitives import arrays, effects, extents, reductions, writes
from s2sad.primitives.elementwise import Elementwise

_UNCHANGED = (arrays.copy, arrays.contiguous, effects.stop_gradient, arrays.take, reductions.total)


def _direction(value: Value, number: Value) -> Value:
    return arrays.view(value, [*[arrays.WHOLE] * (value.type.rank - 1), number])


def _spread(value: Value) -> Value:
    """`value`, so that it broadcasts against the directions."""
    return arrays.expand(value, [value.type.rank])


def _merged(value: Value, axis: int) -> Value:
    """A copy in which `axis` and the next are one."""
    lengths = b.dims(value)
    joint = extents.product(lengths[axis : axis + 2])
    return arrays.reshape(arrays.copy(value), *lengths[:axis], joint, *lengths[axis + 2 :])


class _VectorMode(SeedFollower):
    def __init__(self, entry: Function, seeds: Sequence[Var]) -> None:
        super().__init__(entry, seeds)
        self.count = Var(INT, "directions")
        self.count.bounds = 1, extents.LONGEST

    def new_type(self, of: Type) -> Type:
        return array(of.dtype, of.rank + 1, "C" if of.rank and of.layout == "C" else "A")

    def lift(self, value: Value, like: Type) -> Value:
        return arrays.copy(arrays.broadcast(_spread(value), *b.dims(value), self.count))

    def cell(self, var: Var) -> Value | None:
        if not var.type.is_scalar:
            return None
        return b.named(arrays.allocate(self.count, dtype=var.type.dtype, zeroed=False), var.name)

    def received(self, old: Var, new: Value) -> Value:
        return arrays.sized(new, *b.dims(new)[:-1], self.count) if self.is_marked(old) else new

    def _beside(self, value: Value) -> Value:
        return self.get(value) if self.is_marked(value) else _spread(self.get(value))

    def follow(self, op: Op) -> Sequence[Value]:
        if op.prim.writes:
            target, source = self.get(op.args[0]), self._beside(op.args[1])
            index = self.get_all(op.args[2:])
            if op.prim is writes.store:
                return b.emit(writes.assign, [arrays.view(target, index), source], op.attrs)
            return b.emit(op.prim, [target, source, *index], op.attrs)
        result = self._linear(op)
        if result is None:
            return self._one_by_one(op)
        is_loose = self.type_of(op.result).layout == "C" != result.type.layout
        shares = op.prim.is_view(op) or op.prim.may_alias(op)
        return [arrays.copy(result) if is_loose and not shares else result]

    def _linear(self, op: Op) -> Value | None:
        args, attrs = self.get_all(op.args), op.attrs
        if isinstance(op.prim, Elementwise):
            # These are arrays, which do not give way to a narrower type as Python's numbers do.
            rows = zip(op.args, op.prim.dtypes(op), strict=False)
            args = [
                b.convert(self._beside(v), Type(dtype)) if v.type.weak else self._beside(v)
                for v, dtype in rows
            ]
            return b.emit(op.prim, args, attrs)[0]
        if op.prim.takes_lengths and op.prim is not arrays.reshape:
            return b.emit(op.prim, [*args, self.count], attrs)[0]
        if op.prim in _UNCHANGED:
            return b.emit(op.prim, args, attrs)[0]
        match op.prim:
            case arrays.view:
                return arrays.view(args[0], list(arrays.subscripts(Op(op.prim, args, attrs))))
            case arrays.load:
                return arrays.copy(arrays.view(args[0], args[1:]))
            case arrays.transpose:
                return arrays.transpose(args[0], axes=(*attrs["axes"], len(attrs["axes"])))
            case arrays.reshape:
                return arrays.reshape(*args, self.count, kept=attrs.get("kept", 0) + 1)
            case arrays.pack:
                flat = arrays.allocate(len(args), self.count, dtype=attrs["dtype"], zeroed=False)
                for position, entry in enumerate(args):
                    writes.assign(arrays.view(flat, [Const(position)]), entry, add=False)
                return arrays.reshape(flat, *attrs["shape"], self.count)
            case reductions.matmul:
                return self._product(op, *args)
        return None

    def _product(self, op: Op, left: Value, right: Value) -> Value:
        def times(first: Value, second: Value) -> Value:
            return reductions.matmul(first, second, **op.attrs)

        if self.is_marked(op.args[1]):
            if op.args[1].type.rank == 1:
                return times(left, right)
            product = times(left, _merged(right, right.type.rank - 2))
            return arrays.reshape(arrays.copy(product), *b.dims(product)[:-1], *b.dims(right)[-2:])
        if op.args[0].type.rank == 1:
            return times(right if right.type.rank == 1 else arrays.swap_last_axes(right), left)
        rows = left.type.rank - 3
        product = arrays.copy(times(_merged(arrays.swap_last_axes(left), rows), right))
        shaped = arrays.reshape(
            product, *b.dims(left)[: rows + 1], self.count, *b.dims(product)[rows + 1 :]
        )
        return shaped if right.type.rank == 1 else arrays.swap_last_axes(shaped)

    def _one_by_one(self, op: Op) -> list[Value]:
        """The first direction comes before the loop, to show the shapes."""

        def run(number: Value) -> list[Value]:
            def operand(old: Value) -> Value:
                if not self.is_marked(old):
                    return self.get(old)
                if old.type.is_array:
                    return arrays.copy(_direction(self.get(old), number))
                return b.convert(arrays.load(self.get(old), number), old.type)

            return self.unmarked_run(op, list(map(operand, op.args)))

        def keep(number: Value, results: list[Value]) -> list[Value]:
            for whole, result in zip(stacked, results, strict=True):
                writes.assign(_direction(whole, number), result, add=False)
            return []

        first = run(Const(0))
        stacked = [
            arrays.allocate(*b.dims(v), self.count, dtype=v.type.dtype, zeroed=False) for v in first
        ]
        keep(Const(0), first)
        b.for_range(1, self.count, [], lambda number, _: keep(number, run(number)), "direction")
        return stacked


def in_vector_mode(entry: Function, seeds: Sequence[Var], outputs: int) -> Function:
    """The last `outputs` results of `entry` are derivatives."""
    follower = _VectorMode(entry, seeds)
    new = follower.transform(entry, outputs)
    new.params.append(follower.count)
    close_over(new)
    return new
