"""Works out what a lowered function would do if its inputs had certain lengths.

The answers only choose what to compile. Guards and checks keep the program right either way.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from s2sad.frontend.core import provenance
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import ensure
from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.nodes import Axis, Block, Const, Extent, Function, Op, Value, Var, constant
from s2sad.primitives import effects, extents

_LONGEST_SHORT, _LONG, _MOST_TRIED = 16, 1000, 24

Known = Callable[[Value, int | None], int | None]  # of a number, or of an axis of an array


class Lengths:
    def __init__(self, known: Known) -> None:
        self.known = known  # of what comes from outside
        self.numbers: dict[Value, Value] = {}
        self.firsts: dict[Value, Value] = {}  # what a loop's variables start as
        self.is_used_in_loops = False

    def inside(self, function: Function, args: Sequence[Value]) -> Lengths:
        given = dict[Value, Value](zip(function.params, args, strict=False))

        def known(value: Value, axis: int | None) -> int | None:
            outer = given.get(value, value)
            return self.length(outer if axis is None else outer.shape[axis])

        return Lengths(known)

    def length(self, extent: Extent | Value) -> int | None:
        if isinstance(extent, Value):
            found: int | None = constant(self.number(extent))
            return found
        filled = shapes.substitute(extent, self._axis)
        return filled if isinstance(filled, int) else None

    def _axis(self, axis: Axis) -> int | None:
        if axis.array in self.firsts:
            return self.length(self.firsts[axis.array].shape[axis.axis])
        return None if axis.array.op else self.known(axis.array, axis.axis)

    def number(self, value: Value) -> Value:
        """A constant, or else `value` itself."""
        if isinstance(value, Var) and value.type.is_scalar and value.type.kind in "bi":
            if value not in self.numbers:
                self.numbers[value] = self._worked_out(value)
            return self.numbers[value]
        return value

    def _worked_out(self, var: Var) -> Value:
        op = var.op
        if op is None or op.prim is extents.dim:
            found = self.length(op.args[0].shape[op.attrs["axis"]]) if op else self.known(var, None)
            return var if found is None else Const(found)
        if op.is_region or op.prim.effect or any(arg.type.in_memory for arg in op.args):
            return var
        args = list(map(self.number, op.args))
        with b.detached():
            result = b.emit(op.prim, args, op.attrs)[0] if args != op.args else var
        return result if isinstance(result, Const) else var

    def fails(self, block: Block, depth: int = 0, in_loop: bool = False) -> bool:
        """Whether every path through `block` raises, if each loop runs."""
        return any(self._fails(op, depth, in_loop) for op in block.ops)

    def _fails(self, op: Op, depth: int, in_loop: bool) -> bool:
        if op.is_call:
            inner = self.inside(op.callee, op.args)
            fails = depth < 4 and inner.fails(op.callee.body, depth + 1, in_loop)
            self.is_used_in_loops |= inner.is_used_in_loops
            return fails
        if op.is_loop:
            self.firsts.update(zip(op.carried, op.inits, strict=True))
            return self.fails(op.body, depth, True)
        if op.is_if:
            taken = constant(self.number(op.args[0]))
            sides = op.blocks if taken is None else [op.blocks[not taken]]
            return all([self.fails(side, depth, in_loop) for side in sides])  # noqa: C419
        if in_loop and op.results and not (self.is_used_in_loops or op.prim.is_view(op)):
            open_axes = (n for n in op.result.shape if not isinstance(n, int))
            self.is_used_in_loops = any(self.length(n) is not None for n in open_axes)
        if op.prim is effects.check_index:
            index, length = (constant(self.number(arg)) for arg in op.args)
            return None not in (index, length) and not -length <= index < length
        if op.prim is effects.check:
            holds = constant(self.number(op.args[0]))
            return holds is not None and not holds
        return op.prim is effects.fail


def as_called(cx: Context) -> Lengths:
    """For the arguments of this very call."""

    def known(value: Value, axis: int | None) -> int | None:
        given = provenance.given_for(cx, value)
        if given is not value:
            return lengths.length(given if axis is None else given.shape[axis])
        example = cx.inputs.example(value)
        if axis is None:
            return example if type(example) is int else None
        return example.shape[axis] if hasattr(example, "shape") else None

    lengths = Lengths(known)
    return lengths


def fix_short_axes(cx: Context, function: Function, args: Sequence[Value]) -> None:
    """Start again with the short axes of inputs fixed, where any other length would be an error.

    The small arrays in loops can then be held in registers.
    """

    def trying(array: Var, axis: int, length: int) -> tuple[bool, bool]:
        outside = Lengths(lambda x, k: length if (x, k) == (array, axis) else None)
        lengths = outside.inside(function, args)
        return lengths.fails(function.body), lengths.is_used_in_loops

    if not (cx.is_for_numba and any(op.is_loop for op in function.all_ops())):
        return
    found = []
    arrays = [given for given in cx.inputs.parameters if given.var.type.is_array]
    for given in arrays[:_MOST_TRIED]:
        for axis, own in enumerate(getattr(given.example, "shape", ())[: given.var.type.rank]):
            is_open = 1 < own <= _LONGEST_SHORT and not isinstance(given.var.shape[axis], int)
            others = (_LONG, *(n for n in range(2, _LONGEST_SHORT + 1) if n != own))
            is_forced = is_open and all(trying(given.var, axis, n)[0] for n in others)
            if is_forced and trying(given.var, axis, own) == (False, True):
                found.append((*given.origin.key, axis))
    ensure(cx.facts.static, *found)
