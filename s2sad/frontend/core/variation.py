"""Whether a value may be differentiated, as far as can be told while it is being lowered.

This only decides whose source is worth reading. `autodiff.activity` has the last word, and a call
that it finds to be given a differentiated value after all is then read.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.aliases import flows, root
from s2sad.ir.nodes import Op, Value, Var
from s2sad.primitives import effects


@dataclass
class _Marks:
    seen: set[Op] = field(default_factory=set)
    varied: set[Value] = field(default_factory=set)  # numbers, and the roots of arrays


def _is_varied(cx: Context, value: Value) -> bool:
    if not isinstance(value, Var) or not (value.type.is_inexact or value.type.is_list):
        return False
    source = root(value)
    if source in cx.notes(_Marks).varied:
        return True
    origin = cx.inputs.origins.get(source) if isinstance(source, Var) else None
    if origin is None:
        return source.op is None  # a parameter of a loop or a function, which may be given anything
    is_chosen = origin.key in cx.inputs.varied or (cx.is_for_jit and origin.is_argument)
    return is_chosen or (bool(cx.inputs.watched) and value.type.is_array)


def _visit(cx: Context, op: Op, marks: _Marks) -> None:
    if op in marks.seen:
        return
    marks.seen.add(op)
    for inner in (inner for block in op.blocks for inner in block.ops):
        _visit(cx, inner, marks)
    if op.blocks:
        marks.varied.update(flow.target for flow in flows(op) if _is_varied(cx, flow.source))
    elif op.prim is effects.stop_gradient and op.attrs["only"] is None:
        return
    elif op.is_call or any(_is_varied(cx, arg) for arg in op.args):
        marks.varied.update((*op.results, *map(root, op.prim.written(op))))


def catch_up(cx: Context) -> None:
    """Take in the operations of the open blocks."""
    marks, scopes = cx.notes(_Marks), [b.cursor.scope]
    while scopes[-1].parent:
        scopes.append(scopes[-1].parent)
    for scope in reversed(scopes):
        new = itertools.takewhile(lambda op: op not in marks.seen, reversed(scope.block.ops))
        for op in list(new)[::-1]:
            _visit(cx, op, marks)


def _within_reach(cx: Context, values: tuple[PyValue, ...]) -> Iterator[PyValue]:
    parts = list(cx.parts_of(values))
    yield from parts
    if any(isinstance(part, v.External) for part in parts):
        yield from cx.parts_of(tuple(x for slot, x in cx.store.items() if v.is_outside(slot)))


def may_vary(cx: Context, *values: PyValue) -> bool:
    """Whether any of them may be, or may hold, a differentiated value."""
    catch_up(cx)
    return any(
        isinstance(part, v.Scope) or (isinstance(part, Var) and _is_varied(cx, part))
        for part in _within_reach(cx, values)
    )
