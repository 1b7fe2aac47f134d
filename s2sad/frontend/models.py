"""The little that `s2sad.nn` needs beyond being lowered like anyone's code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad import hints
from s2sad.frontend import calls, forms
from s2sad.frontend import values as v
from s2sad.frontend.state import computed, refuse, trace
from s2sad.ir.nodes import Var


def is_layer_code(function: Any) -> bool:
    """Such code is always inlined: each layer has its own settings, and its own gradients."""
    return (getattr(function, "__module__", None) or "").startswith("s2sad.nn.")


def _example(value: Any) -> Any:
    return next((p.example for p in trace().inputs.parameters if p.var is value), None)


def parameter_class(value: Any) -> type | None:
    """The class of `value`, if it is an `nn.Parameter` from outside."""
    current = trace()
    while v.is_array(value) and value in current.inputs.aliases:
        value = current.sources[value][0]
    cls = type(_example(value)) if v.is_array(value) else None
    return cls if hasattr(cls, "requires_grad") else None


def added_attribute(value: Any, name: str) -> Any:
    """What a subclass adds to an array from outside, such as `requires_grad`."""
    inputs, example = trace().inputs, _example(value)
    if name not in getattr(example, "__dict__", ()):
        return v.UNDEFINED
    return inputs.take(getattr(example, name), inputs.child(inputs.origins[value], "attr", name))


def _setting(value: Any) -> Any:
    inputs = trace().inputs
    if type(value) is tuple:
        return tuple(map(_setting, value))
    origin = inputs.origins.get(value) if isinstance(value, Var) else None
    if origin is None or not value.type.is_scalar or value.type.kind not in "iu":
        return value
    if origin.is_argument and (origin.step or ("",))[0] != "attr":
        return value  # the caller may well vary it
    example = _example(value)
    inputs.test(origin, f"{{}} == {inputs.refer(example)}")
    inputs.fixed.append((origin, example))
    return example


def _may_hold_parameters(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_may_hold_parameters, value))
    if v.is_array(value):
        return hasattr(_example(value), "requires_grad")
    return isinstance(value, v.External | v.Ref | v.Choice)


def _looked_up(query: Any, thing: Any) -> Any:
    current = trace()
    inputs, query = current.inputs, getattr(query, "target", query)
    if isinstance(thing, v.External):
        origin, target = thing.origin, thing.target
    elif isinstance(thing, Var) and thing in inputs.origins:
        origin, target = inputs.origins[thing], _example(thing)
    else:
        refuse(
            "the parts of a module made here, or of a dataclass argument, cannot be listed",
            "name its attributes instead",
        )
    for slot, value in current.store.items() if isinstance(thing, v.External) else ():
        is_outside = slot in current.holders or (isinstance(slot, v.Ref) and slot.origin)
        if is_outside and _may_hold_parameters((value, current.base.get(slot))):
            refuse("a module's parts are listed after they may have changed", "list them first")
    key, code = (*origin.key, "query", id(query)), f"{inputs.refer(query)}({{}})"
    answer = v.Origin(key, code, query.__name__.strip("_"), origin)
    return inputs.take(computed(query, target), answer)


def _new_parameter(array: Any, requires_grad: Any = True) -> Any:
    made = calls.call(np.array, [array])
    trace().inputs.new_parameters.add(made)
    return made


def stand_in(function: Any) -> Callable[..., Any] | None:
    if function is hints.setting or function is hints.looked_up:
        return _setting if function is hints.setting else _looked_up
    is_array_class = isinstance(function, type) and issubclass(function, np.ndarray)
    return _new_parameter if is_array_class and is_layer_code(function) else None


def keep_local(value: Any) -> None:
    """`value` is being stored outside, where a parameter made here would be a plain array."""
    current = trace()
    made = current.inputs.new_parameters
    if made and not made.isdisjoint(forms.flatten(value, forms.erased(value), current.store)):
        refuse("a parameter made here cannot be stored outside", "make it in `__init__`")
