"""Which entries of the arrays outside a loop its operations touch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Op, Value, Var, constant
from s2sad.primitives import arrays

Affine = tuple[dict[Var, int], int]


@dataclass(frozen=True)
class Access:
    op: Op
    base: Value  # an array from outside the loop, unless it cannot be traced that far
    subscripts: list[Affine | None]  # for each of its axes: one known entry, or any
    writes: bool


def traced(
    array: Value, given: list[Value | None], local: set[Var]
) -> tuple[Value, list[Value | None]]:
    while array in local and (op := array.op) and op.prim.is_view(op):
        rest = iter(given)
        if op.prim is arrays.view:
            given = []
            for subscript in arrays.subscripts(op):
                inner = None if isinstance(subscript, Value) else next(rest)
                if isinstance(subscript, Value):
                    given.append(subscript)
                elif subscript is not None:
                    given.append(inner if arrays.is_whole(subscript) else None)
        elif op.prim is arrays.transpose:
            given = [given[op.attrs["axes"].index(axis)] for axis in range(len(given))]
        else:
            given = [None] * op.args[0].type.rank
        array = op.args[0]
    return array, given


def _straight(index: Value | None) -> Affine | None:
    """An index that may be negative could name one entry in two ways."""
    is_plain = index is not None and (index.bounds[0] >= 0 or constant(index) is not None)
    return b.affine(index) if index and is_plain else None


def changed_outside(loop: Op, footprints: Footprints) -> dict[AliasClass, list[Access]]:
    """Every access to the memory that `loop` changes and did not make itself."""
    local = loop.body.all_defined()
    touched = footprints.of(loop)
    outside = footprints.reachable([*loop.free_variables()]) & (touched.writes | touched.adds)
    found: dict[AliasClass, list[Access]] = defaultdict(list)
    for op in loop.body.walk():
        for value, writes in _operands(op):
            given: list[Value | None] = [None] * value.type.rank
            if op.prim.accesses_entry:
                given = list(op.args[1 + op.prim.writes :])
            base, given = traced(value, given, local)
            for group in footprints.reachable([value]) & outside:
                found[group].append(Access(op, base, list(map(_straight, given)), writes))
    # In order of first use, not the set's: source that differed between runs would miss the cache.
    return found | {group: [] for group in outside - found.keys()}


def _operands(op: Op) -> Iterator[tuple[Value, bool]]:
    if op.is_call:
        yield from ((arg, True) for arg in op.args if arg.type.in_memory)
    elif not op.blocks:
        yield from ((value, False) for value in op.prim.reads(op))
        yield from ((value, True) for value in op.prim.written(op))
