"""Expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import gast

from s2sad.frontend.core import attributes, control, iteration, operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail
from s2sad.frontend.core.kinds import Unwanted
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.iterators import zips
from s2sad.frontend.objects import strings
from s2sad.frontend.objects.dicts import Dict
from s2sad.frontend.objects.instances import Super
from s2sad.frontend.objects.lists import new_list
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax import variables
from s2sad.frontend.syntax.evaluation import (
    at,
    condition,
    conditional,
    evaluate,
    lowers,
    short_circuit,
)

OPERATORS = {
    gast.Add: "add",
    gast.Sub: "sub",
    gast.Mult: "mul",
    gast.Div: "truediv",
    gast.FloorDiv: "floordiv",
    gast.Mod: "mod",
    gast.Pow: "pow",
    gast.MatMult: "matmul",
    gast.BitAnd: "and",
    gast.BitOr: "or",
    gast.BitXor: "xor",
    gast.LShift: "lshift",
    gast.RShift: "rshift",
    gast.Lt: "lt",
    gast.LtE: "le",
    gast.Eq: "eq",
    gast.NotEq: "ne",
    gast.Gt: "gt",
    gast.GtE: "ge",
    gast.USub: "neg",
    gast.UAdd: "pos",
    gast.Invert: "invert",
}


@lowers(gast.Name)
def _name(cx: Context, node: Node) -> PyValue:
    return variables.load(cx, node.id)


@lowers(gast.NamedExpr)
def _named(cx: Context, node: Node) -> PyValue:
    value = evaluate(cx, node.value)
    variables.store(cx, node.target.id, value)
    return value


@lowers(gast.Attribute)
def _attribute(cx: Context, node: Node) -> PyValue:
    return attributes.get(cx, evaluate(cx, node.value), node.attr)


@lowers(gast.Subscript)
def _subscript(cx: Context, node: Node) -> PyValue:
    return operations.item(cx, evaluate(cx, node.value), evaluate(cx, node.slice))


@lowers(gast.Slice)
def _slice(cx: Context, node: Node) -> PyValue:
    return slice(*(part and evaluate(cx, part) for part in (node.lower, node.upper, node.step)))


@lowers(gast.BinOp)
def _binary(cx: Context, node: Node) -> PyValue:
    # A long sum leans left, and is walked without recursion.
    chain = [node]
    while isinstance(chain[-1].left, gast.BinOp):
        chain.append(chain[-1].left)
    value = evaluate(cx, chain[-1].left)
    for link in reversed(chain):
        right = evaluate(cx, link.right)
        with at(cx, link):
            value = operations.binary(cx, OPERATORS[type(link.op)], value, right)
    return value


@lowers(gast.UnaryOp)
def _unary(cx: Context, node: Node) -> PyValue:
    if isinstance(node.op, gast.Not):
        return condition(cx, node)
    return operations.unary(cx, OPERATORS[type(node.op)], evaluate(cx, node.operand))


@lowers(gast.BoolOp)
def _logical(cx: Context, node: Node) -> PyValue:
    return short_circuit(cx, isinstance(node.op, gast.And), node.values, evaluate)


@lowers(gast.IfExp)
def _conditional(cx: Context, node: Node) -> PyValue:
    return conditional(cx, node, evaluate)


@lowers(gast.Compare)
def _compare(cx: Context, node: Node) -> PyValue:
    def link(left: PyValue, position: int) -> PyValue:
        right, kind = evaluate(cx, node.comparators[position]), type(node.ops[position])
        if kind in OPERATORS:
            result = operations.binary(cx, OPERATORS[kind], left, right)
        else:
            test = operations.identical if kind in (gast.Is, gast.IsNot) else iteration.contains
            result = test(cx, right, left)
            result = operations.negation(result) if kind in (gast.IsNot, gast.NotIn) else result
        if position + 1 == len(node.ops):
            return result
        holds = operations.truth(cx, result)
        return control.branch(cx, holds, lambda: link(right, position + 1), lambda: False)

    return link(evaluate(cx, node.left), 0)


def _items(cx: Context, nodes: Sequence[Node]) -> list[PyValue]:
    items: list[PyValue] = []
    for node in nodes:
        if isinstance(node, gast.Starred):
            items += iteration.items(cx, evaluate(cx, node.value))
        else:
            items.append(evaluate(cx, node))
    return items


def _pairs(
    cx: Context, keys: Sequence[Node], nodes: Sequence[Node], key_of: Callable[[Node], Any]
) -> list[tuple[Any, PyValue]]:
    pairs: list[tuple[Any, PyValue]] = []
    for key, node in zip(keys, nodes, strict=True):
        if key is None:
            pairs += cx.kind_of(evaluate(cx, node)).mapping(cx).items()
        else:
            pairs.append((key_of(key), evaluate(cx, node)))
    return pairs


def lower_call(cx: Context, node: Node, is_wanted: bool = True) -> PyValue:
    with cx.holding():  # from then on, the callee's parameters are their names
        if isinstance(node.func, gast.Attribute):
            function = attributes.method(cx, evaluate(cx, node.func.value), node.func.attr)
        else:
            function = evaluate(cx, node.func)
        if function is super and not node.args:
            return Super(variables.load(cx, "__class__"), next(iter(cx.frame.arguments.values())))
        if function is zip and [*map(type, node.args), *node.keywords] == [gast.Starred]:
            return zips.columns(cx, evaluate(cx, node.args[0].value))
        args = _items(cx, node.args)
        pairs = _pairs(cx, [k.arg for k in node.keywords], [k.value for k in node.keywords], str)
    if len(dict(pairs)) < len(pairs):
        fail(TypeError("got multiple values for a keyword argument"))
    return operations.call(cx, function, args if is_wanted else Unwanted(args), dict(pairs))


lowers(gast.Call)(lower_call)


@lowers(gast.Tuple)
def _tuple(cx: Context, node: Node) -> PyValue:
    return tuple(_items(cx, node.elts))


@lowers(gast.List)
def _list(cx: Context, node: Node) -> PyValue:
    return new_list(cx, _items(cx, node.elts))


@lowers(gast.Set)
def _set(cx: Context, node: Node) -> PyValue:
    return operations.call(cx, set, [tuple(_items(cx, node.elts))])


@lowers(gast.Dict)
def _dict(cx: Context, node: Node) -> PyValue:
    pairs = _pairs(cx, node.keys, node.values, lambda key: operations.key_of(cx, evaluate(cx, key)))
    return Dict.new(cx, dict(pairs))


@lowers(gast.JoinedStr)
def _formatted(cx: Context, node: Node) -> PyValue:
    def part(piece: Node) -> strings.Part:
        if isinstance(piece, gast.Constant):
            return str(piece.value)
        value, spec = evaluate(cx, piece.value), piece.format_spec
        return value, piece.conversion, strings.spelled_out(cx, evaluate(cx, spec)) if spec else ""

    return strings.formatted(cx, [part(piece) for piece in node.values])
