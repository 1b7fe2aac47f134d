"""Chooses the cheapest set of values from which everything needed can be recomputed.

    e = exp(x); u = 2 * e; v = e + 1      with u and v needed: save e

That is a minimum cut, as in Moses et al., "Reverse-mode automatic differentiation and optimization
of GPU kernels via Enzyme" (2021). SciPy has a maximum flow, but importing it takes longer than all
of a small compilation.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

from s2sad.ir.nodes import Var

_UNCUTTABLE = 1 << 60
_Node = tuple[Var, int]


def values_to_save(
    needed: Sequence[Var], inputs: Callable[[Var], list[Var] | None], cost: Callable[[Var], int]
) -> list[Var]:
    """`inputs` gives what a value is recomputed from, or None if it cannot be.

    Of equally cheap choices, this is the one with the least to recompute.
    """
    # Flow runs from each needed value back to those that cannot be recomputed. A value is entered
    # at (var, 0) and left at (var, 1), and the edge between the two has its cost for capacity.
    room: dict[_Node, dict[_Node, int]] = defaultdict(dict)
    nodes, given = dict.fromkeys(needed), set[_Node]()
    waiting = list(nodes)
    for var in waiting:
        room[var, 0][var, 1] = cost(var)
        operands = inputs(var)
        given.update([(var, 1)] if operands is None else ())
        for operand in operands or ():
            room[var, 1][operand, 0] = _UNCUTTABLE
            waiting += [] if operand in nodes else [operand]
            nodes[operand] = None
    cut_off: set[_Node] = set()  # from which no more can flow, now or later
    for var in needed:
        while path := _path_from((var, 0), room, given, cut_off):
            steps = list(itertools.pairwise(path))
            flow = min(room[first][second] for first, second in steps)
            for first, second in steps:
                room[first][second] -= flow
                room[second][first] = room[second].get(first, 0) + flow
    return [var for var in nodes if (var, 0) in cut_off and (var, 1) not in cut_off]


def _path_from(
    start: _Node, room: dict[_Node, dict[_Node, int]], ends: set[_Node], cut_off: set[_Node]
) -> list[_Node]:
    """A shortest one with room on every edge. If there is none, all that was tried is cut off."""
    before = {start: start}
    for node in (waiting := [] if start in cut_off else [start]):
        if node in ends:
            path = [node]
            while path[-1] != start:
                path.append(before[path[-1]])
            return path[::-1]
        for other, free in room[node].items():
            if free and other not in before and other not in cut_off:
                before[other] = node
                waiting.append(other)
    cut_off.update(before)
    return []
