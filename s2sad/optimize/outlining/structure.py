"""Tells by value numbering whether two pieces of code are the same but for their constants."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from s2sad.ir.families import Family
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Axis, Block, Const, Op, Value, Var
from s2sad.optimize.outlining.instances import span_of
from s2sad.primitives import arrays
from s2sad.primitives.functions import divide

Slot = tuple[int, int]  # the number of an operation, and the position of an operand


def _may_vary(op: Op, position: int) -> bool:
    """Whether a parameter can take the place of a constant operand, and cost the rules nothing."""
    if op.args[position].type.kind not in "if" or op.prim.takes_lengths:
        return False
    return op.prim is not arrays.view and not (op.family is Family.POWER and position)


def _only_computes(op: Op) -> bool:
    return op.is_pure and not (op.prim.effect or op.prim.writes)


def _inputs(op: Op) -> list[Value]:
    return [*op.args, *(value for block in op.blocks for value in block.results)]


def _only_raises(op: Op) -> bool:
    if not op.is_if or op.results:
        return op.family is Family.CHECK
    return all(step.prim.can_fail or _only_computes(step) for x in op.blocks for step in x.ops)


def _is_of_shapes(value: Value) -> bool:
    op = value.op
    is_step = op and op.is_pure and value.type.is_scalar and all(map(_is_of_shapes, op.args))
    return isinstance(value, Const) or bool(op and (op.family is Family.LENGTH or is_step))


class Structure:
    """Pieces that share `numbers` and get the same `key` compute the same, given their `constants`.

    The key leaves out the checks of shapes, and those that belong to an operation beside them,
    since the first call of a function often makes those for all.
    """

    def __init__(
        self,
        params: Sequence[Var],
        body: Block,
        numbers: dict[Hashable, int],
        axis_measured: Callable[[Value], Axis | None] = lambda _: None,
    ) -> None:
        self._numbers, self._axis_measured = numbers, axis_measured
        self._ids: dict[Value, int] = {v: self._number(k, v.type) for k, v in enumerate(params)}
        self._seen: Counter[Hashable] = Counter()
        self.constants: dict[Slot, Const] = {}
        self.slots: dict[tuple[Op, int], Slot] = {}
        self.checks: set[int] = set()
        self.checked: Counter[Hashable] = Counter()  # those beside an operation, by their places
        self.of_shapes: dict[int, Op] = {}  # the others
        self._effects: list[Op] = []
        self.key = self._block(Block([], body.ops, body.results), self._number(*self._ids.values()))
        roots = (*body.results, *(value for op in self._effects for value in _inputs(op)))
        self.needed = reached(roots, lambda v: _inputs(v.op) if v.op and v not in params else ())

    def _number(self, *node: Hashable) -> int:
        return self._numbers.setdefault(node, len(self._numbers))

    def _operand(self, value: Value) -> Hashable:
        if axis := self._axis_measured(value):
            return self._ids[axis.array], axis.axis
        return self._ids[value] if isinstance(value, Var) else value.key

    def _block(self, block: Block, scope: int) -> int:
        """A pure operation may stand anywhere in its block. Any other follows the `last` such."""
        self._ids.update({var: self._number(scope, k) for k, var in enumerate(block.params)})
        steps, last = {op.loc: op.prim for op in block.ops if op.family is not Family.CHECK}, scope
        for op in block.ops:
            is_beside = op.family is Family.CHECK and op.loc in steps
            is_implied = is_beside and (op.attrs["native"] or steps[op.loc] is divide)
            if is_implied:
                self.checks.add(self._op(op, scope))
                self.checked[span_of(op.loc)] += 1
            elif _only_raises(op) and all(map(_is_of_shapes, op.args)):
                self.checks.add(number := self._op(op, scope))
                self.of_shapes[number] = op
            elif _only_computes(op):
                self._op(op, scope)
            else:
                self._effects.append(op)
                last = self._op(op, self._number(last, None))
        return self._number(last, *map(self._operand, block.results))

    def _op(self, op: Op, after: int) -> int:
        constants = {k: v for k, v in enumerate(op.args) if isinstance(v, Const)}
        constants = {k: v for k, v in constants.items() if _may_vary(op, k)}
        operands = (v.type if k in constants else self._operand(v) for k, v in enumerate(op.args))
        place = span_of(op.loc) if constants else None  # tells `p[0]` from `p[1]` in any order
        head = self._number(op.prim, tuple(op.attrs.items()), after, place, *operands)
        self._seen[head] += 1
        own = self._number(head, self._seen[head])
        for position, constant in constants.items():
            self.slots[op, position], self.constants[own, position] = (own, position), constant
        # The body comes first, since the test of a `while` sees its parameters.
        inner = [self._block(b, self._number(own, k, None)) for k, b in enumerate(op.blocks[::-1])]
        # A copy of a loop keeps what has been proved of its variables.
        proved = [
            (var.type, var.bounds, *(m == n for m, n in zip(var.shape, init.shape, strict=True)))
            for var, init in zip(op.results, op.inits if op.is_loop else (), strict=False)
        ]
        whole = self._number(own, tuple(inner), tuple(proved))
        self._ids.update(
            {var: self._number(whole, k, var.type) for k, var in enumerate(op.results)}
        )
        return whole
