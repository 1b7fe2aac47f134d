"""Statements that steer: branches, loops and the ways out of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable

import gast

from s2sad.frontend.core import control, frames, iteration, provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.failures import fail, refuse
from s2sad.frontend.core.frames import flag, set_flags
from s2sad.frontend.core.loops import Loop
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax.assignments import assign
from s2sad.frontend.syntax.evaluation import at, condition, conditional, evaluate, lowers, run
from s2sad.frontend.syntax.expressions import lower_call
from s2sad.frontend.syntax.generators import lower_yield
from s2sad.ir import builder as b
from s2sad.ir.nodes import next_serial

_LONGEST_STATIC_LOOP = 200


@lowers(gast.Pass, gast.Global, gast.Nonlocal)
def _nothing(cx: Context, node: Node) -> None:
    pass


@lowers(gast.Expr)
def _expression(cx: Context, node: Node) -> None:
    is_yield = isinstance(node.value, gast.Yield | gast.YieldFrom)
    if isinstance(node.value, gast.Call):
        with at(cx, node.value):
            lower_call(cx, node.value, is_wanted=False)
    else:
        (lower_yield if is_yield else evaluate)(cx, node.value)


@lowers(gast.ClassDef)
def _class(cx: Context, node: Node) -> None:
    refuse("a class cannot be defined here", "define it outside the function")


@lowers(gast.Return)
def _return(cx: Context, node: Node) -> None:
    frames.leave(cx, evaluate(cx, node.value) if node.value else None)


@lowers(gast.Break)
def _break(cx: Context, node: Node) -> None:
    cx.frame.has_break = True
    set_flags(cx, stop=True, skip=True)


@lowers(gast.Continue)
def _continue(cx: Context, node: Node) -> None:
    set_flags(cx, skip=True)


@lowers(gast.If)
def _if(cx: Context, node: Node) -> None:
    conditional(cx, node, run)


def _else_of(cx: Context, loop: Node) -> Callable[[], None] | None:
    return functools.partial(run, cx, loop.orelse) if loop.orelse else None


@lowers(gast.For)
def _for(cx: Context, node: Node) -> None:
    def body(item: PyValue) -> None:
        assign(cx, node.target, item)
        run(cx, node.body)

    iteration.loop(cx, evaluate(cx, node.iter), body, _else_of(cx, node))


@lowers(gast.While)
def _while(cx: Context, node: Node) -> None:
    frame, site = cx.frame, cx.here("test")
    outer_break, frame.has_break = frame.has_break, False
    if not (frame.is_overlay and _unroll_while(cx, node)):
        (_test_inside if site in cx.facts.unrolled else _test_before)(cx, node)
    frame.has_break = outer_break
    frames.end_loop(cx, _else_of(cx, node))


def _test_before(cx: Context, node: Node) -> None:
    site, outcomes = cx.here("test"), []

    def test() -> PyValue:
        before, mark = dict(cx.store), next_serial()
        outcomes.append(condition(cx, node.test))
        ops = b.cursor.scope.block.walk()
        acts = any(provenance.may_write(op) or op.prim.acts for op in ops)
        changed = control.changed_slots(cx, before, cx.store, mark)
        if acts or any(slot in before or _is_older(cx, slot, mark) for slot in changed):
            learn(cx.facts.unrolled, site)
        return outcomes[-1]

    Loop(cx, lambda _: run(cx, node.body), test=test).lower()
    if outcomes and outcomes[-1] is True:
        if not cx.frame.has_break and flag(cx, "value") is v.NEVER:
            fail(RuntimeError("an endless loop has ended"))
        set_flags(cx, stop=True, **({} if cx.frame.has_break else {"returned": True}))


def _is_older(cx: Context, slot: Hashable, mark: int) -> bool:
    return slot[0].serial < mark if isinstance(slot, tuple) else slot in cx.base


def _test_inside(cx: Context, node: Node) -> None:
    """The test has effects, so it moves into the body."""

    def step(end: Callable[[], None]) -> None:
        control.branch(cx, condition(cx, node.test), lambda: run(cx, node.body), end)

    iteration.until_exhausted(cx, step)


def _unroll_while(cx: Context, node: Node) -> bool:
    """An overlay's loops over ranks and axes run while lowering."""
    for count in range(_LONGEST_STATIC_LOOP):
        holds = condition(cx, node.test)
        if holds is False or flag(cx, "stop") is True:
            return True
        if holds is not True or isinstance(node.test, gast.Constant):
            return False
        with cx.within(count):
            run(cx, node.body)
        set_flags(cx, skip=False)
    return False
