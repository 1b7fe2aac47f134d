"""Emits operations, inferring their types and shapes, folding them and reusing earlier ones.

The builder in use is ambient, so that rules can be written as plain arithmetic on values.
Compilation holds a lock, which makes that safe.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any

import numpy as np

from s2sad.errors import Location, note_place
from s2sad.ir import shapes
from s2sad.ir.families import Family
from s2sad.ir.nodes import Axis, Block, Const, Extent, Function, Op, Sliced, Stretch, Value, Var
from s2sad.ir.primitive import CALL, FOR, IF, PRIMITIVES, WHILE, Primitive
from s2sad.ir.types import INT, Type, join, refines

_MOST_ITERATIONS = 2**50  # no loop runs this long, so its counter cannot overflow


@dataclass(eq=False)
class Scope:
    block: Block
    parent: Scope | None = None
    known: dict[Hashable, list[Value]] = field(default_factory=dict)
    # Is offered each operation that may raise, and tells whether it has emitted others instead.
    intercept: Callable[[Op], bool] | None = None

    def lookup(self, key: Hashable) -> list[Value] | None:
        scope: Scope | None = self
        while scope is not None:
            if key in scope.known:
                return scope.known[key]
            scope = scope.parent
        return None


@dataclass
class _Cursor:
    scope: Scope
    loc: Location | None = None
    # Whether the arrays that go into and come out of the next operation are never written.
    immutable: bool = False
    ignores_zero_sign: bool = False  # nothing tells -0.0 from 0.0 in its result


cursor = _Cursor(Scope(Block()))


# These three are classes for speed: every pass enters one for each operation.
class at:  # noqa: N801
    """Emit at the end of a scope that is still open."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def __enter__(self) -> Block:
        self.saved, cursor.scope = cursor.scope, self.scope
        return self.scope.block

    def __exit__(self, *_: object) -> None:
        cursor.scope = self.saved


class located:  # noqa: N801
    def __init__(self, loc: Location | None) -> None:
        self.loc = loc

    def __enter__(self) -> None:
        self.saved, cursor.loc = cursor.loc, self.loc

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception):
            note_place(error, cursor.loc)
        cursor.loc = self.saved


class immutable:  # noqa: N801
    def __init__(self, flag: bool = True, ignores_zero_sign: bool = False) -> None:
        self.flags = flag, ignores_zero_sign

    def __enter__(self) -> None:
        self.saved = cursor.immutable, cursor.ignores_zero_sign
        cursor.immutable, cursor.ignores_zero_sign = self.flags

    def __exit__(self, *_: object) -> None:
        cursor.immutable, cursor.ignores_zero_sign = self.saved


def nested(params: Sequence[Var] = ()) -> contextlib.AbstractContextManager[Block]:
    return at(Scope(Block(list(params)), cursor.scope, intercept=cursor.scope.intercept))


def function_body(function: Function) -> contextlib.AbstractContextManager[Block]:
    return at(Scope(function.body))


@contextlib.contextmanager
def extending(block: Block, loc: Location | EllipsisType | None = ...) -> Iterator[Block]:
    """Emit at the end of `block`, reusing nothing that is there; with `loc`, for that place."""
    with at(Scope(block)), located(cursor.loc if loc is ... else loc):
        yield block


def detached(loc: Location | EllipsisType | None = ...) -> contextlib.AbstractContextManager[Block]:
    """Emit into a new block, whose operations the caller will put in their place."""
    return extending(Block(), loc)


def one_step() -> contextlib.AbstractContextManager[None]:
    """Give an operation and its checks a location of their own, by which they are paired."""
    return located(cursor.loc and dataclasses.replace(cursor.loc))


def as_value(operand: Any) -> Value:
    return operand if isinstance(operand, Value) else Const(operand)


def assume(condition: Value, truth: bool) -> None:
    cursor.scope.known[condition] = [Const(truth if condition.type.weak else np.bool_(truth))]


def known(value: Value) -> Value:
    """A condition's value, if an enclosing branch has settled it."""
    found = cursor.scope.lookup(value) if value.type.kind == "b" else None
    return found[0] if found else value


def emit(prim: Primitive, args: Sequence[Any], attrs: dict[str, Any] | None = None) -> list[Value]:
    op = Op(prim, [known(as_value(arg)) for arg in args], attrs or {}, loc=cursor.loc)
    for result_type in prim.infer(op):
        op.add_result(result_type)
    for var, shape in zip(op.results, prim.shapes(op), strict=False):
        var.shape = tuple(own if e is None else e for own, e in zip(var.shape, shape, strict=True))
    if not op.results and prim.is_redundant(op):
        return []

    allocates = not prim.is_view(op) and any(var.type.in_memory for var in op.results)
    is_pure = cursor.immutable or not (allocates or prim.reads(op))
    op.is_pure = is_pure = is_pure and not any(v.type.is_list for v in (*op.args, *op.results))
    if len(op.results) == 1 and is_pure:
        folded = prim.fold(op)
        if folded is not None and _can_replace(op.result, folded):
            return [folded if folded.type.is_array else convert(folded, op.result.type)]
        if op.result.type == INT:
            op.result.bounds = prim.bounds(op)

    if is_pure and not prim.writes and (not prim.effect or prim.family is Family.CHECK):
        key = (prim, tuple(arg.key for arg in op.args), tuple(op.attrs.items()))
        if (earlier := cursor.scope.lookup(key)) is not None:
            return [known(value) for value in earlier]
        cursor.scope.known[key] = list(op.results)
    if not (prim.can_fail and cursor.scope.intercept and cursor.scope.intercept(op)):
        cursor.scope.block.ops.append(op)
    return list(op.results)


def _can_replace(var: Var, other: Value) -> bool:
    if not var.type.is_array:
        return not other.type.is_array
    layout_holds = refines(other.type.layout, var.type.layout)
    return var.type.dtype == other.type.dtype and var.shape == other.shape and layout_holds


def apply(name: str, *args: Any, **attrs: Any) -> Value:
    """Emit a primitive that is defined further up, where this code cannot import it from."""
    results = emit(PRIMITIVES[name], args, attrs)
    return results[0] if results else Const(None)


Value.apply = staticmethod(apply)


def convert(value: Value, target: Type) -> Value:
    """`value` with the element type of `target`."""
    of = value.type
    is_there = of.dtype == target.dtype if of.is_array else of == target.element or not of.is_scalar
    return value if is_there else apply("cast", value, to=target.element)


def named(value: Value, name: str | None) -> Value:
    if isinstance(value, Var) and value.name is None:
        value.name = name
        if value.op is not None and value.op.prim.is_relabelling(value.op):
            named(value.op.args[0], name)
    return value


def measure(extent: Extent) -> Value:
    """An integer equal to `extent`."""
    match extent:
        case Axis(array, axis):
            return apply("dim", array, axis=axis)
        case Stretch(parts):
            return apply("stretch", *map(measure, parts))
        case Sliced(whole, start, stop, step):
            return apply("slice_length", measure(whole), start, stop, step)
    return as_value(extent)


def dims(value: Value) -> list[Value]:
    return [measure(extent) for extent in value.shape]


def turned(value: Value, like: Type) -> Value:
    """`value`, transposed if `like` is in Fortran order: from that order to C's, or back."""
    if like.layout not in "FG":
        return value
    return apply("transpose", value, axes=tuple(range(like.rank))[::-1])


def placeholder(of: Type) -> Value:
    """A value for a path on which it is never looked at."""
    if of.is_array:
        return turned(apply("allocate", *[0] * of.rank, dtype=of.dtype, zeroed=False), of)
    if of.fields is not None:
        return apply("list_new", fields=of.fields)
    if of.is_object:
        return apply("seeded", 0) if of.weak else Const(None)
    return Const(of.dtype.type(0).item() if of.weak else of.dtype.type(0))


def append(op: Op) -> list[Value]:
    cursor.scope.block.ops.append(op)
    return list(op.results)


def finish_if(condition: Value, then: Block, otherwise: Block) -> list[Value]:
    op = Op(IF, [condition], blocks=[then, otherwise], loc=cursor.loc)
    merged: list[Value] = []
    kept: list[tuple[Value, Value]] = []
    seen: dict[tuple[Hashable, Hashable], Var] = {}
    for first, second in zip(then.results, otherwise.results, strict=True):
        if first.key == second.key:
            merged.append(first)
        elif (first.key, second.key) in seen and first.type.is_scalar:
            merged.append(seen[first.key, second.key])
        elif first.key == Const(True).key and second.key == Const(False).key:
            merged.append(convert(condition, first.type))
        elif first.key == Const(False).key and second.key == Const(True).key:
            merged.append(convert(~condition, first.type))
        else:
            common = join(first.type, second.type)
            assert common is not None, (first.type, second.type)
            var = seen[first.key, second.key] = op.add_result(common)
            var.options = (first, second)
            pairs = zip(var.shape, first.shape, second.shape, strict=True)
            var.shape = tuple(a if a == b else own for own, a, b in pairs)
            lows, highs = zip(first.bounds, second.bounds, strict=True)
            var.bounds = min(lows), max(highs)
            merged.append(var)
            kept.append((first, second))
    then.results, otherwise.results = [a for a, _ in kept], [b for _, b in kept]
    if kept or then.ops or otherwise.ops:
        append(op)
    return merged


def branch(
    condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> list[Value]:
    condition = known(condition)
    if isinstance(condition, Const):
        return list(then() if condition.value else otherwise())
    blocks = []
    for truth, build in ((True, then), (False, otherwise)):
        with nested() as block:
            assume(condition, truth)
            block.results = list(build())
        blocks.append(block)
    return finish_if(condition, *blocks)


def loop_index(start: Value, stop: Value, step: int, name: str | None = None) -> Var:
    index, reach = Var(INT, name), _MOST_ITERATIONS * step
    index.below = (stop, 0) if step > 0 else (start, 1)
    if step > 0:
        index.bounds = start.bounds[0], min(stop.bounds[1] - 1, start.bounds[1] + reach)
    else:
        index.bounds = max(stop.bounds[0] + 1, start.bounds[0] + reach), start.bounds[1]
    return index


def finish_for(
    start: Value,
    stop: Value,
    inits: Sequence[Value],
    body: Block,
    step: int = 1,
    reverse: bool = False,
    until: int | None = None,
    mark: str | None = None,
) -> list[Value]:
    attrs = {"step": step, "reverse": reverse, "until": until, "mark": mark}
    return _finish_loop(Op(FOR, [start, stop, *inits], attrs, blocks=[body], loc=cursor.loc))


def finish_while(
    inits: Sequence[Value], test: Block, body: Block, until: int | None = None
) -> list[Value]:
    op = Op(WHILE, list(inits), {"until": until}, blocks=[test, body], loc=cursor.loc)
    return _finish_loop(op)


def _finish_loop(op: Op) -> list[Value]:
    steady = steady_axes(op)
    for param in op.carried:
        var = op.add_result(param.type, param.name)
        var.bounds = param.bounds
        init = op.inits[len(op.results) - 1]
        triples = zip(var.shape, param.shape, init.shape, strict=True)
        var.shape = tuple(
            first if now == first or now in steady else own for own, now, first in triples
        )
    return append(op)


def steady_axes(loop: Op) -> dict[Extent, Extent]:
    """The axes of carried arrays that keep their initial length, with that length."""
    steady: dict[Extent, Extent] = {}
    updates: dict[Extent, Extent] = {}
    for param, init, update in zip(loop.carried, loop.inits, loop.body.results, strict=True):
        for axis in range(param.type.rank):
            steady[Axis(param, axis)] = init.shape[axis]
            updates[Axis(param, axis)] = update.shape[axis]
    while True:
        after = {axis: shapes.substitute(updates[axis], steady.get) for axis in steady}
        changing = [axis for axis, first in steady.items() if after[axis] != first]
        if not changing:
            return steady
        for changed in changing:
            del steady[changed]


def for_range(
    start: Any,
    stop: Any,
    inits: Sequence[Value],
    body: Callable[[Value, list[Value]], Sequence[Value]],
    name: str | None = None,
    reverse: bool = False,
    mark: str | None = None,
) -> list[Value]:
    start, stop = as_value(start), as_value(stop)
    if isinstance(start, Const) and isinstance(stop, Const) and stop.value - start.value == 1:
        return list(body(start, list(inits)))
    index = loop_index(start, stop, 1, name)
    carried = [Var(init.type) for init in inits]
    with nested([index, *carried]) as block:
        block.results = list(body(index, list(carried)))
    return finish_for(start, stop, inits, block, reverse=reverse, mark=mark)


def call(function: Function, args: Sequence[Value], summed: int | None = None) -> list[Value]:
    """With `summed`, every thread makes the call: see `lowering.threads`."""
    attrs = {"function": function} | ({} if summed is None else {"summed": summed})
    op = Op(CALL, list(args), attrs, loc=cursor.loc)
    for result_type in function.result_types:
        op.add_result(result_type)
    return append(op)


def affine(value: Value, depth: int = 8) -> tuple[dict[Var, int], int]:
    """An integer as a weighted sum of variables, and a constant."""
    if isinstance(value, Const):
        return {}, int(value.value)
    assert isinstance(value, Var)
    op = value.op
    weights = op.prim.weights(op) if op and depth else ()
    if op is None or not weights or any(arg.type != INT for arg in op.args):
        return {value: 1}, 0
    terms: dict[Var, int] = {}
    offset = 0
    for weight, arg in zip(weights, op.args, strict=True):
        inner, shift = affine(arg, depth - 1)
        offset += weight * shift
        for var, factor in inner.items():
            terms[var] = terms.get(var, 0) + weight * factor
    return {var: factor for var, factor in terms.items() if factor}, offset


def is_surely_less(value: Value, limit: Value) -> bool:
    """Whether `value < limit` follows from the ranges of the loops around."""
    (terms, excess), (others, shift) = affine(value), affine(limit)
    excess -= shift
    for var, factor in others.items():
        terms[var] = terms.get(var, 0) - factor
    while rising := [var for var, factor in terms.items() if factor > 0 and var.below]:
        index = max(rising, key=lambda var: var.serial)
        assert index.below is not None
        factor, (inner, shift) = terms.pop(index), affine(index.below[0])
        excess += factor * (shift + index.below[1] - 1)
        for var, weight in inner.items():
            terms[var] = terms.get(var, 0) + factor * weight
    most = sum(factor * var.bounds[factor > 0] for var, factor in terms.items() if factor)
    return most + excess < 0
