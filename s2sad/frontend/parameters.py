"""Gradients by `params`: arrays that are chosen by identity, however the function comes by them.

Each has one variable, which every path to it yields (see `Inputs`). Any other way to the same
memory would be taken for a constant, so it is refused.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.frontend import iteration
from s2sad.frontend.state import Restart, computed, refuse, trace
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Value, Var
from s2sad.markers import Params, is_trainable

_FOREIGN = ("call", "expect", "list_get", "list_pop")


def named_by(listed: Any) -> Params | None:
    """The `params` of a `grad` that is called inside lowered code."""
    if listed is None:
        return None
    inputs, found = trace().inputs, []
    for item in iteration.items(listed):
        given = next((p for p in inputs.parameters if p.var is item), None)
        if given is None or not isinstance(given.example, np.ndarray):
            refuse("`params` must be arrays from outside the function", "use argnums for this one")
        found.append(given.example)
    params: Params = computed(Params, found)
    return params


def variables(params: Params | None) -> list[tuple[Var, bool]]:
    """The variable of each parameter, and whether it is trainable."""
    inputs, arrays = trace().inputs, params.arrays if params else ()
    if any(id(array) not in inputs.uses.watched for array in arrays):
        inputs.uses.watched.update({id(array): array for array in arrays})
        raise Restart
    return [(inputs.watched(array), is_trainable(array)) for array in arrays]


def _may_be_view(value: Value, parameter: Var) -> bool:
    current, base = trace(), root(value)
    if base is parameter:
        return True
    if not isinstance(base, Var) or not base.type.in_memory or base in current.inputs.origins:
        return False
    if base in current.inputs.aliases:
        return _may_be_view(current.sources[base][0], parameter)
    if base.op is not None and base.op.prim.may_alias(base.op):
        return _may_be_view(base.op.args[0], parameter)
    is_unknown = base.op is None or bool(base.op.blocks) or base.op.name in _FOREIGN
    return is_unknown and (base.type.is_list or base.type.dtype == parameter.type.dtype)


def refuse_views(given: Sequence[Value], trainable: Sequence[Var]) -> None:
    """`given` is all that a nested derivative takes from the function around it."""
    for value in given:
        if any(value is not var and _may_be_view(value, var) for var in trainable):
            name = getattr(value, "name", None) or "an array"
            refuse(
                f"`{name}` may share memory with one of this derivative's `params`",
                "pass a copy of it, or make the view inside the function",
            )
