"""How operations are spelled wherever the backends agree."""

from __future__ import annotations

from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.module import Module
from s2sad.emit.syntax import Node
from s2sad.ir.builder import is_relabelling
from s2sad.ir.nodes import Const, Function, Op, constant
from s2sad.primitives import arrays

OPERATORS = {
    "add": "_0 + _1",
    "subtract": "_0 - _1",
    "multiply": "_0 * _1",
    "divide": "_0 / _1",
    "floor_divide": "_0 // _1",
    "remainder": "_0 % _1",
    "power": "_0 ** _1",
    "negative": "-_0",
    "less": "_0 < _1",
    "less_equal": "_0 <= _1",
    "equal": "_0 == _1",
    "not_equal": "_0 != _1",
    "greater": "_0 > _1",
    "greater_equal": "_0 >= _1",
    "bitwise_and": "_0 & _1",
    "bitwise_or": "_0 | _1",
    "bitwise_xor": "_0 ^ _1",
    "left_shift": "_0 << _1",
    "right_shift": "_0 >> _1",
    "absolute": "abs(_0)",
}
LOGIC = {"logical_and": "_0 & _1", "logical_or": "_0 | _1", "logical_xor": "_0 ^ _1"}


class Dialect:
    reuses_names = True

    def __init__(self, module: Module) -> None:
        self.module = module

    def pair_checks(self, function: Function) -> tuple[set[Op], set[Op]]:
        """The checks to leave out, and the operations that raise in their place."""
        return set(), set()

    def is_free(self, op: Op) -> bool:
        return False

    def is_transparent(self, op: Op) -> bool:
        """Whether `op` is spelled as its operand."""
        return is_relabelling(op)

    def constant(self, value: Const) -> Node:
        return self.module.refer(value.value)

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        if op.name == "view":
            return gast.Subscript(operands[0], _subscript(op, operands), gast.Load())
        if op.name == "transpose":
            axes = op.attrs["axes"]
            is_reversal = list(axes) == sorted(axes, reverse=True)
            return syntax.expression("_0.T" if is_reversal else f"_0.transpose{axes}", *operands)
        if op.name == "draw":
            return syntax.call(
                syntax.expression(f"_0.{op.attrs['method']}", *operands), operands[1:]
            )
        if op.name == "slice_length":  # in lowered code, only that of a buffer of `n - k` entries
            return syntax.expression("max(_0 - _1, 0)", *operands[:2])
        if op.name == "dim":
            return syntax.expression(f"_0.shape[{op.attrs['axis']}]", *operands)
        return syntax.expression(
            {"list_length": "len(_0)", "list_get": "_0[_1]", "list_pop": "_0.pop()"}[op.name],
            *operands,
        )

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        if op.name == "list_push":
            return syntax.statements(
                "_0.append(_1)", operands[0], syntax.one_or_tuple(operands[1:])
            )
        if op.name == "list_set":
            return syntax.statements(
                "_0[_1] = _2", *operands[:2], syntax.one_or_tuple(operands[2:])
            )
        if op.name == "call":
            value = syntax.call(self.module.functions[op.callee], operands)
        else:
            value = self.expression(op, operands)
        if all(target.id == "_" for target in targets):
            return [gast.Expr(value)]
        is_update = isinstance(value, gast.BinOp) and getattr(value.left, "id", "") == targets[0].id
        if is_update and op.result.type.is_scalar and op.name in OPERATORS:
            return [gast.AugAssign(targets[0], value.op, value.right)]
        return [syntax.assign(syntax.one_or_tuple(targets), value)]

    def range(self, loop: Op, start: Node, stop: Node) -> Node:
        step = loop.attrs["step"]
        limits = [start, stop, syntax.literal(step)] if step != 1 else [start, stop]
        return syntax.call(
            "range", limits[1:] if step == 1 and constant(loop.args[0]) == 0 else limits
        )


def update(target: Node, source: Node, add: bool) -> list[Node]:
    if add and isinstance(source, gast.UnaryOp) and isinstance(source.op, gast.USub):
        return syntax.statements("_0 -= _1", target, source.operand)
    return syntax.statements("_0 += _1" if add else "_0 = _1", target, source)


def _subscript(op: Op, operands: Sequence[Node]) -> Node:
    nodes = iter(operands[1:])
    items = []
    for subscript in arrays.subscripts(op):
        if isinstance(subscript, tuple):
            bounds = [(value, next(nodes)) for value in subscript]
            items.append(
                gast.Slice(*(None if value.type.is_object else node for value, node in bounds))
            )
        else:
            items.append(syntax.literal(None) if subscript is None else next(nodes))

    def is_whole(item: Node) -> bool:
        return isinstance(item, gast.Slice) and not (item.lower or item.upper or item.step)

    while len(items) > 1 and is_whole(items[-1]) and "n" not in op.attrs["pattern"]:
        items.pop()
    return syntax.one_or_tuple(items if op.result.type.rank else [*items, syntax.literal(...)])
