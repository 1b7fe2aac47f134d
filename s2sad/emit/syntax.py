"""Builds gast trees from snippets of Python, in which `_0`, `_1`, ... stand for subtrees."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

import gast

Node = Any
_PLACEHOLDER = re.compile(r"_(\d+)")


@functools.lru_cache(maxsize=4096)
def _parsed(snippet: str) -> list[Node]:
    body: list[Node] = gast.parse(snippet).body
    return body


def _filled(node: Node, parts: Sequence[Node]) -> Node:
    if isinstance(node, list):
        return [_filled(item, parts) for item in node]
    if not isinstance(node, gast.AST):
        return node
    if isinstance(node, gast.Name) and (found := _PLACEHOLDER.fullmatch(node.id)):
        return parts[int(found[1])]
    return type(node)(*(_filled(getattr(node, field, None), parts) for field in node._fields))


def statements(snippet: str, *parts: Node) -> list[Node]:
    filled: list[Node] = _filled(_parsed(snippet), parts)
    return filled


def expression(snippet: str, *parts: Node) -> Node:
    return statements(snippet, *parts)[0].value


def name(identifier: str) -> Node:
    return gast.Name(identifier, gast.Load(), None, None)


def literal(value: Any) -> Node:
    return gast.Constant(value, None)


def tuple_of(items: Sequence[Node]) -> Node:
    return gast.Tuple(list(items), gast.Load())


def one_or_tuple(items: Sequence[Node]) -> Node:
    return items[0] if len(items) == 1 else tuple_of(items)


def call(
    callee: str | Node, args: Sequence[Node], keywords: Sequence[tuple[str, Node]] = ()
) -> Node:
    function = expression(callee) if isinstance(callee, str) else callee
    return gast.Call(function, list(args), [gast.keyword(key, value) for key, value in keywords])


def assign(target: Node, value: Node) -> Node:
    return statements("_0 = _1", target, value)[0]


def conditional(test: Node, body: list[Node], otherwise: Sequence[Node] = ()) -> Node:
    return gast.If(test, body or [gast.Pass()], list(otherwise))


def negated(test: Node) -> Node:
    if isinstance(test, gast.UnaryOp) and isinstance(test.op, gast.Not):
        return test.operand
    if isinstance(test, gast.Compare) and len(test.ops) == 1:
        flipped = {gast.Eq: "_0 != _1", gast.NotEq: "_0 == _1"}.get(type(test.ops[0]))
        if flipped:
            return expression(flipped, test.left, test.comparators[0])
    return expression("not _0", test)


def function(
    identifier: str, params: Sequence[str], body: list[Node], decorators: Sequence[Node] = ()
) -> Node:
    node = statements(f"def f({', '.join(params)}): pass")[0]
    node.name, node.body, node.decorator_list = identifier, body or [gast.Pass()], list(decorators)
    return node
