"""Carries what is known of shapes across the calls of helpers, in both directions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.nodes import Axis, Block, Extent, Function, Op, Sliced, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives import arrays

Relation = tuple[Axis, Extent]  # an axis of one parameter, and its length in terms of the others


def shape_relations(args: Sequence[Value], params: Sequence[Var]) -> list[Relation]:
    """All that the shapes of `args` say about `params`; constants and early parameters first."""
    rows = list(zip(args, params, strict=True))
    axes = [(Axis(param, k), n) for arg, param in rows for k, n in enumerate(arg.shape)]
    known: list[tuple[Extent, Extent]] = [(n, n) for _, n in axes if isinstance(n, int)]
    known += [(param, arg) for arg, param in rows if isinstance(arg, Var) and arg.type.is_scalar]
    found: list[Relation] = []
    for position, (axis, n) in enumerate(axes):
        for other, m in (*known, *axes[:position]):
            if n == m:
                found.append((axis, other))
            elif isinstance(n, Sliced) and shapes.is_trim(n) and n.whole == m:
                found.append((axis, replace(n, whole=other)))
    return found


def _translated(extent: Extent, values: dict[Var, Value]) -> Extent | None:
    """`extent` with other values for its variables, if all of those are given."""
    if isinstance(extent, Var):
        return shapes.extent_of(values[extent]) if extent in values else None
    if not all(var in values and var.type.is_array for var in shapes.variables_in([extent])):
        return None
    return shapes.substitute(extent, lambda axis: values[axis.array].shape[axis.axis])


class _Restater(Rewriter):
    def __init__(self, relations: dict[Var, list[Relation]]) -> None:
        super().__init__()
        self.relations = relations

    def function(self, old: Function) -> Function:
        """A helper is filled at once, since the shapes of its results are needed."""
        if old.is_helper and old not in self.functions:
            new = self.functions[old] = self.declare(old)
            params: dict[Var, Value] = dict(zip(old.params, new.params, strict=True))
            for param, var in zip(old.params, new.params, strict=True):
                for axis, extent in reversed(self.relations.get(param, [])):
                    _set_length(var, axis.axis, _translated(extent, params))
            with b.function_body(new):
                self.fill(old, new)
        return super().function(old)

    def rewrite(self, op: Op) -> Sequence[Value]:
        results = super().rewrite(op)
        if op.is_call and op.callee.is_helper:
            callee = self.functions[op.callee]
            args = dict(zip(callee.params, self.get_all(op.args), strict=True))
            for result, returned in zip(results, callee.body.results, strict=True):
                for axis, extent in enumerate(returned.shape):
                    _set_length(result, axis, _translated(extent, args))
        return results


def _set_length(array: Value, axis: int, extent: Extent | None) -> None:
    if extent is not None:
        array.shape = (*array.shape[:axis], extent, *array.shape[axis + 1 :])


def restate_shapes(entry: Function, relations: dict[Var, list[Relation]]) -> Function:
    """A copy in which variables have those shapes. Copying it again would lose them."""
    return _Restater(relations).run(entry)


def state_shapes(body: Block, like: Sequence[Value]) -> None:
    """Tells all later passes that the parameters of `body` have shapes related as `like` do."""
    known: dict[Extent, Extent] = dict(reversed(shape_relations(like, body.params)))
    restated: dict[Var, Value] = {}
    with b.detached(None) as prologue:
        for param in body.params:
            axes = param.shape = tuple(Axis(param, axis) for axis in range(param.type.rank))
            if not known.keys().isdisjoint(axes):
                lengths = [b.measure(known.get(axis, axis)) for axis in axes]
                restated[param] = b.named(arrays.sized(param, *lengths), param.name)
    body.substitute(restated)
    body.ops[:0] = prologue.ops
