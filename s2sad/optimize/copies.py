"""Adds the copies that callers are promised, and removes those that nobody could notice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, Aliases, Memory, root
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.rewriter import clone
from s2sad.primitives import arrays, effects, extents
from s2sad.primitives.functions import maximum

_ESCAPES = ("call", "list_push", "list_set")
_AMBIGUOUS = (
    "this may be a view or a copy, depending on memory layout, and one side is written later"
)
_ADD_A_COPY = "write .copy() before it, or after it, to say which you mean"


def settle_views(entry: Function) -> None:
    """Decide, where a write could tell, whether a reshape of an odd layout is a view or a copy."""
    memory = Memory(entry)
    for block in [block for function in entry.reachable() for block in function.body.blocks()]:
        ops, block.ops = block.ops, []
        for op in ops:
            if op.prim.may_alias(op) and memory.of(op.result) is memory.of(op.args[0]):
                with b.at(b.Scope(block)), b.located(op.loc):
                    _make_a_copy(op, memory)
            block.ops.append(op)


def _make_a_copy(op: Op, memory: Memory) -> None:
    source = op.args[0]
    if op.name == "broadcast":
        raise UnsupportedError(
            "the array behind this read-only view is written", op.loc, _ADD_A_COPY
        )
    if source.type.layout != "F" or (op.name == "reshape" and op.result.type.rank != 1):
        raise UnsupportedError(_AMBIGUOUS, op.loc, _ADD_A_COPY)
    # Flattening Fortran order copies, unless the array is really one row or one column.
    lengths = b.dims(source)
    longest = lengths[0]
    for length in lengths[1:]:
        longest = maximum(longest, length)
    size = extents.product(lengths)
    effects.require((size > longest) | size.eq(0), UnsupportedError, _AMBIGUOUS)
    op.args[0] = arrays.copy(source)


def protect(entry: Function, positions: Iterable[int]) -> None:
    """Work on copies of those of the given parameters that are written."""
    memory = Memory(entry)
    chosen = [entry.params[k] for k in positions if memory.is_written(entry.params[k])]
    with b.at(b.Scope(Block())) as prologue, b.located(None):
        copies: dict[Var, Value] = {p: b.named(arrays.copy(p), p.name) for p in chosen}
    entry.body.substitute(copies)
    entry.body.ops[:0] = prologue.ops


def own_results(entry: Function, may_share: Collection[int] = ()) -> None:
    """Make each array result memory of its own, except those at the positions `may_share`."""
    aliases = Aliases(entry)
    taken = {aliases.of(param) for param in entry.params}
    borrowed = {aliases.of(op.result) for op in entry.all_ops() if op.name == "broadcast"}
    with b.at(b.Scope(entry.body)), b.located(None):
        for position, value in enumerate(entry.body.results):
            if value.type.is_array and position not in may_share:
                group = aliases.of(value)
                if group in taken or group in borrowed or root(value) is not value:
                    copied = b.named(arrays.copy(value), getattr(value, "name", None))
                    entry.body.results[position] = copied
                else:
                    taken.add(group)


def elide_copies(entry: Function) -> Function:
    memory = Memory(entry)
    for function in entry.reachable():
        replaced: dict[Var, Value] = {}
        changed: set[AliasClass] = set()
        for block in function.body.blocks():
            if any(op.name == "copy" for op in block.ops):
                _elide_in(block, memory, replaced, changed)
        function.body.substitute(replaced)
    return clone(entry)  # works out the layouts again


def _elide_in(
    block: Block, memory: Memory, replaced: dict[Var, Value], changed: set[AliasClass]
) -> None:
    # For each root: the position of its last use in this block, and whether it goes further.
    last_use: dict[Value, int] = defaultdict(int)
    escapes: set[Value] = set()
    for position, top in enumerate(
        [*block.ops, Op(arrays.copy, [], blocks=[Block(results=block.results)])]
    ):
        for op in top.walk():
            passed_on = [v for inner in op.blocks for v in inner.results]
            if (
                op.blocks
                or op.name in _ESCAPES
                or (op.results and op.prim.may_alias(op) and op.name != "sum_to")
            ):
                passed_on += op.args
            escapes.update(map(_origin, passed_on))
            last_use.update(dict.fromkeys(map(_origin, (*op.args, *passed_on)), position))

    local = {var for op in block.ops for var in op.results}
    for position, op in enumerate(block.ops):
        if op.name != "copy" or not op.args[0].type.is_array:
            continue
        source, result = op.args[0], op.result
        if {memory.of(source), memory.of(result)} & changed:
            continue
        is_last = source in local and last_use[source] == position and source not in escapes
        if is_last and _is_new(source):
            changed.add(memory.of(source))
        elif memory.is_written(result) or result in escapes:
            continue
        else:
            end = block.ops[max(position, last_use[result])]
            if memory.written_between(source, op, end):
                continue
        changed.add(memory.of(result))
        replaced[result] = source


def _origin(value: Value) -> Value:
    value = root(value)
    if isinstance(value, Var) and value.op is not None and value.op.name == "sum_to":
        return _origin(value.op.args[0])
    return value


def _is_new(value: Value) -> bool:
    """Whether `value` is freshly allocated, contiguous memory."""
    assert isinstance(value, Var) and value.op is not None
    op = value.op
    shares = op.prim.is_view(op) or op.prim.may_alias(op) or op.name.startswith("list_")
    foreign = op.blocks or op.name in ("call", "expect", "broadcast")
    return value.type.layout == "C" and not (shares or foreign)
