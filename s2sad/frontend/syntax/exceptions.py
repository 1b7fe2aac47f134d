"""`raise`, `assert`, `try` and `with`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import gast

from s2sad.frontend.core import attributes, catching, control, demands, frames, host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred
from s2sad.frontend.core.catching import Caught, Raise
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import fail, refuse
from s2sad.frontend.core.kinds import Body, Kind, Unwanted
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax import variables
from s2sad.frontend.syntax.assignments import assign
from s2sad.frontend.syntax.evaluation import at, carry_on, condition, evaluate, lowers, run
from s2sad.ir import templates


@dataclass(frozen=True, eq=False)
class _Error(Deferred):
    """One that has been caught. Its `args` are the operands of its place's template."""

    place: Raise | None = None

    @staticmethod
    def of(caught: Caught) -> _Error:
        return _Error(caught[0].cls, caught[1], (), caught[0])

    @property
    def variant(self) -> Raise | None:
        return self.place

    def export(self, exporter: Exporter) -> templates.Template:
        assert self.place is not None
        return templates.filled(self.place.template, lambda k: exporter(self.args[k]))


def _throw(cx: Context, error: PyValue) -> None:
    if isinstance(error, _Error) and error.place:
        catching.raise_again(cx, (error.place, error.args))
    host.throw(cx, error)


@lowers(gast.Raise)
def _raise(cx: Context, node: Node) -> None:
    if node.exc is None and cx.handling is None:
        fail(RuntimeError("No active exception to reraise"))
    error = evaluate(cx, node.exc) if node.exc else cx.handling
    control.by_cases(cx, functools.partial(_throw, cx), error)


@lowers(gast.Assert)
def _assert(cx: Context, node: Node) -> None:
    def failed() -> None:
        host.throw(cx, Deferred(AssertionError, (evaluate(cx, node.msg),) if node.msg else ()))

    if __debug__:
        control.branch(cx, condition(cx, node.test), lambda: None, failed)


def _classes(cx: Context, handler: Node) -> tuple[type, ...]:
    named = demands.static(cx, evaluate(cx, handler.type)) if handler.type else BaseException
    classes = named if isinstance(named, tuple) else (named,)
    if not all(isinstance(cls, type) for cls in classes):
        refuse("what this handler catches is only known while the program runs")
    return classes


def _clear_flags(cx: Context) -> None:
    cx.store.update(frames.cleared_flags(cx.frame.scope))


def _with_handlers(cx: Context, node: Node) -> None:
    caught = [_classes(cx, handler) for handler in node.handlers]

    def handle(raised: Caught) -> None:
        error, pairs = _Error.of(raised), zip(node.handlers, caught, strict=True)
        handler = next(own for own, classes in pairs if issubclass(error.cls, classes))
        _clear_flags(cx)
        if handler.name is not None:
            variables.store(cx, handler.name.id, error)
        with cx.setting(handling=error), cx.within(("except", handler.lineno)):
            lower = functools.partial(run, cx, handler.body)
            control.unless_refused(cx, lower, "except") if cx.foresees else lower()

    body, otherwise = (functools.partial(x, cx) for x in (run, carry_on))
    classes = [cls for group in caught for cls in group]
    catching.guarded(cx, lambda: body(node.body), classes, handle, lambda: otherwise(node.orelse))


@lowers(gast.Try)
def _try(cx: Context, node: Node) -> None:
    def body() -> None:
        _with_handlers(cx, node) if node.handlers else run(cx, node.body)

    def finish(resume: functools.partial[Any]) -> None:
        """Unless its own `return`, `break` or `continue` overrides what was under way."""
        _clear_flags(cx)
        with cx.holding(*resume.args):
            run(cx, node.finalbody)
        control.branch(cx, frames.flag(cx, "skip"), lambda: None, resume)

    def after_error(raised: Caught) -> None:
        with cx.within("finally"):
            finish(functools.partial(catching.raise_again, cx, raised))

    def after_success() -> None:
        flags = {slot: cx.store[slot] for slot in frames.cleared_flags(cx.frame.scope)}
        finish(functools.partial(lambda saved: cx.store.update(saved), flags))

    if not node.finalbody:
        return body()
    cx.frame.scope.is_captured = True  # so that its variables outlast a `return`
    catching.guarded(cx, body, [BaseException], after_error, after_success, is_final=True)
    return None


def _by_protocol(cx: Context, manager: PyValue, body: Body, is_named: bool) -> None:
    def call(name: str, args: list[PyValue]) -> PyValue:
        with cx.within(name):
            return operations.call(cx, attributes.method(cx, manager, name), args)

    def after_error(raised: Caught) -> None:
        _clear_flags(cx)
        with cx.within("raised"):
            suppresses = operations.truth(
                cx, call("__exit__", [raised[0].cls, _Error.of(raised), None])
            )
        control.branch(cx, suppresses, lambda: None, lambda: catching.raise_again(cx, raised))

    def after_success() -> None:
        call("__exit__", Unwanted([None] * 3))

    with cx.holding(manager):
        entered = functools.partial(body, call("__enter__", [] if is_named else Unwanted()))
        catching.guarded(cx, entered, [BaseException], after_error, after_success, is_final=True)


def _with(cx: Context, node: Node, position: int = 0) -> None:
    item = node.items[position]

    def body(entered: PyValue) -> None:
        if item.optional_vars:
            assign(cx, item.optional_vars, entered)
        _with(cx, node, position + 1) if node.items[position + 1 :] else run(cx, node.body)

    def manage(kind: Kind) -> None:
        if not kind.manage(cx, body):
            _by_protocol(cx, kind.value, body, bool(item.optional_vars))

    manager = evaluate(cx, item.context_expr)
    with at(cx, item.context_expr):
        operations.ask(cx, v.known(manager), manage)


lowers(gast.With)(_with)
