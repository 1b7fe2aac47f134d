"""The labels along a pandas object's axes. Arrays drop them, so those that meet must agree."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NoReturn

from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.library.pandas.array_likes import are_equal

# An Index from outside, then each slice or mask that has been applied to it. None is unlabelled.
Axis = tuple[Any, ...] | None


@dataclass
class _Seen:
    indexes: dict[tuple[Any, ...], v.External] = field(default_factory=dict)  # by their origins
    dropped: list[v.External] = field(default_factory=list)  # those of rows read as arrays


def own_axis(cx: Context, source: v.External, name: str) -> Axis:
    """The "index" or the "columns" of an object from outside."""
    index = v.External(getattr(source.target, name), cx.inputs.child(source.origin, "attr", name))
    return (cx.notes(_Seen).indexes.setdefault(index.origin.key, index),)


def _disagree(first: v.External, second: v.External) -> NoReturn:
    names = " and ".join(f"`{side.origin.name}`" for side in (first, second))
    refuse(
        f"the indexes {names} disagree, and arrays would drop pandas' alignment",
        "align them before the call, or use .to_numpy() to pair entries by position",
    )


def _are_alike(first: Any, second: Any) -> bool:
    if isinstance(first, slice) and isinstance(second, slice):
        ends = ((part.start, part.stop, part.step) for part in (first, second))
        return all(map(v.same, *ends))
    return first is second


def _can_be_told_apart(first: Any, second: Any) -> bool:
    return len(first) != len(second) or are_equal(first, second)


def _require(cx: Context, test: Any, first: v.External, second: v.External) -> None:
    if first is not second:
        if not test(first.target, second.target):
            _disagree(first, second)
        cx.inputs.test_pair(test, first.origin, second.origin)


def require_agreement(cx: Context, first: Axis, second: Axis) -> None:
    """pandas would align these two axes, which must therefore move nothing."""
    if first is None and second is None:
        return
    if not (first and second and len(first) == len(second)) or not all(
        map(_are_alike, first[1:], second[1:])
    ):
        refuse(
            "these indexes may disagree, and arrays would drop pandas' alignment",
            "use .to_numpy() to pair entries by position",
        )
    _require(cx, are_equal, first[0], second[0])


def note_rows(cx: Context, rows: Axis) -> None:
    """These rows lose their labels here. Others as many are likely to be paired with them."""
    seen = cx.notes(_Seen)
    if not rows or rows[0] in seen.dropped:
        return
    columns = (x.target for key, x in seen.indexes.items() if key[-1] == "columns")
    if not any(map(rows[0].target.equals, columns)):  # a weight for each column is no row
        for other in seen.dropped:
            _require(cx, _can_be_told_apart, other, rows[0])
        seen.dropped.append(rows[0])
