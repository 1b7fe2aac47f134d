"""The `copy` module."""

import copy
import inspect
from typing import Any

import numpy as np

from s2sad.frontend.core import operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.derivatives import trees
from s2sad.frontend.objects.lists import GrowingList, to_list
from s2sad.frontend.objects.mutable import Mutable


@implements(copy.deepcopy)
@native
def deep_copy(cx: Context, value: Any) -> Any:
    if any(hasattr(ref.cls, "__deepcopy__") for ref in cx.objects_in(value)):
        refuse("a class's own __deepcopy__ is not supported", "call a method that copies it")
    copies: dict[Any, Any] = {}

    def copied(leaf: Any) -> Any:
        if isinstance(leaf, GrowingList):
            cx.facts.fix_length(leaf.site)
        is_function = isinstance(leaf, v.External) and inspect.isfunction(leaf.target)
        if isinstance(leaf, v.External | GrowingList | v.Choice) and not is_function:
            refuse("this cannot be copied deeply", "copy its arrays one by one")
        if not (v.is_array(leaf) or v.is_host_object(leaf)):
            return leaf
        if leaf not in copies:
            copies[leaf] = operations.call(
                cx, np.copy if v.is_array(leaf) else copy.deepcopy, [leaf]
            )
        return copies[leaf]

    return trees.map_leaves(cx, copied, value, memo={})


@implements(copy.copy)
@native
def shallow_copy(cx: Context, value: Any) -> Any:
    if hook := cx.kind_of(value).special(cx, "__copy__"):
        return operations.call(cx, hook)
    if cx.type_of(value) is list:
        return to_list(cx, value)
    if isinstance(value, Mutable):
        return value.like(cx, value.held(cx))
    return value if isinstance(value, tuple) else deep_copy.run(cx, value)
