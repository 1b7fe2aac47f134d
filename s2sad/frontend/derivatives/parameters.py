"""Gradients by `params`: arrays that are chosen by identity, however the function comes by them.

Each has one variable, which every path to it yields. Any other way to the same
memory would be taken for a constant, so it is refused.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.arrays.inputs import watched
from s2sad.frontend.core import (
    iteration,
)
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import revise
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards import reach
from s2sad.frontend.guards.inputs import Inputs
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Function, Value, Var
from s2sad.markers import Params, is_trainable


def named_by(cx: Context, listed: PyValue) -> Params | None:
    """The `params` of a `grad` that is called inside lowered code."""
    if listed is None:
        return None
    found = list(map(cx.inputs.example, iteration.items(cx, listed)))
    if not all(isinstance(example, np.ndarray) for example in found):
        refuse("`params` must be arrays from outside the function", "use argnums for this one")
    params: Params = computed(Params, found)
    return params


def variables(cx: Context, params: Params | None) -> list[tuple[Var, bool]]:
    """The variable of each parameter, and whether it is trainable."""
    arrays = params.arrays if params else ()
    if new := [array for array in arrays if id(array) not in cx.facts.watched]:
        cx.facts.watched.update({id(array): array for array in new[1:]})
        revise(cx.facts.watched, id(new[0]), new[0])
    return [(watched(cx, array), is_trainable(array)) for array in arrays]


def _may_be_view(cx: Context, value: Value, parameter: Var) -> bool:
    base = root(value)
    if base is parameter:
        return True
    if not isinstance(base, Var) or not base.type.in_memory or base in cx.inputs.origins:
        return False
    if base in cx.arguments:
        return _may_be_view(cx, cx.arguments[base], parameter)
    if base.op is not None and base.op.prim.may_alias(base.op):
        return _may_be_view(cx, base.op.args[0], parameter)
    is_unknown = base.op is None or base.op.prim.hands_on
    return is_unknown and (base.type.is_list or base.type.dtype == parameter.type.dtype)


def refuse_views(cx: Context, given: Sequence[Value], trainable: Sequence[Var]) -> None:
    """`given` is all that a nested derivative takes from the function around it."""
    for value in given:
        if any(value is not var and _may_be_view(cx, value, var) for var in trainable):
            name = value.name or "an array"
            refuse(
                f"`{name}` may share memory with one of this derivative's `params`",
                "pass a copy of it, or make the view inside the function",
            )


def _places(inputs: Inputs) -> Iterator[tuple[Hashable, Any]]:
    """Each array that is fetched. Another object, passed in the same position, is another place."""
    for key, thing in inputs.taken.items():
        if isinstance(thing, np.ndarray):
            argument = inputs.taken.get(key[:2]) if key[0] == "argument" else None
            is_object = hasattr(argument, "__dict__") and not isinstance(argument, np.ndarray)
            yield (key, id(argument) if is_object else None), thing


def _successors(old: Any, params: Params, inputs: Inputs) -> Iterator[Any]:
    yield from (new for place, new in _places(inputs) if params.places.get(place) is old)
    for array, start, keys in params.routes:
        if array is old:
            with contextlib.suppress(LookupError):
                yield reach.follow(start, keys)
    for module in list(getattr(old, "_listed_by", {}).values()):
        if not any(old is listed for listed in module.parameters()):
            yield from (new for new, _ in reach.arrays_from(module) if new.ndim == old.ndim)


def refuse_replaced(cx: Context, params: Params, primal: Function, read: Sequence[Value]) -> None:
    """No zeros for one of `params` whose place another array has taken among those `read`.

    Its place is known from what the function led to when the derivative was made, from where
    earlier programs found it, and from the modules that have listed it.
    """
    inputs = cx.inputs
    listed, used = set(map(id, params.arrays)), set(read)
    arrays = {id(p.example): p.var for p in inputs.parameters if p.var in used}
    for position, old in enumerate(params.arrays):
        if id(old) in arrays or not is_trainable(old):
            continue
        for new in _successors(old, params, inputs):
            if id(new) in arrays and id(new) not in listed and is_trainable(new):
                var = arrays[id(new)]
                uses = (op.loc for op in primal.all_ops() if op.loc and var in op.args)
                raise UnsupportedError(
                    f"`{inputs.origins[var].name}` has replaced `params[{position}]`, "
                    "whose gradient would be zeros",
                    next(uses, primal.loc),
                    "write into the parameter, as in `layer.weight[...] = new`, "
                    "or make the derivative and the optimizer again with the new parameters",
                )
    params.places.update({place: x for place, x in _places(inputs) if id(x) in listed})
