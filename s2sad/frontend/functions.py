"""Calls of functions that have source. Most are inlined; recursive and large ones stay calls."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gast

from s2sad import introspection
from s2sad.errors import UnsupportedError
from s2sad.frontend import containers, control, forms, limits, models, names, statements
from s2sad.frontend.inputs import is_prelude
from s2sad.frontend.source import FunctionSource, SourceUnavailable, function_source
from s2sad.frontend.state import Frame, PathEnded, Restart, Store, fail, here, refuse, trace, within
from s2sad.frontend.values import Closure, Default, External, Origin, Scope, same
from s2sad.ir import builder as b
from s2sad.ir.call_sites import CallSite
from s2sad.ir.nodes import Block, Function, Var, next_serial

Parameter = inspect.Parameter
_MOST_INLINED_OPS = 600  # over all the calls of one function, once there are several
_OPS_PER_REGION = 60  # what a branch or a loop costs to compile, next to a plain operation
_MOST_INSTANCES = 24

signature_of = functools.cache(introspection.signature)


@dataclass
class _Callee:
    node: Any
    source: FunctionSource
    owner: External
    parent: Scope | None
    identity: Hashable

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "lambda")


def source_of(target: Any) -> FunctionSource:
    try:
        return function_source(target.__code__, target.__globals__)
    except SourceUnavailable as error:
        refuse(str(error), "define it in a file or a notebook cell, and import that afresh")


def _resolve(function: Any) -> _Callee:
    if isinstance(function, Closure):
        scope = function.scope
        return _Callee(function.node, scope.source, scope.owner, scope, (function.node, scope))
    if not isinstance(function, External):
        function = External(function, Origin((id(function),), "", function.__name__))
    target = function.target
    if not is_prelude(target):
        inputs = trace().inputs
        inputs.pin(inputs.child(function.origin, "attr", "__code__"), target.__code__)
        limits.check_length(target.__code__)
    source = source_of(target)
    if target.__code__.co_flags & inspect.CO_GENERATOR:
        refuse(
            f"`{target.__name__}` is a generator, which is not supported",
            "build a list and return it",
        )
    return _Callee(source.node, source, function, None, target)


def _defaults(function: Any, callee: _Callee) -> dict[str, Any]:
    """For each parameter that has a default, a function that fetches it."""
    positional = [arg.id for arg in (*callee.node.args.posonlyargs, *callee.node.args.args)]
    if isinstance(function, Closure):
        given = dict(zip(positional[::-1], function.defaults[::-1], strict=False)) | dict(
            function.keyword_defaults
        )
        return {name: lambda value=value: value for name, value in given.items()}
    target, inputs = callee.owner.target, trace().inputs

    def fetch(table: str, key: Any, name: str) -> Any:
        value = getattr(target, table)[key]
        if is_prelude(target):
            return value
        origin = inputs.child(inputs.child(callee.owner.origin, "attr", table), "item", key)
        origin.name, origin.is_argument = name, False
        return inputs.take(value, origin)

    # Counted from the end, as Python does, so that more of them or fewer change no others.
    trailing = positional[::-1][: len(target.__defaults__ or ())]
    found = {
        name: functools.partial(fetch, "__defaults__", ~k, name) for k, name in enumerate(trailing)
    }
    return found | {
        name: functools.partial(fetch, "__kwdefaults__", name, name)
        for name in target.__kwdefaults__ or ()
    }


def _unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, Default) else value


def _bind(
    function: Any, callee: _Callee, args: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    spec, defaults = callee.node.args, _defaults(function, callee)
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
        if isinstance(function, External) and not is_prelude(function.target):
            for table in ("__defaults__", "__kwdefaults__"):  # it may be given more
                count = len(getattr(function.target, table) or ())
                trace().inputs.test(function.origin, f"len({{}}.{table} or ()) == {count}")
        fail(TypeError(f"{callee.name}(): {error}"))
    bound: dict[str, Any] = {}
    for parameter in parameters:
        name = parameter.name
        if parameter.kind is Parameter.VAR_KEYWORD:
            bound[name] = containers.new_dict(given.get(name, {}))
        else:
            bound[name] = (
                given[name] if name in given else defaults[name]() if name in defaults else ()
            )
    return bound


def positionally(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
    """All the arguments of a call, defaults too, in the order of the parameters."""
    is_plain = isinstance(function, External) and inspect.isfunction(function.target)
    if not (is_plain or isinstance(function, Closure)):
        return list(args)
    callee = _resolve(function)
    spec, bound = callee.node.args, _bind(function, callee, args, keywords)
    named = [bound[arg.id] for arg in (*spec.posonlyargs, *spec.args)]
    return [*named, *(bound[spec.vararg.id] if spec.vararg else ())]


def call(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    callee, current = _resolve(function), trace()
    bound, key = _bind(function, callee, args, keywords), id(callee.node)
    target = callee.owner.target
    if is_prelude(target) or models.is_layer_code(target) or key in current.facts.inlined:
        return _inline(callee, bound)
    if key in current.facts.outlined:
        return _call_outlined(callee, bound)
    enclosing = [
        frame.args[1] for frame in current.frames if frame.args and frame.args[0] == callee.identity
    ]
    is_recursion = any(forms.erased(earlier) == forms.erased(bound) for earlier in enclosing)
    sizes = current.inlined_sizes.setdefault(key, {})
    sizes.pop(here(), None)
    others = sizes.values()
    if is_recursion or (others and sum(others) > _MOST_INLINED_OPS and max(others) > 150):
        current.facts.outlined.add(key)
        raise Restart
    block, site = b.cursor.scope.block, here()
    first = len(block.ops)
    result = _inline(callee, bound)
    sizes[site] = sum(
        _OPS_PER_REGION if op.blocks else 1 for op in Block(ops=block.ops[first:]).walk()
    )
    return result


@contextlib.contextmanager
def entered(frame: Frame) -> Iterator[None]:
    """Lower code in `frame`, whose variables are dropped afterwards unless a closure has them."""
    current, scope = trace(), frame.scope
    step = current.frame.position, id(scope.source.node)
    current.frames.append(frame)
    current.store.update(control.flags(scope))
    try:
        with within(step), limits.deeper("calls"):
            yield
    finally:
        current.frames.pop()
        for slot in (
            *control.flags(scope),
            *((scope, name) for name in scope.names if not scope.is_captured),
        ):
            current.store.pop(slot, None)


def _inline(callee: _Callee, bound: dict[str, Any]) -> Any:
    local_names, global_names = names.declared_names(callee.node)
    scope = Scope(local_names, callee.parent, callee.owner, callee.source, global_names)
    caller = b.cursor.loc if any(not frame.is_prelude for frame in trace().frames) else None
    if caller and not is_prelude(callee.owner.target):
        name = callee.name if callee.parent else callee.owner.target.__qualname__
        caller = CallSite.at(caller, callee.source.location(callee.node, name, None), bound)
    frame = Frame(
        scope, callee.name, caller, is_prelude(callee.owner.target), (callee.identity, bound)
    )
    body = callee.node.body
    ending = gast.Return(None if isinstance(body, list) else body)
    with entered(frame):
        for name, value in bound.items():
            names.store(name, value)
        statements.run(
            [*body, ending] if isinstance(body, list) else [gast.copy_location(ending, body)]
        )
        if isinstance(caller, CallSite):
            caller.note_result(trace().store[scope, "$value"])
        return trace().store[scope, "$value"]


@dataclass
class _Instance:
    identity: Hashable
    takes: forms.Form
    gives: forms.Form
    function: Function
    reads: Store  # the variables around it that it was lowered for
    is_open: bool = True
    is_assumed: bool = False  # a recursive call has relied on `gives`


def _call_outlined(callee: _Callee, bound: dict[str, Any]) -> Any:
    current, form = trace(), forms.erased(bound)
    related = [instance for instance in current.instances if instance.identity == callee.identity]
    for instance in related:
        # Python's floats may stand in for NumPy's, but an integer must stay one.
        kinds = ([of.kind for of in forms.leaf_types(f)] for f in (form, instance.takes))
        fits = forms.join(instance.takes, form) == instance.takes and next(kinds) == next(kinds)
        if fits and (
            instance.is_open or all(same(current.read(s), v) for s, v in instance.reads.items())
        ):
            break
    else:
        if sum(instance.is_open for instance in related) >= _MOST_INSTANCES:
            _inline_instead(callee)
        instance = _outline(callee, bound, form)
    instance.is_assumed |= instance.is_open
    results = b.call(instance.function, forms.flatten(bound, instance.takes, current.store))
    if instance.gives == forms.NOTHING:
        raise PathEnded
    return forms.unflatten(instance.gives, iter(results))


def _inline_instead(callee: _Callee) -> None:
    trace().facts.inlined.add(id(callee.node))
    raise Restart


def _outline(callee: _Callee, bound: dict[str, Any], form: forms.Form) -> _Instance:
    current, mark = trace(), next_serial()
    assert isinstance(form, forms.Branching)
    key = (
        id(callee.node),
        tuple(forms.leaf_types(form)),
        tuple(map(_summary, forms.subforms(form))),
    )
    gives = current.facts.returns.get(key, forms.NOTHING)
    function = Function(callee.name, result_types=forms.leaf_types(gives), loc=b.cursor.loc)
    instance = _Instance(callee.identity, form, gives, function, {})
    current.instances.append(instance)
    for (name, value), part in zip(bound.items(), form.parts, strict=True):
        own = forms.variables_for(part, name)
        function.params.extend(own)
        current.sources.update({var: [value] for var in own})
    saved = current.store, current.reads, current.loops, current.path
    current.store, current.reads, current.loops, current.path = dict(saved[0]), {}, [], (key,)
    try:
        with b.function_body(function):
            _lower_instance(instance, callee, key, saved[0], mark)
        instance.reads = {s: v for s, v in current.reads.items() if s in saved[0]}
    except UnsupportedError as error:
        if not instance.is_assumed:
            _inline_instead(callee)
        raise error
    finally:
        current.store, current.reads, current.loops, current.path = saved
    instance.is_open = False
    for slot in instance.reads:
        current.read(slot)
    return instance


def _summary(form: forms.Form) -> Hashable:
    value = form.value if isinstance(form, forms.Fixed) else None
    return (
        value.origin.key
        if isinstance(value, External)
        else repr(value)
        if isinstance(value, bool | str)
        else None
    )


def _lower_instance(
    instance: _Instance, callee: _Callee, key: Hashable, before: Store, mark: int
) -> None:
    current, function = trace(), instance.function
    try:
        value = _inline(callee, forms.unflatten(instance.takes, iter(function.params)))
    except PathEnded:
        function.body.results = [b.placeholder(of) for of in function.result_types]
        return
    changed = [
        slot
        for slot in control.changed_slots(before, current.store, mark)
        if slot in before or slot in current.base
    ]
    for slot in changed:
        control.check_growth(slot, before)
        refuse(
            f"`{callee.name}` is recursive, and changes a variable or an object outside itself",
            "return the new value instead, or keep it in an array",
        )
    gives = forms.join(instance.gives, forms.erased_but_starts(value))
    if forms.Fixed(forms.UNSTABLE) in forms.subforms(gives) or not forms.is_portable(gives):
        _inline_instead(callee)
    if gives != instance.gives and instance.is_assumed:
        current.facts.returns[key] = gives
        raise Restart
    instance.gives, function.result_types = gives, forms.leaf_types(gives)
    function.body.results = forms.flatten(value, gives, current.store)
    for result in function.body.results:
        if isinstance(result, Var):
            b.named(result, "result")
