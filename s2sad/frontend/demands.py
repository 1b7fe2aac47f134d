"""Values that must be known now, or be integers: traces them to inputs that can be made so."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend import blend_uses, blends
from s2sad.frontend.control import Loop, dispatch
from s2sad.frontend.state import Restart, fail, here, refuse, require, trace
from s2sad.frontend.values import Choice, Listed, Ref, is_array, known
from s2sad.ir import builder as b
from s2sad.ir.aliases import flows
from s2sad.ir.nodes import Const, Value, Var
from s2sad.ir.types import INT
from s2sad.primitives import arrays


def _ancestors(value: Any) -> Iterator[Any]:
    """All that `value` is computed from. A length of an array comes as (array, axis)."""
    seen: set[int] = set()
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, Var) and item.op is not None and item.op.name == "dim":
            array = item.op.args[0]
            while array in trace().sources and not isinstance(trace().sources[array][-1], Loop):
                array = trace().sources[array][0]
            yield array, item.op.attrs["axis"]
            continue
        yield item
        if isinstance(item, Loop):
            waiting += item.limits or ()
        elif isinstance(item, Var):
            waiting += trace().sources.get(item, ())
            if item.op is not None:
                waiting += [*item.op.args[: 2 if item.op.blocks else None]]
                waiting += (flow.source for flow in flows(item.op) if flow.target is item)


def static(value: Any, role: str = "this value") -> Any:
    """`value` as a plain Python value, with lists as tuples. `role` names it in a refusal."""
    current, value = trace(), known(value)
    if isinstance(value, Ref) and value.cls is list:
        value = current.read(value)
    if type(value) is tuple:
        return tuple(static(item, role) for item in value)
    if isinstance(value, slice):
        return slice(*static((value.start, value.stop, value.step), role))
    if not isinstance(value, Var | Choice | Listed):
        return value
    before = len(current.facts.static), len(current.facts.unrolled)
    start = value.selector if isinstance(value, Choice) else value
    start = value.array if isinstance(value, Listed) else start
    for item in () if is_array(value) else _ancestors(start):
        source, *axis = item if isinstance(item, tuple) else (item,)
        if isinstance(source, Loop) and isinstance(source.length, int) and source.length <= 1000:
            current.facts.unrolled.add(source.site)
        elif isinstance(source, Var) and (origin := current.inputs.origins.get(source)):
            can_fix = source.type.is_scalar or axis or isinstance(value, Listed)
            if can_fix and origin.key not in current.inputs.varied or axis:
                current.facts.static.add((*origin.key, *axis))
    if before != (len(current.facts.static), len(current.facts.unrolled)):
        raise Restart
    refuse(
        f"{role} decides the structure of the program, but is only known while it runs",
        "make it a constant, or an argument of the function",
    )


def integer(value: Any, error: Exception | None = None) -> Any:
    """`value` as an index, a length or a bound. If it is no integer, the path raises `error`."""
    value = known(value)
    if isinstance(value, Choice):
        return dispatch(lambda option: integer(option, error), value)
    if blends.blend_of(value) and value.type.is_inexact:
        return blend_uses.by_types(lambda own: integer(own, error), value)
    value = blends.carrier_of(value)
    if is_array(value) and value.type.rank == 0:
        value = arrays.load(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, Var) and value.type.is_scalar:
        if value.type.kind in "biu":
            return known(b.convert(value, INT))
        explain_float(value)
    kind = (
        str(value.type) if isinstance(value, Var) else getattr(value, "cls", type(value)).__name__
    )
    fail(error or TypeError(f"'{kind}' object cannot be interpreted as an integer"))


def is_whole_power(exponent: Value) -> Value:
    """Whether an integer's power is one too. It must be, if it has been seen to be used as one."""
    current, site, is_whole = trace(), here("power"), b.known(exponent >= 0)
    if site in current.facts.whole_powers:
        reason = "this power must be an integer here, but its exponent is negative"
        require(is_whole, UnsupportedError, reason)
        return Const(True)
    current.powers.setdefault(is_whole, []).append(site)
    return is_whole


def settle_powers(value: Value) -> None:
    """Retry with integers for the powers that `value` comes from, if there are any."""
    current = trace()
    tests = (item for item in _ancestors(value) if isinstance(item, Var))
    sites = {site for test in tests for site in current.powers.get(test, ())}
    if not sites <= current.facts.whole_powers:
        current.facts.whole_powers |= sites
        raise Restart


def explain_float(value: Var) -> None:
    """Refuse, or retry, if this float would have been an integer in plain Python."""
    current = trace()
    ancestors = [item for item in _ancestors(value) if isinstance(item, Var)]
    for var in current.inputs.mixed.intersection(ancestors):
        current.facts.static.add(current.inputs.origins[var].key)
        raise Restart
    for origin in (current.inputs.converted.get(var) for var in ancestors):
        if origin is not None and origin.parent is not None:
            current.facts.integers.add(origin.key)
            raise Restart
        if origin is not None:
            refuse(
                f"`{origin.name}` was converted to a float to be differentiated, "
                "but an integer is needed here",
                "choose another argument with argnums",
            )
    if not current.speculating:
        settle_powers(value)
    merged = (var for var in ancestors if var.op is None or var.op.blocks or var.op.name == "call")
    if not current.speculating and any(
        var not in current.inputs.origins and var not in current.inputs.aliases for var in merged
    ):
        refuse(
            "an integer is needed here, but this is a float on some path",
            "convert it with int(...)",
        )
