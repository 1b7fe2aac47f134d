"""Finds the carried values that a trip of their loop may hand on as they are."""

from __future__ import annotations

from s2sad.ir.nodes import Block, Op, Value


def passed_along(loop: Op, position: int, through: tuple[str, ...] = ()) -> set[Value]:
    """The values by which a carried one may become its own update, with both of those.

    The way may lead through the sides of branches, inner loops, and the operations `through`.
    """
    sources: dict[Value, list[Value]] = {loop.carried[position]: []}
    _follow(loop.body, through, sources)
    found: set[Value] = set()
    waiting = [loop.body.results[position]]
    while waiting:
        if (value := waiting.pop()) in sources and value not in found:
            found.add(value)
            waiting += sources[value]
    return found


def _follow(block: Block, through: tuple[str, ...], sources: dict[Value, list[Value]]) -> None:
    for op in block.ops:
        given: list[list[Value]] = [op.args] if op.name in through else []
        if op.is_loop:
            given = [
                [init] if init in sources and passed_along(op, k, through) else []
                for k, init in enumerate(op.inits)
            ]
        elif op.blocks:
            for side in op.blocks:
                _follow(side, through, sources)
            given = list(map(list, zip(*(side.results for side in op.blocks), strict=True)))
        for result, options in zip(op.results, given, strict=False):
            if any(value in sources and value.type.rank == result.type.rank for value in options):
                sources[result] = options
