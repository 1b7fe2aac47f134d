"""How operations are spelled wherever the backends agree."""

from __future__ import annotations

from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.module import Module
from s2sad.emit.syntax import Node
from s2sad.ir.nodes import Const, Op, constant
from s2sad.ir.primitive import Primitive
from s2sad.primitives import arrays, draws, extents, lists
from s2sad.primitives import functions as f

LOGIC: dict[Primitive, str] = {
    f.logical_and: "_0 & _1",
    f.logical_or: "_0 | _1",
    f.logical_xor: "_0 ^ _1",
}
_ON_LISTS: dict[Primitive, str] = {
    lists.length: "len(_0)",
    lists.get: "_0[_1]",
    lists.pop: "_0.pop()",
    lists.borrow: "_0.copy()",
}


def operator_of(prim: Primitive) -> str | None:
    return getattr(prim, "operator", None)


class Dialect:
    def __init__(self, module: Module) -> None:
        self.module = module
        # The checks to leave out, and the operations that raise in their place.
        self.omitted: set[Op] = set()
        self.raises: set[Op] = set()

    def is_transparent(self, op: Op) -> bool:
        """Whether `op` is spelled as its operand."""
        return op.prim.is_relabelling(op)

    def constant(self, value: Const) -> Node:
        return self.module.refer(value.value)

    def initial(self, loop: Op, values: list[Node]) -> list[Node]:
        """What the variables that `loop` carries start as."""
        return values

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        match op.prim:
            case arrays.view:
                return gast.Subscript(operands[0], _subscript(op, operands), gast.Load())
            case arrays.transpose:
                axes = op.attrs["axes"]
                is_reversal = list(axes) == sorted(axes, reverse=True)
                spelling = "_0.T" if is_reversal else f"_0.transpose{axes}"
            case draws.draw:
                return syntax.call(syntax.attribute(operands[0], op.attrs["method"]), operands[1:])
            case extents.slice_length:  # in lowered code, only that of a buffer of `n - k` entries
                spelling = "max(_0 - _1, 0)"
            case extents.bounded:
                spelling = "_0"
            case extents.dim:
                spelling = f"_0.shape[{op.attrs['axis']}]"
            case _ if op.is_call:
                return syntax.call(self.module.functions[op.callee], operands)
            case _:
                spelling = _ON_LISTS[op.prim]
        return syntax.expression(spelling, *operands)

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        if op.prim in (lists.push, lists.put):
            place = operands[: len(operands) - len(op.prim.record(op))]
            spelling = "_0.append(_1)" if op.prim is lists.push else "_0[_1] = _2"
            return syntax.statements(spelling, *place, syntax.one_or_tuple(operands[len(place) :]))
        value = self.expression(op, operands)
        if all(target.id == "_" for target in targets):
            return [gast.Expr(value)]
        is_update = isinstance(value, gast.BinOp) and getattr(value.left, "id", "") == targets[0].id
        if is_update and op.result.type.is_scalar and operator_of(op.prim):
            return [gast.AugAssign(targets[0], value.op, value.right)]
        return [syntax.assign(syntax.one_or_tuple(targets), value)]

    def range(self, loop: Op, start: Node, stop: Node) -> Node:
        step = loop.attrs["step"]
        limits = [start, stop, syntax.literal(step)] if step != 1 else [start, stop]
        return syntax.call(
            "range", limits[1:] if step == 1 and constant(loop.args[0]) == 0 else limits
        )


def product_arguments(op: Op, operands: Sequence[Node]) -> list[Node]:
    """Those of the runtime's `matrix_product`: three matrices, the sizes, and two flags."""
    groups = [syntax.tuple_of(operands[k : k + 4]) for k in range(0, 16, 4)]
    return [*groups, *(syntax.literal(bool(op.attrs[key])) for key in ("add", "careful"))]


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
