"""`raise`, `assert`, `try` and `with`.

An exception that is certain while lowering goes to its handler. One that depends on the data
cannot, so the program is written for the case that none is raised, and refuses if one is.
"""

from __future__ import annotations

import warnings
from typing import Any

import gast
import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import control, host, provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import Need
from s2sad.frontend.core.failures import PathEnded, fail, refuse
from s2sad.frontend.source.bindings import Node, yields
from s2sad.frontend.syntax import variables
from s2sad.frontend.syntax.evaluation import carry_on, condition, evaluate, lowers, run
from s2sad.ir import builder as b
from s2sad.ir import templates
from s2sad.ir.nodes import Block, Op
from s2sad.primitives import effects

_HINT = "test the condition with `if` instead"


class TryRefusal(UnsupportedError):
    """Raised at first, since a helper that sees only constants is better run as it is."""


@lowers(gast.Raise)
def _raise(cx: Context, node: Node) -> None:
    if node.exc is None:
        fail(RuntimeError("No active exception to reraise"))
    host.throw(cx, evaluate(cx, node.exc))


@lowers(gast.Assert)
def _assert(cx: Context, node: Node) -> None:
    def failed() -> None:
        host.throw(cx, Deferred(AssertionError, (evaluate(cx, node.msg),) if node.msg else ()))

    if __debug__:
        control.branch(cx, condition(cx, node.test), lambda: None, failed)


def _raised_class(op: Op) -> Any:
    if op.prim is effects.check_index:
        return IndexError
    error = op.attrs.get("error")
    error = error.callee if isinstance(error, templates.Invoke) else error
    return error.value if isinstance(error, templates.Literal) else None


def _handler_for(op: Op, caught: list[Any]) -> int | None:
    kind = _raised_class(op)
    if not isinstance(kind, type) or kind is UnsupportedError:
        return None
    return next((k for k, classes in enumerate(caught) if issubclass(kind, classes)), None)


def _refuse_when_raised(op: Op, caught: list[Any]) -> None:
    if op.is_call:
        inner = op.callee.all_ops()
        if any(x.prim is effects.opaque or _handler_for(x, caught) is not None for x in inner):
            refuse("a recursive or large function may raise inside this `try`", _HINT)
    elif op.prim is effects.opaque:
        refuse("what outside code raises inside this `try` cannot be caught", _HINT)
    elif (position := _handler_for(op, caught)) is not None:
        if op.prim is effects.check_index:
            # A catch-all is not there for a bad index, which is left to be raised.
            if not issubclass(Exception, caught[position]):
                refuse("catching an IndexError is not supported", _HINT)
            return
        reason = f"{_raised_class(op).__name__} was raised, and cannot be caught in a derivative"
        message = templates.Literal(str(UnsupportedError(reason, op.loc, _HINT)))
        error = templates.Invoke(templates.Literal(UnsupportedError), (message,))
        is_check = op.prim is effects.check
        op.attrs = op.attrs | {"error": error} | ({"native": None} if is_check else {})


@lowers(gast.Try)
def _try(cx: Context, node: Node) -> None:
    if node.finalbody:
        refuse("`finally` is not supported", "run its statements after the others")
    if Need.TRY not in cx.facts.needs:
        raise TryRefusal("`try` statements are not supported here", b.cursor.loc, _HINT)
    caught = [evaluate(cx, h.type) if h.type else BaseException for h in node.handlers]
    emitted, handler = provenance.emitted_from_here(), None
    try:
        run(cx, node.body)
    except PathEnded:
        last = next(reversed(emitted()), None)
        handler = _handler_for(last, caught) if last and last.prim is effects.fail else None
        if handler is None:
            raise
        if yields(node):  # the loop over it may have raised this
            refuse("an exception cannot be caught round a `yield`", _HINT)
        b.cursor.scope.block.ops.pop()
    finally:
        for op in Block(ops=emitted()).walk():
            _refuse_when_raised(op, caught)
    if handler is None:
        carry_on(cx, node.orelse)
        return
    if (name := node.handlers[handler].name) is not None:
        variables.store(cx, name.id, v.Poison("a caught exception cannot be used", _HINT))
    run(cx, node.handlers[handler].body)


def _only_quietens(cx: Context, manager: Node) -> bool:
    """Whether this context manager decides nothing but which warnings are shown."""
    if not isinstance(manager, gast.Call) or manager.args:
        return False
    function = evaluate(cx, manager.func)
    if function is warnings.catch_warnings:
        return not manager.keywords
    modes = (evaluate(cx, keyword.value) for keyword in manager.keywords)
    return function is np.errstate and all(v.same(m, "ignore") or v.same(m, "warn") for m in modes)


@lowers(gast.With)
def _with(cx: Context, node: Node) -> None:
    if not all(_only_quietens(cx, x.context_expr) and not x.optional_vars for x in node.items):
        refuse(
            "`with` is supported only for np.errstate and warnings.catch_warnings that quieten",
            "write out what it does",
        )
    managers = (item.context_expr.func for item in node.items)
    catches = any(evaluate(cx, manager) is not np.errstate for manager in managers)
    with cx.setting(catches_warnings=catches or cx.catches_warnings):
        run(cx, node.body)
