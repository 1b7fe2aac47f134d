"""For NumPy source: takes axes that meet in a broadcast to be equal, if the arguments' are now.

In `labels * (features @ w)` either vector may have length 1, which costs the adjoint a `sum_to`.
It nearly never has. So the program is specialised to `len(labels) == len(features)`: the
dispatcher tests that, and so does the program itself as it starts, for when it is exported.

Which axes to equate is only a guess. All that follows from it is proved by shape inference.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.nodes import Axis, Extent, Function, Sliced, Stretch, Value, Var
from s2sad.ir.types import INT
from s2sad.primitives import arrays, effects
from s2sad.primitives.functions import equal, logical_or

Assume = Callable[[Callable[[Any, Any], bool], int, int], bool]  # see `Derivation.assume`

_UNEQUAL = "this source assumes that the shape of {} matches exactly"


def _compared(entry: Function) -> Iterator[list[Extent]]:
    """The lengths that a broadcast joins, and those that must be a constant, as for unpacking."""
    for check in (op for op in entry.body.walk() if op.prim is effects.check):
        condition = check.args[0]
        while either := condition.made_by(logical_or):
            condition = either.args[0]
        if (test := condition.made_by(equal)) and all(arg.type == INT for arg in test.args):
            pair = list(map(shapes.extent_of, test.args))
            is_fixed = not check.attrs["native"] and any(isinstance(n, int) for n in pair)
            if (is_fixed or condition is not check.args[0]) and 1 not in pair:
                yield pair


def _measured(extent: Extent, argument: Any) -> Any:
    """The length `extent`, which depends on one argument at most."""
    match extent:
        case Axis(_, axis):
            return np.shape(argument)[axis]
        case Sliced(whole, start, stop, step):
            return len(range(_measured(whole, argument))[start:stop:step])
    return argument if isinstance(extent, Var) else extent


class _Lengths:
    def __init__(self, entry: Function, assume: Assume) -> None:
        self.params, self.assume = entry.params, assume
        self.assumed: dict[Axis, Extent] = {}
        # For each axis of an array that a loop carries: the array at the start, and as updated.
        self.carried: dict[Axis, tuple[Value, Value]] = {}
        for loop in (op for op in entry.body.walk() if op.is_loop):
            rows = zip(loop.inits, loop.body.results, loop.carried, loop.results, strict=True)
            for init, update, *variables in rows:
                axes = (Axis(var, axis) for var in variables for axis in range(var.type.rank))
                self.carried.update(dict.fromkeys(axes, (init, update)))
        self.resolved = functools.cache(self._resolved)

    def _resolved(self, extent: Extent) -> Extent:
        """`extent` under the assumptions, if the axes in `carried` keep their first lengths."""

        def replacement(axis: Axis) -> Extent | None:
            ends = self.carried.get(axis)
            known = ends[0].shape[axis.axis] if ends else self.assumed.get(axis)
            return None if known is None else self.resolved(known)

        return shapes.substitute(extent, replacement)

    def sources(self, extent: Extent, seen: set[Extent]) -> Iterator[Extent]:
        """The lengths, in terms of the parameters, that `extent` may have come from."""
        if extent in seen:
            return
        seen.add(extent)
        match extent:
            case Sliced(whole, start, stop, step):
                if not any(isinstance(bound, Var) for bound in (start, stop, step)):
                    wholes = self.sources(whole, seen)
                    yield from (shapes.sliced(n, start, stop, step) for n in wholes)
            case Stretch(parts):
                yield from (n for part in parts for n in self.sources(part, seen))
            case Axis(array, axis) if array not in self.params:
                for option in self.carried.get(extent, array.options):
                    yield from self.sources(option.shape[axis], seen)
            case _ if extent != 1 and (not isinstance(extent, Var) or extent in self.params):
                yield extent

    def equate(self, first: Extent, second: Extent) -> None:
        """Lets a parameter's axis stand for the other length, if the arguments agree."""
        pair = [self.resolved(first), self.resolved(second)]
        known, axis = sorted(pair, key=lambda n: (isinstance(n, Axis), self._position(n)))
        if isinstance(known, Sliced) and isinstance(axis, Sliced):
            if replace(known, whole=axis.whole) == axis:
                self.equate(known.whole, axis.whole)
        elif isinstance(axis, Axis) and shapes.substitute(known, {axis: 0}.get) == known:
            self._assume(axis, known)

    def _assume(self, axis: Axis, known: Extent) -> None:
        def holds(mine: Any, other: Any) -> bool:
            return bool(_measured(axis, mine) == _measured(known, other))

        position, other = map(self._position, (axis, known))
        if self.assume(holds, position, position if other < 0 else other):
            self.assumed[axis] = known
            self.resolved.cache_clear()

    def _position(self, extent: Extent) -> int:
        return max(map(self.params.index, shapes.variables_in([extent])), default=-1)

    def state_steady_axes(self, restated: dict[Any, Value]) -> None:
        """Gives carried arrays their first lengths where nested loops, together, keep those."""
        while changing := [
            axis
            for axis, (_, update) in self.carried.items()
            if self.resolved(axis) != self.resolved(update.shape[axis.axis])
        ]:
            self.carried = {k: ends for k, ends in self.carried.items() if k not in changing}
            self.resolved.cache_clear()
        for axis, (init, _) in self.carried.items():
            shape = list(axis.array.shape)
            shape[axis.axis] = restated.get(init, init).shape[axis.axis]
            axis.array.shape = tuple(shape)


def assume_equal_lengths(entry: Function, assume: Assume) -> None:
    """The program must be simplified next, which works out its shapes again."""
    lengths = _Lengths(entry, assume)
    for pair in _compared(entry):
        found = [n for extent in pair for n in lengths.sources(extent, set())]
        for other in found[1:]:
            lengths.equate(found[0], other)
    changed = {axis.array for axis in lengths.assumed}
    restated: dict[Var, Value] = {}
    with b.detached(None) as prologue:
        for param in (param for param in entry.params if param in changed):
            shape = [b.measure(lengths.resolved(extent)) for extent in param.shape]
            holds = functools.reduce(operator.and_, map(equal, b.dims(param), shape))
            effects.require(holds, ValueError, _UNEQUAL.format(param.name or "an input"))
            restated[param] = b.named(arrays.sized(param, *shape), param.name)
    lengths.state_steady_axes(restated)
    entry.body.substitute(restated)
    entry.body.ops[:0] = prologue.ops


def drop_stated_lengths(entry: Function) -> None:
    """Once no pass needs shapes any more, a `sized` array is just its operand."""
    for function in entry.reachable():
        plain: dict[Any, Value] = {}
        for op in function.body.walk():
            if op.prim is arrays.sized:
                plain[op.result] = b.named(plain.get(op.args[0], op.args[0]), op.result.name)
        function.body.substitute(plain)
