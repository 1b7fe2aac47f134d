"""Statements."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import gast

from s2sad.frontend import (
    arithmetic,
    calls,
    chains,
    containers,
    control,
    demands,
    expressions,
    generators,
    handlers,
    iteration,
    names,
    objects,
    outside,
    patterns,
    subscripts,
)
from s2sad.frontend.libraries import is_library
from s2sad.frontend.state import (
    PathEnded,
    Restart,
    computed,
    fail,
    here,
    holding,
    refuse,
    trace,
    within,
)
from s2sad.frontend.values import NEVER, UNDEFINED, Deferred
from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, next_serial
from s2sad.primitives import effects

_LONGEST_STATIC_LOOP = 200


def run(body: Sequence[Any]) -> None:
    current = trace()
    scope = current.frame.scope
    if middle := chains.middle_exit(body):
        run(body[:middle])
        with expressions.at(body[middle]):
            carry_on(body[middle:])
        return
    for position, node in enumerate(body):
        with expressions.at(node):
            is_short = isinstance(node, gast.If) and not chains.links(node)
            if is_short and _exits(node.body) != _exits(node.orelse):
                # What follows belongs to the side that stays, and then needs no flag.
                rest = body[position + 1 :]
                then, otherwise = (
                    [*side, *([] if _exits(side) else rest)] for side in (node.body, node.orelse)
                )
                _if(gast.If(node.test, then, otherwise))
                return
            lower = _STATEMENTS.get(type(node))
            if lower is None:
                if isinstance(node, gast.ClassDef):
                    refuse("a class cannot be defined here", "define it outside the function")
                refuse(f"`{type(node).__name__.lower()}` statements are not supported")
            with holding():
                lower(node)
            if current.store[scope, "$skip"] is not False:
                carry_on(body[position + 1 :])
                return


def carry_on(body: Sequence[Any]) -> None:
    """Lower `body` for the paths that have not returned, broken or continued."""
    if body:
        control.unless("$skip", functools.partial(run, body))


def _exits(body: Sequence[Any]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, gast.If):
        return _exits(last.body) and _exits(last.orelse)
    return isinstance(last, gast.Return | gast.Break | gast.Continue)


def _set_flags(**flags: Any) -> None:
    current = trace()
    current.store.update(
        {(current.frame.scope, f"${name}"): value for name, value in flags.items()}
    )


def _flag(name: str) -> Any:
    return trace().store[trace().frame.scope, f"${name}"]


def _return(node: Any) -> None:
    leave(expressions.evaluate(node.value) if node.value else None)


def leave(value: Any = None) -> None:
    """Return from the function being lowered."""
    control.forget_variables()
    _set_flags(value=value, returned=True, stop=True, skip=True)


def _break(_: Any) -> None:
    trace().frame.has_break = True
    _set_flags(stop=True, skip=True)


def _if(node: Any) -> None:
    expressions.conditional(node, run)


def _after_loop(otherwise: Sequence[Any]) -> None:
    stopped, returned = _flag("stop"), _flag("returned")
    _set_flags(stop=returned, skip=returned)

    def finished() -> None:
        trace().store.update(control.flags(trace().frame.scope))
        run(otherwise)

    if otherwise:
        control.branch(stopped, lambda: None, finished)


def _for(node: Any) -> None:
    def trip(item: Any) -> None:
        assign(node.target, item)
        run(node.body)

    loop(expressions.evaluate(node.iter), trip, node.orelse)


def loop(iterable: Any, trip: Callable[[Any], None], otherwise: Sequence[Any] = ()) -> None:
    frame = trace().frame
    outer_break = frame.has_break
    iteration.repeat(iterable, trip)
    frame.has_break = outer_break
    _after_loop(otherwise)


def _while(node: Any) -> None:
    current, site = trace(), here("test")
    frame = current.frame
    outer_break, frame.has_break = frame.has_break, False
    endless: list[bool] = []

    def test() -> Any:
        before, mark = dict(current.store), next_serial()
        holds = expressions.condition(node.test)
        ops = b.cursor.scope.block.walk()
        acts = any(op.prim.writes or op.name in ("call", "print", "opaque", "draw") for op in ops)
        if acts or any(
            slot in before or not isinstance(slot, tuple) or slot[0].serial < mark
            for slot in control.changed_slots(before, current.store, mark)
            if not _is_heap(slot, before)
        ):
            current.facts.unrolled.add(site)
            raise Restart
        endless.append(holds is True)
        return holds

    def tested_trip(_: Any) -> None:
        control.branch(expressions.condition(node.test), lambda: run(node.body), finish)

    def finish() -> None:
        _set_flags(stop=True, skip=True, exhausted=True)

    if frame.is_prelude and _unroll_while(node):
        return
    if site in current.facts.unrolled:  # the test has effects, so it moves into the body
        _set_flags(exhausted=False)
        control.Loop(tested_trip, test=lambda: True).lower()
        exhausted = b.as_value(_flag("exhausted"))
        _set_flags(stop=~exhausted if not isinstance(exhausted, Const) else not exhausted.value)
    else:
        control.Loop(lambda _: run(node.body), test=test).lower()
        if endless and endless[-1]:
            if not frame.has_break and _flag("value") is NEVER:
                fail(RuntimeError("an endless loop has ended"))
            _set_flags(stop=True, **({} if frame.has_break else {"returned": True}))
    frame.has_break = outer_break
    _after_loop(node.orelse)


def _is_heap(slot: Any, before: Any) -> bool:
    """Whether `slot` is outside state that was only now first read."""
    return not isinstance(slot, tuple) and slot not in before and slot not in trace().base


def _unroll_while(node: Any) -> bool:
    """The prelude's loops over ranks and axes run while lowering."""
    for trip in range(_LONGEST_STATIC_LOOP):
        holds = expressions.condition(node.test)
        if holds is False or _flag("stop") is True:
            _after_loop(node.orelse)
            return True
        if holds is not True or isinstance(node.test, gast.Constant):
            return False
        with within(trip):
            run(node.body)
        _set_flags(skip=False)
    return False


def assign(target: Any, value: Any) -> None:
    with expressions.at(target):
        if isinstance(target, gast.Name):
            names.store(target.id, value)
        elif isinstance(target, gast.Subscript):
            subscripts.write(
                expressions.evaluate(target.value), expressions.evaluate(target.slice), value
            )
        elif isinstance(target, gast.Attribute):
            objects.set_attribute(expressions.evaluate(target.value), target.attr, value)
        else:
            starred = [k for k, item in enumerate(target.elts) if isinstance(item, gast.Starred)]
            items = iteration.unpack(value, len(target.elts), starred[0] if starred else None)
            for item, part in zip(target.elts, items, strict=True):
                assign(item.value if isinstance(item, gast.Starred) else item, part)


def _assign(node: Any) -> None:
    if node.value is not None:
        value = expressions.evaluate(node.value)
        for target in getattr(node, "targets", None) or [node.target]:
            assign(target, value)


def _augmented(node: Any) -> None:
    target, operation = node.target, expressions.OPERATORS[type(node.op)]
    if isinstance(target, gast.Name):
        with holding(old := names.load(target.id)):
            value = expressions.evaluate(node.value)
        names.store(target.id, arithmetic.in_place(operation, old, value))
    elif isinstance(target, gast.Attribute):
        owner = expressions.evaluate(target.value)
        with holding(old := objects.attribute(owner, target.attr)):
            new = arithmetic.in_place(operation, old, expressions.evaluate(node.value))
        if new is not old or objects.has_setter(owner, target.attr):
            objects.set_attribute(owner, target.attr, new)
    else:
        subscripts.update(
            expressions.evaluate(target.value),
            expressions.evaluate(target.slice),
            operation,
            lambda: expressions.evaluate(node.value),
        )


def _delete(node: Any) -> None:
    for target in node.targets:
        if isinstance(target, gast.Name):
            names.store(target.id, UNDEFINED)
        elif isinstance(target, gast.Subscript):
            _delete_item(expressions.evaluate(target.value), expressions.evaluate(target.slice))
        else:
            refuse("only variables and items can be deleted")


def _delete_item(container: Any, index: Any) -> None:
    if objects.type_of_value(container) is list and isinstance(index, slice):
        containers.edit(container, list.__delitem__, demands.static(index, "a slice of a list"))
    elif objects.type_of_value(container) is list or containers.is_dict(container):
        calls.call(objects.attribute(container, "pop"), [index])
    else:
        calls.call(objects.attribute(container, "__delitem__"), [index])


def _raise(node: Any) -> None:
    if node.exc is None:
        fail(RuntimeError("No active exception to reraise"))
    throw(expressions.evaluate(node.exc))


def throw(error: Any) -> NoReturn:
    exporter = outside.Exporter()
    template = exporter(error)
    b.emit(effects.fail, exporter.operands, {"error": template})
    raise PathEnded


def _assert(node: Any) -> None:
    def failed() -> None:
        throw(Deferred(AssertionError, (expressions.evaluate(node.msg),) if node.msg else ()))

    if __debug__:
        control.branch(expressions.condition(node.test), lambda: None, failed)


def _expression(node: Any) -> None:
    if isinstance(node.value, gast.Yield | gast.YieldFrom):
        generators.lower_yield(node.value)
    else:
        expressions.evaluate(node.value)


def _define(node: Any) -> None:
    decorators = [expressions.evaluate(decorator) for decorator in node.decorator_list]
    function = expressions.closure(node)
    for decorator in reversed(decorators):
        function = calls.call(decorator, [function])
    names.store(node.name, function)


def _import(node: Any) -> None:
    def module(name: str) -> Any:
        found, inputs = computed(importlib.import_module, name), trace().inputs
        return found if is_library(found) else inputs.take(found, inputs.root(found, "{}", name))

    if getattr(node, "level", 0):
        refuse(
            "a relative import inside a function is not supported", "move it to the top of the file"
        )
    for alias in node.names:
        if isinstance(node, gast.ImportFrom):
            names.store(
                alias.asname or alias.name, objects.attribute(module(node.module), alias.name)
            )
        else:
            whole, top = module(alias.name), alias.name.split(".")[0]
            names.store(alias.asname or top, whole if alias.asname else module(top))


_STATEMENTS: dict[type, Any] = {
    gast.Return: _return,
    gast.Break: _break,
    gast.Continue: lambda _: _set_flags(skip=True),
    gast.If: _if,
    gast.For: _for,
    gast.While: _while,
    gast.Assign: _assign,
    gast.AnnAssign: _assign,
    gast.AugAssign: _augmented,
    gast.Delete: _delete,
    gast.Raise: _raise,
    gast.Assert: _assert,
    gast.With: lambda node: handlers.enter(node),
    gast.Try: lambda node: handlers.attempt(node),
    gast.FunctionDef: _define,
    gast.Import: _import,
    gast.ImportFrom: _import,
    gast.Expr: _expression,
    gast.Match: lambda node: patterns.match(node),
    **dict.fromkeys((gast.Pass, gast.Global, gast.Nonlocal), lambda _: None),
}
