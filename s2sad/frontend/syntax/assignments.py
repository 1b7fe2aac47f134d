"""Statements that bind, change or delete a target."""

from __future__ import annotations

import functools
import operator

import gast

from s2sad.frontend.core import attributes, control, iteration, operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import require
from s2sad.frontend.core.values import UNDEFINED, PyValue, options_of
from s2sad.frontend.objects.constants import imported
from s2sad.frontend.objects.lists import new_list
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax import variables
from s2sad.frontend.syntax.evaluation import at, evaluate, lowers
from s2sad.frontend.syntax.expressions import OPERATORS


def assign(cx: Context, target: Node, value: PyValue) -> None:
    with at(cx, target):
        if isinstance(target, gast.Name):
            variables.store(cx, target.id, value)
        elif isinstance(target, gast.Subscript):
            operations.set_item(cx, evaluate(cx, target.value), evaluate(cx, target.slice), value)
        elif isinstance(target, gast.Attribute):
            control.name_after(cx, target.attr, value)
            attributes.put(cx, evaluate(cx, target.value), target.attr, value)
        else:
            for item, part in zip(target.elts, _unpacked(cx, target.elts, value), strict=True):
                assign(cx, item.value if isinstance(item, gast.Starred) else item, part)


def _unpacked(cx: Context, targets: list[Node], value: PyValue) -> tuple[PyValue, ...]:
    star = next((k for k, item in enumerate(targets) if isinstance(item, gast.Starred)), None)
    if star is None:
        return iteration.unpack(cx, value, len(targets))

    def split(own: PyValue) -> tuple[PyValue, ...]:
        found = iteration.items(cx, own)
        end = len(found) - (len(targets) - star - 1)
        require(end >= star, ValueError, "not enough values to unpack")
        return *found[:star], new_list(cx, found[star:end]), *found[end:]

    return tuple(control.by_cases(cx, split, value))


@lowers(gast.Assign, gast.AnnAssign)
def _assign(cx: Context, node: Node) -> None:
    if node.value is not None:
        value = evaluate(cx, node.value)
        for target in getattr(node, "targets", None) or [node.target]:
            assign(cx, target, value)


@lowers(gast.AugAssign)
def _augmented(cx: Context, node: Node) -> None:
    target, name = node.target, OPERATORS[type(node.op)]
    operand = functools.partial(evaluate, cx, node.value)
    if isinstance(target, gast.Name):
        with cx.holding(old := variables.load(cx, target.id)):
            value = operand()
        variables.store(cx, target.id, operations.in_place(cx, name, old, value))
        return
    owner = evaluate(cx, target.value)
    if isinstance(target, gast.Subscript):
        operations.update_item(cx, owner, evaluate(cx, target.slice), name, operand)
        return
    with cx.holding(old := attributes.get(cx, owner, target.attr)):
        new = operations.in_place(cx, name, old, operand())
    if new is not old or any(cx.kind_of(x).has_setter(target.attr) for x in options_of(owner)):
        attributes.put(cx, owner, target.attr, new)


@lowers(gast.Delete)
def _delete(cx: Context, node: Node) -> None:
    for target in node.targets:
        if isinstance(target, gast.Name):
            variables.store(cx, target.id, UNDEFINED)
        elif isinstance(target, gast.Subscript):
            container, index = evaluate(cx, target.value), evaluate(cx, target.slice)
            operations.call(cx, attributes.get(cx, container, "__delitem__"), [index])
        elif isinstance(target, gast.Attribute):
            delete = operator.methodcaller("delete_attribute", cx, target.attr)
            operations.ask(cx, evaluate(cx, target.value), delete)
        else:
            _delete(cx, gast.Delete(target.elts))


@lowers(gast.Import, gast.ImportFrom)
def _import(cx: Context, node: Node) -> None:
    package = cx.frame.scope.owner.target.__globals__.get("__package__")

    def module(name: str) -> PyValue:
        return imported(cx, name, package)

    for alias in node.names:
        if isinstance(node, gast.ImportFrom):
            name = "." * (node.level or 0) + (node.module or "")
            member = attributes.get(cx, module(name), alias.name, UNDEFINED)
            if member is UNDEFINED:  # a submodule, or else an ImportError
                member = module(f"{name}.{alias.name}" if node.module else name + alias.name)
            variables.store(cx, alias.asname or alias.name, member)
        else:
            whole, top = module(alias.name), alias.name.split(".")[0]
            variables.store(cx, alias.asname or top, whole if alias.asname else module(top))
