"""Arguments and results as trees, whose leaves get tangents and cotangents."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from s2sad.frontend.arrays import entry_types
from s2sad.frontend.arrays.operands import operand
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, refuse, require
from s2sad.frontend.core.kinds import ArrayBacked
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects.lists import GrowingList
from s2sad.frontend.objects.mutable import Mutable
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value
from s2sad.primitives import arrays

Memo = dict[v.Ref, PyValue]


def map_leaves(
    cx: Context,
    visit: Callable[..., PyValue],
    tree: PyValue,
    *others: PyValue,
    memo: Memo | None = None,
    opens_foreign: bool = True,
) -> PyValue:
    """A new container like `tree`, with `visit` of each leaf and of the matching ones in `others`.

    With `memo`, it takes the place of `tree`: containers that are one and the same stay so.
    """
    has_array = isinstance(tree, ArrayBacked) and tree.array is not None
    if has_array and (opens_foreign or not tree.is_foreign):
        made = visit(tree.array, *(tree.matching(cx, other) for other in others))
        return dataclasses.replace(tree, array=made) if v.is_array(made) else made
    if not isinstance(tree, tuple | Mutable):
        return visit(tree, *others)
    if isinstance(tree, Mutable) and memo is not None:
        if tree in memo:
            return memo[tree] or refuse("a container that holds itself is not supported here")
        memo[tree] = None
    parts, *matching = (x.held(cx) if isinstance(x, Mutable) else x for x in (tree, *others))
    if not all(other is None or _is_alike(parts, other) for other in matching):
        fail(ValueError("a tangent or cotangent must have the structure of its value"))
    mapped = {}
    for position, key in enumerate(parts if isinstance(parts, dict) else range(len(parts))):
        with cx.within(("part", position)):  # each list made is its own, should one have to grow
            own = parts[key], *(other and other[key] for other in matching)
            mapped[key] = map_leaves(cx, visit, *own, memo=memo, opens_foreign=opens_foreign)
    if isinstance(tree, tuple):
        return v.tuple_like(tree, mapped.values())
    copy = tree.like(cx, mapped if isinstance(parts, dict) else mapped.values())
    if memo is not None:
        memo[tree] = copy
        if isinstance(copy, v.Ref):
            copy.is_copy = tree.is_copy
    return copy


def _is_alike(parts: Any, other: Any) -> bool:
    if isinstance(parts, dict):
        return isinstance(other, dict) and other.keys() == parts.keys()
    return isinstance(other, tuple) and len(other) == len(parts)


def all_widened(cx: Context, tree: PyValue) -> PyValue:
    if not v.has_choice(*cx.parts_of(tree)):
        return tree
    return map_leaves(cx, lambda leaf: entry_types.widened(cx, leaf), tree, opens_foreign=False)


def is_output(leaf: PyValue) -> bool:
    return v.is_numeric(leaf) and b.as_value(leaf).type.is_inexact


def outputs_in(cx: Context, tree: PyValue, role: str) -> list[Value]:
    """The floats and arrays of floats in `tree`, which is the result of what `role` names."""
    found: list[Value] = []

    def gather(leaf: PyValue) -> None:
        if isinstance(leaf, v.Choice | GrowingList):
            refuse(f"{role} needs one structure on every path", "use one kind of value")
        if is_output(leaf):
            found.append(b.as_value(leaf))

    map_leaves(cx, gather, tree)
    return found


def with_outputs(
    cx: Context, tree: PyValue, values: Iterable[PyValue], keep_others: bool = False
) -> PyValue:
    """A tree like `tree` with `values` for its outputs, and None for other leaves."""
    rest = iter(values)
    return map_leaves(
        cx, lambda x: next(rest) if is_output(x) else x if keep_others else None, tree
    )


def zero_like(value: Value) -> Value:
    return arrays.new_zeros_like(value) if value.type.is_array else b.placeholder(value.type)


def seed_for(cx: Context, like: Value, given: PyValue, role: str) -> Value:
    """A tangent or cotangent in the type of `like`; None is zero."""
    if given is None:
        return zero_like(like)
    seed, has_rank = operand(cx, given), f"a {role} must have the shape of its value"
    require(seed.type.rank == like.type.rank, ValueError, has_rank)
    for mine, wanted in zip(b.dims(seed), b.dims(like), strict=True):
        message = f"a {role} has an axis of length {{}}, its value one of {{}}"
        require(mine.eq(wanted), ValueError, message, mine, wanted)
    seed = b.convert(seed, like.type)
    return arrays.copy(seed) if like.type.is_array else seed


def seeds_for(cx: Context, tree: PyValue, given: PyValue, role: str) -> list[Value]:
    """The tangents or cotangents in `given`, for each output in `tree`."""
    seeds: list[Value] = []

    def gather(leaf: PyValue, seed: PyValue) -> None:
        if is_output(leaf):
            seeds.append(seed_for(cx, b.as_value(leaf), seed, role))

    map_leaves(cx, gather, tree, given)
    return seeds
