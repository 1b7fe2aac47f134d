"""Spells host calls: in line for NumPy source, and as functions for compiled code to call."""

from __future__ import annotations

from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.module import Module
from s2sad.emit.numba_dialect import boxed
from s2sad.emit.syntax import Node
from s2sad.emit.unparse import quote
from s2sad.ir import templates
from s2sad.ir.nodes import Op, Value, Var, constant
from s2sad.ir.types import OBJECT
from s2sad.primitives import effects


def outside_call(module: Module, op: Op, operands: Sequence[Node]) -> Node:
    call, render = op.attrs["call"], module.render
    callee = [render(call.callee, operands)]
    if op.attrs["method"] is not None:
        callee = [syntax.name("call_method"), *callee, syntax.literal(op.attrs["method"])]

    def argument(part: templates.Template) -> Node:
        inside = templates.holes(part) if isinstance(part, templates.Display) else []
        held = [operands[k] for k in inside if op.args[k].type.is_array]
        node = render(part, operands)
        return syntax.call("holding", [node, *held]) if held else node

    keywords = [(key, argument(part)) for key, part in call.keywords]
    args = [syntax.literal(op.attrs["site"]), *callee, *map(argument, call.args)]
    if caught := op.attrs["catches"]:
        classes = render(templates.nested(caught), ())
        return syntax.call("catching", [classes, syntax.name("outside"), *args], keywords)
    return syntax.call("outside", args, keywords)


def expectation(module: Module, op: Op, operands: Sequence[Node]) -> Node:
    form, site = (module.render(templates.nested(op.attrs[key]), ()) for key in ("form", "site"))
    watched = [operands[k] for k in op.attrs["watched"]]
    return syntax.call("expect", [operands[0], form, site, *watched])


def callback(module: Module, name: str, step: effects.HostStep) -> Node:
    """The function that a `call_host` calls."""
    first, last, params, body = step.first, step.last, ["held"], []
    nodes: dict[Value, Node] = {}
    for var in step.given:
        own = [module.claim(var.name or "given")]
        node = nodes[var] = syntax.name(own[0])
        if var.type.is_array:
            shape, strides = (
                [module.claim(f"{own[0]}_{part}") for _ in var.shape] for part in ("len", "step")
            )
            own += [module.claim(f"{own[0]}_start"), *shape, *strides]
            lengths, steps = (f"({''.join(f'{x}, ' for x in row)})" for row in (shape, strides))
            body += syntax.statements(f"{own[0]} = window({own[0]}, {lengths}, {own[1]}, {steps})")
        else:
            is_object = var.type == OBJECT
            nodes[var] = syntax.expression("held[_0]", node) if is_object else boxed(var.type, node)
        params += own
    operands = [nodes.get(arg) or module.refer(constant(arg)) for arg in first.args]
    body += [quote(first.loc)] if first.loc else []
    if first.prim is effects.fail:
        body += syntax.statements("raise _0", module.render(first.attrs["error"], operands))
    elif first.prim is effects.show:
        body.append(gast.Expr(module.render(first.attrs["call"], operands)))
    else:
        given = [outside_call(module, first, operands), *map(nodes.get, last.args[1:])]
        body += _returning(module, expectation(module, last, given), last.results)
    return syntax.function(name, params, body)


def _returning(module: Module, leaves: Node, results: Sequence[Var]) -> list[Node]:
    if not results:
        return [gast.Expr(leaves)]
    parts, names = [], [module.claim(var.name or "result") for var in results]
    for name, var in zip(names, results, strict=True):
        spelling = "_0.ravel(), *_0.shape" if var.type.is_array else "_0"
        spelling = "handle_for(held, _0)" if var.type == OBJECT else spelling
        parts.append(spelling.replace("_0", name))
    targets = syntax.tuple_of(list(map(syntax.name, names)))
    return [syntax.assign(targets, leaves), *syntax.statements(f"return {', '.join(parts)},")]
