"""The little that `s2sad.nn` needs beyond being lowered like anyone's code."""

from typing import Any

import numpy as np

from s2sad import hints
from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.registry import implements, native, takes_choices, takes_objects
from s2sad.frontend.guards.inputs import Origin
from s2sad.ir.nodes import Var


@implements(hints.setting)
@takes_choices
@takes_objects
@native
def setting(cx: Context, value: Any) -> Any:
    if type(value) is tuple:
        return tuple(setting.run(cx, item) for item in value)
    origin = cx.inputs.origins.get(value) if isinstance(value, Var) else None
    if origin is None or not v.is_integer(value):
        return value
    is_callers = origin.is_argument and (origin.step or ("",))[0] != "attr"  # who may well vary it
    return value if is_callers else cx.inputs.fix(origin, cx.inputs.example(value))


def _may_hold_parameters(cx: Context, value: Any) -> bool:
    if isinstance(value, tuple):
        return any(_may_hold_parameters(cx, item) for item in value)
    if v.is_array(value):
        return hasattr(cx.inputs.example(value), "requires_grad")
    return isinstance(value, v.External | v.Ref | v.Choice)


@implements(hints.looked_up)
@takes_choices
@takes_objects
@native
def looked_up(cx: Context, query: Any, thing: Any) -> Any:
    inputs, query = cx.inputs, getattr(query, "target", query)
    if isinstance(thing, v.External):
        origin, target = thing.origin, thing.target
    elif isinstance(thing, Var) and thing in inputs.origins:
        origin, target = inputs.origins[thing], inputs.example(thing)
    else:
        refuse(
            "the parts of a module made here, or of a dataclass argument, cannot be listed",
            "name its attributes instead",
        )
    for slot, value in cx.store.items() if isinstance(thing, v.External) else ():
        if v.is_outside(slot) and _may_hold_parameters(cx, (value, cx.base.get(slot))):
            refuse("a module's parts are listed after they may have changed", "list them first")
    key, code = (*origin.key, "query", id(query)), f"{inputs.refer(query)}({{}})"
    return cx.take(computed(query, target), Origin(key, code, query.__name__.strip("_"), origin))


@implements("s2sad.nn.module.Parameter")
@native
def new_parameter(cx: Context, array: Any, requires_grad: Any = True) -> Any:
    made = operations.call(cx, np.array, [array])
    cx.new_parameters.add(made)
    return made
