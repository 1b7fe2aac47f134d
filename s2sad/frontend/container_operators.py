"""Operators on tuples, lists, dicts, sets and strings."""

from __future__ import annotations

from typing import Any

from s2sad.frontend import arithmetic, containers, control, demands, iteration, objects, texts
from s2sad.frontend import values as v
from s2sad.frontend.state import computed, fail, refuse
from s2sad.ir import builder as b


def apply(name: str, left: Any, right: Any) -> Any:
    kinds = objects.type_of_value(left), objects.type_of_value(right)
    if name == "add" and kinds == (str, str):
        return texts.joined(left, right)
    if name == "add" and isinstance(left, tuple) and isinstance(right, tuple):
        return (*left, *right)
    if name == "add" and kinds == (list, list):
        joined = iteration.to_list(left)
        containers.extend(joined, right)
        return joined
    if name == "mul" and containers.is_sequence(left) != containers.is_sequence(right):
        sequence, count = (left, right) if containers.is_sequence(left) else (right, left)
        count = demands.integer(count, TypeError("can't multiply sequence by non-int"))
        if isinstance(sequence, tuple):
            return tuple(sequence) * demands.static(count, "a tuple's length")
        repeated = containers.new_list([])
        iteration.for_each(v.Range(0, count, 1), lambda _: containers.extend(repeated, sequence))
        return repeated
    if name == "or" and containers.is_dict(left) and containers.is_dict(right):
        return containers.new_dict(containers.held(left) | containers.held(right))
    if name in ("eq", "ne"):
        equal = b.as_value(_are_equal(left, right, kinds))
        return v.known(equal if name == "eq" else ~equal)
    if name in arithmetic.MIRRORED and all(map(containers.is_sequence, (left, right))):
        return _in_order(name, iteration.items(left), iteration.items(right))
    if any(isinstance(side, v.View | frozenset) for side in (left, right)):
        sets = (frozenset(map(containers.key_of, iteration.items(x))) for x in (left, right))
        return computed(arithmetic.python_operator(name), *sets)
    if texts.is_text(left) or texts.is_text(right):
        return computed(arithmetic.python_operator(name), *map(containers.key_of, (left, right)))
    fail(
        TypeError(
            f"unsupported operand types for {name}: '{kinds[0].__name__}' and '{kinds[1].__name__}'"
        )
    )


def _in_order(name: str, first: list[Any], second: list[Any]) -> Any:
    """Sequences are ordered by the first items in which they differ."""
    if not (first and second):
        return arithmetic.python_operator(name)(len(first), len(second))
    return control.branch(
        arithmetic.truth(arithmetic.binary("eq", first[0], second[0])),
        lambda: _in_order(name, first[1:], second[1:]),
        lambda: arithmetic.truth(arithmetic.binary(name, first[0], second[0])),
    )


def _are_equal(left: Any, right: Any, kinds: tuple[type, type]) -> Any:
    if any(all(issubclass(kind, cls) for kind in kinds) for cls in (tuple, list)):
        first, second = iteration.items(left), iteration.items(right)
        equal = b.as_value(len(first) == len(second))
        for mine, other in zip(first, second, strict=False):
            if mine is not other or v.is_number(mine):
                equal = equal & arithmetic.truth(arithmetic.binary("eq", mine, other))
        return equal
    if kinds == (str, str):
        return texts.spelled_out(left) == texts.spelled_out(right)
    if containers.is_dict(left) and containers.is_dict(right):
        mine, other = containers.held(left), containers.held(right)
        values = tuple(mine.values()), tuple(map(other.get, mine))
        return mine.keys() == other.keys() and arithmetic.binary("eq", *values)
    if kinds == (range, range) or isinstance(left, v.View) or isinstance(right, v.View):
        refuse("comparing these values is not supported", "make them lists first")
    return kinds[0] is kinds[1] and objects.identical(left, right)
