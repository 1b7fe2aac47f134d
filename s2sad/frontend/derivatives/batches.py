"""`vmap`: a parallel loop over the examples, each of which fills its row of every result.

The results are made before the loop, so that threads can share it. If only a run shows their
shapes, the first example goes ahead of the others.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.frontend.core import demands, frames, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import learn
from s2sad.frontend.core.failures import fail, refuse, require
from s2sad.frontend.core.kinds import Args, ArrayBacked, Keywords
from s2sad.frontend.core.loops import Loop
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives.primal import finished
from s2sad.frontend.derivatives.trees import all_widened, map_leaves
from s2sad.frontend.objects.lists import AnyList, GrowingList
from s2sad.frontend.objects.mutable import Mutable
from s2sad.frontend.objects.packed_lists import PackedList
from s2sad.ir import builder as b
from s2sad.ir.aliases import root
from s2sad.ir.invariants import lengths_ahead
from s2sad.ir.nodes import Block, Const, Value, Var, next_serial
from s2sad.ir.types import INT, Type
from s2sad.markers import AxesByName, Batching
from s2sad.primitives import arrays, lists, writes
from s2sad.primitives.functions import maximum, minimum

Visit = Callable[[PyValue, int | None], PyValue]  # of a part of a tree, and its one axis
# Takes an array's position in a result, the array, its axis and the example; gives the whole.
Keep = Callable[[int, Value, int, Value], Value]


def axes_in(cx: Context, given: PyValue) -> Any:
    """`in_axes` or `out_axes` of a call in differentiated code, as `Batching` has them."""
    parts = given.held(cx) if isinstance(given, Mutable) else given
    if isinstance(parts, dict):
        return AxesByName(tuple((key, axes_in(cx, x)) for key, x in parts.items()))
    if isinstance(parts, tuple):
        return tuple(axes_in(cx, x) for x in parts)
    return None if given is None else int(demands.static(cx, demands.integer(cx, given), "an axis"))


def _with_axes(cx: Context, visit: Visit, tree: PyValue, axes: Any, role: str) -> PyValue:
    """`axes` has the outer part of the structure of `tree`."""
    if axes is None or isinstance(axes, int):
        return visit(tree, axes)
    parts = tree.held(cx) if isinstance(tree, Mutable) else tree
    given = dict(axes.items if isinstance(axes, AxesByName) else enumerate(axes))
    own = dict(enumerate(parts)) if isinstance(parts, tuple) else parts
    if not isinstance(own, dict) or own.keys() != given.keys():
        fail(ValueError(f"{role} does not fit the structure of what it is for: {axes!r}"))
    mapped = {}
    for position, key in enumerate(own):
        with cx.within(("part", position)):
            mapped[key] = _with_axes(cx, visit, own[key], given[key], role)
    if isinstance(tree, tuple):
        return v.tuple_like(tree, mapped.values())
    return tree.like(cx, mapped if isinstance(parts, dict) else mapped.values())


def _position(axis: int, rank: int, role: str) -> int:
    if not -rank <= axis < rank:
        fail(ValueError(f"{role} has the axis {axis}, for a value with {rank} axes"))
    return axis % rank


def _row(array: Value, axis: int, index: Value) -> Value:
    if array.type.rank == 1:
        return arrays.load(array, index)
    return arrays.view(array, [*[arrays.WHOLE] * axis, index])


def _put_row(whole: Value, axis: int, index: Value, row: Value) -> None:
    if whole.type.rank == 1:
        number = arrays.load(row) if row.type.is_array else row
        writes.store(whole, b.convert(number, whole.type), index, add=False)
        return
    target = _row(whole, axis, index)
    for own, wanted in zip(b.dims(row), b.dims(target), strict=True):
        message = "the results of two examples differ in shape, with axes of lengths {} and {}"
        require(own.eq(wanted), ValueError, message, wanted, own)
    writes.assign(target, arrays.sized(row, *b.dims(target)), add=False)


def _depends_on_example(value: Value, body: Block) -> bool:
    moving: set[Value] = set(body.params)
    for op in body.ops:
        if op.prim.acts or not moving.isdisjoint(map(root, op.free_variables())):
            written = (x for step in op.walk() for x in step.prim.written(step))
            moving.update(op.results, map(root, written), op.args if op.is_call else ())
    return root(value) in moving


class _Examples:
    """The arguments of a mapped function, and how many examples they hold."""

    def __init__(self, cx: Context, batching: Batching, args: Args, keywords: Keywords) -> None:
        self.cx, self.names, self._lengths = cx, list(keywords), list[Value]()
        own, count = batching.in_axes, len(args) - batching.bound
        own = own if isinstance(own, tuple) else (own,) * count
        if len(own) != count:
            fail(ValueError(f"in_axes has {len(own)} entries, for {count} positional arguments"))
        self.axes = (None,) * batching.bound + own + (0,) * len(keywords)
        with cx.within("batch"):
            given = (*args, *keywords.values())
            self.given = _with_axes(cx, self._measured, given, self.axes, "in_axes")
        if not self._lengths:
            fail(ValueError("vmap needs an array to map over, with an axis in in_axes"))
        self.count, message = self._lengths[0], "vmap is given axes of two lengths, {} and {}"
        for length in self._lengths[1:]:
            require(length.eq(self.count), ValueError, message, self.count, length)

    def _measured(self, tree: PyValue, axis: int | None) -> PyValue:
        if axis is None:
            return tree
        cx = self.cx
        if isinstance(tree, GrowingList) and any(
            x.is_array for x in tree.records.type.fields or ()
        ):
            tree.with_fixed_length(cx)
            refuse("vmap cannot map over the arrays of a list that grows", "stack them first")
        is_list = isinstance(tree, AnyList) and not any(map(v.is_array, cx.parts_of(tree)))
        if is_list or isinstance(tree, ArrayBacked) or cx.type_of(tree) is range:
            tree = operations.call(cx, np.asarray, [tree])
        if isinstance(tree, v.Choice):
            refuse("what vmap maps over needs one structure on every path")
        if v.is_numeric(tree):
            lengths = b.dims(b.as_value(tree))
            self._lengths.append(lengths[_position(axis, len(lengths), "in_axes")])
        if not isinstance(tree, tuple | Mutable):
            return tree
        parts = tree.held(cx) if isinstance(tree, Mutable) else tree
        keys = parts if isinstance(parts, dict) else range(len(parts))
        each = AxesByName(tuple((key, axis) for key in keys))
        return _with_axes(cx, self._measured, tree, each, "in_axes")

    def at(self, index: Value) -> tuple[Args, Keywords]:
        def part(tree: PyValue, axis: int | None) -> PyValue:
            if axis is None:
                return tree
            return map_leaves(
                self.cx, lambda x: _row(x, axis % x.type.rank, index) if v.is_array(x) else x, tree
            )

        with self.cx.within("example"):
            given = _with_axes(self.cx, part, self.given, self.axes, "in_axes")
        count = len(given) - len(self.names)
        return list(given[:count]), dict(zip(self.names, given[count:], strict=True))


def _list_axes(cx: Context, result: PyValue) -> dict[Value, int]:
    """A list that is held as an array stays a list, with the examples inside its items."""
    backed = [x for x in cx.parts_of(result) if isinstance(x, ArrayBacked)]
    if not all(isinstance(x, PackedList) for x in backed):
        refuse("vmap cannot stack this result", "return plain arrays")
    return {x.array: 1 + bool(x.row) for x in backed if isinstance(x, PackedList)}


def _loop(
    examples: _Examples, function: PyValue, out_axes: Any, limits: tuple[Any, Any], keep: Keep
) -> PyValue:
    cx, mark = examples.cx, next_serial()
    found: list[tuple[PyValue, v.Store]] = []
    unmapped: set[Value] = set()

    def body(index: Value) -> None:
        def kept(leaf: PyValue, axis: int | None) -> PyValue:
            if isinstance(leaf, v.Choice):
                refuse("a mapped function needs one structure of result on every path")
            is_old = not isinstance(leaf, Var) or leaf.serial < mark
            if not v.is_numeric(leaf) or (axis is None and is_old):
                return leaf
            row = b.as_value(leaf)
            if axis is None and _depends_on_example(row, b.cursor.scope.block):
                fail(ValueError("out_axes has None for a result that depends on the example"))
            outer = 0 if axis is None else list_axes.get(row, 0)
            place = outer + _position(axis or 0, row.type.rank - outer + 1, "out_axes")
            whole = keep(next(counter), row, place, index)
            unmapped.update([whole] if axis is None else [])
            return whole

        def part(tree: PyValue, axis: int | None) -> PyValue:
            return map_leaves(cx, lambda leaf: kept(leaf, axis), tree)

        counter = itertools.count()
        result = finished(cx, operations.call(cx, function, *examples.at(index)))
        with cx.within("widened"):
            result = all_widened(cx, result)
        list_axes = _list_axes(cx, result)
        with cx.within("stacked"):
            result = _with_axes(cx, part, result, out_axes, "out_axes")
        found.append((result, {ref: cx.read(ref) for ref in cx.objects_in(result)}))

    def once(leaf: PyValue) -> PyValue:
        if not (isinstance(leaf, Var) and leaf in unmapped):
            return leaf
        require(examples.count > 0, ValueError, "a result with None in out_axes needs an example")
        return _row(leaf, 0, Const(0))

    with frames.inside(cx, cx.frame.scope.child(), cx.frame.is_overlay):
        Loop(cx, body, (b.as_value(limits[0]), b.as_value(limits[1]), 1)).lower(mark="prange")
    if not found:
        fail(ValueError("the mapped function raises for every example, so its result has no shape"))
    result, containers = found[-1]
    cx.store.update(containers)
    with cx.within("mapped"):
        return map_leaves(cx, once, result)


def _allocated(count: Value, lengths: list[Value], axis: int, of: Type) -> Value:
    lengths = [n if n.bounds[0] >= 0 else maximum(n, 0) for n in lengths]
    return arrays.new([*lengths[:axis], count, *lengths[axis:]], of.dtype, "batch")


def _from_first(examples: _Examples, function: PyValue, out_axes: Any) -> list[Value]:
    """The results, with the first example in them."""
    outside, count = b.cursor.scope, examples.count
    held: dict[int, tuple[Value, Value, int, Type]] = {}

    def hold(position: int, row: Value, axis: int, _: Value) -> Value:
        own = arrays.copy(row) if row.type.is_array else row
        with b.at(outside):
            rows = lists.new(fields=(own.type,))
            lengths = arrays.new([row.type.rank], INT.dtype, "lengths", zeroed=True)
        for k, length in enumerate(b.dims(row)):
            writes.store(lengths, b.convert(length, lengths.type), k, add=False)
        lists.push(rows, own)
        held[position] = rows, lengths, axis, row.type
        return lengths  # any array from outside the loop will do

    with examples.cx.within("first"):
        _loop(examples, function, out_axes, (0, minimum(count, 1)), hold)
    made = []
    for rows, lengths, axis, of in held.values():
        sizes = [b.convert(arrays.load(lengths, k), INT) for k in range(of.rank)]
        made.append(_allocated(count, sizes, axis, of))
        with b.nested() as filling:
            _put_row(made[-1], axis, Const(0), lists.pop(rows))
        b.finish_if(count > 0, filling, Block())
    return made


def mapped(
    cx: Context, function: PyValue, batching: Batching, args: Args, keywords: Keywords
) -> PyValue:
    examples, site = _Examples(cx, batching, args, keywords), cx.here("vmap")
    is_peeled, outside = site in cx.facts.peeled, b.cursor.scope
    made = _from_first(examples, function, batching.out_axes) if is_peeled else []
    mark = next_serial()

    def fill(position: int, row: Value, axis: int, index: Value) -> Value:
        if is_peeled:
            whole = made[position]
        else:
            with b.at(outside):
                if (lengths := lengths_ahead(row, mark)) is None:
                    learn(cx.facts.peeled, site)
                whole = _allocated(examples.count, lengths, axis, row.type)
        if (whole.type.dtype, whole.type.rank) != (row.type.dtype, row.type.rank + 1):
            refuse("the results of the first example and of the others differ in type")
        _put_row(whole, axis, index, row)
        return whole

    with cx.within("examples"):
        return _loop(examples, function, batching.out_axes, (int(is_peeled), examples.count), fill)
