"""A program is written for what earlier runs have shown. This notes what a failed run adds to that.

It may be a host call's kind of result, a branch that was left out, or an exception with a handler.
"""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any

from s2sad.driver import tracebacks
from s2sad.errors import S2sadError, UnsupportedError
from s2sad.frontend.core.facts import line_of
from s2sad.frontend.core.results import Seen
from s2sad.frontend.core.values import Site
from s2sad.frontend.program import Program
from s2sad.ir.nodes import Op
from s2sad.ir.templates import Invoke, Literal
from s2sad.primitives import effects

_MOST_KINDS = 6  # of result, from one site in one call
_SCOUTED_STEPS = 20_000


def are_possible(program: Program) -> bool:
    """Apart from those of host calls."""
    return bool(program.stubs or program.guarded or program.uncatchable)


def learn(
    program: Program, run: Callable[..., Any], error: Exception, counts: Counter[Site]
) -> bool:
    """Whether `error`, which `run` has raised, calls for another program."""
    runs, module = program.facts.runs, inspect.unwrap(run).__globals__
    if type(error) is module.get("UnexpectedResult"):
        counts[site := program.host_calls[error.args[1]]] += 1
        if counts[site] > _MOST_KINDS:
            reason = "this call returns a different kind of value each time"
            raise UnsupportedError(reason, site.loc) from None
        runs.results[site] = Seen.of(error.args[2], runs.results.get(site), counts[site] > 1)
        return True
    if type(error) is module.get("Unexplored"):
        runs.reached.update(program.stubs[error.args[1]])
        return True
    if isinstance(error, S2sadError | MemoryError):
        return False
    line = line_of(tracebacks.innermost(error, module)[1])
    for classes, refusal in program.uncatchable.get(line, ()):
        if isinstance(error, classes):
            raise refusal from error
    if not isinstance(error, program.guarded.get(line, ())) or type(error) in program.expected.get(
        line, ()
    ):
        return False
    runs.raised[line] = list(dict.fromkeys([*runs.raised.get(line, ()), type(error)]))
    return True


class Scouted(BaseException):
    """A scout has run to its end, or for long enough."""


def make_a_scout(program: Program) -> None:
    """Make `program` stop early. Uncompiled, it then finds most surprises for far less."""
    steps = [0]

    def step(count: int) -> None:
        steps[0] += count
        if steps[0] > _SCOUTED_STEPS:
            raise Scouted

    def counting(count: int) -> Op:
        return Op(effects.show, [], {"call": Invoke(Literal(step), (Literal(count),))})

    entry = program.entry
    repeated = [op.body for op in entry.all_ops() if op.is_loop]
    for block in (*repeated, *(f.body for f in entry.reachable() if f.is_recursive())):
        block.ops.insert(0, counting(1))
    entry.body.ops.append(counting(_SCOUTED_STEPS + 1))
