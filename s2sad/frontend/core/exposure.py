"""What a host call can see and change besides its result, and what follows from that."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.frontend.core import values as v
from s2sad.frontend.core import variation
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import Need, ensure
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.results import Results
from s2sad.frontend.guards.reach import Owners, Reached
from s2sad.frontend.source.packages import is_installed, package_of
from s2sad.ir import types
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Value
from s2sad.ir.templates import Display, Invoke, Literal, Template, literals
from s2sad.primitives import effects
from s2sad.runtime.common.outside_calls import call_method, seeing

_LEAVE_ARGUMENTS_ALONE = frozenset(
    {"numpy", "scipy", "math", "statistics", "logging", "itertools", "json", "time"}
)
_CHANGE_THEIR_FIRST = ("setitem", "delitem", "delattr", "iadd", "iconcat", "imul", "ior")
_CLOCKS_AND_DICE = ("time", "datetime", "random", "_random", "numpy.random")


def leave_with_host(cx: Context, exporter: Exporter) -> None:
    """A package's object that the host is given may change there, so is better kept there."""
    facts, inputs = cx.facts, cx.inputs
    if any(operand.type == types.GENERATOR for operand in exporter.operands):
        ensure(facts.needs, Need.HOST_DRAWS)
    things = (parameter.example for parameter in inputs.objects_among(exporter.operands))
    ensure(facts.hosted, *inputs.packages_objects.intersection(map(id, things)))
    made = {ref.made_by_call for ref in exporter.refs if is_installed(ref.cls)}
    if exporter.list_copies is not None:
        ensure(facts.left_to_host, *filter(None, made - facts.must_read))


def may_change_containers(function: Any, method: str | None = None) -> bool:
    name = method or getattr(function, "__name__", "")
    home = (getattr(function, "__module__", None) or "").split(".")[0]
    if "shuffle" in name or method is not None:
        return "shuffle" in name
    if home in ("_operator", "operator", "builtins"):
        return name in _CHANGE_THEIR_FIRST or isinstance(function, operator.methodcaller)
    return "insort" in name if home == "_bisect" else home not in _LEAVE_ARGUMENTS_ALONE


def with_updates(
    cx: Context,
    exporter: Exporter,
    owners: Owners,
    call: Invoke,
    method: str | None,
    may_vary: bool,
) -> tuple[Invoke, str | None]:
    """What the program has changed outside is stored only as it ends, but this call must see it."""
    slots = [slot for slot in cx.store if v.is_outside(slot)]
    if not slots or not cx.inputs.shares_state(owners):
        return call, method
    updates = [x.meanwhile(exporter) if isinstance(x, v.OutsideSlot) else None for x in slots]
    if None in updates or not may_vary and variation.may_vary(cx, *map(cx.store.get, slots)):
        reason = "this call might read a global or an attribute that was set earlier"
        refuse(reason, "set it afterwards")
    callee = [Literal(call_method), call.callee, Literal(method)] if method else [call.callee]
    args = Display(tuple, tuple(filter(None, updates))), *callee, *call.args
    return Invoke(Literal(seeing), args, call.keywords), None


def note_reach(cx: Context, call: Template, operands: Sequence[Value], owners: Owners) -> None:
    inputs = cx.inputs
    things = [*map(inputs.known_as, inputs.objects_among(operands)), *literals(call)]
    if any(x.type.is_object and x not in inputs.origins for x in operands):  # an earlier result
        things += inputs.handed_out.values()
    inputs.handed_out.update((id(x), x) for x in things)
    before = None if cx.is_repeating else len(inputs.parameters)
    inputs.reached.append(Reached(things, set(map(root, operands)), before, owners))


def arrays_behind(operands: Sequence[Value]) -> list[Value]:
    """The arrays that the objects among `operands` were made from, and may have kept."""
    makers = (x.made_by(effects.expect) for x in operands if x.type.is_object)
    calls = (maker.args[0].made_by(effects.opaque) for maker in makers if maker)
    arrays = (x for made in calls if made for x in made.args if x.type.is_array)
    return [x for x in dict.fromkeys(arrays) if x not in operands]


def keep_from_parameters(
    cx: Context, title: str, call: Template, operands: Sequence[Value]
) -> None:
    """Host code must have no way to the arrays in `params`, on this call or a later one."""
    inputs = cx.inputs
    if not inputs.watched:
        return
    things = [(inputs.known_as(p), p.origin) for p in inputs.objects_among(operands)]
    things += [(x, inputs.root(x, "{}", "callee")) for x in literals(call) if not np.isscalar(x)]
    for thing, origin in things:
        if inputs.trainable.is_reached_from(thing):
            refuse(
                f"{title} has no derivative that s2sad knows, and can reach one of `params`",
                "write it with NumPy operations, or call it before the derivative",
            )
        inputs.test(origin, f"not {inputs.refer(inputs.trainable.is_reached_from)}({{}})")


def owners_of(cx: Context, call: Template, operands: Sequence[Value]) -> Owners:
    """The packages whose code this call may run. None stands for the user."""
    given = [parameter.example for parameter in cx.inputs.objects_among(operands)]
    given += filter(None, map(cx.notes(Results).classes.get, operands))
    named = [x for x in literals(call) if callable(x)]
    inner = [inspect.unwrap(x) for x in (*given, *named) if inspect.isroutine(x)]
    things = (*given, *named, *inner)
    kinds = (x if inspect.isfunction(x) or inspect.isclass(x) else type(x) for x in things)
    owners = {package_of(x) if is_installed(x) else None for x in kinds}
    return owners | ({None} if any(x is None for x in given) else set())


@dataclass
class _Traffic:
    """For each such call so far, whether it may be made again after later ones."""

    shown: list[bool] = field(default_factory=list)  # given differentiated values, only to show
    answers: list[bool] = field(default_factory=list)  # those that may bring back floats


def may_show(cx: Context, operands: Sequence[Value]) -> bool:
    """Whether a call whose result is not used is to have differentiated values as constants.

    That holds for a progress bar or a plot. It does not once any later call brings back a float,
    which may have been worked out from them.
    """
    traffic = cx.notes(_Traffic)
    if (
        Need.NOTHING_SHOWN in cx.facts.needs
        or cx.behind_rules
        or not variation.may_vary(cx, *operands)
    ):
        return False
    if cx.is_repeating and any(traffic.answers):
        ensure(cx.facts.needs, Need.NOTHING_SHOWN)
    traffic.shown.append(cx.is_repeating)
    return True


def is_clock_or_dice(callee: Any) -> bool:
    owner = getattr(callee, "__objclass__", None) or type(getattr(callee, "__self__", None))
    homes = (str(getattr(callee, "__module__", None)), owner.__module__)
    return any(f"{home}.".startswith(f"{x}.") for home in homes for x in _CLOCKS_AND_DICE)


def note_answer(cx: Context, callee: Any, values: Sequence[Value]) -> None:
    """`values` are a call's results, and the arrays that it may write."""
    if not is_clock_or_dice(callee) and any(value.type.is_inexact for value in values):
        if cx.notes(_Traffic).shown:
            ensure(cx.facts.needs, Need.NOTHING_SHOWN)
        cx.notes(_Traffic).answers.append(cx.is_repeating)
