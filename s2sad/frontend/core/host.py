"""Host calls: code that is run by the interpreter, as it is, once and in order."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from s2sad.errors import S2sadError, UnsupportedError
from s2sad.frontend.core import forms, joins
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import PathEnded, refuse, refuse_unless
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.reach import Reached
from s2sad.frontend.source.packages import is_library
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Op, Value
from s2sad.ir.templates import Template, literals
from s2sad.primitives import effects

_LEAVE_ARGUMENTS_ALONE = frozenset(
    {"numpy", "scipy", "math", "statistics", "logging", "itertools", "json", "time"}
)
_CHANGE_THEIR_FIRST = ("setitem", "delitem", "delattr", "iadd", "iconcat", "imul", "ior")


def report(cx: Context, function: Any, args: Args, keywords: Any = ()) -> None:
    """Call `function`. Nothing comes back, so it may see any value."""
    exporter = Exporter(cx)
    template = exporter.call(function, args, keywords)
    b.emit(effects.show, exporter.operands, {"call": template})


def throw(cx: Context, error: PyValue) -> NoReturn:
    exporter = Exporter(cx)
    template = exporter(error)
    b.emit(effects.fail, exporter.operands, {"error": template})
    raise PathEnded


def call(
    cx: Context,
    function: PyValue,
    args: Args,
    keywords: Keywords | None = None,
    method: str | None = None,
    refusal: S2sadError | None = None,
) -> PyValue:
    """Run `function`, or its `method`. It is refused later if it is given an active value."""
    title = method or getattr(getattr(function, "target", function), "__name__", "this call")
    may_change = may_change_containers(function, method)
    exporter = Exporter(cx, is_itself=lambda ref: may_change and ref not in cx.store)
    exporter.list_copies = [] if may_change else None
    template = exporter.call(function, args, keywords or {})
    refusal = refusal or UnsupportedError(
        f"`{title}` has no derivative that s2sad knows, and is given a differentiated value",
        b.cursor.loc,
        _way_round(cx, exporter.operands),
    )
    _keep_from_parameters(cx, title, template, exporter.operands)
    # What the program has changed outside is not seen there until the call ends.
    if _may_run_users_code(cx, template, exporter.operands) and any(map(v.is_outside, cx.store)):
        refuse(
            "this call might read a global or an attribute that was set earlier",
            "set it afterwards",
        )
    is_fetch = function is getattr or function is operator.getitem
    operands = [*exporter.operands, *_arrays_behind(exporter.operands)]
    _note_reach(cx, template, operands)
    result = effects.opaque(
        *operands,
        call=template,
        method=method,
        catches=(),
        refusal=refusal,
        is_access=is_fetch or method is not None,
        part=args[1] if is_fetch and isinstance(args[1], str) else None,
        site=len(cx.host_calls),
        is_repeatable=cx.behind_rules > 0,
    )
    for ref in exporter.refs if may_change else ():
        reason = f"`{title}` was given this container, and may have changed it"
        cx.store[ref] = v.Poison(reason, "give it a copy instead")
    found = _typed(cx, result, [operand for operand in operands if operand.type.is_array])
    for copy, entries in exporter.list_copies or ():
        is_intact = call(cx, np.array_equal, [copy, entries], {"equal_nan": True})
        reason = f"`{title}` has changed a list whose length only the run knows"
        refuse_unless(is_intact, reason, "give it an array, or use what it returns")
    return found


def may_change_containers(function: Any, method: str | None = None) -> bool:
    name = method or getattr(function, "__name__", "")
    home = (getattr(function, "__module__", None) or "").split(".")[0]
    if "shuffle" in name or method is not None:
        return "shuffle" in name
    if home in ("_operator", "operator", "builtins"):
        return name in _CHANGE_THEIR_FIRST or isinstance(function, operator.methodcaller)
    return "insort" in name if home == "_bisect" else home not in _LEAVE_ARGUMENTS_ALONE


def _note_reach(cx: Context, call: Template, operands: Sequence[Value]) -> None:
    inputs = cx.inputs
    things = [*map(inputs.known_as, inputs.objects_among(operands)), *literals(call)]
    if any(x.type.is_object and x not in inputs.origins for x in operands):  # an earlier result
        things += {id(x): x for earlier in inputs.reached for x in earlier.things}.values()
    before = None if cx.is_repeating else len(inputs.parameters)
    handed = set(map(root, operands))
    inputs.reached.append(Reached(things, handed, before, _may_run_users_code(cx, call, operands)))


def _arrays_behind(operands: Sequence[Value]) -> list[Value]:
    """The arrays that the objects among `operands` were made from, and may have kept."""
    makers = (x.made_by(effects.expect) for x in operands if x.type.is_object)
    calls = (maker.args[0].made_by(effects.opaque) for maker in makers if maker)
    arrays = (x for made in calls if made for x in made.args if x.type.is_array)
    return [x for x in dict.fromkeys(arrays) if x not in operands]


def _way_round(cx: Context, operands: Sequence[Value]) -> str:
    places = cx.facts.left_alone.values()
    if places and any(map(v.is_host_object, operands)):
        place = min(places, key=str)
        return f"convert the data with np.asarray(...) first: {place} uses it as more than an array"
    return "write it with NumPy operations, or pass stop_gradient(...) to count it as a constant"


def _keep_from_parameters(
    cx: Context, title: str, call: Template, operands: Sequence[Value]
) -> None:
    """Host code must have no way to the arrays in `params`, on this call or a later one."""
    inputs = cx.inputs
    if not inputs.watched:
        return
    things = [(inputs.known_as(p), p.origin) for p in inputs.objects_among(operands)]
    things += [(x, inputs.root(x, "{}", title)) for x in literals(call) if not np.isscalar(x)]
    for thing, origin in things:
        if inputs.trainable.is_reached_from(thing):
            refuse(
                f"`{title}` has no derivative that s2sad knows, and can reach one of `params`",
                "write it with NumPy operations, or call it before the derivative",
            )
        inputs.test(origin, f"not {inputs.refer(inputs.trainable.is_reached_from)}({{}})")


def _may_run_users_code(cx: Context, call: Template, operands: Sequence[Value]) -> bool:
    given = [parameter.example for parameter in cx.inputs.objects_among(operands)]
    kinds = (x if inspect.isfunction(x) or inspect.isclass(x) else type(x) for x in given)
    classes = (x for x in literals(call) if inspect.isclass(x) or inspect.isfunction(x))
    return any(x is None for x in given) or not all(map(is_library, (*kinds, *classes)))


def _typed(cx: Context, result: Value, given: list[Value]) -> PyValue:
    """What a host call returns is found by running the program this far, and checked after."""
    site = cx.here("host", _ordinal())
    observed = cx.facts.observed.get(site, cx.guess)
    form = _as_form(observed)
    attrs = {"form": observed, "site": len(cx.host_calls), "watched": ()}
    attrs |= {"is_repeatable": cx.behind_rules > 0, "types": tuple(joins.leaf_types(cx, form))}
    cx.host_calls.append(site)
    leaves = b.emit(effects.expect, [result, *given], attrs)
    if observed is None:
        raise PathEnded
    return joins.unflatten(cx, form, iter(leaves))


def _ordinal() -> int:
    """Tells apart host calls that one expression makes in a row."""

    def place(op: Op | None) -> Any:
        loc = op.loc if op else b.cursor.loc
        return loc and (loc.line, loc.column, loc.end_column)

    ops = b.cursor.scope.block.ops[-40:]
    return sum(op.prim is effects.opaque and place(op) == place(None) for op in ops)


def _as_form(observed: Any) -> forms.Form:
    match observed:
        case None | "None":
            return forms.Fixed(None)
        case ("tuple", *items):
            return forms.Branching((tuple, len(items)), tuple(map(_as_form, items)))
        case ("array", dtype, ndim):
            return forms.Leaf(types.array(dtype, ndim, "C" if ndim < 2 else "A"))
        case ("scalar", dtype):
            return forms.Leaf(types.scalar(np.dtype(dtype)))
    weak = {str(of): of for of in types.WEAK.values()}
    return forms.Leaf(weak.get(observed, types.OBJECT))
