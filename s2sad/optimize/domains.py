"""For compiled code: gives all the steps of an array expression one shape, so that they fuse.

In `w * np.tanh(x)`, either array may turn out to have length 1, so the tanh and the product
have different lengths as far as anyone can prove. Stretching `x` first makes them the same.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.nodes import Block, Function, Op, Value, users_in
from s2sad.ir.shapes import Shape, broadcast_shapes
from s2sad.optimize.simplify import Simplifier
from s2sad.primitives import arrays, writes
from s2sad.primitives.elementwise import Elementwise


def _is_step(op: Op) -> bool:
    return isinstance(op.prim, Elementwise) and op.result.type.rank > 0


def _widened(own: Shape, whole: Shape) -> Shape:
    pairs = zip(own, whole[len(whole) - len(own) :], strict=True)
    return tuple(mine if isinstance(mine, int) else theirs for mine, theirs in pairs)


class _Unifier(Simplifier):
    def __init__(self, entry: Function) -> None:
        super().__init__(entry)
        # For each step, the value whose shape it takes. It waits for that one's checks.
        self.models: dict[Op, Value] = {}
        self.waiting: dict[Value, Op] = {}
        self.shapes: dict[Value, Shape] = {}
        blocks = entry.all_blocks()
        users = users_in(blocks)
        for block in blocks:
            self._choose(block, users, self.memory)

    def _choose(self, block: Block, users: dict[Value, list[Op | Block]], memory: Memory) -> None:
        ahead: dict[Op | Block, Value] = {}  # the users that can be waited for, with their models
        for op in reversed(block.ops):
            if op.is_region or op.prim.writes:
                ahead = {op: op.args[0]} if op.prim is writes.assign else {}
            elif _is_step(op):
                own = op.result.shape
                models = [ahead.get(user) for user in users[op.result]]
                wanted = {model and _widened(own, model.shape) for model in models}
                is_free = not memory.is_written(op.result) and op.result.type.layout == "C"
                if is_free and len(wanted) == 1 and wanted.isdisjoint((None, own)) and models[0]:
                    self.models[op] = models[0]
                ahead[op] = self.models.get(op, op.result)

    def rewrite(self, op: Op) -> Sequence[Value]:
        if not _is_step(op):
            self._release(op, self.get(op.args[0]).shape if op.prim is writes.assign else ())
            return super().rewrite(op)
        shape = broadcast_shapes([self._shape(arg) for arg in op.args])
        if op in self.models:
            self.waiting[op.result], self.shapes[op.result] = op, shape
            return op.results
        return self._step(op, shape)

    def _shape(self, value: Value) -> Shape:
        """The shape that `value` has in the new program."""
        return self.shapes[value] if value in self.waiting else self.get(value).shape

    def _release(self, user: Op, whole: Shape) -> None:
        for arg in user.args:
            if arg in self.waiting:
                shape = _widened(self._shape(arg), whole)
                step = self.waiting.pop(arg)
                with b.located(step.loc):
                    self.bind(step.results, self._step(step, shape))

    def _step(self, op: Op, shape: Shape) -> Sequence[Value]:
        self._release(op, shape)
        operands = []
        for old in op.args:
            new = self.get(old)
            wanted = _widened(new.shape, shape)
            if wanted != new.shape and new.type.layout in "CR":
                with b.immutable(not self.memory.is_written(old)):
                    new = arrays.stretched(new, *map(b.measure, wanted))
            operands.append(new)
        with b.immutable(self.is_immutable(op)):
            return b.emit(op.prim, operands, op.attrs)


def unify_domains(entry: Function) -> Function:
    return _Unifier(entry).run(entry)
