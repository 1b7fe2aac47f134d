"""`try` and `with` statements.

An exception that is certain while lowering goes to its handler. One that depends on the data
cannot, so the program is written for the case that none is raised, and refuses if one is.
"""

from __future__ import annotations

import warnings
from typing import Any

import gast
import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend import expressions, generators, names, statements
from s2sad.frontend import values as v
from s2sad.frontend.state import PathEnded, refuse, require, trace
from s2sad.ir import builder as b
from s2sad.ir import templates
from s2sad.ir.nodes import Block, Op

_HINT = "test the condition with `if` instead"


class TryRefusal(UnsupportedError):
    """Raised at first, since a helper that sees only constants is better run as it is."""


def refuse_unless(condition: Any, reason: str, hint: str | None = None) -> None:
    """A refusal that only the run can decide on."""
    message = UnsupportedError(reason, b.cursor.loc, hint).for_a_check()
    require(condition, UnsupportedError, message)


def _raised_class(op: Op) -> Any:
    if op.name == "check_index":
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
    if op.name == "call":
        inner = op.callee.all_ops()
        if any(x.name == "opaque" or _handler_for(x, caught) is not None for x in inner):
            refuse("a recursive or large function may raise inside this `try`", _HINT)
    elif op.name == "opaque":
        refuse("what outside code raises inside this `try` cannot be caught", _HINT)
    elif (position := _handler_for(op, caught)) is not None:
        if op.name == "check_index":
            # A catch-all is not there for a bad index, which is left to be raised.
            if not issubclass(Exception, caught[position]):
                refuse("catching an IndexError is not supported", _HINT)
            return
        reason = f"{_raised_class(op).__name__} was raised, and cannot be caught in a derivative"
        message = templates.Literal(str(UnsupportedError(reason, op.loc, _HINT)))
        error = templates.Invoke(templates.Literal(UnsupportedError), (message,))
        op.attrs = op.attrs | {"error": error} | ({"native": None} if op.name == "check" else {})


def attempt(node: Any) -> None:
    current = trace()
    if node.finalbody:
        refuse("`finally` is not supported", "run its statements after the others")
    if not current.inputs.uses.enters_try:
        raise TryRefusal("`try` statements are not supported here", b.cursor.loc, _HINT)
    caught = [expressions.evaluate(h.type) if h.type else BaseException for h in node.handlers]
    block = b.cursor.scope.block
    first, handler = len(block.ops), None
    try:
        statements.run(node.body)
    except PathEnded:
        last = block.ops[-1] if len(block.ops) > first else None
        handler = _handler_for(last, caught) if last and last.name == "raise" else None
        if handler is None:
            raise
        if generators.yields(node):  # the loop over it may have raised this
            refuse("an exception cannot be caught round a `yield`", _HINT)
        block.ops.pop()
    finally:
        for op in Block(ops=block.ops[first:]).walk():
            _refuse_when_raised(op, caught)
    if handler is None:
        statements.carry_on(node.orelse)
        return
    if (name := node.handlers[handler].name) is not None:
        names.store(name.id, v.Poison("a caught exception cannot be used", _HINT))
    statements.run(node.handlers[handler].body)


def _only_quietens(manager: Any) -> bool:
    """Whether this context manager decides nothing but which warnings are shown."""
    if not isinstance(manager, gast.Call) or manager.args:
        return False
    function = expressions.evaluate(manager.func)
    if function is warnings.catch_warnings:
        return not manager.keywords
    modes = (expressions.evaluate(keyword.value) for keyword in manager.keywords)
    return function is np.errstate and all(v.same(m, "ignore") or v.same(m, "warn") for m in modes)


def enter(node: Any) -> None:
    if not all(_only_quietens(item.context_expr) and not item.optional_vars for item in node.items):
        refuse(
            "`with` is supported only for np.errstate and warnings.catch_warnings that quieten",
            "write out what it does",
        )
    inputs, managers = trace().inputs, (item.context_expr.func for item in node.items)
    catches = any(expressions.evaluate(manager) is not np.errstate for manager in managers)
    inputs.catching_warnings += catches
    try:
        statements.run(node.body)
    finally:
        inputs.catching_warnings -= catches
