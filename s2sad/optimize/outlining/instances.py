"""Finds the operations that came from one inlined call, and what goes into and out of them.

Optimisation has blurred the edges. It has hoisted some operations out of a call, and lets later
calls share what the first one computed. Each instance takes such operations back as its own.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Hashable, Iterable, Mapping
from typing import Any

from s2sad.errors import Location
from s2sad.ir.call_sites import CallSite
from s2sad.ir.families import Family
from s2sad.ir.nodes import Axis, Block, Extent, Op, Value, Var, free_in
from s2sad.ir.shapes import extent_of
from s2sad.ir.types import INT
from s2sad.optimize.outlining.naming import stored_name

Marks = Mapping[Any, Hashable]  # the `mark_of` each variable, before any call was outlined


def sites_of(op: Op) -> list[CallSite]:
    """The inlined calls that `op` is part of, from the inside out."""
    callers = op.loc.caller.stack() if op.loc and op.loc.caller else ()
    return [place for place in callers if isinstance(place, CallSite)]


def span_of(place: Location | None) -> Hashable:
    return place and (place.file, place.line, place.column, place.end_column)


def mark_of(value: Value) -> Hashable:
    """What a variable keeps through the passes. This only decides names and their order."""
    return value.name, value.op and value.op.loc


def _is_repeatable(op: Op) -> bool:
    return op.is_pure and not op.prim.effect and len(op.results) == 1


def _is_cheap(op: Op) -> bool:
    return _is_repeatable(op) and op.prim.is_cheap(op)


class Instance:
    def __init__(self, site: CallSite, block: Block, ops: list[Op], marks: Marks) -> None:
        self.site, self.block, self.ops, self._marks = site, block, ops, marks
        self.own = set(Block(ops=ops).walk())
        self._steps = {(span_of(op.loc), op.prim) for op in self.own}
        self._arguments = [(k, mark_of(v)) for k, v in site.arguments.items() if isinstance(v, Var)]
        self.declared = {mark_of(var): name for var, name in site.results.items()}
        given = filter(self._is_argument, free_in(Block(ops=ops)))
        self._extents = {extent for var in given for extent in var.shape}
        self._follows = functools.cache(self._follows_from_arguments)
        self.body, inputs = Block(), set[Var]()
        self._known = Block(ops=ops).all_defined()
        for op in ops:
            self._take(op, inputs)
        by_age = sorted(inputs, key=lambda var: var.serial)
        self.names = {var: self._claim(var) for var in by_age}
        self.params = sorted(self.names, key=lambda var: self.position(self.names[var]))
        self._axes: dict[Extent, Axis] = {}
        for array in self.params:
            for axis, extent in enumerate(array.shape):
                self._axes.setdefault(extent, Axis(array, axis))
        self.params = [var for var in self.params if not self.axis_measured(var)]

    def _take(self, op: Op, inputs: set[Var]) -> None:
        """Adds `op` to the body, after what it needs and had better be computed again."""
        for var in op.free_variables():
            if var not in self._known:
                self._known.add(var)
                is_own = var.op and (self._follows(var) or self._is_missing(var.op))
                if var.op and is_own and not self._is_given(var):
                    self._take(var.op, inputs)
                else:
                    inputs.add(var)
        self.body.ops.append(op)

    def _is_argument(self, var: Value) -> bool:
        return any(mark == self._marks.get(var) for _, mark in self._arguments)

    def _is_given(self, var: Var) -> bool:
        """Whether it is an argument, or the length of one."""
        is_length = var.op is not None and var.op.family is Family.LENGTH
        return self._is_argument(var) or (extent_of(var) if is_length else var) in self._extents

    def _claim(self, var: Var) -> str | None:
        """The name of the parameter as which `var` was passed."""
        found = next((pair for pair in self._arguments if pair[1] == self._marks.get(var)), None)
        return found and self._arguments.pop(self._arguments.index(found))[0]

    def position(self, name: str | None) -> float:
        """What was not passed by name came in the first container, or else from a closure."""
        given = self.site.arguments
        name = name or next((key for key in given if given[key] is None), None)
        return list(given).index(name) if name else len(given)

    def _follows_from_arguments(self, value: Value) -> bool:
        if not isinstance(value, Var) or self._is_given(value):
            return True
        op = value.op if value.op and _is_cheap(value.op) else None
        return bool(op and op.free_variables() and all(map(self._follows, op.args)))

    def _is_missing(self, op: Op) -> bool:
        """Whether `op` is a step of this function for which the instance has no operation."""
        definition = span_of(self.site.definition)
        others = set(sites_of(op)).difference(self.site.caller.stack() if self.site.caller else ())
        is_step = any(span_of(site.definition) == definition for site in others)
        is_absent = self.site in sites_of(op) or (span_of(op.loc), op.prim) not in self._steps
        return is_step and is_absent and _is_repeatable(op) and op.family is not Family.LENGTH

    def axis_measured(self, value: Value) -> Axis | None:
        """The axis of one of the inputs that `value` is the length of."""
        if not isinstance(value, Var) or self.names.get(value) or value.type != INT:
            return None
        if value.op and value.op.family is Family.LENGTH:
            return self._axes.get(extent_of(value))
        return self._axes.get(value) if value.op else None

    def find_results(self, used: Container[Value]) -> None:
        """`used` has the variables that other code needs."""
        self.kept: list[Op] = []  # the operations that the caller goes on doing for itself
        inside: set[Value] = set()  # what the caller could not get by indexing and one cheap step
        for op in self.ops:
            is_simple = _is_cheap(op) and inside.isdisjoint(op.args)
            is_indexing = is_simple and (op.prim.is_view(op) or not op.result.type.is_inexact)
            if is_simple and (is_indexing or op.result in used) and not self.is_returned(op.result):
                self.kept.append(op)
            else:
                inside.update(op.results)
        order = {mark: k for k, mark in enumerate(self.declared)}
        results = [var for op in self.ops for var in op.results if var in inside and var in used]
        results.sort(key=lambda var: order.get(self._marks.get(var), len(order)))
        # The caller can measure the lengths of the results.
        axes = {n: Axis(var, k) for var in results for k, n in enumerate(var.shape)}
        self.lengths = {v: axes[v] for v in results if v in axes and not self.is_returned(v)}
        self.body.results = [var for var in results if var not in self.lengths]

    def is_returned(self, result: Value) -> bool:
        """Whether the user's function returns `result`. It may store it in an object instead."""
        return self._marks.get(result) in self.declared

    def inner_name(self, result: Value) -> str | None:
        return self.declared.get(self._marks.get(result), result.name) or stored_name(result)


def find_instances(top: Block, sites: Iterable[CallSite], marks: Marks) -> list[Instance]:
    """Of those of `sites` whose operations stand together. None of the sites may hold another."""
    wanted, found = set(sites), {}

    def visit(block: Block) -> None:
        owners = [next(filter(wanted.__contains__, sites_of(op)), None) for op in block.ops]
        first = {site: k for k, site in reversed(list(enumerate(owners)))}
        last = {site: k for k, site in enumerate(owners)}
        for site in filter(None, last):
            span = range(first[site], last[site] + 1)
            if all(owners[k] is site or block.ops[k].loc is None for k in span):
                found[site] = block, block.ops[span.start : span.stop]
        for op, owner in zip(block.ops, owners, strict=True):
            for inner in () if owner else op.blocks:
                visit(inner)  # what it finds takes the place of what was hoisted from there

    visit(top)
    return [Instance(site, *place, marks) for site, place in found.items()]
