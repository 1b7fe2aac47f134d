"""The check of last resort, for a run that has landed on a marked point.

    ties = count_ties(0.0, x)
    if ties > 0:
        broken_ties = ties - count_ties(step, x)
        if broken_ties > 0 and slope_is_lost(x):
            raise UnsupportedError(...)

The function is run again a small step to either side, along one generic direction. If it is smooth
there, its slopes and its difference quotients all agree. If they do, and the slope that the usual
rules give at the point itself is far from them, that slope is wrong and the call is refused. So a
true kink passes, and so does a guard such as that of `sinc`, whose constant has the right slope.
That a generic direction leads off every kink is the idea of Kakade and Lee, "Provably correct
automatic subdifferentiation for qualified programs" (NeurIPS, 2018).
"""

from __future__ import annotations

import functools

import numpy as np

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.exact_points.reruns import Reruns, ThreadReruns
from s2sad.autodiff.exact_points.speculation import SPARE_FUEL
from s2sad.errors import Location, UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Derivation, Function, Value, Var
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

_CHECK = (
    "Refuse a point where the function is smooth, but a special case or a kink hides its slope."
)
_VERDICT = """Whether the slopes and difference quotients on both sides agree with each other, and
are far from the slope at the point itself. It tries smaller steps until that is clear."""


def _refuse_unless(condition: Value, reason: str, site: Location | None) -> None:
    with b.located(site):
        message = UnsupportedError(reason, site, _HINT).for_a_check()
        effects.require(condition, UnsupportedError, message)


def refuse_every_tie(program: Function) -> None:
    reason = (
        "a slope may be lost at this exact point, which threads that work together cannot check"
    )
    hint = "tell the case by its indexes, as in `if j != i`, or move off the point"
    for block in program.all_blocks():
        ops, block.ops = block.ops, []
        for op in ops:
            block.ops.append(op)
            if op.prim is tie and op.attrs["order"] == 1:
                with b.extending(block, op.loc):
                    message = UnsupportedError(reason, op.loc, hint).for_a_check()
                    effects.require(op.args[0].eq(0), UnsupportedError, message)


def _named(values: list[Value], names: str) -> list[Value]:
    return list(map(b.named, values, names.split()))


def _slope_is_lost(
    plan: Reruns, nearby: Function, precision: float, fuel: Value, *given: Value
) -> list[Value]:
    def probe(step: Value) -> list[Value]:
        return plan.run(nearby, b.convert(step, FLOAT), fuel, given)

    _, value, slope = _named(probe(Const(0.0)), "fuel_left value slope")
    attempt = b.loop_index(Const(0), Const(3), 1, "attempt")
    with b.nested([attempt, Var(BOOL, "is_lost"), Var(BOOL, "is_decided")]) as body:
        large, middle, small = (precision**power for power in _STEPS)
        step = b.named(where(attempt.eq(0), large, where(attempt.eq(1), middle, small)), "step")

        def widened(side: Value, so_far: list[Value]) -> list[Value]:
            offset = b.named((1 - 2 * side) * step, "offset")
            left, there, its_slope = _named(probe(offset), "fuel_left value_there slope_there")
            quotient = b.named((there - value) / offset, "quotient")
            low, high = _named(so_far, "low high")
            return b.branch(
                (left > 0) & isfinite(quotient) & isfinite(its_slope),
                lambda: [
                    minimum(low, minimum(quotient, its_slope)),
                    maximum(high, maximum(quotient, its_slope)),
                ],
                lambda: so_far,
            )

        low, high = b.for_range(0, 2, [Const(np.inf), Const(-np.inf)], widened, "side")
        mean = b.named(0.5 * (low + high), "mean")
        gap = b.named(absolute(mean - where(isfinite(slope), slope, 0.0)), "gap")
        noise = precision * absolute(value) / step + precision**0.5 * absolute(mean)
        differs = gap > _MARGIN * (high - low + b.named(noise, "noise"))
        agrees = isfinite(slope) & (gap <= noise)
        verdicts = [b.convert(differs, BOOL), b.convert(differs | agrees, BOOL)]
        body.results = _named(verdicts, "is_lost is_decided")
    return b.finish_for(Const(0), Const(3), [Const(False), Const(False)], body, until=1)[:1]


def _check(plan: Reruns, precision: float, *given: Value) -> list[Value]:
    count, nearby = plan.counting_ties(), plan.with_slope()

    def per_site(values: list[Value], stem: str) -> list[Value]:
        names = [f"{stem}_on_line_{site.line}" if site else stem for site in plan.sites]
        return list(map(b.named, values, names if values[1:] else [stem]))

    def judge(fuel: Value, broken: list[Value]) -> list[Value]:
        build = functools.partial(_slope_is_lost, plan, nearby, precision)
        (is_lost,) = plan.call_helper("slope_is_lost", _VERDICT, build, fuel, *given)
        for site, ties in zip(plan.sites, broken, strict=True):
            _refuse_unless(~(b.named(is_lost, "is_lost") & (ties > 0)), _LOST, site)
        return []

    def step_off() -> list[Value]:
        """Ties that the step leaves as they are, like a distance to oneself, hide nothing."""
        fuel = b.named(2.0 * (plan.fuel - b.named(unspent, "fuel_left")) + SPARE_FUEL, "fuel")
        left, *after = plan.run(count, Const(precision ** _STEPS[0]), fuel, given)
        for site, ties in zip(plan.sites, before, strict=True) if plan.calls_libraries else ():
            _refuse_unless(~isnan(left) | ties.eq(0.0), _UNKNOWN, site)
        pairs = zip(before, per_site(after, "ties_nearby"), strict=True)
        has_ended = b.named(left, "fuel_left") > 0
        broken = [where(has_ended, maximum(old - new, 0.0), old) for old, new in pairs]
        is_any = sum(per_site(broken, "broken_ties"), Const(0.0)) > 0
        return b.branch(is_any, lambda: judge(fuel, broken), list)

    unspent, *before = plan.run(count, Const(0.0), Const(plan.fuel), given)
    return b.branch(sum(per_site(before, "ties"), Const(0.0)) > 0, step_off, list)


def check_for(
    program: Function, derivation: Derivation, target: str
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
    precision = max(float(np.finfo(x.type.dtype).eps) for x in floats)
    plan = (ThreadReruns if target == "thread" else Reruns)(activity, ties, target == "numpy")
    build = functools.partial(_check, plan, precision)
    check = plan.function("check_exact_points", _CHECK, build, plan.needed)
    plan.keep_what_is_needed()
    return check, plan.needed
