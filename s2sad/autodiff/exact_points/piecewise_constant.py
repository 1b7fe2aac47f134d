"""Finds the loops that depend on a differentiated value only through their comparisons.

    for _ in range(50):
        middle = (low + high) / 2
        if middle * middle < x:      # the one use of x, so the root's slope by x is 0
            low = middle ...

The result is then piecewise constant. Its slope really is 0, but that is rarely what was meant.
Beck, "Automatic differentiation of iterative processes" (J. Comput. Appl. Math., 1994), asks when
the derivatives of an iteration converge with its values.
"""

from __future__ import annotations

from collections.abc import Iterator

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.exact_points.analysis import Analysis
from s2sad.autodiff.exact_points.dependence import Dependence
from s2sad.errors import Location
from s2sad.ir.families import Family
from s2sad.ir.nodes import Op


def piecewise_constant_loops(analysis: Analysis) -> Iterator[Location]:
    program, activity = analysis.program, analysis.activity
    loops = (op for op in analysis.ops if op.is_loop)
    tests = {op: loop for loop in loops for op in loop.walk() if _is_varied_test(analysis, op)}
    chosen = (program.params[k] for k in activity.derivation.wrt)
    passive = [param for param in chosen if not activity.is_useful(param)]
    if not tests or not (passive or any(_has_no_slope(analysis, loop) for loop in tests.values())):
        return
    dependence = Dependence(program, analysis.memory)
    by_passive = Activity(program, activity.derivation, sources=passive)
    for test, loop in tests.items():
        decided = dependence.of([test.result])
        if loop.loc and any(analysis.memory.node(x) in decided for x in activity.outputs):
            is_searching = _has_no_slope(analysis, loop) and any(
                analysis.memory.node(arg) in decided for arg in test.args
            )
            if is_searching or any(map(by_passive.is_varied, test.args)):
                yield loop.loc


def _is_varied_test(analysis: Analysis, op: Op) -> bool:
    is_varied = op.family is Family.ORDERING and any(map(analysis.activity.is_varied, op.args))
    return is_varied and analysis.decides(op.result)


def _has_no_slope(analysis: Analysis, loop: Op) -> bool:
    """Whether `loop` makes floats that the result needs, none of which varies."""
    made = [*loop.results, *(x for op in loop.walk() for x in op.prim.written(op))]
    useful = [x for x in made if analysis.activity.is_useful(x)]
    return bool(useful) and not any(map(analysis.activity.is_varied, useful))
