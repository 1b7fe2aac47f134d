"""Nested tuples, lists, dicts, namedtuples and dataclasses, seen as trees of leaves."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

Path = tuple[str, ...]
"""The way to a leaf, in steps that read as Python: `("['layers']", "[0]", ".bias")`."""


def map_leaves(function: Callable[[Path, Any], Any], tree: Any, path: Path = ()) -> Any:
    """A tree of new containers like those of `tree`, holding `function(path, leaf)`."""

    def mapped(step: str, child: Any) -> Any:
        return map_leaves(function, child, (*path, step))

    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        namedtuple: Any = tree
        return namedtuple._make(mapped(f".{name}", getattr(tree, name)) for name in tree._fields)
    if isinstance(tree, tuple | list):
        return type(tree)(mapped(f"[{index}]", child) for index, child in enumerate(tree))
    if isinstance(tree, dict):
        mapping = copy.copy(tree)
        for key, child in tree.items():
            mapping[key] = mapped(f"[{key!r}]", child)
        return mapping
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        # Not through the constructor, whose `__post_init__` may reject or alter the new leaves.
        record = copy.copy(tree)
        for field in dataclasses.fields(tree):
            child = mapped(f".{field.name}", getattr(tree, field.name))
            object.__setattr__(record, field.name, child)
        return record
    return function(path, tree)


def leaves(tree: Any) -> dict[Path, Any]:
    """Every leaf of `tree` by its path, in order."""
    found: dict[Path, Any] = {}
    map_leaves(found.setdefault, tree)
    return found


def replaced(tree: Any, new: Mapping[Path, Any]) -> Any:
    return map_leaves(lambda path, leaf: new.get(path, leaf), tree)


def only(tree: Any, kept: Mapping[Path, Any]) -> Any:
    """A tree like `tree`, with None for every leaf but those in `kept`."""
    return map_leaves(lambda path, _: kept.get(path), tree)
