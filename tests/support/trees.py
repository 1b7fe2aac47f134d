"""Nested containers of numbers and arrays, and how to compare them."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np


def map_leaves(f: Callable[[Any], Any], tree: Any, memo: dict[int, Any] | None = None) -> Any:
    """Rebuild `tree` with `f` at each leaf. With `memo`, an array met twice maps to one result."""
    if isinstance(tree, dict):
        return {k: map_leaves(f, v, memo) for k, v in tree.items()}
    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return type(tree)(*(map_leaves(f, v, memo) for v in tree))
    if isinstance(tree, (tuple, list)):
        return type(tree)(map_leaves(f, v, memo) for v in tree)
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        replica = copy.copy(tree)
        for field in dataclasses.fields(tree):
            object.__setattr__(replica, field.name, map_leaves(f, getattr(tree, field.name), memo))
        return replica
    if memo is not None and isinstance(tree, np.ndarray):
        if id(tree) not in memo:
            memo[id(tree)] = f(tree)
        return memo[id(tree)]
    return f(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def skeleton(tree: Any) -> Any:
    """The containers of `tree`, by type and key, without its leaves."""
    if isinstance(tree, dict):
        return [(key, skeleton(value)) for key, value in tree.items()]
    if isinstance(tree, (tuple, list)):
        return type(tree), [skeleton(value) for value in tree]
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return type(tree), [skeleton(getattr(tree, f.name)) for f in dataclasses.fields(tree)]
    return None


def is_mask(leaf: Any) -> bool:
    return isinstance(leaf, (bool, np.bool_, np.ndarray)) and np.asarray(leaf).dtype == bool


def is_number(leaf: Any) -> bool:
    numeric = isinstance(leaf, (int, float, np.number, np.ndarray))
    return numeric and np.asarray(leaf).dtype.kind in "iuf"


def is_float(leaf: Any) -> bool:
    return is_number(leaf) and np.asarray(leaf).dtype.kind == "f"


def assert_close(got: Any, want: Any, rtol: float, what: str) -> None:
    """Compare the numeric leaves of two trees, relative to the largest finite entry wanted."""
    got, want = ([np.asarray(x) for x in leaves(t) if is_number(x)] for t in (got, want))
    assert len(got) == len(want), f"{what}: {len(got)} numeric leaves, wanted {len(want)}"
    scale = max((np.abs(w[np.isfinite(w)]).max(initial=0.0) for w in want), default=0.0)
    for g, w in zip(got, want, strict=True):
        assert g.shape == w.shape, f"{what}: shape {g.shape}, wanted {w.shape}"
        close = np.allclose(g, w, rtol=rtol, atol=rtol * max(scale, 1e-2), equal_nan=True)
        assert close, f"{what}: got {g.ravel()[:6]}, wanted {w.ravel()[:6]}"
