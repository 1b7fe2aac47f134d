"""Which loops have iterations that threads can share."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

from s2sad.ir.aliases import root
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Block, Function, Op, Value, Var, constant
from s2sad.optimize import accumulators
from s2sad.optimize.accesses import Access, changed_outside
from s2sad.primitives.device import has_atomics

_FEWEST_ITERATIONS = 32  # a loop that is known to be shorter is not worth a launch


def _are_apart(accesses: list[Access], index: Var, local: set[Var]) -> bool:
    first = accesses[0]
    return all(access.base is first.base for access in accesses) and any(
        subscript is not None
        and index in subscript[0]
        and local.isdisjoint(subscript[0].keys() - {index})
        and all(access.subscripts[axis] == subscript for access in accesses)
        for axis, subscript in enumerate(first.subscripts)
    )


def summed_arrays(loop: Op, footprints: Footprints) -> list[Value] | None:
    """The arrays that the iterations of a `for` all add into, if they share nothing else.

    This is proved for a `prange` too: plain Python runs it in order, and so must we if it matters.
    """
    touched = footprints.of(loop)
    if not loop.is_counted:
        return None
    if touched.acts or touched.needs_gil or (touched.is_seen and touched.can_fail):
        return None
    local = loop.body.all_defined()
    summed: list[Value] = []
    for group, accesses in changed_outside(loop, footprints).items():
        if not accesses or any(a.base in local or a.base.type.is_list for a in accesses):
            return None
        if not _are_apart(accesses, loop.index, local):
            if group in touched.reads or group in touched.writes:
                return None
            summed += dict.fromkeys(access.base for access in accesses)
    return summed if all(array.type.kind == "f" for array in summed) else None


def _by_root(accesses: Sequence[Access]) -> list[list[Access]]:
    groups: dict[Value, list[Access]] = defaultdict(list)
    for access in accesses:
        groups[root(access.base)].append(access)
    return list(groups.values())


def assumed_distinct(loop: Op, footprints: Footprints) -> list[tuple[Value, ...]]:
    """Pairs of arrays that `atomic_arrays` takes to be different, as after a swap of buffers."""
    local = loop.body.all_defined()
    return [
        pair
        for accesses in changed_outside(loop, footprints).values()
        for first, second in itertools.combinations(_by_root(accesses), 2)
        if any(access.writes for access in (*first, *second))
        for pair in itertools.product(*({a.base: None for a in own} for own in (first, second)))
        if all(base.type.is_array and base not in local for base in pair)
    ]


def atomic_arrays(loop: Op, footprints: Footprints) -> list[Value] | None:
    """As `summed_arrays`, for a kernel: with no lists, and given that `assumed_distinct` holds."""
    touched = footprints.of(loop)
    if not loop.is_counted or touched.acts:
        return None
    for position, total in enumerate(loop.carried):
        if accumulators.additions(loop, position) is None or not has_atomics(total.type.dtype):
            return None
    if any(value.type.is_list for value in loop.free_variables()):
        return None
    local = loop.body.all_defined()
    summed: list[Value] = []
    for group, accesses in changed_outside(loop, footprints).items():
        if not accesses or any(access.base in local for access in accesses):
            return None
        is_only_added_to = group not in touched.reads and group not in touched.writes
        for own in _by_root(accesses):
            if any(a.writes for a in own) and not _are_apart(own, loop.index, local):
                is_sum = is_only_added_to or all(a.writes and a.op.attrs.get("add") for a in own)
                if not is_sum:
                    return None
                summed += dict.fromkeys(access.base for access in own)
    return summed if all(has_atomics(array.type.dtype) for array in summed) else None


def contested_arrays(loop: Op, indexes: Sequence[Var], footprints: Footprints) -> list[Value]:
    """The changed arrays of which threads that differ in `indexes` may touch the same entry."""
    local = loop.body.all_defined()
    return [
        access.base
        for accesses in changed_outside(loop, footprints).values()
        if not all(_are_apart(accesses, index, local) for index in indexes)
        for access in accesses
        if access.base not in local
    ]


def _is_on_entries(loop: Op) -> bool:
    """Whether `loop` works entry by entry. Operations on whole arrays are kernels themselves."""
    start, stop = map(constant, loop.limits)
    if start is not None and stop is not None and abs(stop - start) < _FEWEST_ITERATIONS:
        return False
    users = [
        op for op in loop.body.walk() if not op.blocks and (op.prim.writes or op.prim.reads(op))
    ]
    return bool(users) and all(op.prim.accesses_entry for op in users)


def mark_kernels(entry: Function) -> None:
    """Marks the outermost loops that can be kernels, so that their reverses are made to suit."""
    footprints = Footprints(entry)

    def within(block: Block, is_in_kernel: bool) -> None:
        for op in block.ops:
            mark, is_chosen = op.attrs.get("mark"), False
            if is_in_kernel and mark in ("prange", "kernel"):
                op.amend(mark=None)
            elif not is_in_kernel and op.is_for and mark != "checkpointed":
                is_wanted = mark in ("prange", "kernel") or _is_on_entries(op)
                is_chosen = is_wanted and atomic_arrays(op, footprints) is not None
                if is_chosen or mark == "kernel":
                    op.amend(mark="kernel" if is_chosen else "prange")
            for inner in op.blocks:
                within(inner, is_in_kernel or is_chosen)

    within(entry.body, False)
