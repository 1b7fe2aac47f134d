"""Where cotangents accumulate during the reverse sweep.

    y = 2 * x       ->    d_x = 2 * d_y          a value
    z = a[1:][i]    ->    d_a[1:][i] += d_z      a shadow

A number's cotangent is a value. So is an array's, until the array is indexed, written, or used
inside a nested block: then it gets a shadow, and a view's shadow is the same view of that, as in
Enzyme (Moses and Churavy, NeurIPS 2020). `accumulation` says which cotangents have a wider type.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from s2sad.autodiff.companions import derivative_name
from s2sad.autodiff.forward_shadows import ForwardShadows
from s2sad.autodiff.undo import replaced_by
from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.aliases import AliasClass, root
from s2sad.ir.nodes import Op, Value
from s2sad.ir.shapes import Shape
from s2sad.ir.types import Type
from s2sad.primitives import arrays, reductions, writes
from s2sad.primitives.elementwise import Elementwise


@dataclass
class Frame:
    """The reversal of one block, in progress."""

    scope: b.Scope
    pending: dict[Value, Value] = field(default_factory=dict)
    copies: dict[Value, tuple[Op, Value]] = field(default_factory=dict)  # earlier reads may share


class Cotangents:
    """Implements `Adjoint`, for the operation `current`."""

    def __init__(
        self, early: ForwardShadows, at_risk: set[Op], restored: set[AliasClass], for_reading: bool
    ) -> None:
        self.early, self.activity, self.memory = early, early.activity, early.memory
        self.accumulation, self.at_risk, self.restored = early.accumulation, at_risk, restored
        self.for_reading = for_reading  # name more, copy less, and broadcast as late as possible
        self.frames: list[Frame] = []
        self.home: dict[Value, Frame] = {}
        self.shadows: dict[Value, Value] = {}
        self.current: Op
        # While a forward rule is being transposed: its tangents, which alone take cotangents.
        self.linear: set[Value] | None = None
        # Cotangents left at a larger shape, as they may be while only element-wise rules apply.
        self._unsummed: dict[Value, Shape] = {}
        self._narrowed: Value | None = None  # a result whose cotangent has yet to be broadcast
        self._snapshots: dict[tuple[Op, Value], Op] = {}

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def wants(self, value: Value) -> bool:
        return self.activity.is_active(value) if self.linear is None else value in self.linear

    def needs_care(self, op: Op) -> bool:
        return self.current in self.at_risk or (op is not self.current and op.prim.is_steep(op))

    def primal(self, value: Value) -> Value:
        op = self.current
        if not value.type.is_array or not self.memory.written_after(value, op):
            return value
        if self.memory.of(value) in self.restored:
            return value
        later, copy = self.frame.copies.get(value, (op, None))
        if not copy or op.prim.writes or self.memory.written_between(value, op, later):
            copy = self._snapshot(value, lambda: arrays.copy(value))
            self.frame.copies |= {value: (op, copy)} if self.for_reading else {}
        return copy

    def undo(self, write: Op) -> None:
        """Put back what `write` has replaced, if its array is one that is restored."""
        target = write.args[0]
        if self.memory.of(target) in self.restored:
            old = self._snapshot(target, lambda: replaced_by(write))
            b.emit(write.prim, [target, old, *write.args[2:]], {"add": False})

    def _snapshot(self, value: Value, take: Callable[[], Value]) -> Value:
        op = self.current
        if (op, value) not in self._snapshots:
            with b.detached(op.loc) as block:
                b.named(take(), value.name and f"old_{value.name}")
            self._snapshots[op, value] = block.ops[0]
        return self._snapshots[op, value].result

    def snapshots(self, op: Op) -> tuple[list[Op], list[Op]]:
        """The copies that must be taken before `op`, and after it."""

        def of(values: Sequence[Value]) -> list[Op]:
            return [self._snapshots.pop((op, v)) for v in values if (op, v) in self._snapshots]

        return of(op.args), of(op.results)

    def shadow(self, array: Value) -> Value:
        if (op := array.op) and op.prim.is_view(op):
            view = b.emit(op.prim, [self.shadow(op.args[0]), *op.args[1:]], op.attrs)[0]
            return b.named(view, derivative_name(array) if self.for_reading else None)
        if array in self.shadows:
            return self.shadows[array]
        if array in self.early.companions:
            return self.early.companions[array]
        with b.at(self.home[array].scope):
            self.shadows[array] = self.early.new_shadow(array)
        return self.shadows[array]

    def has_shadow(self, array: Value) -> bool:
        return (
            self.memory.is_shared(array)
            or array in self.shadows
            or self.home[array] is not self.frame
            or self.home[root(array)] is not self.frame
        )

    def transpose(self, op: Op, cotangent: Value) -> None:
        spread = cotangent.made_by(arrays.broadcast) if self.for_reading else None
        if spread and isinstance(op.prim, Elementwise) and op.result.type.is_array:
            cotangent, self._narrowed = b.convert(spread.args[0], cotangent.type), op.result
        op.prim.transpose(op, cotangent, self)

    def add(self, value: Value, cotangent: Value, like: Value | None = None) -> None:
        if not self.wants(value):
            return
        shape = value.shape if like is None else self._unsummed.get(like, like.shape)
        if like is not None and like is self._narrowed and cotangent.shape != shape:
            cotangent = arrays.broadcast(cotangent, *map(b.measure, shape))
        cotangent, shape = _sum_known_axes(cotangent, shape, value)
        if not value.type.is_array:
            cotangent = arrays.load(cotangent) if cotangent.type.is_array else cotangent
        earlier = self.frame.pending.get(value)
        shadow = self.shadow(value) if value.type.is_array and self.has_shadow(value) else None
        if not value.type.is_array:
            cotangent = b.convert(cotangent, self.type_so_far(value))
        elif shadow is None or cotangent.type.dtype != shadow.type.dtype:
            cotangent = b.convert(cotangent, value.type)
        if value.type.is_array and not cotangent.type.is_array:
            cotangent = arrays.broadcast(cotangent, *b.dims(value))
        if shadow is not None:
            _add_into(shadow, cotangent, shape, value)
            return
        before = self._unsummed.pop(value, value.shape)
        if value.op and isinstance(value.op.prim, Elementwise) and (not earlier or before == shape):
            self._unsummed[value] = shape
        else:
            cotangent = _summed(cotangent, shape, value)
            earlier = earlier and _summed(earlier, before, value)
        total = self._sum(earlier, cotangent, value) if earlier else cotangent
        is_reduced = value.type.is_array and not total.type.is_array  # a sum of arrays with no axes
        self.frame.pending[value] = arrays.broadcast(total) if is_reduced else total

    def _sum(self, earlier: Value, term: Value, value: Value) -> Value:
        if not self.for_reading:
            return earlier + term
        first, second = (v.made_by(arrays.broadcast) for v in (earlier, term))
        if value.type.rank and not (first and second):
            earlier, term = first.args[0] if first else earlier, second.args[0] if second else term
        return b.named(earlier + term, derivative_name(value))

    def type_so_far(self, number: Value) -> Type:
        """That of a number's cotangent, which stays wide once a loop has added to it."""
        earlier = self.frame.pending.get(number)
        is_wide = earlier is not None and earlier.type.dtype != number.type.dtype
        return sums.widened(number.type) if is_wide else self.accumulation.type_of(number)

    def take_accumulated(self, value: Value) -> Value | None:
        """The whole cotangent of `value`, once all its uses have been reversed."""
        pending = self.frame.pending.pop(value, None)
        shadow = None
        if value.type.is_array and root(value) is value:
            shadow = self.shadows.get(value) or self.early.companions.get(value)
        if shadow is None:
            return pending and b.named(pending, derivative_name(value))
        if pending is not None:
            _add_into(shadow, pending, self._unsummed.pop(value, value.shape), value)
        return shadow

    def take(self, value: Value) -> Value | None:
        """The same, in the dtype that rules expect."""
        wanted = value.type if value.type.is_array else self.accumulation.type_of(value)
        whole = self.take_accumulated(value)
        return whole and b.named(b.convert(whole, wanted), derivative_name(value))

    def take_or_zero(self, value: Value, of: Type | None = None) -> Value:
        whole = self.take_accumulated(value)
        if whole is None and self.for_reading and value.type.is_array:
            whole = self.early.new_shadow(value)  # np.zeros reads better than a broadcast
        return b.convert(whole or arrays.zeros_like(value), of or value.type)

    def take_shadow(self, array: Value) -> Value:
        """The whole cotangent of an array that is `passed_through`, in memory of its own."""
        self.shadow(array)
        self.take_accumulated(array)
        return self.shadows.pop(array)

    def can_adopt(self, array: Value) -> bool:
        is_passed = array in self.accumulation.passed_through
        return is_passed and array not in self.shadows and self.home[array] is self.frame

    def pass_back(self, value: Value, cotangent: Value, taken_from: Value) -> None:
        """`add`, of what may be a shadow that is no longer needed."""
        if taken_from in self.accumulation.passed_through and self.can_adopt(value):
            self.shadows[value] = arrays.sized(cotangent, *b.dims(value))
        else:
            self.add(value, cotangent)


def _add_into(shadow: Value, cotangent: Value, shape: Shape, value: Value) -> None:
    if shape != value.shape:
        cotangent = _summed(b.convert(cotangent, shadow.type), shape, value)
    attrs = {} if cotangent.type.dtype == shadow.type.dtype else {"wide": True}
    writes.assign(shadow, cotangent, add=True, **attrs)


def _sum_known_axes(cotangent: Value, shape: Shape, value: Value) -> tuple[Value, Shape]:
    """Sum over the axes along which `value` is certain to have been broadcast."""
    extra = len(shape) - value.type.rank
    ones = [k for k, n in enumerate(value.shape) if n == 1 and shape[extra + k] != 1]
    axes = (*range(extra), *(extra + k for k in ones))
    if axes:
        cotangent = arrays.expand(reductions.wide_total(cotangent, axes), ones)
    return cotangent, tuple(1 if k in ones else n for k, n in enumerate(shape[extra:]))


def _summed(cotangent: Value, shape: Shape, value: Value) -> Value:
    return cotangent if shape == value.shape else reductions.sum_to(cotangent, *b.dims(value))
