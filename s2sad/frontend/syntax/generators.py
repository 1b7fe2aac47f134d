"""Generator functions. The body is inlined, and each `yield` is an iteration of its consumer."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field

import gast

from s2sad.frontend.core import frames, iteration
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Pairs
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.kinds import Body
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.iterators.lazy import Iterator
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax.evaluation import evaluate
from s2sad.frontend.syntax.inlining import bind, inline
from s2sad.ir import builder as b


@dataclass
class _Consumers:
    """Of the generators being inlined, by the scope around each."""

    of: dict[v.Scope | None, Body] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Generator(Iterator):
    closure: PyValue
    args: tuple[PyValue, ...]
    keywords: Pairs

    @property
    def drives_its_loop(self) -> bool:
        return True

    def may_be_endless(self, cx: Context) -> bool:
        return cx.kind_of((self.args, self.keywords)).may_be_endless(cx) or any(
            isinstance(node, gast.While)
            or getattr(node, "attr", getattr(node, "id", None)) in ("count", "cycle", "repeat")
            for node in gast.walk(self.closure.node)
        )

    def run(self, cx: Context, body: Body, small_unrolls: bool) -> None:
        consumer, guard = cx.frame, b.cursor.scope.intercept

        def give(value: PyValue) -> None:
            """What the consumer raises is not the generator's to catch."""
            scope = b.cursor.scope
            own, scope.intercept = scope.intercept, guard
            try:
                frames.hand_over(cx, consumer, body, value)
            finally:
                scope.intercept = own

        self.inline(cx, give)

    def inline(self, cx: Context, give: Body) -> None:
        """`give` lowers what happens at each `yield`."""
        link = self.closure.scope.child()
        cx.notes(_Consumers).of[link] = give
        callee = dataclasses.replace(self.closure, scope=link).callee(cx)
        inline(cx, callee, bind(cx, callee, self.args, dict(self.keywords)))


def lower_yield(cx: Context, node: Node) -> None:
    value = evaluate(cx, node.value) if node.value else None
    give = cx.notes(_Consumers).of[cx.frame.scope.parent]
    if isinstance(node, gast.YieldFrom):
        iteration.loop(cx, value, give)
    else:
        give(value)
