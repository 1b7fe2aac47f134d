"""Builds gast trees from snippets of Python, in which `_0`, `_1`, ... stand for subtrees."""

from __future__ import annotations

import functools
import keyword
import re
import textwrap
import unicodedata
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


@functools.lru_cache(maxsize=4096)
def as_name(text: str) -> str:
    """A name like `text` that Python reads as it is written: it takes "ﬁ" for "fi"."""
    text = "".join(
        c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text)
    )
    is_taken = keyword.iskeyword(text) or text == "__debug__" or _PLACEHOLDER.fullmatch(text)
    return f"{text}_" if is_taken else text if text.isidentifier() else as_name(f"_{text}")


def is_name(text: str) -> bool:
    return as_name(text) == text


def attribute(owner: Node, text: str) -> Node:
    if is_name(text):
        return gast.Attribute(owner, text, gast.Load())
    return call("getattr", [owner, literal(text)])


def name(identifier: str) -> Node:
    return gast.Name(identifier, gast.Load(), None, None)


def names_in(tree: Node) -> set[str]:
    return {node.id for node in gast.walk(tree) if isinstance(node, gast.Name)}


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
    named = [
        gast.keyword(key, value)
        if is_name(key)
        else gast.keyword(None, gast.Dict([literal(key)], [value]))
        for key, value in keywords
    ]
    return gast.Call(function, list(args), named)


def docstring(text: str) -> Node:
    lines = textwrap.wrap(text, 90)
    return gast.Expr(literal("\n".join([*lines, ""]) if lines[1:] else "".join(lines)))


def assign(target: Node, value: Node) -> Node:
    return statements("_0 = _1", target, value)[0]


def conditional(test: Node, body: list[Node], otherwise: Sequence[Node] = ()) -> Node:
    return gast.If(test, body or [gast.Pass()], list(otherwise))


def choice(test: Node, first: Node, second: Node) -> Node:
    """`first if test else second`. Between truth values, that may be an `and` or an `or`."""
    is_and, is_or = getattr(second, "value", None) is False, getattr(first, "value", None) is True
    spelling = "_0 and _1" if is_and else "_0 or _2" if is_or else "_1 if _0 else _2"
    return expression(spelling, test, first, second)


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
    node = statements("def f(): pass")[0]
    node.args.args = [gast.Name(param, gast.Param(), None, None) for param in params]
    node.name, node.body, node.decorator_list = identifier, body or [gast.Pass()], list(decorators)
    return node
