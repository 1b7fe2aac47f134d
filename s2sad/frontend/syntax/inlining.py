"""Binds the arguments of a function that has source, and lowers its body in place."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import gast

from s2sad.frontend.core import frames, limits
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context, Frame
from s2sad.frontend.core.failures import fail, refuse
from s2sad.frontend.core.kinds import Args, Keywords, Lazy
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects.dicts import Dict
from s2sad.frontend.source.bindings import Node, declared_names, positional_names
from s2sad.frontend.source.definitions import FunctionSource, SourceUnavailable, function_source
from s2sad.frontend.source.packages import is_overlay
from s2sad.frontend.syntax import variables
from s2sad.frontend.syntax.evaluation import run
from s2sad.ir import builder as b
from s2sad.ir.call_sites import CallSite

Parameter = inspect.Parameter


@dataclass(frozen=True, eq=False)
class Default(v.Compound):
    """On its way to the function whose default it is. It is state, so no derivative copies it."""

    value: PyValue


@dataclass
class Callee:
    node: Node
    source: FunctionSource
    owner: v.External
    parent: v.Scope | None
    identity: Hashable
    defaults: dict[str, Lazy]

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "lambda")


def source_of(cx: Context, function: v.External) -> FunctionSource:
    code = function.target.__code__
    if not is_overlay(function.target):
        cx.inputs.pin(cx.inputs.child(function.origin, "attr", "__code__"), code)
        limits.check_length(code)
    try:
        return function_source(code, function.target.__globals__)
    except SourceUnavailable as error:
        refuse(str(error), "define it in a file or a notebook cell, and import that afresh")


def callee_of(cx: Context, function: v.External) -> Callee:
    """For a real function."""
    target, inputs, source = function.target, cx.inputs, source_of(cx, function)

    def fetch(table: str, key: Any, name: str) -> PyValue:
        value = getattr(target, table)[key]
        if is_overlay(target):
            return value
        origin = inputs.child(inputs.child(function.origin, "attr", table), "item", key)
        origin.name, origin.is_argument = name, False
        return cx.take(value, origin)

    # Counted from the end, as Python does, so that more of them or fewer change no others.
    trailing = positional_names(source.node)[::-1][: len(target.__defaults__ or ())]
    places: list[tuple[str, Any, str]] = [("__defaults__", ~k, x) for k, x in enumerate(trailing)]
    places += [("__kwdefaults__", name, name) for name in target.__kwdefaults__ or ()]
    defaults: dict[str, Lazy] = {place[2]: functools.partial(fetch, *place) for place in places}
    return Callee(source.node, source, function, None, target, defaults)


def _unwrapped(value: PyValue) -> PyValue:
    return value.value if isinstance(value, Default) else value


def bind(cx: Context, callee: Callee, args: Args, keywords: Keywords) -> Keywords:
    spec, defaults, owner = callee.node.args, callee.defaults, callee.owner
    groups = (
        (spec.posonlyargs, Parameter.POSITIONAL_ONLY),
        (spec.args, Parameter.POSITIONAL_OR_KEYWORD),
        ([spec.vararg], Parameter.VAR_POSITIONAL),
        (spec.kwonlyargs, Parameter.KEYWORD_ONLY),
        ([spec.kwarg], Parameter.VAR_KEYWORD),
    )
    parameters = [
        Parameter(arg.id, kind, default=None if arg.id in defaults else Parameter.empty)
        for group, kind in groups
        for arg in filter(None, group)
    ]
    named = {key: _unwrapped(value) for key, value in keywords.items()}
    try:
        given = inspect.Signature(parameters).bind(*map(_unwrapped, args), **named).arguments
    except TypeError as error:
        if callee.parent is None and not is_overlay(owner.target):
            for table in ("__defaults__", "__kwdefaults__"):  # it may be given more
                count = len(getattr(owner.target, table) or ())
                cx.inputs.test(owner.origin, f"len({{}}.{table} or ()) == {count}")
        fail(TypeError(f"{callee.name}(): {error}"))

    def value_of(parameter: Parameter) -> PyValue:
        if parameter.kind is Parameter.VAR_KEYWORD:
            return Dict.new(cx, given.get(parameter.name, {}))
        name = parameter.name
        return given[name] if name in given else defaults.get(name, tuple)()

    return {parameter.name: value_of(parameter) for parameter in parameters}


def inline(cx: Context, callee: Callee, bound: Keywords) -> PyValue:
    local_names, global_names = declared_names(callee.node)
    scope = v.Scope(local_names, callee.parent, callee.owner, callee.source, global_names)
    caller, is_ours = b.cursor.loc if cx.is_in_users_code else None, is_overlay(callee.owner.target)
    if caller and not is_ours:
        name = callee.name if callee.parent else callee.owner.target.__qualname__
        caller = CallSite.at(caller, callee.source.location(callee.node, name, None), bound)
    body = callee.node.body
    is_lambda = not isinstance(body, list)
    body = (
        [gast.copy_location(gast.Return(body), body)] if is_lambda else [*body, gast.Return(None)]
    )
    with frames.entered(cx, Frame(scope, callee.name, caller, is_ours, callee.identity, bound)):
        for name, value in bound.items():
            variables.store(cx, name, value)
        run(cx, body)
        result = frames.flag(cx, "value")
    if isinstance(caller, CallSite):
        caller.note_result(result)
    return result
