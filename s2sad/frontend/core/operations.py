"""Calls, operators and subscripts of any value: each splits its cases, and asks the value."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.control import by_cases
from s2sad.frontend.core.failures import computed, fail, refuse, usable
from s2sad.frontend.core.kinds import Args, Kind, Lazy
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.constants import PYTHON_FORMS, record_fold
from s2sad.ir.types import BOOL

MIRRORED = {"lt": "gt", "le": "ge", "eq": "eq", "ne": "ne", "gt": "lt", "ge": "le"}


def ask(cx: Context, value: PyValue, question: Callable[[Kind], PyValue]) -> PyValue:
    return by_cases(cx, lambda own: question(cx.kind_of(own)), usable(value))


def call(
    cx: Context, function: PyValue, args: Args = (), keywords: Mapping[str, PyValue] | None = None
) -> PyValue:
    return ask(cx, function, lambda kind: kind.call(cx, args, dict(keywords or {})))


def truth(cx: Context, value: PyValue) -> PyValue:
    """A bool, or a boolean variable."""
    return ask(cx, value, lambda kind: kind.truth(cx))


def negation(truth: PyValue) -> PyValue:
    return v.known(b.convert(~b.as_value(truth), BOOL))


def length(cx: Context, value: PyValue) -> PyValue:
    return ask(cx, value, lambda kind: kind.length(cx))


def key_of(cx: Context, value: PyValue, role: str = "a dict's key") -> Any:
    return cx.kind_of(value).as_key(cx, role)


def as_plain(cx: Context, value: PyValue) -> Any:
    return cx.kind_of(value).as_plain(cx)


def snapshot(cx: Context, value: PyValue) -> PyValue:
    return cx.kind_of(value).snapshot(cx)


def python_operator(name: str) -> Any:
    return getattr(operator, name, None) or getattr(operator, f"{name}_")


def _folded(name: str, *operands: Any) -> Any:
    result = computed(python_operator(name), *operands)
    record_fold(result, PYTHON_FORMS.get(python_operator(name)), operands)
    return result


def unary(cx: Context, name: str, value: PyValue) -> PyValue:
    def apply(kind: Kind) -> PyValue:
        return _folded(name, kind.value) if v.is_static(kind.value) else kind.unary(cx, name)

    return ask(cx, value, apply)


def binary(cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
    left, right = usable(left), usable(right)
    if v.has_choice(left, right):
        return by_cases(cx, lambda *sides: binary(cx, name, *sides), left, right)
    if v.is_static(left) and v.is_static(right):
        with np.errstate(all="ignore"):
            return cx.adopt(_folded(name, left, right))
    first, second = cx.kind_of(left), cx.kind_of(right)
    attempts = first.override_binary, second.override_binary, _by_special_methods
    for attempt in (*attempts, first.binary, second.binary):
        if (result := attempt(cx, name, left, right)) is not NotImplemented:
            return result
    classes = first.python_type(), second.python_type()
    if name not in ("eq", "ne"):
        shown = " and ".join(f"'{cls.__name__}'" for cls in classes)
        fail(TypeError(f"unsupported operand types for {name}: {shown}"))
    return equality(name, classes[0] is classes[1] and identical(cx, left, right))


def equality(name: str, are_equal: PyValue) -> PyValue:
    """The result of "eq" or "ne"."""
    return v.known(are_equal if name == "eq" else ~b.as_value(are_equal))


def _by_special_methods(cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
    if v.is_numeric(left) and v.is_numeric(right):
        return NotImplemented
    for first, second, method in _turns(cx, name, left, right):
        if hook := cx.kind_of(first).special(cx, f"__{method}__"):
            if v.is_array(second) and first is right:
                if cx.kind_of(first).is_array_like():
                    break
                refuse(
                    "NumPy would apply this operator entry by entry to an object",
                    "put the object first",
                )
            if (result := call(cx, hook, [second])) is not NotImplemented:
                return result
    sides = (side for side in (left, right) if name == "ne" and not isinstance(side, tuple))
    if any(cx.kind_of(side).special(cx, "__eq__") for side in sides):
        return equality(name, truth(cx, binary(cx, "eq", left, right)))
    return NotImplemented


def _turns(
    cx: Context, name: str, left: PyValue, right: PyValue
) -> list[tuple[PyValue, PyValue, str]]:
    """Whose method is tried, in order. A subclass with one of its own goes first."""
    mirror = MIRRORED.get(name, f"r{name}")
    turns = [(left, right, name), (right, left, mirror)]
    base, derived = cx.type_of(left), cx.type_of(right)
    methods = [getattr(cls, f"__{mirror}__", None) for cls in (base, derived)]
    is_special = derived is not base and issubclass(derived, base)
    return turns[::-1] if is_special and (name in MIRRORED or methods[0] != methods[1]) else turns


def in_place(cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
    if v.has_choice(target, operand):
        return by_cases(cx, lambda *sides: in_place(cx, name, *sides), target, operand)
    result = cx.kind_of(target).in_place(cx, name, target, operand)
    return binary(cx, name, target, operand) if result is NotImplemented else result


def identical(cx: Context, first: PyValue, second: PyValue) -> PyValue:
    if v.has_choice(first, second):
        return by_cases(cx, lambda *sides: identical(cx, *sides), first, second)
    for one, other in ((first, second), (second, first)):
        if (answer := cx.kind_of(one).is_identical(cx, other)) is not NotImplemented:
            return answer
    return first is second or (isinstance(first, str | int) and v.same(first, second))


def _subscripts(index: PyValue) -> tuple[PyValue, ...]:
    return index if type(index) is tuple else (index,)


def _subscripted(
    cx: Context, container: PyValue, index: PyValue, lower: Callable[[Kind, PyValue], PyValue]
) -> PyValue:
    """`lower`, for each case of the container and of each part of the index."""

    def chosen(own: PyValue, *parts: PyValue) -> PyValue:
        return lower(cx.kind_of(own), parts if type(index) is tuple else parts[0])

    return by_cases(cx, chosen, usable(container), *_subscripts(index))


def item(cx: Context, container: PyValue, index: PyValue) -> PyValue:
    return _subscripted(cx, container, index, lambda kind, own: kind.item(cx, own))


def set_item(cx: Context, container: PyValue, index: PyValue, value: PyValue) -> None:
    _subscripted(cx, container, index, lambda kind, own: kind.set_item(cx, own, value))


def update_item(cx: Context, container: PyValue, index: PyValue, name: str, operand: Lazy) -> None:
    """`container[index] += operand()`, or the like."""
    kind = cx.kind_of(container)
    if (
        v.has_choice(*_subscripts(index))
        or kind.update_item(cx, index, name, operand) is NotImplemented
    ):
        old = item(cx, container, index)
        new = in_place(cx, name, old, operand())
        if new is not old or not kind.holds_items:
            set_item(cx, container, index, new)
