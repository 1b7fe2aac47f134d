"""Which arrays and lists may be the same memory, and when that memory is written.

Design note (alias classes). A root is an array that is not a view. Roots flow into one another
at branches, loops and calls. Where neither end is written after such a flow, nobody can tell
it from a copy, so the two stay in different classes and each is treated as a value. Only flows
that a write can see, and flows through lists, put two roots in one class.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.types import Type


def root(value: Value) -> Value:
    while value.op is not None and value.op.prim.is_view(value.op):
        value = value.op.args[0]
    return value


class Flow(NamedTuple):
    """`source` becomes `target` at `place`: an operation, or the end of a block."""

    source: Value
    target: Var
    place: Op | Block
    is_argument: bool = False


def flows(op: Op) -> Iterator[Flow]:
    """How values move through a branch, a loop or a call."""
    if op.is_if:
        for block in op.blocks:
            for source, target in zip(block.results, op.results, strict=True):
                yield Flow(source, target, block)
    elif op.is_loop:
        rows = zip(op.inits, op.carried, op.body.results, op.results, strict=True)
        for init, param, update, result in rows:
            yield Flow(init, param, op)
            yield Flow(update, param, op.body)
            yield Flow(param, result, op.body)
    elif op.is_call:
        for arg, param in zip(op.args, op.callee.params, strict=True):
            yield Flow(arg, param, op, is_argument=True)
        for source, target in zip(op.callee.body.results, op.results, strict=False):
            yield Flow(source, target, op.callee.body)


@dataclass(eq=False)
class AliasClass:
    roots: list[Value]
    fields: dict[int, AliasClass] = field(default_factory=dict)
    writes: list[Op] = field(default_factory=list)
    # True once two variables of the class may be one array, other than by a call's argument.
    is_aliased: bool = False
    merged_into: AliasClass | None = None


class Aliases:
    """The coarse view: anything that flows anywhere joins the class there."""

    def __init__(self, entry: Function) -> None:
        self._classes: dict[Hashable, AliasClass] = {}
        self.flows: list[Flow] = []
        for op in entry.all_ops():
            if op.is_region:
                self.flows += (flow for flow in flows(op) if flow.target.type.in_memory)
                continue
            if op.prim.may_alias(op):
                self.flows.append(Flow(op.args[0], op.result, op))
            for position, entry_value in enumerate(op.prim.record(op)):
                if entry_value.type.in_memory:
                    self._merge(self.field(op.args[0], position), self.of(entry_value), True)
            for target in op.prim.written(op):
                self.of(target).writes.append(op)
        for param in entry.params:
            if param.type.is_list:
                self._join_alike(self.of(param), param.type, {})
        self._follow_flows(entry)

    def _join_alike(self, group: AliasClass, of: Type, first: dict[Any, AliasClass]) -> None:
        """In a list from outside, any two arrays of one dtype may be the same memory."""
        for position, field_type in enumerate(of.fields or ()):
            if field_type.is_list:
                self._join_alike(self.field_of(group, position), field_type, first)
            elif field_type.is_array:
                inner = self.field_of(group, position)
                self._merge(first.setdefault(field_type.dtype, inner), inner, True)

    def _follow_flows(self, entry: Function) -> None:
        for flow in self.flows:
            self._merge(self.of(flow.source), self.of(flow.target), not flow.is_argument)

    def of(self, value: Value) -> AliasClass:
        base = root(value)
        if base not in self._classes:
            self._classes[base] = AliasClass([base])
        return _leader(self._classes[base])

    def field(self, list_value: Value, position: int) -> AliasClass:
        return self.field_of(self.of(list_value), position)

    def field_of(self, group: AliasClass, position: int) -> AliasClass:
        return _leader(group.fields.setdefault(position, AliasClass([])))

    def reached_from(self, values: Iterable[Value]) -> list[AliasClass]:
        """The memory of `values`, and of what their lists hold."""
        groups = [self.of(value) for value in values if value.type.in_memory]
        for group in groups:
            inside = map(_leader, group.fields.values())
            groups += (inner for inner in inside if inner not in groups)
        return groups

    def node(self, value: Value) -> Hashable:
        """What stands for `value` in a graph of dependence: its memory, if it has any."""
        return self.of(value) if value.type.in_memory else value

    def is_written(self, value: Value) -> bool:
        return value.type.in_memory and bool(self.of(value).writes)

    def is_shared(self, value: Value) -> bool:
        """Whether it matters which memory `value` is, and not only what it holds."""
        return value.type.in_memory and (self.is_written(value) or self.of(value).is_aliased)

    def _merge(self, first: AliasClass, second: AliasClass, is_aliased: bool) -> None:
        first, second = _leader(first), _leader(second)
        if len(first.roots) < len(second.roots):
            first, second = second, first
        first.is_aliased |= is_aliased or second.is_aliased
        if first is second:
            return
        second.merged_into = first
        first.roots += second.roots
        first.writes += second.writes
        for position, inner in second.fields.items():
            self._merge(first.fields.setdefault(position, inner), inner, True)


def _leader(group: AliasClass) -> AliasClass:
    while group.merged_into is not None:
        group = group.merged_into
    return group


class _Place(NamedTuple):
    function: Function
    position: int
    loops: tuple[Op, ...]


class Memory(Aliases):
    """The fine view, which also knows the order of writes."""

    def _follow_flows(self, entry: Function) -> None:
        self.entry = entry
        self._places: dict[Op | Block | Value, _Place] = {}
        self._calls: dict[Function, dict[Op, set[Function]]] = {}  # with all that each reaches
        self._positions: dict[Hashable, list[int]] = {}
        reach = {function: set(function.reachable()) for function in entry.reachable()}
        for function in reach:
            calls = (op for op in function.body.regions() if op.is_call)
            self._calls[function] = {op: reach[op.callee] for op in calls}
            self._number(function, function.body, ())
        waiting = self.flows
        while True:
            unseen = []
            for flow in waiting:
                if self._is_visible(flow):
                    self._merge(self.of(flow.source), self.of(flow.target), not flow.is_argument)
                else:
                    unseen.append(flow)
            if len(unseen) == len(waiting):
                break
            waiting = unseen

    def _number(self, function: Function, block: Block, loops: tuple[Op, ...]) -> None:
        def place() -> _Place:
            return _Place(function, len(self._places), loops)

        for param in block.params:
            self._places[param] = place()
        for op in block.ops:
            self._places[op] = place()
            for inner in op.blocks:
                self._number(function, inner, (*loops, op) if op.is_loop else loops)
            for var in op.results:
                if var.type.in_memory:
                    self._places[var] = place()
        self._places[block] = place()

    def knows(self, item: Op | Value) -> bool:
        """Whether `item`, an operation or an array, was in the program when it was analysed."""
        return item in self._places

    def _is_visible(self, flow: Flow) -> bool:
        group = self.of(flow.target)
        if group.writes or group.is_aliased or flow.target.type.is_list:
            return True
        if flow.target.op is not None and flow.target.op.is_loop:
            # A loop's result is its carried variable, so the two are treated alike.
            return self.of(flow.source).is_aliased or self.is_written(flow.source)
        if flow.is_argument and self.is_written(flow.source):  # perhaps under another parameter
            call = self._places[flow.place]
            before = call._replace(position=call.position - 1)
            if self._writes_within(self.of(flow.source), before, call.position):
                return True
        return self.written_after(flow.source, flow.place)

    def _writes_within(self, group: AliasClass, start: _Place, end: float) -> bool:
        """Whether an operation after `start`, up to `end`, may write to `group` or call for it."""
        function = start.function
        key = group, function, len(group.roots), len(group.writes)  # a group grows as it merges
        if key not in self._positions:
            homes = {self._places[write].function for write in group.writes}
            ops = [op for op in group.writes if self._places[op].function is function]
            if len(group.roots) > 1:
                ops += (op for op, reached in self._calls[function].items() if homes & reached)
            self._positions[key] = sorted(self._places[op].position for op in ops)
        positions = self._positions[key]
        first = bisect.bisect_right(positions, start.position)
        return first < len(positions) and positions[first] <= end

    def _leaves(self, group: AliasClass, function: Function) -> bool:
        if function is self.entry:
            return False
        ends = (*function.params, *function.body.results)
        if len(group.roots) == 1:
            return any(root(param) is group.roots[0] for param in function.params)
        return group.is_aliased or any(v.type.in_memory and self.of(v) is group for v in ends)

    def written_after(self, value: Value, place: Op | Block) -> bool:
        """Whether the memory of `value` may change once `place` has been passed."""
        if not self.is_written(value):
            return False
        group, here = self.of(value), self._places[place]
        if self._leaves(group, here.function):
            return True
        renewed = self._renewing(group)
        repeating = next((loop for loop in here.loops if loop not in renewed), None)
        return self._writes_within(group, self._places[repeating or place], math.inf)

    def written_between(self, value: Value, first: Op, last: Op | Block) -> bool:
        """Whether `value` may change after `first` starts and before `last` ends, in one block."""
        if not self.is_written(value):
            return False
        start = self._places[first]
        end = self._places[last.body if isinstance(last, Op) and last.blocks else last].position
        return self._writes_within(self.of(value), start, end)

    def write_reaches(self, written: Value, read: Value, place: Op, use: Op | Block) -> bool:
        """Whether, after `place`, `written` may change and then `use` take the same `read`."""
        group, start, end = self.of(read), self._places[place], self._places[use]
        renewed = self._renewing(group)
        is_repeated = any(loop in end.loops and loop not in renewed for loop in start.loops)
        if is_repeated or end.function is not start.function:
            return self.written_after(written, place)
        around = next((loop for loop in end.loops if loop not in start.loops), None)
        last = self._places[around.body].position if around else end.position - 1
        return self.is_written(written) and self._writes_within(self.of(written), start, last)

    def _renewing(self, group: AliasClass) -> tuple[Op, ...]:
        """A lone root is new on every iteration of the loops around it."""
        is_lone = len(group.roots) == 1 and not group.is_aliased
        return self._places[group.roots[0]].loops if is_lone else ()

    def written_inside(self, value: Value, op: Op) -> bool:
        return self.written_between(value, op, op)
