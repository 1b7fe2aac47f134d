"""Notes all that a sparse pattern follows from, which costs far less than finding the pattern.

    if x[i] > 0:                  if x[i] > 0:
        d_y[k[i]] = d_x[i]   ->       path += [True, k[i]]

That is the program itself, the branches and loops that it takes, and the lengths, indexes and masks
that its tangents meet. A pattern stays right while the path stays the same, as a tape does in
ADOL-C (Griewank, Juedes and Utke, 1996).
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.autodiff.seeds import SeedFollower
from s2sad.autodiff.sparsity import Log
from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.families import Family
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Axis, Block, Const, Extent, Function, Op, Sliced, Stretch, Value, Var
from s2sad.ir.printer import format_program
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays, extents, reductions

_AGAIN, _DONE = Const(np.int64(-1)), Const(np.int64(-2))  # of a loop that only the run can count


def _is_index(value: Value) -> bool:
    return (value.type.is_scalar or value.type.is_array) and value.type.kind in "biu"


class _Notes:
    """A number is noted where it is made, unless it follows from others that are."""

    def __init__(self, entry: Function, follower: SeedFollower) -> None:
        self.is_marked, self.log = follower.is_marked, Log(1, "path")
        deciding: list[Any] = [length for param in entry.params for length in param.shape]
        for op in entry.all_ops():
            deciding += (x for x in self._deciding(op) if _is_index(x) and x.type.is_scalar)
            measured = [*filter(self.is_marked, op.results), *self._tables(op)]
            deciding += (length for array in measured for length in array.shape)
        self.sources = {x for x in reached(deciding, _operands) if _operands(x) == ()}

    def _deciding(self, op: Op) -> list[Value]:
        if op.is_region:
            return op.args[:1] if op.is_if else op.limits
        is_met = op.family is Family.LIST or any(map(self.is_marked, (*op.args, *op.results)))
        return op.args if is_met else []

    def _tables(self, op: Op) -> list[Value]:
        """Arrays of indexes, masks, and matrices whose zeros count."""
        given = (x for x in self._deciding(op) if x.type.is_array and not self.is_marked(x))
        return [x for x in given if _is_index(x) or op.prim is reductions.matmul]

    def _note_new(self, variables: Sequence[Var]) -> None:
        for var in variables:
            own: list[Extent] = [var, *(Axis(var, k) for k in range(var.type.rank))]
            for source in filter(self.sources.__contains__, own):
                self.log.add(b.convert(b.measure(source), Type(INT.dtype)))

    def _note_entries(self, table: Value) -> None:
        entries = arrays.copy(b.convert(table, Type(INT.dtype)))
        self.log.add(arrays.reshape(entries, extents.product(b.dims(table))))

    def _note_zeros(self, matrix: Value) -> None:
        zeros = b.convert(matrix.eq(0), Type(INT.dtype))
        self.log.add(count := reductions.total(zeros, axes=tuple(range(matrix.type.rank))))
        with b.nested() as noting:
            self._note_entries(matrix.eq(0))
        b.finish_if(count > 0, noting, Block())

    def within(self, block: Block, params: Sequence[Var]) -> None:
        ops, block.ops = block.ops, []
        with b.extending(block):
            self._note_new(params)
        for op in ops:
            with b.extending(block, op.loc):
                for table in self._tables(op):
                    self._note_entries(table) if _is_index(table) else self._note_zeros(table)
                for inner in op.blocks:
                    self.within(inner, op.carried if op.is_loop else ())
                b.append(op)
                if op.is_loop and not op.is_counted:
                    self.log.add(_DONE)
                    with b.extending(op.body):
                        self.log.add(_AGAIN)
                self._note_new(op.results)


def _operands(number: Any) -> Sequence[Any]:
    """What a number or a length follows from: a list, or () if it has to be noted."""
    match number:
        case Stretch(parts):
            return [*parts]
        case Sliced(whole, start, stop, step):
            return [whole, start, stop, step]
        case Axis():
            return ()
        case Var(op=Op() as op) if op.prim is extents.dim:
            return [op.args[0].shape[op.attrs["axis"]]]
        case Var(op=Op() as op) if not (op.is_region or op.prim.effect):
            return [*op.args] if all(x.type.is_scalar and _is_index(x) for x in op.args) else ()
    return () if isinstance(number, Var) else []


def with_path(entry: Function, seeds: Sequence[Var], outputs: int) -> Function:
    """The path takes the place of the last `outputs` results, which are tangents."""
    digest = hashlib.sha256(format_program(entry).encode()).digest()
    with b.detached(entry.loc) as prologue:
        notes = _Notes(entry, SeedFollower(entry, seeds))
        for word in np.frombuffer(digest, "<i8")[:2]:
            notes.log.add(Const(word))
    for function in entry.reachable():
        notes.within(function.body, function.params)
    entry.body.ops[:0] = prologue.ops
    with b.extending(entry.body, entry.loc):
        entry.body.results[len(entry.result_types) - outputs :] = notes.log.columns()
    entry.result_types = [value.type for value in entry.body.results]
    close_over(entry)
    return entry
