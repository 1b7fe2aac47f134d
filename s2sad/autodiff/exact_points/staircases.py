"""Finds the loops that a differentiated value steers without lending a slope, as in a bisection.

The result is then a staircase. Its slope really is 0, but that is rarely what was meant.
"""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.exact_points.influence import Influence
from s2sad.autodiff.exact_points.survey import ORDERINGS, Survey
from s2sad.errors import Location
from s2sad.ir.aliases import written
from s2sad.ir.nodes import Op


def staircases(survey: Survey) -> Iterator[Location]:
    program, activity = survey.program, survey.activity
    loops = (op for op in survey.ops if op.is_loop)
    tests = {op: loop for loop in loops for op in loop.walk() if _is_steered(survey, op)}
    chosen = (program.params[k] for k in activity.derivation.wrt)
    idle = [param for param in chosen if not activity.is_useful(param)]
    if not tests or not (idle or any(_has_no_slope(survey, loop) for loop in tests.values())):
        return
    influence = Influence(program, survey.memory)
    by_idle = Activity(program, activity.derivation, sources=idle)
    for test, loop in tests.items():
        decided = influence.of([test.result])
        if loop.loc and any(survey.memory.node(x) in decided for x in activity.outputs):
            is_searching = _has_no_slope(survey, loop) and any(
                survey.memory.node(arg) in decided for arg in test.args
            )
            if is_searching or any(map(by_idle.is_varied, test.args)):
                yield loop.loc


def _is_steered(survey: Survey, op: Op) -> bool:
    is_varied = op.name in ORDERINGS and any(map(survey.activity.is_varied, op.args))
    return is_varied and survey.decides(op.result)


def _has_no_slope(survey: Survey, loop: Op) -> bool:
    """Whether `loop` makes floats that the result needs, none of which varies."""
    made = [*loop.results, *(x for op in loop.walk() for x in written(op))]
    useful = [x for x in made if survey.activity.is_useful(x)]
    return bool(useful) and not any(map(survey.activity.is_varied, useful))
