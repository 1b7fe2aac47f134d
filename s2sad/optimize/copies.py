"""Adds the copies that callers are promised, and removes those that nobody could notice."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, Aliases, Memory, root
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.rewriter import clone
from s2sad.optimize.lifetimes import Lifetimes, possible_roots
from s2sad.primitives import arrays, effects, extents, reductions

_AMBIGUOUS = (
    "this may be a view or a copy, depending on memory layout, and one side is written later"
)
_ADD_A_COPY = "write .copy() before it, or after it, to say which you mean"


def settle_views(entry: Function) -> Function:
    """Where NumPy gives a view or a copy by the strides, and a write follows, decide which."""
    memory = Memory(entry)
    functions = [function for function in entry.reachable() if not function.is_derived]
    size = len(list(entry.all_ops()))
    for block in [block for function in functions for block in function.body.blocks()]:
        sharing = (op for op in block.ops if op.prim.may_alias(op))
        ambiguous = [op for op in sharing if memory.of(op.result) is memory.of(op.args[0])]
        lifetimes = Lifetimes(block, memory) if ambiguous else None
        matters = [op for op in ambiguous if lifetimes and lifetimes.outlives_change(op, False)]
        for op in ambiguous:
            with b.detached(op.loc) as before:
                if op in matters:
                    _require_copy(op)
                op.args[0] = arrays.copy(op.args[0])
            position = block.ops.index(op)
            block.ops[position:position] = before.ops
    is_changed = len(list(entry.all_ops())) > size
    return clone(entry) if is_changed else entry  # works out the layouts again


def _require_copy(op: Op) -> None:
    source = op.args[0]
    if op.prim is arrays.broadcast:
        reason = "the array behind this read-only view is written"
        raise UnsupportedError(reason, op.loc, _ADD_A_COPY)
    if source.type.layout not in ("F" if op.prim is arrays.contiguous else "FG"):
        raise UnsupportedError(_AMBIGUOUS, op.loc, _ADD_A_COPY)
    # Fortran order must be copied if, and only if, two of its axes merge.
    old, new = b.dims(source), op.args[1:] if op.prim is arrays.reshape else []
    size = extents.product(old)
    ends = [*(extents.product(new[:k]) for k in range(len(new))), b.as_value(1), size]
    merges = size.eq(0)
    for axis in range(1, len(old)):
        boundary = extents.product(old[:axis])
        merges = merges | functools.reduce(operator.and_, [boundary.ne(end) for end in ends])
    effects.require(merges, UnsupportedError, _AMBIGUOUS)


def protect(entry: Function, positions: Iterable[int]) -> None:
    """Work on copies of those of the given parameters that are written."""
    memory = Memory(entry)
    _work_on_copies(
        entry, [entry.params[k] for k in positions if memory.is_written(entry.params[k])]
    )


def _work_on_copies(entry: Function, chosen: list[Var]) -> None:
    with b.detached(None) as prologue:
        copies: dict[Var, Value] = {p: b.named(arrays.copy_in_order(p), p.name) for p in chosen}
    entry.body.substitute(copies)
    entry.body.ops[:0] = prologue.ops


class _Lowered(Aliases):
    """Compiled code makes a new array for every `sum_to`, where NumPy source may not."""

    def _follow_flows(self, entry: Function) -> None:
        self.flows = [f for f in self.flows if not f.target.made_by(reductions.sum_to)]
        super()._follow_flows(entry)


def own_results(entry: Function) -> None:
    """Make each array result of compiled code memory of its own."""
    aliases = _Lowered(entry)
    taken = {aliases.of(param) for param in entry.params}
    borrowed = {aliases.of(op.result) for op in entry.all_ops() if op.prim is arrays.broadcast}
    with b.extending(entry.body, None):
        for position, value in enumerate(entry.body.results):
            last = value.made_by(arrays.copy)
            if last and last.args[0].made_by(reductions.sum_to):
                value = entry.body.results[position] = last.args[0]
            if value.type.is_array:
                group = aliases.of(value)
                if group in taken or group in borrowed or root(value) is not value:
                    copied = b.named(arrays.copy(value), value.name)
                    entry.body.results[position] = copied
                else:
                    taken.add(group)
    entry.result_types = [value.type for value in entry.body.results]


def _residual_memory(entry: Function, aliases: Aliases) -> list[AliasClass]:
    return aliases.reached_from(value for value in entry.body.results if value.type.is_list)


def isolate_residuals(entry: Function) -> None:
    """What a pullback keeps must share no memory with the caller's arguments and results."""
    if not any(of.is_list for of in entry.result_types):
        return
    aliases = Aliases(entry)
    kept = _residual_memory(entry, aliases)
    with b.extending(entry.body, None):
        for position, value in enumerate(entry.body.results):
            if value.type.is_array and aliases.of(value) in kept:
                entry.body.results[position] = arrays.copy_in_order(value)
    memory = Memory(entry)
    given = [x for x in entry.params if x.type.is_array and not memory.is_written(x)]
    _work_on_copies(entry, [param for param in given if aliases.of(param) in kept])


def elide_copies(entry: Function, compiled: bool = True) -> Function:
    """Compiled code keeps a copy that spares a write from staging a source which it overlaps."""
    memory = Memory(entry)
    replaced: dict[Var, Value] = {}
    # A written argument is the caller's own array, which residuals can only have a copy of.
    has_residuals = any(of.is_list for of in entry.result_types)
    lent = {memory.of(x) for x in entry.params if has_residuals and memory.is_written(x)}
    for function in entry.reachable():
        changed = set(lent)
        for block in function.body.blocks():
            if any(op.prim is arrays.copy for op in block.ops):
                _elide_in(block, memory, replaced, changed, compiled)
        function.body.substitute(replaced)
    return clone(entry) if replaced else entry  # works out the layouts again


def _elide_in(
    block: Block,
    memory: Memory,
    replaced: dict[Var, Value],
    changed: set[AliasClass],
    compiled: bool,
) -> None:
    lifetimes = Lifetimes(block, memory)
    local = {var for op in block.ops for var in op.results}
    for position, op in enumerate(block.ops):
        # A copy that changes the order of the axes in memory changes what follows from it.
        of = op.args[0].type if op.prim is arrays.copy else None
        if of is None or not of.is_array or of.layout not in "CR":
            continue
        source, result = op.args[0], op.result
        if not changed.isdisjoint(map(memory.of, (*possible_roots(source), result))):
            continue
        is_last = lifetimes.last_use.get(source) == position and source not in lifetimes.escapes
        is_new = source.op and source.op.prim.allocates(source.op) and source.type.layout == "C"
        if source in local and is_last and is_new:
            changed.add(memory.of(b.named(source, result.name)))
        elif memory.is_written(result) or lifetimes.outlives_change(op, by_last_use=compiled):
            continue
        changed.add(memory.of(result))
        replaced[result] = source
