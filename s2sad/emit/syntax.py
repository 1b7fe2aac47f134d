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
_OPPOSITES = {gast.Eq: gast.NotEq, gast.Lt: gast.GtE, gast.Gt: gast.LtE}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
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


def joined(by_and: bool, tests: Sequence[Node]) -> Node:
    kind = gast.And if by_and else gast.Or
    parts = (x.values if isinstance(getattr(x, "op", None), kind) else [x] for x in tests)
    return gast.BoolOp(kind(), [test for part in parts for test in part]) if tests[1:] else tests[0]


def choice(test: Node, first: Node, second: Node) -> Node:
    """`first if test else second`. Between truth values, that may be an `and` or an `or`."""
    if getattr(second, "value", None) is False:
        return joined(True, [test, first])
    if getattr(first, "value", None) is True:
        return joined(False, [test, second])
    return expression("_1 if _0 else _2", test, first, second)


def negated(test: Node) -> Node:
    """An ordering is turned round only if it `is_total`, as one of integers is: NaN fails both."""
    match test:
        case gast.UnaryOp(op=gast.Not()):
            return test.operand
        case gast.Compare(ops=[relation]) if opposite := _OPPOSITES.get(type(relation)):
            if isinstance(relation, gast.Eq | gast.NotEq) or getattr(test, "is_total", False):
                return gast.Compare(test.left, [opposite()], test.comparators)
        case gast.BoolOp():
            parts = list(map(negated, test.values))
            if sum(isinstance(part, gast.UnaryOp) for part in parts) <= 1:
                return joined(isinstance(test.op, gast.Or), parts)
    return expression("not _0", test)


def function(
    identifier: str, params: Sequence[str], body: list[Node], decorators: Sequence[Node] = ()
) -> Node:
    node = statements("def f(): pass")[0]
    node.args.args = [gast.Name(param, gast.Param(), None, None) for param in params]
    node.name, node.body, node.decorator_list = identifier, body or [gast.Pass()], list(decorators)
    return node
