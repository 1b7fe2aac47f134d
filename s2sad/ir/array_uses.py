"""Which of some chosen arrays will still be read, under any name, once an operation is over."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from s2sad.ir.aliases import flows
from s2sad.ir.families import Family
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Function, Op, Value


def live_across(entry: Function, sources: Sequence[Op]) -> dict[Op, set[Op]]:
    """For each operation, those of `sources` that gave an array before it which is read after."""
    origins = _origins(entry, sources)
    analysis = _Liveness(entry, set(origins))
    return {
        op: set().union(*map(origins.__getitem__, live)) for op, live in analysis.across.items()
    }


def _handovers(op: Op) -> Iterator[tuple[Value, Value]]:
    """Pairs in which the second may be the first, or show it, or hold it."""
    for flow in flows(op):
        yield flow.source, flow.target
        if flow.target.type.is_list:  # what is added under one name is seen under the other
            yield flow.target, flow.source
    for held in op.prim.record(op):
        yield (op.args[0], held) if held in op.results else (held, op.args[0])
    if op.prim.is_view(op) or op.prim.may_alias(op):
        yield op.args[0], op.result


def _origins(entry: Function, sources: Sequence[Op]) -> dict[Value, set[Op]]:
    successors: dict[Value, list[Value]] = defaultdict(list)
    for op in entry.all_ops():
        for first, second in _handovers(op):
            successors[first] += [second] if second.type.in_memory else []
    origins: dict[Value, set[Op]] = defaultdict(set)
    for source in sources:
        arrays = list[Value](value for value in source.results if value.type.in_memory)
        for value in reached(arrays, successors.__getitem__):
            origins[value].add(source)
    return origins


def _feeding(given: Iterable[Value], taken: Iterable[Value], live: set[Value]) -> set[Value]:
    return {first for first, second in zip(given, taken, strict=False) if second in live}


class _Liveness:
    """Goes backwards until what is known at the ends of loops and functions stops growing."""

    def __init__(self, entry: Function, followed: set[Value]) -> None:
        self.across: dict[Op, set[Value]] = {}
        self._followed = followed
        self._known: dict[Hashable, set[Value]] = defaultdict(set)
        self._learn((entry, "end"), set(entry.body.results))
        self._has_grown = True
        while self._has_grown:
            self._has_grown = False
            for function in entry.reachable():
                self._waiting = self._known[function, "callers"]
                live = self._before_block(function.body, self._known[function, "end"])
                self._learn((function, "start"), live)

    def _learn(self, place: Hashable, live: set[Value]) -> set[Value]:
        if news := (live & self._followed) - self._known[place]:
            self._known[place] = self._known[place] | news
            self._has_grown = True
        return self._known[place]

    def _before_block(self, block: Block, live: set[Value]) -> set[Value]:
        for op in reversed(block.ops):
            live = self._before(op, live) & self._followed
        return live

    def _before(self, op: Op, after: set[Value]) -> set[Value]:
        live = after.difference(op.results)
        if op.is_loop:
            return self._before_loop(op, live | _feeding(op.carried, op.results, after))
        if op.blocks:
            ends = ((b, live | _feeding(b.results, op.results, after)) for b in op.blocks)
            return {value for block, end in ends for value in self._before_block(block, end)}
        if op.is_call:
            callee = op.callee
            self._learn((callee, "callers"), live | self._waiting)
            self._learn((callee, "end"), _feeding(callee.body.results, op.results, after))
            return live | _feeding(op.args, callee.params, self._known[callee, "start"])
        if across := live | self._waiting:
            self.across[op] = across
        return live if op.family is Family.LENGTH else live.union(op.args)

    def _before_loop(self, op: Op, leaving: set[Value]) -> set[Value]:
        head = self._learn(op, leaving)
        end = head.difference(op.carried) | _feeding(op.body.results, op.carried, head)
        live = leaving | self._before_block(op.body, end)
        if op.is_while:
            live = self._before_block(op.blocks[0], live)
        head = self._learn(op, live)
        return head.difference(op.carried) | _feeding(op.inits, op.carried, head)
