"""Walks a syntax tree, handing each node to whatever has registered for its type."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

import gast

from s2sad.errors import note_place
from s2sad.frontend.core import control, frames, limits, operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax import chains
from s2sad.ir import builder as b

Handler = Callable[[Context, Node], PyValue]
_HANDLERS: dict[type, Handler] = {}


def lowers(*node_types: type) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(node_types, handler))
        return handler

    return register


def _lower(cx: Context, node: Node, what: str) -> PyValue:
    if (handler := _HANDLERS.get(type(node))) is None:
        refuse(f"`{type(node).__name__.lower()}` {what} are not supported")
    with cx.holding():
        return handler(cx, node)


@contextlib.contextmanager
def at(cx: Context, node: Node) -> Iterator[None]:
    """Attribute what is emitted to `node`; in an overlay, to the user's line that called it."""
    frame = cx.frame
    saved = frame.position, b.cursor.loc
    if getattr(node, "lineno", None) is not None:
        span = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        frame.position = type(node).__name__, *span
        if not frame.is_overlay:
            b.cursor.loc = frame.scope.source.location(node, frame.name, frame.call)
            limits.count_step(cx)
    try:
        yield
    except Exception as error:
        note_place(error, b.cursor.loc)
        raise
    finally:
        frame.position, b.cursor.loc = saved


def evaluate(cx: Context, node: Node) -> PyValue:
    if isinstance(node, gast.Constant):
        return node.value
    with at(cx, node):
        value = _lower(cx, node, "expressions")
    cx.operands.append(value)
    return value


def condition(cx: Context, node: Node) -> PyValue:
    """The truth of an expression, as a bool or a boolean variable."""
    with at(cx, node), cx.holding():
        if isinstance(node, gast.BoolOp):
            return short_circuit(cx, isinstance(node.op, gast.And), node.values, condition)
        if isinstance(node, gast.UnaryOp) and isinstance(node.op, gast.Not):
            return operations.negation(condition(cx, node.operand))
        return operations.truth(cx, evaluate(cx, node))


def short_circuit(cx: Context, is_and: bool, operands: Sequence[Node], lower: Handler) -> PyValue:
    if len(operands) == 1:
        return lower(cx, operands[0])
    split = len(operands) // 2 if len(operands) > control.LONGEST_CHAIN else 1
    first = short_circuit(cx, is_and, operands[:split], lower)
    sides = [
        lambda: short_circuit(cx, is_and, operands[split:], lower),
        lambda: not is_and if lower is condition else first,
    ]
    return control.branch(cx, operations.truth(cx, first), *(sides if is_and else sides[::-1]))


def conditional(cx: Context, node: Node, lower: Handler) -> PyValue:
    """An `if`, as a statement or as an expression."""
    step = functools.partial
    if links := chains.links(node):
        arms = [(step(condition, cx, link.test), step(lower, cx, link.body)) for link in links]
        return chains.first_of(cx, arms, step(lower, cx, links[-1].orelse))
    holds = condition(cx, node.test)
    return control.branch(cx, holds, step(lower, cx, node.body), step(lower, cx, node.orelse))


def run(cx: Context, body: Sequence[Node]) -> None:
    can_wait = cx.unreached and cx.has_host and cx.guess is None and not cx.frame.is_overlay
    if can_wait and _only_explains(body):
        control.stub(cx, "a package is about to raise an error")
    if middle := chains.middle_exit(body):
        run(cx, body[:middle])
        with at(cx, body[middle]):
            carry_on(cx, body[middle:])
        return
    for position, node in enumerate(body):
        with at(cx, node):
            is_short = isinstance(node, gast.If) and not chains.links(node)
            if is_short and _exits(node.body) != _exits(node.orelse):
                # What follows belongs to the side that stays, and then needs no flag.
                rest, sides = body[position + 1 :], (node.body, node.orelse)
                then, otherwise = ([*side, *([] if _exits(side) else rest)] for side in sides)
                conditional(cx, gast.If(node.test, then, otherwise), run)
                return
            _lower(cx, node, "statements")
            if frames.flag(cx, "skip") is not False:
                carry_on(cx, body[position + 1 :])
                return


def carry_on(cx: Context, body: Sequence[Node]) -> None:
    """Lower `body` for the paths that have not returned, broken or continued."""
    if body:
        frames.unless(cx, "skip", functools.partial(run, cx, body))


def _only_explains(body: Sequence[Node]) -> bool:
    """Whether it works out a message and raises that, which is not worth lowering in advance."""
    if len(body) < 2 or not isinstance(body[-1], gast.Raise):
        return False
    ways_out = gast.Return | gast.Break | gast.Continue | gast.Yield | gast.YieldFrom
    return not any(isinstance(node, ways_out) for part in body for node in gast.walk(part))


def _exits(body: Sequence[Node]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, gast.If):
        return _exits(last.body) and _exits(last.orelse)
    return isinstance(last, gast.Return | gast.Break | gast.Continue)
