"""For compiled code: a loop that only sums runs each trip's adjoint at once, in place.

Its reverse loop recomputes everything, and only adds into shadows, so the order of its trips is
free. Merged with the forward loop, the two then share their common subexpressions.
"""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op


def merge_sweeps(entry: Function) -> None:
    _merge_within(entry.body, Aliases(entry))


def _is_quiet(op: Op) -> bool:
    """Whether `op` has no effect beyond raising an error."""
    has_effect = op.prim.effect and not op.name.startswith("check")
    return not (has_effect or op.name in ("call", "while") or op.name.startswith("list_"))


def _reads_only_constants(loop: Op, aliases: Aliases) -> bool:
    return all(
        _is_quiet(op) and (op.blocks or not any(map(aliases.is_written, op.prim.reads(op))))
        for op in loop.walk()
    )


def _only_adds(loop: Op, aliases: Aliases) -> bool:
    writes = [op for op in loop.walk() if op.prim.writes]
    return (
        not loop.results
        and _reads_only_constants(loop, aliases)
        and all(op.attrs["add"] for op in writes)
    )


def _mirrors(forward: Op, reverse: Op) -> bool:
    if forward.name != "for" or forward.attrs != {**reverse.attrs, "reverse": False}:
        return False
    limits = zip(forward.args[:2], reverse.args[:2], strict=True)
    return all(b.affine(mine) == b.affine(theirs) for mine, theirs in limits)


def _partner(before: list[Op], reverse: Op, aliases: Aliases) -> Op | None:
    """The forward loop among `before`, if it can move down to `reverse`."""
    used = set(reverse.free_variables())
    for op in reversed(before):
        if _mirrors(op, reverse):
            is_pure = not any(inner.prim.writes for inner in op.walk())
            can_move = used.isdisjoint(op.results) and _reads_only_constants(op, aliases)
            return op if is_pure and can_move else None
        if not all(map(_is_quiet, op.walk())):
            return None
        used.update(op.free_variables())
    return None


def _merge_within(block: Block, aliases: Aliases) -> None:
    ops: list[Op] = []
    for op in block.ops:
        is_candidate = op.name == "for" and op.attrs["reverse"] and _only_adds(op, aliases)
        forward = _partner(ops, op, aliases) if is_candidate else None
        if forward is None:
            ops.append(op)
            continue
        op.body.substitute({op.body.params[0]: forward.body.params[0]})
        forward.body.ops += op.body.ops
        _merge_within(forward.body, aliases)
        ops.remove(forward)
        ops.append(forward)
    block.ops = ops
