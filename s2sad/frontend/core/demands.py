"""Values that must be known now, or be integers: traces them to inputs that can be made so."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import control, mixed_numbers
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure, learn
from s2sad.frontend.core.failures import fail, refuse, require
from s2sad.frontend.core.kinds import ArrayBacked, is_sequence
from s2sad.frontend.core.loops import Loop
from s2sad.frontend.core.results import Results
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.aliases import flows
from s2sad.ir.nodes import Const, Value, Var
from s2sad.ir.types import INT
from s2sad.primitives import arrays, effects, extents


def _ancestors(cx: Context, value: PyValue) -> Iterator[Any]:
    """All that `value` is computed from. A length of an array comes as (array, axis)."""
    seen: set[int] = set()
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        op = item.op if isinstance(item, Var) else None
        if op is not None and op.prim is extents.dim:
            array = op.args[0]
            while array in cx.sources and not isinstance(cx.sources[array][-1], Loop):
                array = cx.sources[array][0]
            yield array, op.attrs["axis"]
            continue
        yield item
        if isinstance(item, Loop):
            waiting += item.limits or ()
        elif isinstance(item, Var):
            waiting += cx.sources.get(item, ())
        if op is not None and op.prim is not effects.expect:
            waiting += op.args[: 2 if op.blocks else None]
            waiting += (flow.source for flow in flows(op) if flow.target is item)


def _variables_behind(cx: Context, value: PyValue) -> list[Var]:
    return [item for item in _ancestors(cx, value) if isinstance(item, Var)]


def static(cx: Context, value: PyValue, role: str = "this value") -> Any:
    """`value` as a plain Python value, with lists as tuples. `role` names it in a refusal."""
    value = v.known(value)
    if isinstance(value, v.Compound) and is_sequence(value) and not isinstance(value, ArrayBacked):
        value = cx.kind_of(value).with_fixed_length(cx)
    if isinstance(value, v.Ref) and value.cls is list:
        value = cx.read(value)
    if type(value) is tuple:
        return tuple(static(cx, item, role) for item in value)
    if isinstance(value, slice):
        return slice(*static(cx, (value.start, value.stop, value.step), role))
    if isinstance(value, ArrayBacked) and value.is_sequence:
        _specialise(cx, value.array, on_arrays=True)
    elif not isinstance(value, Var | v.Choice):
        return value
    elif not v.is_array(value):
        _specialise(cx, value.selector if isinstance(value, v.Choice) else value, on_arrays=False)
    refuse(
        f"{role} decides the structure of the program, but is only known while it runs",
        "make it a constant, or an argument of the function",
    )


def _specialise(cx: Context, value: Value, on_arrays: bool) -> None:
    """Start again with the inputs behind `value` fixed and its loops unrolled, if any are not."""
    inputs, loops, calls = set[Hashable](), set[v.Site](), set[v.Site]()
    for item in _ancestors(cx, value):
        source, *axis = item if isinstance(item, tuple) else (item,)
        if isinstance(source, Loop) and source.can_unroll:
            loops.add(source.site)
        elif isinstance(source, Var) and (site := cx.notes(Results).sites.get(source)):
            calls.add(site)
        elif isinstance(source, Var) and (origin := cx.inputs.origins.get(source)):
            can_fix = source.type.is_scalar or on_arrays
            if axis or (can_fix and origin.key not in cx.inputs.varied):
                inputs.add((*origin.key, *axis))
    if not inputs <= cx.facts.static:
        cx.facts.unrolled |= loops
        learn(cx.facts.static, *inputs)
    ensure(cx.facts.unrolled, *loops)
    ensure(cx.facts.exact_results, *calls)


def integer(cx: Context, value: PyValue, error: Exception | None = None) -> PyValue:
    """`value` as an index, a length or a bound. If it is no integer, the path raises `error`."""
    value = v.known(value)
    if isinstance(value, v.Choice):
        return control.by_cases(cx, lambda option: integer(cx, option, error), value)
    if mixed_numbers.is_mixed(value) and value.type.is_inexact:
        return control.by_types(cx, lambda own: integer(cx, own, error), value)
    value = mixed_numbers.carrier_of(value)
    if v.is_array(value) and value.type.rank == 0:
        value = arrays.load(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, Var) and value.type.is_scalar:
        if value.type.kind in "biu":
            return v.known(b.convert(value, INT))
        explain_float(cx, value)
    kind = str(value.type) if isinstance(value, Var) else cx.type_of(value).__name__
    fail(error or TypeError(f"'{kind}' object cannot be interpreted as an integer"))


def is_whole_power(cx: Context, exponent: Value) -> Value:
    """Whether an integer's power is one too. It must be, if it has been seen to be used as one."""
    site, is_whole = cx.here("power"), b.known(exponent >= 0)
    if site in cx.facts.whole_powers:
        reason = "this power must be an integer here, but its exponent is negative"
        require(is_whole, UnsupportedError, reason)
        return Const(True)
    cx.powers.setdefault(is_whole, []).append(site)
    return is_whole


def settle_powers(cx: Context, value: Value) -> None:
    """Retry with integers for the powers that `value` comes from, if there are any."""
    sites = (site for test in _variables_behind(cx, value) for site in cx.powers.get(test, ()))
    ensure(cx.facts.whole_powers, *sites)


def explain_float(cx: Context, value: Var) -> None:
    """Refuse, or retry, if this float would have been an integer in plain Python."""
    inputs, ancestors = cx.inputs, _variables_behind(cx, value)
    for var in inputs.mixed.intersection(ancestors):
        learn(cx.facts.static, inputs.origins[var].key)
    for origin in filter(None, map(inputs.converted.get, ancestors)):
        if origin.parent is not None:
            learn(cx.facts.integers, origin.key)
        refuse(
            f"`{origin.name}` was converted to a float to be differentiated, "
            "but an integer is needed here",
            "choose another argument with argnums",
        )
    if cx.is_speculating:
        return
    settle_powers(cx, value)
    merged = (var for var in ancestors if var.op is None or var.op.is_region)
    if any(var not in inputs.origins and var not in cx.arguments for var in merged):
        refuse(
            "an integer is needed here, but this is a float on some path",
            "convert it with int(...)",
        )
