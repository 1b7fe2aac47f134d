"""Long chains of alternatives: `elif`, `case`, a row of early exits.

Taken in turn, each alternative nests inside the last. That costs the square of their number to
differentiate, and Python allows only 100 levels. So long chains are lowered by halves.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

import gast

from s2sad.frontend.core import control, iteration
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.control import LONGEST_CHAIN
from s2sad.frontend.core.kinds import Lazy
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.source.bindings import Node
from s2sad.ir import builder as b
from s2sad.ir.nodes import constant


def first_of(cx: Context, arms: Sequence[tuple[Lazy, Lazy]], otherwise: Lazy) -> PyValue:
    """Lower the body of the first arm whose test holds. No test may assign to a variable."""
    none, bodies = len(arms), {len(arms): otherwise}

    def attempt(position: int) -> PyValue:
        test, body = arms[position]
        holds = b.known(b.as_value(test()))
        if constant(holds) is None or constant(holds):
            bodies[position] = body
        if constant(holds):
            del bodies[none]
        return control.branch(cx, holds, lambda: position, lambda: none)

    def unless_found(found: PyValue, position: int) -> PyValue:
        is_open = none in bodies and b.as_value(found).eq(none)
        return control.branch(cx, is_open, lambda: attempt(position), lambda: found)

    chosen = b.as_value(functools.reduce(unless_found, range(none), none))
    return iteration.by_halves(cx, chosen, sorted(bodies), lambda position: bodies[position]())


def assigns(tests: Iterable[Node]) -> bool:
    nodes = (node for test in tests if test for node in gast.walk(test))
    return any(isinstance(node, gast.NamedExpr) or getattr(node, "name", None) for node in nodes)


def links(node: Node) -> list[Node]:
    """An `if` and its `elif`s, or the like in an expression, if they are for `first_of`."""
    chain = [node]
    while True:
        rest = chain[-1].orelse
        rest = rest[0] if isinstance(rest, list) and len(rest) == 1 else rest
        if type(rest) is not type(node):
            is_long = len(chain) > LONGEST_CHAIN and not assigns(link.test for link in chain)
            return chain if is_long else []
        chain.append(rest)


def middle_exit(body: Sequence[Node]) -> int | None:
    """Where to halve a block in which many statements may leave it."""
    exits = (
        [k for k, node in enumerate(body) if _may_leave(node)] if len(body) > LONGEST_CHAIN else []
    )
    return exits[len(exits) // 2] if len(exits) > LONGEST_CHAIN else None


def _may_leave(statement: Node) -> bool:
    waiting = [statement]
    for node in waiting:
        if not isinstance(node, gast.expr | gast.FunctionDef):
            waiting += gast.iter_child_nodes(node)
    return any(isinstance(node, gast.Return | gast.Break | gast.Continue) for node in waiting)
