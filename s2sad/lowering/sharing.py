"""Which loops have trips that threads can share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Op, Value, Var
from s2sad.optimize.accesses import Access, changed_outside


@dataclass(frozen=True)
class Sharing:
    """The trips of a lowered loop touch different entries, provided that `is_apart` holds."""

    loop: Op
    summed: Sequence[Value]  # except in these buffers, which they only add into
    is_apart: Value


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
    """The arrays that the trips of a `for` all add into, if they share nothing else.

    This is proved for a `prange` too: plain Python runs it in order, and so must we if it matters.
    """
    touched = footprints.of(loop)
    if loop.name != "for" or loop.attrs["until"] is not None:
        return None
    if touched.acts or (touched.is_seen and touched.can_fail):
        return None
    local = {var for block in loop.body.blocks() for var in block.defined()}
    summed: list[Value] = []
    for group, accesses in changed_outside(loop, footprints).items():
        if not accesses or any(a.base in local or a.base.type.is_list for a in accesses):
            return None
        if not _are_apart(accesses, loop.body.params[0], local):
            if group in touched.reads or group in touched.writes:
                return None
            summed += dict.fromkeys(access.base for access in accesses)
    return summed if all(array.type.kind == "f" for array in summed) else None
