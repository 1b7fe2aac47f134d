"""Notes all that a sparse pattern follows from, which costs far less than finding the pattern.

    if x[i] > 0:                  if x[i] > 0:
        d_y[j] = d_x[i]     ->        path += [True, i, j]

That is the program itself, the branches and loops that it takes, and the lengths, indexes and masks
that its tangents meet. A pattern stays right while the path stays the same, as a tape does in
ADOL-C (Griewank, Juedes and Utke, 1996).
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from s2sad.autodiff.seeds import SeedFollower
from s2sad.autodiff.sparsity import Log
from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.printer import format_program
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays, extents, reductions

_AGAIN, _DONE = Const(np.int64(-1)), Const(np.int64(-2))  # of a loop that only the run can count


class _Notes:
    def __init__(self, follower: SeedFollower) -> None:
        self.is_marked, self.log = follower.is_marked, Log(1, "path")

    def note(self, values: Sequence[Value], known: set[Value]) -> None:
        for value in values:
            if value.type.is_array and value.type.kind in "biu":
                self.note(b.dims(value), known)
                entries = arrays.copy(b.convert(value, Type(INT.dtype)))
                self.log.add(arrays.reshape(entries, extents.product(b.dims(value))))
            elif value.type.is_scalar and value.type.kind in "biu" and value not in known:
                known.add(value)
                if isinstance(value, Var):
                    self.log.add(b.convert(value, Type(INT.dtype)))

    def _deciding(self, op: Op) -> list[Value]:
        if op.blocks:
            return op.args[:1] if op.is_if else op.limits
        if op.prim is reductions.matmul and any(map(self.is_marked, op.args)):
            return [x.ne(0) for x in op.args if not self.is_marked(x)]
        is_met = op.family is Family.LIST or any(map(self.is_marked, (*op.args, *op.results)))
        return op.args if is_met and not op.is_call else []

    def within(self, block: Block, known: set[Value]) -> None:
        ops, block.ops = block.ops, []
        for op in ops:
            with b.extending(block, op.loc):
                self.note(self._deciding(op), known)
                for inner in op.blocks:
                    self.within(inner, {*known, *op.indexes} if op.is_for else set(known))
                b.append(op)
                if op.is_loop and not op.is_counted:
                    self.log.add(_DONE)
                    with b.extending(op.body):
                        self.log.add(_AGAIN)
                self.note([n for x in op.results if self.is_marked(x) for n in b.dims(x)], known)


def with_path(entry: Function, seeds: Sequence[Var], outputs: int) -> Function:
    """The path takes the place of the last `outputs` results, which are tangents."""
    digest = hashlib.sha256(format_program(entry).encode()).digest()
    with b.detached(entry.loc) as prologue:
        notes = _Notes(SeedFollower(entry, seeds))
        for word in np.frombuffer(digest, "<i8")[:2]:
            notes.log.add(Const(word))
        notes.note([length for param in entry.params for length in b.dims(param)], set())
    for function in entry.reachable():
        notes.within(function.body, set())
    entry.body.ops[:0] = prologue.ops
    with b.extending(entry.body, entry.loc):
        entry.body.results[len(entry.result_types) - outputs :] = notes.log.columns()
    entry.result_types = [value.type for value in entry.body.results]
    close_over(entry)
    return entry
