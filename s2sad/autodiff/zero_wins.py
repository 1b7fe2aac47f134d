"""Finds where the chain rule must let zero win over an infinity or a NaN.

    y = where(x > 0, u * v, 0.0)    ->    d_u = chain(d_product, v)
    y = sum(u * v)                  ->    d_u = d_product * v

A plain product will do unless a selection may have zeroed the cotangent, or a slope may be infinite
where the result is finite. `chain` has the strong zero of Knuth, "Two notes on notation" (1992).
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from s2sad.autodiff.activity import Activity
from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory, root
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Op, Value, Var, constant
from s2sad.ir.shapes import extent_of, static_shape
from s2sad.primitives import arrays, reductions, writes
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise

_KEEP_INFINITIES = (f.multiply, reductions.matmul, f.cast, f.log, f.log1p, f.log2, f.log10)


def tangents_at_risk(activity: Activity) -> set[Op]:
    """The operations that an infinite tangent may reach."""
    ops, node = list(activity.entry.all_ops()), activity.memory.node
    nodes = activity.reached_from(op.result for op in ops if op.prim.is_steep(op))
    return {op for op in ops if any(node(arg) in nodes for arg in op.args)}


def cotangents_at_risk(activity: Activity, used: Container[Value]) -> set[Op]:
    """The operations whose cotangent may be infinite, or be zero beside an infinite slope."""
    ops, node = list(filter(activity.is_active_op, activity.entry.all_ops())), activity.memory.node
    infinite = activity.reaching(arg for op in ops if op.prim.is_singular(op) for arg in op.args)
    risky = {op for op in ops if any(v not in used or node(v) in infinite for v in op.results)}
    # An overflow that nothing can hide shows in the value, which then has no slope to get right.
    hidden = activity.reaching(v for op in ops for v in _may_hide_infinity(op))
    for op in (op for op in ops if isinstance(op.prim, Elementwise) and op.prim.is_steep(op)):
        is_hidden = node(op.result) in hidden and not _is_shifted(op.args[0], activity.memory)
        risky.update([op] if is_hidden or op.prim is not f.exp else ())
    return risky


def _may_hide_infinity(op: Op) -> list[Value]:
    """The operands that can be infinite while the result is finite."""
    if op.is_region or op.prim.linear or op.family is Family.SUM or op.prim in _KEEP_INFINITIES:
        return []
    exponent = constant(op.args[1]) if op.prim is f.power else None
    grows = isinstance(exponent, int | float) and exponent > 0
    return op.args[1:] if op.prim is f.divide or grows else op.args


def _is_shifted(exponent: Value, memory: Memory) -> bool:
    """Whether it is `x - max(x)`, as in a softmax, and so at most zero."""
    if not (difference := exponent.made_by(f.subtract)):
        return False
    scores, shift = difference.args
    axes = list(range(scores.type.rank))
    if kept := shift.made_by(arrays.view):
        entries = list(arrays.subscripts(kept))
        axes = [k for k, entry in enumerate(entries) if not arrays.is_whole(entry)]
        shift = kept.args[0] if all(entries[k] is None for k in axes) else shift
    largest = shift.made_by(reductions.largest)
    if not largest or any(map(memory.is_written, (exponent, scores, shift))):
        return False
    return largest.args[0] is scores and list(largest.attrs["axes"]) == axes


class Uses:
    """Finds the values of which every entry reaches the output, whenever they are computed."""

    def __init__(self, activity: Activity) -> None:
        self.activity, self.memory = activity, activity.memory
        # A value is surely used if all the values in one of its reasons are.
        self.reasons: dict[Value, list[Sequence[Value]]] = defaultdict(list)
        self.received: dict[Value, list[Value]] = defaultdict(list)  # a result, by all the callers
        self.loops: dict[Op, tuple[Op, ...]] = {}  # those around each operation
        for output in activity.outputs if activity.derivation.mode == "gradient" else ():
            self.reasons[output].append([])
        for function in activity.entry.reachable():
            self._within(function.body, set(), ())
        for value, results in self.received.items():
            self.reasons[value].append(results)
        made = (op for op in self.loops if op.prim is arrays.allocate)
        self.fills = {op for op in self.loops if op.attrs.get("fills")}  # these replace nothing
        self.fills.update(write for op in made for write in self._first_writes(op))

    def surely_used(self) -> set[Value]:
        used = {v for v in self.reasons if self.activity.is_active(v) and self._keeps_all(v)}
        order = sorted(used, key=lambda v: -getattr(v, "serial", 0))
        while True:
            count = len(used)
            for value in order:
                if value in used and not any(map(used.issuperset, self.reasons[value])):
                    used.remove(value)
            if len(used) == count:
                return used

    def _keeps_all(self, value: Value) -> bool:
        """Whether no write replaces anything that was put into `value`."""
        if not self.memory.is_written(value):
            return True
        group = self.memory.of(value)
        is_lone = group.roots == [value] and not group.is_aliased
        return is_lone and all(op.attrs.get("add") or op in self.fills for op in group.writes)

    def _first_writes(self, made: Op) -> list[Op]:
        """The writes into new memory, if each goes to entries of its own."""
        group = self.memory.of(made.result)
        if len(group.roots) > 1 or group.is_aliased or not group.writes:
            return []
        places = [_leading_indexes(write, made.result) for write in group.writes]
        loops = {loop for write in group.writes for loop in self.loops[write]} - {*self.loops[made]}
        if len(places) > 1:
            fixed = {tuple(map(constant, at)) for at in places if len(at) == len(places[0])}
            are_apart = not loops and len([at for at in fixed if None not in at]) == len(places)
        else:
            is_plain = group.writes[0].prim in (writes.store, writes.assign)
            are_apart = is_plain and all(op.is_for and op.index in places[0] for op in loops)
        return group.writes if are_apart else []

    def _within(self, block: Block, outer: set[Var], loops: tuple[Op, ...]) -> None:
        """`block` is sure to run once the values `outer` have been computed."""
        local = outer.union(block.defined())
        entries: dict[Value, dict[Hashable, Value]] = defaultdict(dict)
        for op in filter(self.activity.is_active_op, block.ops):
            self.loops[op] = loops
            for value, reason in self._uses(op, entries):
                # Only a use after the last write sees all that was written.
                if value in local and not self.memory.written_after(value, op):
                    self.reasons[value].append(reason)
            runs = op.is_for and op.step > 0 and b.is_surely_less(*op.limits)
            for inner in op.blocks:
                self._within(inner, local if runs else set(), (*loops, op) if op.is_loop else loops)
            for inner in op.blocks[op.is_while :]:
                inside = set(inner.defined())
                for k, value in enumerate(inner.results):
                    if value in inside:
                        again = [op.carried[k]] if op.is_loop else []
                        self.reasons[value].append([op.results[k], *again])
            for k, result in enumerate(op.results if op.is_call else ()):
                self.received[op.callee.body.results[k]].append(result)

    def _uses(
        self, op: Op, entries: dict[Value, dict[Hashable, Value]]
    ) -> Iterator[tuple[Value, Sequence[Value]]]:
        """The operands of which `op` takes in every entry, each with what it makes of them."""
        if op.is_call:
            yield from ((arg, [p]) for arg, p in zip(op.args, op.callee.params, strict=True))
        elif op.is_loop:
            yield from zip(op.inits, zip(op.carried, op.results, strict=True), strict=True)
            yield from ((row.args[0], row.results) for row in op.body.ops if _is_each_row(row, op))
        elif op.prim.writes and op.prim.linear:
            yield op.args[1], [root(op.args[0])]
        elif op.prim is arrays.load and (shape := static_shape(op.args[0])):
            index = tuple(map(constant, _leading_indexes(op, op.args[0])))
            if len(index) == len(shape) and None not in index:
                (read := entries[op.args[0]])[index] = op.result
                if len(read) == math.prod(shape) and not self.memory.is_written(op.args[0]):
                    yield op.args[0], list(read.values())
        elif not op.prim.selects and not self.activity.is_stopped(op):
            yield from ((op.args[k], op.results) for k in op.prim.differentiable(op))


def _leading_indexes(access: Op, array: Value) -> list[Value]:
    """The integers, none of them negative, that `access` puts on the first axes of `array`."""
    given: list[Any] = access.args[1 + access.prim.writes :] if access.prim.accesses_entry else []
    if access.args[0] is not array:
        part = access.args[0].made_by(arrays.view)
        given = list(arrays.subscripts(part)) if part and part.args[0] is array else []
    is_plain = access.prim.accesses_entry or access.prim is writes.assign
    return list(takewhile(lambda k: is_plain and isinstance(k, Value) and k.bounds[0] >= 0, given))


def _is_each_row(op: Op, loop: Op) -> bool:
    """Whether `op` reads `table[i]`, in a `loop` over all the rows of that."""
    if op.prim not in (arrays.load, arrays.view) or op.args[1:2] != loop.indexes:
        return False
    is_all = loop.is_counted and (constant(loop.args[0]), loop.step) == (0, 1)
    is_whole = all(bound.type.is_object for bound in op.args[2:])
    return is_all and is_whole and op.args[0].shape[:1] == (extent_of(loop.args[1]),)
