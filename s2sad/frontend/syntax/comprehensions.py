"""Comprehensions and generator expressions. A generator's clauses run where it is consumed."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import gast

from s2sad.frontend.core import control, forms, frames, iteration, joins, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Body, Indexable, Lazy
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.iterators.lazy import Adapter
from s2sad.frontend.objects.dicts import Dict
from s2sad.frontend.objects.lists import new_list, to_list
from s2sad.frontend.source.bindings import Node, names_in
from s2sad.frontend.syntax.assignments import assign
from s2sad.frontend.syntax.evaluation import at, condition, evaluate, lowers


@dataclass(frozen=True, eq=False)
class GeneratorExpression(Adapter):
    """Its `source` is that of its first clause."""

    node: Node
    scope: v.Scope
    is_overlay: bool

    @property
    def drives_its_loop(self) -> bool:
        first, *others = self.node.generators
        return bool(others or first.ifs) or super().drives_its_loop

    def _bound(self, cx: Context, clause: Node, item: PyValue, outer: v.Scope) -> v.Scope:
        """A scope for one iteration of a clause, in which its target is `item`."""
        scope = outer.child(names_in(clause.target), is_captured=True)
        with frames.inside(cx, scope, self.is_overlay):
            assign(cx, clause.target, item)
        return scope

    def _yielded(self, cx: Context, node: Node, scope: v.Scope) -> PyValue:
        with frames.inside(cx, scope, self.is_overlay):
            value = evaluate(cx, node)
        held = () if self.is_overlay else forms.fixed_values(joins.erased(cx, value))
        if any(part is scope for part in held):
            # It would see this iteration's variables, where Python shows it the latest one's.
            reason = "a generator cannot yield a function or a generator here"
            refuse(reason, "make it a list first")
        return value

    def by_position(self, cx: Context) -> Indexable:
        inner, (clause,) = iteration.watched(cx, self.source), self.node.generators

        def element(k: PyValue) -> PyValue:
            scope = self._bound(cx, clause, inner.item(k), self.scope)
            return self._yielded(cx, self.node.elt, scope)

        return dataclasses.replace(inner, item=element)

    def with_fixed_length(self, cx: Context) -> PyValue:
        return to_list(cx, self).with_fixed_length(cx)

    def drive(self, cx: Context, body: Body, small_unrolls: bool) -> bool:
        """The loops are the consumer's, which may break."""

        def interleave(position: int, source: PyValue, outer: v.Scope) -> None:
            clause, *later = self.node.generators[position:]

            def accepted(scope: v.Scope) -> None:
                value = self._yielded(cx, later[0].iter if later else self.node.elt, scope)
                return interleave(position + 1, value, scope) if later else body(value)

            def visit(item: PyValue) -> None:
                scope = self._bound(cx, clause, item, outer)
                with frames.inside(cx, scope, self.is_overlay):
                    passes = not clause.ifs or condition(cx, gast.BoolOp(gast.And(), clause.ifs))
                control.branch(cx, passes, lambda: accepted(scope))

            with cx.within(("clause", position)):
                iteration.repeat(cx, source, visit, small_unrolls)

        self.spend(cx)
        interleave(0, self.source, self.scope)
        return True

    def for_each(self, cx: Context, visit: Callable[[Lazy], None]) -> bool:
        def emit() -> None:
            visit(lambda: evaluate(cx, self.node.elt))

        self.spend(cx)
        _run_clauses(cx, self.node, self.scope, self.source, self.is_overlay, emit)
        return True


def _run_clauses(
    cx: Context, node: Node, outer: v.Scope, first: PyValue, is_overlay: bool, emit: Lazy
) -> None:
    def clause(position: int) -> None:
        if position == len(node.generators):
            emit()
            return
        spec = node.generators[position]

        def filtered(test: int) -> None:
            if test == len(spec.ifs):
                clause(position + 1)
            else:
                control.branch(cx, condition(cx, spec.ifs[test]), lambda: filtered(test + 1))

        def body(item: PyValue) -> None:
            assign(cx, spec.target, item)
            filtered(0)

        with at(cx, spec.iter), cx.within(position):
            source = evaluate(cx, spec.iter) if position else first
            iteration.repeat(cx, source, body, small_unrolls=True)

    scope = outer.child(names_in(*(spec.target for spec in node.generators)))
    with frames.inside(cx, scope, is_overlay):
        clause(0)


@lowers(gast.GeneratorExp)
def _generator(cx: Context, node: Node) -> GeneratorExpression:
    first = iteration.opened(cx, evaluate(cx, node.generators[0].iter))
    return GeneratorExpression.new(cx, first, node, cx.frame.scope.captured(), cx.frame.is_overlay)


def _fill(cx: Context, node: Node, add: Lazy) -> None:
    first = evaluate(cx, node.generators[0].iter)
    _run_clauses(cx, node, cx.frame.scope, first, cx.frame.is_overlay, add)


@lowers(gast.ListComp, gast.SetComp)
def _list(cx: Context, node: Node) -> PyValue:
    result = new_list(cx)
    _fill(cx, node, lambda: result.append(cx, evaluate(cx, node.elt)))
    return operations.call(cx, set, [result]) if isinstance(node, gast.SetComp) else result


@lowers(gast.DictComp)
def _dict(cx: Context, node: Node) -> PyValue:
    result, parts = Dict.new(cx, {}), (node.key, node.value)
    _fill(cx, node, lambda: operations.set_item(cx, result, *(evaluate(cx, x) for x in parts)))
    return result
