"""Long chains of alternatives: `elif`, `case`, a row of early exits.

Taken in turn, each alternative nests inside the last. That costs the square of their number to
differentiate, and Python allows only 100 levels. So long chains are lowered by halves.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gast

from s2sad.frontend import control
from s2sad.ir import builder as b
from s2sad.ir.nodes import constant

LONGEST = 12

Step = Callable[[], Any]


def first_of(arms: Sequence[tuple[Step, Step]], otherwise: Step) -> Any:
    """Lower the body of the first arm whose test holds. No test may assign to a variable."""
    none, bodies = len(arms), {len(arms): otherwise}

    def attempt(position: int) -> Any:
        test, body = arms[position]
        holds = b.known(b.as_value(test()))
        if constant(holds) is None or constant(holds):
            bodies[position] = body
        if constant(holds):
            del bodies[none]
        return control.branch(holds, lambda: position, lambda: none)

    def unless_found(found: Any, position: int) -> Any:
        is_open = none in bodies and b.as_value(found).eq(none)
        return control.branch(is_open, lambda: attempt(position), lambda: found)

    chosen = b.as_value(functools.reduce(unless_found, range(none), none))

    def pick(among: list[int]) -> Any:
        if len(among) == 1:
            return bodies[among[0]]()
        half = len(among) // 2
        return control.branch(
            chosen < among[half], lambda: pick(among[:half]), lambda: pick(among[half:])
        )

    return pick(sorted(bodies))


def assigns(tests: Iterable[Any]) -> bool:
    nodes = (node for test in tests if test for node in gast.walk(test))
    return any(isinstance(node, gast.NamedExpr) or getattr(node, "name", None) for node in nodes)


def links(node: Any) -> list[Any]:
    """An `if` and its `elif`s, or the like in an expression, if they are for `first_of`."""
    chain = [node]
    while True:
        rest = chain[-1].orelse
        rest = rest[0] if isinstance(rest, list) and len(rest) == 1 else rest
        if type(rest) is not type(node):
            is_long = len(chain) > LONGEST and not assigns(link.test for link in chain)
            return chain if is_long else []
        chain.append(rest)


def middle_exit(body: Sequence[Any]) -> int | None:
    """Where to halve a block in which many statements may leave it."""
    exits = [k for k, node in enumerate(body) if _may_leave(node)] if len(body) > LONGEST else []
    return exits[len(exits) // 2] if len(exits) > LONGEST else None


def _may_leave(statement: Any) -> bool:
    waiting = [statement]
    for node in waiting:
        if not isinstance(node, gast.expr | gast.FunctionDef):
            waiting += gast.iter_child_nodes(node)
    return any(isinstance(node, gast.Return | gast.Break | gast.Continue) for node in waiting)
