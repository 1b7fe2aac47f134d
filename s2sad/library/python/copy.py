"""The `copy` module."""

import copy
import inspect
from typing import Any

import numpy as np

from s2sad.frontend import calls, containers, derivatives, iteration, objects
from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, native
from s2sad.frontend.state import refuse


@implements(copy.deepcopy)
@native
def deep_copy(value: Any) -> Any:
    if any(hasattr(ref.cls, "__deepcopy__") for ref in containers.objects_in(value)):
        refuse("a class's own __deepcopy__ is not supported", "call a method that copies it")
    copies: dict[Any, Any] = {}

    def copied(leaf: Any) -> Any:
        if isinstance(leaf, v.GrowingList):
            containers.fix_length(leaf.site)
        is_function = isinstance(leaf, v.External) and inspect.isfunction(leaf.target)
        if isinstance(leaf, v.External | v.GrowingList | v.Choice) and not is_function:
            refuse("this cannot be copied deeply", "copy its arrays one by one")
        if v.is_array(leaf) and leaf not in copies:
            copies[leaf] = calls.call(np.copy, [leaf])
        return copies[leaf] if v.is_array(leaf) else leaf

    return derivatives.map_leaves(copied, value, memo={})


@implements(copy.copy)
@native
def shallow_copy(value: Any) -> Any:
    if hook := objects.special(value, "__copy__"):
        return calls.call(hook)
    if objects.type_of_value(value) is list:
        return iteration.to_list(value)
    if isinstance(value, v.Ref):
        return containers.new_dict(containers.held(value), value.cls, value.site)
    return value if isinstance(value, tuple) else deep_copy(value)
