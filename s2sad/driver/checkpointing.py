"""Chooses the loops to checkpoint, after a run has passed the memory limit.

Programs that fit are thus compiled without checkpoints, and pay nothing for them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from s2sad.frontend.program import Program
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function

Plan = dict[str, int]  # the levels of segments, by the place of a loop

_BLAME = re.compile(r"the loop at (.*) saves more than")
_MOST_LEVELS, _MOST_NESTED = 4, 3


def _nests(entry: Function) -> list[tuple[tuple[str, ...], str]]:
    """For each loop that saves something: the `for` loops around it and itself, and its place."""
    made = [op.result for op in entry.all_ops() if op.attrs.get("saved")]
    if not made:
        return []
    aliases, found, seen = Aliases(entry), {}, set()
    tapes = set(map(aliases.of, made))
    whiles = {str(op.loc) for op in entry.all_ops() if op.is_while}  # their reverses are counted

    def visit(block: Block, counted: tuple[str, ...], places: tuple[str, ...]) -> None:
        for op in block.ops:
            if op.is_call and (op.callee, counted) not in seen:
                seen.add((op.callee, counted))
                visit(op.callee.body, counted, places)
            here = (str(op.loc),) if op.is_loop and op.loc else ()
            for inner in op.blocks:
                own = here * whiles.isdisjoint(here)
                visit(inner, tuple(dict.fromkeys(counted + own)), places + here)
            if op.prim.writes and not op.results and aliases.of(op.args[0]) in tapes:
                found.update(dict.fromkeys((counted, place) for place in places))

    visit(entry.body, (), ())
    return list(found)


def can_help(program: Program) -> bool:
    return any(counted for counted, _ in _nests(program.entry))


def plans_after(error: Exception, program: Program, tried: Plan) -> Iterator[Plan]:
    """Those that would save less than `program`, the likeliest to be enough first."""
    blame = _BLAME.match(str(error)) if isinstance(error, MemoryError) else None
    if blame is None:
        return
    nests, levels = _nests(program.entry), program.checkpointed | tried
    around = [counted[:_MOST_NESTED] for counted, place in nests if place == blame[1]]
    blamed = dict.fromkeys(
        counted[k] for k in range(_MOST_NESTED) for counted in around if counted[k:]
    )
    yield from (tried | {place: 1} for place in blamed if place not in levels)
    # All tapes count together, so the loop that passed the limit may not be the one to blame.
    others = {counted[0] for counted, _ in nests if counted} - levels.keys() - blamed.keys()
    yield from [tried | dict.fromkeys(sorted(others), 1)] if others else []
    for place in sorted(filter(levels.get, blamed), key=levels.__getitem__):
        if levels[place] < _MOST_LEVELS:
            yield tried | {place: 2 * levels[place]}


def described(plan: Plan) -> str:
    kinds = ((place, f"{n} binomial levels" if n > 1 else "one level") for place, n in plan.items())
    return "".join(f"The loop at {place} is checkpointed, in {kind}.\n" for place, kind in kinds)
