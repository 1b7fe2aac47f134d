"""Variables: locals, closure cells and globals, and the state outside that lowered code sets."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import gast

from s2sad.errors import UnsupportedError
from s2sad.frontend import calls, control, forms, models, outside
from s2sad.frontend.inputs import is_prelude
from s2sad.frontend.state import fail, refuse, require, trace
from s2sad.frontend.values import UNDEFINED, Choice, Derived, External, Origin, Scope
from s2sad.ir import builder as b
from s2sad.ir.nodes import Var
from s2sad.primitives import effects

_SCOPES = (gast.FunctionDef, gast.Lambda, gast.ClassDef)
_COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)


@dataclass(frozen=True)
class StateSlot:
    """An attribute, cell or global outside the program. A new value is stored as the call ends."""

    holder: int
    name: str


@functools.lru_cache(maxsize=1024)
def declared_names(node: Any) -> tuple[frozenset[str], frozenset[str]]:
    """The locals of a function, and the names it declares global."""
    args = node.args
    found = {
        arg.id
        for arg in (*args.posonlyargs, *args.args, *args.kwonlyargs, args.vararg, args.kwarg)
        if arg
    }
    declared: dict[type, set[str]] = {gast.Global: set(), gast.Nonlocal: set()}
    waiting = list(node.body) if isinstance(node.body, list) else [node.body]
    while waiting:
        item = waiting.pop()
        if isinstance(item, gast.Name) and not isinstance(item.ctx, gast.Load):
            found.add(item.id)
        elif isinstance(item, gast.alias):
            found.add(item.asname or item.name.split(".")[0])
        elif isinstance(item, gast.MatchAs) and item.name:
            found.add(item.name)
        elif type(item) in declared:
            declared[type(item)].update(item.names)
        if isinstance(item, _SCOPES):
            found.add(getattr(item, "name", ""))
        elif isinstance(item, _COMPREHENSIONS):
            waiting += (
                inner.target for inner in gast.walk(item) if isinstance(inner, gast.NamedExpr)
            )
        else:
            waiting += gast.iter_child_nodes(item)
    return frozenset(found.difference(*declared.values())), frozenset(declared[gast.Global])


def _owner(name: str) -> Scope | None:
    scope: Scope | None = trace().frame.scope
    while scope is not None and name not in scope.names:
        scope = None if name in scope.global_names else scope.parent
    return scope


def _outer(name: str) -> tuple[StateSlot, Any, Origin]:
    """The slot of a name beyond every scope, with the cell or namespace that holds it."""
    scope = trace().frame.scope
    function, inputs = scope.owner.target, trace().inputs
    if name in function.__code__.co_freevars and name not in scope.global_names:
        position = function.__code__.co_freevars.index(name)
        cell = function.__closure__[position]
        key = (*scope.owner.origin.key, "cell", position)
        origin = Origin(
            key, f"{{}}.__closure__[{position}].cell_contents", name, scope.owner.origin
        )
        code = f"{{}}.__closure__[{position}]"
        if not is_prelude(function):
            inputs.identify(Origin((*key, "itself"), code, name, scope.owner.origin), cell)
        return StateSlot(id(cell), "cell_contents"), cell, origin
    namespace = function.__globals__
    return (
        StateSlot(id(namespace), name),
        namespace,
        inputs.root(namespace, f"{{}}[{name!r}]", name),
    )


def _fetch_outer(name: str) -> Any:
    current, function = trace(), trace().frame.scope.owner.target
    if is_prelude(function):
        if name in function.__code__.co_freevars:
            return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
        return calls.adopt(function.__globals__.get(name, getattr(builtins, name, UNDEFINED)))
    slot, holder, origin = _outer(name)
    if slot not in current.base:
        if isinstance(holder, dict) and name not in holder:
            current.inputs.test(
                Origin(origin.key, current.inputs.refer(holder), name), f"{name!r} not in {{}}"
            )
            current.base[slot] = getattr(builtins, name, UNDEFINED)
        else:
            try:
                found = holder[name] if isinstance(holder, dict) else holder.cell_contents
            except ValueError:
                return UNDEFINED
            current.base[slot] = current.inputs.take(found, origin)
    return _as_primal(current.read(slot), name)


def _as_primal(value: Any, name: str) -> Any:
    """Inside a decorated function, and in what it calls, its own name means the primal."""
    inner = value
    while isinstance(inner, Derived):
        inner = inner.function
    if inner is value or not isinstance(inner, External):
        return value
    is_own_name = getattr(inner.target, "__name__", None) == name
    return inner if is_own_name and any(inner.target is f for f in trace().primals) else value


def load(name: str) -> Any:
    current, scope = trace(), _owner(name)
    value = _fetch_outer(name) if scope is None else current.read((scope, name))
    kind = NameError if scope is None else UnboundLocalError
    message = (
        f"name '{name}' is not defined"
        if scope is None
        else f"local variable '{name}' has no value"
    )
    if value is UNDEFINED:
        fail(kind(message))
    if isinstance(value, Choice):
        missing = [key for key, option in value.options.items() if option is UNDEFINED]
        if missing:
            require(value.selector.ne(missing[0]), kind, message)
            options = {key: option for key, option in value.options.items() if key != missing[0]}
            value = (
                Choice(value.selector, options)
                if len(options) > 1
                else next(iter(options.values()))
            )
    return control.usable(value)


def store(name: str, value: Any) -> None:
    current, scope = trace(), _owner(name)
    if isinstance(value, Var) and not current.frame.is_prelude:
        b.named(value, name)
    if scope is not None:
        current.store[scope, name] = value
        return
    _fetch_outer(name)
    slot, holder, _ = _outer(name)
    current.holders[slot] = holder, None if isinstance(holder, dict) else current.frame.scope.owner
    if isinstance(holder, dict):
        keep_constant(name, value)
    set_state(slot, value)


def keep_constant(name: str, value: Any) -> None:
    """`value` is becoming the global `name`."""
    refusal = UnsupportedError(
        f"the global `{name}` is given a differentiated value here",
        b.cursor.loc,
        "return it instead, with has_aux=True",
    )
    for leaf in forms.flatten(value, forms.erased(value), trace().store):
        effects.keep_constant(leaf, refusal=refusal)


def set_state(slot: Hashable, value: Any) -> None:
    if outside.is_local_function(value):
        refuse("a function made here cannot be stored outside")
    models.keep_local(value)
    trace().store[slot] = value
