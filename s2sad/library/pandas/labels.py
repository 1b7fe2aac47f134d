"""The labels along a pandas object's axes. Arrays drop them, so those that meet must agree."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import revise
from s2sad.frontend.core.failures import refuse, refuse_unless
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.library.pandas.array_likes import Grouping, are_equal, is_key

# An Index from outside, then each slice or mask that has been applied to it. None is unlabelled.
Axis = tuple[Any, ...] | None


_MAY_DISAGREE = "these indexes may disagree, and arrays would drop pandas' alignment"
_HINT = "use .to_numpy() to pair entries by position"


@dataclass(frozen=True, eq=False)
class Keys(v.Compound):
    """In an axis: the labels of groups that the program has found itself."""

    array: PyValue


class _WithoutDefault(np.ndarray[Any, Any]):
    """Exported source would keep a plain array as a default, and use it for any other key."""


@dataclass
class _Seen:
    indexes: dict[tuple[Any, ...], v.External] = field(default_factory=dict)  # by their origins
    dropped: list[v.External] = field(default_factory=list)  # those of rows read as arrays
    optional: list[Any] = field(default_factory=list)  # keys of tables that pandas could make


def own_axis(cx: Context, source: v.External, name: str) -> Axis:
    """The "index" or the "columns" of an object from outside."""
    index = v.External(getattr(source.target, name), cx.inputs.child(source.origin, "attr", name))
    return (cx.notes(_Seen).indexes.setdefault(index.origin.key, index),)


def groups_of(
    cx: Context, key: v.External, is_sorted: bool, is_observed: bool
) -> tuple[PyValue, PyValue, Axis]:
    """The group of each row, the number of groups and their labels, all found before each call."""
    inputs, above = cx.inputs, key.origin

    def find() -> tuple[PyValue, PyValue, Axis]:
        inputs.test(above, f"{inputs.refer(is_key)}({{}})")
        code = f"{inputs.refer(Grouping.of)}({{}}, {is_sorted}, {is_observed})"
        origin = Origin((*above.key, "groups", is_sorted, is_observed), code, above.name, above)
        found = Grouping.of(key.target, is_sorted, is_observed)
        codes = inputs.child(inputs.child(origin, "attr", "codes"), "array", "int64")
        keys = v.External(found.keys, inputs.child(origin, "attr", "keys"))
        count = cx.take_attribute(found.keys, keys.origin, "size")
        example = found.codes.view(_WithoutDefault)
        return inputs.parameter(types.array("int64", 1, "C"), codes, example), count, (keys,)

    return inputs.once((*above.key, "grouping", is_sorted, is_observed), find)


def note_optional(cx: Context, key: Any) -> None:
    cx.notes(_Seen).optional.append(key)


def _leave_to_pandas(cx: Context) -> None:
    """It can align the tables that the program makes of constants."""
    for key in reversed(cx.notes(_Seen).optional):
        revise(cx.facts.left_alone, key, b.cursor.loc)


def _disagree(first: v.External, second: v.External) -> NoReturn:
    names = " and ".join(f"`{side.origin.name}`" for side in (first, second))
    refuse(
        f"the indexes {names} disagree, and arrays would drop pandas' alignment",
        "align them before the call, or use .to_numpy() to pair entries by position",
    )


def _are_alike(cx: Context, first: Any, second: Any) -> bool:
    if isinstance(first, Keys) and isinstance(second, Keys):
        are_same = operations.call(cx, np.array_equal, [first.array, second.array])
        refuse_unless(are_same, _MAY_DISAGREE, _HINT)
        return True
    if isinstance(first, slice) and isinstance(second, slice):
        ends = ((part.start, part.stop, part.step) for part in (first, second))
        return all(map(v.same, *ends))
    return first is second


def _can_be_told_apart(first: Any, second: Any) -> bool:
    return len(first) != len(second) or are_equal(first, second)


def _require(cx: Context, test: Any, first: v.External, second: v.External) -> None:
    if first is not second:
        if not test(first.target, second.target):
            _leave_to_pandas(cx)
            _disagree(first, second)
        cx.inputs.test_pair(test, first.origin, second.origin)


def require_agreement(cx: Context, first: Axis, second: Axis) -> None:
    """pandas would align these two axes, which must therefore move nothing."""
    if first is None and second is None:
        return
    if not (first and second and len(first) == len(second)) or not all(
        _are_alike(cx, *picks) for picks in zip(first[1:], second[1:], strict=True)
    ):
        _leave_to_pandas(cx)
        refuse(_MAY_DISAGREE, _HINT)
    _require(cx, are_equal, first[0], second[0])


def note_rows(cx: Context, rows: Axis) -> None:
    """These rows lose their labels here. Others as many are likely to be paired with them."""
    seen = cx.notes(_Seen)
    if not rows or rows[0] in seen.dropped or rows[0].origin.key[-1] == "keys":
        return
    columns = (x.target for key, x in seen.indexes.items() if key[-1] == "columns")
    if not any(map(rows[0].target.equals, columns)):  # a weight for each column is no row
        for other in seen.dropped:
            _require(cx, _can_be_told_apart, other, rows[0])
        seen.dropped.append(rows[0])
