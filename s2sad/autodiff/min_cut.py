"""Chooses the cheapest set of values from which everything needed can be recomputed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from s2sad.ir.nodes import Var

_UNCUTTABLE = 1 << 29


def _cost(var: Var) -> int:
    """Relative bytes. An array's length is unknown, so it counts as many numbers."""
    if not var.type.in_memory:
        return 1 if var.type.kind == "b" else 8
    return (1 if var.type.kind == "b" else 8) * (50 << min(var.type.rank, 6))


def values_to_save(needed: Sequence[Var], inputs: Callable[[Var], list[Var] | None]) -> list[Var]:
    """`inputs` gives what a value is recomputed from, or None if it cannot be.

    Of equally cheap choices, this is the one with the least to recompute.
    """
    nodes = list(needed)
    numbers = {var: k for k, var in enumerate(nodes)}
    source, sink = 0, 1  # a value enters at 2k + 2 and leaves at 2k + 3
    edges = {(2 * k + 3, sink): _UNCUTTABLE for k in range(len(nodes))}
    given = []
    for k, var in enumerate(nodes):
        edges[2 * k + 2, 2 * k + 3] = _cost(var)
        operands = inputs(var)
        if operands is None:
            edges[source, 2 * k + 2] = _UNCUTTABLE
            given.append(k)
        for operand in operands or ():
            if operand not in numbers:
                numbers[operand] = len(nodes)
                nodes.append(operand)
            edges[2 * numbers[operand] + 3, 2 * k + 2] = _UNCUTTABLE
    if all(k < len(needed) for k in given):
        return [nodes[k] for k in given]

    from scipy.sparse import csgraph, csr_array

    size = 2 * len(nodes) + 2
    capacities = np.array(list(edges.values()), np.int32)
    graph = csr_array((capacities, tuple(np.array(list(edges), np.int32).T)), shape=(size, size))
    slack = (graph - csgraph.maximum_flow(graph, source, sink).flow) > 0
    near_sink = set(csgraph.breadth_first_order(slack.T, sink, return_predecessors=False).tolist())
    return [v for k, v in enumerate(nodes) if 2 * k + 3 in near_sink and 2 * k + 2 not in near_sink]
