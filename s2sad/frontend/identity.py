"""Arrays as objects: `is`, and assigning to `shape`.

Folding gives `a[:]` the variable of `a`, and two equal views one variable. So a program that can
tell them apart is lowered again, with a variable of its own for each view.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.frontend import forms
from s2sad.frontend import values as v
from s2sad.frontend.state import Restart, refuse, trace
from s2sad.ir import builder as b
from s2sad.ir.aliases import flows, list_entries, root
from s2sad.ir.nodes import Op, Value, Var
from s2sad.primitives import arrays

_HINT = "write `a = a.reshape(...)` instead"
_SHARED = "another name may stand for the array whose shape is set"


def _tell_views_apart() -> None:
    if not trace().facts.names_views:
        trace().facts.names_views = True
        raise Restart


def new_view(array: Any) -> Any:
    """`array`, which NumPy returns as a new object even if it is all of another."""
    current = trace()
    if not (current.facts.names_views and v.is_array(array)):
        return array
    op = Op(arrays.sized, [array, *b.dims(array)], loc=b.cursor.loc)
    op.add_result(array.type).shape = array.shape
    b.append(op)
    if not current.frame.is_prelude:  # whose views NumPy may not make
        current.new_views.add(op.result)
    return op.result


def are_one(first: Var, second: Var) -> bool:
    """`first is second`, where one of them is an array."""
    if first.type.ndim != second.type.ndim or first.type.dtype != second.type.dtype:
        return False
    if not trace().frame.is_prelude:
        _tell_views_apart()
    if first is not second and max(first, second, key=lambda x: x.serial) not in trace().new_views:
        refuse("`is` between these arrays is not supported", "compare with None, or use ==")
    return first is second


def _makers(array: Value) -> set[Any]:
    """What may have made this object, as far as the branches and loops lowered so far tell."""
    current, found, makers = trace(), [array], set()
    for item in found:
        assert isinstance(item, Var)
        op, sources = item.op, list(current.next_trips.get(item, ()))
        if op is None:
            given = () if item in current.inputs.aliases else current.sources.get(item, ())
            sources += (x for x in _arrays_in(tuple(given[:1])) if x.type.ndim == item.type.ndim)
        elif op.blocks:
            sources += (flow.source for flow in flows(op) if flow.target is item)
        elif op.name in ("call", "contiguous", "opaque"):
            sources += (arg for arg in op.args if arg.type.ndim == item.type.ndim)
        if op is None or not op.blocks:
            makers.add(op or item)
        found += (source for source in sources if source not in found)
    return makers


def _arrays_in(value: Any) -> list[Var]:
    if isinstance(value, v.Choice):
        return _arrays_in(tuple(value.options.values()))
    parts = forms.split(value)
    if parts is None:
        return [value] if v.is_array(value) else []
    return [array for part in parts[1] for array in _arrays_in(part)]


def _replaced(value: Any, new: dict[Var, Any]) -> Any:
    if not any(array in new for array in _arrays_in(value)):
        return value
    if isinstance(value, v.Choice):
        return v.Choice(value.selector, {k: _replaced(x, new) for k, x in value.options.items()})
    parts = forms.split(value)
    return forms.assemble(parts[0], [_replaced(x, new) for x in parts[1]]) if parts else new[value]


def _is_beyond_reach(maker: Any) -> bool:
    """Whether the object has names that are not in the store: a caller's, or a list's."""
    current = trace()
    if isinstance(maker, Op):
        return maker.name in ("list_get", "list_pop")
    is_parameter = any(maker in each.function.params for each in current.instances)
    return is_parameter or maker in current.inputs.origins


def _listed() -> list[Value]:
    """The arrays that have been put in lists that grow."""
    found: list[Value] = []
    scope: b.Scope | None = b.cursor.scope
    while scope is not None:
        found += (x for op in scope.block.walk() for x in list_entries(op) if x.type.is_array)
        scope = scope.parent
    return found


def set_shape(array: Var, reshape: Callable[[], Var]) -> None:
    """Every name of `array` is given a view in the new shape. One that only may be is spoilt."""
    _tell_views_apart()
    current, makers = trace(), _makers(array)
    waiting = _arrays_in(tuple(current.operands))
    if array in waiting:
        waiting.remove(array)  # the statement's own
    hidden = [*waiting, *_listed()]
    if any(map(_is_beyond_reach, makers)) or any(makers & _makers(x) for x in hidden):
        refuse(_SHARED, _HINT)
    reshaped = reshape()
    if root(reshaped) is not root(array):
        refuse("whether this shape can be set depends on the strides", _HINT)
    others = [x for x in _arrays_in(tuple(current.store.values())) if x is not array]
    spoilt = {x: v.Poison(_SHARED, _HINT) for x in others if makers & _makers(x)}
    new: dict[Var, Any] = {**spoilt, array: reshaped}
    current.store.update({slot: _replaced(x, new) for slot, x in current.store.items()})
    kept = [x for x in (*others, *hidden) if x not in spoilt]
    current.reshapes.append((array, kept, UnsupportedError(_SHARED, b.cursor.loc, _HINT)))


def close_loop(loop: Op) -> None:
    """Checks each earlier `set_shape` again, now that it is known what a trip hands on."""
    current = trace()
    if not current.reshapes:
        return
    for param, update in zip(loop.carried, loop.body.results, strict=True):
        current.next_trips[param] = [update] if update.type.is_array else []
    pushed = [x for op in loop.walk() for x in list_entries(op) if x.type.is_array]
    for array, others, refusal in current.reshapes:
        makers = _makers(array)
        is_carried = any(param in makers for param in loop.carried)
        rivals = [*others, *(pushed if is_carried else ())]
        if any(map(_is_beyond_reach, makers)) or any(makers & _makers(x) for x in rivals):
            raise refusal
