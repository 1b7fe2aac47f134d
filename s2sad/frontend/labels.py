"""The labels along a pandas object's axes. Arrays drop them, so those that meet must agree."""

from __future__ import annotations

from typing import Any, NoReturn

from s2sad.frontend import values as v
from s2sad.frontend.array_likes import are_equal
from s2sad.frontend.state import refuse, trace

# An Index from outside, then each slice or mask that has been applied to it. None is unlabelled.
Axis = tuple[Any, ...] | None


def own_axis(source: v.External, name: str) -> Axis:
    """The "index" or the "columns" of an object from outside."""
    inputs = trace().inputs
    origin = inputs.child(source.origin, "attr", name)
    return (inputs.labels.setdefault(origin.key, v.External(getattr(source.target, name), origin)),)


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


def _require(test: Any, first: v.External, second: v.External) -> None:
    if first is not second:
        if not test(first.target, second.target):
            _disagree(first, second)
        trace().inputs.test_pair(test, first.origin, second.origin)


def require_agreement(first: Axis, second: Axis) -> None:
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
    _require(are_equal, first[0], second[0])


def note_rows(rows: Axis) -> None:
    """These rows lose their labels here. Others as many are likely to be paired with them."""
    inputs = trace().inputs
    if not rows or rows[0] in inputs.unlabelled:
        return
    columns = (x.target for key, x in inputs.labels.items() if key[-1] == "columns")
    if not any(map(rows[0].target.equals, columns)):  # a weight for each column is no row
        for other in inputs.unlabelled:
            _require(_can_be_told_apart, other, rows[0])
        inputs.unlabelled.append(rows[0])
