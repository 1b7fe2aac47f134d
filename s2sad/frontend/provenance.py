"""What is known of an array's memory while its program is still being lowered."""

from __future__ import annotations

from s2sad.frontend.state import trace
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Op, Value, Var


def allocates(op: Op) -> bool:
    passes_on = op.blocks or op.name in ("call", "opaque", "list_get", "list_pop")
    return not (passes_on or op.prim.may_alias(op))


def memory_of(value: Value) -> Value:
    """The root of `value`, beyond the parameters of the functions being differentiated."""
    current, array = trace(), root(value)
    sources = current.sources.get(array) if isinstance(array, Var) else None
    if not sources or len(sources) > 1 or not isinstance(sources[0], Var):
        return array
    has_other_callers = any(array in each.function.params for each in current.instances)
    return array if has_other_callers else memory_of(sources[0])


def is_definite(array: Value) -> bool:
    """Whether a root is memory of its own, and not one of several that a path or a list chose."""
    assert isinstance(array, Var)
    return allocates(array.op) if array.op else array in trace().inputs.origins


def may_share(target: Value, other: object) -> bool:
    """False only if writing the array `target` cannot change `other`, or what that list holds."""
    if not isinstance(other, Var) or not other.type.in_memory:
        return False
    if other.type.fields is not None:
        return any(field.in_memory for field in other.type.fields)
    first, second = memory_of(target), memory_of(other)
    assert isinstance(first, Var) and isinstance(second, Var)
    if first is second:
        return True
    newer = max(first, second, key=lambda array: array.serial)
    is_new = newer.op is not None and allocates(newer.op)
    are_apart = is_new or (is_definite(first) and is_definite(second))
    return not are_apart and target.type.dtype == other.type.dtype
