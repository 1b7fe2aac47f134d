"""Makes a function compute where each of some arrays lies: in which array, and at which entries.

Later passes keep an array's identity only where a write could show it. So what must outlast the
call is carried in integers, beside the array, through every branch and loop.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.types import INT
from s2sad.primitives import arrays, extents
from s2sad.primitives.functions import where

_ZERO, _ONE = Const(0), Const(1)


class Place(NamedTuple):
    site: Value  # what made the whole array; negative if a list or a call has only handed it on
    is_whole: Value
    offset: Value  # this and the strides count the entries of the whole, in C order
    strides: tuple[Value, ...]
    iterations: tuple[Value, ...]  # of the loops around the site

    def numbers(self) -> list[Value]:
        return [self.site, self.is_whole, self.offset, *self.strides, *self.iterations]

    @staticmethod
    def of(numbers: list[Value], rank: int) -> Place:
        site, is_whole, offset, *rest = numbers
        return Place(site, is_whole, offset, tuple(rest[:rank]), tuple(rest[rank:]))


class Places:
    """`site_of` numbers the whole arrays. `known` has places that callees have computed."""

    def __init__(
        self, function: Function, site_of: Callable[[Value], int], known: Mapping[Value, Place]
    ) -> None:
        self._function, self._site_of = function, site_of
        self._homes: dict[Op, tuple[Block, tuple[Op, ...]]] = {}
        self._loop_of: dict[Value, Op] = {}  # for each carried variable
        self._find_homes(function.body, ())
        outermost = {var for op in function.body.ops for var in op.results}
        found = {value: place for value, place in known.items() if value in outermost}
        self._depth = max([0, *(len(loops) for _, loops in self._homes.values())])
        self._depth = max([self._depth, *(len(place.iterations) for place in found.values())])
        self._found = {
            x: at._replace(iterations=self._padded(at.iterations)) for x, at in found.items()
        }
        self._counters: dict[Op, Value] = {}

    def _find_homes(self, block: Block, loops: tuple[Op, ...]) -> None:
        for op in block.ops:
            self._homes[op] = block, loops
            if op.is_loop:
                self._loop_of.update(dict.fromkeys(op.carried, op))
            for inner in op.blocks:
                self._find_homes(inner, (*loops, op) if op.is_loop else loops)

    def _padded(self, iterations: tuple[Value, ...]) -> tuple[Value, ...]:
        return (*iterations, *[_ZERO] * (self._depth - len(iterations)))

    def __getitem__(self, array: Value) -> Place:
        assert isinstance(array, Var)
        if array not in self._found:
            op = self._loop_of.get(array) or array.op
            if op is None or op not in self._homes:
                self._found[array] = self._whole(array, None)
            elif op.is_loop:
                self._carry(op, (op.carried if array in self._loop_of else op.results).index(array))
            elif op.is_if:
                self._found[array] = self._chosen(op, op.results.index(array))
            elif op.prim.is_view(op):
                source = self[op.args[0]]
                with self._after(op):
                    self._found[array] = _viewed(op, source)
            elif (given := _handed_back(op, array)) is not None:
                self._found[array] = self[given]
            else:
                self._found[array] = self._whole(array, op)
        return self._found[array]

    @contextlib.contextmanager
    def _after(self, op: Op | None) -> Iterator[None]:
        with b.detached(None) as new:
            yield
        block = self._homes[op][0] if op else self._function.body
        position = block.ops.index(op) + 1 if op else 0
        block.ops[position:position] = new.ops

    def _whole(self, array: Value, op: Op | None) -> Place:
        site = self._site_of(array)
        site = -site if op and (_is_users_call(op) or op.family is Family.LIST) else site
        iterations = tuple(map(self._counter, self._homes[op][1] if op else ()))
        with self._after(op):
            lengths = [extents.dim(array, axis=k) for k in range(array.type.rank)]
            return Place(Const(site), _ONE, _ZERO, _dense(lengths, _ONE), self._padded(iterations))

    def _counter(self, loop: Op) -> Value:
        if loop.indexes:
            return loop.indexes[0]
        if loop not in self._counters:
            count = self._counters[loop] = Var(INT, "iteration")
            with b.extending(loop.body, None):
                self._add_carried(loop, count, _ZERO, count + 1)
        return self._counters[loop]

    def _add_carried(self, loop: Op, param: Var, init: Value, update: Value) -> Var:
        loop.args.append(init)
        loop.body.params.append(param)
        loop.body.results.append(update)
        return loop.add_result(INT)

    def _carry(self, loop: Op, position: int) -> None:
        array = loop.carried[position]
        inits = self[loop.inits[position]].numbers()
        if array in self._found:  # the initial value has come round an outer loop from this one
            return
        params, first = [Var(INT) for _ in inits], len(loop.results)
        finals = list(map(functools.partial(self._add_carried, loop), params, inits, params))
        self._found[array] = Place.of([*params], array.type.rank)
        self._found[loop.results[position]] = Place.of([*finals], array.type.rank)
        loop.body.results[first : first + len(params)] = self[loop.body.results[position]].numbers()

    def _chosen(self, branch: Op, position: int) -> Place:
        array = branch.results[position]
        sides = [self[block.results[position]].numbers() for block in branch.blocks]
        if array in self._found:
            return self._found[array]
        for block, numbers in zip(branch.blocks, sides, strict=True):
            block.results += numbers
        return Place.of([branch.add_result(INT) for _ in sides[0]], array.type.rank)


def _is_users_call(op: Op) -> bool:
    """A derivative's results are new arrays, unless it has said where they lie."""
    return op.is_call and not op.callee.is_derived


def _handed_back(op: Op, array: Var) -> Value | None:
    """The argument that a call always returns as `array`."""
    if not _is_users_call(op):
        return None
    result = op.callee.body.results[op.results.index(array)] if op.callee.body.results else None
    return next((x for x, y in zip(op.args, op.callee.params, strict=False) if y is result), None)


def _dense(lengths: list[Value], unit: Value) -> tuple[Value, ...]:
    return tuple(unit * extents.product(lengths[k + 1 :]) for k in range(len(lengths)))


def _viewed(op: Op, source: Place) -> Place:
    if op.prim is arrays.sized:
        return source
    source = source._replace(is_whole=_ZERO)
    if op.prim is arrays.transpose:
        return source._replace(strides=tuple(source.strides[k] for k in op.attrs["axes"]))
    if op.prim is arrays.reshape:  # of a vector, or of an array with no gaps
        unit = source.strides[0] if len(source.strides) == 1 else _ONE
        return source._replace(strides=_dense(op.args[1:], unit))
    offset, strides, axis = source.offset, list[Value](), 0
    for subscript in arrays.subscripts(op):
        if subscript is None:
            strides.append(_ZERO)
            continue
        length, stride = extents.dim(op.args[0], axis=axis), source.strides[axis]
        if isinstance(subscript, tuple):
            step = _ONE if subscript[2].type.is_object else subscript[2]
            onward, back = (extents.slice_length(length, subscript[0], None, k) for k in (1, -1))
            first = where(step > 0, length - onward, back - 1)
            strides.append(stride * step)
        else:
            first = where(subscript < 0, subscript + length, subscript)
        offset, axis = offset + b.convert(first, INT) * stride, axis + 1
    return source._replace(offset=offset, strides=tuple(b.convert(x, INT) for x in strides))
