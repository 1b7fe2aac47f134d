"""Single numbers in arguments and results, which the checkers choose, read and move."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad.transforms.checks.finite_differences import Floats
from s2sad.transforms.trees import Path, leaves, map_leaves

FLOAT64_EPSILON = float(np.finfo(np.float64).eps)
Arrays = dict[Path, Any]


class Entry(NamedTuple):
    """One number in a tree."""

    path: Path
    position: tuple[int, ...]

    def __str__(self) -> str:
        return "".join(self.path) + (str(list(self.position)) if self.position else "")


def entry_at(arrays: Arrays, path: Path, flat: int) -> Entry:
    return Entry(path, tuple(map(int, np.unravel_index(flat, arrays[path].shape))))


def parts(tree: Any) -> dict[Path, Any]:
    """The leaves, with each complex one as two."""
    found: dict[Path, Any] = {}
    for path, leaf in leaves(tree).items():
        names = ("real", "imag") if has_kind(leaf, "c") else ()
        found |= {(*path, f".{x}"): getattr(np.asarray(leaf), x) for x in names} or {path: leaf}
    return found


def float_arrays(tree: Any) -> Arrays:
    """The leaves that can carry a derivative."""
    return {path: np.asarray(leaf) for path, leaf in parts(tree).items() if has_kind(leaf, "f")}


def count(arrays: Arrays) -> int:
    return sum(array.size for array in arrays.values())


def deal(piles: Iterable[Sequence[Entry]], limit: int) -> list[Entry]:
    """Up to `limit` different entries, from each pile in turn."""
    dealt = filter(None, itertools.chain(*itertools.zip_longest(*piles)))
    return list(dict.fromkeys(dealt))[:limit]


def sample(arrays: Arrays, limit: int) -> list[Entry]:
    """Dealt from each array in turn, so that a large one cannot crowd out a small one."""
    rng = np.random.default_rng(0)
    piles = [
        [entry_at(arrays, path, k) for k in rng.choice(a.size, min(a.size, limit), replace=False)]
        for path, a in arrays.items()
    ]
    return deal((piles[k] for k in rng.permutation(len(piles))), limit)


def read(tree: Any, entries: Sequence[Entry]) -> Floats:
    """The numbers at `entries`. A leaf of None is a derivative that is zero."""
    found = parts(tree)
    return np.array(
        [0.0 if found.get(path) is None else np.asarray(found[path])[at] for path, at in entries],
        dtype=np.float64,
    )


def moved(point: Any, entry: Entry, value: float) -> Any:
    """A fresh copy of `point` with `value` at `entry`."""

    def replaced(path: Path, leaf: Any) -> Any:
        if path == entry.path[:-1] and has_kind(leaf, "c"):
            whole = np.asarray(leaf)
            getattr(whole, entry.path[-1][1:])[entry.position] = value
            return leaf if isinstance(leaf, np.ndarray) else type(leaf)(whole)
        if path != entry.path:
            return leaf
        if not isinstance(leaf, np.ndarray):
            return type(leaf)(value)
        leaf[entry.position] = value
        return leaf

    return map_leaves(replaced, fresh(point))


def unit(like: Any, entry: Entry | None) -> Any:
    """A tangent or cotangent for `like` that is 1 at `entry` and 0 elsewhere."""
    tree = map_leaves(lambda _, leaf: _filled(leaf, 0) if has_kind(leaf, "fc") else None, like)
    return tree if entry is None else moved(tree, entry, 1.0)


def ones_at(like: Any, paths: Container[Path]) -> Any:
    """A cotangent for `like` that is 1 throughout the leaves at `paths`, and None elsewhere."""

    def ones(path: Path, leaf: Any) -> Any:
        if (*path, ".real") in paths:
            return _filled(leaf, 1 + 1j)
        return _filled(leaf, 1) if path in paths else None

    return map_leaves(ones, like)


def _filled(leaf: Any, value: complex) -> Any:
    is_number = isinstance(leaf, float | complex | np.inexact)
    return type(leaf)(value) if is_number else np.full_like(leaf, value)


def random_like(gradients: Any) -> Any:
    rng = np.random.default_rng(1)

    def draw(_: Path, leaf: Any) -> Any:
        if leaf is None:
            return None
        drawn: Any = rng.standard_normal(np.shape(leaf))
        if has_kind(leaf, "c"):
            drawn = drawn + 1j * rng.standard_normal(np.shape(leaf))
        return np.asarray(drawn, leaf.dtype) if isinstance(leaf, np.ndarray) else type(leaf)(drawn)

    return map_leaves(draw, gradients)


def fresh(args: Any) -> Any:
    """Copies of what a call may change, so that every call starts from the same state."""
    mutable = np.ndarray | np.random.Generator | np.random.RandomState
    return map_leaves(lambda _, x: copy.deepcopy(x) if isinstance(x, mutable) else x, args)


def widened(leaf: Any, is_differentiated: bool) -> Any:
    """`leaf` in double precision, if it is a float or is differentiated."""
    if has_kind(leaf, "c"):
        return leaf.astype(np.complex128) if isinstance(leaf, np.ndarray | np.generic) else leaf
    if type(leaf) in (bool, int, float):
        return float(leaf) if is_differentiated else leaf
    if isinstance(leaf, np.ndarray | np.generic):
        is_widened = is_differentiated or leaf.dtype.kind == "f"
        return leaf.astype(np.float64) if is_widened else leaf
    return np.array(leaf, dtype=np.float64) if is_differentiated else leaf


def has_kind(leaf: Any, kinds: str = "biuf") -> bool:
    is_numeric = isinstance(leaf, int | float | complex) or hasattr(leaf, "__array__")
    return is_numeric and np.asarray(leaf).dtype.kind in kinds


def epsilon_of(leaf: Any) -> float:
    if not has_kind(leaf, "fc"):
        return FLOAT64_EPSILON
    return max(FLOAT64_EPSILON, float(np.finfo(np.asarray(leaf).dtype).eps))
