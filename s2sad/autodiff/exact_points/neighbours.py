"""The check of last resort, for a run that has landed on a marked point.

The function is rehearsed a small step to either side, along one generic direction. If it is smooth
there, its slopes and its difference quotients all agree. If they do, and the slope that the usual
rules give at the point itself is far from them, that slope is wrong and the call is refused. So a
true kink passes, and so does a guard such as that of `sinc`, whose constant has the right slope.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.exact_points.rehearsal import SPARE_FUEL
from s2sad.autodiff.exact_points.reruns import Reruns, ThreadReruns
from s2sad.autodiff.forward import forward_mode
from s2sad.errors import Location, UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Derivation, Function, Value, Var
from s2sad.ir.types import BOOL, FLOAT
from s2sad.primitives import effects
from s2sad.primitives.exact_points import tie
from s2sad.primitives.functions import absolute, isfinite, isnan, maximum, minimum, where

# Steps, as powers of the precision. A quotient of two zeros needs a large one; a small error in a
# large sum, or a quantity in small units, needs a small one.
_STEPS = (1 / 5, 1 / 3, 1 / 2)
_MARGIN = 30.0  # how much farther the point's own slope must be than its neighbours are apart
_LOST = "the function is smooth at this point, but its slope is lost on this line"
_UNKNOWN = "a slope may be lost on this line, as only the points around this one call a library"
_HINT = "give this case the right slope too, as a series would, or move off the point"


def _refuse_unless(condition: Value, reason: str, site: Location | None) -> None:
    with b.located(site):
        message = UnsupportedError(reason, site, _HINT).for_a_check()
        effects.require(condition, UnsupportedError, message)


def _is_wrong(probe: Callable[[Value], list[Value]], precision: float) -> Value:
    """1.0 or 0.0. `probe` gives the fuel left, the value and the slope after a step."""
    _, value, slope = map(b.named, probe(Const(0.0)), (None, "value", "slope"))
    rung, is_wrong, is_decided = (
        b.loop_index(Const(0), Const(3), 1, "rung"),
        Var(FLOAT, "is_wrong"),
        Var(BOOL, "is_decided"),
    )
    with b.nested([rung, is_wrong, is_decided]) as body:
        large, middle, small = (precision**power for power in _STEPS)
        step = where(rung.eq(0), large, where(rung.eq(1), middle, small))

        def widened(side: Value, so_far: list[Value]) -> list[Value]:
            signed = (1 - 2 * side) * step
            fuel, there, its_slope = probe(signed)
            quotient = b.named((there - value) / signed, "quotient")
            counts = (fuel > 0) & isfinite(quotient) & isfinite(its_slope)
            low, high = minimum(quotient, its_slope), maximum(quotient, its_slope)
            found = minimum(so_far[0], low), maximum(so_far[1], high)
            return [where(counts, new, old) for new, old in zip(found, so_far, strict=True)]

        extremes = b.for_range(0, 2, [Const(np.inf), Const(-np.inf)], widened, "side")
        low, high = map(b.named, extremes, ("low", "high"))
        mean = 0.5 * (low + high)
        gap = b.named(absolute(mean - where(isfinite(slope), slope, 0.0)), "gap")
        noise = precision * absolute(value) / step + precision**0.5 * absolute(mean)
        differs = gap > _MARGIN * (high - low + noise)
        agrees = isfinite(slope) & (gap <= noise)
        body.results = [where(differs, 1.0, 0.0), b.convert(differs | agrees, BOOL)]
    return b.finish_for(Const(0), Const(3), [Const(0.0), Const(False)], body, until=1)[0]


def _check(plan: Reruns, precision: float) -> Function:
    count, nearby = plan.counting_ties(), plan.weighing_results()
    forward_mode(nearby, Derivation("forward", (0,), (1,)))
    given = [param.clone() for param in count.params[2:]]
    check = Function("check_exact_points", Block(list(given)), loc=plan.program.loc)
    with b.function_body(check), b.located(check.loc), b.immutable(False):
        left, *before = b.call(count, [Const(0.0), Const(plan.fuel), *given])
        fuel = b.named(2.0 * (plan.fuel - left) + SPARE_FUEL, "fuel")

        def probe(step: Value) -> list[Value]:
            return b.call(nearby, [b.convert(step, FLOAT), fuel, *given, Const(1.0)])

        def judge(changes: list[Value]) -> list[Value]:
            is_wrong = _is_wrong(probe, precision)
            for site, change in zip(plan.sites, changes, strict=True):
                _refuse_unless((is_wrong * change).eq(0.0), _LOST, site)
            return []

        def step_off() -> list[Value]:
            """Ties that the step leaves as they are, like a distance to oneself, hide nothing."""
            left, *after = b.call(count, [Const(precision ** _STEPS[0]), fuel, *given])
            for site, ties in zip(plan.sites, before, strict=True) if plan.calls_libraries else ():
                _refuse_unless(~isnan(left) | ties.eq(0.0), _UNKNOWN, site)
            pairs = zip(before, after, strict=True)
            changes = [where(left > 0, maximum(old - new, 0.0), old) for old, new in pairs]
            return b.branch(sum(changes, Const(0.0)) > 0, lambda: judge(changes), list)

        b.branch(sum(before, Const(0.0)) > 0, step_off, list)
    return check


def check_for(
    program: Function, derivation: Derivation, in_thread: bool
) -> tuple[Function | None, list[Value]]:
    """A function to call beside the derivative, if one is needed, and its arguments."""
    ties = [op for op in program.all_ops() if op.prim is tie and op.attrs["order"] == 1]
    if not ties:
        return None, []
    activity = Activity(program, derivation)
    ties = [op for op in ties if activity.is_varied(op.args[1])]
    if not ties or not activity.outputs:
        return None, []
    floats = [*(program.params[k] for k in derivation.wrt), *activity.outputs]
    plan = (ThreadReruns if in_thread else Reruns)(program, derivation, ties)
    check = _check(plan, max(float(np.finfo(x.type.dtype).eps) for x in floats))
    plan.keep_what_is_needed()
    return check, plan.needed
