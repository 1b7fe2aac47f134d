"""Measures ahead of a loop the lengths that its iterations cannot change."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from s2sad.ir import builder as b
from s2sad.ir.nodes import Axis, Const, Function, Sliced, Stretch, Value, Var
from s2sad.ir.shapes import extent_of


class _VariesError(Exception):
    pass


class _Measure:
    def __init__(self, outside: Callable[[Var, int | None], Value | None], depth: int = 0) -> None:
        """`outside` gives a number, or an axis of an array, that is not this scope's own."""
        self.outside, self.depth = outside, depth
        self.length = functools.cache(self._length)

    def _length(self, extent: Any) -> Value:
        match extent:
            case Axis(array, axis):
                return self.outside(array, axis) or self._axis(array, axis)
            case Stretch(parts):
                return b.apply("stretch", *map(self.length, parts))
            case Sliced(whole, start, stop, step):
                return b.apply("slice_length", *map(self.length, (whole, start, stop, step)))
            case Var():
                return self.outside(extent, None) or self._number(extent)
        return b.as_value(extent)

    def _axis(self, array: Var, axis: int) -> Value:
        op = array.op
        if op is not None and op.is_call and self.depth < 4:
            given = op.callee.body.results[op.results.index(array)]
            return self._inside(op.callee, op.args).length(given.shape[axis])
        options = {x.key: x for x in (self.length(each.shape[axis]) for each in array.options)}
        if len(options) != 1:
            raise _VariesError
        return options.popitem()[1]

    def _inside(self, callee: Function, args: list[Value]) -> _Measure:
        given = dict(zip(callee.params, args, strict=True))

        def outside(var: Var, axis: int | None) -> Value | None:
            if var not in given:
                return None
            return self.length(given[var] if axis is None else given[var].shape[axis])

        return _Measure(outside, self.depth + 1)

    def _number(self, var: Var) -> Value:
        if (extent := extent_of(var)) is not var:
            return self.length(extent)
        op = var.op
        if op is None or op.is_region or not op.prim.can_speculate(op) or op.prim.reads(op):
            raise _VariesError
        args = [arg if isinstance(arg, Const) else self.length(arg) for arg in op.args]
        return b.emit(op.prim, args, op.attrs)[op.results.index(var)]


def lengths_ahead(array: Value, mark: int) -> list[Value] | None:
    """Emits the lengths of `array` from the variables older than `mark`, if that can be done."""

    def older(var: Var, axis: int | None) -> Value | None:
        if var.serial > mark:
            return None
        return var if axis is None else b.measure(var.shape[axis])

    try:
        return list(map(_Measure(older).length, array.shape))
    except _VariesError:
        return None
