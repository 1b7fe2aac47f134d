"""What is known of an array's memory while its program is still being lowered."""

from __future__ import annotations

from collections.abc import Callable

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases, root
from s2sad.ir.nodes import Function, Op, Value, Var
from s2sad.primitives import effects


def emitted_from_here() -> Callable[[], list[Op]]:
    """A function that gives the operations which this block has gained by then."""
    block = b.cursor.scope.block
    first = len(block.ops)
    return lambda: block.ops[first:]


def may_write(op: Op) -> bool:
    """Whether this operation, apart from its blocks, may change an array."""
    return op.prim.writes or op.is_call or op.prim is effects.opaque


def only_lent(function: Function) -> list[int]:
    """The parameters that nothing but host calls may write. The run finds out if one does."""
    aliases = Aliases(function)
    writes = [aliases.of(param).writes for param in function.params]
    return [k for k, ops in enumerate(writes) if {op.prim for op in ops} == {effects.opaque}]


def given_for(cx: Context, value: PyValue) -> PyValue:
    """What a parameter of the derivatives being lowered stands for; anything else as it is."""
    while isinstance(value, Var) and value in cx.arguments:
        value = cx.arguments[value]
    return value


def memory_of(cx: Context, value: Value) -> Value:
    """The root of `value`, beyond the parameters of the functions being differentiated."""
    array = root(value)
    sources = cx.sources.get(array) if isinstance(array, Var) else None
    if not sources or len(sources) > 1 or not isinstance(sources[0], Var):
        return array
    return array if cx.is_outlined_parameter(array) else memory_of(cx, sources[0])


def is_definite(cx: Context, array: Value) -> bool:
    """Whether a root is memory of its own, and not one of several that a path or a list chose."""
    assert isinstance(array, Var)
    return array.op.prim.allocates(array.op) if array.op else array in cx.inputs.origins


def may_share(cx: Context, target: Value, other: PyValue) -> bool:
    """False only if writing the array `target` cannot change `other`, or what that list holds."""
    if not isinstance(other, Var) or not other.type.in_memory:
        return False
    if other.type.fields is not None:
        return any(field.in_memory for field in other.type.fields)
    first, second = memory_of(cx, target), memory_of(cx, other)
    assert isinstance(first, Var) and isinstance(second, Var)
    if first is second:
        return True
    newer = max(first, second, key=lambda array: array.serial)
    is_new = newer.op is not None and newer.op.prim.allocates(newer.op)
    are_apart = is_new or (is_definite(cx, first) and is_definite(cx, second))
    return not are_apart and target.type.dtype == other.type.dtype
