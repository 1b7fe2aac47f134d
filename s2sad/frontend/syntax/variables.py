"""Names: locals, closure cells and globals."""

from __future__ import annotations

import builtins
from typing import Any

from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Function
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.control import name_after
from s2sad.frontend.core.failures import fail, require, usable
from s2sad.frontend.core.values import UNDEFINED, PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.state import StateSlot
from s2sad.frontend.source.packages import is_overlay


def scope_holding(scope: v.Scope | None, name: str) -> v.Scope | None:
    while scope is not None and name not in scope.names:
        scope = None if name in scope.global_names else scope.parent
    return scope


def _outer(cx: Context, name: str) -> tuple[StateSlot, Any, Origin]:
    """The slot of a name beyond every scope, with the cell or namespace that holds it."""
    scope = cx.frame.scope
    function, parent = scope.owner.target, scope.owner.origin
    if name not in function.__code__.co_freevars or name in scope.global_names:
        namespace = function.__globals__
        origin = cx.inputs.root(namespace, f"{{}}[{name!r}]", name)
        return StateSlot(id(namespace), name), namespace, origin
    position = function.__code__.co_freevars.index(name)
    cell, key = function.__closure__[position], (*parent.key, "cell", position)
    code = f"{{}}.__closure__[{position}]"
    cx.inputs.identify(Origin((*key, "itself"), code, name, parent), cell)
    origin = Origin(key, f"{code}.cell_contents", name, parent)
    return StateSlot(id(cell), "cell_contents"), cell, origin


def _fetch_outer(cx: Context, name: str) -> PyValue:
    function, inputs = cx.frame.scope.owner.target, cx.inputs
    if is_overlay(function):
        if name in function.__code__.co_freevars:
            return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
        return cx.adopt(function.__globals__.get(name, getattr(builtins, name, UNDEFINED)))
    slot, holder, origin = _outer(cx, name)
    if slot not in cx.base and isinstance(holder, dict) and name not in holder:
        inputs.test(Origin(origin.key, inputs.refer(holder), name), f"{name!r} not in {{}}")
        inputs.library_members.add(("builtins", name))
        cx.base[slot] = getattr(builtins, name, UNDEFINED)
    elif slot not in cx.base:
        try:
            found = holder[name] if isinstance(holder, dict) else holder.cell_contents
        except ValueError:
            return UNDEFINED
        cx.base[slot] = cx.take(found, origin)
    return _as_primal(cx, cx.read(slot), name)


def _as_primal(cx: Context, value: PyValue, name: str) -> PyValue:
    """Inside a decorated function, and in what it calls, its own name means the primal."""
    primal = value.primal() if isinstance(value, Function) else None
    target = primal.target if isinstance(primal, v.External) else None
    is_own_name = getattr(target, "__name__", None) == name
    return primal if is_own_name and any(target is f for f in cx.primals) else value


def load(cx: Context, name: str) -> PyValue:
    scope = scope_holding(cx.frame.scope, name)
    value = _fetch_outer(cx, name) if scope is None else cx.read((scope, name))
    if not v.may_be_missing(value):
        return usable(value)
    error = NameError(f"name '{name}' is not defined")
    error = error if scope is None else UnboundLocalError(f"local variable '{name}' has no value")
    if value is UNDEFINED:
        fail(error)
    missing = next(key for key, option in value.options.items() if option is UNDEFINED)
    require(value.selector.ne(missing), type(error), str(error))
    options = {key: option for key, option in value.options.items() if key != missing}
    return v.Choice(value.selector, options) if len(options) > 1 else usable(*options.values())


def store(cx: Context, name: str, value: PyValue) -> None:
    name_after(cx, name, value)
    if (scope := scope_holding(cx.frame.scope, name)) is not None:
        cx.store[scope, name] = value
        return
    _fetch_outer(cx, name)
    slot, holder, _ = _outer(cx, name)
    is_global = isinstance(holder, dict)
    slot.set(cx, value, holder, None if is_global else cx.frame.scope.owner, is_global)
