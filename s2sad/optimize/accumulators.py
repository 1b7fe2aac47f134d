"""Recognises the carried values of a loop that only gather a sum or an extreme."""

from __future__ import annotations

from collections import defaultdict

from s2sad.ir import sums
from s2sad.ir.aliases import flows
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise

Joins = tuple[Elementwise, ...]


def additions(loop: Op, position: int) -> list[Op] | None:
    """The operations that add to a carried number, if nothing else in the loop looks at it."""
    return _steps(loop, position, (f.add, f.accumulate, f.subtract))


def running_extreme(loop: Op, position: int) -> Elementwise | None:
    """The operation by which a carried number only gathers a maximum or a minimum."""
    return next((n for n in (f.running_max, f.running_min) if _steps(loop, position, (n,))), None)


def _steps(loop: Op, position: int, joins: Joins) -> list[Op] | None:
    """The operations that take a carried number to its update, if all are among `joins`."""
    param = loop.carried[position]
    if not param.type.is_scalar or position == loop.until:
        return None
    partial: set[Value] = {param}
    found: list[Op] = []
    if not all(_follow(block, joins, partial, found) for block in loop.blocks):
        return None
    ends = [k for k, value in enumerate(loop.body.results) if value in partial]
    return found if ends == [position] else None


def _follow(block: Block, joins: Joins, partial: set[Value], found: list[Op]) -> bool:
    """Extends `partial`, the values that are the total so far. False if one is used otherwise."""
    for op in block.ops:
        uses = [arg in partial for arg in op.args]
        if op.blocks:
            if not _follow_region(op, joins, partial, found):
                return False
        elif any(uses):
            is_choice = op.prim is f.where and uses == [False, True, True]
            if op.prim in joins and sum(uses) == 1 and (uses[0] or op.prim is not f.subtract):
                found.append(op)
            elif not (op.prim.is_relabelling(op) or is_choice):
                return False
            if not op.result.type.is_scalar:
                return False
            partial.add(op.result)
    return True


def _follow_region(op: Op, joins: Joins, partial: set[Value], found: list[Op]) -> bool:
    if op.is_loop:
        if not partial.isdisjoint(op.limits):
            return False
        partial.update(p for p, init in zip(op.carried, op.inits, strict=True) if init in partial)
    if not all(_follow(block, joins, partial, found) for block in op.blocks):
        return False
    sources = (op.inits, op.body.results) if op.is_loop else [side.results for side in op.blocks]
    for result, first, second in zip(op.results, *sources, strict=True):
        if (first in partial) != (second in partial):
            return False
        if first in partial:
            partial.add(result)
    return True


def decisive_values(entry: Function) -> set[Value]:
    """The numbers whose last digit may choose a path or an integer, through other numbers."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    waiting: list[Value] = []
    for op in entry.all_ops():
        for flow in flows(op):
            sources[flow.target].append(flow.source)
        for var in () if op.is_region else op.results:
            sources[var] += op.args
        jumps = isinstance(op.prim, Elementwise) and op.prim.jumps
        if jumps or (op.prim is f.cast and not op.result.type.is_inexact):
            waiting += op.args
        elif op.is_if or op.prim is f.where:
            waiting.append(op.args[0])
        elif op.is_while:
            waiting += op.blocks[0].results
        if op.is_loop and op.until is not None:
            waiting.append(op.carried[op.until])
    return reached(waiting, sources.__getitem__)


def can_reorder(loop: Op, position: int, decisive: set[Value]) -> bool:
    """Whether a carried value is a sum whose terms may be added in another order.

    Ten steps of 0.1 make less than 1.0, and a test of that must come out as it does in Python.
    """
    found, of = additions(loop, position), loop.carried[position].type
    if found is None or of.kind not in "ifc":
        return False
    is_free = of.kind == "i" or all(op.prim is f.accumulate for op in found)
    return is_free or (not sums.is_narrow(of) and loop.results[position] not in decisive)
