"""Holds a sum of float32 terms in two float32s, where the program has it in a float64.

Most GPUs are slow at float64. A pair is a rounded sum and what the rounding left out, and travels
as one 64-bit integer, of which 0 is zero. Only numbers that come from float32, are added up, and
go back to float32 become pairs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.families import Family
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Const, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import FLOAT, Type, list_of, scalar
from s2sad.primitives import arrays, device, extents, functions, lists, writes

_SINGLE, _PAIR = scalar(np.float32), scalar(np.int64)
_ON_WHOLE_BUFFERS = arrays.allocate, writes.assign, extents.dim, device.are_distinct, device.barrier

Slot = tuple[list[Any], int]  # where a value stands, among operands, results or parameters


def _packed(number: float) -> Const:
    high = np.float32(number)
    return Const(np.array([high, number - float(high)], np.float32).view(np.int64)[0])


def _is_double(value: Value) -> bool:
    return value.type.dtype == FLOAT.dtype


def _is_summing(op: Op) -> bool:
    if op.prim is functions.cast:
        return _SINGLE in (op.args[0].type, op.result.type)
    if op.family is Family.SUM or op.prim is functions.where:
        terms = op.args[op.prim is functions.where :]
        return all(_is_double(v) or v.type == _SINGLE for v in terms)
    is_on_buffers = op.prim.accesses_entry or op.prim in _ON_WHOLE_BUFFERS
    return is_on_buffers and op.attrs.get("how", "add") == "add"


class _Sums:
    """Which float64s can be pairs. Those that meet in an operation must all be, or none."""

    def __init__(self, entry: Function) -> None:
        self.aliases = Aliases(entry)
        self.groups = [group for op in entry.body.walk() for group in self._groups(op)]
        neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
        barred = [self.aliases.node(v) for v in (*entry.params, *entry.body.results)]
        rounded: list[Hashable] = []
        for op, slots, more in self.groups:
            values = [holder[position] for holder, position in slots]
            nodes = [*(self.aliases.node(v) for v in values if isinstance(v, Var)), *more]
            for node in nodes:
                neighbours[node].append(nodes[0])
                neighbours[nodes[0]].append(node)
            is_moving = op.blocks or op.family is Family.LIST
            fits = all(
                abs(v.value) < 1e38 if isinstance(v, Const) else not v.type.weak for v in values
            )
            if not fits or not (is_moving or _is_summing(op)):
                barred += nodes
            elif op.prim is functions.cast and op.result.type == _SINGLE:
                rounded += nodes
        self.found = reached(rounded, neighbours.__getitem__) - reached(
            barred, neighbours.__getitem__
        )

    def _groups(self, op: Op) -> Iterator[tuple[Op, list[Slot], list[Hashable]]]:
        """The float64s that meet in `op`, with the field of a list that they are in."""
        if op.blocks:
            holders: list[list[Any]] = [op.results, op.body.results]
            holders += [op.args, op.body.params] if op.is_loop else [op.blocks[0].results]
            for position in range(-len(op.results), 0):
                if _is_double(op.results[position]):
                    yield op, [(holder, position) for holder in holders], []
        elif op.family is Family.LIST:
            entries = op.prim.record(op)
            for position, value in enumerate(entries):
                slot: Slot = op.results or op.args, position - len(entries)
                if _is_double(value):
                    yield op, [slot], [self.aliases.field(op.args[0], position)]
        else:
            sides: list[list[Any]] = [op.args, op.results]
            yield op, [(s, k) for s in sides for k, v in enumerate(s) if _is_double(v)], []

    def type_of(self, var: Var) -> Type:
        if var.type.fields is None:
            is_pair = self.aliases.node(var) in self.found
            return replace(var.type, dtype=_PAIR.dtype) if is_pair else var.type
        return list_of(
            replace(field, dtype=_PAIR.dtype) if self.aliases.field(var, k) in self.found else field
            for k, field in enumerate(var.type.fields)
        )


def _as_pair(value: Value) -> Value:
    return device.to_pair(value) if value.type == _SINGLE else value


def _negated(pair: Value) -> Value:
    return functions.bitwise_xor(pair, Const(np.array([-0.0, -0.0], np.float32).view(np.int64)[0]))


def add_to_pair(buffer: Value, term: Value, position: Value) -> list[Value]:
    """`buffer[position] += term`, where no other thread comes."""
    total = device.add_pairs(arrays.load(buffer, position), term)
    return b.emit(writes.store, [buffer, total, position], {"add": False})


class _Pairer(Rewriter):
    """The variables and constants have their new types already."""

    def __init__(self, changed: set[Op]) -> None:
        super().__init__()
        self.changed = changed

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.prim is lists.new:
            return b.emit(op.prim, [], {**op.attrs, "fields": op.result.type.fields})
        if op not in self.changed or op.blocks or op.family is Family.LIST:
            return super().rewrite(op)
        given = self.get_all(op.args)
        args = list(map(_as_pair, given))
        match op.prim:
            case functions.cast:
                return [device.from_pair(*args)] if op.result.type == _SINGLE else args
            case functions.add:
                return [device.add_pairs(*args)]
            case functions.subtract:
                return [device.add_pairs(args[0], _negated(args[1]))]
            case functions.negative:
                return [_negated(*args)]
            case arrays.allocate:
                return b.emit(op.prim, args, {**op.attrs, "dtype": _PAIR.dtype})
            case device.atomic:
                return b.emit(op.prim, args, {"how": "pair"})
            case writes.store if op.attrs["add"]:
                return add_to_pair(*args)
        return b.emit(op.prim, args, op.attrs)


def pair_sums(entry: Function) -> Function:
    """`entry` is lowered, and calls nothing."""
    sums = _Sums(entry)
    if not sums.found:
        return entry
    changed: set[Op] = set()
    for op, slots, more in sums.groups:
        nodes = [*(sums.aliases.node(holder[position]) for holder, position in slots), *more]
        if not sums.found.isdisjoint(nodes):
            changed.add(op)
            for holder, position in slots:
                if isinstance(holder[position], Const):
                    holder[position] = _packed(holder[position].value)
    for var in entry.body.all_defined():
        var.type = sums.type_of(var)
    return _Pairer(changed).run(entry)
