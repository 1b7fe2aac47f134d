"""Generator functions. The body is inlined, and each `yield` is an iteration of its consumer."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass, field

import gast

from s2sad.frontend.core import frames, iteration
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Pairs
from s2sad.frontend.core.context import Context, Frame
from s2sad.frontend.core.kinds import Body
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.iterators.lazy import Iterator
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax.evaluation import evaluate
from s2sad.frontend.syntax.inlining import bind, inline


@dataclass
class _Consumers:
    """Of the generators being inlined, by the scope around each."""

    of: dict[v.Scope | None, tuple[Frame, Body]] = field(default_factory=dict)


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
        link = self.closure.scope.child()
        cx.notes(_Consumers).of[link] = cx.frame, body
        callee = dataclasses.replace(self.closure, scope=link).callee(cx)
        inline(cx, callee, bind(cx, callee, self.args, dict(self.keywords)))


def lower_yield(cx: Context, node: Node) -> None:
    value = evaluate(cx, node.value) if node.value else None
    give = functools.partial(frames.hand_over, cx, *cx.notes(_Consumers).of[cx.frame.scope.parent])
    if isinstance(node, gast.YieldFrom):
        iteration.loop(cx, value, give)
    else:
        give(value)
