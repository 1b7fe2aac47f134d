"""Recognises the carried values that only gather a sum or an extreme, and says in what type."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np

from s2sad.ir.aliases import flows
from s2sad.ir.builder import is_relabelling
from s2sad.ir.nodes import Block, Function, Op, Value
from s2sad.ir.types import Type

FEW_TERMS = 32  # so many can be added up in any type
_ROUNDING = ("floor", "ceil", "trunc", "rint", "sign", "floor_divide", "remainder", "fmod")


def widened(of: Type) -> Type:
    """The type in which many terms of the type `of` can be added up."""
    return replace(of, dtype=np.promote_types(of.dtype, np.float64)) if of.is_inexact else of


def is_narrow(of: Type) -> bool:
    return widened(of) != of


def additions(loop: Op, position: int) -> list[Op] | None:
    """The operations that add to a carried number, if nothing else in the loop looks at it."""
    return _steps(loop, position, ("add", "accumulate", "subtract"))


def running_extreme(loop: Op, position: int) -> str | None:
    """The name of the operation by which a carried number only gathers a maximum or a minimum."""
    return next((n for n in ("running_max", "running_min") if _steps(loop, position, (n,))), None)


def _steps(loop: Op, position: int, joins: tuple[str, ...]) -> list[Op] | None:
    """The operations that take a carried number to its update, if all are among `joins`."""
    param = loop.carried[position]
    if not param.type.is_scalar or position == loop.attrs["until"]:
        return None
    partial: set[Value] = {param}
    found: list[Op] = []
    if not all(_follow(block, joins, partial, found) for block in loop.blocks):
        return None
    ends = [k for k, value in enumerate(loop.body.results) if value in partial]
    return found if ends == [position] else None


def _follow(block: Block, joins: tuple[str, ...], partial: set[Value], found: list[Op]) -> bool:
    """Extends `partial`, the values that are the total so far. False if one is used otherwise."""
    for op in block.ops:
        uses = [arg in partial for arg in op.args]
        if op.blocks:
            if not _follow_region(op, joins, partial, found):
                return False
        elif any(uses):
            if op.name in joins and sum(uses) == 1 and (uses[0] or op.name != "subtract"):
                found.append(op)
            elif not (is_relabelling(op) or (op.name == "where" and uses == [False, True, True])):
                return False
            if not op.result.type.is_scalar:
                return False
            partial.add(op.result)
    return True


def _follow_region(op: Op, joins: tuple[str, ...], partial: set[Value], found: list[Op]) -> bool:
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
        for var in () if op.blocks or op.name == "call" else op.results:
            sources[var] += op.args
        if op.name in _ROUNDING or (op.name == "cast" and not op.result.type.is_inexact):
            waiting += op.args
        elif op.name in ("if", "where"):
            waiting.append(op.args[0])
        elif op.name == "while":
            waiting += op.blocks[0].results
        if op.is_loop and op.attrs["until"] is not None:
            waiting.append(op.carried[op.attrs["until"]])
    found: set[Value] = set()
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += sources[value]
    return found


def can_reorder(loop: Op, position: int, decisive: set[Value]) -> bool:
    """Whether a carried value is a sum whose terms may be added in another order.

    Ten steps of 0.1 make less than 1.0, and a test of that must come out as it does in Python.
    """
    found, of = additions(loop, position), loop.carried[position].type
    if found is None or of.kind not in "if":
        return False
    is_free = of.kind == "i" or all(op.name == "accumulate" for op in found)
    return is_free or (of.dtype.itemsize == 8 and loop.results[position] not in decisive)
