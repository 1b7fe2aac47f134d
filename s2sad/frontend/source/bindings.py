"""What the text of a function says of its scope."""

from __future__ import annotations

import dis
import functools
from types import CodeType
from typing import Any

import gast

Node = Any  # of a gast tree, which has no types

_SCOPES = (gast.FunctionDef, gast.Lambda, gast.ClassDef)
_COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)


def _body(node: Node) -> list[Node]:
    return list(node.body) if isinstance(node.body, list) else [node.body]


def positional_names(node: Node) -> list[str]:
    return [arg.id for arg in (*node.args.posonlyargs, *node.args.args)]


def names_in(*targets: Node) -> frozenset[str]:
    nodes = (node for target in targets for node in gast.walk(target))
    return frozenset(node.id for node in nodes if isinstance(node, gast.Name))


@functools.lru_cache(maxsize=1024)
def declared_names(node: Node) -> tuple[frozenset[str], frozenset[str]]:
    """The locals of a function, and the names it declares global."""
    others = (*node.args.kwonlyargs, node.args.vararg, node.args.kwarg)
    found = {*positional_names(node), *(arg.id for arg in others if arg)}
    declared: dict[type, set[str]] = {gast.Global: set(), gast.Nonlocal: set()}
    waiting = _body(node)
    while waiting:
        item = waiting.pop()
        if isinstance(item, gast.Name) and not isinstance(item.ctx, gast.Load):
            found.add(item.id)
        elif isinstance(item, gast.alias):
            found.add(item.asname or item.name.split(".")[0])
        elif isinstance(item, gast.MatchAs) and item.name:
            found.add(item.name)
        elif type(item) in declared:
            declared[type(item)].update(item.names)
        if isinstance(item, _SCOPES):
            found.add(getattr(item, "name", ""))
        elif isinstance(item, _COMPREHENSIONS):
            waiting += (x.target for x in gast.walk(item) if isinstance(x, gast.NamedExpr))
        else:
            waiting += gast.iter_child_nodes(item)
    return frozenset(found.difference(*declared.values())), frozenset(declared[gast.Global])


@functools.lru_cache(maxsize=1024)
def yields(node: Node) -> bool:
    waiting = _body(node)
    while waiting:
        item = waiting.pop()
        if isinstance(item, gast.Yield | gast.YieldFrom):
            return True
        if not isinstance(item, gast.FunctionDef | gast.Lambda):
            waiting += gast.iter_child_nodes(item)
    return False


def nested_code(outer: CodeType, node: Node) -> tuple[tuple[int, ...], CodeType] | None:
    """The code of a function defined inside `outer`, and the way to it through `co_consts`."""
    place = node.lineno, node.end_lineno, node.col_offset, node.end_col_offset
    for step in dis.get_instructions(outer):
        if isinstance(inner := step.argval, CodeType) and step.arg is not None:
            if step.positions == place:
                return (step.arg,), inner
            if found := nested_code(inner, node):
                return (step.arg, *found[0]), found[1]
    return None
