"""Private names: inside `class Model`, Python reads `self.__x` as `self._Model__x`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import gast

# Keywords in calls are absent on purpose: Python leaves them as they are written.
_NAME_FIELDS = {
    gast.Name: "id",
    gast.Attribute: "attr",
    gast.FunctionDef: "name",
    gast.AsyncFunctionDef: "name",
    gast.ClassDef: "name",
    gast.MatchAs: "name",
    gast.MatchStar: "name",
    gast.MatchMapping: "rest",
    gast.alias: "asname",
}


def walk_with_class(tree: ast.AST, class_name: str = "") -> Iterator[tuple[ast.AST, str]]:
    """Every node of an `ast` or gast tree, with the name of the innermost class around it."""
    pending = [(tree, class_name)]
    while pending:
        node, owner = pending.pop()
        children = dict.fromkeys(ast.iter_child_nodes(node), owner)
        if isinstance(node, ast.ClassDef | gast.ClassDef):
            children.update(dict.fromkeys(node.body, node.name))
        pending.extend(children.items())
        yield node, owner


def mangle_private_names(function: gast.AST, class_name: str) -> None:
    """Rename in place. The function keeps its own name, as its `__name__` does."""
    for node, owner in walk_with_class(function, class_name):
        if isinstance(node, gast.Global | gast.Nonlocal):
            node.names = [_mangled(name, owner) for name in node.names]
        elif node is not function and (field := _NAME_FIELDS.get(type(node))):
            name = getattr(node, field)
            setattr(node, field, name and _mangled(name, owner))


def _mangled(name: str, class_name: str) -> str:
    prefix = class_name.lstrip("_")
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{prefix}{name}" if prefix and is_private else name
