"""Arrays as objects: `is`, and assigning to `shape`.

Folding gives `a[:]` the variable of `a`, and two equal views one variable. So a program that can
tell them apart is lowered again, with a variable of its own for each view.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import operations, provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import Need, ensure
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.aliases import flows, root
from s2sad.ir.families import Family
from s2sad.ir.nodes import Op, Value, Var
from s2sad.primitives import arrays, effects

_HINT = "write `a = a.reshape(...)` instead"
_SHARED = "another name may stand for the array whose shape is set"


@dataclass
class _Objects:
    new_views: set[Var] = field(default_factory=set)
    updates: dict[Var, list[Value]] = field(default_factory=dict)  # what loops hand on to each


def new_view(cx: Context, array: PyValue) -> PyValue:
    """`array`, which NumPy returns as a new object even if it is all of another."""
    if not (Need.NAMED_VIEWS in cx.facts.needs and v.is_array(array)):
        return array
    op = Op(arrays.sized, [array, *b.dims(array)], loc=b.cursor.loc)
    op.add_result(array.type).shape = array.shape
    b.append(op)
    if not cx.frame.is_overlay:  # whose views NumPy may not make
        cx.notes(_Objects).new_views.add(op.result)
    return op.result


def are_one(cx: Context, first: Var, second: Var) -> bool:
    """`first is second`."""
    if first.type.ndim != second.type.ndim or first.type.dtype != second.type.dtype:
        return False
    if not cx.frame.is_overlay:
        ensure(cx.facts.needs, Need.NAMED_VIEWS)
    inputs, given = cx.inputs, [provenance.given_for(cx, x) for x in (first, second)]
    if all(x in inputs.origins for x in given) and operator.is_not(*map(inputs.example, given)):
        inputs.test_pair(operator.is_not, *(inputs.origins[x] for x in given))
        return False
    newer = max(first, second, key=lambda array: array.serial)
    if first is not second and newer not in cx.notes(_Objects).new_views:
        refuse("`is` between these arrays is not supported", "compare with None, or use ==")
    return first is second


def _makers(cx: Context, array: Value) -> set[Op | Var]:
    """What may have made this object, as far as the branches and loops lowered so far tell."""
    found, makers = [array], set[Op | Var]()
    for item in found:
        assert isinstance(item, Var)
        op, sources = item.op, list(cx.notes(_Objects).updates.get(item, ()))
        if op is None:
            given = () if item in cx.arguments else cx.sources.get(item, ())
            sources += (x for x in _arrays_in(tuple(given[:1])) if x.type.ndim == item.type.ndim)
        elif op.blocks:
            sources += (flow.source for flow in flows(op) if flow.target is item)
        elif op.is_call or op.prim in (arrays.contiguous, effects.opaque):
            sources += (arg for arg in op.args if arg.type.ndim == item.type.ndim)
        if op is None or not op.blocks:
            makers.add(op or item)
        found += (source for source in sources if source not in found)
    return makers


def _arrays_in(value: PyValue) -> list[Var]:
    if v.is_array(value):
        return [value]
    return [array for part in v.inner_values(value) for array in _arrays_in(part)]


def _replaced(value: PyValue, new: dict[Var, PyValue]) -> PyValue:
    if v.is_array(value):
        return new.get(value, value)
    return v.with_inner_values(value, [_replaced(part, new) for part in v.inner_values(value)])


def _is_beyond_reach(cx: Context, maker: Op | Var) -> bool:
    """Whether the object has names that are not in the store: a caller's, or a list's."""
    if isinstance(maker, Op):
        return maker.family is Family.LIST
    return cx.is_outlined_parameter(maker) or maker in cx.inputs.origins


def _is_shared(cx: Context, makers: set[Op | Var], rivals: list[Value]) -> bool:
    is_beyond = any(_is_beyond_reach(cx, maker) for maker in makers)
    return is_beyond or any(makers & _makers(cx, rival) for rival in rivals)


def _listed(ops: Iterable[Op]) -> list[Value]:
    """The arrays that these put in lists that grow, or take from them."""
    return [x for op in ops for x in op.prim.record(op) if x.type.is_array]


def set_shape(cx: Context, array: Var, shape: PyValue) -> None:
    """Every name of `array` is given a view in the new shape. One that only may be is spoilt."""
    ensure(cx.facts.needs, Need.NAMED_VIEWS)
    makers, hidden = _makers(cx, array), list[Value](_arrays_in(tuple(cx.operands)))
    if array in hidden:
        hidden.remove(array)  # the statement's own
    scope: b.Scope | None = b.cursor.scope
    while scope is not None:
        hidden, scope = hidden + _listed(scope.block.walk()), scope.parent
    if _is_shared(cx, makers, hidden):
        refuse(_SHARED, _HINT)
    reshaped = operations.call(cx, np.reshape, [array, shape])
    if root(reshaped) is not root(array):
        refuse("whether this shape can be set depends on the strides", _HINT)
    others = [x for x in _arrays_in(tuple(cx.store.values())) if x is not array]
    spoilt = {x: v.Poison(_SHARED, _HINT) for x in others if makers & _makers(cx, x)}
    cx.store.update(
        {slot: _replaced(x, {**spoilt, array: reshaped}) for slot, x in cx.store.items()}
    )
    kept = [x for x in (*others, *hidden) if x not in spoilt]
    refusal = UnsupportedError(_SHARED, b.cursor.loc, _HINT)
    cx.loop_watchers.append(functools.partial(_check_again, cx, array, kept, refusal))


def _check_again(
    cx: Context, array: Var, others: list[Value], refusal: UnsupportedError, loop: Op
) -> None:
    """It is now known what an iteration of `loop` hands on to the next."""
    for param, update in zip(loop.carried, loop.body.results, strict=True):
        cx.notes(_Objects).updates[param] = [update] if update.type.is_array else []
    makers = _makers(cx, array)
    is_carried = any(param in makers for param in loop.carried)
    if _is_shared(cx, makers, [*others, *(_listed(loop.walk()) if is_carried else ())]):
        raise refusal
