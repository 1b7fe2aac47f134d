"""Refuses to give zeros for one of `params` whose place another array has taken.

Its place is known from what the function led to when the derivative was made, from where earlier
programs found it, and from the modules that have listed it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend import reach
from s2sad.frontend.inputs import Inputs
from s2sad.frontend.state import trace
from s2sad.ir.nodes import Function, Value
from s2sad.markers import Params, is_trainable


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


def refuse_replaced(params: Params, primal: Function, read: Sequence[Value]) -> None:
    """`read` is all that `primal` takes from outside."""
    inputs = trace().inputs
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
