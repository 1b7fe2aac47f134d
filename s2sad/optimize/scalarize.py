"""For compiled code: small arrays become numbers, tiny loops unroll, short branches select."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var, constant
from s2sad.ir.shapes import static_shape
from s2sad.optimize.simplify import Simplifier
from s2sad.primitives import arrays, functions, reductions, writes
from s2sad.primitives.elementwise import Elementwise

_MOST_ENTRIES = 16
_MOST_ITERATIONS, _MOST_UNROLLED_OPS = 4, 160
_MOST_SPECULATED_OPS = 6

Index = tuple[int, ...]


def _small_shape(value: Value) -> Index | None:
    shape = static_shape(value) if value.type.is_array and value.type.layout not in "FG" else None
    return shape if shape and 0 < math.prod(shape) <= _MOST_ENTRIES else None


def _entry(value: Value, index: Index) -> Value:
    """The entry of `value` that broadcasting pairs with `index`."""
    if not value.type.is_array:
        return value
    own = index[len(index) - value.type.rank :]
    pairs = zip(own, b.dims(value), strict=True)
    return arrays.load(value, *(functions.minimum(i, n - 1) if i else 0 for i, n in pairs))


def _packed(like: Value, shape: Index, entry: Callable[[Index], Value]) -> Value:
    entries = [b.convert(entry(index), like.type) for index in np.ndindex(*shape)]
    with b.immutable():
        return arrays.pack(*entries, shape=shape, dtype=like.type.dtype)


class _Scalarizer(Simplifier):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.is_for and (iterations := self._tiny_range(op)) is not None:
            state = self.get_all(op.inits)
            for index in iterations:
                state = self.inline(op.body, [Const(index), *state])
            return state
        if op.is_if:
            return self._branch(op)
        if op.prim is functions.power and op.result.type.kind == "f" and not op.prim.is_cheap(op):
            op.attrs = {"reuse": True}  # its slope is to come from its result
        results = super().rewrite(op)
        if len(results) == 1 and not op.blocks and not self.memory.is_written(op.result):
            with b.immutable(self.is_immutable(op)):
                return [self._by_entry(op, results[0]) or results[0]]
        return results

    def _tiny_range(self, loop: Op) -> Sequence[int] | None:
        start, stop = map(constant, self.get_all(loop.limits))
        if start is None or stop is None or loop.until is not None:
            return None
        if loop.mark == "checkpointed" or any(map(_is_on_large_arrays, loop.walk())):
            return None
        iterations = range(start, stop, loop.step)
        size = len(iterations[:_MOST_ITERATIONS]) * len(list(loop.walk()))
        is_large = iterations[_MOST_ITERATIONS:] or size > _MOST_UNROLLED_OPS
        if is_large or any(op.is_call for op in loop.walk()):
            return None
        return iterations[::-1] if loop.attrs["reverse"] else iterations

    def _by_entry(self, op: Op, whole: Value) -> Value | None:
        args, shape = self.get_all(op.args), _small_shape(whole)
        if op.prim in (reductions.total, reductions.matmul):
            return self._contracted(op, args, whole)
        if shape is None:
            return None
        if isinstance(op.prim, Elementwise):
            return _packed(
                whole, shape, lambda at: b.emit(op.prim, [_entry(v, at) for v in args], op.attrs)[0]
            )
        if op.prim in (arrays.copy, arrays.broadcast, arrays.stretched):
            return _packed(whole, shape, functools.partial(_entry, args[0]))
        only_moves = op.prim in (arrays.view, arrays.transpose, arrays.reshape)
        source = args[0].made_by(arrays.pack) if only_moves else None
        if source is None or not all(isinstance(arg, Const) for arg in args[1:]):
            return None
        positions = np.arange(len(source.args)).reshape(source.attrs["shape"])
        try:
            positions = _rearranged(positions, Op(op.prim, args, op.attrs), shape)
        except (IndexError, ValueError):
            return None  # a check before it raises
        return _packed(whole, shape, lambda at: source.args[positions[at]])

    def _contracted(self, op: Op, args: list[Value], whole: Value) -> Value | None:
        shapes = [shape for shape in map(_small_shape, args) if shape is not None]
        if len(shapes) < len(args) or whole.type.dtype.itemsize < 4:
            return None

        def terms(at: Index) -> list[Value]:
            if op.prim is reductions.total:
                axes = op.attrs["axes"]
                kept = [k for k in range(len(shapes[0])) if k not in axes]
                chosen = (i for i in np.ndindex(*shapes[0]) if tuple(i[k] for k in kept) == at)
                return [_entry(args[0], index) for index in chosen]
            times = functions.chain if op.attrs["careful"] else functions.multiply
            row, column = at[: len(shapes[0]) - 1], at[len(shapes[0]) - 1 :]
            return [
                times(_entry(args[0], (*row, k)), _entry(args[1], (k, *column)))
                for k in range(shapes[0][-1])
            ]

        def total(at: Index) -> Value:
            return functools.reduce(functions.add, terms(at))

        if op.prim is reductions.matmul and (len(shapes[0]) > 2 or shapes[0][-1] != shapes[1][0]):
            return None
        if not whole.type.is_array:
            return total(())
        shape = _small_shape(whole)
        return _packed(whole, shape, total) if shape else None

    def _spread(self, old: Value, new: Value, shape: Index | None) -> list[Value]:
        """`new` as its entries if `shape` is given."""
        if shape is None:
            return [new]
        with b.immutable(not self.memory.is_written(old)):
            return [arrays.load(new, *index) for index in np.ndindex(*shape)]

    def _shapes(self, variables: Sequence[Var]) -> list[Index | None]:
        shared = [self.memory.is_written(v) or self.memory.of(v).is_aliased for v in variables]
        return [
            None if skip else _small_shape(v) for v, skip in zip(variables, shared, strict=True)
        ]

    def _flatten(
        self, olds: Sequence[Value], news: Sequence[Value], shapes: list[Index | None]
    ) -> list[Value]:
        return [v for row in zip(olds, news, shapes, strict=True) for v in self._spread(*row)]

    def _branch(self, op: Op) -> Sequence[Value]:
        condition, shapes = self.get(op.args[0]), self._shapes(op.results)

        def side(block: Block) -> list[Value]:
            return self._flatten(block.results, self.inline(block), shapes)

        if isinstance(condition, Const) or not _is_short(op):
            flat = b.branch(condition, lambda: side(op.blocks[0]), lambda: side(op.blocks[1]))
        else:
            pairs = zip(*map(side, op.blocks), strict=True)
            flat = [functions.where(condition, first, second) for first, second in pairs]
        return _regroup(op.results, flat, shapes)

    def loop(self, op: Op) -> list[Value]:
        shapes = self._shapes(op.carried)
        if not any(shapes):
            return super().loop(op)
        inits = self._flatten(op.inits, self.get_all(op.inits), shapes)
        params = [
            [Var(old.type.element) for _ in range(math.prod(shape))] if shape else [old]
            for old, shape in zip(op.carried, shapes, strict=True)
        ]
        # Restate the loop over numbers in the old program's terms, then copy that as usual.
        with b.detached() as packing:
            _regroup(op.carried, [v for group in params for v in group], shapes)
        small = itertools.compress(op.carried, (shape is not None for shape in shapes))
        for packer, old in zip(packing.ops, small, strict=True):
            packer.results = [old]
        with b.detached() as unpacking:
            updates = self._flatten(op.body.results, op.body.results, shapes)
        flat_params = op.indexes + [v for group in params for v in group]
        body = Block(flat_params, [*packing.ops, *op.body.ops, *unpacking.ops], updates)
        tests = [Block([], [*packing.ops, *test.ops], test.results) for test in op.blocks[:-1]]
        until = op.until
        attrs = {**op.attrs, "until": None if until is None else sum(map(len, params[:until]))}
        flat = super().loop(Op(op.prim, [*op.limits, *inits], attrs, blocks=[*tests, body]))
        return _regroup(op.carried, flat, shapes)


def _regroup(olds: Sequence[Var], flat: Sequence[Value], shapes: list[Index | None]) -> list[Value]:
    remaining = iter(flat)
    return [
        _packed(old, shape, lambda _: next(remaining)) if shape else next(remaining)
        for old, shape in zip(olds, shapes, strict=True)
    ]


def _rearranged(positions: np.ndarray, op: Op, shape: Index) -> np.ndarray:
    if op.prim is arrays.transpose:
        return positions.transpose(op.attrs["axes"])
    if op.prim is arrays.reshape:
        return positions.reshape(shape)
    index: list[Any] = [
        slice(*map(constant, s)) if isinstance(s, tuple) else s and constant(s)
        for s in arrays.subscripts(op)
    ]
    return np.asarray(positions[tuple(index)])


def _is_on_large_arrays(op: Op) -> bool:
    """Such work gains nothing from being unrolled, and each copy of it takes time to compile."""
    return (
        op.prim is writes.assign and op.args[0].type.rank > 1 and static_shape(op.args[0]) is None
    )


def _is_short(branch: Op) -> bool:
    """Whether running both sides costs less than a mispredicted jump."""
    ops = list(branch.walk())[1:]
    return len(ops) <= _MOST_SPECULATED_OPS and all(
        all(var.type.is_scalar for var in op.results)
        and (op.is_if or (op.prim.can_speculate(op) and op.prim.is_cheap(op)))
        for op in (branch, *ops)
    )


def scalarize(entry: Function) -> Function:
    return _Scalarizer(entry).run(entry)
