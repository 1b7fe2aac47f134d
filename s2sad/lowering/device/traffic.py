"""Fusion for a GPU, where arithmetic costs far less than memory does.

t = tanh(x); top = max(t); y = t * x / top    ->    the second kernel has x, so it needs no t
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.ir.shapes import Shape
from s2sad.lowering.device.rounding import decides
from s2sad.lowering.fusion import Access, Fusion, Nest, is_producer, streamed
from s2sad.primitives import arrays, device
from s2sad.primitives.elementwise import Elementwise

_MOST_REPEATED = 24  # operations, to save one array
_MOST_OFFSETS = 9  # of a stencil that computes its source again for each


class FrugalFusion(Fusion):
    def __init__(self, entry: Function) -> None:
        super().__init__(entry)
        self.recomputed: dict[Nest, set[Value]] = defaultdict(set)
        # Two kernels may round one formula differently, so what a decision rests on is fetched.
        self._deciding = set(filter(decides, entry.all_ops()))
        compared = (arg for op in self._deciding for arg in op.args)
        self._grounds = {value.op for value in reached(compared, _made_from)}

    def _fits(self, op: Op, user: Op) -> bool:
        if user.prim is device.stencil_sum:
            sources = (v.op for v in reached(list[Value]([op.result]), self._only_for) if v.op)
            is_light = all(each.prim.is_cheap(each) for each in sources)
            return (
                is_light and len(user.attrs["shifts"]) <= _MOST_OFFSETS and super()._fits(op, user)
            )
        return super()._fits(op, user)

    def _only_for(self, value: Value) -> list[Value]:
        """The operands of `value` that would be computed where it is."""
        made = (arg for arg in _made_from(value) if arg.op and is_producer(arg.op))
        return [arg for arg in made if len(self._users[arg]) == 1]

    def _reads(self, op: Op, domain: Shape, in_step: bool) -> Iterator[Access]:
        return super()._reads(op, domain, in_step and op.prim is not device.stencil_sum)

    def _is_indexed(self, op: Op) -> bool:
        return op.prim is device.stencil_sum or super()._is_indexed(op)

    def schedule(self, block: Block) -> list[Op | Nest]:
        steps, earlier = super().schedule(block), set[Value]()
        for nest in (step for step in steps if isinstance(step, Nest)):
            self._choose_recomputed(nest, earlier)
            earlier.update(var for statement in nest.statements for var in statement.op.results)
        return steps

    def _choose_recomputed(self, nest: Nest, earlier: set[Value]) -> None:
        """What follows from arrays that `nest` reads anyway. Unfetched, it is not stored."""
        members = {statement.op for statement in nest.statements}
        reads = [read for statement in nest.statements for read in statement.reads]
        at_hand = {read.array for read in reads}
        deciders = (reached(members, self._inlined_in) & self._deciding) | (members & self._grounds)
        needed = {arg for op in reached(deciders, self._inlined_in) for arg in op.args}
        needed |= {read.array for read in reads if not read.in_step}

        def missing(value: Value) -> list[Value]:
            return [v for v in _made_from(value) if v.type.is_array and v not in at_hand]

        for value in (at_hand & earlier) - needed:
            repeated = reached([value], missing)
            if len(repeated) <= _MOST_REPEATED and all(map(self._can_repeat, repeated)):
                self.recomputed[nest].update(repeated)
                self.consumers[value] -= members

    def _inlined_in(self, op: Op) -> list[Op]:
        return [value.op for value in streamed(op) if value in self.inlined and value.op]

    def _can_repeat(self, value: Value) -> bool:
        op = value.op
        if op is None or not (isinstance(op.prim, Elementwise) or op.prim is arrays.stretched):
            return False
        return not any(self.memory.is_written(v) for v in (value, *op.args) if v.type.is_array)


def _made_from(value: Value) -> list[Value]:
    return value.op.args if value.op and not value.op.blocks else []
