"""For NumPy source: removes the arithmetic that does nothing, where the simplifier must leave it.

The simplifier folds `1.0 * x` only if `x` itself can take its place: neither is written, and they
have one layout and dtype. Otherwise the product is really a copy or a conversion, which costs
compiled code nothing. Here it is written as one, and most such copies then turn out to be needless.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var, users_in
from s2sad.optimize.copies import elide_copies
from s2sad.optimize.simplify import Simplifier, simplify
from s2sad.primitives import arrays, writes
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise, is_negative

_MOST_ROUNDS = 3
_SIGNED = (np.float32, np.float64, np.int64)
_OPPOSITES = {f.add: f.subtract, f.subtract: f.add, f.negative: f.positive}


def remove_idle_arithmetic(entry: Function) -> Function:
    for _ in range(_MOST_ROUNDS):
        tidier = _Tidier(entry)
        entry = tidier.run(entry)
        remove_dead_code(entry)
        if not tidier.has_changed:
            return entry
        entry = elide_copies(entry, compiled=False)
    entry = simplify(entry)
    remove_dead_code(entry)
    return entry


class _Tidier(Simplifier):
    def __init__(self, entry: Function) -> None:
        super().__init__(entry)
        self.users = users_in(blocks := entry.all_blocks())
        self.has_changed = False
        self.first_terms: dict[Op, Var] = {}  # the additions that are the first use of a shadow
        for block in blocks:
            self._cancel_signs(block)
            self.first_terms |= _first_terms(block, self.memory)

    def _cancel_signs(self, block: Block) -> None:
        """`a + -2.0 * x` becomes `a - 2.0 * x`, which rounds alike."""
        here = set(block.ops)

        def negated(value: Value, user: Op) -> Value | None:
            """`-value`, if that takes a sign away. It may be `value` itself, changed."""
            if is_negative(value) and (value.type.kind == "f" or value.bounds[0] > -128):
                return -value  # every signed integer type can hold that
            op = value.op
            if op is None or op not in here or value.name or self.users[value] != [user]:
                return None
            if value.type.kind != "f" or user.args.count(value) > 1:
                return None
            if op.prim is f.negative and not self.memory.written_between(op.args[0], op, user):
                self.users[op.args[0]].append(user)
                return op.args[0]
            for position in (0, 1) if op.prim in (f.multiply, f.divide) else ():
                if factor := negated(op.args[position], op):
                    op.args[position] = factor
                    return value
            return None

        for op in block.ops:
            if op.prim in _OPPOSITES and op.result.type.dtype in _SIGNED:
                with b.detached():
                    last = negated(op.args[-1], op)
                if last:
                    op.prim, op.args[-1], self.has_changed = _OPPOSITES[op.prim], last, True

    def rewrite(self, op: Op) -> Sequence[Value]:
        if shadow := self.first_terms.get(op):
            with b.immutable(False):
                self.bind([shadow], [arrays.copy(self.get(op.args[1]))])
            self.has_changed = True
            return []
        results = super().rewrite(op)
        new = results[0].op if isinstance(op.prim, Elementwise) or op.prim is arrays.view else None
        if new is None or new.prim is not op.prim or not new.result.type.is_array:
            return results
        with b.immutable(False):
            better = _in_one_view(new) if op.prim is arrays.view else _refolded(new)
        self.has_changed |= better is not None
        return [better] if better else results


def _first_terms(block: Block, memory: Memory) -> dict[Op, Var]:
    """Not of the user's own zeros, since adding to those loses the sign of a negative zero."""
    found: dict[Op, Var] = {}
    untouched: dict[Value, Var] = {}
    for op in block.ops:
        if op.prim is arrays.allocate and op.attrs.get("is_shadow"):
            untouched[op.result] = op.result
        for value in op.free_variables() if untouched else ():
            if (shadow := untouched.pop(value, None)) and op.prim is writes.assign:
                target, term = op.args
                is_whole = (term.shape, term.type.dtype) == (shadow.shape, shadow.type.dtype)
                if is_whole and target is shadow and memory.of(term) is not memory.of(shadow):
                    found[op] = shadow
    return found


def _refolded(op: Op) -> Value | None:
    """What `op` folds to, as a new array of its dtype."""
    result = op.result
    if op.prim is f.cast or result.type.layout not in "CA" or result.type.kind == "c":
        return None
    folded = op.prim.fold(op)
    if not isinstance(folded, Var) or folded.shape != result.shape or not folded.type.is_array:
        return None
    folded = b.convert(folded, result.type)
    maker = folded.op if isinstance(folded, Var) and folded.serial > result.serial else None
    if maker is None or not maker.prim.allocates(maker):
        return arrays.copy(folded)
    return isinstance(maker.prim, Elementwise) and _refolded(maker) or folded


def _in_one_view(op: Op) -> Value | None:
    """`x[:, None][:, 0]` is `x`, and `x[None][:, None]` is `x[None, None]`."""
    inner = op.args[0].made_by(arrays.view)
    if inner is None or inner.result.name:
        return None
    axes = list(arrays.subscripts(inner))
    if not all(axis is None or arrays.is_whole(axis) for axis in axes):
        return None
    entries: list[arrays.Subscript] = []
    for entry in arrays.subscripts(op):
        if entry is None or axes.pop(0) is not None:
            if entry is not None and not arrays.is_whole(entry):
                return None
            entries.append(entry)
        elif arrays.is_whole(entry):
            entries.append(None)
        elif not isinstance(entry, Const) or entry.value != 0:
            return None
    return arrays.view(inner.args[0], entries) if any(s is None for s in entries) else inner.args[0]
